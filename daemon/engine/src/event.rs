//! What is journalled. These types are the stored format: add to them, and never change what is here.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::conversation::{Message, ModelFailure, Reply, Usage};
use crate::{Answer, Assessment, CallId, CallResult, Reason, Settings, Spec, State, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    SessionCreated(Arc<Spec>),
    StateChanged {
        state: State,
        reason: Option<Reason>,
    },
    SettingsChanged(Settings),
    ErrorRecorded(Problem),
    Notice {
        topic: String,
        text: String,
        to_model: bool,
    },

    MessageQueued {
        text: Arc<str>,
        key: Option<String>,
    },
    MessageDelivered {
        id: u64,
    },
    TurnStarted {
        turn: u32,
    },
    Ending(Ending),
    TurnEnded(TurnEnd),

    ModelReplied(Arc<Reply>),
    ModelFailed {
        failure: ModelFailure,
        failures: u32,
        retry: Option<ModelRetry>,
    },
    PlanUpdated {
        steps: Vec<PlanStep>,
    },
    QuestionAsked {
        question: String,
    },
    AgentParked(crate::agent::Parked),
    AgentStarted {
        conversation: String,
        mode: Option<String>,
    },
    CompactionRequested,
    Compacted(Compaction),

    #[serde(deserialize_with = "crate::legacy::call_requested")]
    CallRequested {
        action: CallId,
        tool: String,
        assessment: Assessment,
    },
    ApprovalRequested(Approval),
    ApprovalAnswered {
        action: CallId,
        answer: Answer,
        message: String,
    },
    CallStarted {
        action: CallId,
    },
    CallFinished {
        action: CallId,
        result: CallResult,
        duration_ms: u64,
    },
    LateResult {
        action: CallId,
        result: CallResult,
    },
    JobStarted {
        job: CallId,
        command: String,
    },
    JobEnded {
        job: CallId,
        exit_code: Option<i32>,
    },

    CheckpointTaken(Checkpoint),
    CheckpointFailed {
        occasion: Occasion,
        message: String,
    },
    Rewound(Rewind),

    RunnerLost {
        runner: Runner,
        detail: String,
        attempt: Option<u32>,
    },
    ProofObtained {
        stopped: Vec<ProcessName>,
    },
    ProofRefused(Refusal),
    ProofOverridden,
    ResumeExpired,
    Resumed {
        attempt: u32,
        max_attempts: u32,
    },
    Suspended,
    HandedOver,
    Adopted,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub message: String,
    pub hint: Option<String>,
}

/// The intent to end. It is journalled first, so that a death during a stop is not a loss.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub outcome: TurnOutcome,
    pub reason: Option<Reason>,
    pub problem: Option<Problem>,
    /// The session's processes end with it.
    pub reap: bool,
    /// Of a plain command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnEnd {
    pub turn: u32,
    pub outcome: TurnOutcome,
    pub answer: String,
    pub problem: Option<Problem>,
    /// Of a plain command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnOutcome {
    Finished,
    Interrupted,
    Stopped,
    Limited,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelRetry {
    pub at: Timestamp,
    /// The wait is a long rate limit.
    pub parked: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compaction {
    /// How many messages leave the start of the window.
    pub dropped: usize,
    /// The user's messages that take their place: the task, and last the summary.
    pub preface: Vec<Arc<str>>,
    /// Of the request for the summary.
    pub usage: Usage,
    pub cost_micros: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct PlanStep {
    pub text: String,
    pub status: StepStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[derive(schemars::JsonSchema)]
pub enum StepStatus {
    Pending,
    InProgress,
    Completed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "crate::legacy::StoredRequest")]
pub struct Approval {
    pub action: CallId,
    pub tool: String,
    pub assessment: Assessment,
}

/// Why a checkpoint is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    TurnStart,
    Before(CallId),
    TurnEnd,
    BeforeRewind,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Counts the session's checkpoints from 1.
    pub number: u64,
    pub turn: u32,
    pub occasion: Occasion,
    pub label: String,
    /// The conversation that belongs to it is the one after this event.
    pub conversation_seq: u64,
    pub snapshot: Snapshot,
}

/// What the checkpoint store made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// Its name in the store.
    pub id: String,
    /// Files that differ from the session's checkpoint before.
    pub changed: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rewind {
    pub checkpoint: u64,
    pub files: bool,
    pub to_seq: u64,
    /// The conversation as it was, held whole because compaction may have dropped it from memory.
    pub conversation: Option<Vec<Message>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runner {
    Daemon,
    Keeper,
    Agent,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessName {
    pub pid: u32,
    pub command: String,
}

/// Why a session's processes cannot be proved gone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub reason: String,
    pub remaining: Vec<ProcessName>,
    pub detail: String,
}
