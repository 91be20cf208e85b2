//! What is said between a session and its model, in no provider's dialect.

use std::ops::AddAssign;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Marks what Grinta says in the user's place.
pub(crate) const OWN_WORDS: &str = "[Grinta] ";

/// One entry of a prompt window. Each call of an `Assistant` entry is followed by its `ToolResult`,
/// in the order of the calls and before any other entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    User(Arc<str>),
    Assistant(Arc<Reply>),
    ToolResult { call_id: String, text: Arc<str>, is_error: bool },
}

/// One complete answer from a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub text: String,
    /// For display. What the provider needs back is in `raw`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    pub stop: StopReason,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw: Option<RawBlocks>,
    pub usage: Usage,
    /// In millionths of a US dollar. `None` where the model's price is unknown.
    pub cost_micros: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Never empty, and unique within its reply.
    pub id: String,
    pub name: String,
    /// As the model wrote them, so not always JSON.
    pub arguments: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    /// The model said all that it meant to, with or without calls.
    #[default]
    Complete,
    /// The token limit cut the reply. It holds no call that was cut.
    Truncated,
    /// The provider paused a long reply, and wants the conversation sent again as it is.
    Paused,
    Refused,
}

/// The parts of a reply that its provider wants back byte for byte, such as signed reasoning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RawBlocks {
    /// `PROVIDER/NAME` of the model that wrote them. Any other model is not sent them.
    pub model: String,
    /// JSON, held as text so that nothing reorders or reformats it.
    pub json: String,
}

/// Tokens of one request, or a sum of them. The four counts do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Usage {
    /// How much of the context window the request and its reply fill.
    pub fn total(&self) -> u64 {
        [self.cache_read, self.cache_write, self.output].into_iter().fold(self.input, u64::saturating_add)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.output = self.output.saturating_add(other.output);
    }
}

/// A tool as it is offered to a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema of type `object`.
    pub parameters: serde_json::Value,
}

/// Why a request gave no reply. Whatever it streamed first is discarded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelFailure {
    pub class: FailureClass,
    /// One line that names the cause.
    pub message: String,
    /// The next step, where a person has to take one.
    pub hint: Option<String>,
    /// How long the server asked us to wait.
    pub retry_after_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureClass {
    /// No connection could be made. Tried again, but only briefly if the model has never answered.
    Unreachable,
    /// A broken or stalled stream, or a server fault. Tried again.
    Transient,
    RateLimited,
    /// The prompt does not fit. Tried again after compaction.
    Overflow,
    /// A wrong key, spent quota, a refused request: trying again cannot help.
    Final,
}
