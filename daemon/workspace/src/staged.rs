//! Write, then rename: the one way in which this crate puts new content under a name in a workspace.
//!
//! The name holds the old entry or the whole new one at every moment, and a failure leaves no temporary file behind.
//! All paths are relative to a directory's handle, so no symlink can redirect the write.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;

use crate::directory::Directory;

/// A file or symlink under a temporary name. Dropping it removes it, unless it has been installed.
pub(crate) struct Staged<'a> {
    parent: &'a Directory,
    temporary: OsString,
    is_installed: bool,
}

impl<'a> Staged<'a> {
    /// Creates an empty file that only its owner can read, and opens it for writing. `temporary` must be free.
    pub fn file(parent: &'a Directory, temporary: &OsStr) -> io::Result<(Self, File)> {
        let file = parent.create_file(temporary)?;
        Ok((Self { parent, temporary: temporary.to_owned(), is_installed: false }, file))
    }

    /// Creates a symlink to `target`. `temporary` must be free.
    pub fn symlink(parent: &'a Directory, temporary: &OsStr, target: &OsStr) -> io::Result<Self> {
        rustix::fs::symlinkat(target, parent, temporary)?;
        Ok(Self { parent, temporary: temporary.to_owned(), is_installed: false })
    }

    /// Renames it to `name`, in place of whatever is there. Syncing the file and the directory is the caller's job.
    pub fn install(mut self, name: &OsStr) -> io::Result<()> {
        self.parent.rename(&self.temporary, name)?;
        self.is_installed = true;
        Ok(())
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        if !self.is_installed {
            let _ = self.parent.remove_file(&self.temporary);
        }
    }
}
