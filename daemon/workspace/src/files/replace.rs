//! Puts new content under a name, durably, so that a crash leaves the old content or the new.
//!
//! The exception is a file that cannot be replaced by an equal: it belongs to someone else, is a
//! mount point, or lies in a directory that is not writable. That one is overwritten in place.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::fs::{self, OFlags, XattrFlags};

use super::{Draft, FileError};
use crate::directory::{Directory, set_permissions};

/// The kernel's limit on one extended attribute, and on the list of their names.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

#[derive(PartialEq, Eq)]
pub(super) enum Replaced {
    Only,
    /// The file had other names. They may lie outside the workspace, in a package store say, so
    /// they are never written through.
    AndUnlinked,
}

impl Draft<'_> {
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

fn swap_in(
    parent: &Directory,
    name: &OsStr,
    content: &[u8],
    prepare: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<()> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let (temporary, mut file) = loop {
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        let temporary = OsString::from(format!(".grinta-{}-{number}.tmp", std::process::id()));
        match parent.create_file(&temporary) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => break (temporary, created?),
        }
    };
    let swapped = file
        .write_all(content)
        .and_then(|()| prepare(&file))
        // Unless the content is synced first, a power cut can leave the name on an empty file.
        .and_then(|()| file.sync_all())
        .and_then(|()| parent.rename(&temporary, name));
    if swapped.is_err() {
        let _ = parent.remove_file(&temporary);
    }
    swapped.and_then(|()| parent.sync())
}

fn copy_metadata(old: &File, new: &File) -> io::Result<()> {
    let (wanted, created) = (old.metadata()?, new.metadata()?);
    if (wanted.uid(), wanted.gid()) != (created.uid(), created.gid()) {
        fchown(new, Some(wanted.uid()), Some(wanted.gid()))?;
    }
    // ACLs and labels are attributes. Some cannot be set without privilege, and are let go.
    let mut names = vec![0; MAX_ATTRIBUTE_BYTES];
    let length = fs::flistxattr(old, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        let mut value = vec![0; MAX_ATTRIBUTE_BYTES];
        if let Ok(length) = fs::fgetxattr(old, name, &mut value[..]) {
            let _ = fs::fsetxattr(new, name, &value[..length], XattrFlags::empty());
        }
    }
    set_permissions(new, wanted.mode() & 0o7777)
}

fn cannot_swap(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ResourceBusy)
}

fn overwrite(file: &mut File, content: &[u8]) -> io::Result<()> {
    file.write_all(content)?;
    file.set_len(content.len() as u64)?;
    file.sync_all()
}
