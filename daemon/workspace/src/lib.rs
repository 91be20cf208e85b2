//! Scoped file access, edits, checkpoints and restore. Every call blocks.
//!
//! # File tools
//!
//! A [`Workspace`] is a handle on a directory, and is cheap to open. A path from a model goes
//! through [`Workspace::resolve`], which follows its symlinks and refuses whatever leads outside.
//! Policy judges the resulting [`WorkspacePath`], and every operation then opens it one component
//! at a time without following links. So a link that is swapped in after the check is an error,
//! even one that stays inside the workspace.
//!
//! ```ignore
//! let workspace = Workspace::open(root, umask)?;
//! let path = workspace.resolve("src/main.rs")?;
//! let text = workspace.read(&path, LineRange { offset, limit }, &mask)?;
//! let text = workspace.grep("fn \\w+", &workspace.resolve(".")?, Some("*.rs"), &mask)?;
//! let text = workspace.glob("src/**/*.rs")?;
//!
//! let draft = workspace.draft(&path)?;
//! let content = unmask(content, &draft.present());
//! let proposal = draft.write(&content)?; // Or `draft.edit(Edit { .. }, &mask)`.
//! show(proposal.patch(&mask));
//! let summary = proposal.commit()?;
//! ```
//!
//! Results and [`FileError`]s are bounded text for a model. File content reaches them only through
//! the caller's [`Filter`], which sees a file whole, before any line is chosen or cut.
//!
//! # Checkpoints
//!
//! A [`Store`] holds one workspace's checkpoints for all its sessions, which share it behind a lock.
//! A [`CheckpointId`] is a hash of the content, so an unchanged workspace gives the same one again.
//! The store knows which session claims which, for [`Store::prune`]; numbers and labels are the
//! caller's.
//!
//! ```ignore
//! let mut store = Store::open(state_directory, root)?;
//! let start = store.take(Claim { owner, time, lifetime: None }, Scan::default())?.id;
//! let later = store.take_watched(claim, scan)?.id; // From its second call on, it costs what changed.
//! let tally = Tally::of(&store.changes(start, later)?);
//!
//! let plan = store.plan(owner, start, &[later], Scan::default())?; // A preview.
//! store.claim(Claim { owner, time, lifetime }, plan.present.id)?; // The way to undo it.
//! store.begin_restore(&plan, quarantine, note)?;
//! let restored = store.apply_restore(progress)?;
//! store.end_restore()?;
//! ```
//!
//! Between the first and the last of those three steps, [`Store::pending_restore`] gives the note,
//! after a crash too, and the caller goes on from the second.

mod checkpoint;
mod directory;
mod files;
mod patch;
mod rules;
mod scope;
mod search;
#[cfg(test)]
mod tests;

pub use checkpoint::{
    Change, ChangeKind, Checkpoint, CheckpointId, Claim, FileDiff, Health, Limits, Plan, Progress, Pruned, Restored,
    Retention, Scan, SkipReason, Skipped, Store, StoreError, Tally,
};
pub use files::{Draft, Edit, FileError, Filter, LineRange, MAX_TEXT_BYTES, Proposal};
pub use scope::{Workspace, WorkspacePath};
