//! Tells whether a program has a database open. It would go on with the old files after a restore, and corrupt the new.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, FlockOperation, OFlags, flock};
use rustix::io::Errno;
use rustix::process::{Flock, FlockType, Pid, fcntl_getlk};

use super::LeftReason;
use crate::directory::Directory;
use crate::scope::split;

/// The files that the program of a database directory keeps locked while it runs.
const LOCK_FILES: [&str; 5] = ["ibdata1", "WiredTiger.lock", "lock.mdb", "LOCK", "chroma.sqlite3"];
/// PostgreSQL takes no lock. Its server's pid is the first line of this file.
const PID_FILE: &str = "postmaster.pid";
/// A pid and its line end fit in this many bytes.
const PID_LINE_BYTES: u64 = 16;

/// Looks for a POSIX lock, or an exclusive `flock`, on any of `paths`.
pub(super) fn among_files(root: &Directory, paths: &[PathBuf]) -> Option<LeftReason> {
    paths.iter().filter_map(|path| open(root, path)).find_map(|file| {
        if let Ok(Some(lock)) = fcntl_getlk(&file, &Flock::from(FlockType::WriteLock)) {
            return Some(LeftReason::InUse(lock.pid.map(Pid::as_raw_pid)));
        }
        // Such a lock can only be tested by taking it. Closing the file gives it back at once.
        (flock(&file, FlockOperation::NonBlockingLockShared) == Err(Errno::WOULDBLOCK))
            .then_some(LeftReason::InUse(None))
    })
}

/// Looks for a program that has the database in `directory` open.
pub(super) fn in_directory(root: &Directory, directory: &Path) -> Option<LeftReason> {
    let server = || living_pid(root, &directory.join(PID_FILE)).map(|pid| LeftReason::InUse(Some(pid)));
    among_files(root, &LOCK_FILES.map(|name| directory.join(name))).or_else(server)
}

/// Returns the pid on the first line of a file, if a process has it.
fn living_pid(root: &Directory, path: &Path) -> Option<i32> {
    let mut start = Vec::new();
    open(root, path)?.take(PID_LINE_BYTES).read_to_end(&mut start).ok()?;
    let pid: i32 = String::from_utf8_lossy(&start).lines().next()?.parse().ok()?;
    Path::new(&format!("/proc/{pid}")).exists().then_some(pid)
}

fn open(root: &Directory, path: &Path) -> Option<File> {
    let (parent, name) = split(path);
    let parent = root.descend(parent).ok()?;
    parent.stamp(name).ok()?.filter(|stamp| stamp.kind() == FileType::RegularFile)?;
    parent.open_file(name, OFlags::RDONLY).ok().map(|(file, _)| file)
}
