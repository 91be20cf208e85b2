//! `.mcp.json`, the MCP servers that a project shares between agents. Whether it is trusted is the config's concern.

use std::collections::BTreeMap;
use std::path::Path;

use grinta_instruments::Surroundings;
use grinta_instruments::mcp::{OAuthConfig, ServerConfig};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Inventory;
use super::text::read_exact_text;
use crate::environment::Environment;

pub const MCP_FILE: &str = ".mcp.json";
/// How long a conversation waits for the tools of a server that it has never seen. The format has no key for this, so it
/// allows for a server that first downloads itself.
const WAIT_SECONDS: u64 = 30;
/// Claude Code's name for the project's directory, which is where a server starts.
const PROJECT_DIRECTORY: [&str; 2] = ["${CLAUDE_PROJECT_DIR}", "${CLAUDE_PROJECT_DIR:-.}"];
/// These keys change nothing about how a server is reached or what it may do.
const REMARKS: [&str; 4] = ["description", "name", "comment", "$schema"];

/// One file, as it was when it was read.
pub struct McpFile {
    pub text: String,
    servers: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    #[serde(rename = "type")]
    transport: Option<String>,
    command: Option<String>,
    args: Vec<Value>,
    env: BTreeMap<String, Value>,
    cwd: Option<String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    oauth: Login,
    disabled: bool,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Login {
    client_id: Option<String>,
    client_secret: Option<String>,
    callback_port: Option<u16>,
    /// One string with spaces between the scopes, or a list.
    scopes: Value,
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl McpFile {
    /// Reads the file at `path`, if there is one that is not blank. The error is the reason why it cannot be used.
    pub fn read(path: &Path) -> Result<Option<Self>, String> {
        read_exact_text(path)?.filter(|text| !text.trim().is_empty()).map(Self::parse).transpose()
    }

    pub(super) fn parse(text: String) -> Result<Self, String> {
        let document: Value = serde_json::from_str(&text).map_err(|error| format!("it is not JSON: {error}"))?;
        let servers = document["mcpServers"].as_object().ok_or("it has no object named `mcpServers`")?.clone();
        Ok(Self { text, servers })
    }

    /// Lists the names of its servers.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.servers.keys()
    }

    /// Returns the settings of the server `name`, or `None` if the inventory has been told why it is left out.
    ///
    /// `up` leads from the workspace to the file's directory.
    pub fn server(
        &self,
        name: &str,
        up: &str,
        environment: &Environment,
        inventory: &mut Inventory,
    ) -> Option<ServerConfig> {
        let what = format!("MCP server {} of {up}{MCP_FILE}", name.escape_debug());
        // The parser's own words would quote a value, which may be a key.
        let Ok(entry) = Entry::deserialize(&self.servers[name]) else {
            let fix = "`command` and `url` are strings, `args` is a list, and `env`, `headers` and `oauth` are objects";
            inventory.warn(what, "is left out, since a value has the wrong type", fix);
            return None;
        };
        if entry.disabled {
            inventory.set_aside(what, "is disabled there", "remove its `disabled`");
            return None;
        }
        let others = entry.others.keys().chain(entry.oauth.others.keys());
        for key in others.filter(|key| !REMARKS.contains(&key.as_str()) && !key.starts_with(['_', '/'])) {
            let fix = format!("an [mcp.{}] table in Grinta's config takes the entry's place", name.escape_debug());
            inventory.set_aside(format!("`{}`", key.escape_debug()), format!("of {what} means nothing to Grinta"), fix);
        }
        match entry.into_config(up, environment) {
            Ok(server) => Some(server),
            Err((why, fix)) => {
                inventory.warn(what, format!("is left out, since {why}"), fix);
                None
            }
        }
    }
}

impl Entry {
    /// The error is the reason why the server cannot be used, and the next step.
    fn into_config(self, up: &str, environment: &Environment) -> Result<ServerConfig, (String, String)> {
        match self.transport.as_deref() {
            None | Some("stdio" | "http" | "streamable-http" | "streamable_http" | "streamableHttp") => {}
            Some(other) => {
                let fix = "give it the type `http` and the URL for that, which often ends in /mcp";
                return Err((format!("Grinta does not speak the transport {other:?}"), fix.to_owned()));
            }
        }

        let plain = |value: Value| {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            PROJECT_DIRECTORY.iter().fold(text, |text, variable| text.replace(variable, "."))
        };
        // Variables in `env`, `url` and `headers` are filled in as the server starts, and never stored.
        let surroundings = Surroundings { variables: environment.tool_variables(), ..Surroundings::default() };
        let fill = |word: Value| {
            surroundings.expand(&plain(word)).map_err(|error| {
                let message = error.to_string();
                let (why, fix) = message.split_once("; ").unwrap_or((&message, "correct it"));
                (why.to_owned(), fix.to_owned())
            })
        };
        let arguments = if self.command.is_some() { self.args } else { Vec::new() };
        let command: Vec<_> =
            self.command.map(Value::String).into_iter().chain(arguments).map(fill).collect::<Result<_, _>>()?;
        let directory = Path::new(up).join(self.cwd.map(|cwd| fill(cwd.into())).transpose()?.unwrap_or_default());

        let is_local = !command.is_empty();
        let server = ServerConfig {
            command,
            env: self.env.into_iter().filter(|_| is_local).map(|(name, value)| (name, plain(value))).collect(),
            directory: Some(directory).filter(|directory| is_local && !directory.as_os_str().is_empty()),
            in_workspace: is_local.then_some(true),
            url: self.url,
            headers: self.headers,
            oauth: self.oauth.into_config(),
            wait_seconds: Some(WAIT_SECONDS),
            ..ServerConfig::default()
        };
        server.validate().map_err(|error| ("its keys do not go together".to_owned(), error.to_string()))?;
        Ok(server)
    }
}

impl Login {
    fn into_config(self) -> OAuthConfig {
        let written = self.scopes.as_array().map_or(std::slice::from_ref(&self.scopes), Vec::as_slice);
        let scopes =
            written.iter().filter_map(Value::as_str).flat_map(str::split_whitespace).map(str::to_owned).collect();
        OAuthConfig {
            client_id: self.client_id,
            client_secret: self.client_secret,
            callback_port: self.callback_port,
            scopes,
        }
    }
}
