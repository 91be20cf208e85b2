//! The leave that a person has given plan mode to run commands, which may write after all.
//!
//! Invariant: a session has leave from the answer on, so it holds the lease and takes checkpoints before the call starts.

use grinta_policy::Mode;
use serde::{Deserialize, Serialize};

use crate::{Answer, CallId, Event, Session};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct PlanLeave {
    /// Whether a call has been allowed in the open turn, whatever the mode has become since.
    for_turn: bool,
    /// Whether calls of some kind have been allowed for the whole session.
    standing: bool,
}

impl PlanLeave {
    pub(super) fn holds_in(self, mode: Mode) -> bool {
        self.for_turn || self.standing && mode == Mode::Plan
    }
}

impl Session {
    /// Whether the open call with this number may write, although the session's mode does not.
    pub fn needs_leave_for(&self, id: CallId) -> bool {
        let assessment = self.calls.get(id).and_then(|open| open.assessment.as_ref());
        self.settings.mode != Mode::Agent && assessment.is_some_and(|assessment| !assessment.is_read_only())
    }

    pub(super) fn apply_to_plan_leave(&mut self, event: &Event) {
        match event {
            Event::ApprovalAnswered { action, answer, .. }
                if *answer != Answer::Deny && self.needs_leave_for(*action) =>
            {
                self.plan_leave.for_turn = true;
                self.plan_leave.standing |= *answer == Answer::Session;
            }
            Event::TurnEnded(_) => self.plan_leave.for_turn = false,
            _ => {}
        }
    }
}
