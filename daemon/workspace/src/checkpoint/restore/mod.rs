//! Puts the workspace back as a checkpoint has it.
//!
//! Invariant: a restore destroys nothing. Every file that it replaces or removes goes to its quarantine, and every path
//! that it will not make exact is named in its plan before anything changes.

mod access;
mod apply;
mod in_use;
mod journal;
mod left;
mod plan;
mod probe;
mod quarantine;
mod room;
mod take_back;
mod withhold;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use runner_core::crash::{self, Point};

use self::apply::{Direction, Restorer};
use self::journal::Journal;
pub(super) use self::journal::{JOURNAL, JOURNAL_DRAFT};
pub use self::left::{Left, LeftReason};
pub use self::plan::{Plan, Target};
pub(super) use self::probe::Probe;
use super::error::{At, Result, StoreError};
use super::manifest::Node;
use super::reach::Reach;
use super::{Change, Progress, Store};
use crate::directory::Directory;

/// What a completed restore has to report.
#[derive(Debug, Default)]
pub struct Restored {
    /// Where files were moved to, if any were.
    pub quarantine: Option<PathBuf>,
    /// The paths that could not be changed after all, each with the error.
    pub failed: Vec<(PathBuf, io::Error)>,
}

impl Store {
    /// Checks every object that a plan from [`Self::prepare_restore`] and its undoing need, then commits to the plan.
    /// The directory `quarantine` is created if a file must go there. `note` is for whoever completes the restore.
    pub fn begin_restore(&mut self, plan: &Plan, quarantine: &Path, note: &str) -> Result<()> {
        if self.journal()?.is_some() {
            return Err(StoreError::RestorePending);
        }
        for Change { path, before, after } in &plan.changes {
            for node in [before, after] {
                if let Some(Node::File { content, .. }) = node {
                    content.stream(&self.pack, path, |_| Ok(()))?;
                }
            }
        }

        let mut changes = [&plan.changes[..], &plan.closed].concat();
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        let source = plan.source.clone();
        self.write_journal(Journal { changes, quarantine: quarantine.to_owned(), source, note: note.to_owned() })?;
        crash::point(Point::RestoreBegun);
        Ok(())
    }

    /// Returns the note of a restore that was begun and not ended.
    pub fn pending_restore(&self) -> Result<Option<String>> {
        Ok(self.journal()?.map(|journal| journal.note))
    }

    /// Makes whichever changes of the pending restore are not made yet, durably. After an error, such as a full disk,
    /// it is still pending.
    pub fn apply_restore(&self, progress: Progress) -> Result<Restored> {
        let Some(Journal { changes, quarantine, source, .. }) = self.journal()? else { return Ok(Restored::default()) };
        self.require_room_in_workspace(&changes, &quarantine)?;

        let restorer = Restorer::new(self, Direction::Forward, &quarantine, source.as_deref())?;
        let mut restored = restorer.run(&changes, progress)?;
        if !restored.failed.is_empty() {
            self.take_back_families(&changes, &quarantine, source.as_deref(), &mut restored.failed)?;
        }
        crash::point(Point::RestoreApplied);
        Ok(restored)
    }

    /// Makes `changes` durably, with no journal. What they replace goes to `quarantine`.
    pub(super) fn apply_changes(&self, changes: &[Change], quarantine: &Path, progress: Progress) -> Result<Restored> {
        Restorer::new(self, Direction::Forward, quarantine, None)?.run(changes, progress)
    }

    /// Forgets the pending restore, durably.
    pub fn end_restore(&mut self) -> Result<()> {
        let path = self.directory.join(JOURNAL);
        fs::remove_file(&path).at(&path)?;
        // If a power cut brought the journal back, it would undo later work.
        Directory::open(&self.directory).and_then(|directory| directory.sync()).at(&self.directory)
    }

    /// Visits the files that a pending restore, or taking it back, may still need.
    pub(super) fn reach_pending_restore(&self, reach: &mut Reach) -> Result<()> {
        for Change { path, before, after } in self.journal()?.into_iter().flat_map(|journal| journal.changes) {
            for node in [before, after].iter().flatten().filter(|node| node.tree().is_none()) {
                reach.node(node, &path)?;
            }
        }
        Ok(())
    }
}
