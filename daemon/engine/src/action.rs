//! An action: one tool call, from the model's request to its result.

use std::sync::Arc;

use grinta_policy::{Decision, Level};
use serde::{Deserialize, Serialize};

use crate::conversation::ToolCall;
use crate::{Settings, Timestamp};

/// Counts a session's calls from 1. Providers' own ids repeat, so they identify nothing.
pub type CallId = u64;

/// Knows the tools and the policy, which the engine does not.
pub trait Judge {
    /// # Errors
    /// What to tell the model about a call that is malformed.
    fn assess(&self, action: CallId, call: &ToolCall, settings: &Settings) -> Result<Assessment, String>;
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assessment {
    /// The command, path or pattern.
    pub title: String,
    pub level: Level,
    pub decision: Decision,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,
    /// What "allow for this session" remembers. With none, that answer is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<String>,
    /// A unified diff, for the person who is asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<String>,
    /// Without a checkpoint to undo it, it needs approval.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub destructive: bool,
    pub timeout_ms: u64,
}

impl Assessment {
    /// For a call that will be closed without running.
    pub(crate) fn unjudged() -> Self {
        Self {
            title: String::new(),
            level: Level::ReadOnly,
            decision: Decision::Refuse,
            reasons: vec!["it was malformed, or its step was cut short".to_owned()],
            grant: None,
            preview: None,
            destructive: false,
            timeout_ms: 0,
        }
    }

    pub fn is_read_only(&self) -> bool {
        self.level == Level::ReadOnly
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Once,
    Session,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallResult {
    pub status: CallStatus,
    /// What the model reads.
    pub output: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// For display.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// A language server found errors in what an edit wrote.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub diagnosed: bool,
}

impl CallResult {
    pub fn new(status: CallStatus, output: impl Into<Arc<str>>) -> Self {
        Self { status, output: output.into(), exit_code: None, diff: None, diagnosed: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallStatus {
    Ok,
    Failed,
    Refused,
    TimedOut,
    /// Its outcome is unknown. A cancelled tool returns this with its output so far.
    Interrupted,
    NotStarted,
}

/// Why an action was closed before its own end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ClearReason {
    Timeout,
    Interrupt,
    Stop,
    Preempted,
    /// By a user, alone: the turn goes on.
    Cancelled,
    Shutdown,
    RunnerLost,
    AgentLost,
    Quarantine,
    JournalDamaged,
}

impl ClearReason {
    /// Completes "because …".
    pub(crate) fn cause(self) -> &'static str {
        match self {
            Self::Timeout => "it ran out of time",
            Self::Interrupt => "the user interrupted the turn",
            Self::Stop => "the session was stopped",
            Self::Preempted => "the user sent a new message",
            Self::Cancelled => "the user cancelled it",
            Self::Shutdown => "the supervisor was shut down",
            Self::RunnerLost => "the process that supervised it died",
            Self::AgentLost => "the agent's process was lost",
            Self::JournalDamaged => "the record of it was damaged",
            Self::Quarantine => "another process of this session could not be stopped",
        }
    }
}

/// An action that has no result yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    pub call: ToolCall,
    /// `None` until its turn in the reply's order has come.
    pub assessment: Option<Assessment>,
    pub stage: Stage,
    pub(crate) cover: Cover,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    Proposed,
    Asked,
    Approved,
    Denied { message: String },
    Started { at: Timestamp },
}

/// Whether a checkpoint stands before an action.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cover {
    Untried,
    Taken,
    Failed,
}

impl Action {
    pub(crate) fn new(call: ToolCall) -> Self {
        Self { call, assessment: None, stage: Stage::Proposed, cover: Cover::Untried }
    }

    /// When it times out, if it has started.
    pub(crate) fn deadline(&self) -> Option<Timestamp> {
        let Stage::Started { at } = self.stage else { return None };
        Some(at.saturating_add_unsigned(self.assessment.as_ref()?.timeout_ms))
    }

    pub fn is_started(&self) -> bool {
        matches!(self.stage, Stage::Started { .. })
    }
}
