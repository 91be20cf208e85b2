//! JSON-RPC, one message a line. Codex leaves out the `jsonrpc` member, so none is required.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
pub(crate) const INVALID_PARAMS: i64 = -32602;
pub(crate) const INTERNAL_ERROR: i64 = -32603;

/// The result or the error of a response.
pub(crate) type Outcome = Result<Value, Fault>;

/// One JSON-RPC message, in either direction.
pub(crate) enum Message {
    Request { id: Value, method: String, params: Value },
    Notification { method: String, params: Value },
    Response { id: Value, outcome: Outcome },
}

/// The error object of a response, which is not masked. An error that came in another way has the code 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Fault {
    pub code: i64,
    pub message: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub data: Value,
}

impl Fault {
    pub fn new(code: i64, message: impl ToString) -> Self {
        Self { code, message: message.to_string(), data: Value::Null }
    }

    pub fn unknown_method(method: &str) -> Self {
        Self::new(METHOD_NOT_FOUND, format!("Grinta does not serve `{method}`"))
    }

    /// Returns the message together with the data, since the message is often only "Internal error".
    pub fn describe(&self) -> String {
        match &self.data {
            Value::Null => self.message.clone(),
            Value::String(data) => format!("{}: {data}", self.message),
            data => format!("{}: {data}", self.message),
        }
    }
}

impl Message {
    /// Reads one line. It gives `None` if that is no message, such as a line of a log.
    pub fn parse(line: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Members {
            id: Option<Value>,
            method: Option<String>,
            #[serde(default)]
            params: Value,
            #[serde(default, deserialize_with = "even_if_null")]
            result: Option<Value>,
            error: Option<Fault>,
        }

        match serde_json::from_str(&String::from_utf8_lossy(line)).ok()? {
            Members { id: Some(id), method: Some(method), params, .. } => Some(Self::Request { id, method, params }),
            Members { id: None, method: Some(method), params, .. } => Some(Self::Notification { method, params }),
            Members { id, error: Some(fault), .. } => {
                Some(Self::Response { id: id.unwrap_or_default(), outcome: Err(fault) })
            }
            Members { id, result, .. } => Some(Self::Response { id: id?, outcome: Ok(result?) }),
        }
    }

    pub fn into_line(self) -> String {
        let message = match self {
            Self::Request { id, method, params } => {
                json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
            }
            Self::Notification { method, params } => json!({"jsonrpc": "2.0", "method": method, "params": params}),
            Self::Response { id, outcome: Ok(result) } => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Self::Response { id, outcome: Err(error) } => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        };
        format!("{message}\n")
    }
}

/// Reads a member that is there, so that a null differs from a missing one.
fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}
