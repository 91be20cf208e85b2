//! Answers `plan` and `ask_user`. A crash may leave such a call open after its event; it is then answered again.

use super::Decider;
use crate::dialogue::Dialogue;
use crate::{CallId, CallResult, CallStatus, Event};

impl Decider<'_> {
    pub(super) fn converse(&mut self, action: CallId, dialogue: Dialogue) {
        let text = match dialogue {
            Dialogue::Plan(steps) => {
                self.emit(Event::PlanUpdated { steps });
                "The plan is updated."
            }
            // That message was not written as an answer, and would be stuck behind the question.
            Dialogue::Question(_) if self.session.has_user_message() => {
                "The user has sent a new message meanwhile. Read it, and ask again if you still need to."
            }
            Dialogue::Question(question) => {
                let later: Vec<_> = self.session.actions.range(action + 1..).rev().map(|(&later, _)| later).collect();
                for later in later {
                    let text = "This call was not run, since it came after a question. Read the answer first.";
                    self.close(later, CallResult::new(CallStatus::NotStarted, text));
                }
                if self.session.turn.as_ref().is_some_and(|turn| turn.question.is_none()) {
                    self.emit(Event::QuestionAsked { question });
                }
                "The question was put to the user. Their next message is the answer."
            }
        };
        self.close(action, CallResult::new(CallStatus::Ok, text));
    }
}
