//! Reads a reply of Chat Completions, with the ways in which compatible servers depart from it.

use grinta_engine::conversation::{ModelFailure, StopReason};
use serde_json::{Value, json};

use super::calls::Calls;
use crate::draft::{Block, Draft, Extra, is_whole};
use crate::stream::OnDelta;
use crate::wire::{Decoder, append, ending, list, openai_usage, text};

/// The position in the draft of the message's own exact fields.
const FIELDS: usize = 0;
/// The position in the draft of the message's text. The calls follow it.
const TEXT: usize = 1;

/// Reads the chunks of one reply.
#[derive(Default)]
pub(crate) struct Chunks {
    calls: Calls,
    /// Whether the server has said why the reply ended.
    has_reason: bool,
    /// Whether counts have come beside content, so that the server keeps a running count.
    has_running_count: bool,
    /// Whether the counts of the whole reply have come, and no content after them.
    has_closing_count: bool,
    /// The calls of the latest whole `message`, which some servers send in place of deltas or after them.
    listed_calls: Vec<Value>,
}

impl Decoder for Chunks {
    fn event(&mut self, event: &Value, draft: &mut Draft, on_delta: OnDelta) -> Result<bool, ModelFailure> {
        if draft.blocks.is_empty() {
            draft.blocks = vec![Block::Exact(Value::Null), Block::Text(String::new(), Extra::new())];
            draft.is_portable = true;
        }
        let choice = &event["choices"][0];
        let delta = &choice["delta"];
        let bytes_before = draft.bytes();
        reasoning(delta, draft, on_delta);
        content(&delta["content"], draft, on_delta);
        if !text(&delta["refusal"]).is_empty() {
            add_text(text(&delta["refusal"]), draft, on_delta);
            draft.end(StopReason::Refused, "refusal");
        }
        for fragment in list(&delta["tool_calls"]) {
            self.calls.add(fragment, draft);
            // Google's signature is bound to more than its call.
            draft.is_portable &= fragment["extra_content"].is_null();
        }
        if has_function(&delta["function_call"]) && list(&delta["tool_calls"]).is_empty() {
            self.calls.add(&json!({"function": delta["function_call"]}), draft);
        }
        self.note_listed_calls(&choice["message"], draft);

        let has_content = draft.bytes() > bytes_before;
        self.has_closing_count &= !has_content;
        // Moonshot and Groq each have a place of their own for the counts.
        for counts in [&choice["usage"], &event["x_groq"]["usage"], &event["usage"]] {
            if counts.is_object() {
                usage(counts, draft);
                self.has_running_count |= has_content;
                self.has_closing_count = choice.is_null() || !self.has_running_count;
            }
        }

        let reason = text(&choice["finish_reason"]);
        if !reason.is_empty() {
            self.has_reason = true;
            ending::record_native(text(&choice["native_finish_reason"]), draft)?;
            if draft.stop == StopReason::Complete {
                ending::record(reason, draft)?;
            }
        }
        if self.has_reason {
            self.add_listed_calls(draft);
        }
        Ok(false)
    }

    /// A gateway may close a broken stream politely, with no reason. Some servers never give one, so
    /// whole calls or a closing count of tokens are taken for the end too.
    fn accepts_done(&self, draft: &Draft) -> bool {
        let has_ended = draft.calls().next().is_some() || self.has_closing_count && draft.usage.output > 0;
        self.has_reason || (has_ended && draft.calls().all(is_whole))
    }

    fn may_end(&self) -> bool {
        self.has_reason
    }
}

impl Chunks {
    /// Keeps the calls of a whole message until the reply ends, since a later message may hold more of them.
    fn note_listed_calls(&mut self, message: &Value, draft: &mut Draft) {
        let mut calls = list(&message["tool_calls"]).to_vec();
        if calls.is_empty() && has_function(&message["function_call"]) {
            calls.push(json!({"function": message["function_call"]}));
        }
        if !calls.is_empty() {
            draft.promised_calls = true;
            self.listed_calls = calls;
        }
    }

