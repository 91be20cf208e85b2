//! Starts processes under keepers, records their lineage, and proves them gone.
//!
//! A *lineage* is one started program, its *root*, and all that descends from it. Three layers
//! track it, each covering the loss of the one before: its [`keeper`], a mark that every
//! descendant inherits, and a record in the lineage journal. Each lineage has an *owner*, a
//! string that means nothing here.
//!
//! # Running a command
//!
//! ```standalone_crate
//! use std::time::Duration;
//!
//! use runner_core::{Event, Exit, Io, RunnerLock, Spawn, Supervisor};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     // Keepers are this same program, so this comes before anything else.
//!     runner_core::keeper::run_if_invoked();
//!
//!     let state_dir = tempfile::tempdir()?;
//!     let lock = RunnerLock::acquire(state_dir.path())?;
//!     let supervisor = Supervisor::open(&lock)?;
//!     tokio::runtime::Runtime::new()?.block_on(run(&supervisor))
//! }
//!
//! async fn run(supervisor: &Supervisor) -> Result<(), Box<dyn std::error::Error>> {
//!     let spawn = Spawn {
//!         owner: "example".to_owned(),
//!         label: "a job that outlives its shell".to_owned(),
//!         argv: vec!["sh".into(), "-c".into(), "sleep 60 & exit 3".into()],
//!         env: std::env::vars_os().collect(),
//!         cwd: "/".into(),
//!         umask: 0o022,
//!         io: Io::Output,
//!     };
//!     let mut lineage = supervisor.spawn(spawn).await?;
//!     assert_eq!(lineage.next().await, Some(Event::Exited(Exit::Code(3))));
//!     // The keeper holds the result for a later daemon until this says that it is safe.
//!     lineage.acknowledge();
//!
//!     let proof = supervisor.close(Duration::from_secs(2)).await?;
//!     assert_eq!(proof.stopped().len(), 1);
//!     Ok(())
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

#![warn(missing_docs)]

mod backlog;
pub mod boot;
mod cgroup;
pub mod crash;
pub mod durable;
mod foreground;
#[cfg(test)]
mod fuzz;
mod heap;
mod held;
mod host;
mod journal;
pub mod keeper;
mod limits;
mod lineage;
mod link;
mod lock;
mod mark;
mod oom;
mod own;
mod parent;
mod process;
mod reaper;
mod sandbox;
mod spawn;
mod supervisor;
pub mod task;
mod tree;
mod wire;

use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use backlog::{HEAD_BYTES, STDERR_BYTES, TAIL_BYTES};
pub use cgroup::{Breaches, Budget, Cgroup, CgroupError, Login, lift_limits};
pub use foreground::Foreground;
pub use heap::{keep_heap_small, trim_heap};
pub use held::{Captured, Fate, Held};
pub use host::POD_VARIABLE;
pub use journal::{KeptExit, LineageId};
pub use limits::{Limits, ResourceLimit, Shortfall};
pub use lineage::{Control, Event, Lineage, Stdin, Stdout};
pub use lock::{LockError, RunnerLock};
pub use oom::raise_oom_handicap;
pub use own::{
    RaisedLimits, close_inherited_descriptors, own_memory_bytes, raise_own_limits, survive_file_size_limit,
    wait_for_inherited_children,
};
pub use parent::Parent;
pub use reaper::{Named, Proof, ReapOptions, Reason, Refusal, Report, Verdict, reap_lineage};
pub use sandbox::{
    Confinement, NetworkHandle, PrivateNetwork, Sandbox, SandboxError, Substitute, WrapOptions, own_addresses,
};
pub use spawn::{Exit, Io, Spawn, SpawnError, SpawnOptions};
pub use supervisor::{Inherited, Member, Supervisor, enclosing_owner};

use self::task::blocking;

/// Returns a number seeded by the kernel, so that daemons started in the same instant draw different marks.
fn random() -> u64 {
    RandomState::new().hash_one(())
}

/// Locks `mutex` even if it is poisoned: one owner's panic must not keep the others from being reaped.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
