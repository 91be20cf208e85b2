//! Recognises text that has the shape of a call, in any of the notations that models use, without reading it.
//!
//! Nothing that is found here is run. A false find costs one question to the model, so the search is generous.

use grinta_engine::conversation::ToolSpec;
use serde_json::{Map, Value};

use super::calls::{NAME_WITHIN_BYTES, OPENERS, names_a_tool};

/// The keys under which an object names the tool that it calls.
const NAME_KEYS: &[&str] = &["name", "tool", "tool_name", "function", "action"];
/// Python's quotes come in place of JSON's too.
const QUOTES: [char; 2] = ['"', '\''];
/// The line that opens a patch, which models that are trained on them also write as their whole reply.
const PATCH_OPENER: &str = "*** Begin Patch";

/// Whether anything in `text` looks like a call, be it quoted, fenced or inside a sentence.
pub(super) fn resembles_call(text: &str, tools: &[ToolSpec]) -> bool {
    let is_tagged = |opener: &&str| {
        following(text, opener).any(|rest| names_a_tool(&rest[..rest.floor_char_boundary(NAME_WITHIN_BYTES)], tools))
    };
    // This finds the call of a tool that is not offered, too.
    let has_call_keys = has_key(text, "name") && has_key(text, "arguments");
    let has_patch = text.lines().any(|line| line.trim() == PATCH_OPENER);
    !tools.is_empty()
        && (has_call_keys
            || has_patch
            || OPENERS.iter().any(is_tagged)
            || tools.iter().any(|tool| invokes(text, tool))
            || is_bare_arguments(text, tools))
}

/// Whether all of `text` is a call of an offered tool, so that it cannot be talk of one.
pub(super) fn is_only_a_call(text: &str, tools: &[ToolSpec]) -> bool {
    let is_enclosed = [('{', '}'), ('[', ']'), ('<', '>')]
        .iter()
        .any(|(open, close)| text.starts_with(*open) && text.ends_with(*close));
    let opens_with_call = |tool: &ToolSpec| {
        let opening = text.trim_start_matches(['{', '[', '<']);
        let opening = opening.strip_prefix("tools>").unwrap_or(opening).trim_start().trim_start_matches('{');
        let is_first = opening.starts_with(&tool.name) || opening.trim_start().starts_with("\"name\"");
        is_first && invokes(text, tool)
    };
    // A tool's definition names it too.
    is_enclosed && !has_key(text, "description") && tools.iter().any(opens_with_call)
}

/// Whether `text` uses the name of `tool` as a call would: in an object, as a function, or as a tag.
fn invokes(text: &str, tool: &ToolSpec) -> bool {
    let opens_with_argument = |text: &str, sign: char| {
        let mut names = tool.parameters["properties"].as_object().into_iter().flat_map(Map::keys);
        names.any(|name| {
            text.trim_start().strip_prefix(name.as_str()).is_some_and(|rest| rest.trim_start().starts_with(sign))
        })
    };
    text.match_indices(&tool.name).any(|(start, name)| {
        let before = &text[..start];
        let after = &text[start + name.len()..];
        if before.ends_with(|each: char| each.is_alphanumeric() || each == '_') {
            return false;
        }
        let is_value = after.starts_with(QUOTES)
            && key_before(before).is_some_and(|key| NAME_KEYS.iter().any(|name| key.ends_with(name)));
        let is_function =
            after.strip_prefix('(').is_some_and(|rest| rest.starts_with('{') || opens_with_argument(rest, '='));
        let inside_tag = after.strip_prefix('>').filter(|_| before.ends_with('<'));
        let is_tag = inside_tag
            .and_then(|rest| rest.trim_start().strip_prefix('<'))
            .is_some_and(|rest| opens_with_argument(rest, '>'));
        is_value || is_function || is_tag || before.ends_with("to=functions.")
    })
}

/// Gives the text up to the end of a key, if `text` ends in that key, a colon and the quote that opens its value.
fn key_before(text: &str) -> Option<&str> {
    text.strip_suffix(QUOTES)?.trim_end().strip_suffix(':')?.trim_end().strip_suffix(QUOTES)
}

/// Whether all of `text` is an object that holds only arguments of one tool.
fn is_bare_arguments(text: &str, tools: &[ToolSpec]) -> bool {
    let Ok(object) = serde_json::from_str::<Map<String, Value>>(text) else { return false };
    let takes_all = |tool: &ToolSpec| object.keys().all(|key| tool.parameters["properties"].get(key).is_some());
    !object.is_empty() && tools.iter().any(takes_all)
}

fn has_key(text: &str, key: &str) -> bool {
    following(text, key).any(|rest| rest.strip_prefix(QUOTES).is_some_and(|rest| rest.trim_start().starts_with(':')))
}

/// Gives what follows each place where `text` holds `part`.
fn following<'a>(text: &'a str, part: &'a str) -> impl Iterator<Item = &'a str> {
    text.match_indices(part).map(move |(start, _)| &text[start + part.len()..])
}
