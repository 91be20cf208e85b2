//! Git's global options, and the paths and commands that its subcommands take. The rest is in `tables/git.txt`.

use super::{Arguments, Call};
use crate::Level;
use crate::access::Access;
use crate::places::UNKNOWN;
use crate::shell::{Flow, Reader};
use crate::wildcard::listed;

const GLOBAL_OPTIONS: &str = "-C -c --git-dir --work-tree --namespace --config-env";
/// Settings whose value is a command.
const COMMAND_SETTINGS: &str = "core.pager pager.* core.editor sequence.editor core.sshcommand core.fsmonitor \
    core.askpass diff.external *.textconv *.command *.cmd *.driver filter.* credential.helper gpg.program";
/// Settings that change only how output looks.
const COSMETIC_SETTINGS: &str = "color.* core.quotepath core.abbrev log.date advice.* user.name user.email";

impl Reader<'_> {
    pub(super) fn git(&mut self, call: Call) -> Option<Flow> {
        if call.name != "git" {
            return None;
        }
        Some(self.in_subshell(|reader| {
            let (globals, arguments) = Arguments::parse_leading(call.arguments, GLOBAL_OPTIONS);
            for directory in globals.values("-C --work-tree") {
                reader.change_directory(directory);
            }
            for setting in globals.values("-c --config-env") {
                reader.git_setting(setting, arguments);
            }
            if globals.has("--exec-path") {
                reader.findings.add(Level::Ordinary, "takes git's programs from elsewhere");
            }
            reader.git_subcommand(Call { arguments, ..call })
        }))
    }

    fn git_setting(&mut self, setting: &str, arguments: &[String]) {
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        let key = key.to_ascii_lowercase();
        if key.starts_with("alias.") {
            let command = value.strip_prefix('!').map_or(format!("git {value}"), str::to_owned);
            let rest = arguments.get(1..).unwrap_or_default().join(" ");
            self.subscript(&format!("{command} {rest}"), &[], &Flow::Nothing);
        } else if listed(COMMAND_SETTINGS, &key) {
            self.subscript(value.trim_start_matches('!'), &[], &Flow::Nothing);
        } else if !listed(COSMETIC_SETTINGS, &key) {
            self.findings.add(Level::Ordinary, "changes a setting for one run");
        }
    }

    fn git_subcommand(&mut self, call: Call) -> Flow {
        let level = self.apply_table(call);
        let valued = "-m --message -b -B --branch --depth -o --output -x --exec -S -G --grep -e";
        let options = Arguments::parse(call.arguments, valued);
        self.touch_all(Access::Write, &options.values("--output --output-directory"));
        match options.operands[..] {
            ["clone", _, directory] | ["init", directory] | ["worktree", "add", directory, ..] => {
                self.touch(Access::Write, directory);
                return Flow::Unknown;
            }
            ["rev-parse"] if options.has("--show-toplevel") => return Flow::Text(self.places.root().path),
            ["rev-parse" | "describe", ..] if options.has("--short --abbrev-ref --tags") => {
                return Flow::Text(format!("_{UNKNOWN}"));
            }
            ["ls-files"] if level == Level::ReadOnly => return Flow::Text("*".to_owned()),
            ["ls-files", ..] if level == Level::ReadOnly => return Flow::Text(format!("_{UNKNOWN}")),
            ["diff", ..] if options.has("--name-only") => return Flow::Text(format!("_{UNKNOWN}")),
            ["grep", ..] if options.has("-l") => return Flow::Text(format!("_{UNKNOWN}")),
            ["branch"] if options.has("--show-current") => return Flow::Text(format!("_{UNKNOWN}")),
            ["merge-base", ..] => return Flow::Text(format!("_{UNKNOWN}")),
            ["diff" | "show" | "blame" | "add" | "hash-object", ref paths @ ..] => self.touch_all(Access::Read, paths),
            ["archive" | "format-patch", ..] => self.touch_all(Access::Write, &options.values("-o")),
            ["rebase", ..] => {
                for command in options.values("-x --exec") {
                    self.subscript(command, &[], &Flow::Nothing);
                }
            }
            ["submodule", "foreach", ..] | ["bisect", "run", ..] => {
                let (_, command) = Arguments::parse_leading(call.arguments.get(2..).unwrap_or_default(), "");
                self.subscript(&command.join(" "), &[], &Flow::Nothing);
            }
            _ => {}
        }
        if level > Level::ReadOnly && !matches!(options.operands.first(), Some(&("fetch" | "ls-remote"))) {
            self.touch(Access::Write, ".");
        }
        Flow::Unknown
    }
}
