//! The way of a reply's calls: judged, approved, checkpointed, started.
//!
//! Read-only calls that stand together run together. Any other call runs alone, in the reply's order.

use grinta_policy::Decision;

use super::{Decider, RunningCall};
use crate::call::{Cover, Stage};
use crate::event::Occasion;
use crate::{Assessment, CallId, CallResult, CallStatus, Dialogue, Effect, Event};

/// Further read-only calls wait for one of these to end.
const PARALLEL_CALLS: usize = 16;

impl Decider<'_> {
    pub(super) fn run_calls(&mut self) {
        let mut after = 0;
        while let Some((&action, _)) = self.session.actions.range(after + 1..).next() {
            if !self.run_call(action) {
                return;
            }
            after = action;
        }
    }

    /// Takes one call as far as it can go, and says whether the next may follow.
    fn run_call(&mut self, action: CallId) -> bool {
        let Some(assessment) = self.session.actions[&action].assessment.clone() else {
            self.seek_judgement(action);
            return false;
        };
        if let Some(may_follow) = self.guard_call(action) {
            return may_follow;
        }
        let open = &self.session.actions[&action];
        let (stage, cover, running) = (open.stage.clone(), open.cover, self.session.in_flight.calls.len());
        match &stage {
            Stage::Started { .. } => return assessment.is_read_only(),
            Stage::Asked => return false,
            Stage::Denied { message } => {
                let text = format!("The user denied this call, so it did not run. {message}");
                self.close(action, CallResult::new(CallStatus::Refused, text.trim_end()));
                return true;
            }
            Stage::Proposed if assessment.decision == Decision::Refuse => {
                let text = format!("Refused by policy, so it did not run: {}.", assessment.reasons.join("; "));
                self.close(action, CallResult::new(CallStatus::Refused, text));
                return true;
            }
            Stage::Proposed | Stage::Approved => {}
        }
        if let Some(Ok(dialogue)) = assessment.role.and_then(|role| Dialogue::read(role, &open.call.arguments)) {
            if running == 0 {
                self.converse(action, dialogue);
            }
            return running == 0;
        }
        let must_ask = stage == Stage::Proposed && self.needs_approval(&assessment, cover);
        if running >= PARALLEL_CALLS || running > 0 && (must_ask || !assessment.is_read_only()) {
            return false;
        }
        if must_ask {
            self.ask(action, assessment, cover);
            return false;
        }
        if !assessment.is_read_only() && cover == Cover::Untried && self.checkpoint(Occasion::Before(action)) {
            return false;
        }
        self.start(action, &assessment);
        assessment.is_read_only()
    }

    fn start(&mut self, action: CallId, assessment: &Assessment) {
        self.emit(Event::CallStarted { action });
        self.session.in_flight.drain.after_batch |= !self.session.in_flight.calls.is_empty();
        let deadline = self.now.steady.saturating_add(assessment.timeout_ms);
        self.session.in_flight.calls.insert(action, RunningCall { deadline, cancelled: None });
        let call = self.session.actions[&action].call.clone();
        self.effect(Effect::RunCall { action, call, read_only: assessment.is_read_only() });
    }

    pub(super) fn call_returned(&mut self, action: CallId, result: CallResult) {
        let Some(running) = self.session.in_flight.calls.remove(&action) else {
            self.session.in_flight.drain.abandoned.remove(&action);
            return self.emit(Event::LateResult { action, result });
        };
        match running.cancelled {
            Some(reason) if result.status == CallStatus::Interrupted => self.close_cut(action, reason, &result.output),
            // It ended by itself before the cancellation reached it, and its real result is worth more.
            Some(_) | None => self.close(action, result),
        }
    }

    /// Gives a call its one result.
    pub(super) fn close(&mut self, action: CallId, result: CallResult) {
        self.withdraw_judgement_of(action);
        let open = &self.session.actions[&action];
        let duration_ms = match open.stage {
            Stage::Started { at } => self.now.wall.abs_diff(at),
            Stage::Proposed | Stage::Asked | Stage::Approved | Stage::Denied { .. } => 0,
        };
        if open.assessment.is_none() {
            self.emit(Event::CallRequested {
                action,
                tool: open.call.name.clone(),
                assessment: Assessment::unjudged(),
            });
        }
        self.emit(Event::CallFinished { action, result, duration_ms });
    }

    pub(super) fn job_ended(&mut self, job: CallId, exit_code: Option<i32>) {
        // While the session is reaped, the proof ends its jobs, and the model is told of them together.
        if self.session.jobs.contains_key(&job) && !self.session.in_flight.proof.is_running() {
            self.emit(Event::JobEnded { job, exit_code });
        }
    }
}
