//! Checkpoints of a workspace, and the way back to them.

mod changes;
mod diff;
mod error;
#[cfg(test)]
mod forgeries;
mod ledger;
mod manifest;
mod pack;
mod pool;
mod reach;
mod restore;
mod retention;
mod scan;
mod store;
mod take;
mod tree;

pub use changes::{Change, ChangeKind, Tally};
pub use diff::FileDiff;
pub use error::StoreError;
pub use ledger::Claim;
pub use manifest::{SkipReason, Skipped};
pub use restore::{Plan, Restored};
pub use retention::{Health, Pruned, Retention};
pub use scan::{Limits, Scan};
pub use store::{Checkpoint, CheckpointId, Store};

/// Receives how many files are done, and of how many. It is called often, from several threads.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);
