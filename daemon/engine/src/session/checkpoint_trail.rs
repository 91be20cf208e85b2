//! The checkpoints that the next one is measured against.
//!
//! Invariant: it holds a fixed number of them, however many the session has taken.

use serde::{Deserialize, Serialize};

use crate::Session;
use crate::event::Checkpoint;

/// Where a session stands among its checkpoints.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckpointTrail {
    /// How many checkpoints the session has taken.
    pub count: u64,
    /// The store's name for the newest checkpoint.
    pub latest: Option<String>,
    /// Whether the newest checkpoint was taken with no turn at work after it, so that what differs from it is not the
    /// session's doing.
    pub is_latest_at_rest: bool,
    /// The number of the checkpoint that the files have been put back to since the newest was taken.
    pub rewound_to: Option<u64>,
    /// Whether a merge of the base into the worktree has been begun since the newest was taken.
    pub has_met_base: bool,
    /// The turn of the newest checkpoint.
    latest_turn: u32,
    /// The store's name for the first checkpoint of that turn.
    first_of_turn: Option<String>,
}

impl CheckpointTrail {
    pub(crate) fn push(&mut self, checkpoint: &Checkpoint) {
        self.count = checkpoint.number;
        self.is_latest_at_rest = checkpoint.occasion.is_at_rest();
        self.rewound_to = None;
        self.has_met_base = false;
        self.latest = Some(checkpoint.snapshot.id.clone());
        if self.first_of(checkpoint.turn).is_none() {
            self.latest_turn = checkpoint.turn;
            self.first_of_turn = Some(checkpoint.snapshot.id.clone());
        }
    }

    fn first_of(&self, turn: u32) -> Option<&str> {
        self.first_of_turn.as_deref().filter(|_| self.latest_turn == turn)
    }
}

impl Session {
    /// Returns where the session stands among its checkpoints.
    pub fn checkpoints(&self) -> &CheckpointTrail {
        &self.checkpoints
    }

    /// Returns the latest turn's number, and the store's name for its first checkpoint if it has one.
    pub fn turn_baseline(&self) -> (u32, Option<&str>) {
        (self.turns, self.checkpoints.first_of(self.turns))
    }
}
