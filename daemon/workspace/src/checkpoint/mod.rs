//! Checkpoints of a workspace, and the way back to them.

mod changes;
mod companions;
mod coverage;
mod diff;
mod error;
mod flush;
#[cfg(test)]
mod forgeries;
mod garbage;
mod ledger;
mod manifest;
#[cfg(test)]
mod migration_tests;
mod pack;
mod reach;
mod repair;
mod restore;
mod retention;
mod scan;
mod store;
mod take;
mod tree;

pub use changes::{Change, ChangeKind, Tally};
pub use coverage::{Coverage, Covered};
pub use diff::FileDiff;
pub use error::StoreError;
pub use garbage::Health;
pub use ledger::{Claim, Rank};
pub use manifest::{SkipReason, Skipped};
pub use repair::{Fate, Finding, Reboot, Repair, Tear};
pub use restore::{Left, LeftReason, Plan, Restored, Target};
pub use retention::{Pruned, Retention};
pub(crate) use scan::Moment;
pub use scan::{Limits, Scan};
pub use store::{Checkpoint, CheckpointId, Store};

/// Receives how many files are done, and of how many. It is called often, from several threads.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);
