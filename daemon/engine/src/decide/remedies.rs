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

        let mut candidates: Vec<Remedy> = match failure.repair {
            Some(Repair::WithoutPictures) => self.picture_remedies(),
            named => named.map(Remedy::Repair).into_iter().collect(),
        };
        if is_certain || server.refusals() >= PLAIN_RETRIES || server.has_compacted_in_vain() {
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
            let alternating = has_several_messages.then_some(Remedy::Repair(Repair::AlternatingRoles));
            return alternating.into_iter().chain(self.picture_remedies()).collect();
        }
        let repairs =
            ALL_REPAIRS.into_iter().filter(|repair| *repair != Repair::WithoutReasoning || window.has_raw_blocks());
        repairs
            .map(Remedy::Repair)
            .chain(self.picture_remedies())
            .chain([Remedy::AllRepairs, Remedy::Compact])
            .collect()
    }

    /// Returns the ways to send fewer pictures. Some servers take only one, and some none.
    fn picture_remedies(&self) -> Vec<Remedy> {
        let repairs: &[Repair] = match self.session.window.shown_pictures().count() {
            0 => &[],
            1 => &[Repair::WithoutPictures],
            _ => &[Repair::NewestPictureOnly, Repair::WithoutPictures],
        };
        repairs.iter().copied().map(Remedy::Repair).collect()
    }

    /// Returns what to tell the user if the request in flight is answered, since it goes without some pictures.
    pub(super) fn news_of_pictures(&self) -> Option<String> {
        let pictures = self.session.pictures_on_trial();
        let newest = &pictures.last()?.name;
        let which = match pictures.len() - 1 {
            0 => newest.clone(),
            1 => format!("{newest} or the picture before it"),
            earlier => format!("{newest} or the {earlier} pictures before it"),
        };
        if !self.session.server.would_a_reply_prove_remedy() {
            return Some(format!(
                "The model made this reply without seeing {which}: its server failed until that was left out. That \
                 may have been an outage, so the next request shows it again."
            ));
        }
        Some(format!(
            "The model is not shown {which}: its server refused the request until that was left out. If the model \
             cannot see pictures, choose another with /model or `grinta set --model`."
        ))
    }

    pub(super) fn announce_repairs(&mut self) {
        let describe = |repair: &Repair| match repair {
            Repair::WithoutReasoning => "without the model's earlier reasoning",
            Repair::AlternatingRoles => "with the user and the model strictly taking turns",
            Repair::PlainSchemas => "with plainer schemas for the tools",
            Repair::NewestPictureOnly | Repair::WithoutPictures => "with fewer pictures",
        };
        let ways: Vec<_> = self.session.server.kept_repairs().iter().map(describe).collect();
        let text = format!("The model's server refused the conversation, which is now sent {}.", ways.join(", and "));
        self.tell_user("model_repair", text);
    }
}
