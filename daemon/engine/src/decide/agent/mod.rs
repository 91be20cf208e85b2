//! A turn of a third-party agent: when its process starts and stops, and what becomes of its reports.
//!
//! Invariant: whatever cuts a prompt short also ends the process and all that it started, since an agent's own
//! cancellation leaves commands running. The next prompt resumes the conversation in a new process.

mod controls;
mod handover;
mod jobs;
mod outages;
mod permissions;
mod place;
mod prompts;
mod resources;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Decider;
use crate::agent::{AgentEffect, Choice, Order, Report, Resume};
use crate::event::{Cutoff, Problem};
use crate::picture::speaks_of_pictures;
use crate::{Assessment, CallId, ClearReason, Effect, Event, Reason};

/// The present process of the agent, as this daemon knows it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct AgentRun {
    /// The run's number among those of this daemon, by which a report from an earlier one is known.
    number: u64,
    /// The turn in which this daemon started the process, or 0 if it adopted it.
    turn: u32,
    link: Link,
    /// Whether this process has had no prompt yet.
    fresh: bool,
    /// Whether the driver has been asked to let go of the process.
    parking: bool,
    /// The calls that wait for a verdict.
    asking: BTreeMap<CallId, Assessment>,
    /// When an agent that has withdrawn its request is stopped, unless its task has a place again.
    needs_place_by: Option<u64>,
    denials: prompts::Denials,
    /// The model and mode that the driver was last told, if that is known.
    choice: Option<Choice>,
    /// The id of the last message that the open prompt was offered.
    steering: Option<u64>,
    /// Whether the agent is known to have kept the text of the prompt that failed last.
    kept_prompt: bool,
    job_wait: Option<jobs::JobWait>,
    /// The last turn in which the agent had a prompt only to tell it of a limit on memory or processes.
    limit_told_in: Option<u32>,
}

/// What the agent's process is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Link {
    #[default]
    Down,
    Starting,
    /// The process is ready for a prompt.
    Idle,
    /// The process is working on a prompt.
    Prompted,
    /// The process has answered and is ready for a prompt, and the turn waits for its jobs.
    Waiting,
    /// The process has begun to work with no prompt, and its driver waits for a turn to report that in.
    Woken,
    Stopping(ClearReason),
}

impl AgentRun {
    /// Whether a report is awaited. Until it comes, the driver may yet start a process.
    pub(super) fn is_busy(&self) -> bool {
        self.parking || matches!(self.link, Link::Starting | Link::Prompted | Link::Stopping(_))
    }

    pub(super) fn has_woken(&self) -> bool {
        self.link == Link::Woken
    }

    /// Forgets the process, because the session is about to be reaped.
    pub(super) fn abandon(&mut self) {
        self.link = Link::Down;
    }
}

