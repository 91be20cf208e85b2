//! Losses, shutdowns and retries: what was cut short is closed, never run again, and the turn goes on
//! within its budget.

use super::Decider;
use crate::call::OpenCall;
use crate::event::{Problem, Runner, TurnOutcome};
use crate::turn::Pause;
use crate::{CallId, CallStatus, ClearReason, Driver, Event, Held, Now, Reason, Rejection, Session, Timestamp};

/// The first retry is immediate. Each later one waits this much longer than the one before.
const ATTEMPT_DELAY_MS: i64 = 1_000;

impl Session {
    /// When the next attempt is due, if one was lost.
    pub(crate) fn resume_at(&self) -> Option<Timestamp> {
        let turn = self.turn.as_ref().filter(|turn| turn.ending.is_none() && !turn.expired)?;
        match turn.pause? {
            Pause::Lost { at } => Some(at + ATTEMPT_DELAY_MS * i64::from(self.attempt - 1)),
            Pause::Suspended => None,
        }
    }

    pub(super) fn waits_for_person(&self) -> bool {
        // An agent's request dies with its process, so there a death cuts the wait short too.
        let asked = self.approval().is_some() && self.spec.driver != Driver::Agent;
        asked || self.turn.as_ref().is_some_and(|turn| turn.question.is_some() || turn.expired)
    }

    /// Whether a death now cuts work short. One during a wait, a stop or a recovery does not.
    fn is_working(&self) -> bool {
        let active = self.turn.as_ref().is_some_and(|t| t.ending.is_none() && t.pause.is_none() && t.retry.is_none());
        active && !self.owes_proof && !self.waits_for_person()
    }

    /// Whether it was cut short too long ago to go on without a person.
    pub(super) fn is_stale(&self, now: Now) -> bool {
        self.alive_until().saturating_add_unsigned(self.spec.limits.resume_within_ms) < now.wall
    }

    /// The latest that a daemon can have died without writing another event.
    fn alive_until(&self) -> Timestamp {
        let retry = self.turn.as_ref().and_then(|turn| Some(turn.retry?.at));
        self.actions.values().filter_map(OpenCall::deadline).chain(retry).fold(self.updated, Timestamp::max)
    }
}

impl Decider<'_> {
    pub(super) fn restarted(&mut self, held: Vec<(CallId, Held)>, has_processes: bool) {
        let session = &*self.session;
        let expired = session.is_stale(self.now) && session.turn_goes_on() && !session.waits_for_person();
        let working = session.is_working();
        let started = session.actions.iter().filter(|(_, open)| open.is_started());
        let mut cut: Vec<_> = started.map(|(&action, _)| (action, String::new())).collect();

        // The crash may have come between an event and the change of state that it calls for.
        self.settle();
        // Before the loss, whose time would make the turn look recent to the next daemon.
        if expired {
            self.emit(Event::ResumeExpired);
        }
        if working || !self.session.owes_proof && (has_processes || !self.session.jobs.is_empty()) {
            let attempt = working.then_some(self.session.attempt);
            self.emit(Event::RunnerLost { runner: Runner::Daemon, detail: "the daemon died".to_owned(), attempt });
        }
        if self.session.spec.driver == Driver::Agent {
            return self.stop_agent(ClearReason::RunnerLost);
        }
        let finished = |(action, _): &(CallId, String)| {
            let ran = |held: &Held| matches!(held, Held::Finished(result) if result.status != CallStatus::NotStarted);
            held.iter().any(|(of, held)| of == action && ran(held))
        };
        if !cut.iter().all(finished) {
            self.close_unstarted(ClearReason::RunnerLost);
        }
        for (action, held) in held {
            let Some(position) = cut.iter().position(|(started, _)| *started == action) else { continue };
            match held {
                Held::Partial(output) => cut[position].1 = output,
                Held::Finished(result) => {
                    cut.remove(position);
                    self.close(action, result);
                }
            }
        }
        for (action, output) in cut {
            self.close_cut(action, ClearReason::RunnerLost, &output);
        }
        self.settle();
    }

    pub(super) fn lost(&mut self, runner: Runner, detail: String) {
        self.record_loss(runner, detail);
        self.clear_running(ClearReason::RunnerLost);
    }

    pub(super) fn record_loss(&mut self, runner: Runner, detail: String) {
        let attempt = self.session.is_working().then_some(self.session.attempt);
        self.emit(Event::RunnerLost { runner, detail, attempt });
    }

    pub(super) fn suspend(&mut self) {
        self.session.in_flight.suspending = true;
        if self.session.is_working() {
            self.emit(Event::Suspended);
        } else {
            self.session.in_flight.sweep = true;
        }
        self.clear_running(ClearReason::Shutdown);
    }

    /// With the proof in hand.
    pub(super) fn resume(&mut self) {
        let session = &*self.session;
        let Some(turn) = session.turn.as_ref().filter(|turn| !turn.expired) else { return };
        let (attempt, max_attempts) = (session.attempt, session.spec.limits.max_attempts);
        match turn.pause {
            Some(Pause::Lost { .. }) if attempt >= max_attempts => {
                let message = format!("the turn was cut short {attempt} times, which is all its attempts");
                let hint = Some(format!("start afresh with `grinta retry {}`", session.spec.id));
                self.fail(Reason::SessionRetryExhausted, Problem { message, hint });
            }
            Some(Pause::Lost { .. }) if session.resume_at().is_some_and(|at| self.now.until(at) > 0) => {}
            Some(Pause::Lost { .. }) => self.resume_as(attempt + 1),
            Some(Pause::Suspended) | None => self.resume_as(attempt),
        }
    }

    pub(super) fn resume_afresh(&mut self) {
        self.resume_as(1);
    }

    fn resume_as(&mut self, attempt: u32) {
        self.emit(Event::Resumed { attempt, max_attempts: self.session.spec.limits.max_attempts });
        self.settle();
    }

    pub(super) fn retry(&mut self, force: bool) -> Result<(), Rejection> {
        let session = &*self.session;
        match &session.turn {
            _ if session.quarantine.is_some() => {
                if force {
                    self.override_proof();
                }
                self.prove_now();
            }
            Some(turn) if turn.ending.is_some() => return Err(Rejection::Busy),
            Some(turn) if turn.expired => self.resume_afresh(),
            Some(turn) if turn.retry.is_some() => self.skip_wait(),
            Some(_) => return Err(Rejection::Busy),
            None if session.last_turn.as_ref().is_none_or(|end| end.outcome == TurnOutcome::Finished) => {
                return Err(Rejection::NothingToRetry);
            }
            None => {
                if session.window.last_reply().is_some() || session.prompt().is_empty() {
                    self.tell_model("retry", "The user asked you to go on.".to_owned());
                }
                self.start_turn();
            }
        }
        Ok(())
    }
}
