//! Gives one test a scratch machine. When it is dropped, none of its processes or files remain.

mod config;
mod git;
mod processes;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use grinta_proto::Endpoint;
use serde_json::Value;
use tempfile::TempDir;

use self::config::Config;
use crate::invocation::tail;
use crate::{Invocation, Process, Running, Session, wait_for};

/// Makes a [`World`] on the binaries that cargo built for the calling test.
#[macro_export]
macro_rules! world {
    () => {
        $crate::World::new(env!("CARGO_BIN_EXE_grinta"), env!("CARGO_BIN_EXE_grintad"))
    };
}

/// A home, a workspace and a state directory for one test. The test may point any of the public paths elsewhere before
/// it runs a program.
pub struct World {
    /// The path of the client's binary.
    pub grinta: PathBuf,
    /// The path of the daemon's binary.
    pub grintad: PathBuf,
    /// The `HOME` of the world's programs.
    pub home: PathBuf,
    /// The directory that programs start in, and that relative paths are resolved against.
    pub workspace: PathBuf,
    /// The daemon's state directory, which does not exist until a daemon makes it.
    pub state_dir: PathBuf,
    root: TempDir,
    runtime: TempDir,
    overrides: Mutex<BTreeMap<String, OsString>>,
    config: Mutex<Config>,
    seen: Mutex<Vec<Process>>,
    outputs: AtomicUsize,
}

impl World {
    /// Makes an empty world that runs these two binaries.
    pub fn new(grinta: impl Into<PathBuf>, grintad: impl Into<PathBuf>) -> Self {
        let scratch = |parent: &Path| {
            let private = fs::Permissions::from_mode(0o700);
            tempfile::Builder::new().prefix("grinta-test-").permissions(private).tempdir_in(parent).unwrap()
        };
        let root = scratch(&std::env::temp_dir().canonicalize().unwrap());
        let directory = |name| {
            fs::create_dir(root.path().join(name)).unwrap();
            root.path().join(name)
        };
        directory("output");
        Self {
            grinta: grinta.into(),
            grintad: grintad.into(),
            home: directory("home"),
            workspace: directory("work"),
            state_dir: root.path().join("state"),
            root,
            runtime: scratch(Path::new("/dev/shm")),
            overrides: Mutex::default(),
            config: Mutex::default(),
            seen: Mutex::default(),
            outputs: AtomicUsize::new(0),
        }
    }

    /// Returns the parent of the home, the workspace and the state directory, where a test may put anything else.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// Returns the world's `XDG_RUNTIME_DIR`, which is on tmpfs.
    pub fn runtime_dir(&self) -> &Path {
        self.runtime.path()
    }

    /// Returns where the world's daemon listens.
    pub fn endpoint(&self) -> Endpoint {
        Endpoint::locate(Some(self.state_dir.clone())).unwrap()
    }

