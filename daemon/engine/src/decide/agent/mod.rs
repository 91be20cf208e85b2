//! A turn of a third-party agent: when its process starts and stops, and what becomes of its reports.
//!
//! Invariant: whatever cuts a prompt short also ends the process and all that it started, since an agent's own
//! cancellation leaves commands running. The next prompt resumes the conversation in a new process.

mod handover;
mod permissions;
mod prompts;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Decider;
use crate::agent::{AgentEffect, Order, Report, Resume};
use crate::event::{Cutoff, Problem};
use crate::{Assessment, CallId, ClearReason, Effect, Event, Reason};

/// The present process of the agent, as this daemon knows it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct AgentRun {
    /// The run's number among those of this daemon, by which a report from an earlier one is known.
    number: u64,
    link: Link,
    /// Whether this process has had no prompt yet.
    fresh: bool,
    /// Whether the driver has been asked to let go of the process.
    parking: bool,
    /// The calls that wait for a verdict.
    asking: BTreeMap<CallId, Assessment>,
    denials: prompts::Denials,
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
    Stopping(ClearReason),
}

impl AgentRun {
    /// Whether a report is awaited. Until it comes, the driver may yet start a process.
    pub(super) fn is_busy(&self) -> bool {
        self.parking || !matches!(self.link, Link::Down | Link::Idle)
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
        match self.link() {
            Link::Down => self.start_agent(),
            // A rewind has taken back its conversation, so it makes way for a new process.
            Link::Idle if self.session.agent.conversation.is_none() => {
                self.session.in_flight.proof.want_sweep();
                self.seek_proof();
            }
            // It may write without asking, so it hears nothing until the turn's checkpoint is taken.
            Link::Idle if self.session.in_flight.checkpoint.is_some() => {}
            Link::Idle => self.prompt_agent(),
            Link::Prompted => self.gate_calls(),
            Link::Starting | Link::Stopping(_) => {}
        }
    }

    fn start_agent(&mut self) {
        // A crash can come between a loss and the closing of its calls.
        self.close_agent_calls(ClearReason::RunnerLost, &[]);
        let session = &*self.session;
        let resume = Resume {
            conversation: session.agent.conversation.clone(),
            mode: session.agent.mode.clone(),
            first_action: session.calls.next_id(),
            spent_micros: session.spending.cost_micros().unwrap_or(0),
        };
        let run = self.run().number + 1;
        *self.run() = AgentRun { number: run, link: Link::Starting, fresh: true, ..AgentRun::default() };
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
            Link::Down | Link::Idle => self.close_agent_calls(reason, &[]),
            Link::Stopping(_) => {}
        }
    }

    fn agent_failed(&mut self, problem: Problem, cutoff: Option<Cutoff>) {
        let link = std::mem::replace(&mut self.run().link, Link::Down);
        self.session.in_flight.proof.want_sweep();
        match link {
            Link::Stopping(reason) => self.close_agent_calls(reason, &[]),
            _ => self.fail_by(cutoff, Reason::AgentError, problem),
        }
    }

    pub(super) fn agent_reported(&mut self, run: u64, report: Report) {
        let link = self.link();
        if run != self.run().number || link == Link::Down {
            return;
        }
        if matches!(report, Report::Parked(_) | Report::Declined(_) | Report::Failed(_) | Report::Gone { .. }) {
            self.run().parking = false;
        }

        match report {
            Report::Started { conversation, mode } => self.agent_started(conversation, mode),
            Report::Said(reply) => {
                if !reply.text.trim().is_empty() {
                    self.run().denials.note_progress();
                }
                self.emit(Event::ModelReplied(Arc::new(reply)));
            }
            Report::Planned(steps) => self.emit(Event::PlanUpdated { steps }),

            Report::Called { action, tool, assessment, asks } => self.agent_called(action, tool, assessment, asks),
            Report::Finished { action, result } => {
                self.run().asking.remove(&action);
                if self.session.calls.get(action).is_some() {
                    self.close(action, result);
                }
            }
            Report::Answered if link == Link::Prompted => self.agent_answered(),
            Report::Limited(problem, cutoff) if link == Link::Prompted => self.agent_limited(problem, cutoff),
            Report::Answered | Report::Limited(..) => {}
            Report::Parked(state) => self.agent_parked(state),
            Report::Declined(problem) => self.agent_failed(problem, Some(Cutoff::Refusal)),
            Report::Failed(problem) => self.agent_failed(problem, None),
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
