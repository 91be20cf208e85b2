//! A session's checkpoints, read from its journal. The journal has their numbers and order; the store has neither.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use grinta_engine::event::{Checkpoint, Occasion, Snapshot};
use grinta_engine::{Event, Timestamp};
use grinta_policy::text::first_chars;
use grinta_workspace::{CheckpointId, Store};
use serde::{Deserialize, Serialize};

use super::Recorder;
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
    pub checkpoints: Vec<Listed>,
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

/// One checkpoint of a [`Catalogue`].
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "Row", try_from = "Row")]
pub struct Listed {
    pub event: Checkpoint,
    pub time: Timestamp,
    pub id: CheckpointId,
    /// The checkpoint that the files were rewound to right after this one, if they were.
    pub rewound_to: Option<CheckpointId>,
}

/// A [`Listed`] as a snapshot holds it. There may be thousands, so it has no field names and its id only once.
#[derive(Serialize, Deserialize)]
struct Row(u64, u32, Occasion, String, u64, Snapshot, Timestamp, Option<CheckpointId>);

impl From<Listed> for Row {
    fn from(Listed { event, time, rewound_to, id: _ }: Listed) -> Self {
        let Checkpoint { number, turn, occasion, label, conversation_seq, snapshot } = event;
        Self(number, turn, occasion, label, conversation_seq, snapshot, time, rewound_to)
    }
}

impl TryFrom<Row> for Listed {
    type Error = <CheckpointId as FromStr>::Err;

    fn try_from(row: Row) -> std::result::Result<Self, Self::Error> {
        let Row(number, turn, occasion, label, conversation_seq, snapshot, time, rewound_to) = row;
        let id = snapshot.id.parse()?;
        let event = Checkpoint { number, turn, occasion, label, conversation_seq, snapshot };
        Ok(Self { event, time, id, rewound_to })
    }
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
            checkpoints: Vec::new(),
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
    pub fn find(&self, name: &str) -> Result<&Listed> {
        let number = match name {
            "start" | "" => Some(1),
            "turn" => self.start_of_latest_turn(),
            _ => name.parse().ok(),
        };
        self.checkpoints.iter().find(|listed| Some(listed.event.number) == number).ok_or_else(|| {
            let name = first_chars(name, QUOTED_NAME_CHARS);
            let failure = self.first_failure.as_ref().filter(|_| self.checkpoints.is_empty());
            let why = failure.map(|failure| format!(", since none could be taken: {failure}")).unwrap_or_default();
            self.not_found(format!("session {} has no checkpoint {name:?}{why}", self.session))
        })
    }

    fn start_of_latest_turn(&self) -> Option<u64> {
        let turn = self.checkpoints.last()?.event.turn;
        self.checkpoints.iter().find(|listed| listed.event.turn == turn).map(|listed| listed.event.number)
    }

    /// Says that `start` is not the start, if the first attempt at a checkpoint failed.
    pub fn late_start(&self) -> Option<String> {
        let failure = self.first_failure.as_ref()?;
        let Some(Listed { event, .. }) = self.checkpoints.first() else {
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
        self.checkpoints.last().map_or(1, |newest| newest.event.number + 1)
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
        let is_at_rest = |listed: &Listed| matches!(listed.event.occasion, Occasion::TurnEnd | Occasion::BeforeRewind);

        let pauses = checkpoints.iter().zip(successors).filter(|(from, _)| is_at_rest(from));
        let changes = pauses.filter_map(|(from, to)| store.changes(from.rewound_to.unwrap_or(from.id), to).ok());
        changes.flatten().map(|change| change.path).collect()
    }

    /// The checkpoints from `number` on.
    fn from(&self, number: u64) -> &[Listed] {
        &self.checkpoints[self.checkpoints.partition_point(|listed| listed.event.number < number)..]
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
                    self.checkpoints.push(Listed { event, time, id, rewound_to: None });
                }
            }
            Event::CheckpointFailed { message, .. } if self.checkpoints.is_empty() => {
                self.first_failure.get_or_insert(message);
            }
            Event::Rewound(rewind) if rewind.files => {
                let target = self.from(rewind.checkpoint).first().map(|target| target.id);
                if let Some(newest) = self.checkpoints.last_mut() {
                    newest.rewound_to = target;
                }
            }
            _ => {}
        }
    }

    fn save(&mut self) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(self)
    }

    fn restore(&mut self, body: &[u8]) -> serde_json::Result<()> {
        *self = serde_json::from_slice(body)?;
        Ok(())
    }
}
