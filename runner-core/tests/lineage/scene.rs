//! A test's scratch directory, and its view of processes, which uses nothing of the crate's.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use runner_core::{Event, Exit, Io, Lineage, ReapOptions, Report, RunnerLock, Spawn, Supervisor, reap_lineage};

use crate::{Body, roles};

const PATIENCE: Duration = Duration::from_secs(90);
/// The grace for trees that are expected to need KILL, or whose manner of ending does not matter.
pub const SHORT_GRACE: Duration = Duration::from_millis(20);
/// The grace for trees that must end on TERM: a test that waits this out has timed out.
pub const ENDLESS_GRACE: Duration = Duration::from_secs(600);

pub fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

/// Runs one test, and then kills whatever it left.
pub fn perform(body: Body) {
    struct Cleanup;
    impl Drop for Cleanup {
        fn drop(&mut self) {
            while has_children() {
                // Until it is waited for, a child's pid cannot go to another process.
                for child in children(std::process::id()).into_iter().rev() {
                    signal(child, Signal::SIGKILL);
                }
            }
        }
    }

    nix::sys::prctl::set_child_subreaper(true).unwrap();
    let root = tempfile::tempdir().unwrap();
    let _cleanup = Cleanup;
    let test = async { tokio::time::timeout(PATIENCE, body(Scene::at(root.path().to_owned()))).await };
    // Dropping a runtime waits for a reaper that may be stuck.
    std::mem::ManuallyDrop::new(runtime()).block_on(test).expect("the test timed out");
}

#[derive(Clone)]
pub struct Scene {
    pub root: PathBuf,
}

impl Scene {
    pub fn at(root: PathBuf) -> Self {
        fs::create_dir_all(&root).unwrap();
        Self { root }
    }

    pub fn state(&self) -> PathBuf {
        self.root.join("state")
    }

    pub fn open(&self) -> (RunnerLock, Supervisor) {
        let lock = RunnerLock::acquire(&self.state()).unwrap();
        let supervisor = Supervisor::open(&lock).unwrap();
        (lock, supervisor)
    }

    /// Describes a bash script to run. In it, `role ARGS` runs one of [`roles`], and `await FILE` waits for a file.
    pub fn shell(&self, owner: &str, script: &str, io: Io) -> Spawn {
        let prelude =
            r#"role() { (exec -a role "$ROLES" "$@"); }; await() { until [ -e "$1" ]; do sleep 0.01; done; }"#;
        // The test's own binary may lie where an ordinary user cannot reach it by name.
        let roles = std::env::var("ROLES").unwrap_or_else(|_| format!("/proc/{}/exe", std::process::id()));
        Spawn {
            owner: owner.to_owned(),
            label: format!("call of {owner}"),
            argv: vec!["bash".into(), "-c".into(), format!("{prelude}\n{script}").into()],
            env: vec![("PATH".into(), "/usr/bin:/bin".into()), ("ROLES".into(), roles.into())],
            cwd: self.root.clone(),
            umask: 0o022,
            io,
        }
    }

    pub fn role(&self, role: &str) -> Command {
        let mut command = roles::command(&[role, self.root.to_str().unwrap()]);
        command.env("ROLES", format!("/proc/{}/exe", std::process::id())).stdout(Stdio::piped());
        command
    }

