//! A reply while it streams, and its blocks again when it is sent back.
//!
//! The daemon masks secrets in a reply's text and arguments, but never in its raw blocks. So those
//! hold only what must be exact, and the order in which it stood among the text and the calls.

use std::collections::HashSet;

use grinta_engine::conversation::{RawBlocks, Reply, StopReason, ToolCall, Usage};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Delta;
use crate::stream::OnDelta;

/// What a block counts as before it has content, so that their number is bounded too.
const BLOCK_BYTES: usize = 256;

/// A provider's own fields on a text or a call, such as an item id or a signature.
pub(crate) type Extra = Map<String, Value>;

pub(crate) enum Block {
    Exact(Value),
    Text(String, Extra),
    Call(ToolCall, Extra),
}

/// How [`RawBlocks::json`] describes a block. It is journalled, so every later version must read it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Slot {
    Exact(Value),
    Text(usize, Extra),
    Call(Extra),
}

#[derive(Default)]
pub(crate) struct Draft {
    pub blocks: Vec<Block>,
    pub reasoning: String,
    pub stop: StopReason,
    pub usage: Usage,
    /// What the server says that it charged.
    pub cost_micros: Option<u64>,
    bytes: usize,
}

impl Block {
    pub fn call(id: &str, name: &str, arguments: &str, extra: Extra) -> Self {
        Self::Call(ToolCall { id: id.into(), name: name.into(), arguments: arguments.into() }, extra)
    }
}

impl Draft {
    /// How much content has come. It grows whenever the model makes progress.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn count(&mut self, content: &str) {
        self.bytes += content.len();
    }

    /// Gives the block's position.
    pub fn push(&mut self, block: Block) -> usize {
        self.bytes += BLOCK_BYTES;
        self.blocks.push(block);
        self.blocks.len() - 1
    }

    pub fn show_text(&mut self, text: &str, on_delta: OnDelta) {
        if !text.is_empty() {
            self.count(text);
            on_delta(Delta::Text(text));
        }
    }

    pub fn show_reasoning(&mut self, text: &str, on_delta: OnDelta) {
        if !text.is_empty() {
            self.count(text);
            self.reasoning.push_str(text);
            on_delta(Delta::Reasoning(text));
        }
    }

    pub fn into_reply(self, model: &str) -> Reply {
        let Self { blocks, reasoning, stop, usage, cost_micros, .. } = self;
        let mut reply = Reply { reasoning, stop, usage, cost_micros, ..Reply::default() };
        let mut slots = Vec::new();
        let mut ids = HashSet::new();
        for block in blocks {
            match block {
                Block::Exact(Value::Null) => {}
                Block::Exact(block) => slots.push(Slot::Exact(block)),
                Block::Text(text, extra) => {
                    reply.text.push_str(&text);
                    slots.push(Slot::Text(text.len(), extra));
                }
                Block::Call(..) if stop == StopReason::Refused => {}
                Block::Call(call, _) if stop == StopReason::Truncated && !is_whole(&call) => {}
                Block::Call(mut call, extra) => {
                    if call.id.is_empty() || !ids.insert(call.id.clone()) {
                        call.id = format!("call_{:016x}", fastrand::u64(..));
                    }
                    if call.arguments.trim().is_empty() {
                        call.arguments = "{}".to_owned();
                    }
                    reply.calls.push(call);
                    slots.push(Slot::Call(extra));
                }
            }
        }
        let matters = |slot: &Slot| match slot {
            Slot::Exact(_) => true,
            Slot::Text(_, extra) | Slot::Call(extra) => !extra.is_empty(),
        };
        if slots.iter().any(matters) {
            let json = serde_json::to_string(&slots).expect("JSON values serialize");
            reply.raw = Some(RawBlocks { model: model.to_owned(), json, portable: false });
        }
        reply
    }
}

pub(crate) fn is_whole(call: &ToolCall) -> bool {
    serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok()
}

/// The blocks of an earlier reply, as `model` is to see them. Another model's raw blocks are left
/// out, as is blank text, which Anthropic refuses.
pub(crate) fn blocks(reply: &Reply, model: &str) -> Vec<Block> {
    let raw = reply.raw.as_ref().filter(|raw| raw.model == model);
    let slots: Vec<Slot> = raw
        .and_then(|raw| serde_json::from_str(&raw.json).ok())
        .unwrap_or_else(|| vec![Slot::Text(reply.text.len(), Extra::new())]);
    let last_text = slots.iter().rposition(|slot| matches!(slot, Slot::Text(..)));
    let mut text = reply.text.as_str();
    let mut calls = reply.calls.iter().cloned();
    let mut blocks = Vec::new();
    for (position, slot) in slots.into_iter().enumerate() {
        match slot {
            Slot::Exact(block) => blocks.push(Block::Exact(block)),
            Slot::Call(extra) => blocks.extend(calls.next().map(|call| Block::Call(call, extra))),
            Slot::Text(bytes, extra) => {
                // Masking may have changed the length, so the last piece takes what is left.
                let bytes = if Some(position) == last_text { text.len() } else { bytes };
                let (piece, rest) = text.split_at(text.floor_char_boundary(bytes));
                text = rest;
                if !piece.trim().is_empty() {
                    blocks.push(Block::Text(piece.to_owned(), extra));
                }
            }
        }
    }
    blocks.extend(calls.map(|call| Block::Call(call, Extra::new())));
    // Servers refuse reasoning that leads to nothing, as when the token limit cut it.
    while matches!(blocks.last(), Some(Block::Exact(_))) {
        blocks.pop();
    }
    blocks
}
