//! Anthropic Messages, with thinking and prompt caching.

use std::collections::HashMap;

use grinta_engine::conversation::{FailureClass, Message, ModelFailure, StopReason};
use serde_json::{Value, json};

use super::body::Items;
use super::history::{self, CallIds};
use super::{Decoder, Prompt, Target, append, text};
use crate::Effort;
use crate::draft::{self, Block, Draft, Extra};
use crate::failure::failure;
use crate::stream::OnDelta;

/// The API requires a limit. Unless one is configured it is this, or a fifth of a small window.
const MAX_OUTPUT_TOKENS: u64 = 64_000;
const MIN_THINKING_TOKENS: u64 = 1024;

pub(crate) fn headers(target: &Target, prompt: Prompt) -> Vec<(&'static str, &'static str)> {
    // The current version refuses any temperature.
    let version = if target.temperature.is_some() { "2023-06-01" } else { "2026-10-21" };
    let mut headers = vec![("anthropic-version", version)];
    if prompt.unbound {
        headers.push(("anthropic-beta", "thinking-binding-controls-2026-08-01"));
    }
    headers
}

pub(crate) fn is_binding_error(failure: &ModelFailure) -> bool {
    failure.message.contains("bound to a different conversation")
}

pub(super) fn envelope(target: &Target, prompt: Prompt) -> Value {
    let max_tokens = target.max_output_tokens.unwrap_or(MAX_OUTPUT_TOKENS.min(target.context_tokens / 5));
    // At the top level the cache mark follows the end of the conversation, and edits none of it.
    let cache = json!({"type": "ephemeral"});
    let mut request = json!({
        "model": target.id, "max_tokens": max_tokens, "stream": true, "cache_control": cache,
    });
    if !prompt.tools.is_empty() {
        let tools = prompt
            .tools
            .iter()
            .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}));
        request["tools"] = tools.collect();
    }
    if !prompt.system.is_empty() {
        // A mark of its own keeps the tools and the system prompt cached across a compaction.
        request["system"] = json!([{"type": "text", "text": prompt.system, "cache_control": cache}]);
    }
    thinking(target, prompt.unbound, max_tokens, &mut request);
    request
}

