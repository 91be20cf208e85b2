//! A third-party agent and the session's limits on memory and processes.
//!
//! Invariant: an agent hears of a limit that its commands ran into before its turn finishes, but that is worth only one
//! prompt in a turn. So an agent that runs the same hog again each time it is told still comes to an end.

use super::{Decider, Link};
use crate::decide::answer::ANSWER_AGAIN;
use crate::event::{Problem, RESOURCE_LIMIT_TOPIC, Runner};
use crate::{CallId, ClearReason, Reason};

impl Decider<'_> {
    /// Has an agent that has answered prompted once more if it has yet to hear of a limit, and says whether it is.
    pub(super) fn follow_up_on_limit(&mut self) -> bool {
        let turn = self.session.turns;
        let is_owed = self.session.inbox.has_notice(RESOURCE_LIMIT_TOPIC) && self.run().limit_told_in != Some(turn);
        if !is_owed || self.limit_reached().is_some() {
            return false;
        }
        self.run().limit_told_in = Some(turn);
        self.run().link = Link::Idle;
        self.tell_model("recovery", ANSWER_AGAIN);
        true
    }

    /// Takes the death for any other loss, unless it costs the turn its last attempt.
    pub(super) fn agent_out_of_memory(&mut self, problem: Problem, output: &[(CallId, String)]) {
        let link = std::mem::replace(&mut self.run().link, Link::Down);
        if let Link::Stopping(reason) = link {
            return self.close_agent_calls(reason, output);
        }

        let session = &*self.session;
        let is_last = session.is_working() && session.recovery.attempt() >= session.spec.limits.max_attempts;
        self.record_loss(Runner::Agent, problem.message.clone());
        self.close_agent_calls(ClearReason::AgentLost, output);
        if is_last {
            self.fail(Reason::MemoryLimit, problem);
        }
    }
}
