//! Analyzes programs whose operands are paths that they read, write or delete.

use super::{Arguments, Invocation};
use crate::access::Access;
use crate::places::{SOME_NAME, Zone};
use crate::shell::{ANY_DEPTH, Analyzer, Content};
use crate::wildcard::is_listed;
use crate::{Harm, Level};

/// What a program does with its operands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// Looks only at names and sizes, or takes no paths.
    Lists,
    Reads,
    /// Reads its operands, and prints some of their lines unchanged.
    Filters,
    /// Takes the first operand as a pattern or a program, and reads the rest.
    Searches,
    /// Reads the first operand and writes the second.
    Converts,
    Writes,
    /// Replaces what its operands hold.
    Overwrites,
    /// Takes the first operand as a mode or an owner, and changes the rest.
    SetsAttributes,
    Deletes,
    Copies,
    Moves,
    Links,
}

/// A group of programs that treat their arguments alike.
struct FileProgram {
    names: &'static str,
    role: Role,
    /// The options that take a value, besides the `outputs`.
    valued: &'static str,
    /// The options whose value is a path that it writes.
    outputs: &'static str,
    /// The options with which it does more than its role says.
    active: &'static str,
}

const fn file_program(names: &'static str, role: Role, valued: &'static str) -> FileProgram {
    FileProgram { names, role, valued, outputs: "", active: "" }
}

const SEARCH_OPTIONS: &str = "-e --regexp -f --file -m --max-count -A -B -C -g --glob -t --type --include --exclude \
    --exclude-dir --pre";

const FILE_PROGRAMS: &[FileProgram] = &[
    file_program("ls dir eza exa stat du df tr", Role::Lists, ""),
    FileProgram { outputs: "-o", active: "-R", ..file_program("tree", Role::Lists, "-L -I -P") },
    FileProgram { active: "-C --compile", ..file_program("file", Role::Lists, "") },
    file_program("cat tac", Role::Filters, ""),
    file_program("head tail", Role::Filters, "-n -c"),
    FileProgram {
        outputs: "-o --output",
        active: "--compress-program",
        ..file_program("sort shuf", Role::Filters, "-k -t -n -S")
    },
    file_program(
        "wc nl rev od hexdump strings cmp comm diff column fold fmt expand unexpand paste join more",
        Role::Reads,
        "",
    ),
    file_program("md5sum sha1sum sha256sum sha512sum shasum b2sum cksum base64 base32 numfmt tsort", Role::Reads, ""),
    file_program("zcat bzcat xzcat zstdcat readelf objdump nm size tokei", Role::Reads, ""),
    file_program("cut", Role::Reads, "-d -f -c -b"),
    FileProgram { outputs: "-o -O --log-file", active: "--pager", ..file_program("less bat", Role::Reads, "") },
    FileProgram { outputs: "-o --output", ..file_program("iconv", Role::Reads, "-f -t") },
    file_program("grep egrep fgrep zgrep", Role::Searches, SEARCH_OPTIONS),
    FileProgram { active: "--pre --hostname-bin --pager", ..file_program("rg ag", Role::Searches, SEARCH_OPTIONS) },
    file_program("jq", Role::Searches, "-f --from-file --indent"),
    FileProgram { active: "-i --inplace --in-place -s --split-exp", ..file_program("yq", Role::Searches, "-o -p") },
    file_program("uniq", Role::Converts, "-f -s -w"),
    file_program("xxd", Role::Converts, "-l -s -c -g"),
    file_program("tee sponge", Role::Overwrites, ""),
    file_program("truncate", Role::Overwrites, "-r -s --size"),
    file_program("rmdir mkfifo dos2unix unix2dos vi vim nvim nano emacs ed", Role::Writes, "-c"),
    file_program("touch mkdir fallocate", Role::Writes, "-m -d -t -r -s -l --size --mode"),
    FileProgram { outputs: "-o --output -d --directory", ..file_program("patch", Role::Writes, "-p -i") },
    file_program("venv virtualenv", Role::Writes, "-p --python --prompt"),
    file_program("chmod chown chgrp", Role::SetsAttributes, ""),
    file_program("rm unlink rimraf del-cli srm trash trash-put", Role::Deletes, ""),
    file_program("shred", Role::Deletes, "-n -s"),
    file_program("cp", Role::Copies, "-t --target-directory -S"),
    file_program("install", Role::Copies, "-t --target-directory -m -o -g"),
    file_program("mv", Role::Moves, "-t --target-directory -S"),
    file_program("ln", Role::Links, "-t --target-directory -S"),
];

/// Returns whether `name` is one of [`FILE_PROGRAMS`].
pub(super) fn takes_paths(name: &str) -> bool {
    FILE_PROGRAMS.iter().any(|program| is_listed(program.names, name))
}

