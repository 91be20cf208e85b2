//! Tells an overflow that poses as an outage or a rate limit from a real one, by whether a smaller request passes.
//!
//! Invariant: history is given up only if the server failed the conversation both before and after it answered a
//! smaller request. An outage that simply ends, at whatever moment, does not do that.

use serde::{Deserialize, Serialize};

use crate::Event;
use crate::event::Remedy;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SizeCheck {
    pub stage: SizeStage,
    /// The estimated tokens of the largest conversation that the server has answered.
    pub largest_accepted: u64,
}

/// How far the check has come since the model last replied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum SizeStage {
    #[default]
    Untried,
    /// A summary is asked for, only to see whether the server answers.
    Probing,
    /// It did, and the whole conversation is sent once more.
    Resending,
    /// That failed again, and the next summary is kept.
    Compacting,
    /// The check has been made, and further failures are waited out.
    Over,
}

impl SizeCheck {
    /// `tokens` is the size of the conversation before the event.
    pub(super) fn apply(&mut self, event: &Event, tokens: u64) {
        match event {
            Event::ModelReplied(_) => {
                self.stage = SizeStage::Untried;
                self.largest_accepted = self.largest_accepted.max(tokens);
            }
            Event::TurnStarted { .. } => self.stage = SizeStage::Untried,
            Event::ModelFailed { retry, .. } => self.stage = self.stage.after(retry.and_then(|retry| retry.remedy)),
            Event::Compacted(_) => self.stage = self.stage.after(None),
            _ => {}
        }
    }

    /// Whether the next request is for a summary.
    pub fn wants_summary(self) -> bool {
        matches!(self.stage, SizeStage::Probing | SizeStage::Compacting)
    }
}

impl SizeStage {
    fn after(self, remedy: Option<Remedy>) -> Self {
        match (self, remedy) {
            (Self::Untried, Some(Remedy::SmallerRequest)) => Self::Probing,
            (Self::Untried, _) => Self::Untried,
            (Self::Probing, Some(Remedy::SameRequest)) => Self::Resending,
            (Self::Resending, Some(Remedy::SmallerRequest)) | (Self::Compacting, Some(Remedy::DiscardSummary)) => {
                Self::Compacting
            }
            (Self::Probing | Self::Resending | Self::Compacting | Self::Over, _) => Self::Over,
        }
    }
}
