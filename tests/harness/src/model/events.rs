//! A scripted reply as each protocol's server-sent events.

use serde_json::{Value, json};

use super::reply::{Ending, Part, Reply, Tokens};
use super::{Protocol, Request, gemini, rules};

/// A reply's events, each framed and ready to send.
pub(super) struct Events {
    pub all: Vec<String>,
    /// How many events come before the reply's middle.
    pub middle: usize,
}

/// Renders `reply` in the protocol of `request`, of which the model saw `input` tokens.
pub(super) fn of(reply: &Reply, request: &Request, input: usize) -> Events {
    let output = reply.parts.iter().map(|part| streamed(part).len() / 4 + 1).sum();
    let usage = reply.usage.unwrap_or(Tokens { input, cached: 0, output });
    let mut writer = Writer { reply, request, usage, events: Events { all: Vec::new(), middle: 1 } };
    match request.protocol {
        Protocol::Chat => writer.chat(),
        Protocol::Messages => writer.messages(),
        Protocol::Responses => writer.responses(),
        Protocol::Gemini => writer.gemini(),
    }
    writer.events
}

/// Gives what the protocol sends to keep a quiet connection open.
pub(super) fn ping(protocol: Protocol) -> String {
    match protocol {
        Protocol::Chat | Protocol::Gemini => ": keep-alive\n\n".to_owned(),
        Protocol::Messages => frame(&json!({"type": "ping"})),
        Protocol::Responses => frame(&json!({"type": "keepalive"})),
    }
}

/// Gives the event with which the protocol fails a reply that has begun.
pub(super) fn overloaded(protocol: Protocol) -> String {
    let error = json!({"code": "server_is_overloaded", "message": "Overloaded"});
    frame(&match protocol {
        Protocol::Chat => json!({"error": error}),
        Protocol::Gemini => json!({"error": {"code": 503, "message": "Overloaded", "status": "UNAVAILABLE"}}),
        Protocol::Messages => json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
        Protocol::Responses => json!({"type": "response.failed", "response": {"status": "failed", "error": error}}),
    })
}

fn frame(event: &Value) -> String {
    match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    }
}

/// Gives the text of a part that arrives in pieces.
fn streamed(part: &Part) -> &str {
    match part {
        Part::Reasoning(text) | Part::Text(text) | Part::Call { arguments: text, .. } => text,
    }
}

/// A protocol's words for why a reply ended.
struct EndingWords {
    answered: &'static str,
    called: &'static str,
    truncated: &'static str,
    refused: &'static str,
}

/// Collects the events of one reply.
struct Writer<'a> {
    reply: &'a Reply,
    request: &'a Request,
    usage: Tokens,
    events: Events,
}

impl<'a> Writer<'a> {
    fn send(&mut self, event: Value) {
        self.events.all.push(frame(&event));
    }

    /// Sends a part in pieces, each as the event that `event` makes of it.
    fn stream(&mut self, part: &Part, event: impl Fn(String) -> Value) {
        let chars: Vec<char> = streamed(part).chars().collect();
        self.events.middle = self.events.all.len() + chars.len().min(1);
        for piece in chars.chunks(self.reply.piece_chars.unwrap_or(chars.len().div_ceil(2)).max(1)) {
            self.send(event(piece.iter().collect()));
        }
    }

    /// Makes an id that no other reply of this server has.
    fn id(&self, kind: &str, index: usize) -> String {
        format!("{kind}_{}_{index}", self.request.number)
    }

