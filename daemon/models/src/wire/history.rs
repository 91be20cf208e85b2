//! Makes earlier calls acceptable to a server, whichever model wrote them and however badly.
//! Each change depends only on what came before it, so that requests stay append-only.

use std::collections::{HashMap, HashSet};

use grinta_engine::conversation::ToolCall;
use serde_json::{Map, Value};

use super::{Dialect, Protocol};

/// Anthropic and OpenAI refuse longer names and ids.
const WORD_BYTES: usize = 64;

/// Whether every server takes `text` as the name of a tool or the id of a call.
fn is_word(text: &str) -> bool {
    (1..=WORD_BYTES).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// Gives the call's name, or a stand-in for one that a server would refuse. The model has already been
/// told that there is no such tool.
pub(super) fn name(call: &ToolCall) -> &str {
    if is_word(&call.name) { &call.name } else { "invalid_name" }
}

/// Gives the call's arguments, or `{}` if they are not a JSON object, on which llama.cpp fails with a 500.
pub(super) fn arguments(call: &ToolCall) -> &str {
    let is_object = call.arguments.trim_start().starts_with('{') && crate::draft::is_whole(call);
    if is_object { &call.arguments } else { "{}" }
}

/// Gives the call's arguments as an object, which is empty if they are anything else.
pub(super) fn input(call: &ToolCall) -> Value {
    Value::Object(serde_json::from_str::<Map<_, _>>(&call.arguments).unwrap_or_default())
}

/// Gives the calls of one conversation ids that the server takes. Some servers write `call_0` in every
/// reply, and others refuse an id that was used before.
#[derive(Default)]
pub(super) struct CallIds {
    form: IdForm,
    /// The ids that have been sent.
    used: HashSet<String>,
    /// For each id that a model wrote, the one that was sent for its latest call.
    latest: HashMap<String, String>,
}

/// What a server demands of an id, besides that it is unique.
#[derive(Clone, Copy, Default)]
enum IdForm {
    /// Any text will do. Kimi wants its own `functions.shell:0` back.
    #[default]
    Any,
    /// It is a plain word, as Anthropic and OpenAI demand.
    Word,
    /// It has nine letters or digits, as Mistral demands.
    NineCharacters,
}

impl CallIds {
    pub fn new(protocol: Protocol, dialect: Dialect) -> Self {
        let form = match protocol {
            _ if dialect.alternates_roles => IdForm::NineCharacters,
            Protocol::Chat => IdForm::Any,
            Protocol::Messages | Protocol::Responses => IdForm::Word,
        };
        Self { form, ..Self::default() }
    }

    /// Gives the id to send for the next call, which is the model's own wherever that will do.
    pub fn for_call(&mut self, id: &str) -> String {
        let mut sent = id.to_owned();
        let mut number = self.used.len();
        while !self.fits(&sent) || self.used.contains(&sent) {
            sent = match self.form {
                IdForm::Any | IdForm::Word => format!("call_{number}"),
                IdForm::NineCharacters => format!("c{number:08}"),
            };
            number += 1;
        }
        self.used.insert(sent.clone());
        self.latest.insert(id.to_owned(), sent.clone());
        sent
    }

    /// Gives the id that was sent for the call which a result answers.
    pub fn for_result<'a>(&'a self, id: &'a str) -> &'a str {
        self.latest.get(id).map_or(id, String::as_str)
    }

    fn fits(&self, id: &str) -> bool {
        match self.form {
            IdForm::Any => true,
            IdForm::Word => is_word(id),
            IdForm::NineCharacters => id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        }
    }
}
