//! The session state machine and turn logic, with no I/O and no clock.
//!
//! [`Session::decide`] takes an [`Input`] and gives [`Event`]s to journal and [`Effect`]s to run once
//! they are journalled. [`Session::apply`] is the only code that changes what must outlive a crash,
//! and replay calls nothing else.
//!
//! A crash can keep any prefix of a decision's events. So no logic relies on the events of one
//! decision arriving together: after each input, the engine looks at the state and does what is due.

pub mod agent;
mod apply;
pub mod call;
mod checkpoint_trail;
mod command;
mod compaction;
pub mod conversation;
mod decide;
mod dialogue;
mod effect;
pub mod event;
mod guards;
mod input;
mod legacy;
mod model_name;
mod session;
mod spec;
mod state;
mod summary;
mod time;
mod turn;
mod window;

pub use call::{Answer, Assessment, CallId, CallKind, CallResult, CallRole, CallStatus, ClearReason, OpenCall};
pub use checkpoint_trail::CheckpointTrail;
pub use command::{Command, CommandNews};
pub use compaction::SUMMARY_PROMPT;
pub use dialogue::Dialogue;
pub use effect::{Decision, Effect, Remark};
pub use event::Event;
pub use guards::GuardConfig;
pub use input::{Held, Input, Rejection};
pub use model_name::ModelName;
pub use session::{Outcome, Session};
pub use spec::{Driver, Limits, Settings, Spec, Worktree};
pub use state::{Reason, State};
pub use summary::Summary;
pub use time::{Now, Timestamp};

/// The former name of [`CallId`].
#[deprecated(since = "0.2.0", note = "renamed to `CallId`")]
pub type ActionId = CallId;

/// The former name of [`CheckpointTrail`].
#[deprecated(since = "0.2.0", note = "renamed to `CheckpointTrail`")]
pub type Marks = CheckpointTrail;

/// The former name of [`call`].
#[deprecated(since = "0.2.0", note = "renamed to `call`")]
pub mod action {
    pub use crate::call::{Answer, Assessment, CallId, CallResult, CallStatus, ClearReason, Stage};

    /// The former name of [`OpenCall`](crate::OpenCall).
    pub type Action = crate::OpenCall;

    /// The former name of [`CallId`].
    pub type ActionId = CallId;
}
