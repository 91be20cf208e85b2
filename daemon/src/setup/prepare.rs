//! From a user's flags and config to the first event of a new session. Nothing is written here.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use grinta_engine::{Driver, Limits, QueueOptions, Settings, Spec};
use grinta_models::Model;
use grinta_policy::{Autonomy, Mode, Profile};
use runner_core::Supervisor;

use super::briefing::Briefing;
use super::{Setup, TaskOptions, agent, masker, model, task};
use crate::config::{Config, LimitsConfig, LoadedConfig};
use crate::environment::{Credentials, Environment};
use crate::error::{Error, Result};
use crate::project::Inventory;
use crate::{blocking, tools};

/// The flags of a new session. Each one that is set overrides the config.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub agent: Option<String>,
    pub mode: Option<Mode>,
    pub autonomy: Option<Autonomy>,
    pub profile: Option<Profile>,
    pub max_steps: Option<u32>,
    /// The most that one turn may cost, in millionths of a US dollar.
    pub max_cost_micros: Option<u64>,
    /// What the session's processes may use between them.
    pub limits: LimitsConfig,
    /// How long one turn may last, apart from its time in the queue.
    pub max_time_ms: Option<u64>,
    /// How the session waits for its turns, if it is to be a queued task.
    pub queue: Option<QueueOptions>,
    /// Whether nobody will be there to approve a call or answer a question.
    pub unattended: bool,
    /// Whether the session's processes outlive a turn.
    pub keep_alive: bool,
    pub task: TaskOptions,
    /// Whether a person works with the session as it runs.
    pub interactive: bool,
    /// Where to look for `.grinta.toml`, if not in the workspace: a worktree has its origin's config and trust.
    pub origin: Option<PathBuf>,
}

impl Options {
    /// Returns the limit on a turn's time, from the flag or else from the config.
    pub fn max_time_ms(&self, config: &Config) -> Option<u64> {
        self.max_time_ms.or(config.task.max_time.map(|limit| limit.milliseconds()))
    }
}

/// A session that is ready to be created.
pub struct Prepared {
    /// The session's first event, with no id, name or idempotency key yet.
    pub spec: Spec,
    /// The session's whole environment, secrets included.
    pub environment: Environment,
    /// What the user should be told, such as which model was chosen.
    pub notices: Vec<String>,
}

/// Checks everything that can be checked before the session exists. For a `preview`, having no
/// model is not an error.
pub fn prepare(workspace: &str, mut environment: Environment, options: &Options, preview: bool) -> Result<Prepared> {
    let workspace = canonical_workspace(workspace)?;
    let loaded = LoadedConfig::read(&environment, options.origin.as_ref().unwrap_or(&workspace))?;
    let mut notices = loaded.notices.clone();
    let mut config = loaded.config.clone();
    config.limits = options.limits.or(config.limits);
    // The environment takes a damaged file of keys for an empty one, so this is where it is reported.
    Credentials::load(&environment)?;
    environment.note_provider_keys(&config.providers);

    let mut settings = Settings {
        mode: options.mode.unwrap_or(config.policy.mode),
        autonomy: options.autonomy.unwrap_or(config.policy.autonomy),
        profile: options.profile.unwrap_or(config.policy.profile),
        ..Settings::default()
    };
    let agent = agent::choose(&config, options, &mut settings)?;
    let mut writes_patches = false;
    if agent.is_none() {
        match model::choose(&config, options, &environment, &mut notices) {
            Ok(name) => {
                settings.model = name;
                let model = set_up_model(&config, options, &workspace, &mut settings, &mut environment)?;
                writes_patches = model.uses_apply_patch();
            }
            Err(_) if preview => {}
            Err(error) => return Err(error),
        }
    }

    let masker = masker(&config, &workspace, &environment);
    let briefing = Briefing {
        config: &config,
        workspace: &workspace,
        origin: options.origin.as_deref(),
        environment: &environment,
        masker: &masker,
        settings: &settings,
        is_interactive: options.interactive,
    };
    let (system_prompt, instruction_files, inventory) = briefing.complete(&loaded, agent.is_some());
    notices.splice(..0, inventory.notices().iter().map(|notice| masker.mask(notice).into_owned()));
    if let Some(launch) = &agent {
        let surroundings = agent::surroundings(&workspace, options.origin.as_deref(), &environment);
        notices.extend(launch.notices(&surroundings).iter().map(|notice| masker.mask(notice).into_owned()));
    }
    let check = task::check(&config, &options.task, &masker, &mut environment)?;
    if options.task.check.is_some() && check.is_some() && settings.mode != Mode::Agent {
        notices.push("the check runs only in agent mode".to_owned());
    }
    let (masked_config, concealed) = config.concealed(&masker);
    let mut setup = Setup {
        agent,
        system_prompt,
        instruction_files,
        rule_warnings: loaded.settings.warnings().iter().map(|warning| masker.mask(warning).into_owned()).collect(),
        tools: tools::offered(&config, &workspace, &environment, writes_patches)?,
        environment: environment.without_secrets(&masker),
        config: masked_config,
        concealed,
        origin: options.origin.clone(),
    };
    setup.copy_agent_command();
    if !settings.profile.has_sandbox() {
        super::sandbox::withhold_way_out(&mut setup.tools);
    }

    // What the system prompt says of the workspace could be hours old by the time that a queued task starts.
    let needs_new_prompt = options.queue.is_some() && setup.agent.is_none();
    let spec = Spec {
        workspace: workspace.to_string_lossy().into_owned(),
        driver: if setup.agent.is_some() { Driver::Agent } else { Driver::Own },
        settings,
        limits: limits(&config, options),
        guards: config.guards.clone(),
        keep_alive: options.keep_alive,
        queue: options.queue.clone(),
        unattended: options.unattended,
        prepares: check.is_some() || needs_new_prompt,
        check,
        interactive: options.interactive,
        checkpoints: config.checkpoints.enabled,
        setup: setup.stored(),
        ..Spec::default()
    };
    Ok(Prepared { spec, environment, notices })
}

