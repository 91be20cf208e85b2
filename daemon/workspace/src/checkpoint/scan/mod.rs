//! Turns the workspace as it is now into objects: a survey decides what to hold, and a saver stores
//! it. Nothing in the workspace is written.

mod cache;
mod cut;
mod listing;
mod save;
mod stamps;
mod survey;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

pub(super) use self::cache::Cache;
pub(crate) use self::cache::Moment;
pub(super) use self::listing::is_worktrees;
pub(super) use self::save::Saver;
pub(super) use self::stamps::Stamps;
pub(super) use self::survey::{Survey, Surveyor};
pub(super) use self::watch::Watch;
use super::error::{Result, StoreError};
use super::{Progress, SkipReason};

/// Every path that a checkpoint skips, with the reason.
pub(super) type Skips = BTreeMap<PathBuf, SkipReason>;

/// How the scan before a restore departs from an ordinary one, so that it sees all that the restore's target holds.
#[derive(Default)]
pub(super) struct Exceptions {
    /// The paths to save in spite of ignore rules, and of the limits on a whole checkpoint.
    pub held: BTreeSet<PathBuf>,
    /// The true permission bits of the paths that have been made readable for the scan.
    pub permissions: BTreeMap<PathBuf, u32>,
}

/// How much one checkpoint may hold. What lies past a limit is skipped and named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The size of the largest file that is saved.
    pub file_bytes: u64,
    /// The size of the largest ignored file that is saved outside the ignored directories, such as `.env`.
    pub ignored_file_bytes: u64,
    /// The most entries that are saved. Directories and symlinks count too.
    pub files: u64,
    /// The most bytes that are saved, before compression.
    pub total_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { file_bytes: 100 << 20, ignored_file_bytes: 1 << 20, files: 500_000, total_bytes: 2 << 30 }
    }
}

/// How to look at the workspace.
#[derive(Clone, Copy)]
pub struct Scan<'a> {
    /// How much the checkpoint may hold.
    pub limits: Limits,
    /// The resolved paths of files to save even if they are ignored, and to look at even with no event.
    pub also: &'a [PathBuf],
    /// Receives the count of files read so far.
    pub progress: Progress<'a>,
    /// Is called often. Once it returns true, the scan fails with [`StoreError::Abandoned`].
    pub is_abandoned: &'a (dyn Fn() -> bool + Sync),
}

impl Default for Scan<'_> {
    fn default() -> Self {
        Self { limits: Limits::default(), also: &[], progress: &|_, _| {}, is_abandoned: &|| false }
    }
}

impl Scan<'_> {
    /// Fails if the caller has abandoned the scan.
    fn require_wanted(&self) -> Result<()> {
        if (self.is_abandoned)() { Err(StoreError::Abandoned) } else { Ok(()) }
    }
}
