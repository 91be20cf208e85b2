//! What is said between a session and its model, in no provider's dialect.
//!
//! Invariant: these types are stored in journals, so a new field needs a default.

use std::ops::AddAssign;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::picture::Picture;

/// What Grinta says to the model in the user's place starts with this.
pub const OWN_WORDS: &str = "[Grinta] ";

/// One entry of a prompt window. Each call of an `Assistant` entry is followed by its `ToolResult`,
/// in the order of the calls and before any other entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// The user said this, or Grinta did in the user's place.
    User(Arc<str>),
    /// The user said this, and attached pictures.
    UserWithPictures {
        /// What the user said.
        text: Arc<str>,
        /// The pictures, of which there is at least one.
        pictures: Vec<Picture>,
    },
    /// The model said this.
    Assistant(Arc<Reply>),
    /// A call ended with this result.
    ToolResult {
        /// The [`ToolCall::id`] of the call.
        call_id: String,
        /// The call's output.
        text: Arc<str>,
        /// Whether the call did anything other than succeed.
        is_error: bool,
        /// The pictures that the call gave.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pictures: Vec<Picture>,
    },
}

impl Message {
    /// Makes a user's message, which may have no pictures.
    pub fn user(text: Arc<str>, pictures: Vec<Picture>) -> Self {
        if pictures.is_empty() { Self::User(text) } else { Self::UserWithPictures { text, pictures } }
    }

    /// Returns the text of a message in the user's role.
    pub fn user_text(&self) -> Option<&Arc<str>> {
        match self {
            Self::User(text) | Self::UserWithPictures { text, .. } => Some(text),
            Self::Assistant(_) | Self::ToolResult { .. } => None,
        }
    }

    /// Returns the message's pictures, withheld or not.
    pub fn pictures(&self) -> &[Picture] {
        match self {
            Self::UserWithPictures { pictures, .. } | Self::ToolResult { pictures, .. } => pictures,
            Self::User(_) | Self::Assistant(_) => &[],
        }
    }

    pub(crate) fn pictures_mut(&mut self) -> &mut [Picture] {
        match self {
            Self::UserWithPictures { pictures, .. } | Self::ToolResult { pictures, .. } => pictures,
            Self::User(_) | Self::Assistant(_) => &mut [],
        }
    }

    /// Returns roughly how many tokens the message's pictures take in a request.
    pub fn picture_tokens(&self) -> usize {
        self.pictures().iter().filter(|picture| !picture.is_withheld).map(Picture::tokens).sum()
    }
}

/// One answer from a model, read to its end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// What the model said to the user.
    pub text: String,
    /// The model's reasoning, for display. What the provider needs back is in `raw`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    /// The calls that the model asked for, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// How the reply ended.
    pub stop: StopReason,
    /// The server's own words for an ending that is not a good one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stop_detail: String,
    /// Whether the text holds something that looks like a call, and was not taken for one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_hold_call: bool,
    /// The parts that the provider wants back unchanged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw: Option<RawBlocks>,
    /// The tokens of the request and of this reply.
    pub usage: Usage,
    /// What the request cost, in millionths of a US dollar. It is `None` where the model's price is unknown.
    pub cost_micros: Option<u64>,
    /// Whether a third-party agent has yet to state what this reply cost. It does so with a later one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cost_follows: bool,
    /// The window that the session is to work in from now on, if the server has told its size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_limit: Option<u64>,
}

/// A call as the model wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The provider's id for the call. It is never empty, and is unique within its reply.
    pub id: String,
    /// The name of the tool.
    pub name: String,
    /// The arguments as the model wrote them, which is not always JSON.
    pub arguments: String,
}

/// How a reply ended. Only [`StopReason::Complete`] can finish a turn.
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
    /// The model or the provider's filter refused to go on.
    Refused,
    /// The model tried to make a call, but wrote it as text or in a form that could not be read.
    Malformed,
    /// The server gave a reason that is not known to be a good one.
    Unknown,
}

