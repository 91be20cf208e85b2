//! Analyzes programs that move files over the network.

use super::requests::{Request, is_credential_header, is_local};
use super::{Arguments, Invocation};
use crate::access::Access;
use crate::findings::Concern;
use crate::places::last_name;
use crate::shell::{Analyzer, Content};
use crate::{Harm, Level};

const CURL_OPTIONS: &str = "-o --output --output-dir -X --request -H --header -d --data --data-binary --data-raw \
    --data-urlencode --json -F --form -T --upload-file -u --user -w --write-out -m --max-time --connect-timeout \
    --retry -A --user-agent -b --cookie -c --cookie-jar -D --dump-header -e -x -K --cacert --url --oauth2-bearer";
const WGET_OPTIONS: &str = "-O --output-document -o -P --directory-prefix --post-file --body-file --method --post-data --body-data --header -T -t";

impl Analyzer<'_> {
    /// Analyzes a program that sends or fetches files. Returns `None` for any other program.
    pub(super) fn transfer(&mut self, invocation: Invocation) -> Option<Content> {
        match invocation.name {
            "curl" => self.curl(&Arguments::parse(invocation.arguments, CURL_OPTIONS)),
            "wget" => self.wget(&Arguments::parse(invocation.arguments, WGET_OPTIONS)),
            "http" | "https" | "xh" | "xhs" | "curlie" => {
                self.uses_network();
                self.mentioned_paths(invocation.arguments);
                self.written_paths(invocation);
                self.httpie(invocation.arguments);
            }
            "scp" | "rsync" => self.remote_copy(invocation),
            "nc" | "ncat" | "netcat" | "telnet" if matches!(invocation.input, Content::File | Content::Unknown) => {
                let options = Arguments::parse(invocation.arguments, "-w -q -p -s");
                if options.operands.first().is_some_and(|host| !is_local(host)) {
                    self.findings.add_harm(Level::High, Harm::Service, "sends data to another machine");
                }
                self.apply_table(invocation);
            }
            _ => return None,
        }
        Some(Content::Unknown)
    }

    fn curl(&mut self, options: &Arguments) {
        let data_options = "-d --data --data-binary --data-urlencode --json -F --form";
        let data = options.values(data_options);
        let mut uploads: Vec<&str> = data.iter().filter_map(|data| uploaded_file(data)).collect();
        uploads.extend(options.values("-T --upload-file"));
        self.request(options, &uploads, &options.values("-X --request"), &format!("{data_options} --data-raw"));
        self.record_accesses(Access::Write, &options.values("-c --cookie-jar -D --dump-header --output-dir"));
        for path in options.values("-o --output") {
            self.download(path);
        }
        for url in &options.operands {
            if options.has("-O --remote-name") {
                self.download(last_name(url));
            }
            self.record_access(Access::Read, url.strip_prefix("file://").unwrap_or_default());
        }
    }

    fn wget(&mut self, options: &Arguments) {
        self.request(
            options,
            &options.values("--post-file --body-file"),
            &options.values("--method"),
            "--post-data --body-data",
        );
        let directory = options.values("-P --directory-prefix").pop().unwrap_or(".");
        match options.values("-O --output-document").pop() {
            Some(path) => self.download(path),
            None => {
                for url in &options.operands {
                    self.download(&format!("{directory}/{}", last_name(url)));
                }
            }
        }
    }

    fn request(&mut self, options: &Arguments, uploads: &[&str], methods: &[&str], data: &str) {
        self.uses_network();
        self.record_accesses(Access::Read, uploads);
        if !uploads.is_empty() && !options.operands.iter().all(|url| is_local(url)) {
            self.findings.add_harm(Level::High, Harm::Service, "sends a file to another machine");
        }
        let body = options.values(data).join(" ");
        let posts = !body.is_empty() && !options.has("-G --get");
        let method = methods.last().copied().unwrap_or(if posts { "POST" } else { "GET" });
        let is_signed = options.has("-u --user --oauth2-bearer -n --netrc")
            || options.values("-H --header").into_iter().any(is_credential_header);
        for url in options.operands.iter().chain(&options.values("--url")) {
            self.http(&Request { method, url, body: &body, is_signed });
        }
    }

    fn download(&mut self, path: &str) {
        self.record_access(Access::Overwrite, path);
        self.remember(path, Content::Unknown);
    }

    fn remote_copy(&mut self, invocation: Invocation) {
        let valued =
            if invocation.name == "scp" { "-i -P -o -F -J" } else { "-e --rsh --exclude --include --filter -f" };
        let options = Arguments::parse(invocation.arguments, valued);
        self.findings.add(Level::Ordinary, "copies files");
        let is_remote = |path: &&str| path.split('/').next().is_some_and(|first| first.contains(':'));
        if options.operands.iter().any(is_remote) {
            self.uses_network();
        }
        let [sources @ .., target] = &options.operands[..] else { return };
        if sources.is_empty() || (invocation.name == "rsync" && options.has("-n --dry-run")) {
            return;
        }
        let access = if options.has("--remove-source-files") { Access::DeleteTree } else { Access::ReadTree };
        for path in sources.iter().filter(|path| !is_remote(path)) {
            self.record_access(access, path);
        }
        if is_remote(target) {
            self.findings.add_harm(Level::High, Harm::Service, "sends files to another machine");
        } else if invocation.arguments.iter().any(|word| word.starts_with("--del")) {
            self.record_access(Access::DeleteTree, target);
        } else {
            self.record_access(Access::Write, target);
            if !options.has("--ignore-existing -b --backup") {
                for source in sources {
                    self.copy_over(source, target, options.has("-r -a --recursive --archive"));
                }
            }
        }
    }

    pub(super) fn uses_network(&mut self) {
        self.findings.add(Level::Ordinary, "uses the network");
        self.findings.add_concern(Concern::Network, "uses the network");
    }
}

/// Returns the file in a value such as `@FILE` or `name=@FILE;type=...`.
fn uploaded_file(data: &str) -> Option<&str> {
    let path = data.strip_prefix('@').or_else(|| data.split_once('=')?.1.strip_prefix(['@', '<']))?;
    path.split(';').next()
}
