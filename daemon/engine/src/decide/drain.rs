//! The drain barrier: after a parallel batch and before compaction, work that is still under way
//! gets a moment to end, so that the next step starts from a settled workspace.

use std::collections::BTreeSet;

use super::Decider;
use crate::{CallId, Remark};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Drain {
    /// Calls of the last reply ran side by side.
    pub after_batch: bool,
    /// Calls that were closed without their result, and may still be running.
    pub abandoned: BTreeSet<CallId>,
    /// On the steady clock.
    pub deadline: Option<u64>,
    /// Work of earlier actions has outlived a barrier. A server would otherwise cost every later one its full time.
    given_up_before: CallId,
}

impl Decider<'_> {
    /// Whether the next request must wait.
    pub(super) fn draining(&mut self, before_compaction: bool) -> bool {
        let session = &mut *self.session;
        let drain = &mut session.in_flight.drain;
        let jobs = session.jobs.range(drain.given_up_before..).count();
        let outstanding = jobs + drain.abandoned.len();
        if outstanding > 0 && (drain.after_batch || before_compaction) {
            let deadline = *drain.deadline.get_or_insert(self.now.steady.saturating_add(session.spec.guards.drain_ms));
            if self.now.steady < deadline {
                return true;
            }
            drain.abandoned.clear();
            drain.given_up_before = session.next_action;
            self.decision.remarks.push(Remark::DrainTimedOut { outstanding });
        }
        drain.lift();
        false
    }
}

impl Drain {
    pub fn lift(&mut self) {
        (self.after_batch, self.deadline) = (false, None);
    }
}
