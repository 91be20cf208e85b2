//! Follows a shell command the way bash would run it, and hands each simple command to [`crate::programs`].
//!
//! Nothing is ignored: what cannot be parsed, or lies past a limit, is `high`.

mod directories;
mod redirects;
mod state;
mod statements;
mod syntax;
mod words;
mod written;

use std::collections::BTreeMap;

use crate::Level;
use crate::access::{self, Access};
use crate::credentials::is_sensitive;
use crate::findings::Findings;
use crate::places::{Location, Places, UNKNOWN};
use crate::programs::{Container, GitChanges};
pub(crate) use state::State;
use syntax::Syntax;
pub(crate) use words::decode_escapes;

/// The longest command that is parsed. Linux allows no more in one argument, which is how `bash -c` gets it.
pub(crate) const MAX_COMMAND_BYTES: usize = 128 * 1024;
/// The deepest nesting of syntax, wrappers and scripts that is analyzed. Each `&&` of a chain counts as a level.
pub(crate) const MAX_DEPTH: usize = 200;
/// The most steps of work that one analysis takes, since loops and functions can multiply it. A word costs a few steps.
const MAX_STEPS: usize = 100_000;
/// How many bytes of text cost one step.
const BYTES_PER_STEP: usize = 64;
/// How many steps it costs to judge one path.
const STEPS_PER_PATH: usize = 12;
/// How many steps it costs to set up a parser.
const STEPS_PER_SCRIPT: usize = 20;

/// The text that stands in a path for any number of directories, as in the names that `find` prints.
pub(crate) const ANY_DEPTH: &str = "/\0/";

/// What is known of the data that passes through a pipe or a substitution.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    /// There is no data.
    Nothing,
    /// The data is this text, which may hold [`UNKNOWN`].
    Text(String),
    /// The data is the content of a local file.
    File,
    /// The data may be anything.
    Unknown,
}

/// A shell function that the command defines.
struct Function {
    body: String,
    was_called: bool,
}

/// Walks through a command, keeps track of the shell's state, and records findings about what would run.
pub(crate) struct Analyzer<'a> {
    pub findings: &'a mut Findings,
    pub places: &'a Places,
    pub state: State,
    pub git: GitChanges,
    /// The container that the current command runs in, if it runs in one.
    pub container: Option<Container>,
    written: written::Written,
    functions: BTreeMap<String, Function>,
    /// The functions being analyzed, each with the value that `forks` had when it was called.
    calls: Vec<(String, usize)>,
    /// How many pipelines and background jobs enclose the current statement.
    forks: usize,
    /// How deeply the current statement is nested, up to [`MAX_DEPTH`].
    depth: usize,
    /// How much work was done so far, to compare with [`MAX_STEPS`].
    steps: usize,
}

/// Records the findings about a shell command that starts in `cwd`.
pub(crate) fn examine(findings: &mut Findings, places: &Places, command: &str, cwd: Location) {
    let mut analyzer = Analyzer::new(findings, places, cwd);
    if command.contains(words::RESERVED) {
        analyzer.findings.add_unreadable("it holds control characters");
    }
    analyzer.script(command, &Content::Nothing);
    analyzer.uncalled_functions();
}

/// Records the findings about keys that are typed into an interactive shell.
pub(crate) fn examine_typed(findings: &mut Findings, places: &Places, keys: &str, cwd: Location) {
    let lines = keys.replace(['\r', '\x03', '\x04'], "\n");
    if lines.contains(|key: char| key.is_control() && key != '\n') {
        findings.add_unreadable("completion and editing keys change the line");
    }
    examine(findings, places, &lines, cwd);
}

/// Records the findings about input for a program that may be an interpreter or a database client.
pub(crate) fn examine_code(findings: &mut Findings, places: &Places, code: &str, cwd: Location) {
    let mut analyzer = Analyzer::new(findings, places, cwd);
    analyzer.inline_code(code);
    analyzer.queries(code);
}

impl<'a> Analyzer<'a> {
    fn new(findings: &'a mut Findings, places: &'a Places, cwd: Location) -> Self {
        let mut analyzer = Self {
            findings,
            places,
            state: State::new(places),
            git: GitChanges::default(),
            container: None,
            written: written::Written::default(),
            functions: BTreeMap::new(),
            calls: Vec::new(),
            forks: 0,
            depth: 0,
            steps: 0,
        };
        analyzer.move_to(vec![cwd]);
        analyzer
    }

    /// Parses and analyzes `source` in the current shell, and returns what it prints.
    pub fn script(&mut self, source: &str, input: &Content) -> Content {
        if source.len() > MAX_COMMAND_BYTES {
            self.findings.add_past_limit(&format!("it is longer than {MAX_COMMAND_BYTES} bytes"));
            return Content::Unknown;
        }
        if !self.spend(STEPS_PER_SCRIPT + source.len() / BYTES_PER_STEP) {
            return Content::Unknown;
        }
        // The grammar takes a NUL for the end of the text.
        let source = source.replace(UNKNOWN, words::UNKNOWN_IN_SOURCE);
        let Some((tree, source)) = syntax::parse(source) else {
            self.findings.add_past_limit("it is too tangled to parse");
            return Content::Unknown;
        };
        if tree.root_node().has_error() {
            self.findings.add_unreadable("it does not parse as a shell command");
        }
        self.statement(Syntax::root(&tree, &source), input, &[])
    }

