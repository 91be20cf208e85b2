//! Takes each of a reply's calls through its stages: it is judged, approved, checkpointed and started.
//!
//! Invariant: read-only calls that stand together run together. Any other call runs alone, in the reply's order.

use grinta_policy::Decision;

use super::Decider;
use super::in_flight::RunningCall;
use crate::call::{Cover, Stage};
use crate::event::Occasion;
use crate::{Assessment, CallId, CallResult, CallStatus, Dialogue, Effect, Event};

/// Further read-only calls wait for one of these to end.
const PARALLEL_CALLS: usize = 16;

impl Decider<'_> {
    /// Takes each open call as far as it can go, up to the first that the others must wait for.
    pub(super) fn run_calls(&mut self) {
        let mut next = self.session.calls.ids_after(0).next();
        while let Some(id) = next {
            self.advance_call(id);
            if !self.lets_others_follow(id) {
                return;
            }
            next = self.session.calls.ids_after(id).next();
        }
    }

    /// Whether a call is closed, or is running and can change nothing.
    fn lets_others_follow(&self, id: CallId) -> bool {
        let Some(open) = self.session.calls.get(id) else { return true };
        open.is_started() && open.assessment.as_ref().is_some_and(Assessment::is_read_only)
    }

    fn advance_call(&mut self, id: CallId) {
        let open = &self.session.calls[id];
        let Some(assessment) = &open.assessment else { return self.seek_judgement(id) };
        match &open.stage {
            Stage::Started { .. } | Stage::Asked => {}
            Stage::Denied { message } => {
                let text = format!("The user denied this call, so it did not run. {message}");
                self.close(id, CallResult::new(CallStatus::Refused, text.trim_end()));
            }
            Stage::Proposed => self.admit(id, assessment.clone()),
            Stage::Approved => self.start_when_ready(id, &assessment.clone()),
        }
    }

    /// Puts a judged call to the guards and to policy, and then answers it, asks about it or starts it.
    fn admit(&mut self, id: CallId, assessment: Assessment) {
        if let Some(objection) = self.session.objection(id) {
            return self.hold_back(id, objection);
        }
        if assessment.decision == Decision::Refuse {
            let text = format!("Refused by policy, so it did not run: {}.", assessment.reasons.join("; "));
            return self.close(id, CallResult::new(CallStatus::Refused, text));
        }

        let open = &self.session.calls[id];
        let is_alone = self.session.in_flight.calls.is_empty();
        match assessment.role.and_then(|role| Dialogue::read(role, &open.call.arguments)) {
            Some(Ok(dialogue)) if is_alone => self.converse(id, dialogue),
            Some(Ok(_)) => {}
            Some(Err(complaint)) => self.close(id, CallResult::new(CallStatus::Failed, complaint)),
            None if !self.needs_approval(&assessment, open.cover) => self.start_when_ready(id, &assessment),
            None if is_alone => self.ask(id, assessment),
            None => {}
        }
    }

    /// Starts a call that may run, once it has its place and, if it can write, its checkpoint.
    pub(super) fn start_when_ready(&mut self, id: CallId, assessment: &Assessment) {
        let read_only = assessment.is_read_only();
        let running = self.session.in_flight.calls.len();
        if running >= PARALLEL_CALLS || running > 0 && !read_only {
            return;
        }
        if self.lacks_checkpoint(id, assessment) {
            return self.seek_checkpoint(Occasion::Before(id));
        }

        self.emit(Event::CallStarted { action: id });
        let in_flight = &mut self.session.in_flight;
        if running > 0 {
            in_flight.drain.note_batch();
        }
        let deadline = self.now.steady.saturating_add(assessment.timeout_ms);
        in_flight.calls.insert(id, RunningCall { deadline, cancelled: None });
        let call = self.session.calls[id].call.clone();
        self.effect(Effect::RunCall { action: id, call, read_only });
    }

    /// Whether a call could write, and no checkpoint has been tried before it.
    pub(super) fn lacks_checkpoint(&self, id: CallId, assessment: &Assessment) -> bool {
        !assessment.is_read_only() && self.session.calls[id].cover == Cover::Untried && self.session.takes_checkpoints()
    }

    pub(super) fn call_returned(&mut self, id: CallId, result: CallResult) {
        let Some(running) = self.session.in_flight.calls.remove(&id) else {
            self.session.in_flight.drain.note_return(id);
            return self.emit(Event::LateResult { action: id, result });
        };
        match running.cancelled {
            Some(reason) if result.status == CallStatus::Interrupted => self.close_cut(id, reason, &result.output),
            // It ended by itself before the cancellation reached it, and its real result is worth more.
            Some(_) | None => self.close_with_own_result(id, result),
        }
    }

    /// Closes a call that ran to its end, and tells the model beforehand if the result closes the grounding gate.
    pub(super) fn close_with_own_result(&mut self, id: CallId, result: CallResult) {
        let session = &*self.session;
        let advice = session.guards.gate.advice(&session.calls[id], &result, &session.spec.guards);
        self.close(id, CallResult { advice, ..result });
    }

    /// Gives a call its one result.
    pub(super) fn close(&mut self, id: CallId, result: CallResult) {
        self.withdraw_judgement_of(id);
        let open = &self.session.calls[id];
        let duration_ms = match open.stage {
            Stage::Started { at } => self.now.wall.abs_diff(at),
            Stage::Proposed | Stage::Asked | Stage::Approved | Stage::Denied { .. } => 0,
        };
        if open.assessment.is_none() {
            let tool = open.call.name.clone();
            self.emit(Event::CallRequested { action: id, tool, assessment: Assessment::unjudged() });
        }
        self.emit(Event::CallFinished { action: id, result, duration_ms });
    }

    pub(super) fn job_ended(&mut self, job: CallId, exit_code: Option<i32>) {
        // While the session is reaped, the proof ends its jobs, and the model is told of them together.
        if self.session.jobs.is_running(job) && !self.session.in_flight.proof.is_running() {
            self.emit(Event::JobEnded { job, exit_code });
        }
    }
}
