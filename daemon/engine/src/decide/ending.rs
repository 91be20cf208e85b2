//! How a turn ends.
//!
//! Invariant: the intent is journalled, calls are closed and processes are proved gone, in that order, and only
//! then is the end announced.

use super::Decider;
use super::branch::Measuring;
use super::task::TaskRun;
use crate::event::{Cutoff, Ending, Occasion, Problem, TurnEnd, TurnOutcome};
use crate::session::Turn;
use crate::state::Status;
use crate::{ClearReason, Event, Reason};

impl Decider<'_> {
    /// Journals the intent to end.
    pub(super) fn end(&mut self, outcome: TurnOutcome, reason: Option<Reason>, problem: Option<Problem>) {
        let cutoff = match reason {
            Some(Reason::MaxSteps) => Some(Cutoff::Steps),
            Some(Reason::MaxCost) => Some(Cutoff::Cost),
            _ => None,
        };
        self.end_by(cutoff, outcome, reason, problem);
    }

    /// Journals the intent to end, with a `cutoff` that the reason does not tell.
    pub(super) fn end_by(
        &mut self,
        cutoff: Option<Cutoff>,
        outcome: TurnOutcome,
        reason: Option<Reason>,
        problem: Option<Problem>,
    ) {
        let reap = match outcome {
            TurnOutcome::Stopped | TurnOutcome::Failed => true,
            TurnOutcome::Finished | TurnOutcome::Interrupted | TurnOutcome::Limited => !self.session.spec.keep_alive,
        };
        self.open_awaited_turn();
        // The turn was due but waited for a proof, and one ended state cannot become another.
        if !self.session.in_turn() && self.session.state().has_ended() {
            self.transition(Status::RUNNING);
        }
        self.emit(Event::Ending(Ending { outcome, reason, problem, cutoff, reap, exit_code: None }));
        self.settle();
    }

    pub(super) fn interrupt(&mut self) {
        if self.session.is_command() {
            self.end_command(TurnOutcome::Interrupted, Some(Reason::Interrupted), None);
        } else if self.session.turn_goes_on() || self.session.inbox.wants_turn() {
            self.tell_of_interrupt();
            self.end(TurnOutcome::Interrupted, Some(Reason::Interrupted), None);
        }
    }

    pub(super) fn stop(&mut self) {
        let session = &*self.session;
        if session.turn_goes_on() || session.inbox.wants_turn() || !session.rest.state.has_ended() {
            self.tell_of_interrupt();
            self.end(TurnOutcome::Stopped, None, None);
        }
        self.session.in_flight.proof.try_now();
    }

    /// Fails the turn. An error that comes once the end is decided does not change how it ends.
    pub(super) fn fail(&mut self, reason: Reason, problem: Problem) {
        self.fail_by(None, reason, problem);
    }

    /// Fails the turn as [`Self::fail`] does, and records the limit or refusal that is to blame.
    pub(super) fn fail_by(&mut self, cutoff: Option<Cutoff>, reason: Reason, problem: Problem) {
        if self.session.turn_goes_on() {
            self.end_by(cutoff, TurnOutcome::Failed, Some(reason), Some(problem));
        } else {
            self.emit(Event::ErrorRecorded(problem));
        }
    }

    /// Takes a turn whose end is decided as far towards it as it can go.
    pub(super) fn wind_down(&mut self) {
        let Some(turn) = self.session.turn.clone() else { return };
        let Some(ending) = turn.ending() else { return };
        self.clear_all(match ending.outcome {
            _ if ending.reason == Some(Reason::JournalDamaged) => ClearReason::JournalDamaged,
            TurnOutcome::Interrupted => ClearReason::Interrupt,
            TurnOutcome::Finished | TurnOutcome::Stopped | TurnOutcome::Limited | TurnOutcome::Failed => {
                ClearReason::Stop
            }
        });
        if !self.session.calls.is_empty() || self.session.in_flight.task != TaskRun::None {
            return;
        }

        // A stop is not left waiting on a proof that was refused: the turn ends, and the quarantine stays.
        if self.session.recovery.quarantine().is_some() {
            self.settle();
            return self.announce_end(&turn, ending);
        }
        if self.session.is_reaping() || self.session.in_flight.is_closing() {
            return;
        }
        let wants_checkpoint = self.session.takes_checkpoints() || self.session.lacks_baseline_for_plan(ending.outcome);
        if !turn.end_checkpointed && wants_checkpoint && !self.session.is_unadmitted() {
            return self.seek_checkpoint(Occasion::TurnEnd);
        }
        if self.awaits_measure() {
            return;
        }
        self.transition(self.session.rest);
        self.announce_end(&turn, ending);
    }

    fn announce_end(&mut self, turn: &Turn, ending: &Ending) {
        self.session.in_flight.measuring = Measuring::Due;
        let failed_call = turn.failed_call.as_ref().filter(|_| ending.outcome == TurnOutcome::Finished);
        self.emit(Event::TurnEnded(TurnEnd {
            turn: self.session.turns,
            outcome: ending.outcome,
            answer: turn.answer.clone(),
            problem: ending.problem.clone(),
            cutoff: ending.cutoff,
            exit_code: ending.exit_code,
            failed_call: failed_call.map(|failed| failed.label.clone()),
            files_changed: failed_call.and(turn.files_changed),
        }));
    }
}
