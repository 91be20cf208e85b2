//! The part of a session's first event that the daemon needs to run the session again.

use std::path::{Path, PathBuf};

use grinta_engine::Spec;
use grinta_engine::conversation::ToolSpec;
use grinta_policy::Rules;
use serde::{Deserialize, Serialize};

use crate::config::{Config, LoadedConfig, Project, WorktreeConfig};
use crate::environment::Environment;
use crate::error::{Error, Kind, Result};

/// What a session was set up with. The prompt and the tools are fixed here, so that each request to the model
/// only adds to the last, across restarts and upgrades.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    /// The config as it was at the start, with its secrets masked.
    pub config: Config,
    /// The JSON pointers of the values that are masked in `config`.
    pub concealed: Vec<String>,
    /// The directory whose config and trust the session has, where that is not its workspace.
    pub origin: Option<PathBuf>,
    /// The environment of the client that created the session, without its secrets.
    pub environment: Environment,
    pub system_prompt: String,
    /// The files of instructions that are in the system prompt, by their paths from the workspace.
    pub instruction_files: Vec<String>,
    /// What the user was told at the start of the rules that do not hold.
    pub rule_warnings: Vec<String>,
    /// The built-in tools that the model is offered.
    pub tools: Vec<ToolSpec>,
    /// How to start the third-party agent, if the session has one.
    pub agent: Option<grinta_agents::Launch>,
}

impl Setup {
    /// Reads the set-up that is stored in `spec`.
    pub fn of(spec: &Spec) -> Result<Self> {
        Self::deserialize(&spec.setup).map_err(|error| {
            let message = format!("session {} has a setup that this version cannot read: {error}", spec.id);
            Error::new(Kind::Unreadable, message).hint(format!(
                "nothing has been touched; if a newer Grinta made it, upgrade, and otherwise drop it with `grinta rm {}`",
                spec.id
            ))
        })
    }

    /// Returns the form that a session's first event holds, which [`Self::of`] reads.
    pub fn stored(&self) -> serde_json::Value {
        serde_json::to_value(self).expect("a setup is plain data")
    }

    /// Puts the real values back where the config is masked, from its files as they are now.
    pub fn reveal(&mut self, environment: &Environment, workspace: &Path) {
        if !self.concealed.is_empty()
            && let Ok(now) = self.present_config(environment, workspace)
        {
            self.config.reveal(&self.concealed, &now);
            self.copy_agent_command();
        }
    }

    /// Reads the config's files again, and returns the rules for the next turn, and a warning for each that cannot hold.
    ///
    /// A change can only tighten them: the session gains new ask and deny rules, and loses allow rules that are gone.
    /// Otherwise an agent could free itself by editing the workspace's config.
    pub fn present_rules(&self, environment: &Environment, workspace: &Path) -> Result<(Rules, Vec<String>)> {
        let now = LoadedConfig::read(environment, self.origin.as_deref().unwrap_or(workspace))?;
        Ok((self.config.rules().tightened_by(now.config.rules()), now.settings.warnings()))
    }

    /// Returns `[worktree]` as the config's files have it now, so that a retry takes a corrected set-up.
    ///
    /// It fails if they cannot be read, or if the workspace's has that table and is not trusted as it is.
    pub fn present_worktree_config(&self, environment: &Environment, workspace: &Path) -> Result<WorktreeConfig> {
        for config in Project::find(environment, self.origin.as_deref().unwrap_or(workspace))?.configs {
            if config.has_table("worktree")? && !config.is_trusted()? {
                let message = format!("{} is not trusted", config.file.path.display());
                return Err(Error::invalid(message, "to accept it, run `grinta trust`"));
            }
        }
        Ok(self.present_config(environment, workspace)?.worktree)
    }

    fn present_config(&self, environment: &Environment, workspace: &Path) -> Result<Config> {
        Config::load(environment, self.origin.as_deref().unwrap_or(workspace), &mut Vec::new())
    }

    /// Copies the agent's command from the config, so that it is masked exactly when the config's is.
    pub(super) fn copy_agent_command(&mut self) {
        if let Some(launch) = &mut self.agent
            && let Some(command) = self.config.agents.get(&launch.name).and_then(|agent| agent.command.as_ref())
        {
            launch.command.clone_from(command);
        }
    }
}
