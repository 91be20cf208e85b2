//! Makes a turn's files durable before the turn is said to have ended.
//!
//! Nothing looks at the workspace of a session at rest after a reboot, so what it wrote must be on disk by then.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rayon::prelude::*;

use super::error::{At, Result};
use super::restore::Probe;
use super::{Checkpoint, CheckpointId, SkipReason, Store};
use crate::directory::Directory;
use crate::linux;
use crate::pool::Pool;

/// Past this many files, one sync of the whole file system is quicker than a sync of each.
const MAX_FILES_SYNCED_SINGLY: usize = 1000;
/// Past this many entries in the directories that checkpoints skip, they are taken to have been written.
const MAX_PROBED_ENTRIES: usize = 10_000;

impl Store {
    /// Syncs what a turn has written. `first` is its first checkpoint unless that failed, and `last` has just been taken
    /// by a walk.
    ///
    /// The whole file system is synced only where that is needed, since it waits for every program's writes.
    pub fn flush_workspace(&self, first: Option<CheckpointId>, last: CheckpointId, began: SystemTime) -> Result<()> {
        let root = self.open_root()?;
        let known = first.and_then(|first| self.written_paths(&root, first, last, began));
        let Some(paths) = known.filter(|paths| paths.len() <= MAX_FILES_SYNCED_SINGLY) else {
            return linux::sync_file_system(&root).at(&self.root);
        };
        if paths.is_empty() {
            return Ok(());
        }

        let parents: BTreeSet<&Path> = paths.iter().filter_map(|path| path.parent()).collect();
        let sync_parent = |path: &&Path| root.descend(path).map_or(Ok(()), |parent| parent.sync()).at(path);
        let sync_path = |path: &PathBuf| sync_file(&root, path).at(path);

        // Syncs that wait side by side share the file system's commits.
        Pool::default().run(|| {
            paths.par_iter().try_for_each(sync_path)?;
            parents.par_iter().try_for_each(sync_parent)
        })
    }

    /// Lists the paths that have been written, or returns `None` if they are not all known.
    fn written_paths(
        &self,
        root: &Directory,
        first: CheckpointId,
        last: CheckpointId,
        began: SystemTime,
    ) -> Option<BTreeSet<PathBuf>> {
        let end = self.describe(last).ok()?;
        // By default git syncs neither a commit's objects nor its branch, and no checkpoint holds them.
        if self.describe(first).ok()?.git_head != end.git_head || may_have_unseen_writes(root, &self.root, &end, began)
        {
            return None;
        }

        let changed = self.changes(first, last).ok()?.into_iter().map(|change| change.path);
        // A file that was written again with the same bytes is no change, and a cut would still empty it.
        Some(changed.chain(self.stamps.cache().changed_since(began)).collect())
    }
}

/// Says whether something that `checkpoint` skips, such as an ignored directory, may have been written since `began`.
fn may_have_unseen_writes(root: &Directory, path: &Path, checkpoint: &Checkpoint, began: SystemTime) -> bool {
    if checkpoint.skipped_count > checkpoint.skipped.len() as u64 {
        return true;
    }
    let mut probe = Probe::new(root, path, began, MAX_PROBED_ENTRIES);
    let mut users_paths = checkpoint
        .skipped
        .iter()
        .filter(|skipped| !matches!(skipped.reason, SkipReason::OwnState | SkipReason::Worktrees));
    users_paths.any(|skipped| probe.has_changed(skipped.path.as_ref()) != Some(false))
}

/// What is gone, or is no regular file, is made durable by the sync of its directory.
fn sync_file(root: &Directory, path: &Path) -> io::Result<()> {
    root.file_at(path).map_or(Ok(()), |(file, _)| file.sync_all())
}
