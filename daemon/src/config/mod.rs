//! The config, which is read when a session is created. A new key needs a row in docs/configuration.md.

mod credentials;
mod edit;
mod file;
mod keys;
mod layers;
mod policy;
mod project;
mod secrets;

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use grinta_instruments::{debugger, lsp, mcp};
use grinta_models::ModelConfig;
use serde::{Deserialize, Serialize};

pub use self::credentials::Credentials;
pub use self::edit::{Preference, set_default};
pub use self::layers::{directory, user_path};
pub use self::policy::places;
pub use self::project::{PROJECT_FILE, Project};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The third-party agent to use when no flag names a model or an agent.
    pub agent: Option<String>,
    pub model: ModelConfig,
    pub policy: policy::PolicyConfig,
    pub hardened: grinta_policy::Allowances,
    pub sandbox: policy::SandboxConfig,
    pub tools: Tools,
    pub agents: std::collections::BTreeMap<String, grinta_agents::AgentConfig>,
    pub recovery: Recovery,
    pub notify: crate::session::NotifyConfig,
    pub checkpoints: crate::checkpoints::Settings,
    pub mcp: BTreeMap<String, mcp::ServerConfig>,
    pub lsp: BTreeMap<String, lsp::ServerConfig>,
    pub debugger: BTreeMap<String, debugger::AdapterConfig>,
    pub guards: grinta_engine::GuardConfig,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tools {
    /// `None` means all.
    pub enabled: Option<Vec<String>>,
    /// For a project that itself calls the provider of the session's model.
    pub pass_model_key: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recovery {
    pub max_attempts: NonZeroU32,
    /// A turn that was cut short longer ago waits for `grinta retry`.
    pub resume_within_seconds: u64,
    /// Failed model requests in a row that are sent again, and the wait after the first.
    pub model_retries: u32,
    pub model_retry_ms: u64,
    pub running: Running,
}

/// What becomes of the commands that were running when the daemon crashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Running {
    Reap,
    Adopt,
}

impl Default for Recovery {
    fn default() -> Self {
        let limits = grinta_engine::Limits::default();
        Self {
            max_attempts: NonZeroU32::new(limits.max_attempts).expect("the default is not zero"),
            resume_within_seconds: limits.resume_within_ms / 1000,
            model_retries: limits.model_retries,
            model_retry_ms: limits.model_retry_ms,
            running: Running::Reap,
        }
    }
}
