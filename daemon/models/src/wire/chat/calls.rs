//! Pieces calls together from their fragments, so that none merge and none lose a fragment.
//!
//! Servers leave out the index, or always say 0, or count it up with every fragment. They leave out the
//! id, or give every call the same one, or repeat it and the name in every fragment.

use std::collections::HashMap;

use grinta_engine::conversation::ToolCall;
use serde_json::Value;

use crate::draft::{Block, Draft, Extra, is_whole};
use crate::wire::{pick, text};

/// Where in the draft the calls of one reply are.
#[derive(Default)]
pub(super) struct Calls {
    /// The position of the latest call that had each `index`.
    by_index: HashMap<u64, usize>,
    /// The position of the latest call that had each `id`.
    by_id: HashMap<String, usize>,
    /// The position of the call that the last fragment belonged to.
    latest: Option<usize>,
    /// Whether the last fragment only repeated the id and the name of a call that was finished. If an
    /// object follows, that was the opening of a second call.
    was_reopened: bool,
}

/// One item of a delta's `tool_calls`. A field that it lacks is empty.
struct Fragment<'a> {
    index: Option<u64>,
    id: &'a str,
    name: &'a str,
    arguments: String,
}

impl Calls {
    /// Adds a fragment to the call that it belongs to, or starts a call with it.
    pub fn add(&mut self, item: &Value, draft: &mut Draft) {
        let fragment = Fragment {
            index: item["index"].as_u64(),
            id: text(&item["id"]),
            name: text(&item["function"]["name"]),
            arguments: match &item["function"]["arguments"] {
                Value::Null => String::new(),
                Value::String(text) => text.clone(),
                object => object.to_string(),
            },
        };
        let position = self.place(&fragment, draft);
        self.latest = Some(position);
        if let Some(index) = fragment.index
            && self.by_index.insert(index, position).is_none()
        {
            // A drifting index must not grow the map without bound.
            draft.count(&index.to_string());
        }

        let signature = pick(item, &["extra_content"]);
        for value in signature.values() {
            draft.count(&value.to_string());
        }
        draft.count(&fragment.arguments);

        let Block::Call(call, extra) = &mut draft.blocks[position] else { return };
        call.arguments.push_str(&fragment.arguments);
        extra.extend(signature);
        let new_id = if call.id.is_empty() { fragment.id } else { "" };
        let new_name = if call.name.is_empty() { fragment.name } else { "" };
        call.id.push_str(new_id);
        call.name.push_str(new_name);
        draft.count(new_id);
        draft.count(new_name);
        if !new_id.is_empty() {
            self.by_id.insert(new_id.to_owned(), position);
        }
    }

    /// Gives the position of the call that a fragment belongs to, which is added to the draft if it is new.
    fn place(&mut self, fragment: &Fragment, draft: &mut Draft) -> usize {
        let was_reopened = std::mem::take(&mut self.was_reopened);
        let mut id = String::new();
        let mut name = String::new();
        if let Some(position) = self.continued(fragment, draft)
            && let Block::Call(call, _) = &draft.blocks[position]
        {
            self.was_reopened = !fragment.name.is_empty() && fragment.arguments.is_empty() && is_finished(call);
            if !was_reopened || !fragment.arguments.trim_start().starts_with('{') {
                return position;
            }
            if fragment.id.is_empty() {
                id.clone_from(&call.id);
            }
            name.clone_from(&call.name);
        }
        draft.count(&id);
        draft.count(&name);
        let position = draft.push(Block::call(&id, &name, "", Extra::new()));
        if !id.is_empty() {
            self.by_id.insert(id, position);
        }
        position
    }

    /// Gives the position of the call that a fragment goes on with, or `None` if it starts one.
    fn continued(&self, fragment: &Fragment, draft: &Draft) -> Option<usize> {
        let call_at = |position: usize| match &draft.blocks[position] {
            Block::Call(call, _) => Some(call),
            Block::Exact(_) | Block::Text(..) => None,
        };
        let by_index = fragment.index.and_then(|index| self.by_index.get(&index).copied());
        let by_id = self.by_id.get(fragment.id).copied();
        let position = by_index.or(by_id).or(self.latest)?;
        let call = call_at(position)?;

        let is_named_again = !fragment.name.is_empty() && !call.name.is_empty();
        let has_other_id = !fragment.id.is_empty() && !call.id.is_empty() && fragment.id != call.id;
        if fragment.index.is_some() && by_index.is_none() {
            // A new index starts a call, unless it has only drifted from one that is unfinished.
            let has_drifted = if fragment.name.is_empty() {
                !(has_other_id && (fragment.arguments.is_empty() || is_finished(call)))
            } else {
                by_id.is_some() && fragment.name == call.name && is_inside(call, fragment)
            };
            return has_drifted.then_some(position);
        }
        if has_other_id {
            // A fresh id on a nameless fragment starts nothing: a call needs a name.
            return by_id.or((!is_named_again).then_some(position));
        }
        let brings_only_arguments = fragment.name.is_empty() && !fragment.arguments.trim().is_empty();
        if brings_only_arguments && self.latest != Some(position) && is_finished(call) {
            // The index has fallen back to that of an earlier call.
            return self.latest;
        }

        let is_next_call = fragment.id.is_empty() || fragment.arguments.trim_start().starts_with('{');
        let starts_anew = is_named_again && (fragment.name != call.name || (is_next_call && is_finished(call)));
        (!starts_anew).then_some(position)
    }
}

/// Whether a call's arguments are a whole object already, to which nothing can be added.
fn is_finished(call: &ToolCall) -> bool {
    call.arguments.trim_end().ends_with('}') && is_whole(call)
}

/// Whether a fragment that repeats a call's id and name brings more of its arguments.
fn is_inside(call: &ToolCall, fragment: &Fragment) -> bool {
    !fragment.arguments.is_empty() && !is_finished(call)
}
