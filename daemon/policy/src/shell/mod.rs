//! Reads a shell command the way bash would run it, and hands each simple command to [`crate::programs`].
//!
//! Nothing is passed over: what cannot be parsed, or lies past a limit, is `high`.

mod redirects;
mod state;
mod statements;
mod syntax;
mod words;

use std::collections::BTreeMap;

use crate::Level;
use crate::access::{self, Access};
use crate::credentials::is_sensitive;
use crate::findings::{Concern, Findings, quote};
use crate::places::{Location, Places, UNKNOWN, Zone};
pub(crate) use state::State;
use syntax::Syntax;
pub(crate) use words::decode_escapes;

/// A longer command is not parsed. Linux allows no more in one argument, which is how `bash -c` gets it.
pub(crate) const MAX_COMMAND_BYTES: usize = 128 * 1024;
/// Syntax, wrappers and scripts nested deeper than this are not read. Each `&&` of a chain counts as a level.
pub(crate) const MAX_DEPTH: usize = 200;
/// Reading stops after this much work, which loops and functions can multiply. A word costs a few steps.
const MAX_STEPS: usize = 100_000;
/// This much text costs a step.
const BYTES_PER_STEP: usize = 64;
/// Placing a path, and setting up a parser, take as long as this many.
const STEPS_PER_PATH: usize = 12;
const STEPS_PER_SCRIPT: usize = 20;

/// Stands in a path for any number of directories, as in the names that `find` prints.
pub(crate) const ANY_DEPTH: &str = "/\0/";

/// What passes through a pipe or a substitution.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Nothing,
    /// It may hold [`UNKNOWN`].
    Text(String),
    /// The content of a local file.
    File,
    Unknown,
}

struct Function {
    body: String,
    was_called: bool,
}

pub(crate) struct Reader<'a> {
    pub findings: &'a mut Findings,
    pub places: &'a Places,
    pub state: State,
    /// Files that this very command fetched from the network.
    pub downloads: Vec<Location>,
    functions: BTreeMap<String, Function>,
    /// The functions being read, each with the value that `forks` had when it was called.
    calls: Vec<(String, usize)>,
    /// How many pipelines and background jobs enclose the current statement.
    forks: usize,
    depth: usize,
    steps: usize,
}

pub(crate) fn examine(findings: &mut Findings, places: &Places, command: &str, cwd: Location) {
    let mut reader = Reader::new(findings, places, cwd);
    if command.contains(words::RESERVED) {
        reader.findings.unreadable("it holds control characters");
    }
    reader.script(command, &Flow::Nothing);
    reader.read_uncalled_functions();
}

/// Keystrokes for an interactive shell.
pub(crate) fn examine_typed(findings: &mut Findings, places: &Places, keys: &str, cwd: Location) {
    let lines = keys.replace(['\r', '\x03', '\x04'], "\n");
    if lines.contains(|key: char| key.is_control() && key != '\n') {
        findings.unreadable("completion and editing keys change the line");
    }
    examine(findings, places, &lines, cwd);
}

/// Input for a program that may be an interpreter or a database client.
pub(crate) fn examine_code(findings: &mut Findings, places: &Places, code: &str, cwd: Location) {
    let mut reader = Reader::new(findings, places, cwd);
    reader.inline_code(code);
    reader.queries(code);
}

impl<'a> Reader<'a> {
    fn new(findings: &'a mut Findings, places: &'a Places, cwd: Location) -> Self {
        let mut reader = Self {
            findings,
            places,
            state: State::new(places),
            downloads: Vec::new(),
            functions: BTreeMap::new(),
            calls: Vec::new(),
            forks: 0,
            depth: 0,
            steps: 0,
        };
        reader.move_to(vec![cwd]);
        reader
    }

    pub fn script(&mut self, source: &str, input: &Flow) -> Flow {
        if source.len() > MAX_COMMAND_BYTES {
            self.findings.unreadable(&format!("it is longer than {MAX_COMMAND_BYTES} bytes"));
            return Flow::Unknown;
        }
        if !self.spend(STEPS_PER_SCRIPT + source.len() / BYTES_PER_STEP) {
            return Flow::Unknown;
        }
        // The grammar takes a NUL for the end of the text.
        let source = source.replace(UNKNOWN, words::UNKNOWN_IN_SOURCE);
        let Some((tree, source)) = syntax::parse(source) else {
            self.findings.unreadable("it is too tangled to parse");
            return Flow::Unknown;
        };
        if tree.root_node().has_error() {
            self.findings.unreadable("it does not parse as a shell command");
        }
        self.statement(Syntax::root(&tree, &source), input, &[])
    }

