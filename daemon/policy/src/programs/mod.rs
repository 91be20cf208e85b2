//! What a program does with its arguments.
//!
//! Programs that run others or touch the paths they are given have a reader here. All the rest are rows of the tables
//! in `tables/`. A program is `read_only` only where one of the two says so: the unknown is `ordinary`.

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
use crate::shell::{Flow, Reader};
use crate::wildcard::listed;
use arguments::Arguments;
pub(crate) use arguments::spells;

/// A program anywhere else may be anything, whatever it is called.
const SYSTEM_DIRECTORIES: &str = "/bin /sbin /usr/bin /usr/sbin /usr/local/bin /opt/homebrew/bin";
/// Among the arguments of a program that we do not know, these may start a command that it runs.
const TELLTALE_PROGRAMS: &str = "sudo doas rm git sh bash zsh dd mkfs* chmod chown find xargs env npm cargo twine";

/// One simple command, after expansion.
#[derive(Clone, Copy)]
struct Call<'a> {
    /// Without its directory or version.
    name: &'a str,
    arguments: &'a [String],
    input: &'a Flow,
}

impl Call<'_> {
    /// Whether an argument that is not known could be an option.
    fn has_unknown_argument(&self) -> bool {
        self.arguments.iter().any(|argument| argument.trim_start_matches('-').starts_with(UNKNOWN))
    }
}

impl Reader<'_> {
    /// Judges one simple command, and says what it prints.
    pub(crate) fn run(&mut self, words: &[String], input: &Flow) -> Flow {
        let Some((program, arguments)) = words.split_first() else { return Flow::Unknown };
        if !self.spend_on_text(words.iter().map(|word| word.len() + 1).sum()) {
            return Flow::Unknown;
        }
        let outer = self.findings.enter_command(words);
        let output = self.deeper(Flow::Unknown, |reader| {
            reader.call_function(program, arguments, input).unwrap_or_else(|| reader.program(program, arguments, input))
        });
        self.findings.current = outer;
        output
    }

    fn program(&mut self, program: &str, arguments: &[String], input: &Flow) -> Flow {
        let (directory, name) = program.rsplit_once('/').unwrap_or(("/bin", program));
        if name.contains([UNKNOWN, '*', '?']) || (name.contains('[') && name.contains(']')) {
            self.findings.unreadable("which program it runs is known only then");
            self.embedded_command(arguments, input);
            return Flow::Unknown;
        }
        if !listed(SYSTEM_DIRECTORIES, directory) {
            self.run_file(program);
        }
        let call = Call { name: without_version(name), arguments, input };
        let readers = [
            Self::builtin,
            Self::wrapper,
            Self::shell,
            Self::interpreter,
            Self::file_tool,
            Self::find,
            Self::git,
            Self::stream_editor,
            Self::archiver,
            Self::transfer,
        ];
        readers.into_iter().find_map(|read| read(self, call)).unwrap_or_else(|| self.other_program(call))
    }

    fn other_program(&mut self, call: Call) -> Flow {
        let level = self.apply_table(call);
        self.mentioned_paths(call.arguments);
        if level > Level::ReadOnly {
            self.written_paths(call);
        }
        if call.arguments.iter().any(|word| listed(interpreters::DATABASE_CLIENTS, word)) {
            // As in `docker exec db psql`: the files are the container's, but its database may be the user's only one.
            call.arguments.iter().for_each(|argument| self.queries(argument));
        }
        if !table::knows(call.name) {
            self.embedded_command(call.arguments, call.input);
        }
        Flow::Unknown
    }

    fn embedded_command(&mut self, arguments: &[String], input: &Flow) {
        let is_telltale = |word: &String| listed(TELLTALE_PROGRAMS, word.rsplit('/').next().unwrap_or(word));
        if let Some(start) = arguments.iter().position(is_telltale) {
            self.in_subshell(|reader| reader.run(&arguments[start..], input));
        }
    }

    /// Runs a script or program whose content we cannot see.
    fn run_file(&mut self, path: &str) {
        if self.content_of(path) == Flow::Unknown {
            self.findings.unreadable("it runs code that is fetched or made on the way");
        } else {
            self.findings.add(Level::Ordinary, "runs a program");
        }
    }

    pub(crate) fn content_of(&self, path: &str) -> Flow {
        let is_download = self.locate(path).iter().any(|location| self.downloads.contains(location));
        if is_download || listed("/dev/fd/* /dev/stdin /dev/tcp/*", path) { Flow::Unknown } else { Flow::File }
    }
}

fn without_version(name: &str) -> &str {
    let families = ["python", "pypy", "pip", "mkfs", "fsck", "perl", "ruby", "php"];
    let is_variant = |family: &&str| match name.strip_prefix(family) {
        Some(rest) if family.contains("fs") => rest.starts_with('.'),
        Some(rest) => rest.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'),
        None => false,
    };
    families.into_iter().find(is_variant).unwrap_or(name)
}
