//! Passing an agent's live process to the next daemon, even in the middle of a prompt.
//!
//! Where that cannot be done, the agent is stopped as at a shutdown, and resumes under the next daemon.

use serde_json::Value;

use super::{Decider, Link, Run};
use crate::agent::{AgentEffect, Order, Parked};
use crate::{ClearReason, Effect, Event};

impl Decider<'_> {
    pub(in crate::decide) fn park_agent(&mut self) {
        // One that has had no prompt may be owed a continuation, which only this daemon knows.
        if self.run().fresh || !matches!(self.link(), Link::Idle | Link::Prompted) {
            return self.suspend();
        }
        (self.session.in_flight.suspending, self.run().parking) = (true, true);
        self.order(Order::Park);
    }

    pub(super) fn agent_parked(&mut self, state: Option<Value>) {
        let Some(state) = state else { return self.suspend() };
        let link = std::mem::take(&mut self.run().link);
        if self.session.is_reaping() || self.session.is_ending() {
            self.close_agent_calls(ClearReason::Shutdown, &[]);
            return self.suspend();
        }
        self.emit(Event::AgentParked(Parked { prompted: link == Link::Prompted, state }));
        self.emit(Event::HandedOver);
    }

    /// Its driver reports again each request that has no answer yet.
    pub(in crate::decide) fn adopt_agent(&mut self) {
        let Some(Parked { prompted, state }) = self.session.agent.parked.clone() else { return };
        let (run, link) = (self.run().number + 1, if prompted { Link::Prompted } else { Link::Idle });
        *self.run() = Run { number: run, link, ..Run::default() };
        self.emit(Event::Adopted);
        self.effect(Effect::Agent(AgentEffect::Adopt { run, state }));
    }
}
