//! Finds a call that a model wrote as text, and tells it from an answer that only talks about one.
//!
//! A call is run only if it stands apart from the sentence before it, names an offered tool, can be read whole,
//! and nothing but further calls follows it. Any other evident attempt makes the reply malformed, so that it is
//! asked for again. What may be either a call or talk of one is only marked, and the engine asks the model.

use grinta_engine::conversation::{Reply, StopReason, ToolCall, ToolSpec};
use serde_json::{Map, Value};

use super::{shapes, unfenced_lines};
use crate::draft::random_call_id;

/// How the families of models open a call. Only the first two forms are read.
pub(super) const OPENERS: &[&str] = &[
    "<tool_call>",
    "<function=",
    "<tool_calls>",
    "<function_call>",
    "<function_calls>",
    "<invoke name=",
    "<tool_use>",
    "<minimax:tool_call>",
    "[TOOL_CALLS]",
    "[TOOL_REQUEST]",
    "<|python_tag|>",
    "<|tool_call",
    "<|channel|>commentary",
    "<｜tool▁call",
    "<｜DSML｜",
];
/// A call names its tool within this many bytes of its opening.
pub(super) const NAME_WITHIN_BYTES: usize = 200;
/// A sentence ends in one of these.
const SENTENCE_ENDS: [char; 7] = ['.', '!', '?', '…', '。', '！', '？'];
/// A sentence with one of these words may be about an example, so a call that follows it is not run.
const EXAMPLE_WORDS: &[&str] = &["e.g", "example", "instance", "would"];
/// These words say so too, in a sentence that leads to the call with a colon.
const INTRODUCING_WORDS: &[&str] = &["could", "don't", "format", "like", "might", "never", "not", "such", "syntax"];

/// Turns the calls that end a reply's text into real ones, or marks the reply as malformed or as doubtful.
pub(super) fn extract(reply: &mut Reply, tools: &[ToolSpec]) {
    let attempt = attempt_at(&reply.text, tools);
    // With no tools on offer there is no call to ask for again.
    let Some(start) = attempt.filter(|_| !tools.is_empty()) else {
        reply.may_hold_call = attempt.is_some() || shapes::resembles_call(&reply.text, tools);
        return;
    };
    match read_calls(&reply.text[start..], tools) {
        Some(calls) => {
            reply.calls = calls;
            reply.text.truncate(reply.text[..start].trim_end().len());
        }
        None => {
            reply.stop = StopReason::Malformed;
            reply.stop_detail = "a call was written as text".to_owned();
        }
    }
}

/// Gives the offset at which `text` evidently tries to make a call.
fn attempt_at(text: &str, tools: &[ToolSpec]) -> Option<usize> {
    // Some models answer with nothing but the call, in a fence or bare.
    let whole = text.trim();
    let fenced = whole.strip_prefix("```").and_then(|rest| Some(rest.strip_suffix("```")?.split_once('\n')?.1));
    let body = fenced.unwrap_or(whole).trim();
    if read_calls(body, tools).is_some() || shapes::is_only_a_call(body, tools) {
        return Some(0);
    }

    // Only the first opener counts. A later one may be the second call of the same example.
    let (start, before, opener) = unfenced_lines(text).find_map(|(offset, line)| {
        let (column, opener) = OPENERS.iter().filter_map(|opener| Some((line.find(opener)?, opener))).min()?;
        let before = &line[..column];
        let is_quoted = before.matches('`').count() % 2 == 1 || before.trim_start().starts_with('>');
        (!is_quoted).then_some((offset + column, before, opener))
    })?;
    let after = &text[start + opener.len()..];
    let after = &after[..after.floor_char_boundary(NAME_WITHIN_BYTES)];

    // Words that follow a space on the same line are a sentence about the tag, unless they are just a tool's name.
    let rest_of_line = after.lines().next().unwrap_or_default();
    let is_talk = rest_of_line.strip_prefix(' ').is_some_and(|rest| rest.starts_with(char::is_alphabetic))
        && !tools.iter().any(|tool| tool.name == rest_of_line.trim());
    let opens_line = before.trim().is_empty();
    let ends_like_a_call = whole.ends_with(['>', '}', ']']);
    let is_attempt = if names_a_tool(after, tools) {
        opens_line || ends_like_a_call
    } else {
        opens_line && (ends_like_a_call || text[..start].trim().is_empty())
    };
    (is_attempt && !is_talk && stands_apart(&text[..start], opens_line)).then_some(start)
}

