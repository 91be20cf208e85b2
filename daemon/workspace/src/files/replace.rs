//! Puts new content under a name, durably, so that a crash leaves the old content or the new.
//!
//! The exception is a file that cannot be replaced by an equal: it belongs to someone else, is a
//! mount point, or lies in a directory that is not writable. That one is overwritten in place.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::fs::{Access, AtFlags, OFlags, accessat};

use super::{FileError, Proposal};
use crate::directory::{Directory, set_permissions};
use crate::linux::copy_attributes;
use crate::staged::Staged;

/// The place of a file that is about to change, which has been found as its draft read it.
pub(super) struct Target<'a> {
    proposal: &'a Proposal<'a>,
    parent: Directory,
    /// The present file, open for writing. This is `None` for a new one.
    old: Option<File>,
}

/// The one thing that is left to do to a [`Target`].
pub(super) enum Step<'a> {
    /// The new content is on disk under a temporary name.
    Rename(Staged<'a>, &'a [u8]),
    Overwrite(&'a [u8]),
    Delete,
}

impl<'a> Target<'a> {
    /// Checks that the file has not changed and may be written. For a new file, this creates its directories.
    pub fn open(proposal: &'a Proposal) -> Result<Self, FileError> {
        let draft = &proposal.draft;
        let failed = |source| FileError::at(&draft.path, source);
        let path = draft.path.to_string();
        let (parents, name) = draft.path.split();

        let Some(present) = &draft.present else {
            let permissions = 0o777 & !draft.workspace.umask;
            let parent = draft.workspace.directory.ensure_path(parents, permissions).map_err(failed)?;
            return match parent.stamp(name).map_err(failed)? {
                Some(_) => Err(FileError::Raced { path }),
                None => Ok(Self { proposal, parent, old: None }),
            };
        };

        // The kernel would let root write to it, but the mode says what its owner meant.
        if present.stamp.permissions() & 0o222 == 0 {
            return Err(FileError::ReadOnly { path });
        }
        let parent = draft.workspace.parent_of(&draft.path)?;
        let (old, stamp) = match parent.open_file(name, OFlags::WRONLY) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(FileError::ReadOnly { path }),
            opened => opened.map_err(failed)?,
        };
        if stamp != present.stamp {
            return Err(FileError::Raced { path });
        }
        Ok(Self { proposal, parent, old: Some(old) })
    }

    /// Does all that can be done without changing the file.
    pub fn stage(&self) -> Result<Step<'_>, FileError> {
        let Some(content) = &self.proposal.after else {
            let may_delete = accessat(&self.parent, ".", Access::WRITE_OK, AtFlags::empty());
            return may_delete.map(|()| Step::Delete).map_err(|errno| self.failed(errno.into()));
        };
        match self.write_beside(content) {
            Ok(staged) => Ok(Step::Rename(staged, content)),
            Err(error) if self.can_overwrite_after(&error) => Ok(Step::Overwrite(content)),
            Err(error) => Err(self.failed(error)),
        }
    }

    /// Changes the file, durably, and says what happened.
    pub fn install(&self, step: Step) -> Result<String, FileError> {
        let (_, name) = self.proposal.draft.path.split();
        let installed = match step {
            Step::Rename(staged, content) => match staged.install(name) {
                Ok(()) => self.parent.sync(),
                Err(error) if self.can_overwrite_after(&error) => self.overwrite(content),
                Err(error) => Err(error),
            },
            Step::Overwrite(content) => self.overwrite(content),
            Step::Delete => self.parent.remove_file(name).and_then(|()| self.parent.sync()),
        };
        installed.map_err(|error| self.failed(error))?;

        let mut summary = self.proposal.summary.clone();
        if self.has_other_names() {
            summary += " It was a hard link; its other names keep the old content.";
        }
        Ok(summary)
    }

    /// Writes `content` to a temporary file in the same directory, with the metadata that the file is to have.
    fn write_beside(&self, content: &[u8]) -> io::Result<Staged<'_>> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let (staged, mut file) = loop {
            let number = NEXT.fetch_add(1, Ordering::Relaxed);
            let temporary = OsString::from(format!(".grinta-{}-{number}.tmp", std::process::id()));
            match Staged::file(&self.parent, &temporary) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                created => break created?,
            }
        };
        file.write_all(content)?;

        let default_permissions = 0o666 & !self.proposal.draft.workspace.umask;
        match &self.old {
            Some(old) => copy_metadata(old, &file)?,
            None => set_permissions(&file, self.proposal.permissions.unwrap_or(default_permissions))?,
        }
        // Unless the content is synced first, a power cut can leave the name on an empty file.
        file.sync_all()?;
        Ok(staged)
    }

    /// Whether the file is a hard link. Its other names may lie outside the workspace, in a package store say, so
    /// it is never written in place.
    fn has_other_names(&self) -> bool {
        self.proposal.draft.present.as_ref().is_some_and(|present| present.stamp.links > 1)
    }

    /// Whether `error` means that the file cannot be replaced, and it may be written in place instead.
    fn can_overwrite_after(&self, error: &io::Error) -> bool {
        let cannot_replace = matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ResourceBusy);
        cannot_replace && self.old.is_some() && !self.has_other_names()
    }

    fn overwrite(&self, content: &[u8]) -> io::Result<()> {
        let mut file = self.old.as_ref().expect("only an existing file is overwritten");
        file.write_all(content)?;
        file.set_len(content.len() as u64)?;
        file.sync_all()
    }

    fn failed(&self, source: io::Error) -> FileError {
        FileError::at(&self.proposal.draft.path, source)
    }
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
