//! Works out what a program does with its arguments.
//!
//! Programs that run others or access the paths that they are given have a method of [`Analyzer`] here. All the rest
//! are rows of the tables in `tables/`. A program is `read_only` only where one of the two says so: an unknown program
//! is `ordinary`.

mod archives;
mod arguments;
mod builtins;
mod files;
mod find;
mod git;
mod interpreters;
mod paths;
mod stream_editors;
mod table;
mod transfers;
mod variables;
mod wrappers;

use crate::Level;
use crate::places::UNKNOWN;
use crate::shell::{Analyzer, Content};
use crate::wildcard::is_listed;
use arguments::Arguments;
pub(crate) use arguments::is_spelled_as;

/// The directories whose programs are trusted to be what their names say. A program elsewhere may be anything.
const SYSTEM_DIRECTORIES: &str = "/bin /sbin /usr/bin /usr/sbin /usr/local/bin /opt/homebrew/bin";
/// The programs whose names, among the arguments of an unknown program, are taken to start a command that it runs.
const RISKY_PROGRAMS: &str = "sudo doas rm git sh bash zsh dd mkfs* chmod chown find xargs env npm cargo twine";

/// One simple command, after expansion.
#[derive(Clone, Copy)]
struct Invocation<'a> {
    /// The program's name, without its directory or version.
    name: &'a str,
    arguments: &'a [String],
    input: &'a Content,
}

impl Invocation<'_> {
    /// Returns whether an argument whose value is not known could be an option.
    fn has_unknown_argument(&self) -> bool {
        self.arguments.iter().any(|argument| argument.trim_start_matches('-').starts_with(UNKNOWN))
    }
}

impl Analyzer<'_> {
    /// Analyzes one simple command, and returns what it prints.
    pub(crate) fn simple_command(&mut self, words: &[String], input: &Content) -> Content {
        let Some((program, arguments)) = words.split_first() else { return Content::Unknown };
        if !self.spend_on_text(words.iter().map(|word| word.len() + 1).sum()) {
            return Content::Unknown;
        }
        let outer = self.findings.enter_command(words);
        let output = self.nested(Content::Unknown, |analyzer| {
            analyzer
                .call_function(program, arguments, input)
                .unwrap_or_else(|| analyzer.program(program, arguments, input))
        });
        self.findings.current = outer;
        output
    }

    fn program(&mut self, program: &str, arguments: &[String], input: &Content) -> Content {
        let (directory, name) = program.rsplit_once('/').unwrap_or(("/bin", program));
        if name.contains([UNKNOWN, '*', '?']) || (name.contains('[') && name.contains(']')) {
            self.findings.add_unreadable("which program it runs is known only then");
            self.embedded_command(arguments, input);
            return Content::Unknown;
        }
        if !is_listed(SYSTEM_DIRECTORIES, directory) {
            self.run_file(program);
        }
        let invocation = Invocation { name: without_version(name), arguments, input };
        // Each of these returns `None` for a program that is not of its kind.
        let kinds = [
            Self::builtin,
            Self::wrapper,
            Self::shell,
            Self::interpreter,
            Self::file_program,
            Self::find,
            Self::git,
            Self::stream_editor,
            Self::archiver,
            Self::transfer,
        ];
        for analyze in kinds {
            if let Some(output) = analyze(self, invocation) {
                return output;
            }
        }
        self.other_program(invocation)
    }

    /// Analyzes a program that has no method of its own, by the tables and by guessing which arguments are paths.
    fn other_program(&mut self, invocation: Invocation) -> Content {
        let level = self.apply_table(invocation);
        self.mentioned_paths(invocation.arguments);
        if level > Level::ReadOnly {
            self.written_paths(invocation);
        }
        if invocation.arguments.iter().any(|word| is_listed(interpreters::DATABASE_CLIENTS, word)) {
            // As in `docker exec db psql`: the files are the container's, but its database may be the user's only one.
            for argument in invocation.arguments {
                self.queries(argument);
            }
        }
        if !table::knows(invocation.name) {
            self.embedded_command(invocation.arguments, invocation.input);
        }
        Content::Unknown
    }

    /// Analyzes the arguments of an unknown program as a command, from the first one that names a risky program.
    fn embedded_command(&mut self, arguments: &[String], input: &Content) {
        let is_risky = |word: &String| is_listed(RISKY_PROGRAMS, word.rsplit('/').next().unwrap_or(word));
        if let Some(start) = arguments.iter().position(is_risky) {
            self.in_subshell(|analyzer| analyzer.simple_command(&arguments[start..], input));
        }
    }

    /// Records that the command runs the file at `path`, whose content cannot be seen.
    fn run_file(&mut self, path: &str) {
        if self.content_of(path) == Content::Unknown {
            self.findings.add_unreadable("it runs code that is fetched or made on the way");
        } else {
            self.findings.add(Level::Ordinary, "runs a program");
        }
    }

    /// Returns what reading `path` gives: a local file, or something unknown if it was downloaded or is a pipe.
    pub(crate) fn content_of(&self, path: &str) -> Content {
        let is_download = self.locate(path).iter().any(|location| self.downloads.contains(location));
        if is_download || is_listed("/dev/fd/* /dev/stdin /dev/tcp/*", path) { Content::Unknown } else { Content::File }
    }
}

/// Returns the family of a program such as `python3.12` or `mkfs.ext4`, and any other name unchanged.
fn without_version(name: &str) -> &str {
    let families = ["python", "pypy", "pip", "mkfs", "fsck", "perl", "ruby", "php"];
    let is_variant = |family: &&str| match name.strip_prefix(family) {
        Some(rest) if family.contains("fs") => rest.starts_with('.'),
        Some(rest) => rest.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'),
        None => false,
    };
    families.into_iter().find(is_variant).unwrap_or(name)
}
