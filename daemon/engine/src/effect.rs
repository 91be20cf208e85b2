//! What the engine asks its host to do.

use crate::agent::AgentEffect;
use crate::conversation::ToolCall;
use crate::event::Occasion;
use crate::{CallId, ClearReason, Event, State};

/// The events are applied already. No effect may start before they are on disk, except as
/// [`Effect::writes`] allows.
#[derive(Debug, Default)]
pub struct Decision {
    pub events: Vec<Event>,
    pub effects: Vec<Effect>,
    pub remarks: Vec<Remark>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Send [`crate::Session::prompt`], and answer with [`crate::Input::ModelAnswered`].
    RequestModel {
        request: u64,
    },
    /// Send this with [`crate::SUMMARY_PROMPT`] and no tools, and answer with [`crate::Input::ModelAnswered`].
    RequestSummary {
        request: u64,
        transcript: String,
    },
    CancelModel,
    /// Start the plain command, or adopt it, and report with [`crate::Input::Command`].
    DriveCommand {
        adopt: bool,
    },
    /// Find out what a call is and what policy says to it under the session's present settings, and
    /// answer with [`crate::Input::Judged`]. This changes nothing, so it may start before the events are on disk.
    Judge {
        judgement: u64,
        call: ToolCall,
    },
    /// Answer with [`crate::Input::CallReturned`].
    RunCall {
        action: CallId,
        call: ToolCall,
        read_only: bool,
    },
    /// The call should stop its processes and return what it has.
    CancelCall {
        action: CallId,
    },
    Agent(AgentEffect),
    /// Answer with [`crate::Input::Checkpointed`].
    Checkpoint(Occasion),
    /// Stop every process of the session, and answer with [`crate::Input::Reaped`].
    Reap {
        /// Give up on those that cannot be proved gone.
        force: bool,
    },
}

impl Effect {
    /// Whether it must wait while the disk refuses the journal. The others change nothing that a
    /// replay would need to know about.
    pub fn writes(&self) -> bool {
        match self {
            Self::RunCall { read_only, .. } => !read_only,
            Self::Agent(effect) => !effect.winds_down(),
            Self::Reap { force } => *force,
            // Its turn was on disk before the session was acknowledged.
            Self::DriveCommand { .. } | Self::Judge { .. } => false,
            Self::Checkpoint(_) => true,
            Self::RequestModel { .. } | Self::RequestSummary { .. } | Self::CancelModel | Self::CancelCall { .. } => {
                false
            }
        }
    }

    /// Whether it only ends work, and so may run even in a session that is paused.
    pub fn winds_down(&self) -> bool {
        match self {
            Self::Agent(effect) => effect.winds_down(),
            Self::Reap { force } => !force,
            Self::DriveCommand { .. } | Self::Judge { .. } => false,
            Self::CancelModel | Self::CancelCall { .. } => true,
            Self::RequestModel { .. } | Self::RequestSummary { .. } | Self::RunCall { .. } | Self::Checkpoint(_) => {
                false
            }
        }
    }
}

/// For the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remark {
    InvalidTransition { from: State, to: State },
    ActionCleared { action: CallId, reason: ClearReason, outstanding: usize },
    DrainTimedOut { outstanding: usize },
}
