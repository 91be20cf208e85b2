//! Whether a record's numbers could have been counted. A checksum only shows that they were written, and the engine
//! counts on from them.

use grinta_engine::Event;

use super::Record;

/// No session counts this many turns, attempts, failures, calls or checkpoints. At one a millisecond, it would take
/// most of a month.
const MOST_COUNTED: u64 = 1 << 31;
/// This time is far past any date that a clock gives, and far from overflow.
const LATEST_MS: u64 = 1 << 53;

impl Record {
    pub(super) fn is_plausible(&self) -> bool {
        let count = match &self.event {
            Event::TurnStarted { turn: count } | Event::ModelFailed { failures: count, .. } => u64::from(*count),
            Event::Resumed { attempt, .. } => u64::from(attempt.wrapping_sub(1)),
            Event::CallRequested { action, .. } => *action,
            Event::CheckpointTaken(checkpoint) => checkpoint.number,
            _ => 0,
        };
        count < MOST_COUNTED && self.time.unsigned_abs() < LATEST_MS
    }
}
