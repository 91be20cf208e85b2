//! What a session has used and cost.
//!
//! Invariant: every request counts, whether it gave a reply, a summary or nothing. An unknown price is
//! never taken for zero.

use serde::{Deserialize, Serialize};

use crate::Event;
use crate::conversation::Usage;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spending {
    usage: Usage,
    /// The whole cost in millionths of a US dollar, or `None` once any part of it is unknown.
    cost_micros: Option<u64>,
    /// The known cost of the latest turn.
    turn_cost_micros: u64,
    /// Whether a third-party agent has worked since it last stated its cost.
    is_behind: bool,
}

impl Default for Spending {
    fn default() -> Self {
        Self { usage: Usage::default(), cost_micros: Some(0), turn_cost_micros: 0, is_behind: false }
    }
}

impl Spending {
    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::TurnStarted { .. } => self.turn_cost_micros = 0,
            Event::ModelReplied(reply) => self.add(reply.usage, reply.cost_micros),
            Event::Compacted(compaction) => self.add(compaction.usage, compaction.cost_micros),
            Event::ModelCancelled(charge) => self.add(charge.usage, charge.cost_micros),
            // A failure that used no tokens is free at any price.
            Event::ModelFailed { failure, .. } if failure.usage.total() > 0 || failure.cost_micros.is_some() => {
                self.add(failure.usage, failure.cost_micros);
            }
            _ => {}
        }
    }

    /// Follows whether a third-party agent's cost is up to date. Most state it only when a prompt ends.
    pub(super) fn apply_to_agent(&mut self, event: &Event) {
        match event {
            Event::MessageDelivered { .. } | Event::CallRequested { .. } => self.is_behind = true,
            Event::ModelReplied(reply) => self.is_behind = reply.cost_follows,
            _ => {}
        }
    }

    fn add(&mut self, usage: Usage, cost_micros: Option<u64>) {
        self.usage += usage;
        self.cost_micros = self.cost_micros.zip(cost_micros).map(|(sum, cost)| sum.saturating_add(cost));
        self.turn_cost_micros = self.turn_cost_micros.saturating_add(cost_micros.unwrap_or(0));
    }

    pub fn usage(&self) -> Usage {
        self.usage
    }

    pub fn cost_micros(&self) -> Option<u64> {
        self.cost_micros.filter(|_| !self.is_behind)
    }

    /// Returns the sum of what a third-party agent has stated, which may be less than it has spent.
    pub fn stated_micros(&self) -> u64 {
        self.cost_micros.unwrap_or(0)
    }

    pub fn turn_cost_micros(&self) -> u64 {
        self.turn_cost_micros
    }
}
