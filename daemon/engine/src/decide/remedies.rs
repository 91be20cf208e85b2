//! Finding a form of the conversation that a server accepts, once it refuses the usual one.
//!
//! Each repair is tried alone, then all together, then a compaction, and then the repairs once more on what
//! the compaction left. That needs none of the server's words, so it also covers an overflow in unknown ones.
//!
//! Invariant: no remedy is tried twice on the same conversation, and at most one compaction is.

use super::Decider;
use crate::conversation::{FailureClass, ModelFailure, Repair};
use crate::event::Remedy;
use crate::session::{ALL_REPAIRS, SizeStage};

/// A 500 is first taken for a passing fault, and sent again unchanged this many times.
const PLAIN_RETRIES: u32 = 2;
/// A failure of a smaller conversation is no overflow, and not worth the detail that a compaction loses.
const LEAST_OVERFLOW_TOKENS: u64 = 1_000;

impl Decider<'_> {
    /// Returns what to try next on a request that the server may be refusing, if anything is left.
    pub(super) fn next_remedy(&self, failure: &ModelFailure) -> Option<Remedy> {
        let server = &self.session.server;
        let is_certain = failure.class == FailureClass::Rejected;
        let failures = self.failures_with_this_one();
        let has_retries = failures <= self.session.spec.limits.model_retries || self.end_of_patience().is_some();
        if !is_certain && !has_retries {
            return None;
        }

        let mut candidates: Vec<Remedy> = failure.repair.map(Remedy::Repair).into_iter().collect();
        if is_certain || failures > PLAIN_RETRIES || server.has_compacted_in_vain() {
            candidates.extend(server.favourite());
            candidates.extend(self.ladder());
        } else {
            candidates.extend(server.favourite().filter(|remedy| *remedy != Remedy::Compact));
        }

        let may_overflow = is_certain || self.session.window.estimated_tokens() >= LEAST_OVERFLOW_TOKENS;
        let may_compact = may_overflow && self.session.can_compact();
        candidates.into_iter().find(|remedy| server.is_untried(*remedy) && (may_compact || *remedy != Remedy::Compact))
    }

    /// Whether a failure that reads like an outage or a rate limit is to be checked for being an overflow.
    pub(super) fn is_size_in_doubt(&self, failure: &ModelFailure) -> bool {
        let session = &*self.session;
        let check = session.server.size_check;
        let tokens = session.window.estimated_tokens();
        let is_due = match check.stage {
            SizeStage::Untried => self.failures_with_this_one() > session.spec.limits.model_retries,
            SizeStage::Resending => true,
            SizeStage::Probing | SizeStage::Compacting | SizeStage::Over => false,
        };
        let is_answered = matches!(failure.class, FailureClass::Transient | FailureClass::RateLimited);
        let is_largest = tokens >= LEAST_OVERFLOW_TOKENS && tokens > check.largest_accepted;
        is_due && is_answered && is_largest && session.can_compact()
    }

    /// Returns the remedies that could help the present conversation, the least harmful first.
    fn ladder(&self) -> Vec<Remedy> {
        let window = &self.session.window;
        if !self.session.server.has_history() {
            // A first request is most likely refused for its settings, unless it opens with several messages.
            let has_several_messages = window.messages().len() > 1;
            return has_several_messages.then_some(Remedy::Repair(Repair::AlternatingRoles)).into_iter().collect();
        }
        let repairs =
            ALL_REPAIRS.into_iter().filter(|repair| *repair != Repair::WithoutReasoning || window.has_raw_blocks());
        repairs.map(Remedy::Repair).chain([Remedy::AllRepairs, Remedy::Compact]).collect()
    }

    pub(super) fn announce_repairs(&mut self) {
        let describe = |repair: &Repair| match repair {
            Repair::WithoutReasoning => "without the model's earlier reasoning",
            Repair::AlternatingRoles => "with the user and the model strictly taking turns",
            Repair::PlainSchemas => "with plainer schemas for the tools",
        };
        let ways: Vec<_> = self.session.server.kept_repairs().iter().map(describe).collect();
        let text = format!("The model's server refused the conversation, which is now sent {}.", ways.join(", and "));
        self.tell_user("model_repair", text);
    }
}
