//! Speaks JSON-RPC on the standard streams, for the agent and the MCP server.

use std::io::Write;

use serde_json::Value;

pub fn send(mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    let _ = std::io::stdout().write_all(format!("{message}\n").as_bytes());
}

/// Reads the next message. If the input has ended, the program lingers for ever, as a careless one does.
pub fn receive() -> Value {
    let line = std::io::stdin().lines().next().and_then(Result::ok);
    line.and_then(|line| serde_json::from_str(&line).ok()).unwrap_or_else(|| {
        loop {
            std::thread::park();
        }
    })
}
