//! Setting up a session of a third-party agent, which talks to its own model and runs its own tools.

use grinta_agents::Launch;
use grinta_engine::Settings;
use grinta_policy::{Mode, Profile};

use super::Options;
use crate::config::Config;
use crate::error::{Error, Result};

/// The agent that a flag names, or else the config's if no flag names a model.
pub fn wanted<'a>(config: &'a Config, options: &'a Options) -> Option<&'a String> {
    let default = config.agent.as_ref().filter(|_| options.model.is_none() && options.base_url.is_none());
    options.agent.as_ref().or(default)
}

/// Gives how to start the agent, if one is wanted, and puts its name in place of the model's.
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

/// Refuses what could only be pretended: an agent can act without asking, and must reach its model.
pub fn check(settings: &Settings, names_model: bool) -> Result<()> {
    let Settings { model: name, mode, profile, .. } = settings;
    let (message, hint) = if *mode != Mode::Agent {
        (format!("{mode} mode cannot be enforced on agent `{name}`"), "use `--mode agent`, or Grinta's own agent")
    } else if *profile != Profile::Standard {
        let message = format!("the profile {profile} cannot be enforced on agent `{name}`");
        (message, "use `--profile standard`, or Grinta's own agent")
    } else if names_model {
        (
            format!("agent `{name}` chooses its own model"),
            "leave out --model and --base-url, and set them in its config",
        )
    } else {
        return Ok(());
    };
    Err(Error::invalid(message, hint))
}
