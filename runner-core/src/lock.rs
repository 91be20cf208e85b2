//! The lock that chooses the one process, daemon or reaper, in charge of a state directory.
//!
//! It is taken on the directory itself, so it needs no free space and cannot be deleted from
//! under its holder. The holder says who it is by the range of a second, shared lock.

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, fcntl};

use crate::process::Process;

/// A holder that seems dead and has still not let go by then is reported as a daemon.
const RELEASE_PATIENCE: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_millis(5);

/// Why a state directory could not be locked.
#[derive(Debug, thiserror::Error)]
pub enum LockError {
    /// Another daemon holds the lock.
    #[error("another grintad{} is using this state directory", pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default())]
    Held {
        /// That daemon's pid, which is unknown when it runs on another machine.
        pid: Option<u32>,
    },
    /// The directory cannot be made, opened or locked.
    #[error("cannot lock the state directory {}: {source}", path.display())]
    Io {
        /// The state directory.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
}

/// What the holder of the lock is. The number is the length of the holder's shared lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Daemon = 1,
    Reaper = 2,
}

/// The charge of a state directory, which lasts until this is dropped or the process dies.
#[derive(Debug)]
pub struct RunnerLock {
    state_dir: PathBuf,
    _directory: File,
    _file: Option<File>,
}

impl RunnerLock {
    /// Becomes the daemon of `state_dir`, which is created with mode 0700 if it is missing.
    /// Blocks while a reaper works, and while a killed daemon finishes dying.
    pub fn acquire(state_dir: &Path) -> Result<Self, LockError> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(state_dir);
        created.map_err(|source| LockError::Io { path: state_dir.to_owned(), source })?;
        Self::acquire_as(Role::Daemon, state_dir)
    }

    /// The pid of the daemon that holds `state_dir`, whether or not it answers. Takes no lock.
    pub fn daemon_pid(state_dir: &Path) -> Option<u32> {
        let (pid, role) = holder(&File::open(state_dir).ok()?).ok()??;
        (role == Role::Daemon).then_some(pid)
    }

    /// The absolute path of the locked directory.
    pub fn state_dir(&self) -> &Path {
        &self.state_dir
    }

    pub(crate) fn acquire_as(role: Role, state_dir: &Path) -> Result<Self, LockError> {
        let failed = |source| LockError::Io { path: state_dir.to_owned(), source };
        let state_dir = std::path::absolute(state_dir).map_err(failed)?;
        let directory = File::open(&state_dir).map_err(failed)?;
        let mut since = Instant::now();
        while !try_lock(&directory).map_err(failed)? {
            match holder(&directory).map_err(failed)? {
                Some((_, Role::Reaper)) => since = Instant::now(),
                Some((pid, Role::Daemon)) if is_healthy(pid) => {
                    return Err(LockError::Held { pid: Some(pid) });
                }
                holder if since.elapsed() > RELEASE_PATIENCE => {
                    return Err(LockError::Held { pid: holder.map(|(pid, _)| pid) });
                }
                _ => {}
            }
            std::thread::sleep(RETRY_INTERVAL);
        }
        share(&directory, std::process::id().into(), role as i64).map_err(failed)?;

        // NFS tells other machines of locks on files, but not of locks on directories.
        let file = File::options().append(true).create(role == Role::Daemon).open(state_dir.join("lock")).ok();
        while file.as_ref().is_some_and(|file| matches!(try_lock(file), Ok(false))) {
            if since.elapsed() > RELEASE_PATIENCE {
                return Err(LockError::Held { pid: None });
            }
            std::thread::sleep(RETRY_INTERVAL);
        }
        Ok(Self { state_dir, _directory: directory, _file: file })
    }
}

fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn is_healthy(pid: u32) -> bool {
    matches!(Process::open(pid), Ok(Some(process)) if !process.stat.is_dying())
}

/// Reads the holder's pid and role from the range of its shared lock.
fn holder(directory: &File) -> io::Result<Option<(u32, Role)>> {
    let role = |length| if length == Role::Reaper as i64 { Role::Reaper } else { Role::Daemon };
    Ok(shared(directory, 0, 0)?.map(|(start, length)| (start as u32, role(length))))
}

/// Takes a shared lock on a range of `file`, which lasts until this opening of it is closed.
pub(crate) fn share(file: &File, start: i64, length: i64) -> io::Result<()> {
    fcntl(file, FcntlArg::F_OFD_SETLK(&range(libc::F_RDLCK, start, length)))?;
    Ok(())
}

/// The start and length of a shared lock that overlaps the range. Length 0 reaches to the end.
pub(crate) fn shared(file: &File, start: i64, length: i64) -> io::Result<Option<(i64, i64)>> {
    let mut lock = range(libc::F_WRLCK, start, length);
    fcntl(file, FcntlArg::F_OFD_GETLK(&mut lock))?;
    Ok((i32::from(lock.l_type) != libc::F_UNLCK).then_some((lock.l_start, lock.l_len)))
}

fn range(kind: i32, l_start: i64, l_len: i64) -> libc::flock {
    libc::flock { l_type: kind as i16, l_whence: libc::SEEK_SET as i16, l_start, l_len, l_pid: 0 }
}
