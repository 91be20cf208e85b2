//! Puts the workspace back as a checkpoint has it.
//!
//! The journal names two checkpoints, the present and the target, and so the whole list of changes.
//! How far a restore got is read from the workspace itself, where each change is either made or not.
//! A count in the journal could be ahead of the files after a power cut.

mod apply;
mod plan;
mod quarantine;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use runner_core::crash::{self, Point};
use serde::{Deserialize, Serialize};

pub use self::plan::Plan;
use super::error::{At, Result, StoreError};
use super::manifest::Node;
use super::{Change, CheckpointId, Progress, Store};
use crate::directory::Directory;

pub(super) const JOURNAL: &str = "restore";
pub(super) const JOURNAL_DRAFT: &str = "restore.tmp";
const JOURNAL_MAGIC: &[u8] = b"grinta restore 1\n";

/// What a completed restore has to report.
#[derive(Debug, Default)]
pub struct Restored {
    /// Where files were moved to, if any were.
    pub quarantine: Option<PathBuf>,
    /// Paths that were left as they are, for lack of permission, say.
    pub failed: Vec<(PathBuf, io::Error)>,
}

#[derive(Serialize, Deserialize)]
struct Journal {
    present: CheckpointId,
    target: CheckpointId,
    quarantine: OsString,
    note: String,
}

impl Store {
    /// Checks every object that the plan and its undoing need, then commits to it. Extra files will
    /// go to the directory `quarantine`, which is created if there are any.
    pub fn begin_restore(&mut self, plan: &Plan, quarantine: &Path, note: &str) -> Result<()> {
        if self.journal()?.is_some() {
            return Err(StoreError::RestorePending);
        }
        self.compare(plan.present.id, plan.target.id)?;
        for Change { path, before, after } in &plan.changes {
            for node in [before, after] {
                if let Some(Node::File { content, .. }) = node {
                    content.stream(&self.pack, path, |_| Ok(()))?;
                }
            }
        }
        let journal = Journal {
            present: plan.present.id,
            target: plan.target.id,
            quarantine: quarantine.into(),
            note: note.into(),
        };
        let bytes = postcard::to_extend(&journal, JOURNAL_MAGIC.to_vec()).expect("a journal is plain data");
        let (draft, path) = (self.directory.join(JOURNAL_DRAFT), self.directory.join(JOURNAL));
        File::create(&draft).and_then(|mut file| file.write_all(&bytes).and_then(|()| file.sync_data())).at(&draft)?;
        fs::rename(&draft, &path).at(&path)?;
        self.sync_directory()?;
        crash::point(Point::RestoreBegun);
        Ok(())
    }

    /// The note of a restore that was begun and not ended.
    pub fn pending_restore(&self) -> Result<Option<String>> {
        Ok(self.journal()?.map(|journal| journal.note))
    }

    /// Makes whichever changes of the pending restore are not made yet, durably. After an error,
    /// such as a full disk, it is still pending.
    pub fn apply_restore(&self, progress: Progress) -> Result<Restored> {
        let Some(journal) = self.journal()? else { return Ok(Restored::default()) };
        let changes = self.changes(journal.present, journal.target)?;
        let restored = apply::run(self, journal.quarantine.as_ref(), &changes, progress)?;
        crash::point(Point::RestoreApplied);
        Ok(restored)
    }

    /// Forgets the pending restore, durably.
    pub fn end_restore(&mut self) -> Result<()> {
        let path = self.directory.join(JOURNAL);
        fs::remove_file(&path).at(&path)?;
        // If a power cut brought the journal back, it would undo later work.
        self.sync_directory()
    }

    /// The checkpoints that a pending restore needs.
    pub(super) fn restoring(&self) -> Result<Vec<CheckpointId>> {
        Ok(self.journal()?.into_iter().flat_map(|journal| [journal.present, journal.target]).collect())
    }

    fn journal(&self) -> Result<Option<Journal>> {
        let path = self.directory.join(JOURNAL);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.at(&path)?,
        };
        let journal = bytes.strip_prefix(JOURNAL_MAGIC).and_then(|body| postcard::from_bytes(body).ok());
        journal.map(Some).ok_or(StoreError::Format(path))
    }

    fn sync_directory(&self) -> Result<()> {
        Directory::open(&self.directory).and_then(|directory| directory.sync()).at(&self.directory)
    }
}
