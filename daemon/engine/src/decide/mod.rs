//! From an input to events and effects. Each concern has its own file; this one holds their order.

mod agent;
mod approvals;
mod calls;
mod checkpoints;
mod clearing;
mod command;
mod dialogue;
mod drain;
mod ending;
mod guarding;
mod handover;
mod judging;
mod messages;
mod model;
mod proof;
mod recovery;

use std::collections::BTreeMap;

use crate::compaction::Cut;
use crate::event::Occasion;
use crate::turn::Pause;
use crate::{
    CallId, ClearReason, Decision, Driver, Effect, Event, Input, Now, Reason, Rejection, Remark, Session, State,
};

/// Work that this daemon has started. A crash loses it, and replay starts with none.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct InFlight {
    /// The model request that is awaited, and how many there have been.
    request: Option<u64>,
    requests: u64,
    /// Set where that request is for a summary.
    cut: Option<Cut>,
    judgement: Option<judging::Judgement>,
    judgements: u64,
    drain: drain::Drain,
    calls: BTreeMap<CallId, RunningCall>,
    agent: agent::Run,
    command: command::Stage,
    checkpoint: Option<Occasion>,
    pub proof: proof::Progress,
    /// A proof is wanted that no event asked for.
    pub sweep: bool,
    /// The daemon is shutting down, so nothing new starts.
    suspending: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct RunningCall {
    /// On the steady clock: when it times out, or, once cancelled, when it is no longer waited for.
    deadline: u64,
    cancelled: Option<ClearReason>,
}

/// One decision in the making.
struct Decider<'a> {
    session: &'a mut Session,
    now: Now,
    decision: Decision,
}

impl Session {
    pub fn decide(&mut self, input: Input, now: Now) -> Result<Decision, Rejection> {
        let mut decider = Decider { session: self, now, decision: Decision::default() };
        decider.take(input)?;
        decider.advance();
        decider.settle();
        Ok(decider.decision)
    }

    /// Milliseconds until an [`Input::Tick`] is due. An idle session needs none.
    pub fn next_wake(&self, now: Now) -> Option<u64> {
        let in_flight = &self.in_flight;
        let steady = in_flight.calls.values().map(|call| call.deadline).chain(in_flight.proof.due());
        let steady = steady.chain(in_flight.judgement.map(|judgement| judgement.deadline));
        let waiting = self.turn.as_ref().filter(|turn| turn.ending.is_none() && !turn.expired);
        let wall = waiting
            .filter(|_| !self.is_reaping() && !in_flight.suspending)
            .and_then(|turn| self.resume_at().or(turn.retry.map(|retry| retry.at)));
        let steady = steady.chain(in_flight.drain.deadline.filter(|_| !self.is_reaping()));
        steady.map(|at| at.saturating_sub(now.steady)).chain(wall.map(|at| now.until(at))).min()
    }

    /// Whether nothing that it started is still awaited. After [`Input::Suspend`], it then stays so.
    pub fn is_quiet(&self) -> bool {
        let in_flight = &self.in_flight;
        in_flight.request.is_none()
            && in_flight.calls.is_empty()
            && !in_flight.agent.is_busy()
            && !in_flight.proof.is_running()
    }

    /// The state that the facts call for.
    fn due_state(&self) -> (State, Option<Reason>) {
        if self.quarantine.is_some() {
            return (State::Quarantined, Some(Reason::SessionCleanupQuarantined));
        }
        let Some(turn) = &self.turn else {
            return if self.owes_proof { self.state } else { self.rest };
        };
        match turn.retry {
            // The state is written just before the turn's last event, and a crash may come between.
            _ if turn.ending.is_some() && self.state == self.rest => self.state,
            _ if turn.ending.is_some() => (State::Running, None),
            _ if turn.expired && !self.owes_proof => (State::AwaitingInput, Some(Reason::SessionResumeExpired)),
            _ if matches!(turn.pause, Some(Pause::Lost { .. })) => (State::Retrying, Some(Reason::RunnerProcessExited)),
            _ if self.approval().is_some() => (State::AwaitingApproval, None),
            _ if turn.question.is_some() => (State::AwaitingInput, Some(Reason::Question)),
            Some(retry) if retry.parked => (State::RateLimited, None),
            Some(_) => (State::Retrying, Some(Reason::ModelError)),
            None => (State::Running, None),
        }
    }
}

