//! Scoped file access, edits, checkpoints and restore. Every call blocks.
//!
//! # File tools
//!
//! A [`Workspace`] is a handle on a directory, and is cheap to open. A path from a model goes
//! through [`Workspace::resolve`], which follows its symlinks and refuses whatever leads outside.
//! Policy judges the resulting [`WorkspacePath`], and every operation then opens it one component
//! at a time without following links. So a link that is swapped in after the check is an error,
//! even one that stays inside the workspace. [`Workspace::also_reading`] opens some paths outside, for reading alone.
//!
//! ```
//! use grinta_workspace::{LineRange, Workspace};
//!
//! let root = tempfile::tempdir()?;
//! let workspace = Workspace::open(root.path(), 0o022)?;
//! let mask = |text: &str| text.replace("hunter2", "[masked]");
//!
//! let path = workspace.resolve("config/app.toml")?;
//! workspace.draft(&path)?.write("password = hunter2\n")?.commit()?;
//! assert_eq!(workspace.read(&path, LineRange::default(), &mask)?.text, "     1\tpassword = [masked]\n");
//! assert!(workspace.resolve("../elsewhere").is_err());
//! # Ok::<(), Box<dyn std::error::Error>>(())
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
//! [`Store::plan`] says what a restore would do and what it would leave, and writes nothing. A restore has four steps:
//! [`Store::prepare_restore`], [`Store::begin_restore`], [`Store::apply_restore`] and [`Store::end_restore`]. Between
//! the second and the last, [`Store::pending_restore`] reports it, after a crash too, and the caller goes on by applying
//! it again or by taking it back.

#![warn(missing_docs)]

mod checkpoint;
mod directory;
mod files;
mod git;
mod linux;
mod outside;
mod patch;
mod patterns;
mod pool;
mod rules;
mod scope;
mod search;
mod staged;
#[cfg(test)]
mod tests;

pub use checkpoint::{
    Change, ChangeKind, Checkpoint, CheckpointId, Claim, Coverage, Covered, Fate, FileDiff, Finding, Health, Left,
    LeftReason, Limits, Plan, Progress, Pruned, Rank, Reboot, Repair, Restored, Retention, Scan, SkipReason, Skipped,
    Store, StoreError, Tally, Target, Tear,
};
pub use files::{
    Draft, Edit, Excerpt, FileError, FilePatch, Filter, Hunk, LineRange, MAX_TEXT_BYTES, PatchOperation, Proposal,
    Version, commit_all, parse_patch,
};
pub use git::{GitOperation, GitRefs, linked_git_directory};
pub use outside::Outside;
pub use scope::{Workspace, WorkspacePath};
pub use search::{GrepOutput, GrepQuery, Inventory, IsCancelled};
