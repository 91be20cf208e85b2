//! Setting up a session of a third-party agent, which talks to its own model and runs its own tools.

use std::path::Path;

use grinta_agents::{Launch, Surroundings};
use grinta_engine::{ModelName, Settings};

use super::Options;
use crate::config::Config;
use crate::environment::Environment;
use crate::error::{Error, Result};

/// The longest name of an agent's model. A longer one is refused.
const MODEL_NAME_BYTES: usize = 256;

/// Returns the agent that a flag names, or else the config's unless a flag names a model for Grinta's own loop.
pub fn wanted<'a>(config: &'a Config, options: &'a Options) -> Option<&'a String> {
    let names_provider = options.model.as_deref().is_some_and(|model| ModelName::new(model).name().is_some());
    let default = config.agent.as_ref().filter(|_| !names_provider && options.base_url.is_none());
    options.agent.as_ref().or(default)
}

/// Returns how to start the agent, if one is wanted, and puts its name in place of the model's provider.
pub(super) fn choose(config: &Config, options: &Options, settings: &mut Settings) -> Result<Option<Launch>> {
    let Some(name) = wanted(config, options) else { return Ok(None) };
    let launch = Launch::resolve(name, &config.agents).map_err(|error| Error::invalid(&error, error.hint()))?;
    settings.model = name.as_str().into();
    apply(&launch, settings, options.model.as_deref(), options.base_url.as_deref())?;
    if options.max_steps.is_some() && !launch.can_limit_steps() {
        let message = format!("agent `{name}` does not report its model requests, so Grinta cannot limit them");
        return Err(Error::invalid(message, "leave out --max-steps"));
    }
    if options.max_cost_micros.is_some() && !launch.can_limit_cost() {
        let message = format!("agent `{name}` does not report its cost while it works, so Grinta cannot limit it");
        return Err(Error::invalid(message, "leave out --max-cost"));
    }
    Ok(Some(launch))
}

/// Describes where an agent is started. `origin` is the directory that the workspace is a worktree of.
pub fn surroundings(workspace: &Path, origin: Option<&Path>, environment: &Environment) -> Surroundings {
    let variables = environment.tool_variables();
    Surroundings { workspace: workspace.to_owned(), origin: origin.map(Path::to_owned), variables }
}

/// Puts the agent's own name for a model in the settings, if one is given. It refuses what Grinta could only pretend to
/// enforce: an agent can act without asking, and must reach its model.
pub fn apply(launch: &Launch, settings: &mut Settings, model: Option<&str>, base_url: Option<&str>) -> Result<()> {
    let name = &launch.name;
    if settings.profile.is_hardened() {
        let message = format!("the profile {} cannot be enforced on agent `{name}`", settings.profile);
        return Err(Error::invalid(
            message,
            "use `--profile contained` or `--profile standard`, or Grinta's own agent",
        ));
    }
    if base_url.is_some() {
        let message = format!("agent `{name}` chooses where its model is served");
        return Err(Error::invalid(message, "leave out --base-url, and set it in the agent's own config"));
    }

    let Some(model) = model else { return Ok(()) };
    if model.trim().is_empty() || model.len() > MODEL_NAME_BYTES || model.contains(char::is_control) {
        let message = format!("that is not the name of a model of agent `{name}`");
        return Err(Error::invalid(message, format!("give its own name for one, in at most {MODEL_NAME_BYTES} bytes")));
    }
    settings.model = format!("{name}/{model}").into();
    Ok(())
}
