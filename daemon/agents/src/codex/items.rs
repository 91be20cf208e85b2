//! The items of a Codex turn that are calls, and the requests that belong to them.

use std::path::PathBuf;

use grinta_engine::{CallKind, CallStatus};
use grinta_policy::{Level, Masker};
use serde_json::{Value, json};

use crate::intent::{Intent, Subject, mcp_tool};
use crate::json::{list, string};
use crate::rpc::Fault;
use crate::text;
use crate::transcript::{Grant, Ticket, Transcript};

/// Opens the call that an item stands for, if it stands for one.
pub(super) fn started(item: &Value, transcript: &mut Transcript) {
    if let Some(intent) = intent(item, &transcript.masker) {
        transcript.mention(string(&item["id"]), intent, true);
    }
}

/// Closes an item's call with its result.
pub(super) fn completed(item: &Value, transcript: &mut Transcript) {
    let key = string(&item["id"]);
    // A command that outlived an earlier turn was closed with it.
    if transcript.intent(key).is_none() {
        return;
    }
    started(item, transcript);
    let status = match string(&item["status"]) {
        "failed" => CallStatus::Failed,
        "declined" => CallStatus::Refused,
        _ => CallStatus::Ok,
    };

    let parts = list(&item["result"]["content"]).map(|part| &part["text"]);
    let output = [&item["aggregatedOutput"], &item["error"]["message"]].into_iter().chain(parts);
    transcript.set_exit_code(key, item["exitCode"].as_i64().and_then(|code| code.try_into().ok()));
    transcript.finish(key, status, &output.filter_map(Value::as_str).collect::<Vec<_>>().join("\n"));
}

/// Reports what Codex has typed into a running command, which may be a shell, as a call of its own.
pub(super) fn typed(params: &Value, transcript: &mut Transcript) {
    let line = string(&params["stdin"]).trim();
    // Codex types nothing in order to wait for more output.
    if line.is_empty() {
        return;
    }
    let key = format!("{}/typed", string(&params["itemId"]));
    transcript.mention(&key, Intent::new("terminal", Subject::Shell { command: line.to_owned(), cwd: None }), true);
    transcript.finish(&key, CallStatus::Ok, "Typed into a running command.");
}

/// Passes a request for approval on to the engine, with the two answers that Codex expects for it.
pub(super) fn ask(id: Value, method: &str, params: &Value, transcript: &mut Transcript) {
    let key = string(&params["itemId"]);
    let decisions = [json!({"decision": "accept"}), json!({"decision": "decline"})];
    let unknown = |tool: &str, kind| Intent::opaque(tool, string(&params["reason"]), Level::High).with_kind(kind);
    let (key, intent, [yes, no]) = match method {
        "item/commandExecution/requestApproval" if !params["networkApprovalContext"].is_null() => {
            let host = string(&params["networkApprovalContext"]["host"]);
            (None, Intent::opaque("network", host, Level::High).with_kind(CallKind::Fetch), decisions)
        }
        "item/commandExecution/requestApproval" => {
            (Some(key), command(params).unwrap_or_else(|| unknown("shell", CallKind::Execute)), decisions)
        }
        "item/fileChange/requestApproval" => (
            Some(key),
            transcript.intent(key).cloned().unwrap_or_else(|| unknown("edit_file", CallKind::Edit)),
            decisions,
        ),
        "item/permissions/requestApproval" => {
            let wanted = &params["permissions"];
            let answers = [wanted, &json!({})].map(|granted| json!({"permissions": granted, "scope": "turn"}));
            (None, Intent::opaque("permissions", &wanted.to_string(), Level::High), answers)
        }
        // A form with no fields is a question of yes or no, which is how Codex asks about an MCP tool.
        "mcpServer/elicitation/request" => {
            let no = json!({"action": "decline"});
            if params["requestedSchema"]["properties"] != json!({}) {
                return transcript.respond(id, Ok(no));
            }
            let intent = match params["_meta"]["tool_name"].as_str() {
                Some(tool) => {
                    Intent::mcp(&mcp_tool(string(&params["serverName"]), tool), &params["_meta"]["tool_params"])
                }
                None => Intent::opaque("mcp", string(&params["message"]), Level::High),
            };
            let key = transcript.find_unasked(&intent);
            let yes = Grant::Reply(json!({"action": "accept", "content": {}}));
            return transcript.ask(key.as_deref(), intent, Ticket { id, yes, no: Ok(no) });
        }
        _ => return transcript.respond(id, Err(Fault::unknown_method(method))),
    };
    transcript.ask(key, intent, Ticket { id, yes: Grant::Reply(yes), no: Ok(no) });
}

/// Says what an item does, or gives `None` if it is not a call.
fn intent(item: &Value, masker: &Masker) -> Option<Intent> {
    Some(match string(&item["type"]) {
        "commandExecution" => command(item)?,
        "fileChange" => change(&item["changes"], masker)?,
        "imageView" => Intent::new("read_file", Subject::Read(vec![string(&item["path"]).into()])),
        "webSearch" => Intent::opaque("fetch", string(&item["query"]), Level::Ordinary).with_kind(CallKind::Fetch),
        "collabAgentToolCall" => Intent::opaque("agent", string(&item["tool"]), Level::Ordinary),
        "mcpToolCall" => Intent::mcp(&mcp_tool(string(&item["server"]), string(&item["tool"])), &item["arguments"]),
        _ => return None,
    })
}

/// Reads the command of an item or a request. Codex runs a list of words, and shows it quoted as for a shell.
fn command(item: &Value) -> Option<Intent> {
    let line = item["command"].as_str()?;
    let cwd = item["cwd"].as_str().map(PathBuf::from);
    Some(match shlex::split(line) {
        Some(words) => Intent::program(&words, cwd),
        None => Intent::new("shell", Subject::Shell { command: line.to_owned(), cwd }),
    })
}

/// Reads the paths and the diff of a file change.
fn change(changes: &Value, masker: &Masker) -> Option<Intent> {
    let mut paths = Vec::new();
    let mut replaced = Vec::new();
    let mut patch = String::new();
    for change in list(changes) {
        let path = string(&change["path"]);
        let body = string(&change["diff"]);
        let moved = change["kind"]["move_path"].as_str();
        paths.extend([path].into_iter().chain(moved).map(PathBuf::from));
        let is_whole = matches!(string(&change["kind"]["type"]), "add" | "delete");
        replaced.extend(if is_whole { Some(path) } else { moved }.map(PathBuf::from));
        // For a whole file, `diff` holds its content.
        patch += &match string(&change["kind"]["type"]) {
            "add" => text::diff(path, None, Some(body), masker),
            "delete" => text::diff(path, Some(body), None, masker),
            _ => format!("--- {path}\n+++ {}\n{}", moved.unwrap_or(path), masker.mask(body)),
        };
    }
    (!paths.is_empty())
        .then(|| Intent::new("edit_file", Subject::Write(paths)).with_replaced(replaced).with_diff(&patch))
}
