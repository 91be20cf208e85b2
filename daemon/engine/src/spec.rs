//! What a session was created to be.

use grinta_policy::{Autonomy, Mode, Profile};
use serde::{Deserialize, Serialize};

use crate::{GuardConfig, ModelName};

/// Fixed for the life of a session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub id: String,
    pub name: Option<String>,
    /// Canonical.
    pub workspace: String,
    pub worktree: Option<Worktree>,
    pub driver: Driver,
    /// As they were at the start.
    pub settings: Settings,
    pub limits: Limits,
    pub guards: GuardConfig,
    /// Processes outlive a turn, and the session then waits for the next message.
    pub keep_alive: bool,
    pub checkpoints: bool,
    /// The idempotency key that it was created with.
    pub key: Option<String>,
    /// What the daemon needs to run the session again, such as its config. The engine never looks inside.
    pub setup: serde_json::Value,
}

/// The git worktree that was made for a session, and that holds its workspace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Worktree {
    /// The checkout that it was made from.
    pub repository: String,
    pub path: String,
    pub branch: String,
}

/// What does a session's work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Driver {
    /// Grinta's own agent loop.
    #[default]
    Own,
    /// A third-party agent. Its name stands in for the model's.
    Agent,
    /// A plain command in a terminal, run once.
    Command(crate::Command),
}

/// What a user can change while a session lives. The profile is here because policy needs all three.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// `PROVIDER/NAME`.
    pub model: ModelName,
    pub base_url: Option<String>,
    pub context_tokens: u64,
    pub mode: Mode,
    pub autonomy: Autonomy,
    pub profile: Profile,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// Model requests in one turn. Past it the turn stops.
    pub max_steps: Option<u32>,
    /// Millionths of a US dollar in one turn. Past it the turn stops.
    pub max_cost_micros: Option<u64>,
    /// Losses of a runner in one turn. The last one fails the turn.
    pub max_attempts: u32,
    /// A turn that was cut short longer ago than this waits for a person.
    pub resume_within_ms: u64,
    /// Failed model requests in a row that are sent again. One more fails the turn.
    pub model_retries: u32,
    /// The wait after the first failed model request. It doubles with each further one.
    pub model_retry_ms: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_steps: None,
            max_cost_micros: None,
            max_attempts: 3,
            resume_within_ms: 3_600_000,
            model_retries: 12,
            model_retry_ms: 500,
        }
    }
}
