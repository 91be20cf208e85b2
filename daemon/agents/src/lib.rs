//! Drivers for third-party agents: the Agent Client Protocol, and `codex app-server`.
//!
//! An [`Agent`] is one run of an agent's process. It takes the engine's orders and gives what it [`Heard`],
//! masked and in the engine's words. It decides nothing: a permission request stays open until an
//! order answers it.
//!
//! Each protocol is a state machine with no I/O, and all its state can be serialized. That is what
//! lets a new daemon take over in the middle of a prompt, and why the ACP driver uses the official
//! crate's messages but not its connection, whose open requests die with the process.
//!
//! A [`Launch`] says how to start an agent. It comes from a preset, the user's config, or both:
//!
//! ```
//! use std::collections::BTreeMap;
//!
//! use grinta_agents::{AgentConfig, Launch, Protocol};
//!
//! let command = vec!["/opt/codex".to_owned(), "app-server".to_owned()];
//! let config = AgentConfig { command: Some(command), ..AgentConfig::default() };
//! let launch = Launch::resolve("codex", &BTreeMap::from([("codex".to_owned(), config)]))?;
//! assert_eq!(launch.command[0], "/opt/codex");
//! assert_eq!(launch.protocol, Protocol::Codex);
//! # Ok::<(), grinta_agents::ConfigError>(())
//! ```

#![warn(missing_docs)]

mod acp;
mod agent;
mod any_dialect;
mod codex;
mod config;
mod dialect;
mod failure;
mod footprint;
#[cfg(test)]
mod fuzz;
mod heard;
mod host;
mod intent;
mod json;
mod lines;
mod linux;
mod presets;
mod prompt;
mod protocol;
mod rpc;
mod services;
mod surroundings;
mod text;
mod transcript;
mod trouble;

pub use agent::{Agent, LABEL};
pub use config::{AgentConfig, ConfigError, Launch};
pub use footprint::{AgentHome, Footprint};
pub use heard::Heard;
pub use host::{Host, Program, Spawner};
pub use intent::{Bypass, Intent};
pub use presets::understates_tokens;
pub use protocol::Protocol;
pub use surroundings::Surroundings;
