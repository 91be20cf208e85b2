//! How long a server asks to be left alone, from wherever it says so. Every wait is bounded.

use std::time::SystemTime;

use reqwest::header::HeaderMap;
use serde_json::Value;

/// A longer wait is taken as this long: a week.
const MAX_WAIT_MS: f64 = 7.0 * 86_400_000.0;

/// Reads `retry-after-ms` or `retry-after`. A date is measured on the server's own clock where it shows it.
pub(super) fn in_headers(headers: &HeaderMap, now: SystemTime) -> Option<u64> {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let number = |name: &str| header(name)?.trim().parse::<f64>().ok().filter(|number| *number >= 0.0);
    let date = |name: &str| httpdate::parse_http_date(header(name)?).ok();
    let until_date = || {
        let wait = date("retry-after")?.duration_since(date("date").unwrap_or(now));
        Some(wait.unwrap_or_default().as_millis() as f64)
    };
    number("retry-after-ms").or_else(|| Some(number("retry-after")? * 1000.0)).or_else(until_date).map(bounded)
}

/// Reads Gemini's `retryDelay`, or words such as "try again in 1m30.5s" in the lower-case `message`.
pub(super) fn in_error(error: &Value, message: &str) -> Option<u64> {
    let stated = error["details"].as_array().into_iter().flatten().find_map(|detail| detail["retryDelay"].as_str());
    let worded = || ["try again in ", "retry in ", "retry after "].iter().find_map(|lead| message.split_once(lead));
    duration_ms(stated.or_else(|| Some(worded()?.1))?).map(bounded)
}

/// Reads the duration that `text` begins with, such as `20ms`, `7 seconds` or `1h2m3.5s`.
fn duration_ms(text: &str) -> Option<f64> {
    let (number, rest) = text.split_at(text.find(|each: char| !each.is_ascii_digit() && each != '.')?);
    let rest = rest.trim_start();
    let (unit, rest) = rest.split_at(rest.find(|each: char| !each.is_alphabetic()).unwrap_or(rest.len()));
    let unit_ms = match unit {
        "ms" => 1.0,
        "s" | "second" | "seconds" => 1000.0,
        "m" | "minute" | "minutes" => 60_000.0,
        "h" | "hour" | "hours" => 3_600_000.0,
        _ => return None,
    };
    let own_ms = number.parse::<f64>().ok()? * unit_ms;
    // Only hours and minutes have a smaller part after them, and it is never longer than `59m59.999999999s`.
    let smaller_ms = if unit_ms >= 60_000.0 { duration_ms(rest.get(..16).unwrap_or(rest)) } else { None };
    Some(own_ms + smaller_ms.unwrap_or(0.0))
}

fn bounded(wait_ms: f64) -> u64 {
    wait_ms.min(MAX_WAIT_MS).ceil() as u64
}
