//! The three protocols. Each turns a conversation into a request, and events into a [`Draft`].
//! Unknown events, fields and values are ignored.

mod body;
mod chat;
mod history;
pub(crate) mod messages;
mod responses;

use grinta_engine::conversation::{Message, ModelFailure, ToolSpec, Usage};
use serde_json::Value;

pub(crate) use self::body::Body;
use crate::Effort;
use crate::draft::{Draft, Extra};
use crate::stream::OnDelta;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    Chat,
    Messages,
    Responses,
}

/// The model that a request is for, and its settings.
pub(crate) struct Target {
    /// `PROVIDER/NAME`.
    pub name: String,
    pub provider: &'static str,
    /// The name that the server knows.
    pub id: String,
    pub context_tokens: u64,
    pub max_output_tokens: Option<u64>,
    pub temperature: Option<f64>,
    pub effort: Option<Effort>,
}

#[derive(Clone, Copy)]
pub(crate) struct Prompt<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub messages: &'a [Message],
    /// Ask Anthropic to drop thinking blocks whose signatures no longer hold.
    pub unbound: bool,
}

pub(crate) trait Decoder {
    /// Adds an event to the draft, and says whether it was the last.
    fn event(&mut self, event: &Value, draft: &mut Draft, on_delta: OnDelta) -> Result<bool, ModelFailure>;

    /// Whether `data: [DONE]` completes the reply.
    fn accepts_done(&self, _draft: &Draft) -> bool {
        false
    }

    /// Whether the reply is complete should the body end here.
    fn may_end(&self) -> bool {
        false
    }
}

impl Protocol {
    /// What follows the base URL.
    pub fn route(self) -> &'static str {
        match self {
            Self::Chat => "/chat/completions",
            Self::Messages => "/v1/messages",
            Self::Responses => "/responses",
        }
    }

    /// All of a request but its conversation.
    fn envelope(self, target: &Target, prompt: Prompt) -> Value {
        let mut request = match self {
            Self::Chat => chat::envelope(target, prompt),
            Self::Messages => messages::envelope(target, prompt),
            Self::Responses => responses::envelope(target, prompt),
        };
        if let Some(temperature) = target.temperature {
            request["temperature"] = temperature.into();
        }
        request
    }

    pub fn decoder(self) -> Box<dyn Decoder + Send> {
        match self {
            Self::Chat => Box::<chat::Chunks>::default(),
            Self::Messages => Box::<messages::Events>::default(),
            Self::Responses => Box::<responses::Events>::default(),
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Those of the named fields that are there.
fn pick(value: &Value, names: &[&str]) -> Extra {
    let present = names.iter().filter(|&&name| !value[name].is_null());
    present.map(|&name| (name.to_owned(), value[name].clone())).collect()
}

fn with(mut object: Value, extra: Extra) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.extend(extra);
    }
    object
}

fn append(field: &mut Value, more: &str) {
    match field {
        Value::String(text) => text.push_str(more),
        _ => *field = more.into(),
    }
}

/// OpenAI counts cached tokens within the input; [`Usage`] keeps them apart.
fn openai_usage(input: &Value, details: &Value, output: &Value) -> Usage {
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let cache_read = count(&details["cached_tokens"]);
    let cache_write = count(&details["cache_write_tokens"]);
    let input = count(input).saturating_sub(cache_read).saturating_sub(cache_write);
    Usage { input, cache_read, cache_write, output: count(output) }
}
