//! The names of the protocols, as the config and a stored session spell them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The protocol that an agent speaks on its stdin and stdout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// The Agent Client Protocol, version 1.
    Acp,
    /// The protocol of `codex app-server`.
    Codex,
}
