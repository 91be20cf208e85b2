//! The checkpoints that the next one is measured against.

use crate::Session;
use crate::event::Checkpoint;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CheckpointTrail {
    /// How many the session has taken.
    pub count: u64,
    /// The store's name for the newest.
    pub latest: Option<String>,
    /// The newest one's turn, and the store's name for the first of that turn.
    baseline: Option<(u32, String)>,
}

impl CheckpointTrail {
    pub(crate) fn note(&mut self, checkpoint: &Checkpoint) {
        (self.count, self.latest) = (checkpoint.number, Some(checkpoint.snapshot.id.clone()));
        if self.first_of(checkpoint.turn).is_none() {
            self.baseline = Some((checkpoint.turn, checkpoint.snapshot.id.clone()));
        }
    }

    fn first_of(&self, turn: u32) -> Option<&str> {
        self.baseline.as_ref().filter(|(of, _)| *of == turn).map(|(_, id)| id.as_str())
    }
}

impl Session {
    pub fn checkpoints(&self) -> &CheckpointTrail {
        &self.checkpoints
    }

    /// The present turn, and its first checkpoint if it has one.
    pub fn turn_baseline(&self) -> (u32, Option<&str>) {
        (self.turns, self.checkpoints.first_of(self.turns))
    }
}
