//! The states of a session, and the one table of moves between them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Starting,
    Running,
    AwaitingInput,
    AwaitingApproval,
    Retrying,
    RateLimited,
    Quarantined,
    Finished,
    Stopped,
    Error,
}

impl State {
    pub(crate) fn has_ended(self) -> bool {
        matches!(self, Self::Finished | Self::Stopped | Self::Error)
    }

    pub fn may_become(self, next: State) -> bool {
        use State::*;
        let allowed: &[State] = match self {
            Starting => &[Running, AwaitingInput, Retrying, Quarantined, Stopped, Error],
            Running => &[AwaitingInput, AwaitingApproval, Retrying, RateLimited, Quarantined, Finished, Stopped, Error],
            AwaitingInput => &[Running, Retrying, Quarantined, Stopped],
            AwaitingApproval => &[Running, Retrying, Quarantined],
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
    RunnerProcessExited,
    SessionRetryExhausted,
    SessionCleanupQuarantined,
    SessionResumeExpired,
    ModelError,
    AgentError,
    AgentLimit,
    Question,
    Interrupted,
    MaxSteps,
    MaxCost,
    InternalError,
    JournalDamaged,
    CommandFailed,
    CommandNotStarted,
}
