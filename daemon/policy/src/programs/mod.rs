//! Works out what a program does with its arguments.
//!
//! Programs that run others or access the paths that they are given have a method of [`Analyzer`] here. All the rest
//! are rows of the tables in `tables/`. A program is `read_only` only where one of the two says so. A program that
//! neither knows is rated by its words, in `guesses.rs`, and is `ordinary` if they say nothing.

mod archives;
mod arguments;
mod builtins;
mod containers;
mod databases;
mod files;
mod find;
mod git;
mod git_files;
mod git_push;
mod git_repository;
mod guesses;
mod inline_code;
mod interpreters;
mod package_runners;
mod paths;
mod requests;
mod stream_editors;
mod table;
mod transfers;
mod variables;
mod verbs;
mod wrappers;

use crate::Level;
use crate::places::{UNKNOWN, last_name};
use crate::shell::{Analyzer, Content};
use crate::wildcard::is_listed;
use arguments::Arguments;
pub(crate) use arguments::is_spelled_as;
pub(crate) use containers::Container;
pub(crate) use git_push::GitChanges;
pub use git_repository::RepositoryProgram;

/// The directories whose programs are trusted to be what their names say. A program elsewhere may be anything.
const SYSTEM_DIRECTORIES: &str = "/bin /sbin /usr/bin /usr/sbin /usr/local/bin /opt/homebrew/bin";
/// The directories that hold installed programs, and the scopes of packages. A program elsewhere is the project's own.
const INSTALLED: &str = "/bin /sbin /usr/* /opt/* /snap/* */.bin *vendor/bin *env/bin */.local/bin */.cargo/bin @*";
/// The programs whose names, among the arguments of an unknown program, are taken to start a command that it runs.
const RISKY_PROGRAMS: &str = "sudo doas rm git sh bash zsh dd mkfs* chmod chown find xargs env npm cargo twine";

/// The programs that have a method here, beside those in the lists of their kinds.
const WITH_METHODS: &str = "dd find fd sed awk tar zip unzip gzip gunzip xz zstd curl wget scp rsync echo printf";

/// The programs whose output is meant for `eval`, to set up a toolchain.
const SHELL_SETTERS: &str = "direnv pyenv rbenv nodenv goenv jenv plenv fnm mise rtx asdf conda mamba micromamba pixi \
    poetry pdm brew opam luarocks devbox flox nix ssh-agent dircolors minikube docker-machine zoxide starship kubectl";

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
            self.run_file(program, None, arguments);
        }
        let invocation = Invocation { name: without_version(name), arguments, input };
        if !is_listed(INSTALLED, directory) && !is_known(invocation.name) {
            self.guess_script(program, invocation);
            self.mentioned_paths(arguments);
            self.written_paths(invocation);
            self.embedded_command(arguments, input);
            return Content::Unknown;
        }
        // Each of these returns `None` for a program that is not of its kind.
        let kinds = [
            Self::builtin,
            Self::package_runner,
            Self::container,
            Self::wrapper,
            Self::database_client,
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
        self.guess(invocation, level);
        if !table::describes(invocation.name)
            && !self.command_after_marker(invocation)
            && !table::knows(invocation.name)
        {
            self.embedded_command(invocation.arguments, invocation.input);
        }
        if is_listed(SHELL_SETTERS, invocation.name) && level < Level::High && sets_up_shell(invocation) {
            // What it prints only sets variables and defines functions.
            return Content::Text(":".to_owned());
        }
        Content::Unknown
    }

    /// Analyzes a known program that follows `--`, `run` or `exec`, as in `doppler run -- psql`. Returns whether there
    /// was one.
    fn command_after_marker(&mut self, invocation: Invocation) -> bool {
        let arguments = invocation.arguments;
        let starts = |index: &usize| {
            is_listed("-- run exec -c --command", &arguments[index - 1]) && is_known(last_name(&arguments[*index]))
        };
        let Some(start) = (1..arguments.len()).find(starts) else { return false };
        self.in_subshell(|analyzer| analyzer.simple_command(&arguments[start..], invocation.input));
        true
    }

    /// Analyzes the arguments of an unknown program as a command, from the first one that names a risky program.
    fn embedded_command(&mut self, arguments: &[String], input: &Content) {
        let is_risky = |word: &String| is_listed(RISKY_PROGRAMS, last_name(word));
        if let Some(start) = arguments.iter().position(is_risky) {
            self.in_subshell(|analyzer| analyzer.simple_command(&arguments[start..], input));
        }
    }
}

/// Returns whether one of [`SHELL_SETTERS`] is asked for the lines that set a shell up.
fn sets_up_shell(invocation: Invocation) -> bool {
    let subcommands = "init *-init hook *-hook env *-env shellenv activate export completion* path shell*";
    is_listed("ssh-agent dircolors", invocation.name)
        || invocation.arguments.iter().take(2).any(|word| is_listed(subcommands, word))
}

/// Returns whether anything is known of the program `name`.
fn is_known(name: &str) -> bool {
    let name = without_version(name);
    table::knows(name)
        || table::describes(name)
        || interpreters::runs_code(name)
        || files::takes_paths(name)
        || wrappers::is_wrapper(name)
        || databases::is_client(name)
        || is_listed(WITH_METHODS, name)
}

/// Returns the family of a program such as `python3.12`, `mkfs.ext4` or `prisma@5`, and any other name unchanged.
fn without_version(name: &str) -> &str {
    // A package runner takes `NAME@VERSION`.
    let name = name.split_once('@').map_or(name, |(name, _)| name);
    let families = ["python", "pypy", "pip", "mkfs", "fsck", "perl", "ruby", "php"];
    let is_variant = |family: &&str| match name.strip_prefix(family) {
        Some(rest) if family.contains("fs") => rest.starts_with('.'),
        Some(rest) => rest.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'),
        None => false,
    };
    families.into_iter().find(is_variant).unwrap_or(name)
}