impl Analyzer<'_> {
    /// Analyzes `dd` or one of [`FILE_PROGRAMS`]. Returns `None` for any other program.
    pub(super) fn file_program(&mut self, invocation: Invocation) -> Option<Content> {
        if invocation.name == "dd" {
            self.dd(invocation);
            return Some(Content::Unknown);
        }
        let program = FILE_PROGRAMS.iter().find(|program| is_listed(program.names, invocation.name))?;
        let options =
            Arguments::parse_abbreviated(invocation.arguments, &format!("{} {}", program.valued, program.outputs));
        let operands = &options.operands[..];
        let is_recursive = options.has("-r -R --recursive") || is_listed("rimraf del-cli trash*", invocation.name);
        self.record_accesses(Access::Overwrite, &options.values(program.outputs));
        let can_write = !program.outputs.is_empty() || !program.active.is_empty() || program.role == Role::Converts;
        if options.has(program.active) || (can_write && invocation.has_unknown_argument()) {
            self.findings.add(Level::Ordinary, "may write files or start another program");
        }
        match program.role {
            Role::Lists if invocation.name == "ls" && !options.has("-l") => return Some(listing(&options)),
            Role::Lists => {}
            Role::Reads if is_recursive => self.record_accesses(Access::ReadTree, operands),
            Role::Reads => self.record_accesses(Access::Read, operands),
            Role::Filters => {
                self.record_accesses(Access::Read, operands);
                let is_local = operands.iter().all(|path| *path != "-" && self.content_of(path) != Content::Unknown);
                return Some(match operands {
                    [] => invocation.input.clone(),
                    [path] if is_local => self.content_of(path),
                    _ if is_local => Content::File,
                    _ => Content::Unknown,
                });
            }
            Role::Searches => return Some(self.search(invocation, &options)),
            Role::Converts => {
                let (input, outputs) = operands.split_at(operands.len().min(1));
                self.record_accesses(Access::Read, input);
                self.record_accesses(Access::Overwrite, outputs);
                return Some(if invocation.name == "uniq" && input.is_empty() {
                    invocation.input.clone()
                } else {
                    Content::Unknown
                });
            }
            Role::Writes => self.record_accesses(Access::Write, operands),
            Role::Overwrites => {
                let appends = options.has("-a --append");
                for path in operands {
                    self.record_access(if appends { Access::Write } else { Access::Overwrite }, path);
                    self.remember_output(path, invocation.input, appends);
                }
            }
            Role::SetsAttributes => self.set_attributes(invocation, &options),
            Role::Deletes => {
                self.record_accesses(if is_recursive { Access::DeleteTree } else { Access::Delete }, operands)
            }
            Role::Copies | Role::Moves | Role::Links => self.copy(invocation, program.role, &options),
        }
        if !matches!(program.role, Role::Lists | Role::Reads)
            && (invocation.name != "tee" || invocation.has_unknown_argument())
        {
            self.findings.add(Level::Ordinary, "changes files");
        }
        Some(Content::Unknown)
    }

    /// Records that the current command accesses each of `paths`.
    pub(super) fn record_accesses(&mut self, access: Access, paths: &[impl AsRef<str>]) {
        for path in paths {
            self.record_access(access, path.as_ref());
        }
    }

    fn search(&mut self, invocation: Invocation, options: &Arguments) -> Content {
        let has_pattern_option = options.has("-e --regexp -f --file --from-file") && invocation.name != "jq";
        let skipped = usize::from(!has_pattern_option && !options.has("--files")).min(options.operands.len());
        let paths = &options.operands[skipped..];
        let is_recursive = options.has("-r -R --recursive") && invocation.name.ends_with("grep")
            || is_listed("rg ag", invocation.name);
        if paths.is_empty() && !matches!(invocation.input, Content::Nothing) {
            let prints_whole_lines = invocation.name.ends_with("grep") && !options.has("-o -c -n --only-matching");
            return if prints_whole_lines { invocation.input.clone() } else { Content::Unknown };
        }
        let paths = if paths.is_empty() && is_recursive { &["."] } else { paths };
        // ripgrep passes over hidden directories, which is where a home keeps its credentials.
        let sees_hidden = invocation.name.ends_with("grep") || options.has("--hidden -u -.");
        let access = if invocation.name == "yq" && options.has("-i --inplace --in-place") {
            Access::Overwrite
        } else if is_recursive && sees_hidden {
            Access::ReadTree
        } else {
            Access::Read
        };
        self.record_accesses(access, paths);
        self.record_accesses(Access::Read, &options.values("-f --file"));
        for command in options.values("--pre") {
            self.in_new_shell(command, &[], &Content::Nothing);
        }
        if !options.has("-l -L --files-with-matches --files") {
            return Content::Unknown;
        }
        let name =
            |path: &&str| if is_recursive { format!("{path}{ANY_DEPTH}{SOME_NAME}") } else { (*path).to_owned() };
        Content::Text(paths.iter().map(name).collect::<Vec<_>>().join("\n"))
    }

    fn set_attributes(&mut self, invocation: Invocation, options: &Arguments) {
        // A mode such as `-x` looks like an option.
        let has_setting = !options.has("-x -w -r --reference") && !options.operands.is_empty();
        let (setting, paths) = options.operands.split_at(has_setting.into());
        let is_recursive = options.has("-R --recursive");
        self.record_accesses(if is_recursive { Access::WriteTree } else { Access::Write }, paths);
        let Some(mode) = setting.first().filter(|_| invocation.name == "chmod") else { return };
        let bits = u32::from_str_radix(mode, 8).ok();
        let grants = |who: &[char], what: char| {
            let mut clauses = mode.split(',').filter_map(|clause| clause.split_once(['+', '=']));
            clauses.any(|(users, rights)| rights.contains(what) && (users.contains(who) || what == 's'))
        };
        if bits.is_some_and(|bits| bits & 0o6000 != 0) || grants(&[], 's') {
            self.findings.add_harm(Level::High, Harm::Machine, "lets a program run with its owner's privilege");
        }
        if is_recursive && (bits.is_some_and(|bits| bits & 0o002 != 0) || grants(&['a', 'o'], 'w')) {
            self.findings.add_harm(Level::High, Harm::SavedFiles, "lets every user change a whole tree");
        }
        if is_recursive && bits.is_some_and(|bits| bits & 0o400 == 0) {
            self.findings.add_harm(Level::High, Harm::SavedFiles, "makes a whole tree unreadable");
        }
    }

    fn copy(&mut self, invocation: Invocation, role: Role, options: &Arguments) {
        let operands = &options.operands[..];
        let (sources, target) = match (options.values("-t --target-directory").pop(), operands) {
            _ if invocation.name == "install" && options.has("-d") => {
                return self.record_accesses(Access::Write, operands);
            }
            (Some(target), _) => (operands, target),
            (None, [_, .., target]) => (&operands[..operands.len() - 1], *target),
            (None, _) => (operands, "."),
        };
        let is_tree = options.has("-r -R -a --recursive --archive");
        self.record_accesses(if is_tree { Access::ReadTree } else { Access::Read }, sources);
        let zones: Vec<Zone> = self.locate(target).iter().map(|to| self.places.zone(to)).collect();
        if role == Role::Moves {
            let stays = zones.iter().all(|zone| matches!(zone, Zone::Workspace | Zone::WholeWorkspace));
            let first = self.findings.subjects.len();
            self.record_accesses(if stays { Access::Write } else { Access::Delete }, sources);
            for source in sources.iter().filter(|_| !stays) {
                self.record_loss(Access::DeleteTree, source);
            }
            // Moving a directory is no riskier than moving a file, but a rule may name something in it.
            for source in &mut self.findings.subjects[first..] {
                source.is_tree = true;
            }
        }
        let replaces_device = role != Role::Copies && zones.contains(&Zone::Sink);
        self.record_access(if replaces_device { Access::Delete } else { Access::Write }, target);

        let keeps_target =
            options.has("-n --no-clobber -b --backup") || (role == Role::Links && !options.has("-f --force"));
        for source in sources.iter().filter(|_| !keeps_target) {
            let is_plain = options.has("-T --no-target-directory");
            let landing = self.copy_over(&format!("{source}{}", if is_plain { "/." } else { "" }), target, is_tree);
            self.remember(&landing, self.content_of(source));
            if role == Role::Moves {
                self.remember_move(source, &landing);
            }
        }
    }

    /// Records what is lost when `source` is copied to `target`, and returns the path that the copy gets.
    pub(super) fn copy_over(&mut self, source: &str, target: &str, is_tree: bool) -> String {
        let name = source.rsplit(['/', ':']).find(|name| !name.is_empty()).unwrap_or_default();
        let is_directory = target.ends_with('/') || self.is_directory(target);
        let landing = if is_directory { format!("{target}/{name}") } else { target.to_owned() };
        // Of a tree, only the names that the source has too are replaced. Those of an outside one are not known.
        let names = if is_tree { self.names_in(source) } else { Some(Vec::new()) };
        self.record_loss(Access::Overwrite, &landing);
        for name in names.unwrap_or_else(|| vec!["*".to_owned()]) {
            self.record_loss(Access::Overwrite, &format!("{landing}/{name}"));
            self.record_loss(Access::Overwrite, &format!("{landing}/{name}{ANY_DEPTH}*"));
        }
        landing
    }

    fn dd(&mut self, invocation: Invocation) {
        self.findings.add(Level::Ordinary, "copies data");
        for argument in invocation.arguments {
            match argument.split_once('=') {
                Some(("if", path)) => self.record_access(Access::Read, path),
                Some(("of", path)) => self.record_access(Access::Overwrite, path),
                _ => {}
            }
        }
    }
}

/// Returns what `ls` prints. A pattern stands for the names that it matches, and a directory for everything in it.
fn listing(options: &Arguments) -> Content {
    let keeps_directories = options.has("-d");
    let name = |path: &&str| if path.contains('*') || keeps_directories { (*path).to_owned() } else { "*".to_owned() };
    let names: Vec<String> = options.operands.iter().map(name).collect();
    Content::Text(if names.is_empty() { "*".to_owned() } else { names.join("\n") })
}
