//! OpenAI Chat Completions, and the ways in which compatible servers depart from it.

use std::collections::HashMap;

use grinta_engine::conversation::{FailureClass, Message, ModelFailure, Reply, StopReason};
use serde_json::{Value, json};

use super::body::Items;
use super::{Decoder, Prompt, Target, append, history, list, openai_usage, pick, text, with};
use crate::draft::{self, Block, Draft, Extra, is_whole};
use crate::failure::failure;
use crate::stream::OnDelta;

pub(super) fn envelope(target: &Target, prompt: Prompt) -> Value {
    let mut request = json!({"model": target.id, "stream": true, "stream_options": {"include_usage": true}});
    if !prompt.tools.is_empty() {
        let tools = prompt.tools.iter().map(|tool| json!({"type": "function", "function": tool}));
        request["tools"] = tools.collect();
    }
    // OpenAI has renamed this field, but some compatible servers read only the old name.
    if let Some(tokens) = target.max_output_tokens {
        request["max_tokens"] = tokens.into();
    }
    match (target.effort, target.provider) {
        (Some(effort), "openrouter") => request["reasoning"] = json!({"effort": effort}),
        (Some(effort), _) => request["reasoning_effort"] = json!(effort),
        (None, _) => {}
    }
    if target.provider == "openrouter" && target.id.starts_with("anthropic/") {
        request["cache_control"] = json!({"type": "ephemeral"});
    }
    request
}

pub(super) fn add_system(system: &str, items: &mut Items) {
    if !system.is_empty() {
        items.push(&json!({"role": "system", "content": system}));
    }
}

pub(super) fn add(target: &Target, message: &Message, items: &mut Items) {
    let item = match message {
        Message::User(text) => Some(json!({"role": "user", "content": text})),
        Message::Assistant(reply) => assistant(target, reply),
        Message::ToolResult { call_id, text, .. } => {
            Some(json!({"role": "tool", "tool_call_id": call_id, "content": text}))
        }
    };
    item.iter().for_each(|item| items.push(item));
}

/// `None` for an empty reply, which servers refuse.
fn assistant(target: &Target, reply: &Reply) -> Option<Value> {
    let mut message = json!({"role": "assistant", "content": null});
    let mut calls = Vec::new();
    for block in draft::blocks(reply, &target.name) {
        match block {
            Block::Exact(Value::Object(fields)) => message = with(message, fields),
            Block::Exact(_) => {}
            Block::Text(text, _) => append(&mut message["content"], &text),
            Block::Call(call, extra) => {
                let function = json!({"name": history::name(&call), "arguments": history::arguments(&call)});
                let call = json!({"id": call.id, "type": "function", "function": function});
                calls.push(with(call, extra));
            }
        }
    }
    let Some(first) = calls.first_mut() else {
        return message["content"].is_string().then_some(message);
    };
    // These two refuse calls that come without their own reasoning, as another model's do.
    if target.provider == "gemini" && first.get("extra_content").is_none() {
        first["extra_content"] = json!({"google": {"thought_signature": "skip_thought_signature_validator"}});
    }
    if target.provider == "deepseek" {
        append(&mut message["reasoning_content"], "");
    }
    message["tool_calls"] = calls.into();
    Some(message)
}

#[derive(Default)]
pub(super) struct Chunks {
    /// The block of the latest call with each `index`, and with each `id`.
    by_index: HashMap<u64, usize>,
    by_id: HashMap<String, usize>,
    latest_call: Option<usize>,
    finished: bool,
}

/// The message's own exact fields come first, then its text, then the calls.
const FIELDS: usize = 0;
const TEXT: usize = 1;

impl Decoder for Chunks {
    fn event(&mut self, event: &Value, draft: &mut Draft, on_delta: OnDelta) -> Result<bool, ModelFailure> {
        if draft.blocks.is_empty() {
            draft.blocks = vec![Block::Exact(Value::Null), Block::Text(String::new(), Extra::new())];
        }
        let choice = &event["choices"][0];
        let delta = &choice["delta"];
        reasoning(delta, draft, on_delta);
        for piece in [text(&delta["content"]), text(&delta["refusal"])] {
            draft.show_text(piece, on_delta);
            if let Block::Text(text, _) = &mut draft.blocks[TEXT] {
                text.push_str(piece);
            }
        }
        for fragment in list(&delta["tool_calls"]) {
            self.call_fragment(fragment, draft);
        }
        usage(&event["usage"], draft);
        let reason = text(&choice["finish_reason"]);
        self.finished |= !reason.is_empty();
        match reason {
            "length" => draft.stop = StopReason::Truncated,
            "content_filter" => draft.stop = StopReason::Refused,
            "error" | "insufficient_system_resource" => {
                let message = format!("the model's reply failed: it ended with `{reason}`");
                return Err(failure(FailureClass::Transient, &message));
            }
            _ => {}
        }
        Ok(false)
    }

