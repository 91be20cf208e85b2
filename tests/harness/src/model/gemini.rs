//! Google's `streamGenerateContent`, which only Gemini CLI speaks to this server.

use serde_json::{Value, json};

use super::reply::{Part, Tokens};
use super::request::{Entry, list};

/// The end of the path to which a request is posted.
const METHOD: &str = ":streamGenerateContent";

/// Gives the model that a request's target names, or `None` if the target is another protocol's.
pub(super) fn model(target: &str) -> Option<&str> {
    let path = target.split('?').next()?.strip_suffix(METHOD)?;
    Some(path.rsplit_once("/models/")?.1)
}

/// Reads one member of a request's `contents`.
pub(super) fn entries(content: &Value) -> impl Iterator<Item = Entry> {
    list(&content["parts"]).iter().filter_map(|part| {
        if let Some(call) = part.get("functionCall") {
            return Some(Entry::call(&call["id"], &call["name"], call["args"].to_string()));
        }
        if let Some(result) = part.get("functionResponse") {
            let error = result["response"].get("error");
            let text = error.unwrap_or(&result["response"]["output"]);
            return Some(Entry::result(&result["id"], text, error.is_some()));
        }
        let text = part["text"].as_str()?.to_owned();
        Some(if content["role"] == "model" { Entry::Assistant(text) } else { Entry::User(text) })
    })
}

/// Gives the event that carries a piece of a part. A call has the id `id`, and always comes whole.
pub(super) fn piece(part: &Part, piece: &str, id: &str) -> Value {
    let part = match part {
        Part::Reasoning(_) => json!({"text": piece, "thought": true}),
        Part::Text(_) => json!({"text": piece}),
        Part::Call { name, arguments } => {
            let arguments: Value = serde_json::from_str(arguments).expect("this protocol's arguments are JSON");
            json!({"functionCall": {"id": id, "name": name, "args": arguments}, "thoughtSignature": "c2ln"})
        }
    };
    json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]})
}

/// Gives the event that ends a reply.
pub(super) fn end(reason: &str, Tokens { input, cached, output }: Tokens) -> Value {
    json!({
        "candidates": [{"content": {"role": "model", "parts": []}, "finishReason": reason}],
        "usageMetadata": {
            "promptTokenCount": input + cached, "cachedContentTokenCount": cached, "candidatesTokenCount": output,
            "totalTokenCount": input + cached + output,
        },
    })
}
