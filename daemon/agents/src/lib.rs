//! Drivers for third-party agents: the Agent Client Protocol, and `codex app-server`.
//!
//! An [`Agent`] is one run of an agent's process. It takes the engine's orders and gives what it [`Heard`],
//! masked and in the engine's words. It decides nothing: a permission request stays open until an
//! order answers it.
//!
//! Each protocol is a state machine with no I/O, and all its state can be serialized. That is what
//! lets a new daemon take over in the middle of a prompt, and why the ACP driver uses the official
//! crate's messages but not its connection, whose open requests die with the process.

mod acp;
mod agent;
mod codex;
mod config;
mod dialect;
mod failure;
#[cfg(test)]
mod fuzz;
mod host;
mod intent;
mod lines;
mod opencode;
mod rpc;
mod services;
mod text;
mod transcript;

pub use agent::{Agent, Heard, LABEL};
pub use config::{AgentConfig, ConfigError, Launch, Protocol};
pub use host::{Host, Program, Spawner};
pub use intent::Intent;
