//! Puts new content under a name, durably, so that a crash leaves the old content or the new.
//!
//! The exception is a file that cannot be replaced by an equal: it belongs to someone else, is a
//! mount point, or lies in a directory that is not writable. That one is overwritten in place.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::fs::OFlags;

use super::{Draft, FileError};
use crate::directory::{Directory, set_permissions};
use crate::linux::copy_attributes;
use crate::staged::Staged;

/// What replacing a file did to its other names.
#[derive(PartialEq, Eq)]
pub(super) enum Replaced {
    /// The file had no other name.
    Only,
    /// The file had other names. They may lie outside the workspace, in a package store say, so
    /// they are never written through.
    AndUnlinked,
}

impl Draft<'_> {
    /// Gives the file this content, unless it has changed since the draft read it.
    pub(super) fn replace(&self, content: &[u8]) -> Result<Replaced, FileError> {
        let failed = |source| FileError::at(self.path, source);
        let path = self.path.to_string();
        let Some(present) = &self.present else {
            return match self.create(content) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(FileError::Raced { path }),
                created => created.map(|()| Replaced::Only).map_err(failed),
            };
        };

        // The kernel would let root write to it, but the mode says what its owner meant.
        if present.stamp.permissions() & 0o222 == 0 {
            return Err(FileError::ReadOnly { path });
        }
        let (parent, name) = self.path.split();
        let parent = self.workspace.directory.descend(parent).map_err(failed)?;
        let (mut old, stamp) = match parent.open_file(name, OFlags::WRONLY) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return Err(FileError::ReadOnly { path });
            }
            opened => opened.map_err(failed)?,
        };
        if stamp != present.stamp {
            return Err(FileError::Raced { path });
        }
        let linked = old.metadata().map_err(failed)?.nlink() > 1;
        match swap_in(&parent, name, content, |new| copy_metadata(&old, new)) {
            Ok(()) if linked => Ok(Replaced::AndUnlinked),
            Ok(()) => Ok(Replaced::Only),
            Err(error) if !linked && cannot_swap(&error) => {
                overwrite(&mut old, content).map(|()| Replaced::Only).map_err(failed)
            }
            Err(error) => Err(failed(error)),
        }
    }

    fn create(&self, content: &[u8]) -> io::Result<()> {
        let umask = self.workspace.umask;
        let (parents, name) = self.path.split();
        let parent = self.workspace.directory.ensure_path(parents, 0o777 & !umask)?;
        if parent.stamp(name)?.is_some() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        swap_in(&parent, name, content, |new| set_permissions(new, 0o666 & !umask))
    }
}

/// Writes `content` to a temporary file, lets `prepare` set its metadata, and durably renames it to `name`.
fn swap_in(
    parent: &Directory,
    name: &OsStr,
    content: &[u8],
    prepare: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<()> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let (staged, mut file) = loop {
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        let temporary = OsString::from(format!(".grinta-{}-{number}.tmp", std::process::id()));
        match Staged::file(parent, &temporary) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => break created?,
        }
    };
    file.write_all(content)?;
    prepare(&file)?;

    // Unless the content is synced first, a power cut can leave the name on an empty file.
    file.sync_all()?;
    staged.install(name)?;
    parent.sync()
}

/// Gives `new` the owner, extended attributes and mode of `old`.
fn copy_metadata(old: &File, new: &File) -> io::Result<()> {
    let wanted = old.metadata()?;
    let created = new.metadata()?;
    if (wanted.uid(), wanted.gid()) != (created.uid(), created.gid()) {
        fchown(new, Some(wanted.uid()), Some(wanted.gid()))?;
    }
    copy_attributes(old, new);
    set_permissions(new, wanted.mode() & 0o7777)
}

/// Whether `error` means that the file can only be overwritten in place.
fn cannot_swap(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ResourceBusy)
}

fn overwrite(file: &mut File, content: &[u8]) -> io::Result<()> {
    file.write_all(content)?;
    file.set_len(content.len() as u64)?;
    file.sync_all()
}
