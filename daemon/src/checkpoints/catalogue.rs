//! A session's checkpoints, read from its journal.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use grinta_engine::event::{Checkpoint, Occasion};
use grinta_engine::{Event, Timestamp};
use grinta_workspace::{CheckpointId, Store};

use super::Recorder;
use crate::blocking;
use crate::error::{Error, Kind, Result};
use crate::journal::Reader;

/// The journal is read in pieces of about this size.
const READ_BYTES: u64 = 1 << 20;

/// Oldest first, with those that retention has dropped.
pub struct Catalogue {
    session: String,
    pub checkpoints: Vec<Listed>,
}

#[derive(Clone)]
pub struct Listed {
    pub event: Checkpoint,
    pub time: Timestamp,
    pub id: CheckpointId,
    /// What a rewind that followed it left in the workspace.
    pub rewound_to: Option<CheckpointId>,
}

impl Recorder {
    /// Reads the list of the session's checkpoints from its journal.
    pub async fn catalogue(&self) -> Result<Catalogue> {
        let session = self.reporter.session().to_owned();
        let journal = self.store.layout.journal(&session);
        let len = self.reporter.entry().view().await?.len;
        let checkpoints = blocking::run(move || read(&journal, len)).await.map_err(|error| {
            Error::new(Kind::Unreadable, format!("cannot read the journal of session {session}: {error}"))
        })?;
        Ok(Catalogue { session: session.to_string(), checkpoints })
    }
}

impl Catalogue {
    /// `name` is a number or `start`.
    pub fn find(&self, name: &str) -> Result<Listed> {
        let number = if ["start", ""].contains(&name) { Some(1) } else { name.parse().ok() };
        self.checkpoints.iter().find(|listed| Some(listed.event.number) == number).cloned().ok_or_else(|| {
            let name: String = name.chars().take(40).collect();
            self.not_found(format!("session {} has no checkpoint {name:?}", self.session))
        })
    }

    pub fn require_held(&self, store: &Store, listed: &Listed) -> Result<()> {
        if store.holds(&self.session, listed.id) {
            return Ok(());
        }
        Err(self.not_found(format!("checkpoint {} has been dropped by retention", listed.event.number)))
    }

    fn not_found(&self, message: String) -> Error {
        Error::new(Kind::NotFound, message).hint(format!("list them with `grinta checkpoints {}`", self.session))
    }

    fn since(&self, listed: &Listed) -> &[Listed] {
        &self.checkpoints[self.checkpoints.partition_point(|other| other.event.number < listed.event.number)..]
    }

    /// The different checkpoints after `listed` that `store` still has.
    pub fn later(&self, store: &Store, listed: &Listed) -> Vec<CheckpointId> {
        let mut later: Vec<_> = self.since(listed).iter().skip(1).map(|later| later.id).collect();
        later.dedup();
        later.retain(|&id| store.holds(&self.session, id));
        later
    }

    /// What changed while no turn ran, from `listed` to `present`, as far as the store still knows.
    pub fn edited_between_turns(&self, store: &Store, listed: &Listed, present: CheckpointId) -> BTreeSet<PathBuf> {
        let since = self.since(listed);
        let next = since.iter().skip(1).map(|next| next.id).chain([present]);
        let is_at_rest = |listed: &Listed| matches!(listed.event.occasion, Occasion::TurnEnd | Occasion::BeforeRewind);
        let gaps = since.iter().zip(next).filter(|(from, _)| is_at_rest(from));
        let changes = gaps.filter_map(|(from, to)| store.changes(from.rewound_to.unwrap_or(from.id), to).ok());
        changes.flatten().map(|change| change.path).collect()
    }
}

fn read(journal: &Path, len: u64) -> io::Result<Vec<Listed>> {
    let mut reader = Reader::open(journal, 1, len)?;
    let mut checkpoints: Vec<Listed> = Vec::new();
    loop {
        let records = reader.read(len, READ_BYTES)?;
        if records.is_empty() {
            return Ok(checkpoints);
        }
        for record in records {
            match record.event {
                Event::CheckpointTaken(event) => {
                    let id = event.snapshot.id.parse().map_err(io::Error::other)?;
                    checkpoints.push(Listed { event, time: record.time, id, rewound_to: None });
                }
                Event::Rewound(rewind) if rewind.files => {
                    let target = checkpoints.iter().find(|listed| listed.event.number == rewind.checkpoint);
                    if let (Some(target), Some(last)) = (target.map(|target| target.id), checkpoints.last_mut()) {
                        last.rewound_to = Some(target);
                    }
                }
                _ => {}
            }
        }
    }
}
