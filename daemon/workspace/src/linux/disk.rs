//! Freeing part of a file, telling mounts apart, and changing the mode of what cannot be opened.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::fs::{self, AtFlags, FallocateFlags, FileType, Mode, OFlags, StatxFlags};
use rustix::io::Errno;

use crate::directory::{Directory, Stamp};

/// Names one mount of one file system. A rename works only between paths that have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MountId {
    device: (u32, u32),
    /// It is 0 before Linux 5.8, where two mounts of one device look the same.
    mount: u64,
}

impl MountId {
    /// Finds the mount that holds the directory at `path`, or that would hold it if it were created.
    pub fn of(path: &Path) -> Option<Self> {
        let stat =
            path.ancestors().find_map(|path| fs::statx(fs::CWD, path, AtFlags::empty(), StatxFlags::MNT_ID).ok())?;
        Some(Self { device: (stat.stx_dev_major, stat.stx_dev_minor), mount: stat.stx_mnt_id })
    }
}

/// Frees `length` bytes of a file from `offset`. They then read as zeros, and the file keeps its size.
pub(crate) fn punch_hole(file: &File, offset: u64, length: u64) -> io::Result<()> {
    match fs::fallocate(file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, offset, length) {
        Err(Errno::OPNOTSUPP) => Err(io::ErrorKind::Unsupported.into()),
        punched => Ok(punched?),
    }
}

/// Sets the permission bits of the entry `name`, even if they keep it from being opened. A symlink is an error.
pub(crate) fn set_entry_permissions(parent: &Directory, name: &OsStr, permissions: u32) -> io::Result<()> {
    let entry = fs::openat(parent, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
    if Stamp::of(&entry)?.kind() == FileType::Symlink {
        return Err(Errno::LOOP.into());
    }
    // `fchmod` refuses such a descriptor, and `chmod` by the entry's name would follow a link that was swapped in.
    Ok(fs::chmod(format!("/proc/self/fd/{}", entry.as_raw_fd()), Mode::from_raw_mode(permissions))?)
}
