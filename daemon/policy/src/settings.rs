//! The words that policy is spoken in. Their serialized names are stored in journals and typed in configs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How much harm an action can do, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    ReadOnly,
    Ordinary,
    High,
    Critical,
}

/// What happens to an action, from most to least permissive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Run,
    Ask,
    Refuse,
}

/// What a session is for. Only `Agent` may change anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Agent,
    Plan,
    Chat,
}

/// How much a session does without asking, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Autonomy {
    Conservative,
    #[default]
    Balanced,
    Full,
}

/// How tightly a session is confined, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Profile {
    #[default]
    Standard,
    HardenedLocal,
    SandboxedLocal,
}

/// Shows each of these as it is typed in a config.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}

display_as_serialized!(Level, Decision, Mode, Autonomy, Profile);
