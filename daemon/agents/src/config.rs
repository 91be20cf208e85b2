//! The `[agents.NAME]` tables of the config, and the presets that they add to or change.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::presets::{self, PRESETS, Preset};
use crate::protocol::Protocol;

/// How long a handshake may take unless the config says otherwise. An agent behind `npx` may download itself first.
const START_TIMEOUT_SECONDS: f64 = 120.0;

/// The longest time-out that the config may set.
const MAX_START_TIMEOUT_SECONDS: f64 = 3_600.0;

/// How long an agent may be silent unless the config says otherwise. A model can think for many minutes unseen.
const STALL_SECONDS: u64 = 900;

/// One `[agents.NAME]` table. If the name has a preset, each key that is set replaces the preset's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentConfig {
    /// The agent's program and its arguments.
    pub command: Option<Vec<String>>,
    /// The protocol that the agent speaks.
    pub protocol: Option<Protocol>,
    /// One of the agent's own ACP modes.
    pub mode: Option<String>,
    /// How long the agent may take over its handshake.
    pub start_timeout_seconds: Option<f64>,
    /// How long the agent may be silent in a prompt, with no call in progress, before it is taken for dead. The
    /// default is 900, and 0 is for ever.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stall_seconds: Option<u64>,
    /// How long a turn waits for the agent's usage limit to reset. A later reset fails the turn. The default is
    /// 691,200, which is eight days.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit_wait_seconds: Option<u64>,
    /// How long a turn waits for the agent's background commands once the agent has answered. The default is 120.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_wait_seconds: Option<u64>,
}

/// How a session starts its agent, every time. It is stored with the session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    /// The name of the agent in the config or among the presets.
    pub name: String,
    /// The program and its arguments, which are never empty.
    pub command: Vec<String>,
    /// The protocol that the agent speaks.
    pub protocol: Protocol,
    /// The ACP mode to put the agent in, if any.
    pub mode: Option<String>,
    /// How long the agent may take over its handshake. A slower one fails the turn.
    pub start_timeout_seconds: f64,
    /// How long the agent may be silent before it is taken for dead, if the config says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stall_seconds: Option<u64>,
}

/// Why an agent cannot be started as it is configured.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    /// The name is neither in the config nor a preset.
    #[error("there is no agent named `{name}`")]
    Unknown {
        /// The name that was asked for.
        name: String,
        /// The names that there are, joined by commas.
        known: String,
    },
    /// The table with this name gives no program, and has no preset that does.
    #[error("[agents.{0}] has no command")]
    NoCommand(String),
    /// The table with this name sets a mode for a protocol that has none.
    #[error("[agents.{0}] sets a mode, which only ACP agents have")]
    Mode(String),
    /// The table with this name sets a time-out that is not positive, or too long.
    #[error("agents.{0}.start_timeout_seconds is out of range")]
    Timeout(String),
}

impl ConfigError {
    /// Returns the next step for the user.
    pub fn hint(&self) -> String {
        match self {
            Self::Unknown { name, known } => format!("choose from {known}, or add [agents.{name}] to the config"),
            Self::NoCommand(_) => r#"write it as a list, such as command = ["agent", "acp"]"#.to_owned(),
            Self::Mode(_) => "remove `mode`".to_owned(),
            Self::Timeout(_) => format!("give more than 0 and at most {MAX_START_TIMEOUT_SECONDS}"),
        }
    }
}

impl Launch {
    /// Returns the name of every agent: those in the config, and then the other presets.
    pub fn names(configs: &BTreeMap<String, AgentConfig>) -> Vec<&str> {
        let presets = PRESETS.iter().map(|preset| preset.name).filter(|name| !configs.contains_key(*name));
        configs.keys().map(String::as_str).chain(presets).collect()
    }

