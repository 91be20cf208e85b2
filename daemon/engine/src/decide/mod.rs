//! From an input to events and effects. Each concern has its own file, and this one holds their order.
//!
//! Invariant: an input only records what happened. What follows from it is found by looking at the state,
//! so a daemon that replays half a decision does the rest.

mod admission;
mod agent;
mod answer;
mod approvals;
mod branch;
mod calls;
mod checkpoints;
mod clearing;
mod command;
mod compacting;
mod dialogue;
mod drain;
mod ending;
mod failures;
mod guarding;
mod handover;
mod hosts;
mod in_flight;
mod instructions;
mod judging;
mod messages;
mod proof;
mod reboot;
mod recovery;
mod remedies;
mod second_thoughts;
mod step;
mod task;
mod time_limit;
mod user_command;

pub(crate) use self::in_flight::InFlight;
use crate::session::Phase;
use crate::state::Status;
use crate::{Decision, Driver, Effect, Event, Input, Now, Reason, Rejection, Remark, Session, State};

/// One decision in the making.
struct Decider<'a> {
    session: &'a mut Session,
    now: Now,
    decision: Decision,
}

impl Session {
    /// Takes one input, and does whatever is then due. The decision's events are applied already.
    ///
    /// # Errors
    /// The input is a request that the session cannot grant in its present state. Nothing has changed.
    pub fn decide(&mut self, input: Input, now: Now) -> Result<Decision, Rejection> {
        let mut decider = Decider { session: self, now, decision: Decision::default() };
        decider.take(input)?;
        decider.advance();
        decider.settle();
        Ok(decider.decision)
    }

    /// Returns the milliseconds until an [`Input::Tick`] is due. An idle session needs none.
    pub fn next_wake(&self, now: Now) -> Option<u64> {
        let is_held = self.awaits_answer_on_host() && self.phase() == Some(&Phase::Working);
        let may_work = !self.is_recovering() && !self.in_flight.is_closing() && !is_held;
        let retry = self.turn.as_ref().and_then(|turn| turn.retry_wait()).filter(|_| !self.lacks_place());
        let wait = self.resume_wait().or(retry).filter(|_| may_work);
        let drain = self.in_flight.drain.deadline().filter(|_| !self.is_reaping() && !is_held);
        let jobs =
            self.in_flight.agent.job_deadline().filter(|_| may_work && self.turn_goes_on() && !self.lacks_place());

        let deadlines = self.in_flight.deadlines().chain(drain).chain(jobs).map(|at| at.saturating_sub(now.steady));
        deadlines.chain(wait.map(|wait| wait.left(now))).chain(self.time_limit().map(|limit| now.until(limit))).min()
    }

    /// Whether nothing that the session started is still awaited. After [`Input::Suspend`], it then stays so.
    pub fn is_quiet(&self) -> bool {
        self.in_flight.is_quiet()
    }

    /// Returns the phase of the open turn.
    fn phase(&self) -> Option<&Phase> {
        self.turn.as_ref().map(|turn| &turn.phase)
    }

    /// Returns the status that the facts call for.
    fn due_status(&self) -> Status {
        if self.recovery.quarantine().is_some() {
            return Status::because(State::Quarantined, Reason::SessionCleanupQuarantined);
        }
        if self.wants_place() {
            return Status::QUEUED;
        }
        let owes_proof = self.recovery.owes_proof();
        let Some(turn) = &self.turn else {
            let is_admitted = self.status == Status::QUEUED && self.inbox.wants_turn();
            return if owes_proof || is_admitted { self.status } else { self.rest };
        };
        match turn.phase {
            // The status is written just before the turn's last event, and a crash may come between.
            Phase::Ending(_) if self.status == self.rest => self.status,
            // A task that ends while it waits for a place never runs.
            Phase::Ending(_) if self.status == Status::QUEUED && self.lacks_place() => self.status,
            Phase::Ending(_) => Status::RUNNING,
            Phase::Expired if !owes_proof => Status::because(State::AwaitingInput, Reason::SessionResumeExpired),
            Phase::Expired | Phase::Lost { .. } => Status::because(State::Retrying, Reason::RunnerProcessExited),
            Phase::Working | Phase::Suspended => match turn.retry() {
                _ if self.approval().is_some() => Status::plain(State::AwaitingApproval),
                _ if turn.question.is_some() => Status::because(State::AwaitingInput, Reason::Question),
                Some(retry) if retry.parked => Status::plain(State::RateLimited),
                Some(retry) if retry.outage_until.is_some() => Status::because(State::Retrying, Reason::ModelOutage),
                Some(_) => Status::because(State::Retrying, Reason::ModelError),
                None if self.needs_preparing() => Status::because(State::Running, Reason::Preparing),
                None if self.is_checking() => Status::because(State::Running, Reason::Checking),
                None => Status::RUNNING,
            },
        }
    }
}