impl Decider<'_> {
    fn run(&mut self) -> &mut AgentRun {
        &mut self.session.in_flight.agent
    }

    fn link(&self) -> Link {
        self.session.in_flight.agent.link
    }

    fn order(&mut self, order: Order) {
        self.effect(Effect::Agent(AgentEffect::Order(order)));
    }

    pub(super) fn drive_agent(&mut self) {
        if self.is_held_up() {
            return;
        }
        self.pass_on_choice();
        match self.link() {
            Link::Down | Link::Idle if self.end_at_limit() => {}
            Link::Down => self.start_agent(),
            // A rewind has taken back its conversation, so it makes way for a new process.
            Link::Idle if self.session.agent.conversation.is_none() => {
                self.session.in_flight.proof.want_sweep();
                self.seek_proof();
            }
            // It may write without asking, so it hears nothing until the turn's checkpoint is taken.
            Link::Idle | Link::Woken if self.session.in_flight.checkpoint.is_some() => {}
            Link::Idle => self.prompt_agent(),
            Link::Woken => self.attend(),
            Link::Prompted => {
                self.gate_calls();
                self.steer();
            }
            Link::Waiting => self.await_jobs(),
            Link::Starting | Link::Stopping(_) => {}
        }
    }

    fn start_agent(&mut self) {
        // A crash can come between a loss and the closing of its calls.
        self.close_agent_calls(ClearReason::RunnerLost, &[]);
        let session = &*self.session;
        let spent_in_turn = session.spending.turn_cost_micros();
        let resume = Resume {
            conversation: session.agent.conversation.clone(),
            mode: session.agent.mode.clone(),
            first_action: session.calls.next_id(),
            spent_micros: session.spending.stated_micros(),
            budget_micros: session.spec.limits.max_cost_micros.map(|most| most.saturating_sub(spent_in_turn)),
            choice: self.choice(),
        };
        let run = self.run().number + 1;
        *self.run() = AgentRun {
            number: run,
            turn: self.session.turns,
            link: Link::Starting,
            fresh: true,
            choice: Some(resume.choice.clone()),
            ..AgentRun::default()
        };
        self.effect(Effect::Agent(AgentEffect::Start { run, resume }));
    }

    /// Ends what the agent is doing. An idle one is left to the reap, if there is one.
    pub(super) fn stop_agent(&mut self, reason: ClearReason) {
        match self.link() {
            Link::Starting | Link::Prompted => {
                self.run().link = Link::Stopping(reason);
                self.session.in_flight.proof.want_sweep();
                self.void_requests(reason);
                self.order(Order::Stop);
            }
            // The end of a job would set the agent to work again, after the user has told it to stop.
            Link::Waiting | Link::Woken if reason == ClearReason::Interrupt => {
                self.run().link = Link::Down;
                self.session.in_flight.proof.want_sweep();
                self.seek_proof();
            }
            Link::Waiting => self.run().link = Link::Idle,
            Link::Down | Link::Idle | Link::Woken => self.close_agent_calls(reason, &[]),
            Link::Stopping(_) => {}
        }
    }

    fn agent_failed(&mut self, problem: Problem, cutoff: Option<Cutoff>) {
        let link = std::mem::replace(&mut self.run().link, Link::Down);
        self.session.in_flight.proof.want_sweep();
        match link {
            Link::Stopping(reason) => self.close_agent_calls(reason, &[]),
            _ if self.session.agent.has_answer_in_hand && self.session.turn_goes_on() => {
                self.let_answer_stand(&problem);
            }
            _ => {
                self.drop_pictures_if_blamed(&problem);
                self.fail_by(cutoff, Reason::AgentError, self.with_session_id(problem));
            }
        }
    }

    /// Leaves a conversation whose picture the agent has failed over, since that would fail every later turn too.
    fn drop_pictures_if_blamed(&mut self, problem: &Problem) {
        if self.session.window.shown_pictures().next().is_some() && speaks_of_pictures(&problem.message) {
            let text = format!(
                "The agent seems to have failed over a picture. With the next message, or `grinta retry {}`, it gets a \
                 new conversation and a record of this one, without the pictures.",
                self.session.spec.id
            );
            self.tell_user(crate::topic::AGENT_REFUSED_PICTURE, text);
        }
    }

    /// Completes the commands in a hint of the driver's, which does not know the session's id.
    fn with_session_id(&self, problem: Problem) -> Problem {
        let id = &self.session.spec.id;
        let complete = |hint: String| {
            hint.replace("`grinta retry`", &format!("`grinta retry {id}`"))
                .replace("`grinta set --", &format!("`grinta set {id} --"))
        };
        Problem { hint: problem.hint.map(complete), ..problem }
    }

    pub(super) fn agent_reported(&mut self, run: u64, report: Report) {
        let link = self.link();
        if run != self.run().number || link == Link::Down {
            return;
        }
        if matches!(
            report,
            Report::Parked(_)
                | Report::Declined(_)
                | Report::Failed(_)
                | Report::OutOfMemory { .. }
                | Report::Gone { .. }
        ) {
            self.run().parking = false;
        }

        match report {
            Report::Started { conversation, mode } => self.agent_started(conversation, mode),
            Report::Offered(offer) => self.agent_offered(offer),
            Report::Remarked(text) => self.tell_user("agent", text),
            Report::Stepped if link == Link::Prompted => self.agent_stepped(),
            Report::Steered(id) => self.agent_steered(id),
            Report::Woke if matches!(link, Link::Idle | Link::Waiting) => self.run().link = Link::Woken,
            Report::JobStarted { job, command } => self.emit(Event::JobStarted { job, command }),
            Report::JobEnded { job, exit_code } => self.agent_job_ended(job, exit_code),

            // A prompt that is cancelled for a wait ends with its usage, which is no reply of the model's.
            Report::Said(_) if self.failing().is_some_and(|failing| failing.retry.is_some()) => {}
            Report::Said(reply) => {
                if !reply.text.trim().is_empty() {
                    self.run().denials.note_progress();
                }
                self.emit(Event::ModelReplied(Arc::new(reply)));
            }
            Report::Planned(steps) => self.emit(Event::PlanUpdated { steps }),

            Report::Called { action, tool, assessment, asks } => self.agent_called(action, tool, assessment, asks),
            Report::Finished { action, result } => {
                self.drop_request(action);
                if self.session.calls.get(action).is_some() {
                    self.close(action, result);
                }
            }
            Report::Answered if link == Link::Prompted => self.agent_answered(),
            Report::Unanswered(problem) if link == Link::Prompted => self.agent_left_unanswered(problem),
            Report::Limited(problem, cutoff) if link == Link::Prompted => self.agent_limited(problem, cutoff),
            Report::OverBudget if link == Link::Prompted => self.agent_over_budget(),
            Report::HeldUp { failure, prompt } if link == Link::Prompted => self.agent_held_up(failure, prompt),
            // Each of these has crossed a stop or a prompt.
            Report::Stepped
            | Report::Woke
            | Report::Answered
            | Report::Unanswered(_)
            | Report::Limited(..)
            | Report::OverBudget
            | Report::HeldUp { .. } => {}
            Report::Parked(state) => self.agent_parked(state),
            Report::Declined(problem) => self.agent_failed(problem, Some(Cutoff::Refusal)),
            Report::Failed(problem) => self.agent_failed(problem, None),
            Report::OutOfMemory { problem, output } => self.agent_out_of_memory(problem, &output),
            Report::Gone { runner, detail, output } => {
                self.run().link = Link::Down;
                let reason = match link {
                    Link::Stopping(reason) => reason,
                    _ => {
                        self.record_loss(runner, detail);
                        ClearReason::AgentLost
                    }
                };
                self.close_agent_calls(reason, &output);
            }
        }
    }

    fn agent_started(&mut self, conversation: String, mode: Option<String>) {
        let known = self.session.agent.conversation.as_ref();
        if self.session.agent.briefed && known.is_some_and(|known| *known != conversation) {
            self.tell_user("agent", "The agent could not resume its conversation, so it gets a summary.");
        }
        self.emit(Event::AgentStarted { conversation, mode });
        if self.link() == Link::Starting {
            self.run().link = Link::Idle;
        }
    }
}