/// Makes `workspace` the place of a session that has not asked its model yet, and writes its system prompt for there.
/// Gives notices for the user.
pub async fn move_into(
    spec: &mut Spec,
    workspace: PathBuf,
    config: &Config,
    environment: &Environment,
    supervisor: &Supervisor,
) -> Result<Vec<String>> {
    let mut moved = Prepared { spec: spec.clone(), environment: environment.clone(), notices: Vec::new() };
    let config = config.clone();
    let mut moved = blocking::run(move || moved.move_to(&workspace, &config).map(|()| moved)).await?;
    moved.add_git_status(supervisor).await?;
    *spec = moved.spec;
    Ok(moved.notices)
}

impl Prepared {
    /// Does the part of [`move_into`] that blocks.
    fn move_to(&mut self, workspace: &Path, config: &Config) -> Result<()> {
        let workspace = &canonical_workspace(&workspace.to_string_lossy())?;
        self.spec.workspace = workspace.to_string_lossy().into_owned();
        if self.spec.driver != Driver::Own {
            return Ok(());
        }

        let setup = Setup::of(&self.spec)?;
        let masker = masker(config, workspace, &self.environment);
        let mut inventory = Inventory::default();
        let briefing = Briefing::of_session(&self.spec, &setup, config, &self.environment, &masker);
        let (system_prompt, instruction_files) = briefing.system_prompt(&mut inventory);
        self.notices.extend(inventory.warnings().iter().map(|warning| masker.mask(warning).into_owned()));
        self.spec.setup = Setup { system_prompt, instruction_files, ..setup }.stored();
        Ok(())
    }
}

/// Fills in the URL and the window of the model that `settings` name, and keeps its key from the session's tools.
fn set_up_model(
    config: &Config,
    options: &Options,
    workspace: &Path,
    settings: &mut Settings,
    environment: &mut Environment,
) -> Result<Model> {
    settings.base_url = model::base_url(config, options, &settings.model).map(|url| environment.conceal_url(url));
    if !config.tools.pass_model_key {
        environment.withhold_key(&settings.model, &config.providers);
    }
    let model = model::model(config, settings, workspace, environment)?;
    model.check_cost_limit(options.max_cost_micros)?;
    settings.context_tokens = model.working_tokens();
    Ok(model)
}

fn limits(config: &Config, options: &Options) -> Limits {
    let agent = agent::wanted(config, options).and_then(|name| config.agents.get(name));
    let ms = |seconds: u64| seconds.saturating_mul(1000);
    Limits {
        max_steps: options.max_steps,
        max_cost_micros: options.max_cost_micros,
        max_time_ms: options.max_time_ms(config),
        max_attempts: config.recovery.max_attempts.get(),
        resume_within_ms: config.recovery.resume_within_seconds.saturating_mul(1000),
        model_retries: config.recovery.model_retries.unwrap_or(Limits::default().model_retries),
        model_retry_ms: config.recovery.model_retry_ms,
        model_outage_ms: config.recovery.model_outage_ms(),
        limit_wait_ms: agent.and_then(|agent| agent.limit_wait_seconds).map(ms),
        job_wait_ms: agent.and_then(|agent| agent.job_wait_seconds).map(ms),
    }
}

/// Returns the real path of the directory that a client names, with every link resolved.
pub fn canonical_workspace(path: &str) -> Result<PathBuf> {
    let refuse = |why: &dyn Display| {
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
