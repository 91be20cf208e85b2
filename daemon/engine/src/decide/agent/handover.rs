//! Passing an agent's live process to the next daemon, even in the middle of a prompt.
//!
//! Invariant: where that cannot be done, the agent is stopped as at a shutdown, and resumes under the next daemon.

use serde_json::Value;

use super::{AgentRun, Decider, Link};
use crate::agent::{AgentEffect, Order, Parked};
use crate::decide::in_flight::DaemonStage;
use crate::{ClearReason, Effect, Event};

impl Decider<'_> {
    pub(in crate::decide) fn park_agent(&mut self) {
        // An agent that has had no prompt may be owed a continuation, which only this daemon knows.
        if self.run().fresh || !matches!(self.link(), Link::Idle | Link::Prompted | Link::Waiting) {
            return self.suspend();
        }
        self.session.in_flight.daemon = DaemonStage::Closing;
        self.run().parking = true;
        self.order(Order::Park);
    }

    pub(super) fn agent_parked(&mut self, state: Option<Value>) {
        let Some(state) = state else { return self.suspend() };
        let link = std::mem::take(&mut self.run().link);
        if self.session.is_winding_down() {
            self.close_agent_calls(ClearReason::Shutdown, &[]);
            return self.suspend();
        }
        let parked = Parked { prompted: link == Link::Prompted, awaits_jobs: link == Link::Waiting, state };
        self.emit(Event::AgentParked(parked));
        self.record_handover();
    }

    /// Takes up the parked agent. Its driver reports again each request that has no answer yet.
    pub(in crate::decide) fn adopt_agent(&mut self) {
        let Some(Parked { prompted, awaits_jobs, state }) = self.session.agent.parked.clone() else { return };
        let run = self.run().number + 1;
        let link = match (prompted, awaits_jobs) {
            (true, _) => Link::Prompted,
            (false, true) => Link::Waiting,
            (false, false) => Link::Idle,
        };
        *self.run() = AgentRun { number: run, link, ..AgentRun::default() };
        self.emit(Event::Adopted);
        self.effect(Effect::Agent(AgentEffect::Adopt { run, state }));
    }
}
