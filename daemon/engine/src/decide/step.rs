//! The steps of Grinta's own loop: when to ask the model, and where its answer goes.
//!
//! Invariant: one request is awaited at a time, and none is made once the turn has reached a limit.

use std::sync::Arc;

use super::Decider;
use super::in_flight::Request;
use crate::conversation::{ModelFailure, Reply, StopReason};
use crate::event::{Problem, TurnOutcome};
use crate::picture::PICTURE_TOPIC;
use crate::state::Status;
use crate::{Effect, Event, Reason};

impl Decider<'_> {
    /// Ends the turn or asks the model, at a time when no call is open.
    pub(super) fn step(&mut self) {
        let session = &*self.session;
        let Some(turn) = &session.turn else { return };
        if session.in_flight.request.is_some() || turn.question.is_some() {
            return;
        }
        let must_wait = turn.retry_wait().is_some_and(|wait| wait.left(self.now) > 0);

        let last_reply = session.window.last_reply().filter(|_| turn.steps > 0);
        let has_spoken_last = last_reply.is_some_and(|reply| reply.stop != StopReason::Paused);
        if has_spoken_last && !session.inbox.has_user_message() {
            self.weigh_answer();
            if self.session.is_checking() {
                return;
            }
        }
        if self.session.is_ending() || self.end_at_limit() || must_wait || self.session.awaits_outside_edits() {
            return;
        }

        self.transition(Status::RUNNING);
        if self.session.is_stuck() {
            return self.ask_for_help();
        }
        self.tell_mode_if_owed();
        self.deliver_messages();
        self.ask_model();
    }

    /// Asks for the next reply, or for a summary if the window needs room first.
    fn ask_model(&mut self) {
        let cut = self.session.due_cut();
        if self.wait_for_drain(cut.is_some()) {
            return;
        }

        let in_flight = &mut self.session.in_flight;
        in_flight.requests += 1;
        let request = in_flight.requests;
        in_flight.request = Some(Request { number: request, cut });
        self.effect(match cut {
            Some(cut) => Effect::RequestSummary { request, transcript: self.session.transcript(cut) },
            None => Effect::RequestModel { request },
        });
    }

    pub(super) fn limit_reached(&self) -> Option<(Reason, Problem)> {
        let turn = self.session.turn.as_ref()?;
        let steps = if self.session.has_agent() { turn.agent_steps } else { turn.steps };
        let cost_micros = self.session.spending.turn_cost_micros();
        let limits = &self.session.spec.limits;
        let (reason, message) = if limits.max_steps.is_some_and(|most| steps >= most) {
            (Reason::MaxSteps, format!("the turn reached its limit of {steps} steps"))
        } else if limits.max_cost_micros.is_some_and(|most| cost_micros >= most) {
            (Reason::MaxCost, format!("the turn reached its cost limit, at ${:.4}", cost_micros as f64 / 1e6))
        } else {
            return None;
        };
        Some((reason, Problem { message, hint: Some(format!("go on with `grinta retry {}`", self.session.spec.id)) }))
    }

    /// Ends the turn if it has reached its limit of steps or cost, and says whether it has.
    pub(super) fn end_at_limit(&mut self) -> bool {
        let Some((reason, problem)) = self.limit_reached() else { return false };
        self.end(TurnOutcome::Limited, Some(reason), Some(problem));
        true
    }

    /// Abandons whatever the step waits for before a call runs: the drain barrier, a judgement or the model.
    pub(super) fn cancel_step(&mut self) {
        self.session.in_flight.drain.lift();
        self.withdraw_judgement();
        if self.session.in_flight.request.take().is_some() {
            self.keep_streamed();
            self.effect(Effect::CancelModel);
        }
    }

    /// Makes a request that waits out a failure due now.
    pub(super) fn skip_wait(&mut self) {
        let is_waiting = self.session.turn.as_ref().is_some_and(|turn| turn.retry().is_some());
        if is_waiting && self.session.recovery.quarantine().is_none() {
            self.transition(Status::RUNNING);
        }
    }

    pub(super) fn model_answered(&mut self, number: u64, answer: Result<Reply, ModelFailure>) {
        // An answer can cross its cancellation.
        let Some(request) = self.session.in_flight.request.take_if(|awaited| awaited.number == number) else { return };
        self.session.in_flight.streamed.clear();
        match (answer, request.cut) {
            (Ok(reply), None) => self.model_replied(reply),
            (Err(failure), None) => self.model_failed(failure),
            (Ok(summary), Some(cut)) => self.summary_written(cut, summary),
            (Err(failure), Some(cut)) => self.summary_failed(cut, failure),
        }
    }

    fn model_replied(&mut self, reply: Reply) {
        let repairs_before = self.session.server.kept_repairs().len();
        // This comes first, so that no crash can keep the reply and lose the news that it was made blind.
        if let Some(text) = self.news_of_pictures() {
            self.tell_user(PICTURE_TOPIC, text);
        }
        self.emit(Event::ModelReplied(Arc::new(reply)));
        if self.session.server.kept_repairs().len() > repairs_before {
            self.announce_repairs();
        }
    }
}
