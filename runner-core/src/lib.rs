//! Starts processes under keepers, records their lineage, and proves them gone.
//!
//! A *lineage* is one started program, its *root*, and all that descends from it. Three layers
//! track it, each covering the loss of the one before: its [`keeper`], a mark that every
//! descendant inherits, and a record in the lineage journal. Each lineage has an *owner*, a
//! string that means nothing here.
//!
//! # Starting a daemon
//!
//! ```ignore
//! runner_core::keeper::run_if_invoked();        // First in `main`: keepers are this binary.
//! let lock = RunnerLock::acquire(state_dir)?;   // One daemon; waits for a reaper.
//! let supervisor = Supervisor::open(&lock)?;    // Reads the journal; signals nothing.
//! ```
//!
//! # Running a command
//!
//! ```ignore
//! let mut lineage = supervisor.spawn(Spawn { owner, label, argv, env, cwd, umask, io }).await?;
//! while let Some(event) = lineage.next().await {
//!     match event {
//!         Event::Output(bytes) => show(bytes),
//!         Event::Dropped(count) => note_gap(count),
//!         Event::Exited(exit) => {
//!             journal(exit).await;
//!             lineage.acknowledge();            // The keeper may now forget the result.
//!         }
//!         Event::Empty(_proof) => {}            // Not even a background job is left.
//!         Event::KeeperLost => drop(lineage.stop(grace).await?),
//!     }
//! }
//! ```
//!
//! [`Control::stop`] ends one lineage and [`Supervisor::reap`] all of an owner's, each with a
//! [`Proof`] or a [`Refusal`]. [`Io::Protocol`] is spoken through [`Control::stdin`] and
//! [`Control::stdout`]; [`Io::Pty`] through [`Control::write`] and [`Control::resize`].
//!
//! # Recovering
//!
//! For each owner that [`Supervisor::has_lineages`], independently of the others, either
//! [`collect`](Supervisor::collect) the results, journal them and [`reap`](Supervisor::reap), or
//! [`adopt`](Supervisor::adopt) what [`inherited`](Supervisor::inherited) lists. A refused reap
//! can be repeated, or overridden with [`force`](Supervisor::force). A daemon ends with
//! [`close`](Supervisor::close), which reaps, or [`detach`](Supervisor::detach), which hands
//! over. With no daemon, [`reap_lineage`] does the reaping.
//!
//! Every wait is measured by [`std::time::Instant`], which stands still while Linux is suspended.

mod backlog;
pub mod crash;
pub mod durable;
mod foreground;
#[cfg(test)]
mod fuzz;
mod held;
mod host;
mod journal;
pub mod keeper;
mod lineage;
mod link;
mod lock;
mod mark;
mod own;
mod process;
mod reaper;
mod sandbox;
mod spawn;
mod supervisor;
mod tree;
mod wire;

use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use backlog::{HEAD_BYTES, STDERR_BYTES, TAIL_BYTES};
pub use foreground::Foreground;
pub use held::{Captured, Fate, Held};
pub use journal::{KeptExit, LineageId};
pub use lineage::{Control, Event, Lineage, Stdin, Stdout};
pub use lock::{LockError, RunnerLock};
pub use own::{close_inherited_descriptors, own_memory_bytes, wait_for_inherited_children};
pub use reaper::{Named, Proof, ReapOptions, Reason, Refusal, Report, Verdict, reap_lineage};
pub use sandbox::{Confinement, Sandbox, SandboxError};
pub use spawn::{Exit, Io, Spawn, SpawnError};
pub use supervisor::{Inherited, Member, Supervisor, enclosing_owner};

/// Seeded by the kernel, so that daemons started in the same instant draw different marks.
fn random() -> u64 {
    RandomState::new().hash_one(())
}

/// One owner's panic must not keep the others from being reaped.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    joined(tokio::task::spawn_blocking(work)).await
}

async fn joined<T>(task: tokio::task::JoinHandle<T>) -> T {
    match task.await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
}
