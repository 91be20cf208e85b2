//! OpenAI Responses, with nothing stored at the provider: reasoning comes back encrypted.

use grinta_engine::conversation::{Message, ModelFailure, StopReason};
use serde_json::{Value, json};

use super::body::Items;
use super::history::{self, CallIds};
use super::{Decoder, Prompt, Target, list, openai_usage, pick, text, with};
use crate::draft::{self, Block, Draft};
use crate::failure;
use crate::stream::OnDelta;

pub(super) fn envelope(target: &Target, prompt: Prompt) -> Value {
    // Requests with one key are routed to one cache.
    let cache_key = format!("grinta-{:08x}", crc32fast::hash(prompt.system.as_bytes()));
    let mut request = json!({"model": target.id, "stream": true, "store": false, "prompt_cache_key": cache_key});
    if !prompt.system.is_empty() {
        request["instructions"] = prompt.system.into();
    }
    if !prompt.tools.is_empty() {
        // Strict mode would make every optional parameter required.
        let tools = prompt.tools.iter().map(|tool| {
            json!({
                "type": "function", "name": tool.name, "description": tool.description,
                "parameters": tool.parameters, "strict": false,
            })
        });
        request["tools"] = tools.collect();
    }
    if let Some(tokens) = target.max_output_tokens {
        request["max_output_tokens"] = tokens.into();
    }
    // A model that does not reason refuses these, and one that does encrypts without being asked.
    if let Some(effort) = target.effort {
        request["reasoning"] = json!({"effort": effort, "summary": "auto"});
        request["include"] = json!(["reasoning.encrypted_content"]);
    }
    request
}

pub(super) fn add(target: &Target, message: &Message, items: &mut Items) {
    match message {
        Message::User(text) => {
            items.push(&json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}));
        }
        Message::ToolResult { call_id, text, .. } => {
            let id = items.ids.for_result(call_id);
            items.push(&json!({"type": "function_call_output", "call_id": id, "output": text}));
        }
        Message::Assistant(reply) => {
            for block in draft::blocks(reply, &target.name) {
                let item = encode(block, &mut items.ids);
                items.push(&item);
            }
        }
    }
}

fn encode(block: Block, ids: &mut CallIds) -> Value {
    match block {
        Block::Exact(item) => item,
        Block::Text(text, extra) => {
            let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
            with(json!({"type": "message", "role": "assistant", "content": content}), extra)
        }
        Block::Call(call, extra) => {
            let item = json!({
                "type": "function_call",
                "call_id": ids.for_call(&call.id),
                "name": history::name(&call),
                "arguments": history::arguments(&call),
            });
            with(item, extra)
        }
    }
}

/// Deltas are only shown. The reply is built from finished items, since the encrypted reasoning
/// of an item that was merely added may be incomplete.
#[derive(Default)]
pub(super) struct Events {
    /// Whether reasoning came that cannot be sent back. An item's id ties it to the reasoning
    /// before it, so ids are then left out too.
    lost_reasoning: bool,
}

impl Decoder for Events {
    fn event(&mut self, event: &Value, draft: &mut Draft, on_delta: OnDelta) -> Result<bool, ModelFailure> {
        let delta = text(&event["delta"]);
        let response = &event["response"];
        match text(&event["type"]).strip_prefix("response.").unwrap_or_default() {
            "output_text.delta" | "refusal.delta" => draft.show_text(delta, on_delta),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                draft.show_reasoning(delta, on_delta);
            }
            "reasoning_summary_part.added" if !draft.reasoning.is_empty() => {
                draft.show_reasoning("\n\n", on_delta);
            }
            "function_call_arguments.delta" => draft.count(delta),
            "output_item.done" => self.item(&event["item"], draft),
            "failed" => return Err(failure::from_event(response)),
            kind @ ("completed" | "incomplete") => {
                if draft.blocks.is_empty() {
                    list(&response["output"]).iter().for_each(|item| self.item(item, draft));
                }
                draft.stop = match (kind, text(&response["incomplete_details"]["reason"])) {
                    ("completed", _) => StopReason::Complete,
                    (_, "content_filter") => StopReason::Refused,
                    _ => StopReason::Truncated,
                };
                let usage = &response["usage"];
                let details = &usage["input_tokens_details"];
                draft.usage = openai_usage(&usage["input_tokens"], details, &usage["output_tokens"]);
                return Ok(true);
            }
            _ => {}
        }
        Ok(false)
    }
}

impl Events {
    fn item(&mut self, item: &Value, draft: &mut Draft) {
        let extra = pick(item, if self.lost_reasoning { &["phase"] } else { &["id", "phase"] });
        let block = match text(&item["type"]) {
            "message" => {
                let parts = list(&item["content"]).iter();
                let pieces = parts.flat_map(|part| [text(&part["text"]), text(&part["refusal"])]);
                Block::Text(pieces.collect(), extra)
            }
            "function_call" => {
                let arguments = text(&item["arguments"]);
                Block::call(text(&item["call_id"]), text(&item["name"]), arguments, extra)
            }
            "reasoning" if text(&item["encrypted_content"]).is_empty() => {
                self.lost_reasoning = true;
                return;
            }
            "reasoning" => {
                let fields = ["type", "id", "summary", "content", "encrypted_content"];
                Block::Exact(pick(item, &fields).into())
            }
            _ => return,
        };
        draft.count(&item.to_string());
        draft.push(block);
    }
}
