//! Analyzes assignments to variables that change what other programs do.

use crate::Level;
use crate::findings::quote;
use crate::shell::{Analyzer, Content};
use crate::wildcard::is_listed;

/// The variables whose value is a command that some program runs.
const COMMANDS: &str = "PAGER *_PAGER MANPAGER EDITOR *_EDITOR VISUAL GIT_SSH GIT_SSH_COMMAND GIT_EXTERNAL_DIFF \
    *_ASKPASS PROMPT_COMMAND";
/// The variables that are likely to be exported already, so that setting one affects every later command.
const INFLUENTIAL: &str = "PATH HOME CDPATH ENV BASH_ENV SHELLOPTS PS4 LD_* DYLD_* GIT_* XDG_* LESS* *_CONFIG_PATH";
/// The variables that change only how output looks.
const COSMETIC: &str = "LANG LANGUAGE LC_* TZ TERM COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR* IFS CI";

impl Analyzer<'_> {
    /// Sets a variable in the analyzed shell, and records what that may make other programs do.
    pub(crate) fn assign(&mut self, name: &str, value: &str, export: bool) {
        if is_listed(COMMANDS, name) {
            self.in_subshell(|analyzer| analyzer.evaluate(value, &Content::Nothing));
        } else if is_listed(INFLUENTIAL, name) || (export && !is_listed(COSMETIC, name)) {
            self.findings.add(Level::Ordinary, &format!("sets {}, which can change what programs do", quote(name)));
        }
        if [name, value].iter().any(|text| text.contains("[$(") || text.contains("[`")) {
            self.findings.add_unreadable("arithmetic would run the command in an array index");
        }
        self.state.set(name, value);
        if export {
            self.state.export(name);
        }
    }
}
