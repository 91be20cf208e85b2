//! Programs whose operands are paths that they read, write or delete.

use super::{Arguments, Call};
use crate::Level;
use crate::access::Access;
use crate::places::{UNKNOWN, Zone};
use crate::shell::{ANY_DEPTH, Flow, Reader};
use crate::wildcard::listed;

/// What a program does with its operands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// Looks at names and sizes, or takes no paths.
    Lists,
    Reads,
    /// Reads, and prints some of the lines unchanged.
    Filters,
    /// The first is a pattern or a program, and the rest are read.
    Searches,
    /// Reads the first and writes the second.
    Converts,
    Writes,
    /// The first is a mode or an owner, and the rest are changed.
    SetsAttributes,
    Deletes,
    Copies,
    Moves,
    Links,
}

struct Tool {
    names: &'static str,
    role: Role,
    /// The options that take a value.
    valued: &'static str,
    /// The options whose value is a path that it writes.
    outputs: &'static str,
    /// The options with which it does more than its role says.
    active: &'static str,
}

const fn tool(names: &'static str, role: Role, valued: &'static str) -> Tool {
    Tool { names, role, valued, outputs: "", active: "" }
}

const SEARCH_OPTIONS: &str = "-e --regexp -f --file -m --max-count -A -B -C -g --glob -t --type --include --exclude \
    --exclude-dir --pre";

const TOOLS: &[Tool] = &[
    tool("ls dir eza exa stat du df tr", Role::Lists, ""),
    Tool { outputs: "-o", active: "-R", ..tool("tree", Role::Lists, "-o -L -I -P") },
    Tool { active: "-C --compile", ..tool("file", Role::Lists, "") },
    tool("cat tac", Role::Filters, ""),
    tool("head tail", Role::Filters, "-n -c"),
    Tool { outputs: "-o --output", active: "--compress-program", ..tool("sort shuf", Role::Filters, "-o -k -t -n -S") },
    tool("wc nl rev od hexdump strings cmp comm diff column fold fmt expand unexpand paste join more", Role::Reads, ""),
    tool("md5sum sha1sum sha256sum sha512sum shasum b2sum cksum base64 base32 numfmt tsort", Role::Reads, ""),
    tool("zcat bzcat xzcat zstdcat readelf objdump nm size tokei", Role::Reads, ""),
    tool("cut", Role::Reads, "-d -f -c -b"),
    Tool { outputs: "-o -O --log-file", active: "--pager", ..tool("less bat", Role::Reads, "-o -O") },
    Tool { outputs: "-o --output", ..tool("iconv", Role::Reads, "-o --output -f -t") },
    tool("grep egrep fgrep zgrep", Role::Searches, SEARCH_OPTIONS),
    Tool { active: "--pre --hostname-bin --pager", ..tool("rg ag", Role::Searches, SEARCH_OPTIONS) },
    tool("jq", Role::Searches, "-f --from-file --indent"),
    Tool { active: "-i --inplace --in-place -s --split-exp", ..tool("yq", Role::Searches, "-o -p") },
    tool("uniq", Role::Converts, "-f -s -w"),
    tool("xxd", Role::Converts, "-l -s -c -g"),
    tool("tee rmdir mkfifo sponge dos2unix unix2dos vi vim nvim nano emacs ed", Role::Writes, "-c"),
    tool("touch mkdir truncate fallocate", Role::Writes, "-m -d -t -r -s -l --size --mode"),
    Tool { outputs: "-o --output -d --directory", ..tool("patch", Role::Writes, "-p -i -o -d") },
    tool("venv virtualenv", Role::Writes, "-p --python --prompt"),
    tool("chmod chown chgrp", Role::SetsAttributes, ""),
    tool("rm unlink rimraf trash trash-put", Role::Deletes, ""),
    tool("shred", Role::Deletes, "-n -s"),
    tool("cp", Role::Copies, "-t -S"),
    tool("install", Role::Copies, "-t -m -o -g"),
    tool("mv", Role::Moves, "-t -S"),
    tool("ln", Role::Links, "-t -S"),
];

