//! Whether third-party agents are installed. None is started, since that would add to its own history.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use grinta_agents::Launch;

use super::{Check, Subject, machine};
use crate::blocking;
use crate::config::Config;
use crate::environment::Environment;
use crate::service::Service;
use crate::setup;

/// A third-party agent that needs no config.
pub struct AgentPreset {
    pub name: String,
    pub is_installed: bool,
}

impl Service {
    /// Lists the agents that need no config, and says which of them are on the caller's `PATH`.
    pub async fn agent_presets(&self, environment: Environment) -> Vec<AgentPreset> {
        blocking::run(move || {
            let no_tables = BTreeMap::new();
            let launches = Launch::names(&no_tables).into_iter().flat_map(|name| Launch::resolve(name, &no_tables));
            let describe = |launch: Launch| AgentPreset {
                is_installed: machine::on_path(&launch.command[0], &environment).is_some(),
                name: launch.name,
            };
            launches.map(describe).collect()
        })
        .await
    }
}

/// Checks the agent that has been chosen, in place of a model.
pub(super) fn chosen(Subject { workspace, environment, options }: &Subject) -> Check {
    let prepared = setup::prepare(&workspace.to_string_lossy(), environment.clone(), options, false);
    let launch = match prepared.and_then(|prepared| setup::Setup::of(&prepared.spec)) {
        Ok(setup) => setup.agent.expect("an agent was named"),
        Err(error) => return Check::from_error("agent", error),
    };
    match locate(&launch, workspace, environment) {
        Some(path) => {
            Check::ok("agent", format!("{} is {}; its login is tried when it starts", launch.name, path.display()))
        }
        None => Check::failed("agent", format!("`{}` was not found", launch.command[0]), launch.install_hint()),
    }
}

/// Says which agents could be chosen.
pub(super) fn installed(config: &Config, workspace: &Path, environment: &Environment) -> Check {
    let mut found = Vec::new();
    for name in Launch::names(&config.agents) {
        match Launch::resolve(name, &config.agents) {
            Ok(launch) => found.extend(locate(&launch, workspace, environment).map(|_| name)),
            Err(error) => return Check::warning("agents", &error, error.hint()),
        }
    }
    if found.is_empty() {
        return Check::ok("agents", "no third-party agent is installed, and none is needed");
    }
    Check::ok("agents", format!("--agent can run {}", found.join(", ")))
}

fn locate(launch: &Launch, workspace: &Path, environment: &Environment) -> Option<PathBuf> {
    match &launch.command[0] {
        path if path.contains('/') => Some(workspace.join(path)).filter(|path| machine::is_program(path)),
        name => machine::on_path(name, environment),
    }
}
