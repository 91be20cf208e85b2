//! `grintad`: owns the sessions of one state directory, and serves them over gRPC.
//!
//! The engine decides; this crate acts. `session` holds the actor that joins the two, `journal` what it writes, and
//! `registry` how the others see it. `service` is everything that can be asked, and `rpc` its gRPC form. The modules
//! are layers, and `tests/e2e/architecture/layers.rs` has their table.
//!
//! The whole of `grintad` is this:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     grinta_daemon::main()
//! }
//! ```

#![warn(missing_docs)]

mod batch;
mod blocking;
mod checkpoints;
mod cli;
mod clock;
mod command;
mod config;
mod deletion;
mod descriptors;
mod environment;
mod erased;
mod error;
mod foreground;
mod gateway;
mod git;
mod id;
mod journal;
mod layout;
mod lease;
mod linux;
mod logging;
mod memory;
mod merge;
mod own_login;
mod pictures;
mod processes;
mod project;
mod queue;
mod readiness;
mod reboots;
mod registry;
mod reporter;
mod restart;
mod rpc;
mod runtime;
mod secrets;
mod serve;
mod service;
mod session;
mod setup;
mod shutdown;
mod skills;
mod small_file;
mod socket;
mod state_directory;
mod task;
mod terminal;
mod tools;
mod turn_rules;
mod typists;
mod user_file;
mod worktree;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cli::{Stdio, main, main_with};

/// Locks `mutex` even if it is poisoned: a panic costs one session its turn, and must not spread to others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
