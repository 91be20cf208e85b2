//! Everything that can be asked of the daemon, on domain types. The gRPC layer is one caller, and any part of the
//! daemon can be another.
//!
//! Invariant: a request is checked here and never by its caller, and it reaches a session only through a
//! [`Handle`]. So every caller gets the same limits and the same guarantees. Each file holds one group of requests.

mod atif;
mod attachments;
mod checkpoints;
mod closing;
mod command;
mod configure;
mod control;
mod conversation;
mod cost;
mod create;
mod diff;
pub mod doctor;
mod file_names;
mod follow;
mod freshness;
mod health;
mod limits;
mod list;
mod markdown;
mod mcp;
mod merge;
mod models;
mod processes;
mod queue;
mod remove;
mod rewind;
mod secrets;
mod slash_commands;
mod terminal;
mod trust;
mod worktree;

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use grinta_engine::Timestamp;

pub use self::atif::Atif;
pub use self::attachments::Attachment;
pub use self::checkpoints::ListedCheckpoint;
pub use self::command::PlainCommand;
pub use self::configure::Configuration;
pub use self::control::Message;
pub use self::cost::dollars;
pub use self::create::{Created, NewSession};
pub use self::diff::{DiffOptions, FileDiff};
pub use self::follow::{Following, Update};
pub use self::health::{Part, Warning};
pub use self::list::{Listed, Listing, Selection};
pub use self::markdown::Markdown;
pub use self::mcp::McpTarget;
pub use self::processes::Process;
pub use self::queue::{Activity, QueueReport, ReportedTask};
pub use self::rewind::{Rewind, RewindReport};
pub use self::terminal::{Attached, Output};
pub use self::trust::{Keys, Overrides, TrustChange};
use crate::clock;
use crate::erased::{Erased, erase, try_typed};
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::session::{Handle, Shared};
use crate::shutdown::Shutdown;

/// The way in to the daemon. It is cheap to clone.
#[derive(Clone)]
pub struct Service {
    shared: Arc<Shared>,
    started: Timestamp,
    /// The program that this process runs after a handover, unless it leaves the next daemon to its client.
    successor: Option<PathBuf>,
    scheduler: Arc<queue::Scheduler>,
    sightings: Arc<freshness::Sightings>,
}

impl Service {
    pub fn new(shared: Arc<Shared>, successor: Option<PathBuf>) -> Self {
        Self { shared, started: clock::wall(), successor, scheduler: Arc::default(), sightings: Arc::default() }
    }

    /// When this daemon started.
    pub fn started(&self) -> Timestamp {
        self.started
    }

    pub fn layout(&self) -> &Layout {
        &self.shared.layout
    }

    pub fn shutdown(&self) -> &Shutdown {
        &self.shared.shutdown
    }

    /// Finds a session by its id, its name, or a prefix that only one id has.
    async fn find(&self, session: &str) -> Result<Handle> {
        let entry = self.shared.registry.resolve(session).await?;
        Ok(Handle::new(&self.shared, entry))
    }
}

/// Runs `work` on a task of its own, so that a caller who goes away does not leave it half done.
fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> impl Future<Output = Result<T>> + Send {
    try_typed(on_own_task(work.map(|result| result.map(erase)).boxed()))
}

fn on_own_task(work: BoxFuture<'static, Result<Erased>>) -> BoxFuture<'static, Result<Erased>> {
    Box::pin(async {
        AssertUnwindSafe(runner_core::task::to_the_end(work)).catch_unwind().await.map_err(|_| Error::panicked())?
    })
}
