//! A session's checkpoints, read from its journal. The journal has their numbers and order; the store has neither.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use grinta_engine::Event;
use grinta_policy::text::first_chars;
use grinta_workspace::{CheckpointId, Store};
use serde::de::Error as _;
use serde::{Deserialize, Serialize};

use super::row::Row;
use super::{Listed, Recorder};
use crate::blocking;
use crate::error::{Error, Kind, Result};
use crate::id::SessionId;
use crate::journal::{self, Digest, Record};

/// An error quotes this much of a name that is not a checkpoint's.
const QUOTED_NAME_CHARS: usize = 40;
/// A longer prompt is cut in the list of checkpoints.
const PROMPT_CHARS: usize = 200;

/// Every checkpoint that a session has taken.
#[derive(Serialize, Deserialize)]
pub struct Catalogue {
    session: String,
    /// The checkpoints, oldest first. Those that retention has dropped are among them.
    #[serde(skip)]
    rows: Vec<Row>,
    /// Why the session's first attempt at a checkpoint failed, if it did.
    first_failure: Option<String>,
    /// The latest message or command that no turn has taken yet.
    next_prompt: Option<Prompt>,
    /// The number of each turn that was no retry, and what it began with.
    prompts: Vec<(u32, Prompt)>,
}

/// The message or the user's command that a turn began with.
#[derive(Clone, Serialize, Deserialize)]
pub struct Prompt {
    /// The `seq` of the event that holds all of it.
    pub seq: u64,
    /// Its start. A command has a `!` before it.
    pub start: String,
}

impl Recorder {
    /// Reads the list of the session's checkpoints from its journal.
    pub async fn catalogue(&self) -> Result<Arc<Catalogue>> {
        let session = self.reporter.session();
        let path = self.store.layout.journal(session);
        let last_seq = self.reporter.entry().view().await?.seq;
        let mut catalogue = Catalogue::empty(session);
        let read = move || journal::read_up_to(&path, last_seq, &mut catalogue).map(|_| Arc::new(catalogue));
        blocking::run(read).await.map_err(|error| {
            Error::new(Kind::Unreadable, format!("cannot read the journal of session {session}: {error}"))
        })
    }
}

impl Catalogue {
    pub fn empty(session: &SessionId) -> Self {
        Self {
            session: session.to_string(),
            rows: Vec::new(),
            first_failure: None,
            next_prompt: None,
            prompts: Vec::new(),
        }
    }

    /// Returns what a turn began with. A turn that was a retry has nothing.
    pub fn prompt_of(&self, turn: u32) -> Option<&Prompt> {
        let position = self.prompts.binary_search_by_key(&turn, |(turn, _)| *turn).ok()?;
        Some(&self.prompts[position].1)
    }

    /// Finds the checkpoint that a user names by its number, by `start`, or by `turn` for the start of the latest turn.
    pub fn find(&self, name: &str) -> Result<Listed> {
        let found = match name {
            "start" | "" => self.numbered(1),
            "turn" => self.start_of_latest_turn(),
            _ => name.parse().ok().and_then(|number| self.numbered(number)),
        };
        found.ok_or_else(|| {
            let name = first_chars(name, QUOTED_NAME_CHARS);
            let failure = self.first_failure.as_ref().filter(|_| self.rows.is_empty());
            let why = failure.map(|failure| format!(", since none could be taken: {failure}")).unwrap_or_default();
            self.not_found(format!("session {} has no checkpoint {name:?}{why}", self.session))
        })
    }

    pub(super) fn numbered(&self, number: u64) -> Option<Listed> {
        self.from(number).first().map(Row::decode).filter(|listed| listed.event.number == number)
    }

    pub fn newest(&self) -> Option<Listed> {
        self.rows.last().map(Row::decode)
    }

    fn start_of_latest_turn(&self) -> Option<Listed> {
        let turn = self.newest()?.event.turn;
        self.rows.get(self.rows.partition_point(|row| row.decode().event.turn < turn)).map(Row::decode)
    }

    /// Lists the checkpoints whose ids are `held`, oldest first. Past `most`, it gives the first and the newest.
    pub fn among(&self, held: &HashSet<CheckpointId>, most: usize) -> Vec<Listed> {
        let mut rows: Vec<_> = self.rows.iter().filter(|row| held.contains(&row.id)).collect();
        if rows.len() > most {
            rows.drain(1..=rows.len() - most);
        }
        rows.into_iter().map(Row::decode).collect()
    }

