//! Analyzes the shell's own commands, and small programs whose output later commands depend on.

use super::interpreters::Language;
use super::{Arguments, Invocation};
use crate::access::Access;
use crate::findings::Concern;
use crate::places::{Location, SOME_NAME, SOME_NUMBER, UNKNOWN, last_name};
use crate::shell::{Analyzer, Content, decode_escapes};
use crate::wildcard::is_listed;
use crate::{Harm, Level};

/// The commands that print nothing and change nothing that outlasts the shell.
const SILENT: &str = ": true false test [ exit return break continue wait sleep shopt ulimit umask let";
/// The commands that change nothing, and whose output is not known.
const INFORMATIVE: &str = "which type whereis jobs dirs help yes expr bc";
/// The commands that print a name or a number, which is neither an option nor a path that leads elsewhere.
const NAMING: &str = "nproc whoami id uname arch seq basename uuidgen";

impl Analyzer<'_> {
    /// Analyzes a builtin or a small program like one. Returns `None` for any other program.
    pub(super) fn builtin(&mut self, invocation: Invocation) -> Option<Content> {
        let (_, operands) = Arguments::parse_leading(invocation.arguments, "");
        let first = operands.first().map(String::as_str);
        let text = |text: String| Some(Content::Text(text));
        match invocation.name {
            name if is_listed(SILENT, name) => {}
            name if is_listed(INFORMATIVE, name) => return Some(Content::Unknown),
            name if is_listed(NAMING, name) => return text(SOME_NAME.to_owned()),
            "date" => {
                let options =
                    Arguments::parse(invocation.arguments, "-d --date -r --reference -f --file -s -I --rfc-3339");
                if options.has("-s --set") || options.operands.iter().any(|operand| !operand.starts_with('+')) {
                    self.findings.add_harm(Level::High, Harm::Machine, "sets the machine's clock");
                }
                return text(SOME_NAME.to_owned());
            }
            "pwd" => return text(self.state.get("PWD")),
            "echo" => return text(echo(invocation.arguments)),
            "printf" => return Some(self.printf(invocation)),
            "dirname" => return text(first.map_or(UNKNOWN.into(), parent)),
            "realpath" | "readlink" => {
                return Some(first.map_or(Content::Unknown, |path| Content::Text(self.absolute(path))));
            }
            "mktemp" => return Some(self.mktemp(invocation)),
            "cd" | "pushd" if first != Some("-") => self.change_directory(first.unwrap_or("~")),
            "cd" | "pushd" | "popd" => {
                self.state.directories = std::mem::replace(&mut self.state.previous, vec![Location::unknown()]);
            }
            "read" | "mapfile" | "readarray" | "getopts" => self.read(invocation),
            "set" | "shift" if invocation.name == "shift" || invocation.arguments.iter().any(|word| word == "--") => {
                self.state.positional = None;
            }
            "set" => {
                let mut options = invocation.arguments.iter();
                if let Some(option) = options.rfind(|word| word.starts_with(['-', '+']) && word.contains('e')) {
                    self.state.exits_on_error = option.starts_with('-');
                }
                return Some(Content::Unknown);
            }
            "eval" => {
                let script = invocation.arguments.join(" ");
                if script.contains(UNKNOWN) {
                    self.findings.add_unreadable("it runs text that is known only then");
                }
                return Some(self.evaluate(&script, invocation.input));
            }
            "trap" => {
                self.in_subshell(|analyzer| analyzer.evaluate(first.unwrap_or_default(), &Content::Nothing));
            }
            "alias" => {
                self.findings.add(Level::Ordinary, "changes what a name runs");
                for (_, command) in operands.iter().filter_map(|definition| definition.split_once('=')) {
                    self.in_subshell(|analyzer| analyzer.evaluate(command, &Content::Nothing));
                }
            }
            "source" | "." => {
                self.record_access(Access::Read, first.unwrap_or_default());
                self.run_file(first.unwrap_or_default(), Some(Language::Shell), operands.get(1..).unwrap_or_default());
            }
            "disown" | "bg" => self.findings.add_concern(Concern::Background, "leaves a job in the background"),
            "kill" if invocation.arguments.iter().skip(1).any(|target| target == "-1") || first == Some("1") => {
                self.findings.add_harm(
                    Level::Critical,
                    Harm::Machine,
                    "signals every process of the user, or the machine's first",
                );
            }
            "kill" if invocation.has_unknown_argument() && self.has_run("ps pgrep pidof lsof fuser ss netstat") => {
                self.findings.add_harm(
                    Level::High,
                    Harm::Machine,
                    "signals processes found by name or port, which may be anyone's",
                );
            }
            _ => return None,
        }
        Some(Content::Nothing)
    }

    /// Analyzes a script that was put together from words, and so may have unknown parts.
    pub(super) fn evaluate(&mut self, script: &str, input: &Content) -> Content {
        if script.contains(UNKNOWN) {
            // An unknown part in the place of a program or a path is reported where it is met.
            self.findings.add(Level::Ordinary, "runs a script that is partly made on the way");
        }
        self.script(script, input)
    }

    /// Returns whether any command analyzed so far runs one of `programs`.
    pub(crate) fn has_run(&mut self, programs: &str) -> bool {
        let mut commands = self.findings.subjects.iter().filter_map(|subject| subject.words.first());
        let has_run = commands.any(|program| is_listed(programs, last_name(program)));
        self.spend_on_text(self.findings.subjects.len()) && has_run
    }

    fn printf(&mut self, invocation: Invocation) -> Content {
        let (options, operands) = Arguments::parse_leading(invocation.arguments, "-v");
        for name in options.values("-v") {
            self.assign(name, &UNKNOWN.to_string(), false);
        }
        match operands {
            [format] => Content::Text(decode_escapes(format)),
            [format, lines @ ..] if is_listed(r"%s %s\n %s\0", format) => Content::Text(lines.join("\n")),
            [format, ..] if format.starts_with("%0") => Content::Text(SOME_NUMBER.to_owned()),
            _ => Content::Unknown,
        }
    }

    fn mktemp(&mut self, invocation: Invocation) -> Content {
        let options = Arguments::parse(invocation.arguments, "-p");
        let template = options.operands.first().copied();
        let directory = options.values("-p --tmpdir").pop().map_or(self.state.get("TMPDIR"), str::to_owned);
        let path = match template {
            Some(template) if !options.has("-p -t --tmpdir") => template.to_owned(),
            _ => format!("{directory}/{}", template.unwrap_or("tmp.XXXXXX")),
        };
        self.record_access(Access::Write, &path);
        Content::Text(path)
    }

    fn read(&mut self, invocation: Invocation) {
        let options = Arguments::parse(invocation.arguments, "-d -n -N -p -t -u -a");
        if invocation.name != "read" {
            self.findings.add(Level::Ordinary, "may run a callback");
        }
        let value = match (invocation.input, &options.operands[..]) {
            (Content::Text(line), [_]) if !line.contains('\n') => line.clone(),
            _ => UNKNOWN.into(),
        };
        for name in options.operands.iter().chain(&options.values("-a")) {
            self.assign(name, &value, false);
        }
    }

    fn absolute(&self, path: &str) -> String {
        if let [location] = &self.locate(path)[..] { location.path.clone() } else { UNKNOWN.into() }
    }
}

fn echo(arguments: &[String]) -> String {
    let (options, words) =
        arguments.split_at(arguments.iter().take_while(|word| is_listed("-n -e -ne -en", word)).count());
    if options.iter().any(|option| option.contains('e')) { decode_escapes(&words.join(" ")) } else { words.join(" ") }
}

fn parent(path: &str) -> String {
    match path.trim_end_matches('/').rsplit_once('/') {
        _ if path.starts_with(UNKNOWN) => UNKNOWN.into(),
        Some(("", _)) => "/".to_owned(),
        Some((directory, _)) => directory.to_owned(),
        None => ".".to_owned(),
    }
}
