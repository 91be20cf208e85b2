//! Sorts servers' errors by what can be done about them.

use std::error::Error;
use std::time::SystemTime;

use grinta_engine::conversation::{FailureClass, ModelFailure};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

/// The rest of a message is cut.
const MESSAGE_CHARS: usize = 500;
/// A longer `Retry-After` is taken as this long: a week.
const MAX_WAIT_MS: f64 = 7.0 * 86_400_000.0;

const OVERFLOW_CODES: &[&str] = &["context_length_exceeded", "exceed_context_size_error", "request_too_large"];
const OVERFLOW_PHRASES: &[&str] = &[
    "exceeds the context window",
    "maximum context length is",
    "prompt is too long",
    "exceed context limit",
    "exceeds the available context size",
    "exceeds the maximum number of tokens allowed",
    "greater than the context length",
];
/// These come as 429s too, but waiting does not help.
const QUOTA_CODES: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "usage_not_included",
    "enforced_spend_limit_reached",
    "contract_spend_limit_reached",
    "billing_error",
];
const RATE_CODES: &[&str] = &["rate_limit_exceeded", "rate_limit_error", "slow_down"];
/// Needed inside a stream, where there is no status to go by.
const FINAL_CODES: &[&str] = &[
    "invalid_prompt",
    "cyber_policy",
    "bio_policy",
    "misalignment_policy_violation",
    "invalid_request_error",
    "authentication_error",
    "permission_error",
    "not_found_error",
];

/// A failure whose message is one line of bounded length, whatever a server put in it.
pub(crate) fn failure(class: FailureClass, message: &str) -> ModelFailure {
    let words = message.split(|each: char| each.is_whitespace() || each.is_control());
    let line = words.filter(|word| !word.is_empty()).flat_map(|word| word.chars().chain([' ']));
    let message = line.take(MESSAGE_CHARS).collect::<String>().trim_end().to_owned();
    ModelFailure::new(class, message)
}

pub(crate) fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

pub(crate) fn from_response(status: StatusCode, headers: &HeaderMap, body: &[u8], now: SystemTime) -> ModelFailure {
    let body = serde_json::from_slice(body).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(body)));
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let wait = (header("retry-after-ms").and_then(|text| milliseconds(text, 1.0)))
        .or_else(|| retry_after(header("retry-after")?, header("date"), now));
    let said = format!("the model's server answered {}", status.as_u16());
    let mut failure = classify(&said, Some(status.as_u16()), wait, &body);
    failure.class = match (failure.class, header("x-should-retry")) {
        (FailureClass::Transient | FailureClass::RateLimited, Some("false")) => FailureClass::Final,
        (FailureClass::Final, Some("true")) if failure.hint.is_none() => FailureClass::Transient,
        (class, _) => class,
    };
    failure
}

/// An error that came after the status 200.
pub(crate) fn from_event(event: &Value) -> ModelFailure {
    // OpenRouter and llama.cpp put the status that they would have sent in `code`.
    let status = event["error"]["code"].as_u64().filter(|code| (400..600).contains(code));
    classify("the model's reply failed", status.map(|code| code as u16), None, event)
}

fn classify(said: &str, status: Option<u16>, wait: Option<u64>, body: &Value) -> ModelFailure {
    // Gemini wraps its error in an array.
    let body = body.get(0).unwrap_or(body);
    let error = body.get("error").unwrap_or(body);
    let text = (error.as_str().or(error["message"].as_str()).or(error["detail"].as_str()))
        .map_or_else(|| error.to_string(), str::to_owned);
    let lower = text.to_lowercase();
    let codes = [&error["code"], &error["type"], &error["details"]["error_code"]];
    let coded = |known: &[&str]| codes.iter().any(|code| known.iter().any(|each| code == each));
    let wait = wait.or_else(|| wait_in_text(&lower));
    let out_of_credit =
        coded(QUOTA_CODES) || lower.contains("credit balance is too low") || (status == Some(402) && wait.is_none());
    let class = if out_of_credit {
        FailureClass::Final
    } else if matches!(status, Some(402 | 429)) || coded(RATE_CODES) {
        FailureClass::RateLimited
    } else if status == Some(413)
        || coded(OVERFLOW_CODES)
        || OVERFLOW_PHRASES.iter().any(|phrase| lower.contains(phrase))
    {
        FailureClass::Overflow
    } else {
        match status {
            Some(408 | 409 | 500..) => FailureClass::Transient,
            None if !coded(FINAL_CODES) => FailureClass::Transient,
            _ => FailureClass::Final,
        }
    };
    let hint = "add credit or raise the spending limit at the provider, then run `grinta retry`";
    ModelFailure {
        hint: out_of_credit.then(|| hint.to_owned()),
        retry_after_ms: wait,
        ..failure(class, format!("{said}: {text}").trim_end_matches([':', ' ']))
    }
}

/// Seconds, or a date. A date is measured on the server's own clock where it shows it.
fn retry_after(text: &str, date: Option<&str>, now: SystemTime) -> Option<u64> {
    milliseconds(text, 1000.0).or_else(|| {
        let then = httpdate::parse_http_date(text).ok()?;
        let now = date.and_then(|date| httpdate::parse_http_date(date).ok()).unwrap_or(now);
        let wait = then.duration_since(now).unwrap_or_default();
        Some((wait.as_millis() as f64).min(MAX_WAIT_MS) as u64)
    })
}

/// OpenAI's "try again in 1.5s" or "in 20ms".
fn wait_in_text(message: &str) -> Option<u64> {
    let (_, rest) = message.split_once("try again in ")?;
    let (number, unit) = rest.split_at(rest.find(|each: char| each.is_alphabetic())?);
    match unit.as_bytes() {
        [b'm', b's', ..] => milliseconds(number, 1.0),
        [b's', ..] => milliseconds(number, 1000.0),
        _ => None,
    }
}

fn milliseconds(number: &str, unit_ms: f64) -> Option<u64> {
    let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0)?;
    Some((number * unit_ms).min(MAX_WAIT_MS).ceil() as u64)
}
