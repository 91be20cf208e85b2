//! Which version of each file the model has read, so that it never replaces a whole file that has changed since.
//!
//! The record is a file of JSON lines beside the journal, since the user may save while no daemon runs. Paths are
//! hashed there, as they may hold secrets. It is not synced: a line that a power cut loses only skips one check.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Mutex;

use grinta_workspace::{Draft, Excerpt, LineRange, Proposal, Version, WorkspacePath};
use serde::{Deserialize, Serialize};

use crate::lock;
use crate::tools::{ToolContext, ToolError};

/// A line of any other format is passed over.
const FORMAT: u32 = 1;

/// What one session's model knows of the files that it has read. Every method may block.
#[derive(Default)]
pub struct SeenFiles {
    /// The sightings by the hash of their path. This is `None` until the record has been loaded.
    known: Mutex<Option<HashMap<Version, Sighting>>>,
}

/// What the model knows of one file.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Sighting {
    /// The file's content when the model last read it.
    read: Version,
    /// The content that the model's own changes have made of that.
    changed: Option<Version>,
    /// Whether the model has read only part of the file, and has not been warned of that.
    is_partial: bool,
}

/// One line of the record. The last one for a path holds.
#[derive(Serialize, Deserialize)]
struct Line {
    v: u32,
    path: Version,
    sighting: Sighting,
}

impl Sighting {
    fn accounts_for(&self, version: Version) -> bool {
        self.read == version || self.changed == Some(version)
    }
}

impl SeenFiles {
    /// Notes that the model asked for `range` of a file, and was shown `excerpt`.
    pub(super) fn note_read(&self, context: &ToolContext, path: &WorkspacePath, range: LineRange, excerpt: &Excerpt) {
        let earlier = self.get(context, path).filter(|earlier| earlier.accounts_for(excerpt.version));
        let is_partial = match earlier {
            Some(earlier) => earlier.is_partial && excerpt.has_more,
            None => excerpt.has_more || range.offset.is_some_and(|offset| offset > 1),
        };
        self.set(context, path, Sighting { read: excerpt.version, changed: None, is_partial });
    }

    /// Notes a change that the model has made. One to a file that had changed unseen leaves that change unseen.
    pub(super) fn note_change(&self, context: &ToolContext, proposal: &Proposal) {
        let draft = proposal.draft();
        if let Some(sighting) = self.get(context, draft.path())
            && draft.version().is_none_or(|before| sighting.accounts_for(before))
        {
            self.set(context, draft.path(), Sighting { changed: proposal.version(), ..sighting });
        }
    }

    /// Fails if the model has read the file, and something else has changed it since.
    pub(super) fn check_unchanged(&self, context: &ToolContext, draft: &Draft) -> Result<(), ToolError> {
        if let Some(sighting) = self.get(context, draft.path())
            && draft.version().is_some_and(|present| !sighting.accounts_for(present))
        {
            return Err(format!(
                "Error: {} has changed since you read it, perhaps by the user's hand, so nothing was written. Read it \
                 again, and keep those changes in yours.",
                draft.path()
            ));
        }
        Ok(())
    }

    /// Fails once if the model has read only part of the file, in case it took that part for the whole.
    pub(super) fn check_read_to_end(&self, context: &ToolContext, draft: &Draft) -> Result<(), ToolError> {
        let partial = self.get(context, draft.path()).filter(|sighting| sighting.is_partial);
        let Some(sighting) = partial.filter(|_| draft.version().is_some()) else { return Ok(()) };

        self.set(context, draft.path(), Sighting { is_partial: false, ..sighting });
        Err(format!(
            "Error: you have read only part of {}, and this would replace all of it, so nothing was written. If the \
             rest is meant to go, make the same call again.",
            draft.path()
        ))
    }

    fn get(&self, context: &ToolContext, path: &WorkspacePath) -> Option<Sighting> {
        lock(&self.known).get_or_insert_with(|| load(context)).get(&key(path)).copied()
    }

    fn set(&self, context: &ToolContext, path: &WorkspacePath, sighting: Sighting) {
        let mut known = lock(&self.known);
        if known.get_or_insert_with(|| load(context)).insert(key(path), sighting) == Some(sighting) {
            return;
        }

        // The line feed comes first, so that a line which a crash cut short does not spoil the next.
        let line = serde_json::to_string(&Line { v: FORMAT, path: key(path), sighting }).expect("a line is plain data");
        let file = File::options().create(true).append(true).open(record(context));
        if let Err(error) = file.and_then(|mut file| file.write_all(format!("\n{line}").as_bytes())) {
            tracing::warn!(%error, "which files the model has read will not outlive this daemon");
        }
    }
}

fn key(path: &WorkspacePath) -> Version {
    Version::of(path.as_path().as_os_str().as_bytes())
}

fn record(context: &ToolContext) -> PathBuf {
    context.layout.session(context.reporter.session()).join("seen-files.jsonl")
}

fn load(context: &ToolContext) -> HashMap<Version, Sighting> {
    let bytes = fs::read(record(context)).unwrap_or_default();
    let lines = bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Line>(line).ok());
    lines.filter(|line| line.v == FORMAT).map(|line| (line.path, line.sighting)).collect()
}
