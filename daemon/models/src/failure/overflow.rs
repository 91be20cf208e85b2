//! Recognises that a prompt is too long, and the limit that the server states, from lower-case messages.
//!
//! No list of words is whole. A wording that is missed here is a rejected request, and the engine's
//! last repair for one is a compaction too.

use crate::config::MIN_CONTEXT_TOKENS;

/// Each of these says by itself that the prompt does not fit.
const PHRASES: &[&str] = &[
    "maximum context length",
    "maximum prompt length",
    "maximum input length",
    "maximum model length",
    "context length is only",
    "reduce the length of the messages",
    "range of input length should be",
    "exceeds the maximum number of tokens allowed",
];
/// A message that has one of these, and one of the [`EXCESSES`], says so too.
const SUBJECTS: &[&str] = &[
    "context length",
    "context_length",
    "context window",
    "context size",
    "context limit",
    "model token limit",
    "prompt is too",
    "prompt too",
    "prompt exceeds",
    "prompt length",
    "prompt token",
    "input is too",
    "input too",
    "input length",
    "input token",
];
const EXCESSES: &[&str] = &["exceed", "too long", "too large", "too many", "longer than", "greater than"];
/// A message with one of these is about how fast tokens are used, and not about the size of one prompt.
const RATES: &[&str] = &["per second", "per min", "per hour", "per day", "rate limit", "(tpm)"];
/// The words that stand before a server's limit, the more telling ones first.
const LIMIT_LEADS: &[&str] = &[
    "context length is only",
    "context length is",
    "context length of",
    "context length",
    "context window of",
    "context window is",
    "context size is",
    "context size",
    "length is",
    "length of",
    "tokens allowed",
    "model with",
    "limit is",
    "limit of",
    " >",
    "limit",
];

/// Whether `message` says that the prompt is too long for the model.
pub(super) fn is_stated(message: &str) -> bool {
    let has_any = |words: &[&str]| words.iter().any(|word| message.contains(word));
    has_any(PHRASES) || (has_any(SUBJECTS) && has_any(EXCESSES) && !is_about_rate(message))
}

/// Whether `message` speaks of a limit for a span of time.
pub(super) fn is_about_rate(message: &str) -> bool {
    RATES.iter().any(|words| message.contains(words))
}

/// Gives the size of the window that the message of an overflow states.
pub(super) fn stated_limit(message: &str) -> Option<u64> {
    // "Current length is 9000 while limit is 8192" names the prompt's size first.
    let message = message.split_once(" while ").map_or(message, |(_, limit)| limit);
    // "Input length of 9000 exceeds the limit of 8192" does too.
    let after_excess = message.split_once("exceed").map(|(_, limit)| limit);
    let find = |text: &str| LIMIT_LEADS.iter().find_map(|lead| number_after(text, lead));
    // A proxy's limit on a request's bytes says nothing about the model.
    let is_in_bytes = message.contains("bytes");
    after_excess.and_then(find).or_else(|| find(message)).filter(|_| !is_in_bytes)
}

/// Gives the limit on tokens a minute, if a rate limit's message shows that this one request is above it.
/// No wait would help then. `fresh_tokens` is an estimate of the request's tokens that are not cached.
pub(super) fn exceeded_minute_limit(message: &str, fresh_tokens: u64) -> Option<u64> {
    let is_per_minute = ["tokens per min", "(tpm)", "input_token_count"].iter().any(|words| message.contains(words));
    // A shorter prompt does nothing for a limit on what the model writes.
    let is_on_output =
        ["output tokens per", "completion tokens per", "(otpm)"].iter().any(|words| message.contains(words));
    let limit = number_after(message, "limit").or_else(|| number_after(message, " of"))?;
    let requested = number_after(message, "requested").unwrap_or(fresh_tokens);
    (is_per_minute && !is_on_output && requested > limit).then_some(limit)
}

/// Finds a number such as `32,768` or `128k` that directly follows `lead`, and that is large enough for a window.
fn number_after(text: &str, lead: &str) -> Option<u64> {
    text.match_indices(lead).find_map(|(start, _)| {
        let rest = text[start + lead.len()..].trim_start_matches([' ', ':', '(', '~']);
        let end = rest.find(|each: char| !each.is_ascii_digit() && each != ',').unwrap_or(rest.len());
        let number: u64 = rest[..end].replace(',', "").parse().ok()?;
        let scale = if rest[end..].starts_with('k') { 1000 } else { 1 };
        number.checked_mul(scale).filter(|&tokens| tokens >= MIN_CONTEXT_TOKENS)
    })
}
