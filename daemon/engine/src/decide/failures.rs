//! What follows a failed request: a compaction, a remedy, a wait, or the end of the turn.
//!
//! Invariant: the choice is journalled with the failure, so a wait outlives the daemon. A turn that gives up
//! does so with the server's own words.

use super::Decider;
use crate::conversation::{FailureClass, ModelFailure};
use crate::event::{Cutoff, ModelRetry, Problem, Remedy};
use crate::session::{Failing, may_be_refusal};
use crate::time::in_words;
use crate::{Event, Reason, Timestamp};

/// The back-off stops doubling at this wait.
const LONGEST_BACKOFF_MS: u64 = 60_000;
/// It stops at this one for an agent's usage limit, which lasts for hours, while each try may cost a new process.
const LONGEST_LIMIT_BACKOFF_MS: u64 = 15 * 60_000;
/// It also stops after this many doublings, or after `model_retries` if that is more.
const LEAST_DOUBLINGS: u32 = 11;
/// A rate limit longer than this shows as `rate_limited`.
const PARK_AFTER_MS: u64 = 60_000;
/// A server's hint is cut to this, so that a wrong date cannot park a session for good.
const LONGEST_HINT_MS: u64 = 24 * 3_600_000;
/// A model that has never answered probably has a wrong URL, and its user is still watching.
const FIRST_CONTACT_RETRIES: u32 = 1;
/// This many overflows in a row lead to a compaction. One more fails the turn.
const OVERFLOW_RETRIES: u32 = 4;