    /// Starts a stand-in daemon that runs each `OWNER=SCRIPT`, and returns its pid.
    #[expect(clippy::zombie_processes, reason = "the test waits for all its children at once")]
    pub fn daemon(&self, lineages: &[&str]) -> u32 {
        let mut child = self.role("daemon").args(lineages).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "started\n");
        child.id()
    }

    pub fn reap(&self) -> Report {
        reap_lineage(&self.reap_options())
    }

    pub fn reap_options(&self) -> ReapOptions {
        ReapOptions { grace: SHORT_GRACE, deadline: PATIENCE, ..ReapOptions::new(self.state()) }
    }

    /// The files of the lineage journal whose names begin with `prefix`.
    pub fn files(&self, prefix: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.state().join("process-lineage")).unwrap().map(Result::unwrap);
        entries
            .filter(|entry| entry.file_name().to_str().unwrap().starts_with(prefix))
            .map(|entry| entry.path())
            .collect()
    }

    pub fn record(&self, owner: &str) -> (PathBuf, serde_json::Value) {
        let load = |path| Some((serde_json::from_slice::<serde_json::Value>(&fs::read(&path).ok()?).ok()?, path));
        let found = self.files("lineage-").into_iter().filter_map(load).find(|(record, _)| record["owner"] == owner);
        found.map(|(record, path)| (path, record)).expect("a record of this owner")
    }

    pub fn keeper(&self, owner: &str) -> u32 {
        self.record(owner).1["keeper"]["pid"].as_u64().unwrap() as u32
    }

    /// Makes the journal look as if it was written with another boot `id`, or `machine` too.
    pub fn move_journal(&self, field: &str) {
        let boot = self.record("a").1["host"]["boot"].clone();
        let disguise = |text: &str| {
            let replace = |text: String, field| text.replace(boot[field].as_str().unwrap(), "0123");
            ["id", field].into_iter().fold(text.to_owned(), replace)
        };
        for path in [self.files("lineage-"), self.files("writer-")].concat() {
            fs::write(disguise(path.to_str().unwrap()), disguise(&fs::read_to_string(&path).unwrap())).unwrap();
            fs::remove_file(path).unwrap();
        }
    }

    pub fn touch(&self, file: &str) {
        fs::write(self.root.join(file), "").unwrap();
    }

    pub fn has(&self, file: &str) -> bool {
        self.root.join(file).exists()
    }

    /// Waits for a whole line in `file`.
    pub async fn line(&self, file: &str) -> String {
        let read = || fs::read_to_string(self.root.join(file)).unwrap_or_default();
        until(file, || read().ends_with('\n')).await;
        read().trim_end().to_owned()
    }

    pub async fn pid(&self, file: &str) -> u32 {
        self.line(file).await.parse().unwrap()
    }
}

pub async fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE / 2;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(3)).await;
    }
}

/// The output up to the root's exit, with `<N>` where N bytes were dropped.
pub async fn until_exit(lineage: &mut Lineage) -> (String, Exit) {
    let mut output = Vec::new();
    loop {
        match lineage.next().await {
            Some(Event::Output(bytes)) => output.extend_from_slice(&bytes),
            Some(Event::Dropped(count)) => output.extend(format!("<{count}>").bytes()),
            Some(Event::Exited(exit)) => return (String::from_utf8(output).unwrap(), exit),
            other => panic!("{other:?} came before the exit"),
        }
    }
}

pub async fn until_output(lineage: &mut Lineage, wanted: &str) {
    let mut output = String::new();
    while !output.contains(wanted) {
        match lineage.next().await {
            Some(Event::Output(bytes)) => output.push_str(&String::from_utf8_lossy(&bytes)),
            other => panic!("{other:?} came before {wanted:?}, after {output:?}"),
        }
    }
}

pub fn signal(pid: u32, signal: Signal) {
    let _ = kill(Pid::from_raw(pid as i32), signal);
}

/// Kills a process, and waits until it is dead.
pub async fn murder(pid: u32) {
    signal(pid, Signal::SIGKILL);
    until("a killed process to die", || !is_alive(pid)).await;
}

/// Stops a process, and waits until it is stopped.
pub async fn freeze(pid: u32) {
    signal(pid, Signal::SIGSTOP);
    let status = format!("/proc/{pid}/status");
    until("a process to stop", || fs::read_to_string(&status).unwrap().contains("State:\tT")).await;
}

pub fn is_alive(pid: u32) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    !(status.is_empty() || status.contains("State:\tZ") && status.contains("Threads:\t1\n"))
}

fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: Vec<String> =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.iter().flat_map(|list| list.split_whitespace()).map(|pid| pid.parse().unwrap()).collect()
}

/// The kernel's word on whether anything that this test started still runs.
pub fn has_children() -> bool {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::StillAlive) => return true,
            Err(Errno::ECHILD) => return false,
            _ => {}
        }
    }
}

/// The living processes below `pid`, with their names.
pub fn descendants(pid: u32) -> Vec<(u32, String)> {
    let named = |child| Some((child, fs::read_to_string(format!("/proc/{child}/comm")).ok()?.trim_end().to_owned()));
    let with_its_own = |child| named(child).filter(|_| is_alive(child)).into_iter().chain(descendants(child));
    children(pid).into_iter().flat_map(with_its_own).collect()
}

/// Asserts that nothing runs but an open supervisor's nursery and spare, which belong to no lineage.
#[track_caller]
pub fn assert_nothing_runs() {
    let mut running = if has_children() { descendants(std::process::id()) } else { Vec::new() };
    running.retain(|(_, name)| name != "grinta-nursery" && name != "grinta-spare");
    assert!(running.is_empty(), "still running: {running:?}");
}
