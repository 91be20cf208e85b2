//! The commands that run in the background, and what the model has yet to hear of them.
//!
//! Invariant: the model is told at most once that a job is about to be stopped, and at most once that it failed.

use std::collections::BTreeMap;

use grinta_policy::text::head;
use serde::{Deserialize, Serialize};

use super::Calls;
use crate::{CallId, CallResult, CallRole, CallStatus, Event, topic};

/// Past this many failed jobs that the model has not looked at, the oldest is forgotten.
const UNREAD_FAILURES: usize = 32;
/// A longer command is cut where the model is reminded of it.
const QUOTED_BYTES: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Jobs {
    #[serde(with = "super::pairs")]
    running: BTreeMap<CallId, Job>,
    #[serde(with = "super::pairs")]
    unread_failures: BTreeMap<CallId, Failure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Job {
    command: String,
    /// Whether the model has had the command's exit code, because the job is only what the command left behind.
    exit_is_known: bool,
    /// Whether the model has been told that the job ends with the turn.
    warned: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Failure {
    command: String,
    exit_code: i32,
}

impl Jobs {
    /// `calls` are as they were before the event.
    pub(super) fn apply(&mut self, event: &Event, calls: &Calls) {
        match event {
            Event::JobStarted { job, command } => {
                self.running.insert(*job, Job { command: command.clone(), exit_is_known: false, warned: false });
            }
            Event::JobEnded { job, exit_code } => self.end(*job, *exit_code),
            Event::CallFinished { action, result, .. } => {
                let role = calls.get(*action).and_then(|open| open.assessment.as_ref()?.role);
                self.note_result(*action, role, result);
            }
            Event::Notice { topic, .. } if topic == topic::LOOSE_JOBS => {
                self.unread_failures.clear();
                for job in self.running.values_mut() {
                    job.warned = true;
                }
            }
            Event::Rewound(rewind) if rewind.conversation.is_some() => self.unread_failures.clear(),
            _ => {}
        }
    }

    fn end(&mut self, id: CallId, exit_code: Option<i32>) {
        let Some(job) = self.running.remove(&id) else { return };
        if let Some(exit_code) = exit_code.filter(|code| *code != 0 && !job.exit_is_known) {
            self.unread_failures.insert(id, Failure { command: job.command, exit_code });
        }
        if self.unread_failures.len() > UNREAD_FAILURES {
            self.unread_failures.pop_first();
        }
    }

    /// Takes note of what a call's result tells the model about jobs.
    fn note_result(&mut self, id: CallId, role: Option<CallRole>, result: &CallResult) {
        if result.exit_code.is_some() {
            self.unread_failures.remove(&id);
            if let Some(job) = self.running.get_mut(&id) {
                job.exit_is_known = true;
            }
        }
        let has_reported = matches!(result.status, CallStatus::Ok | CallStatus::Failed);
        if let Some(CallRole::Job(Some(job))) = role.filter(|_| has_reported) {
            self.unread_failures.remove(&job);
        }
    }

    pub fn any_running(&self) -> bool {
        !self.running.is_empty()
    }

    pub fn is_running(&self, id: CallId) -> bool {
        self.running.contains_key(&id)
    }

    /// Returns the number and command of each running job, in order.
    pub fn running(&self) -> impl Iterator<Item = (CallId, &str)> {
        self.running.iter().map(|(&id, job)| (id, job.command.as_str()))
    }

    /// Returns a line for each job that the model should know of before its answer is accepted.
    pub fn loose_ends(&self, stopped_with_turn: bool) -> Vec<String> {
        let mut lines = Vec::new();
        for (id, Failure { command, exit_code }) in &self.unread_failures {
            let command = head(command, QUOTED_BYTES);
            lines.push(format!("Job {id} ({command}) failed with exit code {exit_code}, and you have not read it."));
        }
        for (id, job) in self.running.iter().filter(|(_, job)| stopped_with_turn && !job.warned) {
            let command = head(&job.command, QUOTED_BYTES);
            lines.push(format!("Job {id} ({command}) is still running, and will be stopped when you finish."));
        }
        lines
    }
}
