//! Makes earlier calls acceptable to a server, whichever model wrote them and however badly.
//! Each change depends only on what came before it, so that requests stay append-only.

use std::collections::{HashMap, HashSet};

use grinta_engine::conversation::ToolCall;
use serde_json::{Map, Value};

/// Anthropic and OpenAI refuse longer names and ids.
const WORD_BYTES: usize = 64;

fn is_word(text: &str) -> bool {
    (1..=WORD_BYTES).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// The model has been told that there is no such tool; the server must not choke on the name.
pub(super) fn name(call: &ToolCall) -> &str {
    if is_word(&call.name) { &call.name } else { "invalid_name" }
}

/// Likewise for arguments that are not a JSON object, on which llama.cpp fails with a 500.
pub(super) fn arguments(call: &ToolCall) -> &str {
    let is_object = call.arguments.trim_start().starts_with('{') && crate::draft::is_whole(call);
    if is_object { &call.arguments } else { "{}" }
}

pub(super) fn input(call: &ToolCall) -> Value {
    Value::Object(serde_json::from_str::<Map<_, _>>(&call.arguments).unwrap_or_default())
}

/// Anthropic and OpenAI want ids that are plain words and unique in the conversation, while some
/// other servers write `functions.shell:0` in every reply.
#[derive(Default)]
pub(super) struct CallIds {
    used: HashSet<String>,
    latest: HashMap<String, String>,
}

impl CallIds {
    pub fn for_call(&mut self, id: &str) -> String {
        let mut sent = id.to_owned();
        let mut number = self.used.len();
        while !is_word(&sent) || !self.used.insert(sent.clone()) {
            sent = format!("call_{number}");
            number += 1;
        }
        self.latest.insert(id.to_owned(), sent.clone());
        sent
    }

    pub fn for_result<'a>(&'a self, id: &'a str) -> &'a str {
        self.latest.get(id).map_or(id, String::as_str)
    }
}