    /// A gateway may close a broken stream politely, with no reason and half a call.
    fn accepts_done(&self, draft: &Draft) -> bool {
        let is_cut = |block: &Block| matches!(block, Block::Call(call, _) if !is_whole(call));
        self.finished || !draft.blocks.iter().any(is_cut)
    }

    fn may_end(&self) -> bool {
        self.finished
    }
}

impl Chunks {
    fn call_fragment(&mut self, fragment: &Value, draft: &mut Draft) {
        let (index, id) = (fragment["index"].as_u64(), text(&fragment["id"]));
        let name = text(&fragment["function"]["name"]);
        let arguments = match &fragment["function"]["arguments"] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            object => object.to_string(),
        };
        let position = self
            .continued(index, id, name, &arguments, draft)
            .unwrap_or_else(|| draft.push(Block::call("", "", "", Extra::new())));
        self.latest_call = Some(position);
        self.by_index.extend(index.map(|index| (index, position)));
        let signature = pick(fragment, &["extra_content"]);
        draft.count(&arguments);
        signature.values().for_each(|value| draft.count(&value.to_string()));
        let Block::Call(call, extra) = &mut draft.blocks[position] else { return };
        call.arguments.push_str(&arguments);
        extra.extend(signature);
        let before = call.id.len() + call.name.len();
        if call.id.is_empty() && !id.is_empty() {
            call.id = id.to_owned();
            self.by_id.insert(id.to_owned(), position);
        }
        if call.name.is_empty() {
            call.name = name.to_owned();
        }
        if call.id.len() + call.name.len() > before {
            draft.count(id);
            draft.count(name);
        }
    }

    /// The call that a fragment goes on with. Servers leave out the index, or always say 0, or
    /// leave out the id, or repeat it and the name in every fragment.
    fn continued(&self, index: Option<u64>, id: &str, name: &str, arguments: &str, draft: &Draft) -> Option<usize> {
        let position = match index {
            Some(index) => *self.by_index.get(&index)?,
            None => self.by_id.get(id).copied().or(self.latest_call)?,
        };
        let Block::Call(call, _) = &draft.blocks[position] else { return None };
        let named_again = !name.is_empty() && !call.name.is_empty();
        if !id.is_empty() && !call.id.is_empty() && id != call.id {
            // A fresh id on a nameless fragment starts nothing: a call needs a name.
            return self.by_id.get(id).copied().or((!named_again).then_some(position));
        }
        let starts_anew = named_again
            && (name != call.name
                || ((id.is_empty() || arguments.trim_start().starts_with('{'))
                    && call.arguments.trim_end().ends_with('}')
                    && is_whole(call)));
        (!starts_anew).then_some(position)
    }
}

fn reasoning(delta: &Value, draft: &mut Draft, on_delta: OnDelta) {
    let content = text(&delta["reasoning_content"]);
    let shown = if content.is_empty() { text(&delta["reasoning"]) } else { content };
    draft.show_reasoning(shown, on_delta);
    let details = list(&delta["reasoning_details"]);
    details.iter().for_each(|detail| draft.count(&detail.to_string()));
    let Block::Exact(fields) = &mut draft.blocks[FIELDS] else { return };
    if !content.is_empty() {
        append(&mut fields["reasoning_content"], content);
    }
    for detail in details {
        match &mut fields["reasoning_details"] {
            Value::Array(kept) => add_detail(kept, detail),
            absent => *absent = json!([detail]),
        }
    }
}

/// OpenRouter streams one block of reasoning as many details, and its signature in the last.
fn add_detail(kept: &mut Vec<Value>, detail: &Value) {
    let field = match text(&detail["type"]) {
        "reasoning.text" => "text",
        "reasoning.summary" => "summary",
        _ => return kept.push(detail.clone()),
    };
    let open = kept.last_mut().filter(|last| {
        ["type", "index"].iter().all(|key| last[key] == detail[key]) && text(&last["signature"]).is_empty()
    });
    let Some(last) = open else { return kept.push(detail.clone()) };
    append(&mut last[field], text(&detail[field]));
    if !text(&detail["signature"]).is_empty() {
        last["signature"] = detail["signature"].clone();
    }
}

fn usage(usage: &Value, draft: &mut Draft) {
    if usage.is_object() {
        let details = &usage["prompt_tokens_details"];
        draft.usage = openai_usage(&usage["prompt_tokens"], details, &usage["completion_tokens"]);
        // OpenRouter's, in dollars.
        draft.cost_micros = usage["cost"].as_f64().map(|dollars| (dollars * 1e6).round() as u64);
    }
}
