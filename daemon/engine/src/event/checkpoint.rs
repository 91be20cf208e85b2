//! What the journal says of checkpoints and rewinds.

use serde::{Deserialize, Serialize};

use crate::CallId;
use crate::conversation::Message;

/// Why a checkpoint is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    /// A turn begins.
    TurnStart,
    /// The call with this number is about to run, and may write.
    Before(CallId),
    /// A turn ends.
    TurnEnd,
    /// A rewind is about to change the workspace, and must itself be undoable.
    BeforeRewind,
    /// The check is about to run.
    BeforeCheck,
}

impl Occasion {
    /// Whether no turn is at work after such a checkpoint, so that what then changes is not the session's doing.
    pub fn is_at_rest(self) -> bool {
        matches!(self, Self::TurnEnd | Self::BeforeRewind)
    }
}

/// A saved state of the workspace, and its place in the session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The checkpoint's number within the session, from 1.
    pub number: u64,
    /// The number of the latest turn when it was taken.
    pub turn: u32,
    /// Why it was taken.
    pub occasion: Occasion,
    /// The occasion in words, such as "before edit_file src/main.rs".
    pub label: String,
    /// The sequence number of the last event in the conversation that belongs to it.
    pub conversation_seq: u64,
    /// What the checkpoint store made.
    pub snapshot: Snapshot,
}

/// What the checkpoint store made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The snapshot's name in the store.
    pub id: String,
    /// How many files differ from the session's checkpoint before.
    pub changed: u64,
    /// How many files differ from the turn's first checkpoint. Only a turn's last checkpoint has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_in_turn: Option<u64>,
    /// At a turn's end, what the turn changed. At its start, what changed while no turn ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<crate::FileChanges>,
}

/// A return to a checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rewind {
    /// The checkpoint's number.
    pub checkpoint: u64,
    /// Whether the files were put back.
    pub files: bool,
    /// The sequence number of the last event that the rewound conversation knows of.
    pub to_seq: u64,
    /// The conversation as it was, if it was put back. It is held whole, since compaction may have
    /// dropped it from memory.
    pub conversation: Option<Vec<Message>>,
}
