//! Why a checkpoint or a restore failed.

use std::io;
use std::path::{Path, PathBuf};

/// Why a checkpoint or a restore failed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum StoreError {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("the workspace {} cannot be read: {source}", root.display())]
    NoWorkspace { root: PathBuf, source: io::Error },
    #[error("{} has none of the session's files, as if its disk were not mounted", .0.display())]
    Vacant(PathBuf),
    #[error("{} is damaged, or was written by a newer version; move it aside to start a new store", .0.display())]
    Format(PathBuf),
    #[error("the disk that holds {} is nearly full; free some space", .0.display())]
    DiskLow(PathBuf),
    #[error(
        "the files that would be moved aside need {} MiB in {}, and only {} MiB are free there",
        needed_bytes.div_ceil(1 << 20),
        quarantine.display(),
        free_bytes >> 20
    )]
    QuarantineTooSmall { quarantine: PathBuf, needed_bytes: u64, free_bytes: u64 },
    #[error("the workspace's top directory has more than {0} entries; work in a smaller directory")]
    TooManyFiles(u64),
    #[error("the saved copy of {} is missing or corrupt", name(.0))]
    Corrupt(PathBuf),
    #[error("it was taking long, and the turn was told to end")]
    Abandoned,
    #[error("an earlier restore has not been completed")]
    RestorePending,
}

impl StoreError {
    /// Whether a disk is full, or too nearly so.
    pub fn is_lack_of_room(&self) -> bool {
        match self {
            Self::Io { source, .. } => {
                matches!(source.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
            }
            Self::DiskLow(_) | Self::QuarantineTooSmall { .. } => true,
            _ => false,
        }
    }
}

/// Names the holder of a corrupt object. The empty path stands for a checkpoint's own record.
fn name(path: &Path) -> String {
    if path.as_os_str().is_empty() { "the checkpoint's file list".into() } else { path.display().to_string() }
}

pub(super) type Result<T> = std::result::Result<T, StoreError>;

/// Adds the path that an I/O error concerns.
pub(super) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| StoreError::Io { path: path.to_owned(), source })
    }
}
