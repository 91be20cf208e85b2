//! Sets up a site: one state directory under attack, with its programs, workspaces and ledger.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, RwLock};

use grinta_harness::model::Protocol;
use serde_json::Value;

use crate::disk::Disk;
use crate::ledger::{Ledger, json_lines};
use crate::namespace::{SCRATCH, mount_tmpfs};
use crate::table::{self, Process};
use crate::tally::{Fault, Tally};

const PROGRAMS: [&str; 3] = ["grinta", "grintad", "campaign"];

/// Copies the programs, so that a build during the campaign changes nothing.
pub fn install(binaries: &Path) {
    let sources = [binaries.join("grinta"), binaries.join("grintad"), std::env::current_exe().unwrap()];
    let sources = sources.map(|path| File::open(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display())));
    mount_tmpfs(Path::new(SCRATCH), "mode=700");
    for (name, mut source) in PROGRAMS.into_iter().zip(sources) {
        std::io::copy(&mut source, &mut File::create(installed(name)).unwrap()).unwrap();
        fs::set_permissions(installed(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
}

pub fn installed(program: &str) -> PathBuf {
    Path::new(SCRATCH).join(program)
}

pub struct Site {
    pub root: PathBuf,
    pub seed: u64,
    pub disk: Disk,
    pub ledger: Ledger,
    pub tally: Arc<Tally>,
    /// A lock that is held for writing while the daemon is meant to stay down, so that no new client starts one.
    pub outage: RwLock<()>,
    /// How often the parent of a foreground run was about to be killed.
    pub foreground_parents_struck: AtomicU64,
    stormy: AtomicBool,
    abandoned: AtomicBool,
}

impl Site {
    pub fn create(name: &str, seed: u64) -> Self {
        let root = Path::new(SCRATCH).join(name);
        let site = Self {
            seed,
            disk: Disk::mount(root.join("disk")),
            ledger: Ledger::create(&root),
            root,
            tally: Arc::default(),
            outage: RwLock::default(),
            foreground_parents_struck: AtomicU64::new(0),
            stormy: true.into(),
            abandoned: false.into(),
        };
        for directory in [site.root.join("bin"), site.root.join("run")] {
            fs::create_dir_all(directory).unwrap();
        }
        // The kernel names the link that a process was started by, which tells the sites apart.
        for name in PROGRAMS {
            fs::hard_link(installed(name), site.program(name)).unwrap();
        }
        symlink(grinta_harness::installed("bubblewrap/bin/bwrap"), site.program("bwrap")).unwrap();
        // The log lies on another disk, so that a panic on a full disk is still recorded.
        for state_dir in site.state_dirs() {
            fs::create_dir_all(state_dir.join("logs")).unwrap();
            symlink(site.daemon_log(), state_dir.join("logs/grintad.log")).unwrap();
        }
        site
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.root.join("bin").join(name)
    }

    pub fn state_dir(&self) -> PathBuf {
        self.root.join("disk/state")
    }

    /// Returns the state directory of the foreground runs, which cannot share one with an ordinary daemon.
    pub fn foreground_state_dir(&self) -> PathBuf {
        self.root.join("disk/foreground")
    }

    pub fn state_dirs(&self) -> [PathBuf; 2] {
        [self.state_dir(), self.foreground_state_dir()]
    }

    pub fn daemon_log(&self) -> PathBuf {
        self.root.join("grintad.log")
    }

    pub fn config(&self) -> PathBuf {
        self.root.join("config.toml")
    }

    pub fn workspace(&self, number: u64) -> PathBuf {
        let path = self.root.join(format!("work-{number}"));
        fs::create_dir_all(&path).unwrap();
        path
    }

    pub fn processes(&self) -> Vec<Process> {
        table::running(&self.root.join("bin"))
    }

    /// Returns whether faults are still being caused.
    pub fn is_stormy(&self) -> bool {
        self.stormy.load(SeqCst)
    }

    pub fn calm(&self) {
        self.stormy.store(false, SeqCst);
    }

    /// Returns whether the site's sessions have had their time to finish, so that nobody waits for them any more.
    pub fn is_abandoned(&self) -> bool {
        self.abandoned.load(SeqCst)
    }

    pub fn abandon(&self) {
        self.abandoned.store(true, SeqCst);
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", &self.root)
            .env("PATH", format!("{}/bin:/usr/bin:/bin", self.root.display()))
            .env("XDG_RUNTIME_DIR", self.root.join("run"))
            .env("GRINTA_STATE_DIR", self.state_dir())
            .env("GRINTA_CONFIG", self.config())
            .envs(Protocol::ALL.map(|protocol| (protocol.key_variable(), "sk-test-0123456789abcdefghij")))
            .current_dir(&self.root)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// Waits until no outage is in progress, and prepares `grinta` with these arguments.
    pub fn client(&self, arguments: &[&str]) -> Command {
        drop(self.outage.read());
        let mut command = self.command(self.program("grinta"));
        command.args(arguments);
        command
    }

    pub fn grinta(&self, arguments: &[&str]) -> Answer {
        self.answer(self.client(arguments).output().unwrap())
    }

    /// Like [`Self::grinta`], with the daemon of `state_dir`.
    pub fn grinta_in(&self, state_dir: &Path, arguments: &[&str]) -> Answer {
        self.answer(self.client(arguments).env("GRINTA_STATE_DIR", state_dir).output().unwrap())
    }

    /// Decodes a client's output, and records a fault if the client crashed.
    pub fn answer(&self, Output { status, stdout, stderr }: Output) -> Answer {
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        if stderr.contains("panicked") || status.signal().is_some_and(|signal| signal != nix::libc::SIGKILL) {
            self.tally.fault(Fault::Panic, format!("a client ended with {status}: {stderr}"));
        }
        Answer { code: status.code(), stdout, stderr }
    }
}

/// What a client said before it ended.
#[derive(Debug)]
pub struct Answer {
    /// The exit code, or `None` if the client was killed.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Answer {
    pub fn is_ok(&self) -> bool {
        self.code == Some(0)
    }

    pub fn json(&self) -> Option<Value> {
        serde_json::from_str(&self.stdout).ok()
    }

    /// Returns the journalled events that the client printed.
    pub fn events(&self) -> Vec<Value> {
        let mut events = json_lines(&self.stdout);
        events.retain(|event| event["seq"].is_u64());
        // The member `repeat` says how an event reached the client, and is no part of the event.
        for event in &mut events {
            event.as_object_mut().unwrap().remove("repeat");
        }
        events
    }
}