    /// Chooses among a protocol's words for why the reply ended.
    fn ending(&self, words: EndingWords) -> &'a str {
        let has_call = self.reply.parts.iter().any(|part| matches!(part, Part::Call { .. }));
        match &self.reply.ending {
            Ending::Complete if has_call => words.called,
            Ending::Complete => words.answered,
            Ending::Truncated => words.truncated,
            Ending::Refused => words.refused,
            Ending::Other(word) => word,
        }
    }

    fn chat(&mut self) {
        let id = self.id("chatcmpl", 0);
        let model = self.request.model();
        let chunk = |choices: Value| json!({"id": id, "object": "chat.completion.chunk", "created": 0, "model": model, "choices": choices});
        let delta = |delta: Value| chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]));
        self.send(delta(json!({"role": "assistant", "content": ""})));
        let mut index = 0;
        for part in &self.reply.parts {
            match part {
                Part::Reasoning(_) => self.stream(part, |piece| delta(json!({"reasoning_content": piece}))),
                Part::Text(_) => self.stream(part, |piece| delta(json!({"content": piece}))),
                Part::Call { name, .. } => {
                    let function = json!({"name": name, "arguments": ""});
                    let call =
                        json!({"index": index, "id": self.id("call", index), "type": "function", "function": function});
                    self.send(delta(json!({"tool_calls": [call]})));
                    self.stream(part, |piece| {
                        delta(json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}))
                    });
                    index += 1;
                }
            }
        }

        let words =
            EndingWords { answered: "stop", called: "tool_calls", truncated: "length", refused: "content_filter" };
        self.send(chunk(json!([{"index": 0, "delta": {}, "finish_reason": self.ending(words)}])));

        let Tokens { input, cached, output } = self.usage;
        let mut last = chunk(json!([]));
        last["usage"] = json!({
            "prompt_tokens": input + cached, "completion_tokens": output, "total_tokens": input + cached + output,
            "prompt_tokens_details": {"cached_tokens": cached},
        });
        self.send(last);
        self.events.all.push("data: [DONE]\n\n".to_owned());
    }

    fn messages(&mut self) {
        let Tokens { input, cached, output } = self.usage;
        let message = json!({
            "id": self.id("msg", 0), "type": "message", "role": "assistant", "model": self.request.model(),
            "content": [], "usage": {"input_tokens": input, "cache_read_input_tokens": cached, "output_tokens": 1},
        });
        self.send(json!({"type": "message_start", "message": message}));
        for (index, part) in self.reply.parts.iter().enumerate() {
            let (block, kind, field) = match part {
                Part::Reasoning(_) => {
                    (json!({"type": "thinking", "thinking": "", "signature": ""}), "thinking_delta", "thinking")
                }
                Part::Text(_) => (json!({"type": "text", "text": ""}), "text_delta", "text"),
                Part::Call { name, .. } => {
                    let block = json!({"type": "tool_use", "id": self.id("toolu", index), "name": name, "input": {}});
                    (block, "input_json_delta", "partial_json")
                }
            };
            let delta = |delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
            self.send(json!({"type": "content_block_start", "index": index, "content_block": block}));
            self.stream(part, |piece| delta(json!({"type": kind, field: piece})));
            if let Part::Reasoning(text) = part {
                self.send(delta(json!({"type": "signature_delta", "signature": rules::sign(self.request, text)})));
            }
            self.send(json!({"type": "content_block_stop", "index": index}));
        }

        let words =
            EndingWords { answered: "end_turn", called: "tool_use", truncated: "max_tokens", refused: "refusal" };
        let delta = json!({"stop_reason": self.ending(words)});
        self.send(json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": output}}));
        self.send(json!({"type": "message_stop"}));
    }

    fn gemini(&mut self) {
        for (index, part) in self.reply.parts.iter().enumerate() {
            let id = self.id("call", index);
            match part {
                Part::Call { arguments, .. } => self.send(gemini::piece(part, arguments, &id)),
                Part::Reasoning(_) | Part::Text(_) => self.stream(part, |piece| gemini::piece(part, &piece, &id)),
            }
        }
        let words = EndingWords { answered: "STOP", called: "STOP", truncated: "MAX_TOKENS", refused: "SAFETY" };
        self.send(gemini::end(self.ending(words), self.usage));
    }

    fn responses(&mut self) {
        let mut response = json!({
            "id": self.id("resp", 0), "object": "response", "created_at": 0, "model": self.request.model(),
            "status": "in_progress",
        });
        self.send(json!({"type": "response.created", "response": response}));
        let mut items = Vec::new();
        for (index, part) in self.reply.parts.iter().enumerate() {
            items.push(self.item(index, part));
        }
        response["output"] = items.into();

        let Tokens { input, cached, output } = self.usage;
        response["usage"] = json!({
            "input_tokens": input + cached, "output_tokens": output, "total_tokens": input + cached + output,
            "input_tokens_details": {"cached_tokens": cached}, "output_tokens_details": {"reasoning_tokens": 0},
        });

        let mut status = "completed";
        if self.reply.ending != Ending::Complete {
            status = "incomplete";
            let words =
                EndingWords { answered: "", called: "", truncated: "max_output_tokens", refused: "content_filter" };
            response["incomplete_details"] = json!({"reason": self.ending(words)});
        }
        response["status"] = status.into();
        self.send(json!({"type": format!("response.{status}"), "response": response}));
    }

    /// Sends a part as one item of Responses, and gives the finished item.
    fn item(&mut self, index: usize, part: &Part) -> Value {
        let id = self.id("item", index);
        // `field` is empty while the item streams, and whole when it is done.
        let (mut item, kind, field, whole) = match part {
            Part::Reasoning(text) => (
                json!({"type": "reasoning", "id": id, "summary": [], "encrypted_content": "incomplete"}),
                "reasoning_summary_text",
                "summary",
                json!([{"type": "summary_text", "text": text}]),
            ),
            Part::Text(text) => (
                json!({"type": "message", "id": id, "role": "assistant", "content": []}),
                "output_text",
                "content",
                json!([{"type": "output_text", "text": text, "annotations": []}]),
            ),
            Part::Call { name, arguments } => {
                let call_id = self.id("call", index);
                let mut item =
                    json!({"type": "function_call", "id": id, "call_id": call_id, "name": name, "arguments": ""});
                // A script writes a tool of a namespace as `NAMESPACE/TOOL`.
                if let Some((namespace, tool)) = name.split_once('/') {
                    item["namespace"] = json!(namespace);
                    item["name"] = json!(tool);
                }
                (item, "function_call_arguments", "arguments", json!(arguments))
            }
        };
        self.send(json!({"type": "response.output_item.added", "output_index": index, "item": item}));
        self.stream(part, |piece| {
            json!({
                "type": format!("response.{kind}.delta"), "item_id": id, "output_index": index,
                "content_index": 0, "summary_index": 0, "delta": piece,
            })
        });
        item[field] = whole;
        match part {
            Part::Reasoning(text) => item["encrypted_content"] = rules::sign(self.request, text).into(),
            Part::Text(_) | Part::Call { .. } => item["status"] = "completed".into(),
        }
        self.send(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
        item
    }
}
