//! The config, which is read when a session is created and stored in its first event.
//!
//! Invariant: the types here take any stored config, and ignore keys that they do not know. Only [`check`], which
//! reads the user's files, is strict. A new key needs a row in docs/configuration.md, and a renamed one a serde alias.

mod anchoring;
mod check;
mod checkpoints;
mod edit;
#[cfg(test)]
mod fuzz;
mod hosts;
mod layers;
mod limits;
mod policy;
mod project;
mod queue;
mod repository;
mod schema;
mod secrets;
mod servers;
mod tables;
mod task;
mod time_limit;

use std::collections::BTreeMap;

use grinta_agents::AgentConfig;
use grinta_engine::GuardConfig;
use grinta_instruments::{debugger, lsp, mcp};
use grinta_models::{ModelConfig, Providers};
use grinta_policy::Allowances;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::checkpoints::CheckpointConfig;
pub use self::edit::{Preference, set_default};
pub use self::layers::{LoadedConfig, user_path};
pub use self::limits::LimitsConfig;
pub use self::policy::places;
pub use self::project::{PROJECT_FILE, Project};
pub use self::queue::QueueConfig;
pub use self::repository::nested_program;
pub use self::schema::json_schema;
pub use self::tables::{NotifyConfig, OtherMachine, Running};
pub use self::task::WorktreeConfig;

/// Grinta's config: the user's `config.toml`, or a workspace's `.grinta.toml`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// The third-party agent to use when no flag names a model or an agent.
    pub agent: Option<String>,
    pub model: ModelConfig,
    /// Gateways and other providers by name, which add to the built-in ones or change them.
    pub providers: Providers,
    pub policy: policy::PolicyConfig,
    pub hardened: Allowances,
    pub sandbox: policy::SandboxConfig,
    pub secrets: secrets::SecretsConfig,
    pub tools: tables::ToolsConfig,
    pub task: task::TaskConfig,
    pub worktree: WorktreeConfig,
    /// Third-party agents by name, which add to the presets or change them.
    pub agents: BTreeMap<String, AgentConfig>,
    pub recovery: tables::RecoveryConfig,
    pub limits: LimitsConfig,
    pub notify: NotifyConfig,
    pub queue: QueueConfig,
    /// Other machines by name, for `grinta --host`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub hosts: BTreeMap<String, hosts::HostConfig>,
    pub checkpoints: CheckpointConfig,
    /// MCP servers by name.
    pub mcp: BTreeMap<String, mcp::ServerConfig>,
    /// Language servers by name.
    pub lsp: BTreeMap<String, lsp::ServerConfig>,
    /// Debug adapters by name.
    pub debugger: BTreeMap<String, debugger::AdapterConfig>,
    pub guards: GuardConfig,
}
