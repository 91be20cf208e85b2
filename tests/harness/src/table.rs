//! Reads the process table without any of the product's code, so that it can check the product.

use std::collections::HashSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use crate::wait_until;

/// A process that was seen alive. Another that later gets its pid is never taken for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    /// The process's id.
    pub pid: u32,
    /// The id of its parent when it was seen.
    pub parent: u32,
    /// The short name that the kernel keeps.
    pub name: String,
    /// The arguments, joined by spaces.
    pub command: String,
    /// Its start time in clock ticks since boot, which tells it from a later process with the same id.
    started: u64,
}

impl Process {
    /// Looks up a live process. Returns `None` if it is gone, or is a zombie with no live thread.
    pub fn find(pid: u32) -> Option<Self> {
        let stat = String::from_utf8_lossy(&read(pid, "stat")).into_owned();
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').collect();
        let state = fields[0];
        let parent = fields[1];
        let threads = fields[17];
        let started = fields[19];
        if state == "X" || state == "Z" && threads.parse::<u32>().ok()? <= 1 {
            return None;
        }
        let command = String::from_utf8_lossy(&read(pid, "cmdline")).replace('\0', " ").trim_end().to_owned();
        Some(Self { pid, parent: parent.parse().ok()?, name: name.to_owned(), command, started: started.parse().ok()? })
    }

    /// Returns whether this very process still runs.
    pub fn is_alive(&self) -> bool {
        Self::find(self.pid).is_some_and(|now| now.started == self.started)
    }

    /// Sends `signal` to the process, or does nothing if it is gone.
    pub fn signal(&self, signal: Signal) {
        let handle = Pid::from_raw(self.pid as i32).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
        if let Some(handle) = handle.filter(|_| self.is_alive()) {
            let _ = pidfd_send_signal(handle, signal);
        }
    }

    /// Sends SIGKILL, and waits until the process is gone.
    #[track_caller]
    pub fn kill(&self) {
        self.signal(Signal::KILL);
        self.wait_gone();
    }

    /// Waits until the process is gone.
    #[track_caller]
    pub fn wait_gone(&self) {
        wait_until(&format!("the end of {} (pid {})", self.command, self.pid), || !self.is_alive());
    }

    /// Returns the most memory that the process has had resident.
    pub fn peak_memory_bytes(&self) -> u64 {
        self.memory_bytes("VmHWM:")
    }

    /// Returns the resident memory that is the process's own, without the pages of its program.
    pub fn own_memory_bytes(&self) -> u64 {
        self.memory_bytes("RssAnon:")
    }

    fn memory_bytes(&self, label: &str) -> u64 {
        let status = String::from_utf8_lossy(&read(self.pid, "status")).into_owned();
        let field = status.lines().find_map(|line| line.strip_prefix(label)).expect("the process is alive");
        field.trim_end_matches("kB").trim().parse::<u64>().unwrap() * 1024
    }

    /// Returns whether the process works under `root`, or names it in its environment.
    fn refers_to(&self, root: &Path) -> bool {
        let link = |name| fs::read_link(format!("/proc/{}/{name}", self.pid));
        let mentions = |file| {
            let needle = root.as_os_str().as_bytes();
            read(self.pid, file).windows(needle.len()).any(|window| window == needle)
        };
        // Someone's editor may name the directory in its arguments too, so those count only for the product.
        let is_product = || link("exe").is_ok_and(|program| program.to_string_lossy().contains("/grinta"));
        link("cwd").is_ok_and(|cwd| cwd.starts_with(root)) || mentions("environ") || is_product() && mentions("cmdline")
    }
}

fn read(pid: u32, file: &str) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default()
}

/// Returns the `known` processes, those whose directory or environment names `root`, and the descendants of both,
/// oldest first.
pub(crate) fn belonging_to(root: &Path, known: &[Process]) -> Vec<Process> {
    let this = Process::find(std::process::id()).expect("/proc is mounted");
    let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let younger = |process: &Process| process.started >= this.started && process.pid != this.pid;
    let mut all: Vec<Process> = pids.filter_map(Process::find).filter(younger).collect();
    all.sort_by_key(|process| (process.started, process.pid));
    let mut members = HashSet::new();
    all.retain(|process| {
        let is_known = known.iter().any(|seen| (seen.pid, seen.started) == (process.pid, process.started));
        let belongs = is_known || members.contains(&process.parent) || process.refers_to(root);
        belongs && members.insert(process.pid)
    });
    all
}
