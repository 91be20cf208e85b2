//! What becomes of a request for a summary.
//!
//! Invariant: only a summary that ended well takes the place of history. Without one the conversation stays
//! whole for as long as it fits, and then gives way to an excerpt of itself.

use super::Decider;
use crate::compaction::{Cut, SUMMARY_TRIES};
use crate::conversation::{FailureClass, ModelFailure, Reply, StopReason, Usage};
use crate::event::Remedy;
use crate::session::{SizeStage, may_be_refusal};
use crate::{Event, Rejection};

/// A server that refuses the conversation is asked for a summary this many more times, each with half the transcript.
const SHORTER_TRANSCRIPTS: u32 = 3;

impl Decider<'_> {
    pub(super) fn request_compaction(&mut self) -> Result<(), Rejection> {
        if self.session.has_agent() {
            return Err(Rejection::AgentsContext);
        }
        if !self.session.can_compact() && self.session.calls.is_empty() {
            return Err(Rejection::NothingToCompact);
        }
        self.emit(Event::CompactionRequested);
        Ok(())
    }

    pub(super) fn summary_written(&mut self, cut: Cut, summary: Reply) {
        let Reply { usage, cost_micros, .. } = summary;
        let discarded =
            |cause| ModelFailure { usage, cost_micros, ..ModelFailure::new(FailureClass::Transient, cause) };
        if self.session.server.size_check.stage == SizeStage::Probing {
            let cause = "the model's server answers a smaller request, so the conversation may be too long for it";
            return self.retry_at_once(discarded(cause), Some(Remedy::SameRequest));
        }

        let fault = match summary.stop {
            StopReason::Complete if !summary.calls.is_empty() || summary.may_hold_call => {
                "the model went on with the task in place of summarizing the conversation"
            }
            StopReason::Complete if summary.text.trim().is_empty() => "the model gave no summary of the conversation",
            StopReason::Complete => return self.compact(cut, summary.text.trim(), usage, cost_micros),
            StopReason::Refused => "the model refused to summarize the conversation",
            StopReason::Truncated => "the model's summary of the conversation was cut off by the output limit",
            StopReason::Paused | StopReason::Malformed | StopReason::Unknown => {
                "the model's summary of the conversation did not come to a proper end"
            }
        };
        self.discard_summary(cut, discarded(fault));
    }

    pub(super) fn summary_failed(&mut self, cut: Cut, failure: ModelFailure) {
        if self.session.server.size_check.wants_summary() && failure.class != FailureClass::Final {
            // A smaller request fares no better, so this is an outage after all.
            return self.wait_out(failure);
        }
        if !self.session.server.is_trying_compaction() {
            return match failure.class {
                FailureClass::Rejected => self.discard_summary(cut, failure),
                _ => self.handle_by_class(failure),
            };
        }
        // The server may be refusing everything, so no history is given up without a summary from it.
        if may_be_refusal(&failure) && self.session.pressure.discarded_summaries() < SHORTER_TRANSCRIPTS {
            self.retry_at_once(failure, Some(Remedy::DiscardSummary));
        } else {
            self.handle_by_class(failure);
        }
    }

    fn discard_summary(&mut self, cut: Cut, failure: ModelFailure) {
        if self.session.pressure.discarded_summaries() < SUMMARY_TRIES || !self.session.is_out_of_room() {
            return self.retry_at_once(failure, Some(Remedy::DiscardSummary));
        }
        let text = format!("An excerpt takes the place of the older steps, since {}.", failure.message);
        self.compact(cut, "", failure.usage, failure.cost_micros);
        self.tell_user("compaction", text);
    }

    /// An empty summary is replaced by an excerpt of the transcript.
    fn compact(&mut self, cut: Cut, summary: &str, usage: Usage, cost_micros: Option<u64>) {
        self.emit(Event::Compacted(self.session.compaction(cut, summary, usage, cost_micros)));
    }
}
