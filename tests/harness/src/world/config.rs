//! Writes the user's config in a world, and starts the model that it names.

use std::path::PathBuf;

use super::World;
use crate::model::{ModelServer, Protocol, Reply, Request};

#[derive(Default)]
pub(super) struct Config {
    model: String,
    rest: String,
}

impl World {
    /// Returns the path of the user's config.
    pub fn config_path(&self) -> PathBuf {
        self.home.join(".config/grinta/config.toml")
    }

    /// Sets the user's config. What [`Self::use_model`] chose stays, and joins any `[model]` table here.
    pub fn config(&self, toml: &str) {
        self.change_config(|config| config.rest = toml.to_owned());
    }

    /// Starts a model server that gives these replies in order, and makes it the configured model.
    #[must_use = "the server stops when it is dropped"]
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) -> ModelServer {
        self.adopt(ModelServer::start(replies))
    }

    /// Does what [`Self::script`] does, with replies that depend on the request.
    #[must_use = "the server stops when it is dropped"]
    pub fn respond(&self, script: impl FnMut(&Request) -> Reply + Send + 'static) -> ModelServer {
        self.adopt(ModelServer::respond(script))
    }

    /// Does what [`Self::script`] does, with a model that runs each message as a shell command, and then answers.
    #[must_use = "the server stops when it is dropped"]
    pub fn obedient_model(&self) -> ModelServer {
        self.respond(|request| match request.step() % 2 {
            0 => Reply::shell(request.last_user_message()),
            _ => Reply::text("done"),
        })
    }

    /// Writes a fake agent that runs `script` after the parts in `tests/fixtures/agent.sh`, and returns the table of
    /// the config that gives it this `name`.
    #[must_use = "the agent is not in the config yet"]
    pub fn write_fake_agent(&self, name: &str, script: &str) -> String {
        let parts = include_str!("../../../fixtures/agent.sh");
        let path = self.write(self.home.join("agent.sh"), format!("{parts}\n{script}\n"));
        format!("[agents.{name}]\ncommand = [\"sh\", {path:?}]\n")
    }

    fn adopt(&self, server: ModelServer) -> ModelServer {
        self.use_model(Protocol::Chat.model(), &server.url());
        server
    }

    /// Makes this the model of the user's config.
    pub fn use_model(&self, name: &str, base_url: &str) {
        self.change_config(|config| config.model = format!("[model]\nname = {name:?}\nbase_url = {base_url:?}\n"));
    }

    fn change_config(&self, change: impl FnOnce(&mut Config)) {
        let mut config = self.config.lock().unwrap();
        change(&mut config);
        let text = match config.rest.split_once("[model]\n") {
            Some((before, after)) if !config.model.is_empty() => format!("{before}{}{after}", config.model),
            _ => format!("{}\n{}", config.rest, config.model),
        };
        self.write(self.config_path(), text);
    }
}
