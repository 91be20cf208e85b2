//! Reads `/proc` without any of Grinta's code. A process belongs to the site whose copy of a program it runs, however
//! it was started.

use std::fmt;
use std::fs;
use std::os::fd::OwnedFd;
use std::path::Path;

use grinta_harness::rustix::event::{PollFd, PollFlags, poll};
use grinta_harness::rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Client,
    Agent,
    Keeper,
    /// The process that keepers are forked from, or a spare that waits to become one.
    Nursery,
    Reaper,
    Daemon,
    RestartParent,
    /// The process that holds a sandbox's network.
    Gateway,
    McpServer,
    /// The far end of a client's link, `grintad stdio`.
    Link,
    ForegroundClient,
    ForegroundParent,
    ForegroundDaemon,
    Call,
    Bystander,
    Other,
}

impl Role {
    pub const VICTIMS: [Self; 13] = [
        Self::Client,
        Self::Agent,
        Self::Keeper,
        Self::Nursery,
        Self::Reaper,
        Self::Daemon,
        Self::RestartParent,
        Self::Gateway,
        Self::McpServer,
        Self::Link,
        Self::ForegroundClient,
        Self::ForegroundParent,
        Self::ForegroundDaemon,
    ];

    /// The victims that only a foreground run has.
    pub const OF_FOREGROUND: [Self; 3] = [Self::ForegroundClient, Self::ForegroundParent, Self::ForegroundDaemon];

    fn of(name: &str, argv: &[String], parent: u32) -> Self {
        const KEEPER: &str = "grinta-keeper";
        let is_below_keeper =
            || fs::read_to_string(format!("/proc/{parent}/comm")).is_ok_and(|name| name.trim() == KEEPER);
        let is_foreground = |argv: &[String]| argv.iter().any(|word| word == "--foreground");
        match (name, argv.get(1).map_or("", String::as_str)) {
            // A run's parent bears its client's name until it has loaded its program.
            ("grinta", _) if arguments(parent).is_some_and(|above| is_foreground(&above)) => Self::ForegroundParent,
            ("grinta", _) if is_foreground(argv) => Self::ForegroundClient,
            ("grinta", _) | ("grintad", "start") => Self::Client,
            ("grintad", "serve") => Self::Daemon,
            ("grintad", "supervise") => Self::RestartParent,
            ("grintad", "reap-lineage") => Self::Reaper,
            ("grintad", "stdio") => Self::Link,
            ("grintad", "foreground") => Self::ForegroundParent,
            ("grintad", "serve-batch") => Self::ForegroundDaemon,
            (_, "gateway") => Self::Gateway,
            ("campaign", "agent") => Self::Agent,
            ("campaign", "mcp-server") => Self::McpServer,
            ("campaign", "job" | "set-up" | "check") => Self::Call,
            ("campaign", "bystander") => Self::Bystander,
            // A keeper's child bears its name until it has loaded its program.
            (KEEPER, _) if !is_below_keeper() => Self::Keeper,
            ("grinta-nursery" | "grinta-spare", _) => Self::Nursery,
            _ => Self::Other,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub start_ticks: u64,
    pub role: Role,
    argv: Vec<String>,
}

impl Process {
    /// Reads a process. Returns `None` if it is dead, exiting or has SIGKILL pending.
    fn read(pid: u32) -> Option<Self> {
        const PF_EXITING: u64 = 0x4;
        const KILL_PENDING: u64 = 1 << 8;
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        // Fields are numbered as in proc_pid_stat(5).
        let field = |number: usize| rest.split(' ').nth(number - 3)?.parse::<u64>().ok();
        if field(9)? & PF_EXITING != 0 || field(31)? & KILL_PENDING != 0 {
            return None;
        }
        let argv = arguments(pid)?;
        let parent = field(4)? as u32;
        Some(Self { pid, parent, start_ticks: field(22)?, role: Role::of(name, &argv, parent), argv })
    }

    /// Returns whether the process was started with this value of the variable `name`.
    pub fn has_variable(&self, name: &str, value: impl fmt::Display) -> bool {
        let wanted = format!("{name}={value}");
        let variables = fs::read_to_string(format!("/proc/{}/environ", self.pid)).unwrap_or_default();
        variables.split('\0').any(|variable| variable == wanted)
    }

    /// Returns the pids of the processes above this one.
    pub fn ancestors(&self) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(self.parent), |pid| Some(Self::read(*pid)?.parent))
    }

    /// Sends `signal`. Returns a handle only if it reached this very process, alive.
    pub fn signal(&self, signal: Signal) -> Option<Signalled> {
        let handle = pidfd_open(Pid::from_raw(self.pid as i32)?, PidfdFlags::empty()).ok()?;
        Self::read(self.pid).filter(|now| now.start_ticks == self.start_ticks)?;
        pidfd_send_signal(&handle, signal).ok().map(|()| Signalled(handle))
    }
}

impl fmt::Display for Process {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "`{}` (pid {}, parent {})", self.argv.join(" "), self.pid, self.parent)
    }
}

pub struct Signalled(OwnedFd);

impl Signalled {
    pub fn wait_for_death(self) {
        while poll(&mut [PollFd::new(&self.0, PollFlags::IN)], None).is_err() {}
    }
}

/// Returns a process's command line, with the program's name first.
fn arguments(pid: u32) -> Option<Vec<String>> {
    let line = fs::read_to_string(format!("/proc/{pid}/cmdline")).ok()?;
    Some(line.split_terminator('\0').map(str::to_owned).collect())
}

/// Returns every pid in the namespace but those of its first process and of the campaign itself.
fn pids() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").unwrap();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).filter(|pid| *pid > 2)
}

pub fn others() -> Vec<Process> {
    pids().filter_map(Process::read).collect()
}

/// Returns the processes that run a program in `directory`.
pub fn running(directory: &Path) -> Vec<Process> {
    let runs_it = |pid: &u32| fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|exe| exe.starts_with(directory));
    // The program is checked again, since the pid may have changed hands while it was read.
    pids().filter(runs_it).filter_map(Process::read).filter(|process| runs_it(&process.pid)).collect()
}
