//! The file that says which restore is under way.
//!
//! It lists the changes, and not how far they have got. That is read from the workspace itself, where each change is
//! either made or not: a count in the journal could be ahead of the files after a power cut.

use std::ffi::OsString;
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use runner_core::durable::Replacement;
use serde::{Deserialize, Serialize};

use crate::checkpoint::error::{At, Result, StoreError};
use crate::checkpoint::manifest::Node;
use crate::checkpoint::{Change, CheckpointId, Store};

pub(crate) const JOURNAL: &str = "restore";
pub(crate) const JOURNAL_DRAFT: &str = "restore.tmp";
const MAGIC: &[u8] = b"grinta restore 2\n";
const MAGIC_1: &[u8] = b"grinta restore 1\n";

/// A restore that has begun.
pub(super) struct Journal {
    /// The changes from the present to the target, sorted by path.
    pub changes: Vec<Change>,
    /// Where the files that are replaced or removed go.
    pub quarantine: PathBuf,
    /// The earlier quarantine that holds the target's unsaved files.
    pub source: Option<PathBuf>,
    pub note: String,
}

/// The stored form of a [`Journal`]. Paths are `OsString`s, since serde refuses a `PathBuf` that is not UTF-8.
#[derive(Serialize, Deserialize)]
struct Stored {
    changes: Vec<(OsString, Option<Node>, Option<Node>)>,
    quarantine: OsString,
    source: Option<OsString>,
    note: String,
}

/// The stored form of version 1, whose changes are all that differs between two checkpoints.
#[derive(Deserialize)]
struct Stored1 {
    present: CheckpointId,
    target: CheckpointId,
    quarantine: OsString,
    note: String,
}

impl Store {
    /// Reads the journal, if there is one.
    pub(super) fn journal(&self) -> Result<Option<Journal>> {
        let path = self.directory.join(JOURNAL);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.at(&path)?,
        };
        if let Some(old) = bytes.strip_prefix(MAGIC_1).and_then(|body| postcard::from_bytes::<Stored1>(body).ok()) {
            let changes = self.changes(old.present, old.target)?;
            return Ok(Some(Journal { changes, quarantine: old.quarantine.into(), source: None, note: old.note }));
        }

        let stored = bytes.strip_prefix(MAGIC).and_then(|body| postcard::from_bytes(body).ok());
        let Stored { changes, quarantine, source, note } = stored.ok_or(StoreError::Format(path))?;
        let changes = changes.into_iter().map(|(path, before, after)| Change { path: path.into(), before, after });
        Ok(Some(Journal {
            changes: changes.collect(),
            quarantine: quarantine.into(),
            source: source.map(Into::into),
            note,
        }))
    }

    /// Writes the journal, durably.
    pub(super) fn write_journal(&self, Journal { changes, quarantine, source, note }: Journal) -> Result<()> {
        let changes = changes.into_iter().map(|change| (change.path.into(), change.before, change.after)).collect();
        let stored = Stored { changes, quarantine: quarantine.into(), source: source.map(Into::into), note };
        let bytes = postcard::to_extend(&stored, MAGIC.to_vec()).expect("a journal is plain data");

        let path = self.directory.join(JOURNAL);
        let mut replacement = Replacement::through(self.directory.join(JOURNAL_DRAFT), &path).at(&path)?;
        replacement.file().write_all(&bytes).at(&path)?;
        replacement.commit().at(&path)
    }
}
