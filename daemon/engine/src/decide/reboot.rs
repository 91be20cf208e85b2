//! Waiting for the host to check the workspace after a reboot, which may have lost writes that the journal calls done.
//!
//! Invariant: until the check has come back, no turn starts, resumes or ends, and no checkpoint is taken.

use super::Decider;
use crate::Reason;
use crate::event::{Problem, TurnOutcome};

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
            self.tell_model("reboot", report);
        }

        let ending = self.session.turn.as_ref().and_then(|turn| turn.ending());
        let has_answered = ending.is_some_and(|ending| ending.outcome == TurnOutcome::Finished);
        if has_answered {
            // The model can no longer act on the report, and its answer may rest on what was lost.
            if let Some(problem) = failure.or(doubt) {
                self.end(TurnOutcome::Failed, Some(Reason::WritesLost), Some(problem));
            }
        } else if let Some(problem) = failure {
            self.fail(Reason::WritesLost, problem);
        }
    }
}
