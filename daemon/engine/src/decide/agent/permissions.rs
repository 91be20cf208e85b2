//! An agent's calls. Those that it asks about go the way of Grinta's own: judged, approved, checkpointed, started.

use grinta_policy::Decision;

use super::{Decider, Link};
use crate::agent::Order;
use crate::call::{Cover, Stage};
use crate::event::Occasion;
use crate::{Assessment, CallId, CallResult, CallStatus, ClearReason, Event};

impl Decider<'_> {
    pub(super) fn agent_called(&mut self, action: CallId, tool: String, assessment: Assessment, asks: bool) {
        if action >= self.session.next_action {
            self.run().refusals.went_on();
            let assessment = Assessment { preview: None, ..assessment.clone() };
            self.emit(Event::CallRequested { action, tool, assessment });
        }
        match self.link() {
            _ if !self.session.actions.contains_key(&action) => {}
            _ if !asks => self.emit(Event::CallStarted { action }),
            Link::Stopping(reason) => self.void_requests(reason),
            _ => drop(self.run().asking.insert(action, assessment)),
        }
    }

    /// Calls wait for nothing but their own verdict, except that a person is asked one thing at a time.
    pub(super) fn gate_calls(&mut self) {
        for (action, assessment) in self.run().asking.clone() {
            let open = &self.session.actions[&action];
            let (stage, cover) = (open.stage.clone(), open.cover);
            let unjudged = matches!(stage, Stage::Proposed | Stage::Started { .. });
            match stage {
                Stage::Asked => {}
                Stage::Denied { message } => {
                    let why = format!("the user denied it. {message}");
                    self.refuse(action, why.trim_end(), !message.is_empty());
                }
                _ if assessment.decision == Decision::Refuse => {
                    self.refuse(action, &format!("policy refuses it: {}.", assessment.reasons.join("; ")), false);
                }
                _ if unjudged && self.needs_approval(&assessment, cover) => {
                    if self.session.approval().is_none() {
                        self.ask(action, assessment, cover);
                    }
                }
                _ if !assessment.is_read_only()
                    && cover == Cover::Untried
                    && self.checkpoint(Occasion::Before(action)) => {}
                Stage::Started { .. } => self.permit(action, true),
                Stage::Proposed | Stage::Approved => {
                    self.emit(Event::CallStarted { action });
                    self.permit(action, true);
                }
            }
        }
    }

    fn permit(&mut self, action: CallId, allow: bool) {
        self.run().asking.remove(&action);
        self.order(Order::Permit { action, allow });
    }

    /// Neither protocol can carry a reason with a no.
    fn refuse(&mut self, action: CallId, why: &str, has_users_words: bool) {
        let explanation = format!("{} did not run: {why}", self.session.name_call(action));
        self.close(action, CallResult::new(CallStatus::Refused, format!("This call did not run: {why}")));
        self.permit(action, false);
        self.explain_refusal(explanation, has_users_words);
    }

    /// No agent asks again after a restart, so a request cannot outlive its process.
    pub(super) fn void_requests(&mut self, reason: ClearReason) {
        self.run().asking.clear();
        for action in self.session.agent.started.clone() {
            if self.session.actions.get(&action).is_some_and(|open| !open.is_started()) {
                self.close_cut(action, reason, "");
            }
        }
        self.close_unstarted(reason);
    }

    pub(super) fn close_agent_calls(&mut self, reason: ClearReason, output: &[(CallId, String)]) {
        self.void_requests(reason);
        for action in self.session.actions.keys().copied().collect::<Vec<_>>() {
            let output = output.iter().find(|(known, _)| *known == action);
            self.close_cut(action, reason, output.map_or("", |(_, text)| text));
        }
    }
}