    /// Says that `start` is not the start, if the first attempt at a checkpoint failed.
    pub fn late_start(&self) -> Option<String> {
        let failure = self.first_failure.as_ref()?;
        let Some(Listed { event, .. }) = self.rows.first().map(Row::decode) else {
            return Some(format!("the session's first checkpoint failed, and it has none: {failure}"));
        };
        Some(format!(
            "`start` is not the start of the session: its first checkpoint failed ({failure}). Checkpoint 1 is from turn \
             {}, {}, and what changed before it can be neither shown nor undone",
            event.turn, event.label
        ))
    }

    /// The number that the session's next checkpoint will have.
    pub fn next_number(&self) -> u64 {
        self.newest().map_or(1, |newest| newest.event.number + 1)
    }

    /// Makes the error for a checkpoint that the store no longer has.
    pub(super) fn dropped(&self, number: u64) -> Error {
        self.not_found(format!("checkpoint {number} has been dropped by retention"))
    }

    /// Lists the ids of the checkpoints after `number`, oldest first.
    pub(super) fn ids_after(&self, number: u64) -> Vec<CheckpointId> {
        self.from(number + 1).iter().map(|later| later.id).collect()
    }

    /// Finds what changed while no turn ran, from checkpoint `number` to `present`, as far as the store still knows.
    pub(super) fn edited_between_turns(&self, store: &Store, number: u64, present: CheckpointId) -> BTreeSet<PathBuf> {
        let checkpoints = self.from(number);
        let successors = checkpoints.iter().skip(1).map(|next| next.id).chain([present]);

        let pauses =
            checkpoints.iter().map(Row::decode).zip(successors).filter(|(from, _)| from.event.occasion.is_at_rest());
        let changes = pauses.filter_map(|(from, to)| store.changes(from.rewound_to.unwrap_or(from.id), to).ok());
        changes.flatten().map(|change| change.path).collect()
    }

    /// The checkpoints from `number` on.
    fn from(&self, number: u64) -> &[Row] {
        &self.rows[self.rows.partition_point(|row| row.decode().event.number < number)..]
    }

    fn not_found(&self, message: String) -> Error {
        Error::new(Kind::NotFound, message).hint(format!("list them with `grinta checkpoints {}`", self.session))
    }
}

impl Digest for Catalogue {
    fn name(&self) -> &'static str {
        "checkpoints"
    }

    fn apply(&mut self, Record { seq, time, event }: Record) {
        let prompt = |text: &str| Some(Prompt { seq, start: first_chars(text.trim_start(), PROMPT_CHARS).to_owned() });
        match event {
            Event::MessageQueued { text, .. } => self.next_prompt = prompt(&text),
            Event::CommandQueued { command, .. } => self.next_prompt = prompt(&format!("!{command}")),
            Event::MessageDelivered { id } | Event::MessageWithdrawn { id } => {
                self.next_prompt.take_if(|prompt| prompt.seq == id);
            }
            Event::TurnStarted { turn } => self.prompts.extend(self.next_prompt.take().map(|prompt| (turn, prompt))),

            Event::CheckpointTaken(event) => {
                // No store holds a checkpoint whose name is not an id.
                if let Ok(id) = event.snapshot.id.parse() {
                    self.rows.push(Row::new(Listed { event, time, id, rewound_to: None }));
                }
            }
            Event::CheckpointFailed { message, .. } if self.rows.is_empty() => {
                self.first_failure.get_or_insert(message);
            }
            Event::Rewound(rewind) if rewind.files => {
                let rewound_to = self.numbered(rewind.checkpoint).map(|target| target.id);
                if let Some(newest) = self.rows.last_mut() {
                    *newest = Row::new(Listed { rewound_to, ..newest.decode() });
                }
            }
            _ => {}
        }
    }

    /// The body is a line of JSON, and then a line for each row.
    fn save(&mut self) -> serde_json::Result<Vec<u8>> {
        let mut body = serde_json::to_vec(self)?;
        for row in &self.rows {
            body.push(b'\n');
            body.extend_from_slice(row.line().as_bytes());
        }
        Ok(body)
    }

    fn restore(&mut self, body: &[u8]) -> serde_json::Result<()> {
        let mut lines = str::from_utf8(body).map_err(serde_json::Error::custom)?.split('\n');
        let rest = serde_json::from_slice(lines.next().unwrap_or_default().as_bytes())?;
        let rows = lines.map(Row::from_line).collect::<Option<_>>();
        *self = Self { rows: rows.ok_or_else(|| serde_json::Error::custom("a row has no id"))?, ..rest };
        Ok(())
    }
}
