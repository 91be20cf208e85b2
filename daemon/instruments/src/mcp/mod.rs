//! Tools, resources, prompts and instructions from Model Context Protocol servers.
//!
//! A conversation's list is made once and then kept on disk, because a list that changed would throw away the
//! provider's prompt cache and leave the history naming tools that are not there.

mod config;
mod connection;
mod content;
mod fault;
mod handshake;
mod list_file;
mod oauth;
mod offer;
mod prompt;
mod resources;
mod rounds;
mod server;
mod tool;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use config::{OAuthConfig, ServerConfig};
use connection::Request;
use futures::future::join_all;
use grinta_policy::Level;
use list_file::ListFile;
pub use oauth::{Account, Keyring, Login, Logins, Logout, Standing};
pub use offer::Offer;
pub use prompt::Prompt;
use serde_json::{Map, Value};
pub use server::Status;
use server::{BackgroundStart, Server};
use tokio::sync::OnceCell;
pub use tool::Tool;

use crate::{Error, Host, Surroundings, lock};

/// Tools past this are left out, with a warning. With the built-in ones it stays within OpenAI's limit of 128.
const MAX_TOOLS: usize = 112;

/// One conversation's servers.
pub struct McpServers {
    servers: Vec<Arc<Server>>,
    own_list: ListFile,
    /// Whether a later daemon would find the same offer.
    is_kept: AtomicBool,
    offer: OnceCell<Offer>,
    warnings: Mutex<Vec<String>>,
    background: Mutex<Vec<BackgroundStart>>,
}

impl McpServers {
    /// Starts no server, and blocks to read the conversation's list if it has one. That is kept in the file
    /// `own_list`, and each server's in the directory `shared_lists`.
    pub fn new(configured: BTreeMap<String, ServerConfig>, own_list: PathBuf, shared_lists: &Path) -> Self {
        let server = |(name, config)| Arc::new(Server::new(name, config, shared_lists.to_owned()));
        let own_list = ListFile::at(own_list);
        let offer =
            if configured.is_empty() { Some(Offer::default()) } else { own_list.read().and_then(|own| own.offer) };
        Self {
            servers: configured.into_iter().map(server).collect(),
            own_list,
            is_kept: offer.is_some().into(),
            offer: OnceCell::new_with(offer),
            warnings: Mutex::default(),
            background: Mutex::default(),
        }
    }

    /// Says whether these are exactly the `configured` servers.
    pub fn are(&self, configured: &BTreeMap<String, ServerConfig>) -> bool {
        self.servers.iter().map(|server| (&server.name, &server.config)).eq(configured)
    }

    /// Takes over each server of `earlier` whose settings are the same here, so that it keeps running.
    #[must_use]
    pub fn taking_over(mut self, earlier: &Self) -> Self {
        for server in &mut self.servers {
            if let Some(same) =
                earlier.servers.iter().find(|old| old.name == server.name && old.config == server.config)
            {
                server.clone_from(same);
            }
        }
        self
    }

    /// Returns the same offer every time. Only the first call can wait, and only for a server never seen before.
    /// If the disk refuses the list, each later call tries again to keep it.
    pub async fn offer(&self, host: &Arc<dyn Host>) -> &Offer {
        let offer = self.offer.get_or_init(|| self.gather(host)).await;
        if !self.is_kept.load(Relaxed) {
            self.is_kept.store(self.own_list.store(Some(offer), false).await, Relaxed);
        }
        offer
    }

    /// Returns the tools of [`Self::offer`].
    pub async fn tools(&self, host: &Arc<dyn Host>) -> &[Tool] {
        &self.offer(host).await.tools
    }

    /// Gives up on the servers that are starting in the background.
    pub fn cancel_starts(&self) {
        lock(&self.background).clear();
    }

