//! One process, as `/proc` shows it.
//!
//! A [`Process`] holds its `/proc/PID` directory open. The kernel ties that descriptor to the
//! process and not to its number, and accepts it as a pidfd, so nothing read or signalled through
//! it can reach a later owner of the pid.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::DirEntryExt;
use std::time::Duration;

use rustix::fs::{Dir, Mode, OFlags};
use rustix::io::Errno;
use rustix::process::Signal;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// `USER_HZ`, the unit of start times, is 100 on every architecture that Rust supports.
const TICK: Duration = Duration::from_millis(10);
const DIRECTORY: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

/// Names one process for the length of a boot, which a pid alone does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub pid: u32,
    /// When the process started, in hundredths of a second since the boot.
    pub start_ticks: u64,
}

/// The start time that a process born now would have.
pub(crate) fn now_ticks() -> u64 {
    let since_boot = Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default();
    (since_boot.as_nanos() / TICK.as_nanos()) as u64
}

/// What `/proc/PID/stat` said when it was read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stat {
    pub identity: Identity,
    pub name: String,
    pub parent: u32,
    pub group: u32,
    pub session: u32,
    /// The process group in the foreground of its terminal, or 0 if it has no terminal.
    pub foreground_group: u32,
    state: char,
    flags: u64,
    threads: u64,
    pending_signals: u64,
}

impl Stat {
    fn parse(text: &str) -> Option<Self> {
        // A process chooses its name, which may hold spaces and parentheses.
        let (pid, rest) = text.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').take(29).collect();
        // Numbered as in proc_pid_stat(5). Group and session read -1 while a process is released.
        let field = |number: usize| Some(fields.get(number - 3)?.parse::<i64>().ok()?.max(0) as u64);
        Some(Self {
            identity: Identity { pid: pid.parse().ok()?, start_ticks: field(22)? },
            name: name.to_owned(),
            parent: field(4)? as u32,
            group: field(5)? as u32,
            session: field(6)? as u32,
            foreground_group: field(8)? as u32,
            state: fields.first()?.chars().next()?,
            flags: field(9)?,
            threads: field(20)?,
            pending_signals: field(31)?,
        })
    }

    /// Whether it has ended. One whose first thread has exited shows as a zombie while its other threads run.
    pub fn is_dead(&self) -> bool {
        matches!(self.state, 'Z' | 'X') && self.threads <= 1
    }

    /// Whether a signal such as SIGSTOP has stopped it. A debugger's stop does not count.
    pub fn is_stopped(&self) -> bool {
        self.state == 'T'
    }

    /// Whether it is exiting, or has a SIGKILL on its way.
    pub fn is_dying(&self) -> bool {
        const PF_EXITING: u64 = 0x4;
        self.flags & PF_EXITING != 0 || self.pending_signals & (1 << (libc::SIGKILL - 1)) != 0
    }
}

/// A handle that stays with one process, whatever becomes of its pid.
pub(crate) struct Process {
    directory: OwnedFd,
    pub stat: Stat,
}

impl Process {
    /// Opens whichever process has `pid` now, zombies included.
    pub fn open(pid: u32) -> io::Result<Option<Self>> {
        let opened = rustix::fs::open(format!("/proc/{pid}"), DIRECTORY, Mode::empty());
        let Some(directory) = unless_gone(opened.map_err(Into::into))? else { return Ok(None) };
        let Some(text) = read(&directory, "stat")? else { return Ok(None) };
        let stat = Stat::parse(&text).ok_or_else(|| malformed(pid, "stat"))?;
        Ok(Some(Self { directory, stat }))
    }

    /// The process named by `identity`, if it still runs.
    pub fn find(identity: Identity) -> io::Result<Option<Self>> {
        let process = Self::open(identity.pid)?;
        Ok(process.filter(|process| process.stat.identity == identity && !process.stat.is_dead()))
    }

    /// The process with `pid`, then its parent, and so on for as long as they can be read.
    pub fn ancestry(pid: u32) -> impl Iterator<Item = Self> {
        let open = |pid| Self::open(pid).ok().flatten();
        std::iter::successors(open(pid), move |child| {
            let born = child.stat.identity.start_ticks;
            open(child.stat.parent).filter(|parent| parent.stat.identity.start_ticks <= born)
        })
    }

