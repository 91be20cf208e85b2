//! How an agent tells of what its protocol has no words for: limits, outages, jobs, steps and cost.

use std::time::Duration;

use serde_json::Value;

use crate::rpc::Fault;
use crate::transcript::Transcript;
use crate::trouble::{Clues, Trouble};

/// What an agent reports, and how. Each default is right for one that keeps to its protocol.
pub(crate) trait Reporting {
    /// Says what an error in answer to a prompt means.
    fn diagnose(&self, error: &Fault, clues: &Clues) -> Trouble {
        Trouble::of_any_agent(error, clues)
    }

    /// Returns the failure that an agent which has been silent for this long is waiting out by itself, if any.
    fn explain_silence(&self, _silence: Duration, _clues: &Clues) -> Option<(Fault, Trouble)> {
        None
    }

    /// Returns whether the text of a prompt stays in the agent's conversation when the prompt fails.
    fn keeps_failed_prompt(&self) -> bool {
        false
    }

    /// Returns whether an ACP agent may state what its conversation has cost.
    fn states_cost(&self) -> bool {
        true
    }

    /// Returns whether the tokens that the agent states for a prompt are those of all its requests, and not of the last.
    fn counts_every_request(&self) -> bool {
        true
    }

    /// Returns whether an ACP agent shows where each reply of its model begins, so that its steps can be limited.
    fn shows_steps(&self) -> bool {
        false
    }

    /// Returns whether the agent stops by itself at the budget that its conversation is opened with.
    fn takes_budget(&self) -> bool {
        false
    }

    /// Reads an ACP agent's notification for what the protocol's driver would not find in it.
    fn overhear(&self, _method: &str, _params: &Value, _transcript: &mut Transcript) {}
}
