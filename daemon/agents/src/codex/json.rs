//! Lenient access to Codex's messages: a member that is missing, or of another type, reads as empty.

use serde_json::Value;

pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
