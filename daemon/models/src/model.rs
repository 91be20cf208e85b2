//! A model that a session can ask, whatever stands behind it.

use std::path::Path;
use std::sync::Arc;

use grinta_engine::conversation::{Message, ModelFailure, Reply, ToolSpec};

use crate::provider::{Provider, providers};
use crate::remote::Remote;
use crate::replay::Replay;
use crate::{Delta, Lookup, ModelConfig, SetupError, choose};

/// A model that is ready to be asked. Clones are cheap, and share their connections.
#[derive(Clone)]
pub struct Model {
    name: Arc<str>,
    source: Source,
}

/// Where a model's replies come from.
#[derive(Clone)]
enum Source {
    Remote(Arc<Remote>),
    Replay(Arc<Replay>),
}

impl Model {
    /// Checks the config and finds the key, without touching the network. A config that names no
    /// model gets the one that [`choose`] picks. A relative `replay/` file is in `directory`.
    pub fn new(config: &ModelConfig, directory: &Path, lookup: Lookup) -> Result<Self, SetupError> {
        config.validate()?;
        let name = match &config.name {
            Some(name) => name.trim().to_owned(),
            None => choose(lookup)?.name,
        };
        let hint = || {
            let known: Vec<_> = providers().collect();
            format!("write PROVIDER/NAME, where PROVIDER is {} or replay", known.join(", "))
        };
        let source = match name.split_once('/') {
            None | Some((_, "")) => {
                let message = format!("the model {name:?} lacks a provider or a name");
                return Err(SetupError::new(message, hint()));
            }
            Some(("replay", file)) => Source::Replay(Replay::load(&directory.join(file))?.into()),
            Some((provider, id)) => {
                let provider = Provider::named(provider)
                    .ok_or_else(|| SetupError::new(format!("there is no provider called {provider:?}"), hint()))?;
                Source::Remote(Remote::new(provider, id, config, lookup)?.into())
            }
        };
        Ok(Self { name: name.into(), source })
    }

    /// The model's name, as `PROVIDER/NAME`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The size of the context window: as configured, else as listed, else a cautious guess.
    pub fn context_tokens(&self) -> u64 {
        match &self.source {
            Source::Remote(remote) => remote.target.context_tokens,
            // A recording does not read its prompt, so it never needs compaction.
            Source::Replay(_) => u32::MAX.into(),
        }
    }

    /// The variable that its key came from, if it has a key.
    pub fn key_variable(&self) -> Option<&'static str> {
        match &self.source {
            Source::Remote(remote) => remote.key_variable(),
            Source::Replay(_) => None,
        }
    }

    /// Whether replies will say what they cost.
    pub fn has_price(&self) -> bool {
        match &self.source {
            Source::Remote(remote) => remote.has_price(),
            Source::Replay(_) => true,
        }
    }

    /// Whether the model was trained to edit files with an `apply_patch` tool, as OpenAI's are from GPT-5 on.
    pub fn uses_apply_patch(&self) -> bool {
        // Routers put the maker before the name, as in `openrouter/openai/gpt-5.6`.
        let id = self.name.rsplit('/').next().unwrap_or_default();
        let generation = id.strip_prefix("gpt-").and_then(|rest| rest.split(['.', '-']).next()?.parse::<u8>().ok());
        // Azure spells GPT-3.5 as `gpt-35`.
        let is_recent = generation.is_some_and(|generation| generation >= 5 && generation != 35);
        !self.is_recording() && (is_recent || id.contains("codex"))
    }

    /// Refuses a cost limit for a model with no price, since its user would count on a limit that is never reached.
    pub fn check_cost_limit(&self, limit_micros: Option<u64>) -> Result<(), SetupError> {
        if limit_micros.is_none() || self.has_price() {
            return Ok(());
        }
        Err(SetupError::new(
            format!("--max-cost cannot be kept, since the price of {} is unknown", self.name),
            "set `price = { input = …, output = … }` under `[model]` in the config, or use --max-steps",
        ))
    }

    /// Whether its replies are recorded, so that it can answer nothing but the recorded conversation.
    pub fn is_recording(&self) -> bool {
        matches!(self.source, Source::Replay(_))
    }

    /// Makes one attempt at the next reply. Dropping the future closes the connection.
    pub async fn complete(
        &self,
        system: &str,
        tools: &[ToolSpec],
        messages: &[Message],
        mut on_delta: impl FnMut(Delta<'_>) + Send,
    ) -> Result<Reply, ModelFailure> {
        match &self.source {
            Source::Remote(remote) => remote.complete(system, tools, messages, &mut on_delta).await,
            Source::Replay(replay) => replay.next(messages, &mut on_delta),
        }
    }
}

impl std::fmt::Debug for Model {
    /// Leaves the key out.
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Model").field(&self.name).finish()
    }
}
