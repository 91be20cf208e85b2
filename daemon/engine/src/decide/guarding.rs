//! Acts on what the guards say: holds a call back, prompts the model, or turns to the user.

use super::Decider;
use crate::call::{Cover, Stage};
use crate::conversation::StopReason;
use crate::event::{Occasion, Problem};
use crate::guards::{self, BREAKER, Call, GATE, NULL_ACTION};
use crate::{CallId, CallResult, CallStatus, Event, Reason};

impl Decider<'_> {
    /// `None` where no guard objects to a call. Otherwise, whether the next call may follow.
    pub(super) fn guard_call(&mut self, action: CallId) -> Option<bool> {
        let session = &*self.session;
        let open = Some(&session.actions[&action]).filter(|open| open.stage == Stage::Proposed)?;
        let (call, config) = (Call::new(open), &session.spec.guards);
        let (topic, prompt) = match session.guards.gate.objection(&call, config) {
            Some(prompt) => (GATE, prompt),
            None => (BREAKER, session.guards.breaker.objection(&call, config.breaker_threshold)?),
        };
        // Their results may change the verdict.
        if !session.in_flight.calls.is_empty() {
            return Some(false);
        }
        // Only a checkpoint can tell whether a command, or a person, has changed the workspace.
        if topic == BREAKER && open.cover == Cover::Untried && self.checkpoint(Occasion::Before(action)) {
            return Some(false);
        }
        self.hold_back(action, topic, prompt);
        Some(true)
    }

    /// Closes a call that could not be judged. The breaker answers one that the model keeps sending.
    pub(super) fn close_malformed(&mut self, action: CallId, complaint: String) {
        let session = &*self.session;
        let call = Call::new(&session.actions[&action]);
        match session.guards.breaker.objection(&call, session.spec.guards.breaker_threshold) {
            Some(prompt) => self.hold_back(action, BREAKER, prompt),
            None => self.close(action, CallResult::new(CallStatus::Failed, complaint)),
        }
    }

    fn hold_back(&mut self, action: CallId, topic: &str, prompt: String) {
        let tool = &self.session.actions[&action].call.name;
        let text = match topic {
            GATE => "The grounding gate held back a write until the model has looked at what failed.".to_owned(),
            _ => format!("The circuit breaker stopped a repeated `{tool}` call."),
        };
        self.tell_user(topic, text);
        self.close(action, CallResult::new(CallStatus::Refused, prompt));
    }

    /// With no call open: asks the user, and says so, if recovery prompts have not helped.
    pub(super) fn ask_if_stuck(&mut self) -> bool {
        let stuck = self.session.guards.breaker.prompts > self.session.spec.guards.breaker_prompts
            && !self.session.has_user_message();
        if stuck {
            let question = "The model keeps repeating calls that lead nowhere, and the circuit breaker's prompts have \
                            not helped. How should it go on?";
            self.emit(Event::QuestionAsked { question: question.to_owned() });
        }
        stuck
    }

    /// With the model's reply last in the window: whether that reply finishes the turn. If not, the
    /// model has been prompted, or the turn is failing.
    pub(super) fn accept_answer(&mut self) -> bool {
        let session = &*self.session;
        let Some(reply) = session.window.last_reply() else { return true };
        let config = &session.spec.guards;
        if !guards::is_null(reply) {
            // A crash may have come between the gate's last prompt and its delivery.
            let prompted = session.queue.iter().any(|queued| queued.text.contains("Grounding gate:"));
            let objection = session.guards.gate.objection_to_finishing(config).filter(|_| !prompted);
            let accepted = objection.is_none() && !prompted;
            objection.into_iter().for_each(|prompt| self.tell_model(GATE, prompt));
            return accepted;
        }
        let (count, id) = (session.guards.null_replies, &session.spec.id);
        let (prompt, message, hint) = match reply.stop {
            StopReason::Refused => (None, "the model refused to answer".to_owned(), "reword the task".to_owned()),
            StopReason::Truncated => (
                Some(
                    "Your reply was cut off by the output limit, and any call in it was not run. Go on in smaller \
                     steps: write a large file in several parts.",
                ),
                format!("the model's reply was cut off by the output limit {count} times in a row"),
                "raise `model.max_output_tokens`, or lower `model.reasoning_effort`".to_owned(),
            ),
            StopReason::Complete | StopReason::Paused | StopReason::Unknown | StopReason::Malformed => (
                Some("Your reply was empty. Call a tool to go on with the task, or give your final answer as text."),
                format!("the model gave an empty reply {count} times in a row"),
                format!("try again with `grinta retry {id}`, or use another model"),
            ),
        };
        match prompt.filter(|_| count <= config.null_action_prompts) {
            Some(prompt) if session.queue.iter().any(|queued| queued.text.ends_with(prompt)) => {}
            Some(prompt) => self.tell_model(NULL_ACTION, prompt.to_owned()),
            None => self.fail(Reason::ModelError, Problem { message, hint: Some(hint) }),
        }
        false
    }
}
