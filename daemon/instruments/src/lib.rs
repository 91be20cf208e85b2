//! The terminal, debugger, MCP and language server clients.
//!
//! Each takes a model's request and gives back text for it to read, masked and then bounded. None starts or signals
//! a process itself: that is the [`Host`]'s job. Any call may be dropped half-way, and what it was starting is then
//! torn down.

mod channel;
pub mod debugger;
mod error;
mod host;
pub mod lsp;
pub mod mcp;
mod source;
mod surroundings;
pub mod terminal;
#[cfg(test)]
mod tests;
mod text;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use error::Error;
pub use host::{Foreground, Host, Kind, Launch, Launched, Process, Size};
pub use surroundings::Surroundings;

/// A panic while parsing one program's output must not spread to whoever looks next.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
