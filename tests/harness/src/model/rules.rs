//! What hosted APIs refuse with a 400, and the signatures by which they notice edited history.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Map, Value, json};

use super::request::{Entry, Request, list};
use super::{Protocol, Reply};

pub(super) fn check(request: &Request) -> Result<(), String> {
    require(request.body.is_object(), "the body is not a JSON object")?;
    require(!request.model().is_empty(), "`model` is required")?;
    require(request.body["stream"] == true, "this server only streams")?;
    require(!request.entries.is_empty(), "the conversation is empty")?;
    let mut names = HashSet::new();
    for name in request.tools() {
        require(is_word(name) && names.insert(name), &format!("the tool name {name:?} is invalid or repeated"))?;
    }
    pairing(request)?;
    match request.protocol {
        Protocol::Chat => chat(request),
        Protocol::Messages => messages(request).and_then(|()| signatures(request)),
        Protocol::Responses => signatures(request),
    }
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

fn is_word(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// Every call is answered once, before anything else is said.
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
    let is_blank =
        |entry: &Entry| matches!(entry, Entry::User(text) | Entry::Assistant(text) if text.trim().is_empty());
    require(!request.entries.iter().any(is_blank), "text blocks must not be blank")?;
    require(!request.entries.last().is_some_and(Entry::is_models), "the conversation must end with a user message")
}

fn signatures(request: &Request) -> Result<(), String> {
    let may_drop = request.header("anthropic-beta").is_some_and(|betas| betas.contains("thinking-binding-controls"))
        && request.body["thinking"]["block_binding"]["prefix_mismatch_behavior"] == "drop_block";
    let mut prefix = prefix(request);
    for (position, entry) in request.entries.iter().enumerate() {
        if let Entry::Reasoning { text, signature } = entry {
            let (seal, binding) = signature.split_once('.').unwrap_or_default();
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

/// Signs reasoning that answers `request`: the text and its model, then all that came before it.
pub(super) fn sign(request: &Request, text: &str) -> String {
    let mut prefix = prefix(request);
    request.entries.iter().for_each(|entry| entry.hash(&mut prefix));
    format!("{}.{}", seal(request, text), hex(&prefix))
}

fn seal(request: &Request, text: &str) -> String {
    let mut hasher = DefaultHasher::new();
    (request.protocol.model(), request.model(), text).hash(&mut hasher);
    hex(&hasher)
}

fn prefix(request: &Request) -> DefaultHasher {
    let mut hasher = DefaultHasher::new();
    (request.system(), &request.body["tools"]).hash(&mut hasher);
    hasher
}

fn hex(hasher: &DefaultHasher) -> String {
    format!("{:016x}", hasher.finish())
}

/// A context overflow, as each protocol's best-known server words it.
pub(super) fn overflow(request: &Request, limit: usize) -> Reply {
    let tokens = request.tokens();
    match request.protocol {
        Protocol::Chat => Reply::refusal(400, &format!("This model's maximum context length is {limit} tokens.")),
        Protocol::Messages => Reply::refusal(400, &format!("prompt is too long: {tokens} tokens > {limit} maximum")),
        Protocol::Responses => Reply::error(
            400,
            json!({"error": {"code": "context_length_exceeded", "message": "Your input is too large."}}),
        ),
    }
}
