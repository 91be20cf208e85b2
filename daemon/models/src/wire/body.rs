//! A request's bytes. A conversation only grows, so each of its messages is encoded once, and a step
//! costs a copy of the rest.

use std::sync::Arc;

use grinta_engine::conversation::{Message, ToolSpec};
use serde_json::Value;

use super::history::CallIds;
use super::{Prompt, Protocol, Target, chat, messages, responses};

/// The last request to one model.
#[derive(Default)]
pub(crate) struct Body {
    system: String,
    tools: Vec<ToolSpec>,
    unbound: bool,
    messages: Vec<Message>,
    items: Items,
}

/// A request whose last member, the list of the conversation, is still open.
#[derive(Default)]
pub(super) struct Items {
    json: Vec<u8>,
    /// The role of the last item, if its own list of blocks is open too.
    open_role: Option<&'static str>,
    pub ids: CallIds,
}

impl Body {
    /// The result is the same whatever was asked before.
    pub fn encode(&mut self, protocol: Protocol, target: &Target, prompt: Prompt) -> Vec<u8> {
        if !self.leads_to(prompt) {
            *self = Self::begin(protocol, target, prompt);
        }
        let add = match protocol {
            Protocol::Chat => chat::add,
            Protocol::Messages => messages::add,
            Protocol::Responses => responses::add,
        };
        for message in &prompt.messages[self.messages.len()..] {
            add(target, message, &mut self.items);
            self.messages.push(message.clone());
        }
        let end: &[u8] = if self.items.open_role.is_some() { b"]}]}" } else { b"]}" };
        [&self.items.json, end].concat()
    }

    fn leads_to(&self, prompt: Prompt) -> bool {
        !self.items.json.is_empty()
            && (self.system.as_str(), self.tools.as_slice(), self.unbound)
                == (prompt.system, prompt.tools, prompt.unbound)
            && self.messages.len() <= prompt.messages.len()
            && self.messages.iter().zip(prompt.messages).all(|(old, new)| is_same(old, new))
    }

    fn begin(protocol: Protocol, target: &Target, prompt: Prompt) -> Self {
        let mut items = Items::default();
        items.write(&protocol.envelope(target, prompt));
        items.json.pop();
        items.json.extend(if protocol == Protocol::Responses { &br#","input":["#[..] } else { br#","messages":["# });
        if protocol == Protocol::Chat {
            chat::add_system(prompt.system, &mut items);
        }
        let Prompt { system, tools, unbound, .. } = prompt;
        Self { system: system.to_owned(), tools: tools.to_vec(), unbound, messages: Vec::new(), items }
    }
}

/// Never reads a text: the session's window shares each one between its requests. Since `old` is held
/// here, its address cannot be reused, and whoever changes it gets a copy.
fn is_same(old: &Message, new: &Message) -> bool {
    match (old, new) {
        (Message::User(old), Message::User(new)) => Arc::ptr_eq(old, new),
        (Message::Assistant(old), Message::Assistant(new)) => Arc::ptr_eq(old, new),
        (
            Message::ToolResult { call_id, text, is_error },
            Message::ToolResult { call_id: new_id, text: new_text, is_error: new_error },
        ) => Arc::ptr_eq(text, new_text) && call_id == new_id && is_error == new_error,
        _ => false,
    }
}

impl Items {
    pub fn push(&mut self, item: &Value) {
        if self.json.last() != Some(&b'[') {
            self.json.push(b',');
        }
        self.write(item);
    }

    /// Adds a block to the last item if that has this role, and else to a new one.
    pub fn push_block(&mut self, role: &'static str, block: &Value) {
        match self.open_role.replace(role) {
            Some(open) if open == role => {}
            open => {
                let close = if open.is_some() { "]}," } else { "" };
                self.json.extend(format!(r#"{close}{{"role":"{role}","content":["#).as_bytes());
            }
        }
        self.push(block);
    }

    fn write(&mut self, value: &Value) {
        serde_json::to_writer(&mut self.json, value).expect("a JSON value serializes");
    }
}
