//! A turn: from a user's message to the model's last word, across any number of crashes.
//!
//! Invariant: a turn does work only in [`Phase::Working`], and never leaves [`Phase::Ending`].

use serde::{Deserialize, Serialize};

use super::Calls;
use crate::event::{Ending, ModelRetry, Occasion, TurnOutcome};
use crate::state::Status;
use crate::time::Wait;
use crate::{CallKind, CallStatus, Event, State, Timestamp, topic};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Turn {
    /// The sequence number of the event before the turn's first.
    pub after_seq: u64,
    pub started_at: Timestamp,
    /// How long the turn has waited in the queue, apart from a wait that is going on.
    queued_ms: u64,
    /// When the wait in the queue that is going on began.
    queued_since: Option<Timestamp>,
    pub phase: Phase,
    /// How many replies the turn has had.
    pub steps: u32,
    /// How many requests a third-party agent has made. They are counted only under a limit.
    pub agent_steps: u32,
    /// The last text that the model said.
    pub answer: String,
    /// What the user has been asked, and has not answered yet.
    pub question: Option<String>,
    /// The requests that have failed since the model last replied, if any have.
    pub failing: Option<Failing>,
    /// The call that failed last, unless the model has gone on to other calls since.
    pub failed_call: Option<FailedCall>,
    /// Whether the checkpoint of the turn's start has been taken or has failed.
    pub start_checkpointed: bool,
    /// Whether the checkpoint of the turn's end has been taken or has failed.
    pub end_checkpointed: bool,
    /// How many files differ between those two checkpoints.
    pub files_changed: Option<u64>,
}

/// Whether a turn may do work, and if not, what it waits for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Phase {
    #[default]
    Working,
    /// A daemon let go of the turn in good order. The next one resumes it, at no cost.
    Suspended,
    /// A runner died at this time. The turn is resumed after a delay, at the cost of an attempt.
    Lost { at: Timestamp },
    /// The turn was cut short too long ago, and only a person resumes it.
    Expired,
    /// The turn's end is decided, and waits for its calls, its proof and its last checkpoint.
    Ending(Ending),
}

/// Requests to the model that have failed in a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Failing {
    pub count: u32,
    /// How many of them were followed by a wait, and not at once by a remedy.
    pub waits: u32,
    /// When the first of them failed.
    pub since: Timestamp,
    /// When the last of them failed.
    pub latest: Timestamp,
    /// What went wrong with the last of them.
    pub message: String,
    /// When the turn gives up, if it is waiting out an outage.
    pub outage_until: Option<Timestamp>,
    /// The retry that the turn waits for. It is `None` once that request is due.
    pub retry: Option<ModelRetry>,
}