    /// Resolves `path` against the workspace, as every method that takes a path does.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.workspace.join(path)
    }

    /// Writes a file, and the directories above it.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes an executable file.
    pub fn write_program(&self, path: impl AsRef<Path>, content: &str) -> PathBuf {
        let path = self.path(path);
        // Written by this process, it could be "text file busy": another test's fork inherits the handle.
        let script = r#"mkdir -p "${1%/*}" && cat >"$1" && chmod 755 "$1""#;
        self.sh(script).args([OsStr::new("sh"), path.as_os_str()]).dir(self.root()).stdin(content).ok();
        path
    }

    /// Returns the text of a file.
    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
    }

    /// Waits until `path` exists.
    #[track_caller]
    pub fn wait_for_file(&self, path: impl AsRef<Path>) {
        let path = self.path(path);
        crate::wait_until(&path.to_string_lossy(), || path.exists());
    }

    /// Sets a variable for every program started from now on.
    pub fn set_env(&self, name: &str, value: impl AsRef<OsStr>) {
        self.overrides.lock().unwrap().insert(name.to_owned(), value.as_ref().to_owned());
    }

    /// Returns the whole environment of the world's programs.
    pub fn variables(&self) -> BTreeMap<String, OsString> {
        let mut variables = BTreeMap::from(
            [
                ("HOME", self.home.as_os_str()),
                ("GRINTA_STATE_DIR", self.state_dir.as_os_str()),
                ("XDG_RUNTIME_DIR", self.runtime_dir().as_os_str()),
                ("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin".as_ref()),
                ("LANG", "C.UTF-8".as_ref()),
                ("TERM", "xterm-256color".as_ref()),
                ("TZ", "UTC".as_ref()),
            ]
            .map(|(name, value)| (name.to_owned(), value.to_owned())),
        );
        variables.extend(self.overrides.lock().unwrap().clone());
        variables
    }

    /// Prepares `grinta ARGS`.
    pub fn grinta<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Invocation<'_> {
        self.program(&self.grinta).args(args)
    }

    /// Prepares `grintad ARGS --state-dir DIR`.
    pub fn grintad<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Invocation<'_> {
        self.program(&self.grintad).args(args).args([OsStr::new("--state-dir"), self.state_dir.as_os_str()])
    }

    /// Prepares `sh -c SCRIPT`.
    pub fn sh(&self, script: &str) -> Invocation<'_> {
        self.program("sh").args(["-c", script])
    }

    /// Prepares any program to run in this world.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Invocation<'_> {
        Invocation::new(self, program.as_ref())
    }

    /// Starts a bare daemon, which nothing restarts, and waits until it listens.
    #[track_caller]
    pub fn serve(&self) -> Running {
        self.grintad(["serve"]).serving()
    }

    /// Has the next daemon believe that the machine has just booted. Every change to a file so far is older than that
    /// boot, and every later one younger.
    pub fn pretend_reboot(&self) {
        self.write(self.state_dir.join("boot"), "grinta boot 1\nanother\n");

        let now = SystemTime::now();
        let stamp = || self.write(self.home.join("clock"), "tick").metadata().unwrap().modified().unwrap();
        let booted = wait_for("the clock of files to tick", || Some(stamp()).filter(|time| *time > now));
        let nanos = booted.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_nanos();
        self.set_env("GRINTA_BOOTED_AT_NS", nanos.to_string());
    }

    /// Deletes the secrets that sessions keep on tmpfs, as a reboot does.
    #[track_caller]
    pub fn lose_secrets(&self) {
        self.sh(r#"rm -r "$XDG_RUNTIME_DIR"/grinta-*"#).ok();
    }

    /// Returns whether the world's socket accepts connections.
    pub fn daemon_listens(&self) -> bool {
        self.endpoint().address().and_then(|address| UnixStream::connect(address.path())).is_ok()
    }

    /// Returns the process of the daemon that answers, however it was started.
    #[track_caller]
    pub fn daemon(&self) -> Process {
        let pid = self.grinta(["daemon", "status"]).json()["pid"].as_u64().unwrap();
        Process::find(pid as u32).expect("the daemon is alive")
    }

    /// Waits until `grinta doctor` has read back every checkpoint. A busy store does not count as read.
    #[track_caller]
    pub fn wait_for_sound_checkpoints(&self) {
        crate::wait_until("sound checkpoints", || self.grinta(["doctor"]).run().stdout.contains("✓ checkpoints"));
    }

    /// Returns the daemon's log, or nothing if there is none yet.
    pub fn daemon_log(&self) -> String {
        fs::read_to_string(self.state_dir.join("logs/grintad.log")).unwrap_or_default()
    }

    /// Starts a session with `grinta run --detach ARGS`.
    #[track_caller]
    pub fn start<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Session<'_> {
        self.session(self.grinta(["run", "--detach"]).args(args).ok().stdout.trim())
    }

    /// Returns a handle on the session with this id.
    pub fn session(&self, id: &str) -> Session<'_> {
        Session { world: self, id: id.to_owned() }
    }

    /// Returns the most recently active session, and waits for one if there is none.
    #[track_caller]
    pub fn latest_session(&self) -> Session<'_> {
        let first = |list: Value| list["sessions"][0]["id"].as_str().map(str::to_owned);
        self.session(&wait_for("a session", || first(self.grinta(["ls"]).json())))
    }

    pub(crate) fn next_output(&self) -> PathBuf {
        self.root().join("output").join(self.outputs.fetch_add(1, Ordering::Relaxed).to_string())
    }

    fn explain_failure(&self) {
        eprintln!("--- grintad.log\n{}", tail(&self.daemon_log()));
        for entry in fs::read_dir(self.state_dir.join("sessions")).into_iter().flatten().flatten().take(3) {
            let journal = fs::read(entry.path().join("events.jsonl")).unwrap_or_default();
            eprintln!("--- journal of {}\n{}", entry.file_name().display(), tail(&String::from_utf8_lossy(&journal)));
        }
        eprintln!("--- processes");
        for Process { pid, parent, command, .. } in self.processes() {
            eprintln!("{pid} (parent {parent}) {command:.200}");
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.explain_failure();
        }
        self.kill_processes();
        if fs::remove_dir_all(self.root()).is_err() {
            // The test left a directory that it may not write to.
            let _ = std::process::Command::new("chmod").args(["-R", "u+rwx"]).arg(self.root()).status();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn idle_world() -> World {
        World::new("/bin/false", "/bin/false")
    }

    #[test]
    fn dropping_a_world_removes_its_escaped_processes_and_its_files_and_spares_another() {
        let world = idle_world();
        let other = idle_world();
        world.sh("setsid env -i sleep 300 & echo $! >pid").ok();
        let escaped = world.wait_for_process("sleep 300");
        let bystander = other.sh("sleep 300").spawn();
        assert_eq!(escaped.pid, world.wait_for_pid("pid").pid);
        let directories = [world.root().to_owned(), world.runtime_dir().to_owned()];
        drop(world);
        assert!(!escaped.is_alive() && bystander.is_alive());
        assert!(!directories.iter().any(|directory| directory.exists()));
    }

    #[test]
    #[should_panic(expected = "processes remain")]
    fn a_leftover_process_is_noticed() {
        let world = idle_world();
        world.sh("sleep 300 &").ok();
        world.assert_no_payloads();
    }

    #[test]
    fn a_terminal_has_a_size_takes_keys_and_sends_signals() {
        let world = idle_world();
        let mut terminal = world.sh("stty size; read line; stty size; echo \"got $line\"; read line").terminal(10, 40);
        terminal.wait_for("10 40");
        terminal.resize(12, 50);
        terminal.send("keys\r");
        terminal.wait_for("12 50\ngot keys");
        terminal.hang_up();
        assert_ne!(terminal.wait(), 0);
    }
}
