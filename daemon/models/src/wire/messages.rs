//! Anthropic Messages, with thinking and prompt caching.

use std::collections::HashMap;

use grinta_engine::conversation::{ModelFailure, StopReason};
use serde_json::{Value, json};

use super::body::{Items, Turn};
use super::history::{self, CallIds};
use super::pictures::Shown;
use super::{CacheMark, Decoder, Dialect, Prompt, Target, append, ending, text};
use crate::Effort;
use crate::draft::{Block, Draft, Extra};
use crate::stream::OnDelta;

/// The API requires a limit on the reply. Unless one is configured it is this, a fifth of the window
/// or the model's own limit, whichever is least.
const MAX_OUTPUT_TOKENS: u64 = 64_000;
/// The API refuses a smaller budget for thinking.
const MIN_THINKING_TOKENS: u64 = 1024;

pub(super) fn headers(target: &Target, dialect: Dialect) -> Vec<(&'static str, &'static str)> {
    // The current version refuses any temperature.
    let versioned = if target.temperature.is_some() { Dialect::COMMON } else { dialect };
    let mut headers = vec![("anthropic-version", versioned.anthropic_version)];
    if dialect.drops_unbound_thinking {
        headers.push(("anthropic-beta", "thinking-binding-controls-2026-08-01"));
    }
    headers
}

/// Gives all of a request but its conversation.
pub(super) fn envelope(target: &Target, prompt: Prompt) -> Value {
    let most = target.listed_output_tokens.unwrap_or(u64::MAX).min(MAX_OUTPUT_TOKENS).min(target.context_tokens / 5);
    let max_tokens = prompt.output_limit.unwrap_or(most);
    let mut request = json!({"model": target.id, "max_tokens": max_tokens, "stream": true});

    if !prompt.tools.is_empty() {
        let tools = prompt.tools.iter().map(|tool| {
            let mut tool = json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters});
            if prompt.dialect.streams_arguments {
                tool["eager_input_streaming"] = true.into();
            }
            tool
        });
        request["tools"] = tools.collect();
    }
    if !prompt.system.is_empty() {
        request["system"] = json!([{"type": "text", "text": prompt.system}]);
    }

    if let Some(mark) = target.cache_mark(prompt) {
        // A mark of its own keeps the tools and the system prompt cached across a compaction.
        if !prompt.system.is_empty() {
            request["system"][0]["cache_control"] = mark.clone();
        }
        if prompt.dialect.cache_mark == CacheMark::TopLevel {
            request["cache_control"] = mark;
        }
    }

    if let Some(thinking) = thinking(target, prompt.dialect, max_tokens) {
        request["thinking"] = thinking;
    }
    if let Some(effort) = target.effort.filter(|&effort| effort != Effort::None && !target.takes_thinking_budget) {
        request["output_config"] = json!({"effort": effort.max(Effort::Low)});
    }
    request
}

/// Gives the request's `thinking` field, if it is to have one.
fn thinking(target: &Target, dialect: Dialect, max_tokens: u64) -> Option<Value> {
    let mut adaptive = json!({"type": "adaptive", "display": "summarized"});
    if dialect.drops_unbound_thinking {
        adaptive["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
        return Some(adaptive);
    }
    match target.effort {
        Some(Effort::None) => Some(json!({"type": "disabled"})),
        Some(effort) if target.takes_thinking_budget => {
            let share = match effort {
                Effort::None | Effort::Minimal | Effort::Low => 16,
                Effort::Medium => 4,
                Effort::High | Effort::XHigh | Effort::Max => 2,
            };
            let budget = MIN_THINKING_TOKENS.max(max_tokens / share);
            (budget < max_tokens).then(|| json!({"type": "enabled", "budget_tokens": budget}))
        }
        Some(_) => Some(adaptive),
        None => {
            // Other makers' models may not know the field, and thinking rules out a temperature.
            let is_adaptive = target.id.contains("claude-") && !target.takes_thinking_budget;
            (is_adaptive && target.temperature.is_none()).then_some(adaptive)
        }
    }
}

/// Writes one message. Neighbours of one role are merged, since every result must be in the message after its call.
pub(super) fn add(turn: Turn, _dialect: Dialect, items: &mut Items) {
    match turn {
        Turn::User(text, pictures) => {
            for picture in pictures {
                items.push_block("user", &json!({"type": "text", "text": picture.caption}));
                items.push_block("user", &image(picture));
            }
            let text = if text.trim().is_empty() { "(empty)" } else { text };
            items.push_block("user", &json!({"type": "text", "text": text}));
        }
        Turn::Result { call_id, text, is_error, pictures } => {
            let text = if text.trim().is_empty() { "(no output)" } else { text };
            let content: Value = match pictures {
                [] => text.into(),
                _ => [json!({"type": "text", "text": text})].into_iter().chain(pictures.iter().map(image)).collect(),
            };
            let id = items.ids.for_result(call_id);
            let result = json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error});
            items.push_block("user", &result);
        }
        Turn::Assistant(blocks) => {
            for block in blocks {
                let block = encode(block, &mut items.ids);
                items.push_block("assistant", &block);
            }
        }
    }
}

