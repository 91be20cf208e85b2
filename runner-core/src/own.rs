//! What a daemon needs to know of, and do to, its own process.

use std::os::fd::AsFd;

use nix::sys::signal::{SigHandler, Signal, signal};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{PidfdFlags, Resource, Rlimit, WaitId, WaitIdOptions, getrlimit, pidfd_open, setrlimit, waitid};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// The soft limits that were meant for the starter's commands, and would end or cripple a daemon.
const CRIPPLING: [Resource; 5] = [Resource::Fsize, Resource::Cpu, Resource::As, Resource::Data, Resource::Nproc];

/// Puts the old soft limits back when it is dropped, for a successor that runs in this process.
#[derive(Debug)]
pub struct RaisedLimits([(Resource, Rlimit); CRIPPLING.len()]);

/// Raises this process's soft limits on file size, CPU time, memory and processes to the hard ones.
///
/// Call it after [`Supervisor::open`](crate::Supervisor::open), which notes the limits that commands get by default.
#[must_use]
pub fn raise_own_limits() -> RaisedLimits {
    let before = CRIPPLING.map(|resource| (resource, getrlimit(resource)));
    for (resource, limit) in before {
        let _ = setrlimit(resource, Rlimit { current: limit.maximum, ..limit });
    }
    RaisedLimits(before)
}

impl Drop for RaisedLimits {
    fn drop(&mut self) {
        for (resource, limit) in self.0 {
            let _ = setrlimit(resource, limit);
        }
    }
}

/// Makes a write past `ulimit -f` fail with `EFBIG` instead of killing this process. Commands are not affected.
#[allow(unsafe_code)]
pub fn survive_file_size_limit() {
    // SAFETY: ignoring a signal runs no code of ours.
    let _ = unsafe { signal(Signal::SIGXFSZ, SigHandler::SigIgn) };
}

/// Returns this process's resident memory, or zero if that cannot be read.
pub fn own_memory_bytes() -> u64 {
    let Ok(mut system) = System::new() else { return 0 };
    let pid = Pid::from_u32(std::process::id());
    let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, memory);
    system.process(pid).map_or(0, sysinfo::Process::memory)
}

/// Closes all but the standard streams. Call it before the process opens anything of its own.
pub fn close_inherited_descriptors() {
    let listing = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = listing.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        // One of them was the listing's own, and is closed already.
        let _ = nix::unistd::close(descriptor);
    }
}

/// Keeps the keepers of the program that ran under this pid before from becoming zombies. Call it
/// before this one starts any child.
pub fn wait_for_inherited_children() {
    let threads = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let listed: String =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
    let pids = listed.split_whitespace().filter_map(|pid| rustix::process::Pid::from_raw(pid.parse().ok()?));
    let mut children: Vec<_> = pids.filter_map(|pid| pidfd_open(pid, PidfdFlags::empty()).ok()).collect();
    if children.is_empty() {
        return;
    }
    // With no thread to be had, they stay zombies until this process ends.
    let _ = std::thread::Builder::new().spawn(move || {
        while !children.is_empty() {
            let mut ended: Vec<_> = children.iter().map(|child| PollFd::new(child, PollFlags::IN)).collect();
            let _ = poll(&mut ended, None);
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG;
            children.retain(|child| matches!(waitid(WaitId::PidFd(child.as_fd()), options), Ok(None)));
        }
    });
}
