//! Keeps the traits that each message was released with.
//!
//! prost derives `Copy`, `Eq` and `Hash` only while every field allows it, so a new field can silently take one away.

use std::hash::{Hash, Hasher};

use prost::Message;

use crate::v1;

/// Gives `Eq` and `Hash` back to messages that have gained a cost or a list of messages. A cost is never NaN or -0, so
/// equal messages have equal encodings.
macro_rules! restore_eq_and_hash {
    ($($message:ident),*) => {$(
        impl Eq for v1::$message {}

        impl Hash for v1::$message {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.encode_to_vec().hash(state);
            }
        }
    )*};
}

restore_eq_and_hash!(Compacted, FileDiff, ModelFailed);

/// Fails to compile unless each message meets the bound that `check` has.
macro_rules! require {
    ($check:ident: $($message:ident),*) => {
        $(const _: () = $check::<v1::$message>();)*
    };
}

const fn is_copy<T: Copy>() {}
const fn is_eq_and_hash<T: Eq + Hash>() {}

require!(is_copy:
    CallStarted, Ending, HealthRequest, JobEnded, MessageDelivered, PersistenceChanged, ProofOverridden,
    PruneRequest, Resumed, Rewound, SendResponse, ShutdownRequest, StatusRequest, Suspended, TerminalSize,
    TurnStarted, Usage
);
require!(is_eq_and_hash:
    AgentStarted, AnswerRequest, ApprovalAnswered, ApprovalRequested, CallFinished, CallRequested, CallStarted,
    CancelRequest, Check, Checkpoint, CheckpointFailed, CheckpointTaken, Command, Compacted, ConfigureRequest,
    CostRequest, DaemonStatus, DiffRequest, Ending, ErrorRecorded, ExportChunk, ExportRequest, FileDiff,
    HealthRequest, JobEnded, JobStarted, ListCheckpointsRequest, ListEventsRequest, ListProcessesRequest,
    ListRequest, MessageDelivered, MessageQueued, ModelFailed, Notice, OutputDelta, Part, PersistenceChanged,
    PlanStep, Problem, ProcessName, Progress, ProofOverridden, ProviderKey, PruneRequest, PrunedSession,
    QuestionAsked, RemoveRequest, RemoveResponse, Restoration, Resumed, RewindRequest, Rewound, RiskResponse,
    RunnerLost, SendResponse, SessionCreated, SessionRequest, SetDefaultResponse, SettingsChanged, ShutdownRequest,
    StateChanged, StatusRequest, Suspended, TerminalInput, TerminalOpen, TerminalOutput, TerminalSize, TextDelta,
    ToolCall, TrustWorkspaceResponse, TurnEnded, TurnStarted, Usage, Warning, WatchRequest, Worktree
);
