//! The `[policy]` and `[sandbox]` tables, and the [`Policy`] that they make.

use std::path::{Path, PathBuf};

use grinta_engine::Settings;
use grinta_policy::{Autonomy, Mode, Places, Policy, Profile, Rule, Rules};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Config;
use crate::environment::{Credentials, Environment};
use crate::gateway::HostRule;
use crate::layout::Layout;

/// What a session may do without asking, and what it may never do.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PolicyConfig {
    pub mode: Mode,
    pub autonomy: Autonomy,
    pub profile: Profile,
    /// Rules for what runs without asking.
    pub allow: Vec<Rule>,
    /// Rules for what always asks.
    pub ask: Vec<Rule>,
    /// Rules for what is always refused.
    pub deny: Vec<Rule>,
}

/// What the sandbox reaches beyond the workspace. A path is absolute or relative to the workspace.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SandboxConfig {
    /// Paths that commands in the sandbox may write.
    pub writable: Vec<PathBuf>,
    /// Paths that appear empty in the sandbox.
    pub hidden: Vec<PathBuf>,
    /// Hosts that the sandbox reaches with no question, and ports of the machine that are forwarded into it.
    pub allow_hosts: Vec<HostRule>,
}

impl Config {
    /// Returns the user's allow, ask and deny rules.
    pub fn rules(&self) -> Rules {
        let PolicyConfig { allow, ask, deny, .. } = self.policy.clone();
        Rules { allow, ask, deny }
    }

    /// Returns the policy of a session that has these `settings`, under this config's own rules.
    pub fn policy(&self, settings: &Settings, places: Places) -> Policy {
        self.policy_with(self.rules(), settings, places)
    }

    /// Like [`Self::policy`], under `rules` that were read later than the rest of the config.
    pub fn policy_with(&self, rules: Rules, settings: &Settings, mut places: Places) -> Policy {
        let Settings { mode, autonomy, profile, .. } = *settings;
        let holds_home = places.home.as_ref().is_some_and(|home| home.starts_with(&places.workspace));
        places.sandbox_has_openings = holds_home || !self.sandbox.writable.is_empty();
        Policy { mode, autonomy, profile, rules, allowances: self.hardened, places }
    }
}

/// Returns the directories that the policy tells apart: the workspace, the home, scratch space and Grinta's own.
pub fn places(workspace: &Path, environment: &Environment, layout: &Layout) -> Places {
    let mut places = Places::new(workspace, environment.home());
    let own_temp = environment.path_in("TMPDIR");
    // Scratch space is free to wipe, so it must not take in the home.
    let own_temp = own_temp.filter(|temp| places.home.as_ref().is_none_or(|home| !home.starts_with(temp)));
    places.temp.splice(..0, own_temp);
    places.repository_program = super::repository::repository_program;
    places.private = vec![layout.root().to_owned(), environment.vault_directory()];
    places.private.extend(Credentials::path(environment));
    places.private.extend(environment.mcp_logins());
    places
}
