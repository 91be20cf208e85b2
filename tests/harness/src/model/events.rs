//! A scripted reply as each protocol's server-sent events.

use serde_json::{Value, json};

use super::reply::{Part, Reply};
use super::{Protocol, Request, rules};

pub(super) struct Events {
    pub all: Vec<String>,
    /// How many come before the reply's middle.
    pub middle: usize,
}

pub(super) fn of(reply: &Reply, request: &Request) -> Events {
    let output = reply.parts.iter().map(|part| streamed(part).len() / 4 + 1).sum();
    let usage = reply.usage.unwrap_or([request.tokens(), 0, output]);
    let mut writer = Writer { reply, request, usage, events: Events { all: Vec::new(), middle: 1 } };
    match request.protocol {
        Protocol::Chat => writer.chat(),
        Protocol::Messages => writer.messages(),
        Protocol::Responses => writer.responses(),
    }
    writer.events
}

pub(super) fn ping(protocol: Protocol) -> String {
    match protocol {
        Protocol::Chat => ": keep-alive\n\n".to_owned(),
        Protocol::Messages => frame(&json!({"type": "ping"})),
        Protocol::Responses => frame(&json!({"type": "keepalive"})),
    }
}

pub(super) fn overloaded(protocol: Protocol) -> String {
    let error = json!({"code": "server_is_overloaded", "message": "Overloaded"});
    frame(&match protocol {
        Protocol::Chat => json!({"error": error}),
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

fn streamed(part: &Part) -> &str {
    match part {
        Part::Reasoning(text) | Part::Text(text) | Part::Call { arguments: text, .. } => text,
    }
}

struct Writer<'a> {
    reply: &'a Reply,
    request: &'a Request,
    usage: [usize; 3],
    events: Events,
}

impl Writer<'_> {
    fn send(&mut self, event: Value) {
        self.events.all.push(frame(&event));
    }

    fn stream(&mut self, part: &Part, event: impl Fn(String) -> Value) {
        let chars: Vec<char> = streamed(part).chars().collect();
        self.events.middle = self.events.all.len() + chars.len().min(1);
        for piece in chars.chunks(self.reply.piece_chars.unwrap_or(chars.len().div_ceil(2)).max(1)) {
            self.send(event(piece.iter().collect()));
        }
    }

    fn id(&self, kind: &str, index: usize) -> String {
        format!("{kind}_{}_{index}", self.request.number)
    }

    /// Chooses among a protocol's words for why the reply ended.
    fn stop<'a>(&self, answered: &'a str, called: &'a str, truncated: &'a str) -> &'a str {
        match self.reply.parts.iter().any(|part| matches!(part, Part::Call { .. })) {
            _ if self.reply.truncated => truncated,
            true => called,
            false => answered,
        }
    }

    fn chat(&mut self) {
        let (id, model) = (self.id("chatcmpl", 0), self.request.model());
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
        self.send(chunk(
            json!([{"index": 0, "delta": {}, "finish_reason": self.stop("stop", "tool_calls", "length")}]),
        ));
        let [input, cached, output] = self.usage;
        let mut last = chunk(json!([]));
        last["usage"] = json!({
            "prompt_tokens": input + cached, "completion_tokens": output, "total_tokens": input + cached + output,
            "prompt_tokens_details": {"cached_tokens": cached},
        });
        self.send(last);
        self.events.all.push("data: [DONE]\n\n".to_owned());
    }

    fn messages(&mut self) {
        let [input, cached, output] = self.usage;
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
        let delta = json!({"stop_reason": self.stop("end_turn", "tool_use", "max_tokens")});
        self.send(json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": output}}));
        self.send(json!({"type": "message_stop"}));
    }

    fn responses(&mut self) {
        let mut response = json!({
            "id": self.id("resp", 0), "object": "response", "created_at": 0, "model": self.request.model(),
            "status": "in_progress",
        });
        self.send(json!({"type": "response.created", "response": response}));
        let items = self.reply.parts.iter().enumerate().map(|(index, part)| self.item(index, part));
        response["output"] = items.collect();
        let [input, cached, output] = self.usage;
        response["usage"] = json!({
            "input_tokens": input + cached, "output_tokens": output, "total_tokens": input + cached + output,
            "input_tokens_details": {"cached_tokens": cached}, "output_tokens_details": {"reasoning_tokens": 0},
        });
        let status = self.stop("completed", "completed", "incomplete");
        response["status"] = status.into();
        if self.reply.truncated {
            response["incomplete_details"] = json!({"reason": "max_output_tokens"});
        }
        self.send(json!({"type": format!("response.{status}"), "response": response}));
    }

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
            Part::Call { name, arguments } => (
                json!({"type": "function_call", "id": id, "call_id": self.id("call", index), "name": name, "arguments": ""}),
                "function_call_arguments",
                "arguments",
                json!(arguments),
            ),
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
