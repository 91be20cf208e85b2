//! The states of a session, and the one table of moves between them.
//!
//! Invariant: a state is derived from the other facts after each input, and must pass this table.

use serde::{Deserialize, Serialize};

/// What a session is doing, as clients see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// The session exists, and no turn has begun. A task that waits in the queue is in this state too.
    Starting,
    /// A turn is in progress, or is ending.
    Running,
    /// The session waits for the user's next message.
    AwaitingInput,
    /// A call waits for a person's approval.
    AwaitingApproval,
    /// The turn goes on by itself after a loss or a failed request.
    Retrying,
    /// The turn waits out a long rate limit.
    RateLimited,
    /// The session's processes cannot be proved gone, so nothing may start.
    Quarantined,
    /// The last turn finished, and no process is left.
    Finished,
    /// The last turn was stopped, interrupted or limited, and no process is left.
    Stopped,
    /// The last turn failed.
    Error,
}

impl State {
    pub(crate) fn has_ended(self) -> bool {
        matches!(self, Self::Finished | Self::Stopped | Self::Error)
    }

    /// Whether a session in this state may move to `next`.
    pub fn may_become(self, next: State) -> bool {
        use State::*;
        let allowed: &[State] = match self {
            Starting => &[Running, AwaitingInput, Retrying, Quarantined, Stopped, Error],
            Running => &[AwaitingInput, AwaitingApproval, Retrying, RateLimited, Quarantined, Finished, Stopped, Error],
            AwaitingInput => &[Running, Retrying, Quarantined, Stopped],
            AwaitingApproval => &[Running, Retrying, RateLimited, Quarantined],
            Retrying => &[Running, AwaitingInput, AwaitingApproval, RateLimited, Quarantined],
            RateLimited => &[Running, AwaitingInput, Retrying, Quarantined],
            // The proof leads back to whatever the session was doing, or to how its turn ended.
            Quarantined => &[Running, AwaitingInput, AwaitingApproval, Retrying, RateLimited, Finished, Stopped, Error],
            // An ended session leaves only for a new turn, or because a process of it cannot be
            // proved gone. In particular, a late error never changes how it ended.
            Finished | Stopped | Error => &[Running, Quarantined],
        };
        self == next || allowed.contains(&next)
    }
}

/// Why a session is in its state. Scripts read these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// The daemon, a keeper or the agent died.
    RunnerProcessExited,
    /// The turn was cut short as often as it may be.
    SessionRetryExhausted,
    /// The proof that the processes are gone was refused.
    SessionCleanupQuarantined,
    /// The turn waits for a person: it was cut short too long ago, or with its foreground run.
    SessionResumeExpired,
    /// A request to the model failed, or its reply could not be used.
    ModelError,
    /// The model's server keeps failing, and the turn waits for it to come back.
    ModelOutage,
    /// The third-party agent failed.
    AgentError,
    /// The third-party agent reached a limit of its own.
    AgentLimit,
    /// The user has been asked a question.
    Question,
    /// The user interrupted the turn.
    Interrupted,
    /// The turn reached its limit of steps.
    MaxSteps,
    /// The turn reached its limit of cost.
    MaxCost,
    /// The turn reached its limit of time.
    TimeLimit,
    /// The task waits in the queue.
    Queued,
    /// A session that the task was to come after did not succeed.
    PrerequisiteFailed,
    /// The plain command, the third-party agent, the set-up or the check died of the session's limit on memory.
    MemoryLimit,
    /// The daemon met a fault of its own.
    InternalError,
    /// The end of the journal could not be read.
    JournalDamaged,
    /// A reboot lost writes to the workspace that the turn had counted on.
    WritesLost,
    /// The workspace was moved or deleted while no daemon ran the turn.
    WorkspaceMissing,
    /// The plain command ended with a failure.
    CommandFailed,
    /// The plain command could not be started.
    CommandNotStarted,
    /// The worktree is being made or set up, before the agent begins.
    Preparing,
    /// The worktree could not be made, or its set-up failed.
    SetupFailed,
    /// The agent has answered, and the check is running.
    Checking,
    /// The check failed as often as it may, or cannot be run.
    CheckFailed,
}

/// A state together with its reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Status {
    pub state: State,
    pub reason: Option<Reason>,
}

impl Status {
    pub const RUNNING: Self = Self::plain(State::Running);
    pub const QUEUED: Self = Self::because(State::Starting, Reason::Queued);

    pub const fn plain(state: State) -> Self {
        Self { state, reason: None }
    }

    pub const fn because(state: State, reason: Reason) -> Self {
        Self { state, reason: Some(reason) }
    }

    /// Whether a session may move to `next`. A task returns to the queue from any state, and leaves it for any.
    pub fn may_become(self, next: Self) -> bool {
        self == Self::QUEUED || next == Self::QUEUED || self.state.may_become(next.state)
    }
}
