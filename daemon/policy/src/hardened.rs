//! What `hardened_local` and `sandboxed_local` refuse, and the keys that lift each refusal.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Level;
use crate::findings::{Concern, Finding};

/// The `[hardened]` table of the config. What a key allows still asks where the autonomy says so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Allowances {
    pub allow_high: bool,
    pub allow_critical: bool,
    pub allow_network: bool,
    pub allow_package_installs: bool,
    pub allow_background: bool,
    pub allow_sensitive_paths: bool,
    pub allow_outside_cwd: bool,
}

impl Allowances {
    /// The key that would have to be set for `finding` to pass.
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
