//! The calling process itself.

use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{PidfdFlags, WaitId, WaitIdOptions, pidfd_open, waitid};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// Its resident memory, or zero if that cannot be read.
pub fn own_memory_bytes() -> u64 {
    let (Ok(mut system), pid) = (System::new(), Pid::from_u32(std::process::id())) else { return 0 };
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
    std::thread::spawn(move || {
        while !children.is_empty() {
            let mut ended: Vec<_> = children.iter().map(|child| PollFd::new(child, PollFlags::IN)).collect();
            let _ = poll(&mut ended, None);
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG;
            children.retain(|child| matches!(waitid(WaitId::PidFd(child.as_fd()), options), Ok(None)));
        }
    });
}
