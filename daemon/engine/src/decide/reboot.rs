//! Waiting for the host to check the workspace after a reboot, which may have lost writes that the journal calls done.
//!
//! Invariant: until the check has come back, no turn starts, resumes or ends, and no checkpoint is taken.

use super::Decider;
use crate::Reason;
use crate::event::{Problem, REBOOT_TOPIC, TurnOutcome};

impl Decider<'_> {
    pub(super) fn rebooted(&mut self) {
        self.session.in_flight.awaits_workspace_check = true;
    }

    pub(super) fn workspace_checked(
        &mut self,
        report: Option<String>,
        doubt: Option<Problem>,
        failure: Option<Problem>,
    ) {
        self.session.in_flight.awaits_workspace_check = false;
        if let Some(report) = report {
            self.tell_model(REBOOT_TOPIC, report);
        }

        if self.has_answered() {
            // The model can no longer act on the report, and its answer may rest on what was lost.
            if let Some(problem) = failure.or(doubt) {
                self.end(TurnOutcome::Failed, Some(Reason::WritesLost), Some(problem));
            }
        } else if let Some(problem) = failure {
            self.fail(Reason::WritesLost, problem);
        }
    }

    /// Fails the turn. If this answers a check, an answer that the model gave before the reboot does not save it.
    pub(super) fn workspace_missing(&mut self, problem: Problem) {
        let was_checking = std::mem::take(&mut self.session.in_flight.awaits_workspace_check);
        if was_checking && self.has_answered() {
            self.end(TurnOutcome::Failed, Some(Reason::WorkspaceMissing), Some(problem));
        } else {
            self.fail(Reason::WorkspaceMissing, problem);
        }
    }

    fn has_answered(&self) -> bool {
        let ending = self.session.turn.as_ref().and_then(|turn| turn.ending());
        ending.is_some_and(|ending| ending.outcome == TurnOutcome::Finished)
    }
}
