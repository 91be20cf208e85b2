//! The config file, which is read when a session is created.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use grinta_instruments::{debugger, lsp, mcp};
use grinta_models::ModelConfig;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::setup::Environment;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub model: ModelConfig,
    pub tools: Tools,
    pub agents: std::collections::BTreeMap<String, grinta_agents::AgentConfig>,
    pub recovery: Recovery,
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
}

impl Default for Recovery {
    fn default() -> Self {
        let limits = grinta_engine::Limits::default();
        Self {
            max_attempts: NonZeroU32::new(limits.max_attempts).expect("the default is not zero"),
            resume_within_seconds: limits.resume_within_ms / 1000,
            model_retries: limits.model_retries,
            model_retry_ms: limits.model_retry_ms,
        }
    }
}

impl Config {
    pub fn load(environment: &Environment) -> Result<Self> {
        let named = environment.get("GRINTA_CONFIG").map(PathBuf::from);
        let directory = environment.get("XDG_CONFIG_HOME").map(PathBuf::from);
        let usual =
            directory.or_else(|| Some(environment.home()?.join(".config"))).map(|path| path.join("grinta/config.toml"));
        let Some(path) = named.or(usual.filter(|path| path.exists())) else { return Ok(Self::default()) };
        let broken =
            |why: &dyn std::fmt::Display| Error::invalid(format!("{}: {why}", path.display()), "correct the file");
        let text = std::fs::read_to_string(&path).map_err(|error| broken(&error))?;
        toml::from_str(&text).map_err(|error| broken(&error.message()))
    }
}
