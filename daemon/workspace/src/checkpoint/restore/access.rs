//! Gets past permissions that the user could change anyway, so that a restore can undo `chmod -R 644`.
//!
//! Invariant: only what this user owns is opened up, only for that user, and it gets its own mode back afterwards.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{self, Access, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::process::geteuid;

use crate::directory::{Directory, OWNER_PERMISSIONS, Stamp};
use crate::linux::set_entry_permissions;
use crate::scope::split;

const OWNER_READ: u32 = 0o400;
const OWNER_READ_AND_ENTER: u32 = 0o500;

/// The entries that have been made readable for a scan. Dropping this gives them their modes back.
pub(super) struct OpenedUp<'a> {
    root: &'a Directory,
    /// Each path and its own permission bits. A directory comes before what is in it.
    entries: Vec<(PathBuf, u32)>,
}

impl<'a> OpenedUp<'a> {
    pub fn new(root: &'a Directory) -> Self {
        Self { root, entries: Vec::new() }
    }

    /// Makes `path` readable, if only its own mode prevents that. Returns the permission bits that it had.
    pub fn open(&mut self, path: &Path) -> Option<u32> {
        let (parent, name) = split(path);
        let parent = self.root.descend(parent).ok()?;
        let (permissions, needed) = lacking_permissions(&parent, name)?;
        set_entry_permissions(&parent, name, permissions | needed).ok()?;
        self.entries.push((path.to_owned(), permissions));
        Some(permissions)
    }
}

impl Drop for OpenedUp<'_> {
    fn drop(&mut self) {
        for (path, permissions) in self.entries.iter().rev() {
            let (parent, name) = split(path);
            if let Ok(parent) = self.root.descend(parent) {
                let _ = set_entry_permissions(&parent, name, *permissions);
            }
        }
    }
}

/// Whether [`OpenedUp::open`] would open `path`.
pub(super) fn is_closed(root: &Directory, path: &Path) -> bool {
    let (parent, name) = split(path);
    root.descend(parent).is_ok_and(|parent| lacking_permissions(&parent, name).is_some())
}

/// For an entry that this user owns and may not read, returns its permission bits and those that reading needs.
fn lacking_permissions(parent: &Directory, name: &OsStr) -> Option<(u32, u32)> {
    let stat = fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
    let is_owned = stat.st_uid == geteuid().as_raw();
    let stamp = Stamp::from(stat);
    let needed = match stamp.kind() {
        FileType::Directory => OWNER_READ_AND_ENTER,
        FileType::RegularFile => OWNER_READ,
        _ => return None,
    };
    (is_owned && stamp.mode & needed != needed).then_some((stamp.permissions(), needed))
}

/// Opens a regular file for reading, even if its owner's read permission must be set for that moment.
pub(super) fn open_to_read(parent: &Directory, name: &OsStr) -> io::Result<(File, Stamp)> {
    let refusal = match parent.open_file(name, OFlags::RDONLY) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => error,
        opened => return opened,
    };
    let (permissions, needed) = lacking_permissions(parent, name).ok_or(refusal)?;
    set_entry_permissions(parent, name, permissions | needed)?;
    let opened = parent.open_file(name, OFlags::RDONLY);
    set_entry_permissions(parent, name, permissions)?;

    let (file, _) = opened?;
    let stamp = Stamp::of(&file)?;
    Ok((file, stamp))
}

/// Gives the owner full access to the workspace's own directory, for good, since no checkpoint has its mode.
pub(super) fn open_up_workspace(root: &Path) {
    if let Some(stamp) = Stamp::at(root).filter(|stamp| stamp.mode & OWNER_PERMISSIONS != OWNER_PERMISSIONS) {
        // If this fails, so will the steps that needed it.
        let _ = fs::chmod(root, Mode::from_raw_mode(stamp.permissions() | OWNER_PERMISSIONS));
    }
}

/// Whether the directory at `path` is sure to refuse changes: it is on a read-only mount, or is someone else's.
pub(super) fn is_read_only(root: &Directory, path: &Path) -> bool {
    let Ok(directory) = root.descend(path) else { return false };
    match fs::accessat(&directory, ".", Access::WRITE_OK, AtFlags::EACCESS) {
        Err(Errno::ACCESS) => fs::fstat(&directory).is_ok_and(|stat| stat.st_uid != geteuid().as_raw()),
        Err(Errno::ROFS | Errno::PERM) => true,
        Ok(()) | Err(_) => false,
    }
}
