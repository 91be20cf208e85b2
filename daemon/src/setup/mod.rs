//! What a session is given when it is created: its workspace, config, environment, model and tools.

pub mod agent;
mod prompt;
mod secrets;

use std::path::{Path, PathBuf};

use grinta_engine::conversation::ToolSpec;
use grinta_engine::{Driver, Limits, Settings, Spec};
use grinta_models::Model;
use grinta_policy::{Autonomy, Mode, Profile, Rules};
pub use secrets::masker;
use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::environment::Credentials;
pub use crate::environment::Environment;
use crate::error::{Error, Kind, Result};
use crate::tools;

/// Flags, which override the config.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub agent: Option<String>,
    pub mode: Option<Mode>,
    pub autonomy: Option<Autonomy>,
    pub profile: Option<Profile>,
    pub max_steps: Option<u32>,
    pub max_cost_micros: Option<u64>,
    pub keep_alive: bool,
    /// Where to look for `.grinta.toml`, if not in the workspace: a worktree has its origin's config and trust.
    pub origin: Option<PathBuf>,
}

/// Stored in the session's first event. The prompt and the tools are fixed there, so that requests
/// stay append-only across restarts and upgrades.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    /// With its secrets masked, at the JSON pointers in `concealed`.
    pub config: Config,
    pub concealed: Vec<String>,
    /// Where its `.grinta.toml` is, if not in the workspace.
    pub origin: Option<PathBuf>,
    /// Without its secrets.
    pub environment: Environment,
    pub system_prompt: String,
    pub tools: Vec<ToolSpec>,
    /// Set for a third-party agent.
    pub agent: Option<grinta_agents::Launch>,
}

impl Setup {
    pub fn of(spec: &Spec) -> Result<Self> {
        Self::deserialize(&spec.setup).map_err(|error| {
            Error::new(
                Kind::Unreadable,
                format!("session {} has a setup that this version cannot read: {error}", spec.id),
            )
            .hint("upgrade Grinta; nothing has been touched")
        })
    }

    /// Takes back the config's secrets, from the files as they are now.
    pub fn reveal(&mut self, environment: &Environment, workspace: &Path) {
        if !self.concealed.is_empty()
            && let Ok(now) = Config::load(environment, self.origin.as_deref().unwrap_or(workspace), &mut Vec::new())
        {
            self.config.reveal(&self.concealed, &now);
            self.copy_agent_command();
        }
    }

    /// Reads the config's files again, and returns the rules for the next turn. This blocks on the disk.
    ///
    /// A change can only tighten them: the session gains new ask and deny rules, and loses allow rules that are gone.
    /// Otherwise an agent could free itself by editing the workspace's config.
    pub fn present_rules(&self, environment: &Environment, workspace: &Path) -> Result<Rules> {
        let now = Config::load(environment, self.origin.as_deref().unwrap_or(workspace), &mut Vec::new())?;
        Ok(self.config.rules().tightened_by(now.rules()))
    }

    /// So that it is masked whenever the config's is.
    fn copy_agent_command(&mut self) {
        if let Some(launch) = &mut self.agent
            && let Some(command) = self.config.agents.get(&launch.name).and_then(|agent| agent.command.as_ref())
        {
            launch.command.clone_from(command);
        }
    }
}

pub struct Prepared {
    /// With no id, name or key yet.
    pub spec: Spec,
    pub environment: Environment,
    pub notices: Vec<String>,
}