impl Decider<'_> {
    /// Records what happened. Every rejection comes before the first event.
    fn take(&mut self, input: Input) -> Result<(), Rejection> {
        match input {
            Input::Tick => {}
            Input::Send { .. } if self.session.refuses_to_run_again() => return Err(Rejection::PlainCommand),
            Input::Retry { .. } if self.session.is_command() && self.session.quarantine.is_none() => {
                return Err(Rejection::PlainCommand);
            }
            Input::Send { text, key, preempt } => self.queue(text, key, preempt)?,
            Input::Answer { action, answer, message } => self.answer(action, answer, message)?,
            Input::Interrupt | Input::Suspend if self.session.is_command() => self.end_command(&input),
            Input::Interrupt => self.interrupt(),
            Input::Cancel(_) if self.session.spec.driver == Driver::Agent => return Err(Rejection::AgentsCall),
            Input::Cancel(action) => self.clear_one(action)?,
            Input::Stop => self.stop(),
            Input::Retry { force } => self.retry(force)?,
            Input::Configure(settings) => self.configure(settings),
            Input::Compact if self.session.spec.driver == Driver::Agent => return Err(Rejection::AgentsContext),
            Input::Compact if self.session.can_compact() || !self.session.actions.is_empty() => {
                self.emit(Event::CompactionRequested)
            }
            Input::Compact => return Err(Rejection::NothingToCompact),
            Input::Notice { topic, text, to_model } => self.emit(Event::Notice { topic: topic.into(), text, to_model }),
            Input::Damaged(problem) => self.fail(Reason::JournalDamaged, problem),
            Input::Failed(problem) => self.fail(Reason::InternalError, problem),
            Input::RequestDelayed if self.session.in_flight.request.is_some() => self.deliver_messages(),
            Input::RequestDelayed => {}
            Input::ModelAnswered { request, answer } => self.model_answered(request, answer),
            Input::Agent { run, report } => self.agent_reported(run, report),
            Input::Command(news) => self.command_news(news),
            Input::Judged { judgement, verdict } => self.judged(judgement, verdict),
            Input::CallReturned { action, result } => self.call_returned(action, result),
            Input::JobStarted { job, command } => self.emit(Event::JobStarted { job, command }),
            Input::JobEnded { job, exit_code } => self.job_ended(job, exit_code),
            Input::Checkpointed(result) => self.checkpointed(result),
            Input::Rewinding(present) => self.rewinding(present)?,
            Input::Rewound(rewind) => self.rewound(rewind)?,
            Input::Restarted { .. } if self.adopt_command() => {}
            Input::Restarted { held, has_processes } => self.restarted(held, has_processes),
            Input::Lost { runner, detail } => self.lost(runner, detail),
            Input::Sweep => self.sweep()?,
            Input::Reaped(result) => self.reaped(result),
            Input::Unproved(refusal) => self.unproved(refusal),
            Input::Suspend => self.suspend(),
            Input::HandOver => self.hand_over(),
            Input::CallDetached(action) => self.call_detached(action),
            Input::Adopted { jobs } => self.adopted(&jobs),
        }
        Ok(())
    }

    /// Does whatever is due, until nothing is.
    fn advance(&mut self) {
        loop {
            let before = self.session.seq;
            self.expire_calls();
            self.expire_judgement();
            self.seek_proof();
            match &self.session.turn {
                Some(turn) if turn.ending.is_some() => self.wind_down(),
                _ if self.session.is_reaping() || self.session.in_flight.suspending => {}
                Some(turn) if turn.pause.is_some() || turn.expired => self.resume(),
                Some(_) => self.work(),
                None if self.session.turn_due => self.start_turn(),
                None => {}
            }
            if self.session.seq == before {
                return;
            }
        }
    }

    fn work(&mut self) {
        self.checkpoint_turn_start();
        match self.session.spec.driver {
            Driver::Own if self.session.actions.is_empty() => self.step(),
            Driver::Own => self.run_calls(),
            Driver::Agent => self.drive_agent(),
            Driver::Command(_) => self.run_command(),
        }
    }

    fn settle(&mut self) {
        self.transition(self.session.due_state());
    }

    fn transition(&mut self, (state, reason): (State, Option<Reason>)) {
        let from = self.session.state.0;
        if !from.may_become(state) {
            self.decision.remarks.push(Remark::InvalidTransition { from, to: state });
        } else if self.session.state != (state, reason) {
            self.emit(Event::StateChanged { state, reason });
        }
    }

    fn emit(&mut self, event: Event) {
        self.session.apply(&event, self.now.wall);
        self.decision.events.push(event);
    }

    fn effect(&mut self, effect: Effect) {
        self.decision.effects.push(effect);
    }

    fn tell_user(&mut self, topic: &str, text: String) {
        self.emit(Event::Notice { topic: topic.into(), text, to_model: false });
    }

    fn tell_model(&mut self, topic: &str, text: String) {
        self.emit(Event::Notice { topic: topic.into(), text, to_model: true });
    }
}
