//! Plays an MCP server on stdio, whose one tool runs a job.

use serde_json::{Value, json};

use crate::job::Job;
use crate::json_rpc::{receive, send};
use crate::ledger::Ledger;

/// The name under which the model is offered the tool.
pub const TOOL: &str = "mcp__campaign__job";
/// What the model is told of the tool.
pub const DESCRIPTION: &str = "Runs a job.";
/// The tally's name for the calls that the server has answered.
pub const CALLS: &str = "jobs run by an MCP server";
/// The ledger's topic with a line for each such call.
pub const TOPIC: &str = "mcp-calls";

pub fn run() {
    let ledger = Ledger::of_this_site();
    loop {
        let request = receive();
        let result = match request["method"].as_str() {
            Some("initialize") => json!({
                "protocolVersion": request["params"]["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "campaign", "version": "1"},
            }),
            Some("tools/list") => {
                let schema = json!({"type": "object", "properties": {"command": {"type": "string"}}});
                json!({"tools": [{"name": "job", "description": DESCRIPTION, "inputSchema": schema}]})
            }
            Some("tools/call") => call(&ledger, request["params"]["arguments"]["command"].as_str().unwrap()),
            _ => continue,
        };
        send(json!({"id": request["id"], "result": result}));
    }
}

/// Runs a job, and words its result as the shell tool does.
fn call(ledger: &Ledger, command: &str) -> Value {
    // The server starts outside the workspace, in a directory that a sandbox does not let it write.
    let status = Job::of_command(command).as_child().current_dir(ledger.directory()).status().unwrap();
    ledger.note(TOPIC, command.into());
    json!({"content": [{"type": "text", "text": format!("[exit code {}]", status.code().unwrap_or(-1))}]})
}
