//! Waiting out an agent's usage limit, or an outage of its model.
//!
//! Invariant: the wait is journalled as a failed request of Grinta's own would be, so it outlives the daemon, costs
//! no attempt and is shown and cancelled in the same ways.

use super::{Decider, Link};
use crate::ClearReason;
use crate::agent::HeldPrompt;
use crate::conversation::{FailureClass, ModelFailure};
use crate::event::ModelRetry;
use crate::session::Turn;
use crate::time::in_words;

/// How long a usage limit is waited out unless the user says otherwise: eight days, which covers a weekly one.
const DEFAULT_LIMIT_WAIT_MS: u64 = 8 * 24 * 3_600_000;

impl Decider<'_> {
    pub(super) fn agent_held_up(&mut self, failure: ModelFailure, prompt: HeldPrompt) {
        match prompt {
            HeldPrompt::Open => self.stop_agent(ClearReason::AgentLost),
            HeldPrompt::Kept | HeldPrompt::Dropped => self.run().link = Link::Idle,
        }
        self.run().kept_prompt = prompt == HeldPrompt::Kept;
        match failure.class {
            FailureClass::RateLimited => self.wait_for_reset(failure),
            _ => self.wait_out(failure),
        }

        // An idle agent holds hundreds of megabytes, and resumes its conversation in a new process just as well.
        let is_parked = self.session.turn.as_ref().and_then(Turn::retry).is_some_and(|retry| retry.parked);
        if is_parked && !self.session.jobs.any_running() {
            self.session.in_flight.proof.want_sweep();
        }
    }

    /// Parks the turn until the limit resets. If the agent names no time, the turn backs off as in an outage.
    fn wait_for_reset(&mut self, mut failure: ModelFailure) {
        let spec = &self.session.spec;
        let patience = spec.limits.limit_wait_ms.unwrap_or(DEFAULT_LIMIT_WAIT_MS);
        let wait = failure.retry_after_ms.unwrap_or(0).max(self.backoff_ms(failure.class));
        let is_too_long = self.now.after(wait) > self.failing_since().saturating_add_unsigned(patience);
        let is_out_of_retries =
            spec.limits.outage_ms() == 0 && self.failures_with_this_one() > spec.limits.model_retries;
        if is_too_long || is_out_of_retries {
            failure.hint = Some(format!("once the limit has reset, go on with `grinta retry {}`", spec.id));
            return self.give_up(failure);
        }
        if failure.retry_after_ms.is_none() {
            return self.wait_out(failure);
        }

        let text = format!(
            "The agent has reached a limit that resets in {}. The turn then goes on by itself. To try now, run \
             `grinta retry {id}`, and to end the wait, `grinta interrupt {id}`.",
            in_words(wait),
            id = spec.id
        );
        let retry = ModelRetry { at: self.now.after(wait), parked: true, outage_until: None, remedy: None };
        self.record_failure(failure, Some(retry));
        self.tell_user("usage_limit", text);
    }

    /// Whether the turn must still wait. If its wait is over, or the agent has gone on by itself, this ends it.
    pub(super) fn is_held_up(&mut self) -> bool {
        let Some(wait) = self.session.turn.as_ref().and_then(Turn::retry_wait) else { return false };
        if wait.left(self.now) > 0 && self.link() != Link::Woken {
            return true;
        }
        self.skip_wait();
        false
    }
}
