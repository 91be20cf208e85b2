//! The `[providers.NAME]` tables of the config, which describe gateways and add to presets.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Protocol;

/// A header whose name has one of these in it is taken to carry a secret.
const SECRET_WORDS: [&str; 9] = ["access", "auth", "cookie", "credential", "jwt", "key", "pass", "secret", "token"];

/// The `[providers]` table: each provider's settings, by its name.
pub type Providers = BTreeMap<String, ProviderConfig>;

/// A provider of your own, such as Azure or a company's proxy. Its models are named `NAME/MODEL`.
/// Under the name of a built-in provider, it changes only what it states.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProviderConfig {
    /// The API that the server speaks. The default is `chat`.
    pub protocol: Option<Protocol>,
    /// The address of the API. A query in it, such as Azure's `api-version`, is kept.
    pub base_url: Option<String>,
    /// Headers to send with every request. `${VARIABLE}` in a value is read from the session's environment.
    pub headers: BTreeMap<String, String>,
    /// Fields to merge into the JSON of every request.
    pub body: BTreeMap<String, Value>,
    /// The environment variable that holds the key.
    pub key_variable: Option<String>,
    /// A command that prints the key. It is run again whenever the server refuses the key.
    pub key_command: Option<KeyCommand>,
    /// The header that carries the key, such as Azure's `api-key`. By default the key is sent as a bearer token.
    pub key_header: Option<String>,
}

/// A command that prints a key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a command line, or a list of a program and its arguments")]
pub enum KeyCommand {
    /// A command line, which `sh` runs.
    Line(String),
    /// A program and its arguments.
    Argv(Vec<String>),
}

impl KeyCommand {
    /// Gives the program and its arguments, or `None` if the command is empty.
    pub(super) fn argv(&self) -> Option<Vec<String>> {
        match self {
            Self::Line(line) if !line.trim().is_empty() => Some(vec!["/bin/sh".into(), "-c".into(), line.clone()]),
            Self::Argv(argv) if !argv.is_empty() => Some(argv.clone()),
            Self::Line(_) | Self::Argv(_) => None,
        }
    }
}

impl ProviderConfig {
    /// Gives the environment variables that its key and its secret headers are read from.
    pub fn secret_variables(&self) -> impl Iterator<Item = &str> {
        let in_headers = self.secret_headers().flat_map(|(_, value)| references(value));
        self.key_variable.as_deref().into_iter().chain(in_headers)
    }

    /// Gives the name of each header whose secret is written in the config, and that secret without
    /// a scheme such as `Bearer`.
    pub fn written_secrets(&self) -> impl Iterator<Item = (&str, &str)> {
        let written = self.secret_headers().filter(|(_, value)| references(value).next().is_none());
        written.filter_map(|(name, value)| Some((name, value.split_whitespace().next_back()?)))
    }

    fn secret_headers(&self) -> impl Iterator<Item = (&str, &str)> {
        let headers = self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        headers.filter(|(name, _)| SECRET_WORDS.iter().any(|word| name.to_ascii_lowercase().contains(word)))
    }
}

/// Gives the name inside each `${NAME}` of `text`.
pub(super) fn references(text: &str) -> impl Iterator<Item = &str> {
    text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}