/// Whether a call is no part of the text `lead` before it: that has ended its sentence, and announces no example.
fn stands_apart(lead: &str, opens_line: bool) -> bool {
    let lead = lead.trim_end();
    let has_colon = lead.ends_with([':', '：']);
    let has_ended = lead.ends_with(SENTENCE_ENDS) || opens_line && has_colon;
    let last_line = lead.lines().next_back().unwrap_or_default().to_lowercase();
    let last_sentence = last_line.rsplit(". ").next().unwrap_or_default();
    let mut words = last_sentence.split_whitespace().map(|word| word.trim_matches(|each: char| !each.is_alphabetic()));
    lead.is_empty()
        || has_ended
            && !words.any(|word| EXAMPLE_WORDS.contains(&word) || has_colon && INTRODUCING_WORDS.contains(&word))
}

pub(super) fn names_a_tool(text: &str, tools: &[ToolSpec]) -> bool {
    let mut words = text.split(|each: char| !each.is_ascii_alphanumeric() && !"_-".contains(each));
    words.any(|word| tools.iter().any(|tool| tool.name == word))
}

/// Reads `text` as nothing but calls of offered tools.
fn read_calls(mut text: &str, tools: &[ToolSpec]) -> Option<Vec<ToolCall>> {
    let mut calls = Vec::new();
    while !text.trim().is_empty() {
        // Models often leave out one of the two outer tags.
        text = skip(text, "<tool_call>");
        let (name, arguments) = match text.strip_prefix("<function=") {
            Some(rest) => {
                text = rest;
                read_function(&mut text, tools)?
            }
            None => read_json_call(&mut text)?,
        };
        if !tools.iter().any(|tool| tool.name == name) {
            return None;
        }
        calls.push(ToolCall { id: random_call_id(), name, arguments: Value::Object(arguments).to_string() });
        text = skip(text, "</tool_call>");
    }
    (!calls.is_empty()).then_some(calls)
}

/// Gives what follows `tag` if `text` opens with it, and else `text`. Blank space at the start goes in both cases.
fn skip<'a>(text: &'a str, tag: &str) -> &'a str {
    let text = text.trim_start();
    text.strip_prefix(tag).unwrap_or(text).trim_start()
}

/// Takes `{"name": NAME, "arguments": {…}}` off the start of `text`.
fn read_json_call(text: &mut &str) -> Option<(String, Map<String, Value>)> {
    let mut call = read_object(text)?;
    let name = call.remove("name")?.as_str()?.to_owned();
    let arguments = match call.remove("arguments").or_else(|| call.remove("parameters"))? {
        Value::Object(arguments) => arguments,
        Value::String(json) => serde_json::from_str(&json).ok()?,
        _ => return None,
    };
    // A tool's definition has a name and parameters too, beside its description.
    call.keys().all(|key| key == "type" || key == "id").then_some((name, arguments))
}

/// Takes `NAME>`, then an object or any `<parameter=KEY>VALUE</parameter>`, then `</function>` off the start of `text`.
fn read_function(text: &mut &str, tools: &[ToolSpec]) -> Option<(String, Map<String, Value>)> {
    let (name, rest) = text.split_once('>')?;
    let tool = tools.iter().find(|tool| tool.name == name)?;
    *text = rest.trim_start();

    let mut arguments = if text.starts_with('{') { read_object(text)? } else { Map::new() };
    while let Some(rest) = text.trim_start().strip_prefix("<parameter=") {
        let (key, rest) = rest.split_once('>')?;
        let (value, rest) = rest.split_once("</parameter>")?;
        if value.contains("<parameter=") {
            // A closing tag is missing, so where the value ends is a guess.
            return None;
        }
        // The template puts each tag on a line of its own.
        let value = value.strip_prefix('\n').unwrap_or(value);
        let value = value.strip_suffix('\n').unwrap_or(value);
        arguments.insert(key.to_owned(), typed(value, &tool.parameters["properties"][key]["type"]));
        *text = rest;
    }
    *text = text.trim_start().strip_prefix("</function>")?;
    Some((name.to_owned(), arguments))
}

/// Gives a parameter's text as the type that its schema states. Text stays text unless that rules it out.
fn typed(value: &str, kind: &Value) -> Value {
    let may_be_text =
        kind.is_null() || kind == "string" || kind.as_array().is_some_and(|all| all.contains(&"string".into()));
    serde_json::from_str(value).ok().filter(|_| !may_be_text).unwrap_or_else(|| value.into())
}

/// Takes one JSON object off the start of `text`.
fn read_object(text: &mut &str) -> Option<Map<String, Value>> {
    let mut objects = serde_json::Deserializer::from_str(text).into_iter();
    let object = objects.next()?.ok()?;
    *text = &text[objects.byte_offset()..];
    Some(object)
}
