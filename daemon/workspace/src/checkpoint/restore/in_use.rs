//! Tells whether a program has a database open. It would go on with the old files after a restore, and corrupt the new.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rustix::fs::{FileType, FlockOperation, OFlags, flock};
use rustix::io::Errno;
use rustix::process::{Flock, FlockType, Pid, fcntl_getlk, test_kill_process};

use super::LeftReason;
use crate::directory::Directory;
use crate::scope::split;

/// PostgreSQL takes no lock. Its server's pid is the first line of this file.
const PID_FILE: &str = "postmaster.pid";
/// A pid and its line end fit in this many bytes.
const PID_LINE_BYTES: u64 = 16;

/// Looks for a POSIX lock or an exclusive `flock` on the file at `path`, or for the living server that it names.
pub(super) fn check(root: &Directory, path: &Path) -> Option<LeftReason> {
    let file = open(root, path)?;
    if path.ends_with(PID_FILE) {
        return living_pid(file).map(|pid| LeftReason::InUse(Some(pid)));
    }
    if let Ok(Some(lock)) = fcntl_getlk(&file, &Flock::from(FlockType::WriteLock)) {
        return Some(LeftReason::InUse(lock.pid.map(Pid::as_raw_pid)));
    }
    // Such a lock can only be tested by taking it. Closing the file gives it back at once.
    (flock(&file, FlockOperation::NonBlockingLockShared) == Err(Errno::WOULDBLOCK)).then_some(LeftReason::InUse(None))
}

/// Returns the pid on the first line of a file, if a process has it.
fn living_pid(file: File) -> Option<i32> {
    let mut start = Vec::new();
    file.take(PID_LINE_BYTES).read_to_end(&mut start).ok()?;
    // A server in single-user mode writes its pid with a minus sign.
    let pid = String::from_utf8_lossy(&start).lines().next()?.parse::<i32>().ok()?.checked_abs()?;
    (test_kill_process(Pid::from_raw(pid)?) != Err(Errno::SRCH)).then_some(pid)
}

fn open(root: &Directory, path: &Path) -> Option<File> {
    let (parent, name) = split(path);
    let parent = root.descend(parent).ok()?;
    parent.stamp(name).ok()?.filter(|stamp| stamp.kind() == FileType::RegularFile)?;
    parent.open_file(name, OFlags::RDONLY).ok().map(|(file, _)| file)
}
