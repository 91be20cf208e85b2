//! Closing actions before their own end, with a result that tells the model the truth.

use super::Decider;
use crate::{CallId, CallResult, CallStatus, ClearReason, Driver, Effect, Rejection, Remark};

/// A cancelled call has this long to return its output. After that it is closed without, and what it
/// returns is a late result.
const CANCEL_GRACE_MS: u64 = 5_000;

impl Decider<'_> {
    /// Cancels the model request and every open call.
    pub(super) fn clear_all(&mut self, reason: ClearReason) {
        if self.session.spec.driver == Driver::Agent {
            return self.stop_agent(reason);
        }
        self.cancel_model();
        // First, so that no crash leaves them to run after a call whose outcome is unknown.
        self.close_unstarted(reason);
        for action in self.session.in_flight.calls.keys().copied().collect::<Vec<_>>() {
            self.cancel(action, reason);
        }
    }

    /// Like `clear_all`, but calls that have not started stay open if none before them is cut short.
    /// So an approval request outlives a restart.
    pub(super) fn clear_running(&mut self, reason: ClearReason) {
        let nothing_runs = self.session.in_flight.calls.is_empty() && self.session.spec.driver != Driver::Agent;
        if nothing_runs { self.cancel_model() } else { self.clear_all(reason) }
    }

    /// Cancels one running call, by default the latest, and leaves the others and the turn to go on.
    pub(super) fn clear_one(&mut self, action: Option<CallId>) -> Result<(), Rejection> {
        let mut running = self.session.in_flight.calls.iter().rev().filter(|(_, call)| call.cancelled.is_none());
        let (&found, _) =
            running.find(|(id, _)| action.is_none_or(|action| action == **id)).ok_or(Rejection::NotRunning)?;
        // The calls after a write may count on it.
        if self.session.actions[&found].assessment.as_ref().is_none_or(|assessment| !assessment.is_read_only()) {
            self.close_unstarted(ClearReason::Cancelled);
        }
        self.cancel(found, ClearReason::Cancelled);
        Ok(())
    }

    pub(super) fn close_unstarted(&mut self, reason: ClearReason) {
        let unstarted = self.session.actions.iter().filter(|(_, open)| !open.is_started());
        // The last first, so that no crash closes a call and leaves one after it to run.
        for action in unstarted.map(|(&action, _)| action).rev().collect::<Vec<_>>() {
            if reason == ClearReason::JournalDamaged {
                self.close_cut(action, reason, "");
                continue;
            }
            let text = format!("This call never started: the step was interrupted because {}.", reason.cause());
            self.close(action, CallResult::new(CallStatus::NotStarted, text));
            self.remark_cleared(action, reason);
        }
    }

    fn cancel(&mut self, action: CallId, reason: ClearReason) {
        let running = self.session.in_flight.calls.get_mut(&action).filter(|running| running.cancelled.is_none());
        if let Some(running) = running {
            (running.cancelled, running.deadline) = (Some(reason), self.now.steady + CANCEL_GRACE_MS);
            self.effect(Effect::CancelCall { action });
        }
    }

    pub(super) fn expire_calls(&mut self) {
        let expired = self.session.in_flight.calls.iter().filter(|(_, running)| running.deadline <= self.now.steady);
        for (action, cancelled) in expired.map(|(&action, running)| (action, running.cancelled)).collect::<Vec<_>>() {
            match cancelled {
                None if self.session.is_handing_over() => {
                    self.close_unstarted(ClearReason::Shutdown);
                    self.cancel(action, ClearReason::Shutdown);
                }
                None => self.cancel(action, ClearReason::Timeout),
                Some(reason) => {
                    self.session.in_flight.calls.remove(&action);
                    self.session.in_flight.drain.abandoned.insert(action);
                    self.close_cut(action, reason, "");
                }
            }
        }
    }

    /// Closes a call that started and did not end by itself.
    pub(super) fn close_cut(&mut self, action: CallId, reason: ClearReason, output: &str) {
        let timeout_ms =
            self.session.actions[&action].assessment.as_ref().map_or(0, |assessment| assessment.timeout_ms);
        let (status, mut text) = if reason == ClearReason::Timeout {
            let seconds = timeout_ms as f64 / 1000.0;
            (CallStatus::TimedOut, format!("This call timed out after {seconds} s and was stopped."))
        } else {
            let text = format!(
                "This call was interrupted because {}. Its outcome is unknown: it may have done none, some or all of \
                 its work. It was not run again, so check before you repeat it.",
                reason.cause()
            );
            (CallStatus::Interrupted, text)
        };
        let mut partial_output_at = None;
        if !output.is_empty() {
            text.push_str("\nOutput so far:\n");
            partial_output_at = Some(text.len());
            text.push_str(output);
        }
        self.close(action, CallResult { partial_output_at, ..CallResult::new(status, text) });
        self.remark_cleared(action, reason);
    }

    fn remark_cleared(&mut self, action: CallId, reason: ClearReason) {
        self.decision.remarks.push(Remark::ActionCleared { action, reason, outstanding: self.session.actions.len() });
    }
}