    /// Sends `signal`, and succeeds also when the process has gone in the meantime.
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        match rustix::process::pidfd_send_signal(&self.directory, signal) {
            Ok(()) | Err(Errno::SRCH) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Continues the process if it was stopped when it was opened.
    pub fn continue_if_stopped(&self) {
        if self.stat.is_stopped() {
            let _ = self.signal(Signal::CONT);
        }
    }

    /// Continues those of its children that are stopped.
    pub fn continue_children(&self) {
        let pids = self.children().unwrap_or_default();
        let children = pids.into_iter().filter_map(|pid| Self::open(pid).ok().flatten());
        // A pid may have gone to a stranger since it was listed.
        for child in children.filter(|child| child.stat.parent == self.stat.identity.pid) {
            child.continue_if_stopped();
        }
    }

    /// The hard `RLIMIT_LOCKS`, with `u64::MAX` for no limit, or `None` if the process has gone.
    pub fn lock_limit(&self) -> io::Result<Option<u64>> {
        self.column("limits", "Max file locks", 1)
    }

    /// The real user id, or `None` if the process has gone.
    pub fn user(&self) -> io::Result<Option<u64>> {
        self.column("status", "Uid:", 0)
    }

    /// Reads the number at `index` among the words that follow `row` on a line of `file`.
    fn column(&self, file: &str, row: &str, index: usize) -> io::Result<Option<u64>> {
        let Some(text) = read(&self.directory, file)? else { return Ok(None) };
        let row = text.lines().find_map(|line| line.strip_prefix(row));
        let value = row.and_then(|row| match row.split_whitespace().nth(index)? {
            "unlimited" => Some(u64::MAX),
            number => number.parse().ok(),
        });
        value.map(Some).ok_or_else(|| malformed(self.stat.identity.pid, file))
    }

    /// The children of all its threads, oldest first.
    pub fn children(&self) -> io::Result<Vec<u32>> {
        let mut children = Vec::new();
        for thread in unless_gone(self.threads())?.unwrap_or_default() {
            let text = read(&self.directory, &format!("task/{thread}/children"))?;
            let pids = text.iter().flat_map(|text| text.split_whitespace());
            children.extend(pids.filter_map(|pid| pid.parse::<u32>().ok()));
        }
        Ok(children)
    }

    fn threads(&self) -> io::Result<Vec<u32>> {
        if self.stat.threads <= 1 {
            return Ok(vec![self.stat.identity.pid]);
        }
        let tasks = rustix::fs::openat(&self.directory, "task", DIRECTORY, Mode::empty())?;
        let mut threads = Vec::new();
        for entry in Dir::new(tasks)? {
            threads.extend(entry?.file_name().to_string_lossy().parse::<u32>());
        }
        Ok(threads)
    }
}

/// An entry of `/proc`. A new owner of the pid gets a new inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Listed {
    pub pid: u32,
    inode: u64,
}

/// Every process that this one can see, in order of pid.
pub(crate) fn list() -> io::Result<Vec<Listed>> {
    let mut listing = Vec::new();
    for entry in std::fs::read_dir("/proc")? {
        let entry = entry?;
        if let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) {
            listing.push(Listed { pid, inode: entry.ino() });
        }
    }
    Ok(listing)
}

fn read(directory: &OwnedFd, name: &str) -> io::Result<Option<String>> {
    let mut bytes = Vec::with_capacity(2048);
    let outcome = rustix::fs::openat(directory, name, OFlags::CLOEXEC, Mode::empty())
        .map_err(io::Error::from)
        .and_then(|file| File::from(file).read_to_end(&mut bytes));
    // Some of these files read as empty once the process has gone.
    let length = unless_gone(outcome)?.filter(|&length| length > 0);
    Ok(length.map(|_| String::from_utf8_lossy(&bytes).into_owned()))
}

/// Turns the errors that mean "the process has gone" into `None`.
fn unless_gone<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ESRCH)) => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn malformed(pid: u32, file: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("cannot understand /proc/{pid}/{file}"))
}

#[cfg(test)]
mod fuzz {
    use super::*;

    const FIELDS: &str = "S 7 8 9 0 -1 4194304 0 0 0 0 0 0 0 0 20 0 1 0 900 0 0 18446744073709551615 0 0 0 0 0 0 0";

    #[test]
    fn no_name_that_a_process_gives_itself_changes_its_other_fields() {
        let sample = format!("41 (sh) {FIELDS}");
        let plain = Stat::parse(&sample).unwrap();
        grinta_fuzz::Target::new("a process's stat", [sample]).words("( ) Z - \n").inputs(1500).run(|input, _| {
            let text = String::from_utf8_lossy(input);
            let named = Stat::parse(&format!("41 ({text}) {FIELDS}"));
            assert_eq!(named, Some(Stat { name: text.to_string(), ..plain.clone() }));
            Stat::parse(&text).is_some()
        });
    }
}
