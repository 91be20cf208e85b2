//! The `[providers.NAME]` tables of the config, which describe gateways and add to presets.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Protocol;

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
    /// The environment variables that its key and its headers are read from.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        let in_headers = self.headers.values().flat_map(|value| references(value));
        self.key_variable.as_deref().into_iter().chain(in_headers)
    }
}

/// Gives the name inside each `${NAME}` of `text`.
pub(super) fn references(text: &str) -> impl Iterator<Item = &str> {
    text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}
