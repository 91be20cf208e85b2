//! `[mcp.NAME]`.

use std::collections::BTreeMap;
use std::time::Duration;

use grinta_policy::{Level, Secret, is_secret_variable};
use serde::{Deserialize, Serialize};

use crate::{Error, Surroundings};

const DEFAULT_CALL_SECONDS: u64 = 120;
const DEFAULT_WAIT_SECONDS: u64 = 5;
/// A longer time is cut to this.
const MAX_SECONDS: u64 = 3600;

/// The values of `env` and `headers`, and `url`, may name variables as `${NAME}`. `command` may not, since any
/// process can read a command line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerConfig {
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// Offer only these of its tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
    /// The risk level of its tools. What a server says of itself is not believed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<Level>,
    /// Exceptions to `level`, by the server's name for the tool.
    pub levels: BTreeMap<String, Level>,
    /// For one call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u64>,
    /// How long a conversation waits for a tool list that it has never seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_seconds: Option<u64>,
}

impl ServerConfig {
    pub fn validate(&self) -> Result<(), Error> {
        Err(Error::failed(match (self.command.is_empty(), &self.url) {
            (true, None) | (false, Some(_)) => "give either `command` or `url`",
            (false, None) if !self.headers.is_empty() => "`headers` goes with `url`; for a `command`, use `env`",
            (true, Some(_)) if !self.env.is_empty() => "`env` goes with `command`; for a `url`, use `headers`",
            _ => return Ok(()),
        }))
    }

    /// The credentials that the server is given, which it may well print.
    pub fn secrets(&self, surroundings: &Surroundings) -> Vec<Secret> {
        let expanded = |table| surroundings.expand_all(table).unwrap_or_default().into_iter();
        let settings = expanded(&self.env).chain(expanded(&self.headers)).filter_map(|(name, value)| {
            let name = name.to_ascii_uppercase().replace('-', "_");
            let credential = value.rsplit(' ').next().filter(|_| name.ends_with("AUTHORIZATION")).map(str::to_owned);
            credential.or(is_secret_variable(&name, &value).then_some(value)).map(|value| Secret { name, value })
        });
        settings.collect()
    }

    pub(super) fn level_of(&self, tool: &str) -> Level {
        self.levels.get(tool).copied().or(self.level).unwrap_or(Level::Ordinary)
    }

    pub(super) fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.unwrap_or(DEFAULT_CALL_SECONDS).clamp(1, MAX_SECONDS))
    }

    pub(super) fn wait(&self) -> Duration {
        Duration::from_secs(self.wait_seconds.unwrap_or(DEFAULT_WAIT_SECONDS).min(MAX_SECONDS))
    }
}