fn image(picture: &Shown) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": picture.media_type, "data": picture.base64}})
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

/// Reads the events of one reply.
#[derive(Default)]
pub(super) struct Events {
    /// The position in the draft of the block that has each `index`.
    positions: HashMap<u64, usize>,
    /// Whether the block that is open is a call or thinking, either of which the server may hold back.
    may_buffer: bool,
    /// Whether the server has said why the reply ended.
    has_reason: bool,
}

impl Decoder for Events {
    fn event(&mut self, event: &Value, draft: &mut Draft, on_delta: OnDelta) -> Result<bool, ModelFailure> {
        let index = event["index"].as_u64().unwrap_or(0);
        match text(&event["type"]) {
            "message_start" => usage(&event["message"]["usage"], draft),
            "content_block_start" => {
                let block = start(&event["content_block"], draft, on_delta);
                self.may_buffer = matches!(block, Some(Block::Call(..) | Block::Exact(_)));
                self.positions.remove(&index);
                if let Some(block) = block {
                    self.positions.insert(index, draft.push(block));
                }
            }
            "content_block_delta" => {
                if let Some(&position) = self.positions.get(&index) {
                    extend(position, &event["delta"], draft, on_delta);
                }
            }
            "content_block_stop" => self.may_buffer = false,
            "message_delta" => {
                usage(&event["usage"], draft);
                if let Some(reason) = event["delta"]["stop_reason"].as_str() {
                    self.has_reason = true;
                    ending::record(reason, draft)?;
                }
            }
            "message_stop" => {
                if !self.has_reason {
                    draft.end(StopReason::Unknown, "no stop_reason");
                }
                // Thinking that was cut before its signature cannot be sent back.
                draft.blocks.retain(|block| !is_unsigned_thinking(block));
                return Ok(true);
            }
            _ => {}
        }
        Ok(false)
    }

    fn may_buffer(&self) -> bool {
        self.may_buffer
    }
}

fn is_unsigned_thinking(block: &Block) -> bool {
    matches!(block, Block::Exact(block) if block["type"] == "thinking" && text(&block["signature"]).is_empty())
}

/// Reads the opening of a block, and gives `None` for one of an unknown type.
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

/// Adds a delta to the draft's block at `position`.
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

/// Reads counts of tokens. They are cumulative, so each replaces the one before.
fn usage(usage: &Value, draft: &mut Draft) {
    for (field, count) in [
        ("input_tokens", &mut draft.usage.input),
        ("cache_read_input_tokens", &mut draft.usage.cache_read),
        ("cache_creation_input_tokens", &mut draft.usage.cache_write),
        ("output_tokens", &mut draft.usage.output),
    ] {
        *count = usage[field].as_u64().unwrap_or(*count);
    }
    if let Some(count) = usage["cache_creation"]["ephemeral_1h_input_tokens"].as_u64() {
        draft.hour_cache_write = count;
    }
}