    /// Adds those of the listed calls that were not streamed.
    fn add_listed_calls(&mut self, draft: &mut Draft) {
        let streamed = draft.calls().count();
        for call in std::mem::take(&mut self.listed_calls).iter().skip(streamed) {
            Calls::default().add(call, draft);
            draft.is_portable &= call["extra_content"].is_null();
        }
    }
}

/// Whether the older field `function_call` holds anything. Some servers send an empty one with every chunk.
fn has_function(function: &Value) -> bool {
    !text(&function["name"]).is_empty() || !text(&function["arguments"]).is_empty()
}

/// Reads `content`, which is a string, or for Mistral a list of parts with the reasoning among them.
fn content(content: &Value, draft: &mut Draft, on_delta: OnDelta) {
    add_text(text(content), draft, on_delta);
    for part in list(content) {
        match text(&part["type"]) {
            "thinking" | "reasoning" => {
                let nested = list(&part["thinking"]).iter().map(|piece| &piece["text"]);
                for piece in nested.chain([&part["thinking"], &part["text"]]) {
                    draft.show_reasoning(text(piece), on_delta);
                }
            }
            "refusal" => {
                add_text(text(&part["refusal"]), draft, on_delta);
                draft.end(StopReason::Refused, "refusal");
            }
            _ => add_text(part.as_str().unwrap_or(text(&part["text"])), draft, on_delta),
        }
    }
}

fn add_text(piece: &str, draft: &mut Draft, on_delta: OnDelta) {
    draft.show_text(piece, on_delta);
    if let Block::Text(text, _) = &mut draft.blocks[TEXT] {
        text.push_str(piece);
    }
}

/// Shows a delta's reasoning, and keeps the fields in which servers want it back.
fn reasoning(delta: &Value, draft: &mut Draft, on_delta: OnDelta) {
    let content = text(&delta["reasoning_content"]);
    let shown = if content.is_empty() { text(&delta["reasoning"]) } else { content };
    draft.show_reasoning(shown, on_delta);

    let details = list(&delta["reasoning_details"]);
    for detail in details {
        draft.count(&detail.to_string());
    }
    // OpenRouter's details may be signed together with all that came before them.
    draft.is_portable &= details.is_empty();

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

/// Adds a detail to those kept. OpenRouter streams one block of reasoning as many, and its signature in the last.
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

/// Reads the counts of tokens, and the cost where the server states one.
fn usage(counts: &Value, draft: &mut Draft) {
    // DeepSeek and Moonshot have fields of their own for the cached tokens.
    let cached = counts["prompt_cache_hit_tokens"].as_u64().or(counts["cached_tokens"].as_u64());
    let own_details = cached.map(|tokens| json!({"cached_tokens": tokens}));
    let details = own_details.as_ref().unwrap_or(&counts["prompt_tokens_details"]);
    draft.usage = openai_usage(&counts["prompt_tokens"], details, &counts["completion_tokens"]);

    // Gemini and xAI bill reasoning as output, but count it only in the total.
    if let Some((total, prompt)) = counts["total_tokens"].as_u64().zip(counts["prompt_tokens"].as_u64()) {
        draft.usage.output = draft.usage.output.max(total.saturating_sub(prompt));
    }
    draft.cost_micros = stated_dollars(counts).map(|dollars| (dollars * 1e6).round() as u64);
}

/// Gives OpenRouter's figure. With the user's own key `cost` is only its fee, and the provider bills the rest.
fn stated_dollars(counts: &Value) -> Option<f64> {
    let cost = counts["cost"].as_f64()?;
    let upstream = counts["cost_details"]["upstream_inference_cost"].as_f64();
    if counts["is_byok"] == true {
        Some(cost + upstream?)
    } else if cost == 0.0 {
        Some(upstream.unwrap_or(cost))
    } else {
        Some(cost)
    }
}
