//! Running a program inside a world, and judging what it printed.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::{self, File};
use std::ops::Deref;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use serde_json::Value;

use crate::wait::poll;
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
        let (argv, directory) = (vec![program.to_owned()], world.workspace.clone());
        Self { world, argv, variables: Vec::new(), directory, stdin: Vec::new() }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.argv.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), Some(value.as_ref().to_owned())));
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.variables.push((name.into(), None));
        self
    }

    /// Runs in another directory, absolute or relative to the workspace.
    pub fn dir(mut self, directory: impl AsRef<Path>) -> Self {
        self.directory = self.world.path(directory);
        self
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    /// Puts a wrapper before the program, such as `["unshare", "--pid", "--fork"]`.
    pub fn under<'w>(mut self, wrapper: impl IntoIterator<Item = &'w str>) -> Self {
        self.argv.splice(0..0, wrapper.into_iter().map(OsString::from));
        self
    }

    pub fn umask(self, mask: u32) -> Self {
        self.under(["sh", "-c", &format!(r#"umask {mask:03o} && exec "$@""#), "sh"])
    }

    /// For a test that needs pipes of its own. The world still cleans up after it.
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

    /// Starts it. It runs until it ends, is signalled or the world is dropped.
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

    /// Starts it as a daemon, and waits until the world's socket accepts connections.
    #[track_caller]
    pub fn serving(self) -> Running {
        let world = self.world;
        let mut daemon = self.spawn();
        daemon.wait_for("its socket", |_| world.daemon_listens().then_some(()));
        daemon
    }

    /// Runs it to its end, however that is.
    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().wait()
    }

    /// Runs it, and asserts that it succeeds.
    #[track_caller]
    pub fn ok(self) -> Output {
        self.run().exits(0)
    }

    /// Runs it with `--json` added, asserts that it succeeds, and parses what it printed.
    #[track_caller]
    pub fn json(self) -> Value {
        self.args(["--json"]).ok().json()
    }

    /// Starts it on a new terminal, which is its controlling terminal.
    #[track_caller]
    pub fn terminal(self, rows: u16, columns: u16) -> Terminal {
        Terminal::start(self.under(["setsid", "--ctty"]), rows, columns)
    }

    /// Starts it on a terminal that sends it no signals: no SIGHUP, SIGINT or SIGWINCH.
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

/// A program that was started. It derefs to its [`Process`], for `pid`, `signal` and `kill`.
pub struct Running {
    child: Child,
    process: Option<Process>,
    files: PathBuf,
    title: String,
}

impl Running {
    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        self.printed("stdout")
    }

    pub fn stderr(&self) -> String {
        self.printed("stderr")
    }

    /// The whole lines of JSON that it has printed so far.
    pub fn json_lines(&self) -> Vec<Value> {
        json_lines(&self.stdout())
    }

    #[track_caller]
    pub fn wait_for_stdout(&mut self, text: &str) {
        self.wait_for(&format!("{text:?} on stdout"), |running| running.stdout().contains(text).then_some(()));
    }

    #[track_caller]
    pub fn wait_for_stderr(&mut self, text: &str) {
        self.wait_for(&format!("{text:?} on stderr"), |running| running.stderr().contains(text).then_some(()));
    }

    /// Looks until `look` finds something. It fails at once if the program ends first.
    #[track_caller]
    pub fn wait_for<T>(&mut self, what: &str, mut look: impl FnMut(&Self) -> Option<T>) -> T {
        let found = poll(|| {
            let ended = self.child.try_wait().unwrap().is_some();
            look(self).map(Some).or(ended.then_some(None))
        });
        match found.flatten() {
            Some(found) => found,
            None => panic!("waited in vain for {what} from {}", self.output()),
        }
    }

    /// Waits for its end.
    #[track_caller]
    pub fn wait(&mut self) -> Output {
        let ended = poll(|| self.child.try_wait().unwrap()).is_some();
        assert!(ended, "gave up waiting for the end of {}", self.output());
        self.output()
    }

    fn output(&mut self) -> Output {
        let code = self.child.try_wait().unwrap().map_or(-1, exit_code);
        Output { code, stdout: self.stdout(), stderr: self.stderr(), title: self.title.clone() }
    }

    fn printed(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.files.with_extension(stream)).unwrap()).into_owned()
    }
}

impl Deref for Running {
    type Target = Process;

    #[track_caller]
    fn deref(&self) -> &Process {
        self.process.as_ref().unwrap_or_else(|| panic!("`{}` ended at once: {}", self.title, self.stderr()))
    }
}

/// How a program ended. Each assertion shows all of it when it fails.
#[derive(Clone, Debug)]
pub struct Output {
    /// The exit code, or 128 plus the signal that killed it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    title: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == code, "expected exit code {code} from {self}");
        self
    }

    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "expected {text:?} on the stdout of {self}");
        self
    }

    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} on the stderr of {self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("not JSON ({error}) from {self}"))
    }

    pub fn json_lines(&self) -> Vec<Value> {
        json_lines(&self.stdout)
    }
}

impl fmt::Display for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, stdout, stderr, title } = self;
        let state = if *code < 0 { "still running".to_owned() } else { format!("exit code {code}") };
        write!(formatter, "`{title}` ({state})\n--- stdout\n{}\n--- stderr\n{}", tail(stdout), tail(stderr))
    }
}

pub(crate) fn exit_code(status: ExitStatus) -> i32 {
    status.code().or(status.signal().map(|signal| 128 + signal)).expect("it has ended")
}

pub(crate) fn json_lines(text: &str) -> Vec<Value> {
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("not JSON ({error}): {line}"))).collect()
}

/// As much of the end as a failure report can bear.
pub(crate) fn tail(text: &str) -> String {
    const LINES: usize = 40;
    let lines: Vec<&str> = text.lines().collect();
    lines[lines.len().saturating_sub(LINES)..].iter().map(|line| format!("{line:.400}")).collect::<Vec<_>>().join("\n")
}
