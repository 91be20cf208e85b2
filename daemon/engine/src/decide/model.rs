//! The steps of Grinta's own loop: when to ask the model, and what to do when it fails.

use std::sync::Arc;

use super::Decider;
use crate::conversation::{FailureClass, ModelFailure, Reply, StopReason};
use crate::event::{Compaction, ModelRetry, Problem, TurnOutcome};
use crate::{Effect, Event, Reason, State};

/// The back-off stops doubling here.
const LONGEST_BACKOFF_MS: u64 = 60_000;
/// A rate limit longer than this shows as `rate_limited`.
const PARK_AFTER_MS: u64 = 60_000;
/// A server's hint is cut to this, so that a wrong date cannot park a session for good.
const LONGEST_HINT_MS: u64 = 24 * 3_600_000;
/// A model that has never answered probably has a wrong URL, and its user is still watching.
const FIRST_CONTACT_RETRIES: u32 = 1;
/// Overflows in a row that lead to a compaction. One more fails the turn.
const OVERFLOW_RETRIES: u32 = 4;

impl Decider<'_> {
    /// With no call open: ends the turn, or asks the model.
    pub(super) fn step(&mut self) {
        let session = &*self.session;
        let Some(turn) = &session.turn else { return };
        let waiting = turn.retry.is_some_and(|retry| self.now.until(retry.at) > 0);
        if session.in_flight.request.is_some() || turn.question.is_some() || waiting {
            return;
        }
        let answered =
            turn.steps > 0 && session.window.last_reply().is_some_and(|reply| reply.stop != StopReason::Paused);
        if answered && !session.has_user_message() && self.accept_answer() {
            return self.end(TurnOutcome::Finished, None, None);
        }
        if self.session.is_ending() {
            return;
        }
        if let Some((reason, problem)) = self.limit_reached() {
            return self.end(TurnOutcome::Limited, Some(reason), Some(problem));
        }
        self.transition((State::Running, None));
        if self.ask_if_stuck() {
            return;
        }
        self.deliver_messages();
        let cut = self.session.due_cut();
        if self.draining(cut.is_some()) {
            return;
        }
        let in_flight = &mut self.session.in_flight;
        in_flight.requests += 1;
        let request = in_flight.requests;
        (in_flight.request, in_flight.cut) = (Some(request), cut);
        self.effect(match cut {
            Some(cut) => Effect::RequestSummary { request, transcript: self.session.transcript(cut) },
            None => Effect::RequestModel { request },
        });
    }

    fn limit_reached(&self) -> Option<(Reason, Problem)> {
        let (turn, limits) = (self.session.turn.as_ref()?, &self.session.spec.limits);
        let (reason, message) = if limits.max_steps.is_some_and(|most| turn.steps >= most) {
            (Reason::MaxSteps, format!("the turn reached its limit of {} steps", turn.steps))
        } else if limits.max_cost_micros.is_some_and(|most| turn.cost_micros >= most) {
            (Reason::MaxCost, format!("the turn reached its cost limit, at ${:.4}", turn.cost_micros as f64 / 1e6))
        } else {
            return None;
        };
        Some((reason, Problem { message, hint: Some(format!("go on with `grinta retry {}`", self.session.spec.id)) }))
    }

    pub(super) fn cancel_model(&mut self) {
        self.session.in_flight.drain.lift();
        self.withdraw_judgement();
        if self.session.in_flight.request.take().is_some() {
            self.effect(Effect::CancelModel);
        }
    }

    /// Makes a request that waits out a failure due now.
    pub(super) fn skip_wait(&mut self) {
        let waiting = self.session.turn.as_ref().is_some_and(|turn| turn.retry.is_some());
        if waiting && self.session.quarantine.is_none() {
            self.transition((State::Running, None));
        }
    }

    pub(super) fn model_answered(&mut self, request: u64, answer: Result<Reply, ModelFailure>) {
        // An answer can cross its cancellation.
        if self.session.in_flight.request.take_if(|awaited| *awaited == request).is_none() {
            return;
        }
        match (answer, self.session.in_flight.cut.take()) {
            (Ok(reply), None) => self.emit(Event::ModelReplied(Arc::new(reply))),
            (Ok(Reply { text, usage, cost_micros, .. }), Some(cut)) => {
                let preface = self.session.preface(cut, text.trim());
                self.emit(Event::Compacted(Compaction { dropped: cut.dropped, preface, usage, cost_micros }));
            }
            (Err(failure), _) if failure.class == FailureClass::Overflow => self.overflowed(failure),
            (Err(failure), _) => self.model_failed(failure),
        }
    }

    /// Compacts and tries again at once, each time with less.
    fn overflowed(&mut self, failure: ModelFailure) {
        let Some(turn) = &self.session.turn else { return };
        if self.session.pressure.overflows >= OVERFLOW_RETRIES || !self.session.can_compact() {
            let hint = "compaction cannot make it fit: send a shorter message, enable fewer tools, or use a model \
                        with a larger context";
            return self.model_failed(ModelFailure { hint: Some(hint.to_owned()), ..failure });
        }
        let retry = Some(ModelRetry { at: self.now.wall, parked: false });
        self.emit(Event::ModelFailed { failure, failures: turn.failures + 1, retry });
        self.settle();
    }

    fn model_failed(&mut self, failure: ModelFailure) {
        let Some(turn) = &self.session.turn else { return };
        let (failures, limits) = (turn.failures + 1, &self.session.spec.limits);
        let retries = match failure.class {
            FailureClass::Unreachable if self.session.replies == 0 => FIRST_CONTACT_RETRIES.min(limits.model_retries),
            FailureClass::Unreachable | FailureClass::Transient | FailureClass::RateLimited => limits.model_retries,
            FailureClass::Overflow | FailureClass::Rejected | FailureClass::Final => 0,
        };
        let retry = (failures <= retries).then(|| {
            let wait = failure.retry_after_ms.map_or_else(|| self.backoff(failures), |hint| hint.min(LONGEST_HINT_MS));
            ModelRetry { at: self.now.after(wait), parked: wait > PARK_AFTER_MS }
        });
        let retry_hint = format!("try again with `grinta retry {}`", self.session.spec.id);
        let problem = Problem { message: failure.message.clone(), hint: failure.hint.clone().or(Some(retry_hint)) };
        self.emit(Event::ModelFailed { failure, failures, retry });
        if retry.is_none() {
            self.fail(Reason::ModelError, problem);
        }
    }

    /// Doubles with each failure, less up to a quarter, so that sessions that failed together do not
    /// come back together.
    fn backoff(&self, failures: u32) -> u64 {
        let full = self.session.spec.limits.model_retry_ms.saturating_mul(1 << (failures - 1).min(20));
        let full = full.min(LONGEST_BACKOFF_MS);
        let jitter = crc32fast::hash(format!("{}{}", self.session.spec.id, self.session.seq).as_bytes());
        full - u64::from(jitter) % (full / 4 + 1)
    }
}
