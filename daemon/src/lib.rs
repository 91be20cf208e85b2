//! `grintad`: owns the sessions of one state directory, and serves them over gRPC.
//!
//! The engine decides; this crate acts. [`session`] holds the actor that joins the two, [`journal`]
//! what it writes, [`registry`] how the others see it, and [`rpc`] the way in.

mod blocking;
mod checkpoints;
mod cli;
mod clock;
mod command;
mod config;
mod daemon;
mod descriptors;
mod environment;
mod error;
mod journal;
mod layout;
mod lease;
mod logging;
mod processes;
mod readiness;
mod registry;
mod reporter;
mod restart;
mod rpc;
mod secrets;
mod serve;
mod session;
mod setup;
mod socket;
mod terminal;
mod tools;
mod user_file;
mod worktree;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cli::main;

/// A panic costs one session its turn, so it must not spread to whoever takes the lock next.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
