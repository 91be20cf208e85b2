//! Acts on what the guards say of a call: holds it back, or turns to the user.
//!
//! Invariant: a call that is held back still gets a result, which is the guard's prompt.

use super::Decider;
use crate::call::Cover;
use crate::event::Occasion;
use crate::{CallId, CallResult, CallStatus, Event, Session, topic};

/// A guard's reason not to run a call, as the model is told it.
pub(super) enum Objection {
    Gate(String),
    Breaker(String),
}

impl Session {
    pub(super) fn objection(&self, id: CallId) -> Option<Objection> {
        let open = &self.calls[id];
        let config = &self.spec.guards;
        let gate = self.guards.gate.objection(open, config).map(Objection::Gate);
        gate.or_else(|| self.guards.breaker.objection(open, config.breaker_threshold).map(Objection::Breaker))
    }

    /// Whether the breaker's prompts have not helped, and the user has not spoken since.
    pub(super) fn is_stuck(&self) -> bool {
        self.guards.breaker.prompts() > self.spec.guards.breaker_prompts && !self.inbox.has_user_message()
    }
}

impl Decider<'_> {
    /// Closes a call that a guard objects to, unless something still to come could change the guard's mind.
    pub(super) fn hold_back(&mut self, id: CallId, objection: Objection) {
        if !self.session.in_flight.calls.is_empty() {
            return;
        }
        // Only a checkpoint can tell whether a command, or a person, has changed the workspace.
        let may_have_changed =
            matches!(objection, Objection::Breaker(_)) && self.session.calls[id].cover == Cover::Untried;
        if may_have_changed && self.session.takes_checkpoints() {
            return self.seek_checkpoint(Occasion::Before(id));
        }
        self.close_with_prompt(id, objection);
    }

    /// Closes a call that could not be judged. The breaker answers one that the model keeps sending.
    pub(super) fn close_malformed(&mut self, id: CallId, complaint: String) {
        match self.session.objection(id) {
            Some(objection) => self.close_with_prompt(id, objection),
            None => self.close(id, CallResult::new(CallStatus::Failed, complaint)),
        }
    }

    fn close_with_prompt(&mut self, id: CallId, objection: Objection) {
        match &objection {
            Objection::Gate(_) => {
                let text = "The grounding gate held back a write until the model has looked at what failed.";
                self.tell_user(topic::GATE, text);
            }
            Objection::Breaker(_) => {
                let tool = &self.session.calls[id].call.name;
                self.tell_user(topic::BREAKER, format!("The circuit breaker stopped a repeated `{tool}` call."));
            }
        }
        let (Objection::Gate(prompt) | Objection::Breaker(prompt)) = objection;
        self.close(id, CallResult::new(CallStatus::Refused, prompt));
    }

    pub(super) fn ask_for_help(&mut self) {
        let question = "The model keeps repeating calls that lead nowhere, and the circuit breaker's prompts have not \
                        helped. How should it go on?";
        self.emit(Event::QuestionAsked { question: question.to_owned() });
    }
}
