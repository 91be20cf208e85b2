//! What a user controls in an agent: its model and mode, messages during a prompt, and the limits of a turn.
//!
//! Invariant: the settings and the steps are in the journal, so a new process of the agent is under the same ones.

use std::sync::Arc;

use grinta_policy::Mode;

use super::{Decider, Link};
use crate::agent::{Choice, Offer, Order, is_slash_command};
use crate::event::{Problem, TurnOutcome};
use crate::{Event, Reason, topic};

impl Decider<'_> {
    pub(super) fn choice(&self) -> Choice {
        let settings = &self.session.settings;
        Choice { model: settings.model.clone(), read_only: settings.mode != Mode::Agent }
    }

    /// Tells the driver the model and the mode, if they may not be what it knows.
    pub(super) fn pass_on_choice(&mut self) {
        let choice = self.choice();
        let is_open = matches!(self.link(), Link::Idle | Link::Prompted | Link::Waiting | Link::Woken);
        if is_open && self.run().choice.as_ref() != Some(&choice) {
            self.run().choice = Some(choice.clone());
            self.order(Order::Choose(choice));
        }
    }

    /// Records what the agent offers, if that is news. A new process names its lists one at a time.
    pub(super) fn agent_offered(&mut self, mut offer: Offer) {
        let known = self.session.agent.offer.clone().unwrap_or_default();
        if offer.models.is_empty() {
            offer.models.clone_from(&known.models);
        }
        if offer.commands.is_empty() {
            offer.commands.clone_from(&known.commands);
        }
        if offer != *known {
            self.emit(Event::AgentOffered(Arc::new(offer)));
        }
    }

    /// Offers the open prompt the oldest waiting message, once. If the agent does not take it, it and those behind it
    /// wait for the next prompt.
    pub(super) fn steer(&mut self) {
        let session = &*self.session;
        let Some(message) = session.inbox.urgent().next() else { return };
        let was_offered = session.in_flight.agent.steering == Some(message.id);
        if session.agent.steers() && !was_offered && !is_slash_command(&message.text) {
            let id = message.id;
            let text = message.text.to_string();
            let pictures = message.pictures.clone();
            self.run().steering = Some(id);
            self.order(Order::Steer { id, text, pictures });
        }
    }

    /// Whether the agent has been offered this message, and may have taken it.
    pub(in crate::decide) fn is_steering_with(&self, id: u64) -> bool {
        self.link() == Link::Prompted && self.session.in_flight.agent.steering == Some(id)
    }

    /// Keeps the driver of an agent that is running from giving a call of its own the number `id`.
    pub(in crate::decide) fn reserve_call_number(&mut self, id: crate::CallId) {
        if self.link() != Link::Down {
            self.order(Order::NumberCallsFrom(id + 1));
        }
    }

    pub(super) fn agent_steered(&mut self, id: u64) {
        // What a process takes while it is being stopped may never reach its conversation.
        let is_queued = self.session.inbox.urgent().any(|message| message.id == id);
        if is_queued && self.link() == Link::Prompted {
            self.emit(Event::MessageDelivered { id });
        }
    }

    /// Counts a step, or ends the turn at one too many. That request has been made, but none of its calls is allowed.
    pub(super) fn agent_stepped(&mut self) {
        let Some(most) = self.session.spec.limits.max_steps else { return };
        if !self.end_at_limit() {
            let step = self.session.turn.as_ref().map_or(0, |turn| turn.agent_steps) + 1;
            self.tell_user(topic::STEP, format!("Step {step} of at most {most}."));
        }
    }

    /// A process has one budget for its whole life. So one that an earlier turn started makes way for another, which
    /// gets what is left of this turn's.
    pub(super) fn agent_over_budget(&mut self) {
        self.run().link = Link::Down;
        self.session.in_flight.proof.want_sweep();
        if !self.end_at_limit() && self.session.in_flight.agent.turn == self.session.turns {
            let message = "the agent stopped at the turn's cost limit".to_owned();
            let hint = Some(format!("go on with `grinta retry {}`", self.session.spec.id));
            self.end(TurnOutcome::Limited, Some(Reason::MaxCost), Some(Problem { message, hint }));
        }
    }
}
