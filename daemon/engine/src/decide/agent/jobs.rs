//! An agent's work outside a prompt: its background commands, and what it does when they end.
//!
//! Invariant: a turn waits for the jobs that it started, and only the end of a job gives that wait more time. So a
//! server that never ends, however much it says, holds the turn up once.

use grinta_policy::text::head;

use super::{AgentRun, Decider, Link};
use crate::agent::Order;
use crate::decide::answer::{ANSWER_AGAIN, JOB_REMINDERS};
use crate::event::Problem;
use crate::time::in_words;
use crate::{CallId, Event, topic};

/// How long a turn waits for its jobs unless the user says otherwise. The agent can then choose to wait longer.
const DEFAULT_JOB_WAIT_MS: u64 = 120_000;

/// A longer command is cut where a job is named.
const QUOTED_BYTES: usize = 200;

/// A turn's wait for its jobs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct JobWait {
    turn: u32,
    /// When the wait ends, on the steady clock.
    deadline: u64,
}

impl AgentRun {
    /// Leaves an agent that has answered ready for its next prompt.
    pub(in crate::decide) fn stop_waiting_for_jobs(&mut self) {
        if self.link == Link::Waiting {
            self.link = Link::Idle;
        }
    }

    /// Returns when the turn stops waiting for its jobs, on the steady clock, if it is waiting now.
    pub(in crate::decide) fn job_deadline(&self) -> Option<u64> {
        self.job_wait.filter(|_| self.link == Link::Waiting).map(|wait| wait.deadline)
    }
}

impl Decider<'_> {
    /// Finishes the turn of an agent that has answered, unless it has more to hear or a job to wait for.
    pub(super) fn finish_unless_awaiting(&mut self) {
        if !self.has_news_for_agent() && !self.follow_up_on_limit() && self.session.agent.awaited_jobs.is_empty() {
            self.finish();
        }
    }

    fn has_news_for_agent(&self) -> bool {
        let inbox = &self.session.inbox;
        inbox.has_user_message() || inbox.has_notice(topic::JOB_ENDED) || inbox.has_notice(topic::CHECK)
    }

    pub(super) fn await_jobs(&mut self) {
        if self.has_news_for_agent() {
            self.run().link = Link::Idle;
            return self.drive_agent();
        }
        if self.session.agent.awaited_jobs.is_empty() {
            return self.finish();
        }
        if self.now.steady >= self.job_wait_deadline() {
            self.give_up_on_jobs();
        }
    }

    /// Returns when the wait for the jobs ends, and begins it if it has not begun.
    fn job_wait_deadline(&mut self) -> u64 {
        let turn = self.session.turns;
        if let Some(wait) = self.run().job_wait.filter(|wait| wait.turn == turn) {
            return wait.deadline;
        }
        let patience = self.session.spec.limits.job_wait_ms.unwrap_or(DEFAULT_JOB_WAIT_MS);
        let deadline = self.now.steady.saturating_add(patience);
        self.run().job_wait = Some(JobWait { turn, deadline });
        if patience > 0 {
            let text = format!("The turn waits up to {} for {}.", in_words(patience), self.name_awaited_jobs());
            self.tell_user("jobs", text);
        }
        deadline
    }

    /// Lets the agent choose between waiting and finishing, if its jobs are about to be stopped and it can still reply.
    fn give_up_on_jobs(&mut self) {
        let jobs = self.name_awaited_jobs();
        self.run().job_wait = None;
        let session = &*self.session;
        if session.spec.keep_alive {
            self.tell_user("jobs", format!("The turn ends, and leaves {jobs} running."));
        } else if session.agent.job_reminders < JOB_REMINDERS && self.limit_reached().is_none() {
            self.tell_user("jobs", format!("The agent is told that {jobs} will be stopped when it finishes."));
            let text = format!("Still running, and stopped when you end your reply: {jobs}. {ANSWER_AGAIN}");
            self.tell_model(topic::LOOSE_JOBS, text);
            self.run().link = Link::Idle;
            return;
        } else {
            self.tell_user("jobs", format!("The turn ends, and stops {jobs} unfinished."));
        }
        self.finish();
    }

    /// Finishes a turn whose agent answered, and then failed when it was reminded of its jobs.
    pub(super) fn let_answer_stand(&mut self, problem: &Problem) {
        let text = format!("The agent's answer stands, but its jobs are stopped unfinished: {}", problem.message);
        self.tell_user("jobs", text);
        self.finish();
    }

    /// Records a job's end. An agent that is still waiting has not woken for it, and so is told.
    pub(super) fn agent_job_ended(&mut self, job: CallId, exit_code: Option<i32>) {
        if !self.session.jobs.is_running(job) {
            return;
        }
        let name = self.name_jobs(|id| id == job);
        let is_awaited = self.link() == Link::Waiting && self.session.agent.awaited_jobs.contains(&job);
        self.emit(Event::JobEnded { job, exit_code });
        self.run().job_wait = None;
        if is_awaited {
            let how = exit_code.map(|code| format!(", with exit code {code}")).unwrap_or_default();
            self.tell_model(topic::JOB_ENDED, format!("Since your reply, {name} has ended{how}. {ANSWER_AGAIN}"));
        }
    }

    /// Begins a turn for an agent that has set to work between turns.
    pub(in crate::decide) fn start_unprompted_turn(&mut self) {
        self.start_turn();
        self.tell_user("agent", "The agent has gone on by itself.");
    }

    /// Has what the agent does with no prompt reported and judged as if it had one.
    pub(super) fn attend(&mut self) {
        self.run().link = Link::Prompted;
        self.run().steering = None;
        self.order(Order::Attend);
    }

    fn name_awaited_jobs(&self) -> String {
        self.name_jobs(|id| self.session.agent.awaited_jobs.contains(&id))
    }

    fn name_jobs(&self, is_meant: impl Fn(CallId) -> bool) -> String {
        let jobs = self.session.jobs.running().filter(|(id, _)| is_meant(*id));
        let names: Vec<_> = jobs.map(|(id, command)| format!("job {id} ({})", head(command, QUOTED_BYTES))).collect();
        names.join(", ")
    }
}
