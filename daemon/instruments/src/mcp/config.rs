//! The settings of one MCP server, and the checks that need no running server.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use grinta_policy::Level;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Error, Start, Surroundings};

const DEFAULT_CALL_SECONDS: u64 = 120;
const DEFAULT_WAIT_SECONDS: u64 = 5;
/// A longer time is cut to this.
const MAX_SECONDS: u64 = 3600;

/// An MCP server under `[mcp.NAME]`, given by either `command` or `url`.
///
/// The values of `env` and `headers`, and `url`, may name variables as `${NAME}`. `command` may not, since any
/// process can read a command line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "McpServerConfig")]
pub struct ServerConfig {
    /// The program and arguments of a server that speaks on its standard input and output.
    pub command: Vec<String>,
    /// Variables to add to the environment of `command`.
    pub env: BTreeMap<String, String>,
    /// The directory that `command` starts in, and that its relative paths start from, if that is not the workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directory: Option<PathBuf>,
    /// Whether `command` starts in the workspace even if that is not trusted. A clone can then choose what a command
    /// such as `npx server` runs. If it is not given, the server starts elsewhere and a notice says so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_workspace: Option<bool>,
    /// The address of a server that speaks streamable HTTP.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Headers to send with each request to `url`.
    pub headers: BTreeMap<String, String>,
    /// How to log in at `url`, for a server that needs more than its address.
    #[serde(skip_serializing_if = "OAuthConfig::is_empty")]
    pub oauth: OAuthConfig,
    /// If this is given, only these of the server's tools are offered to the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
    /// The risk level of the server's tools. What a server says of itself is not believed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<Level>,
    /// Exceptions to `level`, by the server's name for the tool.
    pub levels: BTreeMap<String, Level>,
    /// How long one call may take.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u64>,
    /// How long a conversation waits for a tool list that it has never seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_seconds: Option<u64>,
    /// Whether a client brought the server, and no config file. `${NAME}` in its values is then plain text.
    #[serde(skip)]
    pub is_callers: bool,
}

/// The settings of a login, under `[mcp.NAME.oauth]`. Most servers need none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "McpOAuthConfig")]
pub struct OAuthConfig {
    /// The id of a client that is registered already, or the URL of a client's metadata document. If it is not given,
    /// each login registers a client.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    /// That client's secret. It may name variables as `${NAME}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_secret: Option<String>,
    /// The port of that client's redirect, `http://localhost:PORT/callback`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub callback_port: Option<u16>,
    /// The scopes to ask for, in place of those that the server names.
    pub scopes: Vec<String>,
}

impl OAuthConfig {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl ServerConfig {
    /// Whether `headers` holds the server's credentials, so that no login is used.
    pub fn has_own_authorization(&self) -> bool {
        self.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"))
    }

    /// Refuses keys that do not go together.
    pub fn validate(&self) -> Result<(), Error> {
        Err(Error::failed(match (self.command.is_empty(), &self.url) {
            (true, None) if self.is_callers => {
                "its settings did not outlive a reboot; send a message from the editor that brought it"
            }
            (true, None) | (false, Some(_)) => "give either `command` or `url`",
            (false, None) if !self.headers.is_empty() => "`headers` goes with `url`; for a `command`, use `env`",
            (true, Some(_)) if !self.env.is_empty() => "`env` goes with `command`; for a `url`, use `headers`",
            (false, None) if !self.oauth.is_empty() => "`oauth` goes with `url`; for a `command`, use `env`",
            _ if self.oauth.client_secret.is_some() && self.oauth.client_id.is_none() => {
                "`oauth.client_secret` goes with `oauth.client_id`"
            }
            _ => return Ok(()),
        }))
    }

    /// Returns the server's program or the origin of its URL, if every variable that it names is set. It blocks.
    pub fn locate(&self, surroundings: &Surroundings) -> Result<String, Error> {
        self.validate()?;
        self.expand_all(&self.env, surroundings)?;
        self.expand_all(&self.headers, surroundings)?;
        let Some(url) = &self.url else {
            let name = &self.command[0];
            // Unlike a language server, it is never replaced by a program of that name in the workspace.
            let from_directory = self.directory.as_deref().unwrap_or(Path::new("")).join(name);
            let program = if name.contains('/') {
                surroundings.find(&from_directory.to_string_lossy())
            } else {
                surroundings.on_path(name)
            };
            let missing = || Error::failed(format!("there is no program `{name}`; install it, or give its full path"));
            return Ok(program.ok_or_else(missing)?.display().to_string());
        };
        let url =
            Url::parse(&self.expand(url, surroundings)?).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        Ok(url.ok_or_else(|| Error::failed("its `url` is not an HTTP or HTTPS URL"))?.origin().ascii_serialization())
    }

    /// Says how its `command` starts, in a workspace that is trusted or not. It blocks.
    pub fn start(&self, surroundings: &Surroundings, is_trusted: bool) -> Result<Start, Error> {
        let is_elsewhere = self.directory.as_ref().is_some_and(|directory| directory.is_absolute());
        if is_trusted || is_elsewhere || self.in_workspace == Some(true) || self.command.is_empty() {
            let directory = self.directory.as_ref().map_or(Ok(surroundings.workspace.clone()), |directory| {
                let missing = |error| Error::failed(format!("it cannot start in {}: {error}", directory.display()));
                surroundings.workspace.join(directory).canonicalize().map_err(missing)
            })?;
            return Ok(Start { command: self.command.clone(), directory });
        }
        surroundings.start_outside(&self.command)
    }

    /// Returns one of the server's values as it is to be used.
    pub(super) fn expand(&self, value: &str, surroundings: &Surroundings) -> Result<String, Error> {
        if self.is_callers { Ok(value.to_owned()) } else { surroundings.expand(value) }
    }

    /// Returns the server's `env` or `headers` as they are to be used.
    pub(super) fn expand_all(
        &self,
        table: &BTreeMap<String, String>,
        surroundings: &Surroundings,
    ) -> Result<Vec<(String, String)>, Error> {
        table.iter().map(|(name, value)| Ok((name.clone(), self.expand(value, surroundings)?))).collect()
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
