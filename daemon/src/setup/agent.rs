//! Setting up a session of a third-party agent, which talks to its own model and runs its own tools.

use std::path::Path;

use grinta_agents::{Launch, Surroundings};
use grinta_engine::Settings;
use grinta_policy::{Mode, Profile};

use super::Options;
use crate::config::Config;
use crate::environment::Environment;
use crate::error::{Error, Result};

/// Returns the agent that a flag names, or else the config's if no flag names a model.
pub fn wanted<'a>(config: &'a Config, options: &'a Options) -> Option<&'a String> {
    let default = config.agent.as_ref().filter(|_| options.model.is_none() && options.base_url.is_none());
    options.agent.as_ref().or(default)
}

/// Returns how to start the agent, if one is wanted, and puts its name in place of the model's.
pub(super) fn choose(config: &Config, options: &Options, settings: &mut Settings) -> Result<Option<Launch>> {
    let Some(name) = wanted(config, options) else { return Ok(None) };
    let launch = Launch::resolve(name, &config.agents).map_err(|error| Error::invalid(&error, error.hint()))?;
    settings.model = name.as_str().into();
    check(settings, options.model.is_some() || options.base_url.is_some())?;
    if options.max_steps.is_some() || options.max_cost_micros.is_some() {
        let message = format!("agent `{name}` makes its own model requests, so Grinta cannot limit them");
        return Err(Error::invalid(message, "leave out --max-steps and --max-cost"));
    }
    Ok(Some(launch))
}

/// Describes where an agent is started. `origin` is the directory that the workspace is a worktree of.
pub fn surroundings(workspace: &Path, origin: Option<&Path>, environment: &Environment) -> Surroundings {
    let variables = environment.for_tools(&[]).into_iter();
    let variables = variables.filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    Surroundings { workspace: workspace.to_owned(), origin: origin.map(Path::to_owned), variables: variables.collect() }
}

/// Refuses the settings that Grinta could only pretend to enforce: an agent can act without asking, and must
/// reach its model. `names_model` says whether the user gave a model or its URL.
pub fn check(settings: &Settings, names_model: bool) -> Result<()> {
    let Settings { model: name, mode, profile, .. } = settings;
    if *mode != Mode::Agent {
        let message = format!("{mode} mode cannot be enforced on agent `{name}`");
        return Err(Error::invalid(message, "use `--mode agent`, or Grinta's own agent"));
    }
    if *profile != Profile::Standard {
        let message = format!("the profile {profile} cannot be enforced on agent `{name}`");
        return Err(Error::invalid(message, "use `--profile standard`, or Grinta's own agent"));
    }
    if names_model {
        let message = format!("agent `{name}` chooses its own model");
        return Err(Error::invalid(message, "leave out --model and --base-url, and set them in its config"));
    }
    Ok(())
}