    /// Works out how to start the agent called `name`, from its table in `configs` and its preset.
    pub fn resolve(name: &str, configs: &BTreeMap<String, AgentConfig>) -> Result<Self, ConfigError> {
        let preset = presets::find(name);
        if preset.is_none() && !configs.contains_key(name) {
            return Err(ConfigError::Unknown { name: name.to_owned(), known: Self::names(configs).join(", ") });
        }

        let config = configs.get(name).cloned().unwrap_or_default();
        let command = config.command.or_else(|| Some(preset?.command.iter().map(|&word| word.to_owned()).collect()));
        let launch = Self {
            name: name.to_owned(),
            command: command.unwrap_or_default(),
            protocol: config.protocol.or(preset.map(|preset| preset.protocol)).unwrap_or(Protocol::Acp),
            mode: config.mode.or_else(|| Some(preset?.mode?.to_owned())),
            start_timeout_seconds: config.start_timeout_seconds.unwrap_or(START_TIMEOUT_SECONDS),
            stall_seconds: config.stall_seconds,
        };

        if launch.command.first().is_none_or(String::is_empty) {
            Err(ConfigError::NoCommand(launch.name))
        } else if launch.mode.is_some() && launch.protocol != Protocol::Acp {
            Err(ConfigError::Mode(launch.name))
        } else if !(f64::MIN_POSITIVE..=MAX_START_TIMEOUT_SECONDS).contains(&launch.start_timeout_seconds) {
            Err(ConfigError::Timeout(launch.name))
        } else {
            Ok(launch)
        }
    }

    /// Says what to do when the agent's program is missing or too old.
    pub fn install_hint(&self) -> String {
        let name = &self.name;
        match presets::find(name) {
            Some(Preset { package, .. }) => {
                format!("install it with `npm install -g {package}`, or set `command` in [agents.{name}]")
            }
            None => format!("check `command` and `protocol` in [agents.{name}]"),
        }
    }

    /// Returns whether the agent shows its steps, so that their number can be limited.
    pub fn can_limit_steps(&self) -> bool {
        self.protocol == Protocol::Codex || self.quirks().shows_steps()
    }

    /// Returns whether the agent can be held to a cost in the middle of a prompt.
    pub fn can_limit_cost(&self) -> bool {
        self.quirks().takes_budget()
    }

    /// Returns how long the agent may be silent, or `None` if there is no limit.
    pub(crate) fn stall_limit(&self) -> Option<Duration> {
        Some(Duration::from_secs(self.stall_seconds.unwrap_or(STALL_SECONDS))).filter(|limit| !limit.is_zero())
    }

    /// Returns the agent's own name for the model in a session's `AGENT/NAME`, or `None` if the agent chooses.
    pub(crate) fn own_model_name(&self, model: &str) -> Option<String> {
        Some(model.strip_prefix(&self.name)?.strip_prefix('/')?.to_owned())
    }

    /// Returns the command by which the user logs in to the agent, if it is known.
    pub(crate) fn login_command(&self) -> Option<&'static str> {
        presets::find(&self.name).map(|preset| preset.login)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn resolve(name: &str, configs: Value) -> Result<Launch, ConfigError> {
        Launch::resolve(name, &serde_json::from_value(configs).unwrap())
    }

    #[test]
    fn a_table_changes_only_the_keys_of_a_preset_that_it_sets() {
        let launch = resolve("codex", json!({"codex": {"command": ["/opt/codex", "app-server"]}})).unwrap();
        assert_eq!((launch.command[0].as_str(), launch.protocol), ("/opt/codex", Protocol::Codex));
        assert_eq!(resolve("mine", json!({"mine": {"command": ["x"]}})).unwrap().protocol, Protocol::Acp);
    }

    #[test]
    fn a_table_that_cannot_work_is_refused() {
        let check = |table: Value, cause: &str| {
            let error = resolve("mine", json!({"mine": table})).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        };
        check(json!({}), "has no command");
        check(json!({"command": [""]}), "has no command");
        check(json!({"command": ["x"], "protocol": "codex", "mode": "plan"}), "only ACP agents");
        check(json!({"command": ["x"], "start_timeout_seconds": 0}), "out of range");
        let unknown = resolve("codx", json!({"mine": {}})).unwrap_err().hint();
        assert!(unknown.contains("mine, claude, codex, gemini, opencode"), "{unknown}");
    }
}
