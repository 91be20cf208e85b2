//! How a turn ends: the intent is journalled, calls are closed, processes are proved gone, and only
//! then is the end announced.

use super::Decider;
use crate::event::{Ending, Occasion, Problem, TurnEnd, TurnOutcome};
use crate::{ClearReason, Event, Reason, State};

impl Decider<'_> {
    pub(super) fn end(&mut self, outcome: TurnOutcome, reason: Option<Reason>, problem: Option<Problem>) {
        let reap = match outcome {
            TurnOutcome::Stopped | TurnOutcome::Failed => true,
            TurnOutcome::Finished | TurnOutcome::Interrupted | TurnOutcome::Limited => !self.session.spec.keep_alive,
        };
        // The turn was due but waited for a proof, and one ended state cannot become another.
        if !self.session.in_turn() && self.session.state().has_ended() {
            self.transition((State::Running, None));
        }
        self.emit(Event::Ending(Ending { outcome, reason, problem, reap, exit_code: None }));
        self.settle();
    }

    pub(super) fn interrupt(&mut self) {
        if self.session.turn_goes_on() || self.session.turn_due {
            self.end(TurnOutcome::Interrupted, Some(Reason::Interrupted), None);
        }
    }

    pub(super) fn stop(&mut self) {
        let session = &*self.session;

        if session.turn_goes_on() || session.turn_due || !session.rest.0.has_ended() {
            self.end(TurnOutcome::Stopped, None, None);
        }
        self.prove_now();
    }

    /// An error that comes once the end is decided does not change how it ends.
    pub(super) fn fail(&mut self, reason: Reason, problem: Problem) {
        if self.session.turn_goes_on() {
            self.end(TurnOutcome::Failed, Some(reason), Some(problem));
        } else {
            self.emit(Event::ErrorRecorded(problem));
        }
    }

    pub(super) fn wind_down(&mut self) {
        let Some(turn) = self.session.turn.clone() else { return };
        let Some(ending) = turn.ending else { return };
        self.clear_all(match ending.outcome {
            _ if ending.reason == Some(Reason::JournalDamaged) => ClearReason::JournalDamaged,
            TurnOutcome::Interrupted => ClearReason::Interrupt,
            TurnOutcome::Finished | TurnOutcome::Stopped | TurnOutcome::Limited | TurnOutcome::Failed => {
                ClearReason::Stop
            }
        });
        if !self.session.actions.is_empty() {
            return;
        }
        // A stop is not left waiting on a proof that was refused: the turn ends, and the quarantine stays.
        if self.session.quarantine.is_none() {
            if self.session.is_reaping() || self.session.in_flight.suspending {
                return;
            }
            if !turn.end_checkpointed && self.checkpoint(Occasion::TurnEnd) {
                return;
            }
            self.transition(ending.rest());
        } else {
            self.settle();
        }
        self.emit(Event::TurnEnded(TurnEnd {
            turn: self.session.turns,
            outcome: ending.outcome,
            answer: turn.answer,
            problem: ending.problem,
            exit_code: ending.exit_code,
        }));
    }
}
