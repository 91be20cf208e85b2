//! Says in brief which files a command, a turn or a person has changed.
//!
//! Invariant: this is only ever told, so where it cannot be found out nothing is said and no work fails.

use std::sync::Arc;

use grinta_engine::{FileChange, FileChangeKind, FileChanges};
use grinta_workspace::{Change, ChangeKind, CheckpointId, Store};

use super::{Baselines, Recorder};

/// This many files are named, and the rest are counted.
const NAMED_FILES: usize = 20;

impl Recorder {
    /// Finds what differs from the session's newest checkpoint.
    pub async fn changes_since(self: &Arc<Self>, baselines: Baselines) -> Option<FileChanges> {
        self.after_call(baselines, move |recorder, store, now| recorder.changes_between(store, baselines.latest, now))
            .await
    }

    /// Returns the checkpoint that the files were at when the session last came to rest, if that is known.
    pub(super) async fn last_rest(&self, baselines: Baselines) -> Option<CheckpointId> {
        match baselines.rewound_to {
            Some(number) => Some(self.catalogue().await.ok()?.numbered(number)?.id),
            None => baselines.latest.filter(|_| baselines.is_latest_at_rest),
        }
    }

    /// Returns the files that differ between two checkpoints, if any do.
    pub(super) fn changes_between(
        &self,
        store: &Store,
        from: Option<CheckpointId>,
        to: CheckpointId,
    ) -> Option<FileChanges> {
        let mut changes = store.changes(from?, to).ok()?;
        changes.retain(|change| !change.is_directory());
        let files: Vec<_> = changes.iter().take(NAMED_FILES).map(|change| self.describe(store, change)).collect();
        (!files.is_empty()).then_some(FileChanges { files, total: changes.len() as u64 })
    }

    fn describe(&self, store: &Store, change: &Change) -> FileChange {
        let diff = store.diff(change, None).ok().filter(|diff| !diff.binary);
        FileChange {
            path: self.secrets.mask(&change.path.to_string_lossy()),
            kind: match change.kind() {
                ChangeKind::Added => FileChangeKind::Added,
                ChangeKind::Modified => FileChangeKind::Modified,
                ChangeKind::Deleted => FileChangeKind::Deleted,
            },
            lines: diff.map(|diff| (diff.added, diff.removed)),
        }
    }
}
