//! Noticing that the state directory has been deleted or moved while the daemon runs.
//!
//! A new daemon can then start at the same path, and would know nothing of this one's leases. So this one must stop.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A daemon keeps these from its start to its end. The directory has been emptied once all of them are gone.
const LASTING_NAMES: [&str; 2] = ["lock", "process-lineage"];

/// The state directory as it was when the daemon took its lock.
#[derive(Clone)]
pub struct StateDirectory {
    path: PathBuf,
    device: u64,
    inode: u64,
    /// Those of [`LASTING_NAMES`] that were there. A full disk may have refused them.
    lasting: Vec<PathBuf>,
}

impl StateDirectory {
    pub fn note(path: &Path) -> io::Result<Self> {
        let found = fs::metadata(path)?;
        let lasting = LASTING_NAMES.iter().map(|name| path.join(name)).filter(|path| path.exists()).collect();
        Ok(Self { path: path.to_owned(), device: found.dev(), inode: found.ino(), lasting })
    }

    /// Whether its path now leads to another directory, or to none. This blocks.
    pub fn is_replaced(&self) -> bool {
        match fs::metadata(&self.path) {
            Ok(found) => found.dev() != self.device || found.ino() != self.inode,
            Err(error) => error.kind() == ErrorKind::NotFound,
        }
    }

    /// Whether it has been replaced or emptied. This blocks.
    pub fn is_lost(&self) -> bool {
        let is_gone = |path: &PathBuf| path.try_exists().is_ok_and(|exists| !exists);
        self.is_replaced() || !self.lasting.is_empty() && self.lasting.iter().all(is_gone)
    }
}