    /// Reads one level further in, unless a limit is reached.
    pub fn deeper<T>(&mut self, past_limit: T, read: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth >= MAX_DEPTH {
            self.findings.unreadable(&format!("it nests more than {MAX_DEPTH} levels deep"));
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

    /// Whether there is work left for `steps`.
    fn spend(&mut self, steps: usize) -> bool {
        if self.steps <= MAX_STEPS && self.steps + steps > MAX_STEPS {
            let subject = self.findings.current.take();
            self.findings.unreadable("it expands to too much");
            self.findings.current = subject;
        }
        self.steps += steps;
        self.steps <= MAX_STEPS
    }

    pub fn spend_on_text(&mut self, bytes: usize) -> bool {
        self.spend(1 + bytes / BYTES_PER_STEP)
    }

    /// Reads something whose variables and directory do not outlast it.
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

    /// Everywhere that `path` may be.
    pub fn locate(&self, path: &str) -> Vec<Location> {
        let path = self.state.expand_tilde(path);
        let mut locations: Vec<_> = self.state.directories.iter().map(|cwd| self.places.locate(cwd, &path)).collect();
        locations.dedup();
        locations
    }

    pub fn touch(&mut self, access: Access, path: &str) {
        if path.is_empty() || path == "-" || !self.spend_on_text(path.len()) {
            return;
        }
        let access = if access == Access::Delete && path.contains(ANY_DEPTH) { Access::DeleteTree } else { access };
        let is_everything = |cwd| self.places.zone(&self.places.locate(cwd, path)) == Zone::WholeWorkspace;
        if access == Access::DeleteTree && self.state.stranded.iter().any(is_everything) {
            self.findings
                .add(Level::High, "deletes the whole workspace if the `cd` before it fails; join them with &&");
        }
        for location in self.locate(path) {
            self.spend(STEPS_PER_PATH + location.path.len() / BYTES_PER_STEP);
            access::judge(self.findings, self.places, access, &location);
            // A search for everything, or for the name of a key, reaches whatever keys lie under its root.
            if let (Access::Read, Some((root, _))) = (access, path.split_once(ANY_DEPTH))
                && (location.name() == "*" || is_sensitive(&location))
            {
                self.touch(Access::ReadTree, if root.is_empty() { "/" } else { root });
            }
        }
    }

    pub fn change_directory(&mut self, path: &str) {
        self.move_to(self.locate(path));
    }

    fn move_to(&mut self, directories: Vec<Location>) {
        for directory in &directories {
            self.spend_on_text(directory.path.len());
            if !matches!(self.places.zone(directory), Zone::Workspace | Zone::WholeWorkspace | Zone::Control) {
                let does = format!("works in {}, outside the workspace", quote(&directory.path));
                self.findings.concern(Concern::OutsideDirectory, &does);
            }
        }
        self.state.stranded.clear();
        self.state.previous = std::mem::replace(&mut self.state.directories, directories);
    }

    /// Reads the body of `name` with these arguments, if the command defined such a function.
    pub fn call_function(&mut self, name: &str, arguments: &[String], input: &Flow) -> Option<Flow> {
        let function = self.functions.get_mut(name)?;
        function.was_called = true;
        let body = function.body.clone();
        if let Some((_, forks)) = self.calls.iter().find(|(caller, _)| caller == name) {
            if self.forks > *forks {
                self.findings.add(Level::Critical, "starts copies of itself without end: a fork bomb");
            } else {
                self.findings.add(Level::Ordinary, "calls itself");
            }
            return Some(Flow::Unknown);
        }
        self.calls.push((name.to_owned(), self.forks));
        let outer = self.state.positional.replace(arguments.to_vec());
        let output = self.script(&body, input);
        self.state.positional = outer;
        self.calls.pop();
        Some(output)
    }

    /// A function may be called in ways that are not seen, such as by a trap or a later line of a terminal.
    fn read_uncalled_functions(&mut self) {
        while let Some((name, _)) = self.functions.iter().find(|(_, function)| !function.was_called)
            && self.steps <= MAX_STEPS
        {
            self.call_function(&name.clone(), &[UNKNOWN.into()], &Flow::Unknown);
            self.spend_on_text(self.functions.len());
        }
    }
}
