//! A turn: from a user's message to the model's last word, across any number of crashes.

use crate::event::{Ending, ModelRetry, TurnOutcome};
use crate::{Reason, State, Timestamp};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Turn {
    /// The event before its first.
    pub after_seq: u64,
    pub steps: u32,
    pub cost_micros: u64,
    pub answer: String,
    /// Failed model requests in a row.
    pub failures: u32,
    pub retry: Option<ModelRetry>,
    pub question: Option<String>,
    pub pause: Option<Pause>,
    /// It was cut short too long ago to go on without a person.
    pub expired: bool,
    pub start_checkpointed: bool,
    pub end_checkpointed: bool,
    pub ending: Option<Ending>,
}

/// Why a turn must be resumed before it does anything more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pause {
    Suspended,
    /// It cost an attempt.
    Lost {
        at: Timestamp,
    },
}

impl Ending {
    /// The state that it leaves the session in.
    pub(crate) fn rest(&self) -> (State, Option<Reason>) {
        let state = match self.outcome {
            TurnOutcome::Failed => State::Error,
            TurnOutcome::Stopped => State::Stopped,
            TurnOutcome::Finished | TurnOutcome::Interrupted | TurnOutcome::Limited if !self.reap => {
                State::AwaitingInput
            }
            TurnOutcome::Finished => State::Finished,
            TurnOutcome::Interrupted | TurnOutcome::Limited => State::Stopped,
        };
        (state, self.reason)
    }
}
