//! What a new session takes from its project's files: the system prompt, and the account of what went into it.

use std::path::Path;

use grinta_engine::{Settings, Spec};
use grinta_policy::Masker;

use super::{Options, Setup, agent, masker, prompt, sandbox, skills};
use crate::config::{Config, LoadedConfig, Project};
use crate::environment::Environment;
use crate::error::Result;
use crate::project::{InstructionReader, Instructions, Inventory, VirtualEnvironment};

/// The session that a briefing is for.
pub struct Briefing<'a> {
    pub config: &'a Config,
    pub workspace: &'a Path,
    /// The directory whose trust counts, where that is not the workspace.
    pub origin: Option<&'a Path>,
    /// The variables that the session's commands get.
    pub environment: &'a Environment,
    pub masker: &'a Masker,
    pub settings: &'a Settings,
    pub is_interactive: bool,
}

impl<'a> Briefing<'a> {
    /// Describes a session that exists. `config` is that of its `setup`, with no secret masked.
    pub fn of_session(
        spec: &'a Spec,
        setup: &'a Setup,
        config: &'a Config,
        environment: &'a Environment,
        masker: &'a Masker,
    ) -> Self {
        Self {
            config,
            workspace: Path::new(&spec.workspace),
            origin: setup.origin.as_deref(),
            environment,
            masker,
            settings: &spec.settings,
            is_interactive: spec.interactive,
        }
    }

    /// Returns the masked system prompt for Grinta's own loop, and the names of the files of instructions in it.
    pub fn system_prompt(&self, inventory: &mut Inventory) -> (String, Vec<String>) {
        let Self { config, workspace, environment, masker, settings, .. } = *self;
        let reader = |place| InstructionReader::new(environment, place, config.rules(), &config.sandbox.hidden, masker);
        let instructions = if config.model.system_prompt.is_none() {
            let mut instructions = reader(workspace).at_start(inventory);
            if let Some(origin) = self.origin {
                let more = reader(origin).apart_from(&instructions.files, inventory);
                instructions.files.extend(more.files);
                instructions.text += &more.text;
            }
            instructions
        } else {
            for file in reader(workspace).at_start(&mut Inventory::default()).files {
                inventory.set_aside(
                    file,
                    "is not read, since `model.system_prompt` is the whole prompt",
                    "remove that key",
                );
            }
            Instructions::default()
        };

        let python = self.virtual_environment(inventory);
        let mut text = prompt::system_prompt(config, workspace, settings.mode, self.is_interactive, python.as_ref());
        text += &instructions.text;
        text += &sandbox::prompt_section(config, settings.profile);
        text += &skills::prompt_section(self, inventory);
        (masker.mask(&text).into_owned(), instructions.files)
    }

    pub fn virtual_environment(&self, inventory: &mut Inventory) -> Option<VirtualEnvironment> {
        let is_trusted = Project::is_accepted(self.environment, self.origin.unwrap_or(self.workspace));
        let found = VirtualEnvironment::find(self.environment, self.workspace, is_trusted, inventory);
        if found.is_none()
            && self.config.worktree.setup.is_none()
            && let Some(origin) = self.origin
            && let Some(left) =
                VirtualEnvironment::find(self.environment, origin, is_trusted, &mut Inventory::default())
        {
            inventory.warn(
                left.name,
                "is not in the worktree, so commands go without it",
                "make one with `worktree.setup`",
            );
        }
        found
    }

    /// Returns the same as [`Self::system_prompt`], and the whole inventory. A third-party agent gets no prompt,
    /// and reads its own instructions, servers and settings.
    pub fn complete(&self, loaded: &LoadedConfig, has_agent: bool) -> (String, Vec<String>, Inventory) {
        let mut inventory = Inventory::default();
        if has_agent {
            self.virtual_environment(&mut inventory);
            inventory.extend(loaded.settings.clone());
            inventory.unused.retain(|unused| unused.is_warning);
            return (String::new(), Vec::new(), inventory);
        }
        let (system_prompt, files) = self.system_prompt(&mut inventory);
        let others = std::mem::take(&mut inventory.unused);
        inventory.extend(loaded.settings.clone());
        inventory.extend(loaded.servers.clone());
        inventory.extend(Inventory { loaded: Vec::new(), unused: others });
        (system_prompt, files, inventory)
    }
}

/// Says what a session in `workspace` would load and leave, with its secrets masked.
pub fn inventory(workspace: &Path, environment: &Environment, options: &Options) -> Result<Inventory> {
    let loaded = LoadedConfig::read(environment, workspace)?;
    let config = &loaded.config;
    let masker = &masker(config, workspace, environment);
    let settings = &Settings { profile: options.profile.unwrap_or(config.policy.profile), ..Settings::default() };
    let briefing = Briefing { config, workspace, origin: None, environment, masker, settings, is_interactive: false };
    let (_, _, mut inventory) = briefing.complete(&loaded, agent::wanted(config, options).is_some());
    for text in inventory.unused.iter_mut().flat_map(|unused| [&mut unused.what, &mut unused.why]) {
        *text = masker.mask(text).into_owned();
    }
    Ok(inventory)
}
