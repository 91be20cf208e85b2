//! What an agent does outside a prompt: its background commands, and the work that it takes up by itself.
//!
//! Invariant: such work is reported only after [`Report::Woke`] and a [`Step::Hold`], so it always lands in a turn.

use std::collections::BTreeMap;

use grinta_engine::CallId;
use grinta_engine::agent::{Report, is_slash_command};
use serde::{Deserialize, Serialize};

use super::{Phase, Step, Transcript};
use crate::rpc::Fault;

/// How many background commands are followed. Further ones still run, and are stopped with the agent.
const JOBS: usize = 256;

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Background {
    /// The commands that run in the background or may move there, by the agent's own key for each.
    jobs: BTreeMap<String, Job>,
    /// Whether this process has had a prompt. Until then, whatever it says is history.
    has_worked: bool,
    /// Whether the agent says that it is at work, or `None` if it is not one that says.
    busy: Option<bool>,
    /// Whether the present work has no prompt, and so no response that ends it.
    unprompted: bool,
    /// Whether a job has ended that the agent's model has yet to reply to.
    pub owes_reply: bool,
    /// The error of the agent's latest request to its model, if that failed.
    pub error: Option<Fault>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Job {
    number: CallId,
    /// The command, masked.
    command: String,
    /// Whether it is in the background, and the engine has been told.
    is_started: bool,
    /// The process whose end is the job's, if the agent will not say.
    pid: Option<u32>,
}

impl Transcript {
    /// Takes note of a command that may move to the background. `call` is the key of the call that runs it.
    pub fn foresee_job(&mut self, key: &str, call: Option<&str>, command: &str) {
        if self.is_listening() && self.background.jobs.len() < JOBS && !self.background.jobs.contains_key(key) {
            let is_free = |number: &CallId, jobs: &BTreeMap<_, Job>| jobs.values().all(|job| job.number != *number);
            let number = call.and_then(|call| self.announce(call));
            let number = number.filter(|number| is_free(number, &self.background.jobs));
            let number = number.unwrap_or_else(|| self.take_number());
            let job = Job { number, command: self.remark(command), is_started: false, pid: None };
            self.background.jobs.insert(key.to_owned(), job);
        }
    }

    /// Reports that a foreseen command is in the background. With `pid`, it ends when that process does.
    pub fn start_job(&mut self, key: &str, pid: Option<u32>) {
        let Some(job) = self.background.jobs.get_mut(key).filter(|job| !job.is_started) else { return };
        job.is_started = true;
        job.pid = pid;
        let report = Report::JobStarted { job: job.number, command: job.command.clone() };
        self.report(report);
    }

    pub fn end_job(&mut self, key: &str, exit_code: Option<i32>) {
        if let Some(job) = self.background.jobs.remove(key).filter(|job| job.is_started) {
            self.report(Report::JobEnded { job: job.number, exit_code });
        }
    }

    /// Returns whether some job's end can be found only by looking for its process.
    pub fn has_watched_job(&self) -> bool {
        self.background.jobs.values().any(|job| job.pid.is_some())
    }

    /// Ends each job whose process no longer `exists`.
    pub fn end_vanished_jobs(&mut self, exists: impl Fn(u32) -> bool) {
        let vanished = self.background.jobs.iter().filter(|(_, job)| job.pid.is_some_and(|pid| !exists(pid)));
        for key in vanished.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.end_job(&key, None);
        }
    }

    /// Takes note that the agent is about to tell its model of a job's end, by itself.
    pub fn wake_for_job(&mut self, key: &str) {
        if self.background.jobs.get(key).is_some_and(|job| job.is_started) {
            self.wake();
            self.background.owes_reply = true;
        }
    }

    /// Takes note that a prompt goes out. It also takes in any work that the agent had begun by itself.
    pub fn begin_prompt(&mut self, text: &str) {
        self.phase = Phase::Prompted;
        // A command such as `/clear` has nothing to say.
        self.owes_answer = !is_slash_command(text);
        self.background.has_worked = true;
        self.background.unprompted = false;
        self.background.owes_reply = false;
        self.background.error = None;
    }

    /// Begins work with no prompt, unless the agent is at work already.
    pub fn wake(&mut self) {
        if self.phase == Phase::Idle && self.background.has_worked {
            self.phase = Phase::Prompted;
            self.background.unprompted = true;
            self.background.error = None;
            self.report(Report::Woke);
            self.steps.push_back(Step::Hold);
        }
    }

    /// Like [`Self::wake`], for words or a call. From a known agent that does not say that it is at work, those are
    /// only the late end of its last prompt.
    pub fn wake_for_update(&mut self) {
        if self.background.busy.unwrap_or(self.preset.is_none()) {
            self.wake();
        }
    }

    pub fn set_busy(&mut self, busy: bool) {
        self.background.busy = Some(busy);
    }

    /// Returns whether the agent says that it is at work.
    pub fn is_busy(&self) -> bool {
        self.background.busy == Some(true)
    }

    /// Goes on listening to an agent that has answered its prompt, and says that it is still at work.
    pub fn go_on_unprompted(&mut self) {
        self.background.unprompted = true;
    }

    pub fn is_unprompted(&self) -> bool {
        self.is_listening() && self.background.unprompted
    }

    /// Returns whether work with no prompt is over by the agent's own word.
    pub fn has_come_to_rest(&self) -> bool {
        self.is_unprompted() && self.background.busy == Some(false) && !self.background.owes_reply
    }

    /// Keeps the error of a request to the model, since outside a prompt no response will carry it.
    pub fn note_error(&mut self, error: Fault) {
        self.wake_for_update();
        self.background.owes_reply = false;
        self.background.error = Some(error);
    }

    pub fn take_error(&mut self) -> Option<Fault> {
        self.background.error.take()
    }
}
