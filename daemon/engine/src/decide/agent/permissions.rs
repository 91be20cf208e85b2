//! An agent's calls. Those that it asks about go the way of Grinta's own: judged, approved, checkpointed, started.
//!
//! Invariant: the agent hears a yes only after the call's verdict, checkpoint and start are journalled.

use grinta_policy::Decision;

use super::{Decider, Link};
use crate::agent::Order;
use crate::call::Stage;
use crate::event::Occasion;
use crate::{Assessment, CallId, CallResult, CallStatus, ClearReason, Event};

impl Decider<'_> {
    pub(super) fn agent_called(&mut self, id: CallId, tool: String, assessment: Assessment, asks: bool) {
        if id >= self.session.calls.next_id() {
            let assessment = Assessment { preview: None, ..assessment.clone() };
            self.emit(Event::CallRequested { action: id, tool, assessment });
        }
        if self.session.calls.get(id).is_none() {
            return;
        }

        if !asks {
            self.emit(Event::CallStarted { action: id });
        } else if let Link::Stopping(reason) = self.link() {
            self.void_requests(reason);
        } else {
            self.run().asking.insert(id, assessment);
        }
    }

    /// Takes each call that the agent asks about as far as it can go. Calls wait for nothing but their own
    /// verdict, except that a person is asked one thing at a time.
    pub(super) fn gate_calls(&mut self) {
        for (id, assessment) in self.run().asking.clone() {
            let open = &self.session.calls[id];
            // A call that is running may ask for a further permission.
            let is_unanswered = matches!(open.stage, Stage::Proposed | Stage::Started { .. });
            match &open.stage {
                Stage::Asked => {}
                Stage::Denied { message } => {
                    let why = format!("the user denied it. {message}");
                    self.refuse(id, why.trim_end(), !message.is_empty());
                }
                _ if assessment.decision == Decision::Refuse => {
                    self.refuse(id, &format!("policy refuses it: {}.", assessment.reasons.join("; ")), false);
                }
                _ if is_unanswered && self.needs_approval(&assessment, open.cover) => {
                    if self.session.approval().is_none() {
                        self.ask(id, assessment);
                    }
                }
                _ if self.lacks_checkpoint(id, &assessment) => self.seek_checkpoint(Occasion::Before(id)),
                Stage::Started { .. } => self.permit(id, true),
                Stage::Proposed | Stage::Approved => {
                    self.emit(Event::CallStarted { action: id });
                    self.permit(id, true);
                }
            }
        }
    }

    fn permit(&mut self, id: CallId, allow: bool) {
        self.run().asking.remove(&id);
        self.order(Order::Permit { action: id, allow });
    }

    /// Says no to a call. Neither protocol can carry a reason with that, so the reason follows in a prompt.
    fn refuse(&mut self, id: CallId, why: &str, has_users_words: bool) {
        let explanation = format!("{} did not run: {why}", self.session.name_call(id));
        self.close(id, CallResult::new(CallStatus::Refused, format!("This call did not run: {why}")));
        self.permit(id, false);
        self.explain_denial(explanation, has_users_words);
    }

    /// Closes the calls that wait for a verdict. No agent asks again after a restart, so a request cannot
    /// outlive its process.
    pub(super) fn void_requests(&mut self, reason: ClearReason) {
        self.run().asking.clear();
        for id in self.session.agent.started.clone() {
            if self.session.calls.get(id).is_some_and(|open| !open.is_started()) {
                self.close_cut(id, reason, "");
            }
        }
        self.close_unstarted(reason);
    }

    /// Closes every open call, each with what it had written if `output` holds that.
    pub(super) fn close_agent_calls(&mut self, reason: ClearReason, output: &[(CallId, String)]) {
        self.void_requests(reason);
        for id in self.session.calls.ids_where(|_| true) {
            let written = output.iter().find(|(of, _)| *of == id);
            self.close_cut(id, reason, written.map_or("", |(_, text)| text));
        }
    }
}