    /// Returns what a person should know about the list, the first time that it is asked.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.warnings))
    }

    /// Lists each server's name and state.
    pub fn statuses(&self) -> impl Iterator<Item = (&str, Status)> {
        self.servers.iter().map(|server| (server.name.as_str(), server.status()))
    }

    /// Lists the names of the tools, once [`Self::tools`] has made the list.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.offer.get().into_iter().flat_map(|offer| &offer.tools).map(|tool| tool.name.as_str())
    }

    /// Returns the text to add to the system prompt, once [`Self::offer`] has been made.
    pub fn instructions(&self) -> &str {
        self.offer.get().map_or("", |offer| &offer.instructions)
    }

    /// Returns a listed tool's level, and the longest that a call to it can take.
    pub fn terms(&self, name: &str) -> Option<(Level, Duration)> {
        let (server, tool) = self.find(name)?;
        Some((server.config.level_of(&tool.remote_name), connection::START_TIMEOUT + server.config.timeout()))
    }

    /// Calls a listed tool. The text is neither masked nor bounded, so that the caller can keep all of it.
    /// The result's pictures are added to `pictures`, in Base64, even where it is an error.
    pub async fn call(
        &self,
        host: &dyn Host,
        name: &str,
        arguments: Map<String, Value>,
        pictures: &mut Vec<String>,
    ) -> Result<String, Error> {
        let (server, tool) = self.find(name).ok_or_else(|| Error::failed(format!("there is no tool {name}")))?;
        let request = if tool.reads_resources { Request::Resources } else { Request::Tool(&tool.remote_name) };
        let result = server.ask(host, request, arguments).await?;
        let text = content::of_call(&result, pictures);
        if result.is_error == Some(true) { Err(Error::Failed(text)) } else { Ok(text) }
    }

    /// Fetches the prompt of the slash command `name`, with the arguments that a person `typed`. The text is not masked.
    pub async fn prompt(&self, host: &dyn Host, name: &str, typed: &str) -> Result<String, Error> {
        let owners = self.servers.iter().filter(|server| tool::may_belong_to(name, &server.name));
        let server = owners.max_by_key(|server| server.name.len());
        let server = server.ok_or_else(|| Error::failed(format!("/{name} names no MCP server of this session")))?;
        Ok(content::of_prompt(&server.prompt(host, name, typed).await?))
    }

    fn find(&self, name: &str) -> Option<(&Server, &Tool)> {
        let tool = self.offer.get()?.tools.iter().find(|tool| tool.name == name)?;
        Some((self.servers.iter().find(|server| server.name == tool.server)?, tool))
    }

    async fn gather(&self, host: &Arc<dyn Host>) -> Offer {
        let lists = join_all(self.servers.iter().map(|server| server.list(host, &self.background))).await;
        let mut tools = Vec::new();
        let mut instructions = String::new();
        let mut warnings = Vec::new();
        for (server, list) in self.servers.iter().zip(lists) {
            let is_wanted =
                |tool: &Tool| server.config.tools.as_ref().is_none_or(|only| only.contains(&tool.remote_name));
            match list {
                Ok(offer) => {
                    if offer.tools.iter().any(is_wanted) {
                        instructions += &offer.instructions;
                    }
                    tools.extend(offer.tools.into_iter().filter(is_wanted));
                }
                Err(error) => warnings.push(format!("MCP server {} gives this session no tools: {error}", server.name)),
            }
        }
        tool::make_distinct(&mut tools);
        if tools.len() > MAX_TOOLS {
            let count = tools.len();
            warnings
                .push(format!("only {MAX_TOOLS} of {count} MCP tools are offered; choose with `tools` under [mcp]"));
            tools.truncate(MAX_TOOLS);
        }
        lock(&self.warnings).extend(warnings);
        Offer { tools, instructions, ..Offer::default() }
    }
}

/// Lists the prompts that the `configured` servers had when they last ran in this workspace. It starts none, and blocks.
pub fn known_prompts(
    configured: &BTreeMap<String, ServerConfig>,
    shared_lists: &Path,
    surroundings: &Surroundings,
    logins: Option<&Path>,
) -> Vec<Prompt> {
    let files =
        configured.iter().map(|(name, config)| ListFile::of_server(shared_lists, surroundings, name, config, logins));
    files.filter_map(|file| file.read()?.offer).flat_map(|offer| offer.prompts).collect()
}
