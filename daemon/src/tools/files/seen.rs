//! Which version of each file the model has read or written, so that it never replaces a whole file that has changed since.
//!
//! The record is a file of JSON lines beside the journal, since the user may save while no daemon runs. Paths are
//! hashed there, as they may hold secrets. It is not synced: a line that a power cut loses only skips one check.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Mutex;

use grinta_workspace::{Draft, Excerpt, LineRange, Proposal, Version, WorkspacePath};
use serde::{Deserialize, Serialize};

use super::Place;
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
    /// How many lines it has read from the top with no gap, while it has read only a part.
    #[serde(default)]
    lines_read: usize,
    /// Whether the part that it has not read may hold a change that something else made since it knew the file.
    #[serde(default)]
    hides_change: bool,
}

/// One line of the record. The last one for a path holds.
#[derive(Serialize, Deserialize)]
struct Line {
    v: u32,
    path: Version,
    sighting: Sighting,
}

impl Sighting {
    /// Describes a file of which the model knows all that it needs to.
    fn whole(read: Version) -> Self {
        Self { read, changed: None, is_partial: false, lines_read: 0, hides_change: false }
    }

    fn accounts_for(&self, version: Version) -> bool {
        self.read == version || self.changed == Some(version)
    }
}

impl SeenFiles {
    /// Notes that the model asked for `range` of a file, and was shown `excerpt`.
    pub(super) fn note_read(&self, context: &ToolContext, path: &WorkspacePath, range: LineRange, excerpt: &Excerpt) {
        let lines = range.offset.unwrap_or(1)..=excerpt.last_line;
        self.note_lines(context, path, excerpt.version, &lines, excerpt.has_more);
    }

    /// Notes that a command which shows the file at `path`, if that is one, gave the model `output`.
    pub(in crate::tools) fn note_shown(&self, context: &ToolContext, path: &str, output: &str) {
        let Ok(place) = Place::in_workspace(context, path) else { return };
        let Ok(draft) = place.workspace.draft(&place.path) else { return };
        let Some(version) = draft.version() else { return };

        let text = draft.present();
        // Each line may have gained a number, and lost the blank space at its end.
        let is_whole = text.split_whitespace().map(str::len).sum::<usize>() <= output.len() && {
            let after_line = |rest: &str, line: &str| rest.find(line).map(|start| start + line.len());
            let masked = context.secrets.mask(&text);
            masked.lines().try_fold(0, |done, line| Some(done + after_line(&output[done..], line.trim())?)).is_some()
        };
        self.note_lines(context, &place.path, version, &(0..=0), !is_whole);
    }

    /// Notes that the model was shown the `lines` of this version of a file, after which there may be more.
    fn note_lines(
        &self,
        context: &ToolContext,
        path: &WorkspacePath,
        version: Version,
        lines: &RangeInclusive<usize>,
        has_more: bool,
    ) {
        let mut sighting = match self.get(context, path) {
            Some(earlier) if earlier.accounts_for(version) => Sighting { read: version, changed: None, ..earlier },
            earlier => Sighting { is_partial: true, hides_change: earlier.is_some(), ..Sighting::whole(version) },
        };
        if sighting.is_partial && *lines.start() <= sighting.lines_read + 1 {
            sighting.lines_read = sighting.lines_read.max(*lines.end());
            if !has_more {
                sighting = Sighting::whole(version);
            }
        }
        self.set(context, path, sighting);
    }

    /// Notes a change that the model has made. One to a file that had changed unseen leaves that change unseen.
    pub(super) fn note_change(&self, context: &ToolContext, proposal: &Proposal) {
        let draft = proposal.draft();
        let sighting = match self.get(context, draft.path()).zip(draft.version()) {
            Some((earlier, before)) if earlier.accounts_for(before) => {
                Some(Sighting { changed: proposal.version(), ..earlier })
            }
            Some(_) => None,
            None => proposal.version().map(Sighting::whole),
        };
        if let Some(sighting) = sighting {
            self.set(context, draft.path(), sighting);
        }
    }

    /// Fails if the model has read or written the file, and something else has changed it since.
    pub(super) fn check_unchanged(&self, context: &ToolContext, draft: &Draft) -> Result<(), ToolError> {
        if let Some(sighting) = self.get(context, draft.path())
            && draft.version().is_some_and(|present| sighting.hides_change || !sighting.accounts_for(present))
        {
            return Err(format!(
                "Error: {} has changed since you read it, perhaps by the user's hand, so nothing was written. Read all \
                 of it again from the top, and keep those changes in yours.",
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
