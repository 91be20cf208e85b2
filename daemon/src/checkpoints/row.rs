//! One checkpoint of a session, and the line of text in which a catalogue keeps it.
//!
//! A long session has thousands and is asked about few, so a line is decoded only when it is wanted.

use grinta_engine::Timestamp;
use grinta_engine::event::{Checkpoint, Occasion, Snapshot};
use grinta_workspace::CheckpointId;

/// One checkpoint of a [`Catalogue`](super::Catalogue).
#[derive(Clone)]
pub struct Listed {
    pub event: Checkpoint,
    pub time: Timestamp,
    pub id: CheckpointId,
    /// The checkpoint that the files were rewound to right after this one, if they were.
    pub rewound_to: Option<CheckpointId>,
}

/// A [`Listed`], encoded.
pub(super) struct Row {
    pub id: CheckpointId,
    /// The id, a space, and the [`Fields`] as JSON.
    line: Box<str>,
}

/// The number, turn, occasion, label, `conversation_seq`, snapshot without its id, time and `rewound_to`.
type Fields = (u64, u32, Occasion, String, u64, Snapshot, Timestamp, Option<CheckpointId>);

impl Row {
    pub fn new(Listed { event, time, id, rewound_to }: Listed) -> Self {
        let Checkpoint { number, turn, occasion, label, conversation_seq, snapshot } = event;
        let snapshot = Snapshot { id: String::new(), ..snapshot };
        let fields: Fields = (number, turn, occasion, label, conversation_seq, snapshot, time, rewound_to);
        let json = serde_json::to_string(&fields).expect("a checkpoint is plain data");
        Self { id, line: format!("{id} {json}").into() }
    }

    /// Takes back a [`Self::line`] that this build made.
    pub fn from_line(line: &str) -> Option<Self> {
        Some(Self { id: line.split_once(' ')?.0.parse().ok()?, line: line.into() })
    }

    pub fn line(&self) -> &str {
        &self.line
    }

    pub fn decode(&self) -> Listed {
        let (id, json) = self.line.split_once(' ').expect("a line has two parts");
        let fields: Fields = serde_json::from_str(json).expect("this build encoded the line");
        let (number, turn, occasion, label, conversation_seq, snapshot, time, rewound_to) = fields;
        let snapshot = Snapshot { id: id.to_owned(), ..snapshot };
        let event = Checkpoint { number, turn, occasion, label, conversation_seq, snapshot };
        Listed { event, time, id: self.id, rewound_to }
    }
}
