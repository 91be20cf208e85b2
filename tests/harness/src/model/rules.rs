//! What hosted APIs refuse with a 400, and the signatures by which they notice edited history.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Map, Value, json};

use super::request::{Entry, Request, list};
use super::{Protocol, Reply};

/// Gives the reason for which any hosted API of its protocol would refuse `request`.
pub(super) fn check(request: &Request) -> Result<(), String> {
    require(request.body.is_object(), "the body is not a JSON object")?;
    require(!request.model().is_empty(), "`model` is required")?;
    require(request.body["stream"] == true || request.protocol == Protocol::Gemini, "this server only streams")?;
    require(!request.entries.is_empty(), "the conversation is empty")?;
    let mut names = HashSet::new();
    for name in request.tools() {
        require(is_word(name) && names.insert(name), &format!("the tool name {name:?} is invalid or repeated"))?;
    }
    schemas(request)?;
    pairing(request)?;
    match request.protocol {
        Protocol::Chat => chat(request),
        Protocol::Messages => messages(request).and_then(|()| signatures(request)),
        Protocol::Responses => signatures(request),
        Protocol::Gemini => Ok(()),
    }
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

/// Checks that each tool's schema describes one object, as Anthropic and OpenAI demand.
fn schemas(request: &Request) -> Result<(), String> {
    for tool in list(&request.body["tools"]) {
        let places = [&tool["input_schema"], &tool["parameters"], &tool["function"]["parameters"]];
        let Some(schema) = places.into_iter().find(|schema| !schema.is_null()) else { continue };
        require(schema["type"] == "object", "a tool's schema must have the type `object`")?;
        let is_union = ["oneOf", "anyOf", "allOf"].iter().any(|keyword| schema.get(keyword).is_some());
        require(!is_union, "a tool's schema does not support oneOf, allOf, or anyOf at the top level")?;
    }
    Ok(())
}

/// Whether `text` may be the name of a tool, or the id of a call.
fn is_word(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// Checks that every call is answered once, before anything else is said.
fn pairing(request: &Request) -> Result<(), String> {
    let mut open: Vec<&str> = Vec::new();
    let mut seen = HashSet::new();
    let mut answering = false;
    for entry in &request.entries {
        let moves_on = matches!(entry, Entry::User(_)) || (answering && entry.is_models());
        if moves_on && !open.is_empty() {
            break;
        }
        answering = matches!(entry, Entry::Result(_));
        match entry {
            Entry::Call { id, name, arguments } => {
                let is_object = serde_json::from_str::<Map<String, Value>>(arguments).is_ok();
                require(is_object && is_word(name), &format!("the call {id} has a bad name or arguments"))?;
                let is_fresh = is_word(id) && seen.insert(id);
                require(is_fresh || request.protocol == Protocol::Chat, &format!("the id {id:?} is bad or repeated"))?;
                open.push(id);
            }
            Entry::Result(result) => {
                let position = open.iter().position(|id| *id == result.call_id);
                open.remove(position.ok_or_else(|| format!("the result for {} follows no call", result.call_id))?);
            }
            Entry::User(_) | Entry::Assistant(_) | Entry::Reasoning { .. } => {}
        }
    }
    require(open.is_empty(), &format!("the calls {open:?} have no result"))
}

fn chat(request: &Request) -> Result<(), String> {
    require(request.body["tools"] != json!([]), "`tools` may not be empty")?;
    let is_hollow = |message: &Value| message["content"].is_null() && list(&message["tool_calls"]).is_empty();
    require(!list(&request.body["messages"]).iter().any(is_hollow), "a message has neither content nor calls")
}

fn messages(request: &Request) -> Result<(), String> {
    let version = request.header("anthropic-version").ok_or("`anthropic-version` is required")?;
    require(version < "2026-10-21" || request.body["temperature"].is_null(), "this version takes no temperature")?;
    require(request.body["max_tokens"].is_u64(), "`max_tokens` is required")?;
    let budget = request.body["thinking"]["budget_tokens"].as_u64();
    require(budget < request.body["max_tokens"].as_u64(), "`max_tokens` must be greater than `budget_tokens`")?;
    let is_blank =
        |entry: &Entry| matches!(entry, Entry::User(text) | Entry::Assistant(text) if text.trim().is_empty());
    require(!request.entries.iter().any(is_blank), "text blocks must not be blank")?;
    require(!request.entries.last().is_some_and(Entry::is_models), "the conversation must end with a user message")
}

/// Checks that reasoning comes back unchanged, to its own model, and in Messages after an unchanged past.
fn signatures(request: &Request) -> Result<(), String> {
    let may_drop = request.header("anthropic-beta").is_some_and(|betas| betas.contains("thinking-binding-controls"))
        && request.body["thinking"]["block_binding"]["prefix_mismatch_behavior"] == "drop_block";
    let mut prefix = prefix(request);
    for (position, entry) in request.entries.iter().enumerate() {
        if let Entry::Reasoning { text, signature } = entry {
            let mut pieces = signature.split('.');
            let seal = pieces.next().unwrap_or_default();
            let binding = pieces.next().unwrap_or_default();
            require(seal == self::seal(request, text), "a reasoning block was altered, or is another model's")?;
            let is_followed = request.entries.get(position + 1).is_some_and(Entry::is_models);
            require(is_followed, "a reasoning block lacks its following item")?;
            let is_bound = may_drop || request.protocol != Protocol::Messages || binding == hex(&prefix);
            require(is_bound, "The block is bound to a different conversation")?;
        }
        entry.hash(&mut prefix);
    }
    Ok(())
}

/// Signs reasoning that answers `request`: the text and its model, all that came before it, and the
/// request's number.
pub(super) fn sign(request: &Request, text: &str) -> String {
    let mut prefix = prefix(request);
    for entry in &request.entries {
        entry.hash(&mut prefix);
    }
    format!("{}.{}.{}", seal(request, text), hex(&prefix), request.number)
}

/// Gives the number of the request that [`sign`] made this signature for.
pub(super) fn signed_for(signature: &str) -> Option<usize> {
    signature.split('.').nth(2)?.parse().ok()
}

/// Hashes reasoning together with the model that wrote it.
fn seal(request: &Request, text: &str) -> String {
    let mut hasher = DefaultHasher::new();
    (request.protocol.model(), request.model(), text).hash(&mut hasher);
    hex(&hasher)
}

/// Hashes what precedes the conversation: the system prompt and the tools.
fn prefix(request: &Request) -> DefaultHasher {
    let mut hasher = DefaultHasher::new();
    (request.system(), &request.body["tools"]).hash(&mut hasher);
    hasher
}

fn hex(hasher: &DefaultHasher) -> String {
    format!("{:016x}", hasher.finish())
}

/// Gives a context overflow, as each protocol's best-known server words it.
pub(super) fn overflow(request: &Request, limit: usize) -> Reply {
    let tokens = request.tokens();
    match request.protocol {
        Protocol::Chat => Reply::refusal(400, &format!("This model's maximum context length is {limit} tokens.")),
        Protocol::Messages => Reply::refusal(400, &format!("prompt is too long: {tokens} tokens > {limit} maximum")),
        Protocol::Gemini => {
            Reply::refusal(400, &format!("The input token count ({tokens}) exceeds the maximum ({limit})."))
        }
        Protocol::Responses => Reply::error(
            400,
            json!({"error": {"code": "context_length_exceeded", "message": "Your input is too large."}}),
        ),
    }
}
