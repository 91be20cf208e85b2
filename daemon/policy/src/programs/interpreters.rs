//! Analyzes shells and interpreters, whose program may be in the command itself or in a file that it writes.

use super::{Arguments, Invocation};
use crate::Level;
use crate::access::Access;
use crate::places::last_name;
use crate::shell::{Analyzer, Content};
use crate::wildcard::is_listed;

const SHELLS: &str = "sh bash zsh dash ksh ash fish csh tcsh";
/// The programs that take a shell command after `-c`.
const SHELL_STARTERS: &str = "su runuser script nix-shell";
/// For each interpreter: its names, the options that take code, and the other options that take a value.
const INTERPRETERS: &[(&str, &str, &str)] = &[
    ("python pypy", "-c", "-m -W -X"),
    ("node nodejs tsx ts-node", "-e -p --eval --print", "-r --require --import"),
    ("perl", "-e -E", "-I -M"),
    ("ruby", "-e", "-I -r"),
    ("php", "-r", "-d -S -t"),
    ("lua luajit Rscript julia osascript", "-e", ""),
];

/// What a script is written in, as far as that decides how it is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    Shell,
    Other,
}

/// Returns whether `name` is a shell or an interpreter.
pub(super) fn runs_code(name: &str) -> bool {
    is_listed(SHELLS, name) || INTERPRETERS.iter().any(|(names, ..)| is_listed(names, name))
}

impl Analyzer<'_> {
    /// Records that the command runs the file at `path`, which is read only if this same command wrote it. With no
    /// `language`, its first line decides.
    pub(super) fn run_file(&mut self, path: &str, language: Option<Language>, arguments: &[String]) {
        self.findings.add(Level::Ordinary, "runs a program");
        let script = match self.content_of(path) {
            Content::Text(script) => script,
            Content::Unknown => return self.findings.add_unreadable("it runs code that is fetched or made on the way"),
            Content::File | Content::Nothing => return,
        };
        let first_line = script.lines().next().and_then(|line| line.strip_prefix("#!"));
        let is_shell = first_line.is_none_or(|line| line.split(['/', ' ']).any(|word| is_listed(SHELLS, word)));
        if language.map_or(!is_shell, |language| language == Language::Other) {
            return self.inline_code(&script);
        }
        self.in_subshell(|analyzer| {
            analyzer.state.inherit(arguments);
            analyzer.state.set("0", path);
            analyzer.state.set("BASH_SOURCE", path);
            analyzer.evaluate(&script, &Content::Nothing)
        });
    }

    /// Analyzes a shell, or a program that starts one. Returns `None` for any other program.
    pub(super) fn shell(&mut self, invocation: Invocation) -> Option<Content> {
        if is_listed(SHELL_STARTERS, invocation.name) {
            self.apply_table(invocation);
            for script in Arguments::parse(invocation.arguments, "-c --command --run").values("-c --command --run") {
                self.in_new_shell(script, &[], invocation.input);
            }
            return Some(Content::Unknown);
        }
        if !is_listed(SHELLS, invocation.name) {
            return None;
        }
        let (options, operands) = Arguments::parse_leading(invocation.arguments, "-o -O --rcfile --init-file");
        if options.has("-i --rcfile --init-file") || !is_listed("sh bash dash", invocation.name) {
            self.findings.add(Level::Ordinary, "starts a shell");
        }
        match (operands, invocation.input) {
            _ if options.has("-n --version") => {}
            ([script, rest @ ..], _) if options.has("-c") => {
                return Some(self.in_new_shell(script, rest.get(1..).unwrap_or_default(), invocation.input));
            }
            ([file, rest @ ..], _) if !options.has("-s") && file != "-" => {
                self.run_file(file, Some(Language::Shell), rest);
                self.guess_script(file, Invocation { arguments: rest, ..invocation });
                self.mentioned_paths(rest);
            }
            (_, Content::Text(script)) => return Some(self.in_new_shell(script, operands, &Content::Nothing)),
            (_, Content::Unknown) => self.findings.add_unreadable("it runs whatever another program prints"),
            (_, Content::File | Content::Nothing) => self.findings.add(Level::Ordinary, "starts a shell"),
        }
        Some(Content::Unknown)
    }

    /// Analyzes `script` as a new shell would run it, with `positional` as `$1` and on.
    pub(super) fn in_new_shell(&mut self, script: &str, positional: &[String], input: &Content) -> Content {
        self.in_subshell(|analyzer| {
            analyzer.state.inherit(positional);
            analyzer.evaluate(script, input)
        })
    }

    /// Analyzes an interpreter. Returns `None` for any other program.
    pub(super) fn interpreter(&mut self, invocation: Invocation) -> Option<Content> {
        let (_, inline, valued) = INTERPRETERS.iter().find(|(names, ..)| is_listed(names, invocation.name))?;
        if matches!(invocation.arguments, [only] if is_listed("--version -V", only) || (invocation.name == "node" && only == "-v"))
        {
            return Some(Content::Unknown);
        }
        self.findings.add(Level::Ordinary, "runs a program");
        if let Some(module) = invocation.arguments.iter().take(3).position(|word| word == "-m") {
            let command = &invocation.arguments[module + 1..];
            // A module that is not known is most likely the project's own.
            if let Some((module, arguments)) = command.split_first().filter(|(module, _)| !super::is_known(module)) {
                let outer = self.findings.enter_command(command);
                self.guess_script(module, Invocation { arguments, ..invocation });
                self.mentioned_paths(arguments);
                self.written_paths(Invocation { name: module, arguments, ..invocation });
                self.findings.current = outer;
                return Some(Content::Unknown);
            }
            return Some(self.in_subshell(|analyzer| analyzer.simple_command(command, invocation.input)));
        }
        let (options, operands) = Arguments::parse_leading(invocation.arguments, &format!("{inline} {valued}"));
        let code = options.values(inline);
        for code in &code {
            self.inline_code(code);
        }
        match (operands, invocation.input) {
            _ if !code.is_empty() => {
                let edits = options.has("-i") && is_listed("perl ruby", invocation.name);
                self.record_accesses(if edits { Access::Overwrite } else { Access::Read }, operands);
            }
            ([file, rest @ ..], _) if file != "-" => {
                self.run_file(file, Some(Language::Other), rest);
                self.guess_script(file, Invocation { arguments: rest, ..invocation });
                let name = last_name(file);
                self.apply_table(Invocation { name, arguments: rest, ..invocation });
                self.mentioned_paths(rest);
            }
            (_, Content::Text(code)) => self.inline_code(code),
            (_, Content::Unknown) => self.findings.add_unreadable("it runs whatever another program prints"),
            (_, Content::File | Content::Nothing) => {}
        }
        Some(Content::Unknown)
    }
}
