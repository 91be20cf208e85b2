//! Replaces a file whole: the new content goes into a draft beside it, which is then renamed over it.
//!
//! Invariant: whenever a process dies, the path holds all of the old content or all of the new. Only the
//! synced forms promise that across a power cut too. A new file is readable by its owner alone.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// Replaces the file at `path` with `content`, and returns once that would outlive a power cut.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut replacement = Replacement::create(path)?;
    replacement.file().write_all(content)?;
    replacement.commit()
}

/// Like [`replace`] with no sync, for a cache or for a file that means nothing after a reboot.
pub fn replace_unsynced(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut replacement = Replacement::create(path)?;
    replacement.file().write_all(content)?;
    replacement.commit_unsynced()
}

/// Makes the names in a directory durable. Until then, a power cut can undo a creation, a rename or a removal.
pub fn sync_directory(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// The next content of a file, while it is being written. Dropping it uncommitted removes the draft.
#[derive(Debug)]
pub struct Replacement {
    file: File,
    /// Where the draft is, until it has been renamed.
    draft: Option<PathBuf>,
    path: PathBuf,
}

impl Replacement {
    /// Begins to replace `path`, through a draft with a random name, so that several writers may race.
    pub fn create(path: &Path) -> io::Result<Self> {
        Self::through(path.with_added_extension(format!("{:016x}.new", crate::random())), path)
    }

    /// Begins to replace `path`, through a draft with a fixed name. The caller must be the only writer, and
    /// in return a draft that a crash left behind is overwritten instead of piling up.
    pub fn through(draft: PathBuf, path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        Ok(Self { file, draft: Some(draft), path: path.to_owned() })
    }

    /// Returns the draft, open for reading and writing.
    pub fn file(&mut self) -> &mut File {
        &mut self.file
    }

    /// Puts the draft in the file's place, and returns once that would outlive a power cut.
    pub fn commit(mut self) -> io::Result<()> {
        self.file.sync_all()?;
        self.rename()?;
        let parent = self.path.parent().filter(|parent| !parent.as_os_str().is_empty());
        sync_directory(parent.unwrap_or(Path::new(".")))
    }

    /// Puts the draft in the file's place with no sync. After a power cut the file may be old or empty.
    pub fn commit_unsynced(mut self) -> io::Result<()> {
        self.rename()
    }

    fn rename(&mut self) -> io::Result<()> {
        if let Some(draft) = &self.draft {
            fs::rename(draft, &self.path)?;
        }
        self.draft = None;
        Ok(())
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        if let Some(draft) = &self.draft {
            let _ = fs::remove_file(draft);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_committed_draft_changes_the_file_and_none_is_left_behind() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("file");
        replace(&path, b"old").unwrap();

        let mut abandoned = Replacement::create(&path).unwrap();
        abandoned.file().write_all(b"half").unwrap();
        drop(abandoned);
        assert_eq!(fs::read(&path).unwrap(), b"old");

        replace_unsynced(&path, b"new").unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
    }
}
