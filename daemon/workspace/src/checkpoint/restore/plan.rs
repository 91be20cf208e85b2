//! Works out what a restore would do, and what it could not.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rustix::fs::FileType;

use crate::checkpoint::error::Result;
use crate::checkpoint::manifest::{Manifest, Node, SkipReason, Skipped, is_skipped};
use crate::checkpoint::pack::Kind;
use crate::checkpoint::tree::Tree;
use crate::checkpoint::{Change, Checkpoint, CheckpointId, Scan, Store};
use crate::directory::Stamp;

/// The clock that stamps files lags the precise one by up to this.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// What a restore would do.
#[derive(Debug)]
pub struct Plan {
    /// The workspace as it is now.
    pub present: Checkpoint,
    /// The state that the restore leads to.
    pub target: Checkpoint,
    /// From the present to the target, sorted by path.
    pub changes: Vec<Change>,
    /// What the target holds but cannot be put back, since what is there now could not be saved.
    pub blocked: Vec<Skipped>,
}

impl Store {
    /// Compares the workspace with `target`, and changes nothing in it.
    ///
    /// `later` are the checkpoints that `owner` took after `target`, oldest first. An ignored file
    /// that a file tool changed since goes back to the first version that they hold.
    pub fn plan(&mut self, owner: &str, target: CheckpointId, later: &[CheckpointId], scan: Scan) -> Result<Plan> {
        let mut manifest = Manifest::load(&self.pack, target.0)?;
        // A corrupt later checkpoint is no reason to refuse a sound earlier one.
        let edited = later.iter().filter_map(|id| Manifest::load(&self.pack, id.0).ok()).flat_map(|later| later.extras);
        for (path, node) in edited {
            if !manifest.extras.contains_key(&path) && is_skipped(&manifest.in_tree(&self.pack, path.as_ref())?) {
                manifest.extras.insert(path, node);
            }
        }
        let target = CheckpointId(self.pack.append(|batch| batch.encode(Kind::Manifest, &manifest))?);
        let mut also = self.carried_extras(owner);
        also.extend(manifest.extras.into_keys().map(PathBuf::from));

        // An ignore rule added since must not hide what the target holds.
        let mut unignored = BTreeSet::new();
        loop {
            let present = self.walk(None, Scan { also: &also, ..scan }, &unignored)?;
            let comparison = self.compare(present.id, target)?;
            let known = unignored.len();
            let ignored = comparison.hidden.iter().filter(|hidden| hidden.reason == SkipReason::Ignored);
            unignored.extend(ignored.map(|hidden| PathBuf::from(&hidden.path)));
            if unignored.len() == known {
                let target = self.describe(target)?;
                return Ok(Plan { present, target, changes: comparison.changes, blocked: comparison.hidden });
            }
        }
    }

    /// What `target`, which was taken at `time`, skipped, and is now gone or a file that was written
    /// since. No restore can undo that. The most surprising come first.
    pub fn beyond_undoing(&self, target: CheckpointId, time: SystemTime) -> Result<Vec<Skipped>> {
        let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().saturating_sub(CLOCK_TICK);
        let is_rewritten =
            |now: Stamp| now.kind() == FileType::RegularFile && i128::from(now.changed_ns) >= since.as_nanos() as i128;
        let manifest = Manifest::load(&self.pack, target.0)?;
        let (mut pending, mut lost) = (vec![(PathBuf::new(), manifest.tree)], Vec::new());
        while let Some((directory, tree)) = pending.pop() {
            for (name, node) in Tree::load(&self.pack, tree, &directory)?.entries(&self.pack, &directory)? {
                let path = directory.join(name);
                match node {
                    Node::Directory { tree, .. } => pending.push((path, tree)),
                    Node::File { .. } | Node::Symlink { .. } | Node::Skipped(SkipReason::Special) => {}
                    Node::Skipped(reason) => {
                        let is_held = manifest.extras.contains_key(path.as_os_str());
                        if !is_held && Stamp::at(&self.root.join(&path)).is_none_or(is_rewritten) {
                            lost.push(Skipped { reason, path: path.into() });
                        }
                    }
                }
            }
        }
        lost.sort_unstable();
        Ok(lost)
    }
}
