//! Analyzes git's global options, and the paths and commands that its subcommands take. The levels of the subcommands
//! are in `tables/git.txt`.

use super::{Arguments, Invocation};
use crate::Level;
use crate::access::Access;
use crate::places::{SOME_NAME, UNKNOWN};
use crate::shell::{Analyzer, Content};
use crate::wildcard::is_listed;

/// The options before the subcommand that take a value.
const GLOBAL_OPTIONS: &str = "-C -c --git-dir --work-tree --namespace --config-env";
/// The settings whose value is a command.
const COMMAND_SETTINGS: &str = "core.pager pager.* core.editor sequence.editor core.sshcommand core.fsmonitor \
    core.askpass diff.external *.textconv *.command *.cmd *.driver filter.* credential.helper gpg.program";
/// The settings that change only how output looks.
const COSMETIC_SETTINGS: &str = "color.* core.quotepath core.abbrev log.date advice.* user.name user.email";

impl Analyzer<'_> {
    /// Analyzes `git`. Returns `None` for any other program.
    pub(super) fn git(&mut self, invocation: Invocation) -> Option<Content> {
        if invocation.name != "git" {
            return None;
        }
        Some(self.in_subshell(|analyzer| {
            let (globals, arguments) = Arguments::parse_leading(invocation.arguments, GLOBAL_OPTIONS);
            analyzer.check_repository(&globals);
            for directory in globals.values("-C --work-tree") {
                analyzer.change_directory(directory);
            }
            for setting in globals.values("-c --config-env") {
                analyzer.git_setting(setting, arguments);
            }
            if globals.has("--exec-path") {
                analyzer.findings.add(Level::Ordinary, "takes git's programs from elsewhere");
            }
            analyzer.git_files(arguments);
            analyzer.git_refs(arguments, &globals.values("-c"));
            analyzer.git_subcommand(Invocation { arguments, ..invocation })
        }))
    }

    fn git_setting(&mut self, setting: &str, arguments: &[String]) {
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        let key = key.to_ascii_lowercase();
        if key.starts_with("alias.") {
            let command = value.strip_prefix('!').map_or(format!("git {value}"), str::to_owned);
            let rest = arguments.get(1..).unwrap_or_default().join(" ");
            self.in_new_shell(&format!("{command} {rest}"), &[], &Content::Nothing);
        } else if is_listed(COMMAND_SETTINGS, &key) {
            self.in_new_shell(value.trim_start_matches('!'), &[], &Content::Nothing);
        } else if !is_listed(COSMETIC_SETTINGS, &key) {
            self.findings.add(Level::Ordinary, "changes a setting for one run");
        }
    }

    fn git_subcommand(&mut self, invocation: Invocation) -> Content {
        let level = self.apply_table(invocation);
        let valued = "-m --message -b -B --branch --depth -o --output --output-directory -x --exec -S -G --grep -e";
        let options = Arguments::parse(invocation.arguments, valued);
        self.record_accesses(Access::Write, &options.values("--output --output-directory"));
        match options.operands[..] {
            ["clone", _, directory] | ["init", directory] | ["worktree", "add", directory, ..] => {
                self.record_access(Access::Write, directory);
                return Content::Unknown;
            }
            ["rev-parse"] if options.has("--show-toplevel") => return Content::Text(self.places.root().path),
            ["rev-parse", "HEAD"] | ["branch"] | ["symbolic-ref", "HEAD"]
                if options.has("--abbrev-ref --show-current")
                    || (options.operands[0] == "symbolic-ref" && options.has("--short")) =>
            {
                let branch = self.current_branch().filter(|branch| !branch.starts_with(UNKNOWN));
                return Content::Text(branch.unwrap_or_else(|| SOME_NAME.to_owned()));
            }
            // Here `-o` takes no value.
            ["ls-files", ..] if Arguments::parse(invocation.arguments, "-x -X").has("-i --ignored") => {
                return Content::Unknown;
            }
            ["ls-files"] if level == Level::ReadOnly => return Content::Text("*".to_owned()),
            [subcommand, ..] if prints_names(subcommand, &options, level) => {
                return Content::Text(SOME_NAME.to_owned());
            }
            ["diff" | "show" | "blame" | "add" | "hash-object", ref paths @ ..] => {
                self.record_accesses(Access::Read, paths)
            }
            ["archive" | "format-patch", ..] => self.record_accesses(Access::Write, &options.values("-o")),
            ["rebase", ..] => {
                for command in options.values("-x --exec") {
                    self.in_new_shell(command, &[], &Content::Nothing);
                }
            }
            ["submodule", "foreach", ..] | ["bisect", "run", ..] => {
                let (_, command) = Arguments::parse_leading(invocation.arguments.get(2..).unwrap_or_default(), "");
                self.in_new_shell(&command.join(" "), &[], &Content::Nothing);
            }
            _ => {}
        }
        if level > Level::ReadOnly && !matches!(options.operands.first(), Some(&("fetch" | "ls-remote"))) {
            self.record_access(Access::Write, ".");
        }
        Content::Unknown
    }
}

/// Returns whether git prints only the names of files, refs or commits.
fn prints_names(subcommand: &str, options: &Arguments, level: Level) -> bool {
    match subcommand {
        "rev-parse" | "describe" => options.has("--short --abbrev-ref --tags"),
        "ls-files" => level == Level::ReadOnly,
        "diff" => options.has("--name-only"),
        "grep" => options.has("-l"),
        "merge-base" => true,
        _ => false,
    }
}
