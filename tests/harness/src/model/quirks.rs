//! The ways in which particular providers are stricter than the protocols, each in that provider's own words.

use serde_json::{Value, json};

use super::request::{Entry, Request, list};
use super::{Protocol, Reply, rules};

/// A provider's habit that [`ModelServer::imitate`](super::ModelServer::imitate) takes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    /// Mistral's chat template answers 500 unless user messages and answers take turns, and unless
    /// each call's id has nine letters or digits.
    AlternatingRoles,
    /// DeepSeek and Kimi refuse an assistant message with no `reasoning_content`. Only Chat has that field.
    ReasoningContent,
    /// OpenAI refuses a tool whose schema has an array with no `items`.
    ArrayItems,
    /// Gemini refuses a tool whose schema uses more than the basic keywords.
    PlainSchemas,
    /// The server no longer accepts the reasoning that it has given so far, as after a change of key or region.
    StaleReasoning,
    /// A strict gateway refuses a request that has a field of this name anywhere.
    UnknownField(&'static str),
    /// Ollama keeps only this many tokens of a prompt, and shows it only in the count that it reports.
    SilentWindow(usize),
    /// A template with no place for tools leaves them out, which shows only in the count that is reported.
    DropsTools,
}

/// The quirks that a server has taken on.
#[derive(Default)]
pub(super) struct Quirks {
    active: Vec<Quirk>,
    /// Under [`Quirk::StaleReasoning`], the reasoning that answered an earlier request than this is refused.
    first_fresh_request: usize,
}

impl Quirks {
    /// Takes on `quirk` from the request with the number `next_request`.
    pub fn add(&mut self, quirk: Quirk, next_request: usize) {
        if quirk == Quirk::StaleReasoning {
            self.first_fresh_request = next_request;
        }
        self.active.push(quirk);
    }

    /// Gives the error with which the first quirk that objects to `request` answers it.
    pub fn refusal(&self, request: &Request) -> Option<Reply> {
        self.active.iter().find_map(|quirk| match quirk {
            Quirk::AlternatingRoles => alternation(request),
            Quirk::ReasoningContent => reasoning_content(request),
            Quirk::ArrayItems => array_items(request),
            Quirk::PlainSchemas => plain_schemas(request),
            Quirk::StaleReasoning => stale_reasoning(request, self.first_fresh_request),
            Quirk::UnknownField(name) => unknown_field(request, name),
            Quirk::SilentWindow(_) | Quirk::DropsTools => None,
        })
    }

    /// Counts the tokens of `request` that the model gets to see.
    pub fn seen_tokens(&self, request: &Request) -> usize {
        let mut tokens = request.tokens();
        for quirk in &self.active {
            match quirk {
                Quirk::SilentWindow(window) => tokens = tokens.min(*window),
                Quirk::DropsTools => tokens = tokens.saturating_sub(request.body["tools"].to_string().len() / 4),
                _ => {}
            }
        }
        tokens
    }
}

fn alternation(request: &Request) -> Option<Reply> {
    let mut is_users_turn = true;
    for (position, entry) in request.entries.iter().enumerate() {
        let has_calls = matches!(request.entries.get(position + 1), Some(Entry::Call { .. }));
        let is_user = match entry {
            Entry::User(_) => true,
            Entry::Assistant(_) if !has_calls => false,
            Entry::Call { id, .. } if id.len() != 9 || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
                return Some(Reply::refusal(500, "Tool call IDs should be alphanumeric strings with length 9!"));
            }
            _ => continue,
        };
        if is_user != is_users_turn {
            let words = "After the optional system message, conversation roles must alternate user/assistant/...";
            return Some(Reply::refusal(500, words));
        }
        is_users_turn = !is_users_turn;
    }
    None
}

fn reasoning_content(request: &Request) -> Option<Reply> {
    let lacks_it = |message: &Value| {
        message["role"] == "assistant" && message["reasoning_content"].as_str().is_none_or(str::is_empty)
    };
    let is_refused = request.protocol == Protocol::Chat && list(&request.body["messages"]).iter().any(lacks_it);
    let words = "The `reasoning_content` in the thinking mode must be passed back to the API.";
    is_refused.then(|| Reply::refusal(400, words))
}

fn array_items(request: &Request) -> Option<Reply> {
    let lacks_items = |schema: &Value| schema["type"] == "array" && schema["items"].is_null();
    let words = "Invalid schema for function: array schema missing items.";
    any_object(&request.body["tools"], &lacks_items).then(|| Reply::refusal(400, words))
}

fn plain_schemas(request: &Request) -> Option<Reply> {
    let keywords = ["$ref", "$defs", "$schema", "anyOf", "oneOf", "allOf", "const", "additionalProperties"];
    let is_used = |keyword: &&str| any_object(&request.body["tools"], &|schema| schema.get(keyword).is_some());
    let keyword = keywords.into_iter().find(is_used)?;
    let words = format!("Unknown name \"{keyword}\" at 'tools[0].function_declarations[0].parameters'");
    Some(Reply::error(400, json!([{"error": {"code": 400, "message": words, "status": "INVALID_ARGUMENT"}}])))
}

fn stale_reasoning(request: &Request, first_fresh_request: usize) -> Option<Reply> {
    let is_stale = |entry: &Entry| match entry {
        // Chat has no signatures, so all of its reasoning is refused.
        Entry::Reasoning { signature, .. } => rules::signed_for(signature) < Some(first_fresh_request),
        _ => false,
    };
    request.entries.iter().any(is_stale).then(|| match request.protocol {
        Protocol::Chat => Reply::refusal(400, "property 'reasoning_content' is unsupported"),
        Protocol::Messages => Reply::refusal(400, "messages.1.content.0: Invalid `signature` in `thinking` block"),
        Protocol::Gemini => Reply::refusal(400, "Corrupted thought signature."),
        Protocol::Responses => {
            let message = "The encrypted content could not be verified.";
            let error =
                json!({"type": "invalid_request_error", "code": "invalid_encrypted_content", "message": message});
            Reply::error(400, json!({"error": error}))
        }
    })
}

fn unknown_field(request: &Request, name: &str) -> Option<Reply> {
    let is_used = any_object(&request.body, &|object| object.get(name).is_some());
    is_used.then(|| Reply::refusal(400, &format!("{name}: Extra inputs are not permitted")))
}

/// Whether `test` holds for an object at any depth of `value`.
fn any_object(value: &Value, test: &dyn Fn(&Value) -> bool) -> bool {
    match value {
        Value::Object(fields) => test(value) || fields.values().any(|field| any_object(field, test)),
        Value::Array(items) => items.iter().any(|item| any_object(item, test)),
        _ => false,
    }
}