/// Checks everything that can be checked before the session exists. For a `preview`, having no
/// model is not an error.
pub fn prepare(workspace: &str, mut environment: Environment, options: &Options, preview: bool) -> Result<Prepared> {
    let workspace = canonical_workspace(workspace)?;
    let mut notices = Vec::new();
    let config = Config::load(&environment, options.origin.as_ref().unwrap_or(&workspace), &mut notices)?;
    Credentials::load(&environment)?;
    let mut settings = Settings {
        mode: options.mode.unwrap_or(config.policy.mode),
        autonomy: options.autonomy.unwrap_or(config.policy.autonomy),
        profile: options.profile.unwrap_or(config.policy.profile),
        ..Settings::default()
    };

    let agent = agent::choose(&config, options, &mut settings)?;
    let named = options.model.clone().or_else(|| config.model.name.clone());
    let chosen = named.map_or_else(
        || {
            let choice = grinta_models::choose(&|name| environment.for_model(name))?;
            let source = environment
                .get(choice.variable)
                .map_or("its key is stored".to_owned(), |_| format!("{} is set", choice.variable));
            if agent.is_none() {
                notices.push(format!("using {}, since {source}", choice.name));
            }
            Ok(choice.name)
        },
        Ok,
    );
    match chosen {
        _ if agent.is_some() => {}
        Ok(name) => {
            // The config's URL is for the config's provider, and another's key must not go there.
            let provider = |name: &str| name.split('/').next().map(str::to_owned);
            let own_url = config.model.name.as_deref().is_none_or(|own| provider(own) == provider(&name));
            settings.base_url = options.base_url.clone().or_else(|| config.model.base_url.clone().filter(|_| own_url));
            settings.base_url = settings.base_url.map(|url| environment.conceal_url(&url));
            if !config.tools.pass_model_key {
                environment.withhold_key(&name);
            }
            settings.model = name.into();
            let model = model(&config, &settings, &workspace, &environment)?;
            model.check_cost_limit(options.max_cost_micros)?;
            settings.context_tokens = model.context_tokens();
        }
        Err(_) if preview => {}
        Err(error) => return Err::<_, Error>(error),
    }

    let limits = Limits {
        max_steps: options.max_steps,
        max_cost_micros: options.max_cost_micros,
        max_attempts: config.recovery.max_attempts.get(),
        resume_within_ms: config.recovery.resume_within_seconds.saturating_mul(1000),
        model_retries: config.recovery.model_retries,
        model_retry_ms: config.recovery.model_retry_ms,
        model_outage_ms: None,
    };
    let guards = config.guards.clone();
    let (driver, system_prompt) = match agent {
        Some(_) => (Driver::Agent, String::new()),
        None => (Driver::Own, prompt::system_prompt(&config, &workspace, settings.mode, &mut notices)),
    };
    let masker = masker(&config, &workspace, &environment);
    let (stored, concealed) = config.concealed(&masker);
    let mut setup = Setup {
        agent,
        system_prompt: masker.mask(&system_prompt).into_owned(),
        tools: tools::offered(&config, &workspace, &environment)?,
        environment: environment.without_secrets(&masker),
        config: stored,
        concealed,
        origin: options.origin.clone(),
    };
    setup.copy_agent_command();
    let spec = Spec {
        workspace: workspace.to_string_lossy().into_owned(),
        driver,
        settings,
        limits,
        guards,
        keep_alive: options.keep_alive,
        checkpoints: setup.config.checkpoints.enabled,
        setup: serde_json::to_value(setup).expect("a setup is plain data"),
        ..Spec::default()
    };
    Ok(Prepared { spec, environment, notices })
}

pub fn model(config: &Config, settings: &Settings, workspace: &Path, environment: &Environment) -> Result<Model> {
    let url = settings.base_url.as_deref().map(|url| environment.reveal_url(url, config.model.base_url.as_deref()));
    let config = config.model.for_model(&settings.model, url.transpose()?);
    Ok(Model::new(&config, workspace, &|name| environment.for_model(name))?)
}

pub fn canonical_workspace(path: &str) -> Result<PathBuf> {
    let refuse = |why: &dyn std::fmt::Display| {
        Error::invalid(format!("cannot work in {path:?}: {why}"), "name an existing directory with -C")
    };
    if !Path::new(path).is_absolute() {
        return Err(refuse(&"it is not an absolute path"));
    }
    match std::fs::canonicalize(path) {
        Ok(path) if !path.is_dir() => Err(refuse(&"it is not a directory")),
        Ok(path) if path.to_str().is_none() => Err(refuse(&"its real path is not UTF-8")),
        Ok(path) => Ok(path),
        Err(error) => Err(refuse(&error)),
    }
}
