//! One actor for each session that is not at rest.
//!
//! The actor feeds inputs to the engine, commits the events, and only then runs the effects. Effects run as tasks,
//! with a [`Context`], and come back as inputs. Everyone else reaches a session through its [`Handle`].
//!
//! Invariant: one task at a time owns a session's files, and it never waits for another session's. So one stuck
//! session delays no other.

mod actor;
mod admission;
mod adoption;
mod agent;
mod agent_limits;
mod attachments;
mod checkpoints;
mod commit;
mod context;
mod context_use;
mod create;
mod effects;
mod furnishing;
mod handle;
mod instructions;
mod intent;
mod judging;
mod lease;
mod log;
mod mcp_prompts;
mod merge;
mod model;
mod naming;
mod notify;
mod plan_mode;
mod reboot;
mod recovery;
mod relocation;
mod removal;
mod restore;
mod rewind;
mod sandbox;
mod shared;
mod slash_commands;
mod snapshots;
mod streaming;
mod submit;
mod task;
mod task_steps;

pub use self::attachments::{Attached, FirstMessage};
use actor::Actor;
pub use context::Context;
pub use context_use::ContextUse;
pub use handle::Handle;
pub use merge::{MergeOptions, MergeOutcome, MergeReport, MergeUpdate};
pub use removal::{Removal, Removed};
pub use rewind::{Parts, Rewound};
pub use shared::{Purpose, Shared};
pub use slash_commands::SlashCommand;
pub use submit::{Accepted, Changes, Submission};
