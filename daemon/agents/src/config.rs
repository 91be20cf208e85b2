//! The `[agents.NAME]` tables of the config, and the presets that they add to or change.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A slower handshake fails the turn. An agent behind `npx` may download itself first.
const START_TIMEOUT_SECONDS: f64 = 120.0;
/// A longer time-out is refused.
const MAX_START_TIMEOUT_SECONDS: f64 = 3_600.0;

/// Each key that is set replaces the preset's, if the name has one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentConfig {
    pub command: Option<Vec<String>>,
    pub protocol: Option<Protocol>,
    /// One of the agent's own ACP modes.
    pub mode: Option<String>,
    pub start_timeout_seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Acp,
    Codex,
}

/// How a session starts its agent, every time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub name: String,
    /// Never empty.
    pub command: Vec<String>,
    pub protocol: Protocol,
    pub mode: Option<String>,
    pub start_timeout_seconds: f64,
}

struct Preset {
    name: &'static str,
    command: &'static [&'static str],
    protocol: Protocol,
    /// The mode in which it asks before it acts.
    mode: Option<&'static str>,

    package: &'static str,
    login: &'static str,
}

const PRESETS: &[Preset] = &[
    Preset {
        name: "claude",
        command: &["claude-agent-acp"],
        protocol: Protocol::Acp,
        mode: Some("default"),
        package: "@agentclientprotocol/claude-agent-acp",
        login: "claude /login",
    },
    Preset {
        name: "codex",
        command: &["codex", "app-server"],
        protocol: Protocol::Codex,
        mode: None,
        package: "@openai/codex",
        login: "codex login",
    },
    Preset {
        name: "gemini",
        command: &["gemini", "--acp", "--approval-mode", "default"],
        protocol: Protocol::Acp,
        mode: None,
        package: "@google/gemini-cli",
        login: "gemini",
    },
    Preset {
        name: "opencode",
        command: &["opencode", "acp"],
        protocol: Protocol::Acp,
        mode: None,
        package: "opencode-ai",
        login: "opencode auth login",
    },
];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("there is no agent named `{name}`")]
    Unknown { name: String, known: String },
    #[error("[agents.{0}] has no command")]
    NoCommand(String),
    #[error("[agents.{0}] sets a mode, which only ACP agents have")]
    Mode(String),
    #[error("agents.{0}.start_timeout_seconds is out of range")]
    Timeout(String),
}

impl ConfigError {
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
    /// Those of the config, then the other presets.
    pub fn names(configs: &BTreeMap<String, AgentConfig>) -> Vec<&str> {
        let presets = PRESETS.iter().map(|preset| preset.name).filter(|name| !configs.contains_key(*name));
        configs.keys().map(String::as_str).chain(presets).collect()
    }

    pub fn resolve(name: &str, configs: &BTreeMap<String, AgentConfig>) -> Result<Self, ConfigError> {
        let preset = preset(name);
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

    /// What to do when its program is missing or too old.
    pub fn install_hint(&self) -> String {
        let name = &self.name;
        match preset(name) {
            Some(Preset { package, .. }) => {
                format!("install it with `npm install -g {package}`, or set `command` in [agents.{name}]")
            }
            None => format!("check `command` and `protocol` in [agents.{name}]"),
        }
    }

    pub(crate) fn login_command(&self) -> Option<&'static str> {
        preset(&self.name).map(|preset| preset.login)
    }
}

fn preset(name: &str) -> Option<&'static Preset> {
    PRESETS.iter().find(|preset| preset.name == name)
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
