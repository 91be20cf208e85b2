//! Defines what `hardened_local` and `sandboxed_local` refuse, and the config keys that lift each refusal.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Level;
use crate::findings::{Concern, Finding};

/// The `[hardened]` table of the config. An action that a key allows still asks where the autonomy says so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Allowances {
    /// Whether actions of level `high` are allowed.
    pub allow_high: bool,
    /// Whether actions of level `critical` are allowed.
    pub allow_critical: bool,
    /// Whether commands that use the network are allowed.
    pub allow_network: bool,
    /// Whether commands that install packages are allowed.
    pub allow_package_installs: bool,
    /// Whether commands may leave a job in the background.
    pub allow_background: bool,
    /// Whether paths that may hold secrets, such as `.env`, may be read or written.
    pub allow_sensitive_paths: bool,
    /// Whether commands may work in a directory outside the workspace.
    pub allow_outside_cwd: bool,
}

impl Allowances {
    /// Returns the key that must be set for `finding` to pass, or `None` if it passes already.
    pub(crate) fn missing_for(&self, finding: &Finding) -> Option<&'static str> {
        let (is_allowed, key) = match (finding.concern, finding.level) {
            (Some(Concern::Network), _) => (self.allow_network, "allow_network"),
            (Some(Concern::Install), _) => (self.allow_package_installs, "allow_package_installs"),
            (Some(Concern::Background), _) => (self.allow_background, "allow_background"),
            (Some(Concern::SensitivePath), _) => (self.allow_sensitive_paths, "allow_sensitive_paths"),
            (Some(Concern::OutsideDirectory), _) => (self.allow_outside_cwd, "allow_outside_cwd"),
            (None, Level::Critical) => (self.allow_critical, "allow_critical"),
            (None, Level::High) => (self.allow_high, "allow_high"),
            (None, Level::Ordinary | Level::ReadOnly) => return None,
        };
        (!is_allowed).then_some(key)
    }
}
