//! Programs that move files over the network.

use super::{Arguments, Call};
use crate::Level;
use crate::access::Access;
use crate::findings::Concern;
use crate::places::UNKNOWN;
use crate::shell::{Flow, Reader};
use crate::wildcard::listed;

const CURL_OPTIONS: &str = "-o --output --output-dir -X --request -H --header -d --data --data-binary --data-raw \
    --data-urlencode --json -F --form -T --upload-file -u --user -w --write-out -m --max-time --connect-timeout \
    --retry -A --user-agent -b --cookie -c --cookie-jar -D --dump-header -e -x -K --cacert";
const WGET_OPTIONS: &str =
    "-O --output-document -o -P --directory-prefix --post-file --body-file --method --header -T -t";
const LOCAL_HOSTS: &str = "localhost *.localhost 127.* 0.0.0.0 [";

impl Reader<'_> {
    pub(super) fn transfer(&mut self, call: Call) -> Option<Flow> {
        match call.name {
            "curl" => self.curl(&Arguments::parse(call.arguments, CURL_OPTIONS)),
            "wget" => self.wget(&Arguments::parse(call.arguments, WGET_OPTIONS)),
            "scp" | "rsync" => self.remote_copy(call),
            "nc" | "ncat" | "netcat" | "telnet" if matches!(call.input, Flow::File | Flow::Unknown) => {
                let options = Arguments::parse(call.arguments, "-w -q -p -s");
                if options.operands.first().is_some_and(|host| !is_local(host)) {
                    self.findings.add(Level::High, "sends data to another machine");
                }
                self.apply_table(call);
            }
            _ => return None,
        }
        Some(Flow::Unknown)
    }

    fn curl(&mut self, options: &Arguments) {
        let data = options.values("-d --data --data-binary --data-urlencode --json -F --form");
        let mut uploads: Vec<&str> = data.iter().filter_map(|data| uploaded_file(data)).collect();
        uploads.extend(options.values("-T --upload-file"));
        self.request(options, &uploads, &options.values("-X --request"));
        self.touch_all(Access::Write, &options.values("-c --cookie-jar -D --dump-header --output-dir"));
        options.values("-o --output").into_iter().for_each(|path| self.download(path));
        for url in &options.operands {
            if options.has("-O --remote-name") {
                self.download(url.rsplit('/').next().unwrap_or(url));
            }
            self.touch(Access::Read, url.strip_prefix("file://").unwrap_or_default());
        }
    }

    fn wget(&mut self, options: &Arguments) {
        self.request(options, &options.values("--post-file --body-file"), &options.values("--method"));
        let directory = options.values("-P --directory-prefix").pop().unwrap_or(".");
        match options.values("-O --output-document").pop() {
            Some(path) => self.download(path),
            None => {
                for url in &options.operands {
                    self.download(&format!("{directory}/{}", url.rsplit('/').next().unwrap_or(url)));
                }
            }
        }
    }

    fn request(&mut self, options: &Arguments, uploads: &[&str], methods: &[&str]) {
        self.uses_network();
        self.touch_all(Access::Read, uploads);
        if options.operands.iter().all(|url| is_local(url)) {
            return;
        }
        if !uploads.is_empty() {
            self.findings.add(Level::High, "sends a file to another machine");
        }
        if methods.iter().any(|method| listed("DELETE PUT PATCH", &method.to_ascii_uppercase())) {
            self.findings.add(Level::High, "changes or deletes something on another machine");
        }
    }

    fn download(&mut self, path: &str) {
        self.touch(Access::Write, path);
        self.downloads.extend(self.locate(path));
    }

    fn remote_copy(&mut self, call: Call) {
        let valued = if call.name == "scp" { "-i -P -o -F -J" } else { "-e --rsh --exclude --include --filter -f" };
        let options = Arguments::parse(call.arguments, valued);
        self.findings.add(Level::Ordinary, "copies files");
        let is_remote = |path: &&str| path.split('/').next().is_some_and(|first| first.contains(':'));
        if options.operands.iter().any(is_remote) {
            self.uses_network();
        }
        let [sources @ .., target] = &options.operands[..] else { return };
        if sources.is_empty() || (call.name == "rsync" && options.has("-n --dry-run")) {
            return;
        }
        let access = if options.has("--remove-source-files") { Access::DeleteTree } else { Access::ReadTree };
        sources.iter().filter(|path| !is_remote(path)).for_each(|path| self.touch(access, path));
        if is_remote(target) {
            self.findings.add(Level::High, "sends files to another machine");
        } else if call.arguments.iter().any(|word| word.starts_with("--del")) {
            self.touch(Access::DeleteTree, target);
        } else {
            self.touch(Access::Write, target);
        }
    }

    fn uses_network(&mut self) {
        self.findings.add(Level::Ordinary, "uses the network");
        self.findings.concern(Concern::Network, "uses the network");
    }
}

/// The file in `@FILE` or `name=@FILE;type=...`.
fn uploaded_file(data: &str) -> Option<&str> {
    let path = data.strip_prefix('@').or_else(|| data.split_once('=')?.1.strip_prefix(['@', '<']))?;
    path.split(';').next()
}

fn is_local(url: &str) -> bool {
    let authority = url.split_once("://").map_or(url, |(_, rest)| rest).split('/').next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    let name = host.split(':').next().unwrap_or_default();
    listed(LOCAL_HOSTS, name) && !name.contains(UNKNOWN) && (name != "[" || host.starts_with("[::1]"))
}