/// The parts of a reply that its provider wants back byte for byte, such as signed reasoning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RawBlocks {
    /// The `PROVIDER/NAME` of the model that wrote them. Any other model is not sent them.
    pub model: String,
    /// The blocks as JSON, held as text so that nothing reorders or reformats it.
    pub json: String,
    /// Whether they stay valid when earlier messages change, and so are kept through a compaction.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub portable: bool,
}

/// The tokens of one request, or a sum of them. The four counts do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// The prompt's tokens that were neither read from the cache nor written to it.
    pub input: u64,
    /// The prompt's tokens that were read from the cache.
    pub cache_read: u64,
    /// The prompt's tokens that were written to the cache.
    pub cache_write: u64,
    /// The reply's tokens, reasoning included.
    pub output: u64,
}

impl Usage {
    /// Returns the tokens of the whole prompt, cached or not.
    pub fn prompt_tokens(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    /// Returns how much of the context window the request and its reply fill.
    pub fn total(&self) -> u64 {
        self.prompt_tokens().saturating_add(self.output)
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
    /// The name that the model calls it by.
    pub name: String,
    /// What the model is told that it does.
    pub description: String,
    /// The JSON Schema of its arguments, of type `object`.
    pub parameters: serde_json::Value,
}

/// Why a request gave no reply. Whatever it streamed first is discarded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelFailure {
    /// What can be done about it.
    pub class: FailureClass,
    /// One line that names the cause.
    pub message: String,
    /// The next step, where a person has to take one.
    pub hint: Option<String>,
    /// How long the server asked us to wait.
    pub retry_after_ms: Option<u64>,
    /// The HTTP status that the server answered with, if it answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The tokens that the attempt used before it failed.
    #[serde(default)]
    pub usage: Usage,
    /// What those tokens cost, in millionths of a US dollar. It is `None` where the price is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_micros: Option<u64>,
    /// The size of the model's window, if the failure shows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_limit: Option<u64>,
    /// The repair that the server's words point to, which is then tried first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repair: Option<Repair>,
    /// Whether something other than a model's API answered, such as a sign-in page. The address is then wrong, unless
    /// the model has answered there before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_from_elsewhere: bool,
}

impl ModelFailure {
    /// Makes a failure that cost nothing and has no hint.
    pub fn new(class: FailureClass, message: impl Into<String>) -> Self {
        Self { class, message: message.into(), cost_micros: Some(0), ..Self::default() }
    }
}

/// What can be done about a failed request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureClass {
    /// No connection could be made. It is tried again, but only briefly if the model has never answered.
    Unreachable,
    /// The stream broke or stalled, or the server is overloaded or down. It is tried again.
    Transient,
    /// The server asks for fewer requests. It is tried again after the wait that the server names.
    RateLimited,
    /// The prompt does not fit. It is tried again after a compaction.
    Overflow,
    /// The server objects to something in the request's body. It is tried again only with repairs.
    Rejected,
    /// Trying again cannot help, as with a wrong key, an unknown model or spent quota.
    #[default]
    Final,
}

/// One way to write the same conversation more plainly, for a server that refuses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Repair {
    /// Replies are sent without their [`RawBlocks`].
    WithoutReasoning,
    /// Messages are joined or filled in, so that the user and the assistant strictly take turns.
    AlternatingRoles,
    /// The tools' schemas are cut down to the keywords that every server knows.
    PlainSchemas,
    /// A note stands in for each picture but the newest. If that helps, those pictures are withheld, and later ones are not.
    NewestPictureOnly,
    /// A note stands in for each picture. If that helps, those pictures are withheld, and later ones are not.
    WithoutPictures,
}

/// What a request that did not end has used. What its server had not yet counted is estimated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Charge {
    /// The tokens that it used.
    pub usage: Usage,
    /// What they cost in millionths of a US dollar, or `None` if the price is unknown.
    pub cost_micros: Option<u64>,
}