    /// Calls `read` one level further in. Returns `past_limit` instead if the limit on depth or steps is reached.
    pub fn nested<T>(&mut self, past_limit: T, read: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth >= MAX_DEPTH {
            self.findings.add_past_limit(&format!("it nests more than {MAX_DEPTH} levels deep"));
            return past_limit;
        }
        if !self.spend(1) {
            return past_limit;
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Counts `steps` of work, and returns whether the total is still within the limit.
    fn spend(&mut self, steps: usize) -> bool {
        if self.steps <= MAX_STEPS && self.steps + steps > MAX_STEPS {
            let subject = self.findings.current.take();
            self.findings.add_past_limit("it expands to too much");
            self.findings.current = subject;
        }
        self.steps += steps;
        self.steps <= MAX_STEPS
    }

    /// Counts the work for `bytes` of text, and returns whether the total is still within the limit.
    pub fn spend_on_text(&mut self, bytes: usize) -> bool {
        self.spend(1 + bytes / BYTES_PER_STEP)
    }

    /// Calls `read`, and then undoes its changes to the shell's variables and directory.
    pub fn in_subshell<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.snapshot();
        let result = read(self);
        self.state = outer;
        result
    }

    fn snapshot(&mut self) -> State {
        self.spend_on_text(self.state.size());
        self.state.clone()
    }

    /// Returns every location that `path` may name, one for each directory that the shell may be in.
    pub fn locate(&self, path: &str) -> Vec<Location> {
        let path = self.state.expand_tilde(path);
        let mut locations: Vec<_> = self.state.directories.iter().map(|cwd| self.places.locate(cwd, &path)).collect();
        locations.dedup();
        locations
    }

    /// Records that the current command accesses `path`, wherever that may be.
    pub fn record_access(&mut self, access: Access, path: &str) {
        if path.is_empty() || path == "-" || !self.spend_on_text(path.len()) {
            return;
        }
        let access = if access == Access::Delete && path.contains(ANY_DEPTH) { Access::DeleteTree } else { access };
        if self.container.is_some() {
            return self.locate(path).iter().for_each(|location| self.access_in_container(access, location));
        }
        self.if_cd_fails(access, path);
        for location in self.locate(path) {
            self.spend(STEPS_PER_PATH + location.path.len() / BYTES_PER_STEP);
            access::judge(self.findings, self.places, access, &location);
            for origin in self.origins(&location) {
                access::judge_loss(self.findings, self.places, access, &origin);
            }
            // With a slash after it, a link is followed.
            if access == Access::DeleteTree && path.ends_with('/') {
                let target = self.places.behind_links(&location, true);
                if target.path != location.path {
                    self.record_loss(access, &format!("{path}*"));
                }
            }
            // A search for everything, or for the name of a key, reaches whatever keys lie under its root.
            if let (Access::Read, Some((root, _))) = (access, path.split_once(ANY_DEPTH))
                && (location.name() == "*" || is_sensitive(&location))
            {
                self.record_access(Access::ReadTree, if root.is_empty() { "/" } else { root });
            }
        }
    }

    /// Records only what an access to `path` would lose for good, for a path that the command does not name.
    pub fn record_loss(&mut self, access: Access, path: &str) {
        if self.container.is_some() {
            return;
        }
        for location in self.locate(path) {
            self.spend(STEPS_PER_PATH);
            access::judge_loss(self.findings, self.places, access, &location);
        }
    }

    /// Analyzes a call of the function `name`. Returns `None` if the command defines no such function.
    pub fn call_function(&mut self, name: &str, arguments: &[String], input: &Content) -> Option<Content> {
        let function = self.functions.get_mut(name)?;
        function.was_called = true;
        let body = function.body.clone();
        if let Some((_, forks)) = self.calls.iter().find(|(caller, _)| caller == name) {
            if self.forks > *forks {
                self.findings.add_fork_bomb();
            } else {
                self.findings.add(Level::Ordinary, "calls itself");
            }
            return Some(Content::Unknown);
        }
        self.calls.push((name.to_owned(), self.forks));
        let outer = self.state.positional.replace(arguments.to_vec());
        let output = self.script(&body, input);
        self.state.positional = outer;
        self.calls.pop();
        Some(output)
    }

    /// Analyzes the functions that nothing was seen to call, since a trap or a later line in a terminal may call them.
    fn uncalled_functions(&mut self) {
        while let Some((name, _)) = self.functions.iter().find(|(_, function)| !function.was_called)
            && self.steps <= MAX_STEPS
        {
            self.call_function(&name.clone(), &[UNKNOWN.into()], &Content::Unknown);
            self.spend_on_text(self.functions.len());
        }
    }
}
