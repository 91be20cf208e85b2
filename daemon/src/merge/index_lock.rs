//! Git's own lock on a checkout's index, held for a whole landing. It keeps the user's git out meanwhile.
//!
//! Invariant: the lock says whose it is from the moment that it exists. So a later daemon removes one that this session
//! left, and never one of the user's.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use runner_core::durable::sync_directory;

use super::changes::copy_index;
use crate::blocking;
use crate::deletion::remove_if_present;
use crate::error::{Error, Kind, Result};
use crate::id::SessionId;

/// Another git is given this long to let go of the lock. An editor that runs `git status` holds it for a moment.
const PATIENCE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(50);

/// One session's use of one checkout's `index.lock`, whether or not it holds it.
#[derive(Clone)]
pub(super) struct IndexLock {
    git_directory: PathBuf,
    /// What the lock holds when it is this session's. It is also the name of the draft.
    owner: String,
}

impl IndexLock {
    pub fn new(git_directory: &Path, session: &SessionId) -> Self {
        Self { git_directory: git_directory.to_owned(), owner: format!("grinta-merge-{session}") }
    }

    fn path(&self) -> PathBuf {
        self.git_directory.join("index.lock")
    }

    /// Returns the path of the copy of the index that git works on while the lock is held.
    pub fn draft(&self) -> PathBuf {
        self.git_directory.join(format!("{}.index", self.owner))
    }

    /// Takes the lock unless the session has it, and makes a fresh draft.
    pub async fn take(&self) -> Result<()> {
        let deadline = tokio::time::Instant::now() + PATIENCE;
        loop {
            let lock = self.clone();
            match blocking::run(move || lock.try_to_take()).await {
                Ok(()) => return Ok(()),
                Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                    return Err(Error::cannot_write(&self.path(), &error));
                }
                Err(_) if tokio::time::Instant::now() < deadline => tokio::time::sleep(RETRY).await,
                Err(_) => {
                    let message = format!("another git holds {}", self.path().display());
                    let hint = "let it finish, or delete that file if no git is running, and merge again";
                    return Err(Error::new(Kind::WrongState, message).hint(hint));
                }
            }
        }
    }

    fn try_to_take(&self) -> io::Result<()> {
        if !self.is_held() {
            // A link is made with its content in one step. A file system that has none gets a file.
            symlink(&self.owner, self.path())
                .or_else(|_| File::create_new(self.path())?.write_all(self.owner.as_bytes()))?;
        }
        self.remove_draft()?;
        copy_index(&self.git_directory.join("index"), &self.draft())
    }

    /// Whether the session holds the lock. This blocks.
    pub fn is_held(&self) -> bool {
        let owner = fs::read_link(self.path()).or_else(|_| fs::read_to_string(self.path()).map(PathBuf::from));
        owner.is_ok_and(|owner| owner == Path::new(&self.owner))
    }

    /// Makes the draft the index, if the session holds the lock and has a draft. Says whether it did. This blocks.
    pub fn publish_draft(&self) -> io::Result<bool> {
        if !self.is_held() || !self.draft().exists() {
            return Ok(false);
        }
        fs::rename(self.draft(), self.git_directory.join("index"))?;
        sync_directory(&self.git_directory)?;
        Ok(true)
    }

    /// Removes whatever the session has in the git directory. This blocks.
    pub fn release(&self) -> io::Result<()> {
        self.remove_draft()?;
        if self.is_held() {
            fs::remove_file(self.path())?;
            // Until the directory is synced, a power cut can bring the lock back.
            sync_directory(&self.git_directory)?;
        }
        Ok(())
    }

    fn remove_draft(&self) -> io::Result<()> {
        remove_if_present(&self.draft().with_extension("index.lock"))?;
        remove_if_present(&self.draft())
    }
}
