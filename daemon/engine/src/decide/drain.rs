//! The drain barrier: after a parallel batch and before compaction, work that is still under way
//! gets a moment to end, so that the next step starts from a settled workspace.
//!
//! Invariant: the same work is waited for only once. A server would otherwise cost every barrier its full time.

use std::collections::BTreeSet;

use super::Decider;
use crate::{CallId, Remark};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Drain {
    /// Whether calls of the last reply ran side by side.
    after_batch: bool,
    /// The calls that were closed without their result, and may still be running.
    abandoned: BTreeSet<CallId>,
    /// When the barrier that is up gives up, on the steady clock.
    deadline: Option<u64>,
    /// Jobs with lower numbers than this have outlived a barrier.
    given_up_before: CallId,
}

impl Drain {
    pub fn note_batch(&mut self) {
        self.after_batch = true;
    }

    pub fn note_abandoned(&mut self, id: CallId) {
        self.abandoned.insert(id);
    }

    pub fn note_return(&mut self, id: CallId) {
        self.abandoned.remove(&id);
    }

    pub fn deadline(&self) -> Option<u64> {
        self.deadline
    }

    pub fn lift(&mut self) {
        self.after_batch = false;
        self.deadline = None;
    }
}

impl Decider<'_> {
    /// Raises or lifts the barrier, and returns whether the next request must wait at it.
    pub(super) fn wait_for_drain(&mut self, before_compaction: bool) -> bool {
        let session = &mut *self.session;
        let drain = &mut session.in_flight.drain;
        let jobs = session.jobs.running().filter(|(job, _)| *job >= drain.given_up_before).count();
        let outstanding = jobs + drain.abandoned.len();
        if outstanding == 0 || !drain.after_batch && !before_compaction {
            drain.lift();
            return false;
        }

        let deadline = *drain.deadline.get_or_insert(self.now.steady.saturating_add(session.spec.guards.drain_ms));
        if self.now.steady < deadline {
            return true;
        }
        *drain = Drain { given_up_before: session.calls.next_id(), ..Drain::default() };
        self.remark(Remark::DrainTimedOut { outstanding });
        false
    }
}
