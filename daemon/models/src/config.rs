//! The `[model]` table of the config.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::SetupError;

/// A local server may spend minutes on a long prompt, and a hosted model on hidden reasoning.
const FIRST_TOKEN_TIMEOUT_SECONDS: f64 = 600.0;
const STALL_TIMEOUT_SECONDS: f64 = 300.0;
/// A longer time-out is refused.
const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;
/// A smaller window is refused: it could not hold a summary beside one step.
const MIN_CONTEXT_TOKENS: u64 = 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelConfig {
    /// `PROVIDER/NAME`.
    pub name: Option<String>,
    pub base_url: Option<String>,
    pub context_tokens: Option<u64>,
    /// Replaces the built-in system prompt.
    pub system_prompt: Option<String>,
    pub temperature: Option<f64>,
    pub max_output_tokens: Option<u64>,
    pub reasoning_effort: Option<Effort>,
    /// How long to wait for a reply to begin.
    pub first_token_timeout_seconds: Option<f64>,
    /// How long a reply that has begun may bring no content. Pings are not content.
    pub stall_timeout_seconds: Option<f64>,
    /// Replaces the price table's entry.
    pub price: Option<Price>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    XHigh,
    Max,
}

/// US dollars for a million tokens. Cached tokens cost as much as input unless stated.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timeouts {
    pub first_token: Duration,
    pub stall: Duration,
}

impl ModelConfig {
    /// The config for a session's model. A price or a context size is a fact about the model that
    /// the config names, so another does not inherit it.
    pub fn for_model(&self, name: &str, base_url: Option<&str>) -> Self {
        let is_own = self.name.as_deref().is_none_or(|own| own == name);
        Self {
            name: Some(name.to_owned()),
            base_url: base_url.map(str::to_owned),
            context_tokens: self.context_tokens.filter(|_| is_own),
            price: self.price.filter(|_| is_own),
            ..self.clone()
        }
    }

    pub(crate) fn validate(&self) -> Result<(), SetupError> {
        let require = |holds: bool, key: &str, range: &str| {
            holds.then_some(()).ok_or_else(|| {
                SetupError::new(
                    format!("`model.{key}` must be {range}"),
                    "correct it in the config, or remove it to get the default",
                )
            })
        };
        let window = self.context_tokens.is_none_or(|tokens| tokens >= MIN_CONTEXT_TOKENS);
        require(window, "context_tokens", &format!("at least {MIN_CONTEXT_TOKENS}"))?;
        require(self.max_output_tokens != Some(0), "max_output_tokens", "at least 1")?;
        let temperature = self.temperature.is_none_or(|value| (0.0..=2.0).contains(&value));
        require(temperature, "temperature", "between 0 and 2")?;
        for (key, seconds) in [
            ("first_token_timeout_seconds", self.first_token_timeout_seconds),
            ("stall_timeout_seconds", self.stall_timeout_seconds),
        ] {
            let holds = seconds.is_none_or(|value| value > 0.0 && value <= MAX_TIMEOUT_SECONDS);
            require(holds, key, &format!("above 0 and at most {MAX_TIMEOUT_SECONDS}"))?;
        }
        let mut rates = self
            .price
            .iter()
            .flat_map(|price| [Some(price.input), Some(price.output), price.cache_read, price.cache_write]);
        let rates = rates.all(|rate| rate.is_none_or(|rate| rate.is_finite() && rate >= 0.0));
        require(rates, "price", "made of numbers that are not negative")
    }

    /// Call [`Self::validate`] first.
    pub(crate) fn timeouts(&self) -> Timeouts {
        let first_token = self.first_token_timeout_seconds.unwrap_or(FIRST_TOKEN_TIMEOUT_SECONDS);
        let stall = self.stall_timeout_seconds.unwrap_or(STALL_TIMEOUT_SECONDS);
        Timeouts { first_token: Duration::from_secs_f64(first_token), stall: Duration::from_secs_f64(stall) }
    }
}