fn thinking(target: &Target, unbound: bool, max_tokens: u64, request: &mut Value) {
    let takes_budget = target.id.contains("-4-5");
    // Thinking rules out a temperature, and other servers of this protocol may not know it.
    let by_default = target.id.starts_with("claude-") && target.temperature.is_none();
    match target.effort {
        _ if unbound => {
            let binding = json!({"prefix_mismatch_behavior": "drop_block"});
            request["thinking"] = json!({"type": "adaptive", "display": "summarized", "block_binding": binding});
        }
        Some(Effort::None) => request["thinking"] = json!({"type": "disabled"}),
        Some(effort) if takes_budget => {
            let share = match effort {
                Effort::None | Effort::Minimal | Effort::Low => 16,
                Effort::Medium => 4,
                Effort::High | Effort::XHigh | Effort::Max => 2,
            };
            let budget = MIN_THINKING_TOKENS.max(max_tokens / share);
            request["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
        }
        None if takes_budget || !by_default => {}
        _ => request["thinking"] = json!({"type": "adaptive", "display": "summarized"}),
    }
    match target.effort {
        _ if takes_budget => {}
        None | Some(Effort::None) => {}
        Some(Effort::Minimal) => request["output_config"] = json!({"effort": Effort::Low}),
        Some(effort) => request["output_config"] = json!({"effort": effort}),
    }
}

/// Neighbours of one role are merged, since every result must be in the message after its call.
pub(super) fn add(target: &Target, message: &Message, items: &mut Items) {
    match message {
        Message::User(text) => {
            let text = if text.trim().is_empty() { "(empty)" } else { text };
            items.push_block("user", &json!({"type": "text", "text": text}));
        }
        Message::ToolResult { call_id, text, is_error } => {
            let text = if text.trim().is_empty() { "(no output)" } else { text };
            let id = items.ids.for_result(call_id);
            let result = json!({"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error});
            items.push_block("user", &result);
        }
        Message::Assistant(reply) => {
            for block in draft::blocks(reply, &target.name) {
                let block = encode(block, &mut items.ids);
                items.push_block("assistant", &block);
            }
        }
    }
}

fn encode(block: Block, ids: &mut CallIds) -> Value {
    match block {
        Block::Exact(block) => block,
        Block::Text(text, _) => json!({"type": "text", "text": text}),
        Block::Call(call, _) => json!({
            "type": "tool_use",
            "id": ids.for_call(&call.id),
            "name": history::name(&call),
            "input": history::input(&call),
        }),
    }
}

#[derive(Default)]
pub(super) struct Events {
    /// The draft's block for each `index`.
    positions: HashMap<u64, usize>,
}

impl Decoder for Events {
    fn event(&mut self, event: &Value, draft: &mut Draft, on_delta: OnDelta) -> Result<bool, ModelFailure> {
        let index = event["index"].as_u64().unwrap_or(0);
        match text(&event["type"]) {
            "message_start" => usage(&event["message"]["usage"], draft),
            "content_block_start" => {
                match start(&event["content_block"], draft, on_delta) {
                    Some(block) => self.positions.insert(index, draft.push(block)),
                    None => self.positions.remove(&index),
                };
            }
            "content_block_delta" => {
                if let Some(&position) = self.positions.get(&index) {
                    extend(position, &event["delta"], draft, on_delta);
                }
            }
            "message_delta" => {
                usage(&event["usage"], draft);
                if let Some(reason) = event["delta"]["stop_reason"].as_str() {
                    draft.stop = stop_reason(reason)?;
                }
            }
            "message_stop" => {
                // Thinking that was cut before its signature cannot be sent back.
                draft.blocks.retain(|block| {
                    !matches!(block, Block::Exact(block)
                        if block["type"] == "thinking" && text(&block["signature"]).is_empty())
                });
                return Ok(true);
            }
            _ => {}
        }
        Ok(false)
    }
}

fn start(block: &Value, draft: &mut Draft, on_delta: OnDelta) -> Option<Block> {
    draft.count(&block.to_string());
    match text(&block["type"]) {
        "text" => {
            draft.show_text(text(&block["text"]), on_delta);
            Some(Block::Text(text(&block["text"]).to_owned(), Extra::new()))
        }
        "thinking" | "redacted_thinking" => {
            draft.show_reasoning(text(&block["thinking"]), on_delta);
            Some(Block::Exact(block.clone()))
        }
        "tool_use" => {
            // The input is empty here, unless the server sends it whole instead of in fragments.
            let input = block["input"].as_object().filter(|input| !input.is_empty());
            let arguments = input.map(|_| block["input"].to_string()).unwrap_or_default();
            Some(Block::call(text(&block["id"]), text(&block["name"]), &arguments, Extra::new()))
        }
        _ => None,
    }
}

fn extend(position: usize, delta: &Value, draft: &mut Draft, on_delta: OnDelta) {
    match (text(&delta["type"]), &mut draft.blocks[position]) {
        ("text_delta", Block::Text(kept, _)) => {
            kept.push_str(text(&delta["text"]));
            draft.show_text(text(&delta["text"]), on_delta);
        }
        ("input_json_delta", Block::Call(call, _)) => {
            call.arguments.push_str(text(&delta["partial_json"]));
            draft.count(text(&delta["partial_json"]));
        }
        ("thinking_delta", Block::Exact(block)) => {
            append(&mut block["thinking"], text(&delta["thinking"]));
            draft.show_reasoning(text(&delta["thinking"]), on_delta);
        }
        ("signature_delta", Block::Exact(block)) => {
            block["signature"] = text(&delta["signature"]).into();
            draft.count(text(&delta["signature"]));
        }
        _ => {}
    }
}

fn stop_reason(reason: &str) -> Result<StopReason, ModelFailure> {
    match reason {
        "max_tokens" => Ok(StopReason::Truncated),
        "pause_turn" => Ok(StopReason::Paused),
        "refusal" => Ok(StopReason::Refused),
        "model_context_window_exceeded" => {
            Err(failure(FailureClass::Overflow, "the model's reply ran into the end of its context"))
        }
        "schema_enforcement_failed" => {
            Err(failure(FailureClass::Transient, "the model's call did not fit the tool's schema"))
        }
        _ => Ok(StopReason::Complete),
    }
}

/// Counts are cumulative, so each replaces the one before.
fn usage(usage: &Value, draft: &mut Draft) {
    for (field, count) in [
        ("input_tokens", &mut draft.usage.input),
        ("cache_read_input_tokens", &mut draft.usage.cache_read),
        ("cache_creation_input_tokens", &mut draft.usage.cache_write),
        ("output_tokens", &mut draft.usage.output),
    ] {
        *count = usage[field].as_u64().unwrap_or(*count);
    }
}
