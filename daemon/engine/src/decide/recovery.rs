//! Losses, shutdowns and retries.
//!
//! Invariant: what was cut short is closed and never run again, and the turn goes on within its attempts.

use std::collections::BTreeMap;

use super::Decider;
use super::in_flight::DaemonStage;
use crate::event::{Problem, Runner, TurnOutcome};
use crate::session::{Phase, Turn};
use crate::time::Wait;
use crate::{
    CallId, CallStatus, ClearReason, Event, Held, Now, OpenCall, Reason, Rejection, Session, Timestamp, topic,
};

/// The first retry is immediate. Each later one waits this much longer than the one before.
const ATTEMPT_DELAY_MS: i64 = 1_000;

impl Session {
    /// Returns the wait for the next attempt, if one was lost.
    pub(crate) fn resume_wait(&self) -> Option<Wait> {
        let Phase::Lost { at } = self.turn.as_ref()?.phase else { return None };
        Some(Wait { from: at, until: at + ATTEMPT_DELAY_MS * i64::from(self.recovery.attempt() - 1) })
    }

    /// Whether the turn waits for a person, or for the place in the queue that it gave up to do so.
    pub(super) fn waits_for_person(&self) -> bool {
        // An agent's request dies with its process, so there a death cuts the wait short too.
        let asked = self.approval().is_some() && !self.has_agent();
        let queued = self.wants_place() && (!self.has_agent() || self.calls.is_empty());
        asked
            || queued
            || self.turn.as_ref().is_some_and(|turn| turn.question.is_some() || turn.phase == Phase::Expired)
    }

    /// Whether a death now cuts work short. One during a wait, a stop or a recovery does not.
    pub(super) fn is_working(&self) -> bool {
        let is_active = self.turn.as_ref().is_some_and(|turn| turn.phase == Phase::Working && turn.retry().is_none());
        is_active && !self.recovery.owes_proof() && !self.waits_for_person()
    }

    /// Says that this daemon was started to continue the session, so that its turn goes on however long ago it was cut
    /// short. It comes before [`Input::Restarted`](crate::Input::Restarted).
    pub fn note_foreground_run(&mut self) {
        self.in_flight.is_foreground = true;
    }

    /// Whether a turn that was cut short may not go on without a person.
    pub(super) fn is_stale(&self, now: Now) -> bool {
        // Otherwise a look at a cancelled job would start a daemon that goes on with it.
        if self.spec.batch.is_some() {
            return !self.in_flight.is_foreground;
        }
        self.alive_until().saturating_add_unsigned(self.spec.limits.resume_within_ms) < now.wall
    }

    /// Returns the latest time at which a daemon can have died without writing another event.
    fn alive_until(&self) -> Timestamp {
        let retry = self.turn.as_ref().and_then(Turn::retry).map(|retry| retry.at);
        self.calls()
            .values()
            .filter_map(OpenCall::deadline)
            .chain(retry)
            .chain(self.check_deadline())
            .fold(self.updated, Timestamp::max)
    }
}

