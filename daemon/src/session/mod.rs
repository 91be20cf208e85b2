//! One actor for each session that is not at rest.
//!
//! The actor feeds inputs to the engine, commits the events, and only then runs the effects. Effects
//! run as tasks, with a [`Context`], and come back as inputs. Everyone else reaches the actor through
//! [`ask`]. An actor never waits for another, so one stuck session delays no other.

mod actor;
mod adoption;
mod agent;
mod checkpoints;
mod commit;
mod context;
mod create;
mod effects;
mod judging;
mod lease;
mod log;
mod mailbox;
mod model;
mod notify;
mod recovery;
mod removal;
mod rewind;
mod task;

pub use actor::Actor;
pub use context::Context;
pub use create::create;
pub use lease::ask_with_lease;
pub use mailbox::{Mailbox, ask, ask_durably, is_awake, wake};
pub use recovery::recover_all;
pub use removal::remove;
pub use rewind::{Parts, Rewound, rewind};
