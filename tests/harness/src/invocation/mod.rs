//! Starts a program inside a world.

mod output;
mod running;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

pub use self::output::Output;
pub(crate) use self::output::{exit_code, json_lines, tail};
pub use self::running::Running;
use crate::{Process, Terminal, World};

/// A program that is about to run: in the workspace, with the world's variables and no others.
#[must_use = "it runs at `ok`, `run`, `spawn` or `terminal`"]
pub struct Invocation<'a> {
    world: &'a World,
    argv: Vec<OsString>,
    variables: Vec<(OsString, Option<OsString>)>,
    directory: PathBuf,
    stdin: Vec<u8>,
}

impl<'a> Invocation<'a> {
    pub(crate) fn new(world: &'a World, program: &OsStr) -> Self {
        let argv = vec![program.to_owned()];
        let directory = world.workspace.clone();
        Self { world, argv, variables: Vec::new(), directory, stdin: Vec::new() }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.argv.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Sets a variable for this program alone.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), Some(value.as_ref().to_owned())));
        self
    }

    /// Removes one of the world's variables for this program alone.
    pub fn env_remove(mut self, name: &str) -> Self {
        self.variables.push((name.into(), None));
        self
    }

    /// Runs in another directory, absolute or relative to the workspace.
    pub fn dir(mut self, directory: impl AsRef<Path>) -> Self {
        self.directory = self.world.path(directory);
        self
    }

    /// Gives the program these bytes as its stdin, which is otherwise empty.
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    /// Puts a wrapper before the program, such as `["unshare", "--pid", "--fork"]`.
    pub fn under<'w>(mut self, wrapper: impl IntoIterator<Item = &'w str>) -> Self {
        self.argv.splice(0..0, wrapper.into_iter().map(OsString::from));
        self
    }

    /// Runs the program with this umask.
    pub fn umask(self, mask: u32) -> Self {
        self.under(["sh", "-c", &format!(r#"umask {mask:03o} && exec "$@""#), "sh"])
    }

    /// Runs the program with no signal ignored. It would otherwise inherit what the suite ignores, such as SIGHUP under
    /// `nohup`.
    pub fn with_default_signals(self) -> Self {
        self.under(["env", "--default-signal"])
    }

    /// Returns a plain [`Command`], for a test that needs pipes of its own. The world still cleans up after it.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.argv[0]);
        command.args(&self.argv[1..]).current_dir(&self.directory).env_clear().envs(self.world.variables());
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// Starts the program. It runs until it ends, is signalled or the world is dropped.
    #[track_caller]
    pub fn spawn(self) -> Running {
        let files = self.world.next_output();
        let create = |extension| File::create(files.with_extension(extension)).unwrap();
        let stdin = if self.stdin.is_empty() {
            Stdio::null()
        } else {
            fs::write(files.with_extension("stdin"), &self.stdin).unwrap();
            File::open(files.with_extension("stdin")).unwrap().into()
        };
        let (child, process) =
            self.start(self.command().stdin(stdin).stdout(create("stdout")).stderr(create("stderr")));
        Running { child, process, files, title: self.title() }
    }

    /// Starts the program as a daemon, and waits until the world's socket accepts connections.
    #[track_caller]
    pub fn serving(self) -> Running {
        let world = self.world;
        let mut daemon = self.spawn();
        daemon.wait_for("its socket", |_| world.daemon_listens().then_some(()));
        daemon
    }

    /// Runs the program to its end, whether it succeeds or not.
    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().wait()
    }

    /// Runs the program, and asserts that it succeeds.
    #[track_caller]
    pub fn ok(self) -> Output {
        self.run().exits(0)
    }

    /// Runs the program with `--json` added, asserts that it succeeds, and parses what it printed.
    #[track_caller]
    pub fn json(self) -> Value {
        self.args(["--json"]).ok().json()
    }

    /// Starts the program on a new terminal, which is its controlling terminal.
    #[track_caller]
    pub fn terminal(self, rows: u16, columns: u16) -> Terminal {
        Terminal::start(self.under(["setsid", "--ctty"]), rows, columns)
    }

    /// Starts the program on a terminal that sends it no signals: no SIGHUP, SIGINT or SIGWINCH.
    #[track_caller]
    pub fn terminal_without_signals(self, rows: u16, columns: u16) -> Terminal {
        Terminal::start(self.under(["setsid"]), rows, columns)
    }

    #[track_caller]
    pub(crate) fn start(&self, command: &mut Command) -> (Child, Option<Process>) {
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot run `{}`: {error}", self.title()));
        let process = Process::find(child.id());
        self.world.remember(process.clone());
        (child, process)
    }

    fn title(&self) -> String {
        self.argv.iter().map(|arg| format!("{:.200}", arg.to_string_lossy())).collect::<Vec<_>>().join(" ")
    }
}