impl Decider<'_> {
    pub(super) fn restarted(&mut self, held: Vec<(CallId, Held)>, has_processes: bool) {
        if self.session.is_command() {
            self.take_up_command();
            // The command may still be running, so nothing is to be reaped yet.
            if self.session.turn_goes_on() {
                return;
            }
        }
        let session = &*self.session;
        let has_expired = session.is_stale(self.now) && session.turn_goes_on() && !session.waits_for_person();
        let was_working = session.is_working();
        let has_orphans = !session.recovery.owes_proof() && (has_processes || session.jobs.any_running());
        let had_expired = session.phase() == Some(&Phase::Expired);
        let goes_on = had_expired || (session.turn_goes_on() && !session.waits_for_person());
        let may_lack_changes = session.in_flight.is_foreground && goes_on && session.may_write(session.settings());

        // The crash may have come between an event and the change of state that it calls for.
        self.settle();
        // This goes before the loss, whose time would make the turn look recent to the next daemon.
        if has_expired {
            self.emit(Event::ResumeExpired);
        }
        if was_working || has_orphans {
            let attempt = was_working.then_some(self.session.recovery.attempt());
            self.emit(Event::RunnerLost { runner: Runner::Daemon, detail: "the daemon died".to_owned(), attempt });
        }
        if may_lack_changes {
            let text = "This turn was cut short, and goes on in a batch job. Such a job may be given a fresh checkout, \
                so check that any changes made earlier are still there.";
            self.tell_model("continued_job", text);
        }

        if self.session.agent_has_turn() {
            return self.stop_agent(ClearReason::RunnerLost);
        }
        self.close_started_calls(held.into_iter().collect());
        self.settle();
    }

    /// Closes each call that was running under the dead daemon, with whatever its keeper held.
    fn close_started_calls(&mut self, mut held: BTreeMap<CallId, Held>) {
        let started = self.session.calls.ids_where(OpenCall::is_started);
        let ran_to_end = |id| matches!(held.get(id), Some(Held::Finished(end)) if end.status != CallStatus::NotStarted);
        if !started.iter().all(ran_to_end) {
            self.close_unstarted(ClearReason::RunnerLost);
        }
        for id in started {
            match held.remove(&id) {
                Some(Held::Finished(result)) => self.close_with_own_result(id, result),
                Some(Held::Partial(output)) => self.close_cut(id, ClearReason::RunnerLost, &output),
                None => self.close_cut(id, ClearReason::RunnerLost, ""),
            }
        }
    }

    pub(super) fn lost(&mut self, runner: Runner, detail: String) {
        self.record_loss(runner, detail);
        self.clear_running(ClearReason::RunnerLost);
    }

    pub(super) fn record_loss(&mut self, runner: Runner, detail: String) {
        let attempt = self.session.is_working().then_some(self.session.recovery.attempt());
        self.emit(Event::RunnerLost { runner, detail, attempt });
    }

    pub(super) fn shut_down(&mut self) {
        if self.session.is_command() {
            let message = "the command was stopped, because the daemon was".to_owned();
            let hint = Some("`grinta daemon restart` leaves commands running".to_owned());
            self.end_command(TurnOutcome::Stopped, None, Some(Problem { message, hint }));
        }
        self.suspend();
    }

    /// Stops the session's processes, and leaves its turn for the next daemon to resume.
    pub(super) fn suspend(&mut self) {
        self.session.in_flight.daemon = DaemonStage::Closing;
        if self.session.is_working() {
            self.emit(Event::Suspended);
        } else {
            self.session.in_flight.proof.want_sweep();
        }
        self.clear_running(ClearReason::Shutdown);
    }

    /// Begins the next attempt when it is due, or fails the turn if it has none. The proof is in hand.
    pub(super) fn resume_after_loss(&mut self) {
        let session = &*self.session;
        let attempt = session.recovery.attempt();
        if attempt >= session.spec.limits.max_attempts {
            let message = format!("the turn was cut short {attempt} times, which is all its attempts");
            let hint = Some(format!("start afresh with `grinta retry {}`", session.spec.id));
            self.fail(Reason::SessionRetryExhausted, Problem { message, hint });
        } else if session.resume_wait().is_none_or(|wait| wait.left(self.now) == 0) {
            self.resume_as(attempt + 1);
        }
    }

    /// Resumes the turn with all its attempts, as a person may.
    pub(super) fn resume_afresh(&mut self) {
        self.resume_as(1);
    }

    pub(super) fn resume_as(&mut self, attempt: u32) {
        self.emit(Event::Resumed { attempt, max_attempts: self.session.spec.limits.max_attempts });
        self.settle();
    }

    pub(super) fn retry(&mut self, force: bool) -> Result<(), Rejection> {
        if self.session.recovery.quarantine().is_some() {
            if force {
                self.override_proof();
            }
            self.session.in_flight.proof.try_now();
            return Ok(());
        }

        let session = &*self.session;
        match &session.turn {
            _ if session.is_command() => return Err(Rejection::PlainCommand),
            Some(turn) if turn.phase == Phase::Expired => self.resume_afresh(),
            Some(_) if session.wants_place() => {}
            Some(turn) if turn.retry().is_some() => self.skip_wait(),
            Some(_) => return Err(Rejection::Busy),
            None if session.wants_place() => self.requeue(force),
            None if session.last_turn.as_ref().is_none_or(|end| end.outcome == TurnOutcome::Finished) => {
                return Err(Rejection::NothingToRetry);
            }
            None => {
                let has_never_worked =
                    (session.lacks_place() || session.needs_preparing()) && session.prompt().is_empty();
                let was_told_to_stop = session.inbox.has_notice(topic::INTERRUPTED);
                let has_nothing_to_do = session.window.last_reply().is_some() || session.prompt().is_empty();
                if !has_never_worked && (has_nothing_to_do || was_told_to_stop) {
                    self.tell_model("retry", "The user asked you to go on.");
                }
                if self.session.lacks_place() { self.requeue(force) } else { self.start_turn() }
            }
        }
        Ok(())
    }
}