impl Failing {
    /// Whether the turn waits out an outage or a long rate limit, so that its user will want to know the cause.
    pub fn is_waited_out(&self) -> bool {
        self.outage_until.is_some() || self.retry.is_some_and(|retry| retry.parked)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FailedCall {
    pub label: String,
    /// The step in which the call failed.
    step: u32,
}

impl Turn {
    /// `status` is the session's as the turn begins.
    pub(super) fn new(after_seq: u64, started_at: Timestamp, status: Status) -> Self {
        let mut turn = Self { after_seq, started_at, ..Self::default() };
        turn.time_queue(status, started_at);
        turn
    }

    /// `calls` are as they were before the event.
    pub(super) fn apply(&mut self, event: &Event, at: Timestamp, calls: &Calls) {
        if let Some(phase) = self.phase.after(event, at) {
            self.phase = phase;
        }
        if let Event::StateChanged { state, reason } = *event {
            self.time_queue(Status { state, reason }, at);
        }
        match event {
            Event::StateChanged { state: State::Running, .. } | Event::ResumeExpired => self.stop_waiting(),
            Event::Ending(_) => {
                self.question = None;
                self.failing = None;
            }
            Event::QuestionAsked { question } => self.question = Some(question.clone()),
            Event::MessageQueued { .. } => self.question = None,
            Event::ModelReplied(reply) => {
                self.steps += 1;
                self.failing = None;
                if !reply.text.trim().is_empty() {
                    self.answer.clone_from(&reply.text);
                }
            }
            Event::Notice { topic, .. } if topic == topic::STEP => self.agent_steps += 1,
            Event::Compacted(_) => self.failing = None,
            Event::ModelFailed { failure, failures, retry } => {
                self.note_failure(&failure.message, *failures, *retry, at)
            }
            Event::CallRequested { action, assessment, .. } if assessment.kind != CallKind::Dialogue => {
                // A third-party agent's call may be the only sign that its model has replied.
                self.failing = None;
                // The calls of one reply were written together, so only a later one answers a failure.
                let is_agents_call = calls.get(*action).is_none();
                self.failed_call.take_if(|failed| is_agents_call || failed.step < self.steps);
            }
            Event::CallFinished { action, result, .. } => {
                let has_failed = !matches!(result.status, CallStatus::Ok | CallStatus::NotStarted);
                if let Some(open) = calls.get(*action).filter(|_| has_failed) {
                    self.failed_call = Some(FailedCall { label: open.label(), step: self.steps });
                }
            }
            Event::CheckpointTaken(checkpoint) => {
                self.note_checkpoint(checkpoint.occasion);
                self.files_changed = checkpoint.snapshot.changed_in_turn;
            }
            Event::CheckpointFailed { occasion, .. } => self.note_checkpoint(*occasion),
            _ => {}
        }
    }

    fn time_queue(&mut self, status: Status, at: Timestamp) {
        if let Some(since) = self.queued_since.take() {
            self.queued_ms += u64::try_from(at - since).unwrap_or(0);
        }
        self.queued_since = (status == Status::QUEUED).then_some(at);
    }

    /// Returns when the turn will have lasted `ms` outside the queue. While it waits there, that time never comes.
    pub fn time_after(&self, ms: u64) -> Option<Timestamp> {
        self.queued_since.is_none().then(|| self.started_at.saturating_add_unsigned(ms.saturating_add(self.queued_ms)))
    }

    fn note_failure(&mut self, message: &str, count: u32, retry: Option<ModelRetry>, at: Timestamp) {
        let earlier = self.failing.as_ref();
        let is_wait = retry.is_some_and(|retry| retry.remedy.is_none());
        self.failing = Some(Failing {
            count,
            waits: earlier.map_or(0, |earlier| earlier.waits) + u32::from(is_wait),
            since: earlier.map_or(at, |earlier| earlier.since.min(at)),
            latest: at,
            message: message.to_owned(),
            outage_until: retry
                .and_then(|retry| retry.outage_until)
                .or(earlier.and_then(|earlier| earlier.outage_until)),
            retry,
        });
    }

    fn stop_waiting(&mut self) {
        if let Some(failing) = &mut self.failing {
            failing.retry = None;
        }
    }

    fn note_checkpoint(&mut self, occasion: Occasion) {
        match occasion {
            Occasion::TurnStart => self.start_checkpointed = true,
            Occasion::TurnEnd => self.end_checkpointed = true,
            Occasion::Before(_) | Occasion::BeforeRewind | Occasion::BeforeCheck => {}
        }
    }

    pub fn ending(&self) -> Option<&Ending> {
        match &self.phase {
            Phase::Ending(ending) => Some(ending),
            Phase::Working | Phase::Suspended | Phase::Lost { .. } | Phase::Expired => None,
        }
    }

    /// Returns the retry of a failed request that the turn waits for.
    pub fn retry(&self) -> Option<ModelRetry> {
        self.failing.as_ref()?.retry
    }

    /// Returns the wait for that retry.
    pub fn retry_wait(&self) -> Option<Wait> {
        let failing = self.failing.as_ref()?;
        Some(Wait { from: failing.latest, until: failing.retry?.at })
    }
}

impl Phase {
    /// Returns the phase that `event` leads to, or `None` where it stays as it is.
    fn after(&self, event: &Event, at: Timestamp) -> Option<Self> {
        match (self, event) {
            (_, Event::Ending(ending)) => Some(Self::Ending(ending.clone())),
            (Self::Ending(_), _) => None,
            (_, Event::Resumed { .. }) => Some(Self::Working),
            (Self::Expired, _) => None,
            (_, Event::ResumeExpired) => Some(Self::Expired),
            (_, Event::RunnerLost { attempt: Some(_), .. }) => Some(Self::Lost { at }),
            (Self::Working, Event::Suspended | Event::HandedOver) => Some(Self::Suspended),
            (Self::Working | Self::Suspended | Self::Lost { .. }, _) => None,
        }
    }
}

impl Ending {
    /// Returns the status that this ending leaves the session in.
    pub(crate) fn rest(&self) -> Status {
        let state = match self.outcome {
            TurnOutcome::Failed => State::Error,
            TurnOutcome::Stopped => State::Stopped,
            TurnOutcome::Finished | TurnOutcome::Interrupted | TurnOutcome::Limited if !self.reap => {
                State::AwaitingInput
            }
            TurnOutcome::Finished => State::Finished,
            TurnOutcome::Interrupted | TurnOutcome::Limited => State::Stopped,
        };
        Status { state, reason: self.reason }
    }
}