impl Decider<'_> {
    /// Records what happened. Every rejection comes before the first event.
    fn take(&mut self, input: Input) -> Result<(), Rejection> {
        match input {
            Input::Tick => {}

            Input::Send { text, expansion, pictures, key, preempt } => {
                self.queue(text, expansion, pictures, key, preempt)?
            }
            Input::Withdraw(id) => self.withdraw(id)?,
            Input::RunCommand { command, call, key } => self.queue_command(command, call, key)?,
            Input::Clear => self.clear_conversation()?,
            Input::Answer { action, answer, message } => self.answer(action, answer, message)?,
            Input::Interrupt => self.interrupt(),
            Input::Cancel(call) => self.clear_one(call)?,
            Input::Stop => self.stop(),
            Input::Retry { force } => self.retry(force)?,
            Input::Configure(settings) => self.configure(settings),
            Input::Rename(name) => self.rename(name),
            Input::Move(workspace) => self.move_to(workspace)?,
            Input::Compact => self.request_compaction()?,
            Input::Instructions(found) => self.instructions_found(found),
            Input::Notice { topic, text, to_model } => self.emit(Event::Notice { topic: topic.into(), text, to_model }),
            Input::PicturesLeftOut { names, why } => {
                if let Some(text) = self.session.omissions.news(&names, why) {
                    self.tell_user(crate::picture::PICTURE_TOPIC, text);
                }
            }
            Input::Damaged(problem) => self.fail(Reason::JournalDamaged, problem),
            Input::Failed(problem) => self.fail(Reason::InternalError, problem),
            Input::WorkspaceMissing(problem) => self.workspace_missing(problem),
            Input::Queue(news) => self.queue_news(news),

            Input::RequestDelayed if self.session.in_flight.request.is_some() => self.deliver_messages(),
            Input::RequestDelayed => {}
            Input::Streamed(text) => self.note_streamed(text),
            Input::ModelAnswered { request, answer } => self.model_answered(request, answer),
            Input::ModelCancelled(charge) => self.emit(Event::ModelCancelled(charge)),
            Input::Agent { run, report } => self.agent_reported(run, report),
            Input::Task(news) => self.task_news(news),
            Input::Command(news) => self.command_news(news),
            Input::Judged { judgement, verdict } => self.judged(judgement, verdict),
            Input::CallReturned { action, result } => self.call_returned(action, result),
            Input::JobStarted { job, command } => self.emit(Event::JobStarted { job, command }),
            Input::JobEnded { job, exit_code } => self.job_ended(job, exit_code),
            Input::HostWanted(host) => self.want_host(host),
            Input::Checkpointed(result) => self.checkpointed(result),
            Input::Rewinding(present) => self.rewinding(present)?,
            Input::Rewound(rewind) => self.rewound(rewind)?,
            Input::Measured(lines) => self.measured(lines),
            Input::Branch(event) => self.record_branch(event),

            Input::Rebooted => self.rebooted(),
            Input::WorkspaceChecked { report, doubt, failure } => self.workspace_checked(report, doubt, failure),
            Input::Restarted { held, has_processes } => self.restarted(held, has_processes),
            Input::Lost { runner, detail } => self.lost(runner, detail),
            Input::Sweep => self.sweep()?,
            Input::Reaped(result) => self.reaped(result),
            Input::LeftOnOtherMachine => self.left_on_other_machine(),
            Input::Unproved(refusal) => self.unproved(refusal),
            Input::Suspend => self.shut_down(),
            Input::HandOver => self.hand_over(),
            Input::CallDetached(call) => self.call_detached(call),
            Input::Adopted { jobs } => self.adopted(&jobs),
        }
        Ok(())
    }

    /// Does whatever is due, until nothing is.
    fn advance(&mut self) {
        loop {
            let before = self.session.seq();
            self.expire_calls();
            self.expire_judgement();
            self.end_if_out_of_time();
            self.deny_if_unattended();
            self.stop_agent_without_place();
            self.cancel_unwanted_task_step();
            self.seek_proof();
            self.settle_hosts();
            match self.session.phase() {
                _ if self.session.in_flight.awaits_workspace_check => {}
                Some(Phase::Ending(_)) => self.wind_down(),
                _ if self.session.is_reaping() || self.session.in_flight.is_closing() => {}
                Some(Phase::Working) if self.session.lacks_place() => {}
                Some(Phase::Working) if !self.session.in_flight.missing_secrets.is_empty() => self.wait_for_secrets(),
                Some(Phase::Working) if self.session.awaits_answer_on_host() => {}
                Some(Phase::Working) => self.work(),
                Some(Phase::Suspended) => self.resume_as(self.session.recovery.attempt()),
                Some(Phase::Lost { .. }) => self.resume_after_loss(),
                Some(Phase::Expired) if self.session.in_flight.is_foreground => self.resume_afresh(),
                None if self.session.wants_place() => {}
                None if self.session.inbox.wants_turn() => self.start_turn(),
                None if self.session.in_flight.agent.has_woken() => self.start_unprompted_turn(),
                Some(Phase::Expired) | None => {}
            }
            if self.session.seq() == before {
                return;
            }
        }
    }

    fn work(&mut self) {
        if self.attend_to_task() {
            return;
        }
        self.checkpoint_turn_start();
        if self.run_user_command() {
            return;
        }
        match self.session.spec.driver {
            Driver::Own if self.session.calls.is_empty() => self.step(),
            Driver::Own => self.run_calls(),
            Driver::Agent => self.drive_agent(),
            Driver::Command(_) => self.run_command(),
        }
    }

    /// Rejects a request that must wait for the end of the turn.
    fn require_no_turn(&self) -> Result<(), Rejection> {
        if self.session.in_turn() { Err(Rejection::Busy) } else { Ok(()) }
    }

    /// Brings the status that clients see into line with the facts.
    fn settle(&mut self) {
        self.transition(self.session.due_status());
    }

    fn transition(&mut self, to: Status) {
        let from = self.session.status;
        if !from.may_become(to) {
            self.remark(Remark::InvalidTransition { from: from.state, to: to.state });
        } else if from != to {
            self.emit(Event::StateChanged { state: to.state, reason: to.reason });
        }
    }

    /// Applies an event, and adds it to those that the host journals.
    fn emit(&mut self, event: Event) {
        self.session.apply(&event, self.now.wall);
        self.decision.events.push(event);
    }

    fn effect(&mut self, effect: Effect) {
        self.decision.effects.push(effect);
    }

    fn remark(&mut self, remark: Remark) {
        self.decision.remarks.push(remark);
    }

    fn tell_user(&mut self, topic: &str, text: impl Into<String>) {
        self.emit(Event::Notice { topic: topic.into(), text: text.into(), to_model: false });
    }

    fn tell_model(&mut self, topic: &str, text: impl Into<String>) {
        self.emit(Event::Notice { topic: topic.into(), text: text.into(), to_model: true });
    }
}