impl Reader<'_> {
    pub(super) fn file_tool(&mut self, call: Call) -> Option<Flow> {
        if call.name == "dd" {
            self.dd(call);
            return Some(Flow::Unknown);
        }
        let tool = TOOLS.iter().find(|tool| listed(tool.names, call.name))?;
        let options = Arguments::parse(call.arguments, tool.valued);
        let operands = &options.operands[..];
        let is_recursive = options.has("-r -R --recursive") || listed("rimraf trash*", call.name);
        self.touch_all(Access::Write, &options.values(tool.outputs));
        let can_write = !tool.outputs.is_empty() || !tool.active.is_empty() || tool.role == Role::Converts;
        if options.has(tool.active) || (can_write && call.has_unknown_argument()) {
            self.findings.add(Level::Ordinary, "may write files or start another program");
        }
        match tool.role {
            Role::Lists if call.name == "ls" && !options.has("-l") => return Some(listing(&options)),
            Role::Lists => {}
            Role::Reads if is_recursive => self.touch_all(Access::ReadTree, operands),
            Role::Reads => self.touch_all(Access::Read, operands),
            Role::Filters => {
                self.touch_all(Access::Read, operands);
                let is_local = operands.iter().all(|path| *path != "-" && self.content_of(path) == Flow::File);
                return Some(match operands {
                    [] => call.input.clone(),
                    _ if is_local => Flow::File,
                    _ => Flow::Unknown,
                });
            }
            Role::Searches => return Some(self.search(call, &options)),
            Role::Converts => {
                let (input, outputs) = operands.split_at(operands.len().min(1));
                self.touch_all(Access::Read, input);
                self.touch_all(Access::Write, outputs);
                return Some(if call.name == "uniq" && input.is_empty() { call.input.clone() } else { Flow::Unknown });
            }
            Role::Writes => self.touch_all(Access::Write, operands),
            Role::SetsAttributes => self.set_attributes(call, &options),
            Role::Deletes => self.touch_all(if is_recursive { Access::DeleteTree } else { Access::Delete }, operands),
            Role::Copies | Role::Moves | Role::Links => self.copy(call, tool.role, &options),
        }
        if !matches!(tool.role, Role::Lists | Role::Reads) && (call.name != "tee" || call.has_unknown_argument()) {
            self.findings.add(Level::Ordinary, "changes files");
        }
        Some(Flow::Unknown)
    }

    pub(super) fn touch_all(&mut self, access: Access, paths: &[&str]) {
        paths.iter().for_each(|path| self.touch(access, path));
    }

    fn search(&mut self, call: Call, options: &Arguments) -> Flow {
        let has_pattern_option = options.has("-e --regexp -f --file --from-file") && call.name != "jq";
        let skipped = usize::from(!has_pattern_option && !options.has("--files")).min(options.operands.len());
        let paths = &options.operands[skipped..];
        let is_recursive =
            options.has("-r -R --recursive") && call.name.ends_with("grep") || listed("rg ag", call.name);
        if paths.is_empty() && !matches!(call.input, Flow::Nothing) {
            let prints_whole_lines = call.name.ends_with("grep") && !options.has("-o -c -n --only-matching");
            return if prints_whole_lines { call.input.clone() } else { Flow::Unknown };
        }
        let paths = if paths.is_empty() && is_recursive { &["."] } else { paths };
        // ripgrep passes over hidden directories, which is where a home keeps its credentials.
        let sees_hidden = call.name.ends_with("grep") || options.has("--hidden -u -.");
        let access = match () {
            () if call.name == "yq" && options.has("-i --inplace --in-place") => Access::Write,
            () if is_recursive && sees_hidden => Access::ReadTree,
            () => Access::Read,
        };
        self.touch_all(access, paths);
        self.touch_all(Access::Read, &options.values("-f --file"));
        for command in options.values("--pre") {
            self.subscript(command, &[], &Flow::Nothing);
        }
        if !options.has("-l -L --files-with-matches --files") {
            return Flow::Unknown;
        }
        let name = |path: &&str| if is_recursive { format!("{path}{ANY_DEPTH}_{UNKNOWN}") } else { (*path).to_owned() };
        Flow::Text(paths.iter().map(name).collect::<Vec<_>>().join("\n"))
    }

    fn set_attributes(&mut self, call: Call, options: &Arguments) {
        // A mode such as `-x` looks like an option.
        let has_setting = !options.has("-x -w -r --reference") && !options.operands.is_empty();
        let (setting, paths) = options.operands.split_at(has_setting.into());
        let is_recursive = options.has("-R --recursive");
        self.touch_all(if is_recursive { Access::WriteTree } else { Access::Write }, paths);
        let Some(mode) = setting.first().filter(|_| call.name == "chmod") else { return };
        let bits = u32::from_str_radix(mode, 8).ok();
        let grants = |who: &[char], what: char| {
            let mut clauses = mode.split(',').filter_map(|clause| clause.split_once(['+', '=']));
            clauses.any(|(users, rights)| rights.contains(what) && (users.contains(who) || what == 's'))
        };
        if bits.is_some_and(|bits| bits & 0o6000 != 0) || grants(&[], 's') {
            self.findings.add(Level::High, "lets a program run with its owner's privilege");
        }
        if is_recursive && (bits.is_some_and(|bits| bits & 0o002 != 0) || grants(&['a', 'o'], 'w')) {
            self.findings.add(Level::High, "lets every user change a whole tree");
        }
        if is_recursive && bits.is_some_and(|bits| bits & 0o400 == 0) {
            self.findings.add(Level::High, "makes a whole tree unreadable");
        }
    }

    fn copy(&mut self, call: Call, role: Role, options: &Arguments) {
        let operands = &options.operands[..];
        let (sources, target) = match (options.values("-t --target-directory").pop(), operands) {
            _ if call.name == "install" && options.has("-d") => return self.touch_all(Access::Write, operands),
            (Some(target), _) => (operands, target),
            (None, [_, .., target]) => (&operands[..operands.len() - 1], *target),
            (None, _) => (operands, "."),
        };
        let is_tree = options.has("-r -R -a --recursive --archive");
        self.touch_all(if is_tree { Access::ReadTree } else { Access::Read }, sources);
        let zones: Vec<Zone> = self.locate(target).iter().map(|to| self.places.zone(to)).collect();
        if role == Role::Moves {
            let stays = zones.iter().all(|zone| matches!(zone, Zone::Workspace | Zone::WholeWorkspace));
            let first = self.findings.subjects.len();
            self.touch_all(if stays { Access::Write } else { Access::Delete }, sources);
            // Moving a directory is no riskier than moving a file, but a rule may name something in it.
            self.findings.subjects[first..].iter_mut().for_each(|source| source.is_tree = true);
        }
        let replaces_device = role != Role::Copies && zones.contains(&Zone::Sink);
        self.touch(if replaces_device { Access::Delete } else { Access::Write }, target);
    }

    fn dd(&mut self, call: Call) {
        self.findings.add(Level::Ordinary, "copies data");
        for argument in call.arguments {
            match argument.split_once('=') {
                Some(("if", path)) => self.touch(Access::Read, path),
                Some(("of", path)) => self.touch(Access::Write, path),
                _ => {}
            }
        }
    }
}

/// A pattern stands for the names that it matches, and a directory for everything in it.
fn listing(options: &Arguments) -> Flow {
    let keeps_directories = options.has("-d");
    let name = |path: &&str| if path.contains('*') || keeps_directories { (*path).to_owned() } else { "*".to_owned() };
    let names: Vec<String> = options.operands.iter().map(name).collect();
    Flow::Text(if names.is_empty() { "*".to_owned() } else { names.join("\n") })
}