impl Decider<'_> {
    /// Answers the failure of a request that held the conversation.
    pub(super) fn model_failed(&mut self, failure: ModelFailure) {
        let is_hopeless =
            matches!(failure.class, FailureClass::Rejected | FailureClass::Final) && failure.repair.is_none();
        if is_hopeless && self.session.guards.has_answer_in_hand {
            return self.finish_without_reminder(failure);
        }
        if may_be_refusal(&failure) {
            match self.next_remedy(&failure) {
                Some(remedy) => return self.retry_at_once(failure, Some(remedy)),
                None if self.is_refused_for_good(&failure) => return self.give_up(failure),
                None => {}
            }
        } else if self.is_size_in_doubt(&failure) {
            return self.wait_and_try(failure, Some(Remedy::SmallerRequest));
        }
        self.handle_by_class(failure);
    }

    /// Whether a server for which no remedy is left is refusing the conversation, and is not down.
    fn is_refused_for_good(&self, failure: &ModelFailure) -> bool {
        // A server that fails most requests may have let the summary through by chance, so a 500 gets its retries.
        let is_out_of_retries = self.failures_with_this_one() > self.session.spec.limits.model_retries;
        let is_outage = self.failing().is_some_and(|failing| failing.outage_until.is_some());
        let is_certain = failure.class == FailureClass::Rejected || is_out_of_retries && !is_outage;
        is_certain && self.session.server.has_compacted_in_vain()
    }

    /// Answers a failure for which there is no remedy to try.
    pub(super) fn handle_by_class(&mut self, failure: ModelFailure) {
        match failure.class {
            FailureClass::Unreachable | FailureClass::Transient | FailureClass::RateLimited => self.wait_out(failure),
            FailureClass::Overflow => self.overflowed(failure),
            FailureClass::Final if failure.is_from_elsewhere && self.session.server.has_answered() => {
                self.wait_out(failure);
            }
            FailureClass::Rejected | FailureClass::Final => self.give_up(failure),
        }
    }

    /// Compacts and tries again at once, each time with less.
    fn overflowed(&mut self, mut failure: ModelFailure) {
        if self.session.pressure.overflows() < OVERFLOW_RETRIES && self.session.can_compact() {
            return self.retry_at_once(failure, None);
        }
        let hint = "compaction cannot make it fit: send a shorter message, enable fewer tools, or use a model with a \
                    larger context";
        failure.hint.get_or_insert_with(|| hint.to_owned());
        self.give_up(failure);
    }

    pub(super) fn wait_out(&mut self, failure: ModelFailure) {
        self.wait_and_try(failure, None);
    }

    /// Waits as long as the failure calls for, and then goes on with `remedy`, or else with the same request.
    fn wait_and_try(&mut self, failure: ModelFailure, remedy: Option<Remedy>) {
        let has_answered = self.session.server.has_answered() || self.session.agent.briefed;
        let is_first_contact = failure.class == FailureClass::Unreachable && !has_answered;
        let mut retries = self.session.spec.limits.model_retries;
        if is_first_contact {
            retries = retries.min(FIRST_CONTACT_RETRIES);
        }

        let mut outage_until = None;
        if self.failures_with_this_one() > retries {
            outage_until = self.end_of_patience().filter(|_| !is_first_contact);
            if outage_until.is_none() {
                return self.give_up(failure);
            }
        }
        let is_new_outage =
            outage_until.is_some() && self.failing().is_none_or(|failing| failing.outage_until.is_none());

        let wait =
            failure.retry_after_ms.map_or_else(|| self.backoff_ms(failure.class), |hint| hint.min(LONGEST_HINT_MS));
        let retry = ModelRetry { at: self.now.after(wait), parked: wait > PARK_AFTER_MS, outage_until, remedy };
        self.record_failure(failure, Some(retry));
        if is_new_outage {
            self.announce_outage();
        }
    }

    /// Returns until when the present outage is waited out, or `None` if it is not, or no longer.
    pub(super) fn end_of_patience(&self) -> Option<Timestamp> {
        let until = self.failing_since().saturating_add_unsigned(self.session.spec.limits.outage_ms());
        // An agent's model is not set up here, so a failure of its very first request is no sign of a mistake.
        let is_known = self.session.server.has_answered() || self.session.has_agent();
        (is_known && self.now.wall < until).then_some(until)
    }

    /// Returns when the first of the requests that have failed in a row did so.
    pub(super) fn failing_since(&self) -> Timestamp {
        self.failing().map_or(self.now.wall, |failing| failing.since.min(self.now.wall))
    }

    fn announce_outage(&mut self) {
        let spec = &self.session.spec;
        let patience = in_words(spec.limits.outage_ms());
        let text = format!(
            "The model's server keeps failing. The turn waits for it for up to {patience}, and then goes on by \
             itself. To end the wait, run `grinta interrupt {}`.",
            spec.id
        );
        self.tell_user("model_outage", text);
    }

    /// Returns a wait that doubles each time, less up to a quarter, so that sessions that failed together
    /// do not come back together.
    pub(super) fn backoff_ms(&self, class: FailureClass) -> u64 {
        let is_usage_limit = self.session.has_agent() && class == FailureClass::RateLimited;
        let longest = if is_usage_limit { LONGEST_LIMIT_BACKOFF_MS } else { LONGEST_BACKOFF_MS };
        let spec = &self.session.spec;
        let waits = self.failing().map_or(0, |failing| failing.waits);
        let doublings = waits.min(spec.limits.model_retries.saturating_sub(1).max(LEAST_DOUBLINGS));
        let full = spec.limits.model_retry_ms.saturating_mul(2u64.saturating_pow(doublings)).min(longest);
        let jitter = crc32fast::hash(format!("{}{}", spec.id, self.session.seq()).as_bytes());
        full - u64::from(jitter) % (full / 4 + 1)
    }

    pub(super) fn retry_at_once(&mut self, failure: ModelFailure, remedy: Option<Remedy>) {
        self.record_failure(failure, Some(ModelRetry { at: self.now.wall, parked: false, outage_until: None, remedy }));
    }

    pub(super) fn give_up(&mut self, failure: ModelFailure) {
        let retry_hint = || format!("try again with `grinta retry {}`", self.session.spec.id);
        let hint = failure.hint.clone().unwrap_or_else(retry_hint);
        let problem = Problem { message: failure.message.clone(), hint: Some(hint) };
        let cutoff = (failure.class == FailureClass::Overflow).then_some(Cutoff::Tokens);
        self.record_failure(failure, None);
        let reason = if self.session.has_agent() { Reason::AgentError } else { Reason::ModelError };
        self.fail_by(cutoff, reason, problem);
    }

    /// Lets an answer stand when the model cannot be reminded of its jobs, as when a recording ends there.
    fn finish_without_reminder(&mut self, failure: ModelFailure) {
        let text = format!(
            "The model's answer stands, but it has not heard of jobs that failed or are now stopped: {}",
            failure.message
        );
        self.record_failure(failure, None);
        self.tell_user("jobs", text);
        self.finish();
    }

    pub(super) fn record_failure(&mut self, failure: ModelFailure, retry: Option<ModelRetry>) {
        self.emit(Event::ModelFailed { failure, failures: self.failures_with_this_one(), retry });
        // The wait ends when the state goes back to running, so it must leave that state even for a wait of nothing.
        self.settle();
    }

    /// Returns how many requests have failed in a row, with the one that is being answered.
    pub(super) fn failures_with_this_one(&self) -> u32 {
        self.failing().map_or(0, |failing| failing.count) + 1
    }

    pub(super) fn failing(&self) -> Option<&Failing> {
        self.session.turn.as_ref()?.failing.as_ref()
    }
}
