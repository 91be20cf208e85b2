//! The calls that an agent reports. Each update says only what has changed, so the rest is remembered here.

use std::collections::BTreeMap;
use std::path::PathBuf;

use agent_client_protocol::v1::schema::{ToolCall, ToolCallContent, ToolCallStatus, ToolCallUpdate, ToolKind};
use grinta_engine::{CallKind, CallStatus};
use grinta_policy::{Level, Masker};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::messages::plain_text;
use crate::intent::{Intent, MCP_PREFIX, Subject};
use crate::json::list;
use crate::presets::OTHER_DIRECTORIES;
use crate::text;
use crate::transcript::Transcript;

/// Each open call with all its updates applied, by the agent's key for it.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Calls {
    open: BTreeMap<String, ToolCall>,
}

impl Calls {
    pub fn is_open(&self, key: &str) -> bool {
        self.open.contains_key(key)
    }

    /// Returns whether the agent has said that the call with this key is running.
    pub fn is_running(&self, key: &str) -> bool {
        self.open.get(key).is_some_and(|call| call.status == ToolCallStatus::InProgress)
    }

    pub fn clear(&mut self) {
        self.open.clear();
    }

    /// Takes a new call or an update to one, and passes its progress or its result on.
    pub fn update(&mut self, update: ToolCallUpdate, transcript: &mut Transcript) {
        let key = update.tool_call_id.to_string();
        let call = self.merge(update, transcript);
        transcript.mention(&key, intent(call, &transcript.masker), call.status != ToolCallStatus::Pending);
        transcript.set_dormant(&key, !transcript.quirks().may_run_while_pending(call));

        let output = output(call);
        let status = match call.status {
            ToolCallStatus::Completed => CallStatus::Ok,
            ToolCallStatus::Failed if transcript.quirks().was_stopped_by_own_rule(call) => CallStatus::Refused,
            ToolCallStatus::Failed => CallStatus::Failed,
            // Before a call runs, its content describes it.
            ToolCallStatus::Pending => return call.content.retain(|part| matches!(part, ToolCallContent::Diff(_))),
            _ => return transcript.replace_output(&key, &output),
        };
        transcript.set_exit_code(&key, call.raw_output.as_ref().and_then(exit_code));
        transcript.finish(&key, status, &output);
        self.open.remove(&key);
    }

    /// Returns what the call in a permission request would do. The request often says less than the updates before it.
    pub fn requested(&mut self, mut update: ToolCallUpdate, transcript: &Transcript) -> Intent {
        // A call that runs may ask again, and is still running then.
        if self.is_running(&update.tool_call_id.0) {
            update.fields.status = None;
        }
        let call = self.merge(update, transcript);
        let intent = intent(call, &transcript.masker);
        // What describes the request is not the call's output.
        call.content.clear();
        intent
    }

    /// Adds an update to what is known of its call.
    fn merge(&mut self, update: ToolCallUpdate, transcript: &Transcript) -> &mut ToolCall {
        let key = update.tool_call_id.to_string();
        let mut fields = update.fields;
        let call = self.open.entry(key).or_insert_with(|| ToolCall::new(update.tool_call_id, ""));
        if let (Some(Value::Object(known)), Some(Value::Object(new))) = (&mut call.raw_input, &mut fields.raw_input) {
            known.append(new);
            fields.raw_input = None;
        }
        fields.locations.take_if(|locations| locations.is_empty());
        call.update(fields);
        call.meta = update.meta;
        transcript.quirks().complete_call(call, &transcript.mcp_servers);
        call
    }
}

/// Says what a call will do. One that the agent does not describe well enough is opaque.
fn intent(call: &ToolCall, masker: &Masker) -> Intent {
    let input = call.raw_input.as_ref().unwrap_or(&Value::Null);
    let mut paths: Vec<PathBuf> = call.locations.iter().map(|location| location.path.clone()).collect();
    let mut patch = String::new();
    let mut replaced = Vec::new();
    for part in &call.content {
        if let ToolCallContent::Diff(diff) = part {
            patch += &text::diff(&diff.path.to_string_lossy(), diff.old_text.as_deref(), Some(&diff.new_text), masker);
            paths.push(diff.path.clone());
            // An edit names the text that it changes, and a call that writes a whole file gives its `content`.
            if diff.old_text.as_deref().is_none_or(str::is_empty) || input["content"].is_string() {
                replaced.push(diff.path.clone());
            }
        }
    }
    // A search of files has a pattern, and covers the workspace unless it names a path.
    let searches_files = call.kind == ToolKind::Search && input["pattern"].is_string();
    paths.extend(input["path"].as_str().filter(|_| searches_files && paths.is_empty()).map(PathBuf::from));
    paths.sort();
    paths.dedup();

    let cwd = ["workdir", "cwd"].iter().find_map(|member| input[member].as_str()).map(PathBuf::from);
    let opaque = |tool: &str, level| Intent::opaque(tool, &call.title, level);
    let mcp_tool = call.name.as_deref().filter(|name| name.starts_with(MCP_PREFIX));
    if let Some(tool) = mcp_tool {
        return Intent::mcp(tool, input);
    }
    let intent = match call.kind {
        ToolKind::Execute => match serde_json::from_value::<Vec<String>>(input["command"].clone()) {
            Ok(words) => Intent::program(&words, cwd),
            Err(_) => match input["command"].as_str() {
                Some(command) => Intent::new("shell", Subject::Shell { command: command.to_owned(), cwd }),
                None => opaque("shell", Level::High),
            },
        },
        ToolKind::Search if searches_files && paths.is_empty() => opaque("search", Level::ReadOnly),
        ToolKind::Read | ToolKind::Search if paths.is_empty() => opaque("search", Level::Ordinary),
        ToolKind::Read => Intent::new("read_file", Subject::Read(paths)),
        ToolKind::Search => Intent::new("search", Subject::Read(paths)),
        ToolKind::Edit | ToolKind::Delete | ToolKind::Move if !paths.is_empty() => {
            let replaced = if call.kind == ToolKind::Delete { paths.clone() } else { replaced };
            Intent::new("edit_file", Subject::Write(paths)).with_replaced(replaced)
        }
        ToolKind::Think => opaque("think", Level::ReadOnly),
        ToolKind::Fetch => opaque("fetch", Level::Ordinary),
        _ => opaque("tool", Level::High),
    };
    let others = list(&input[OTHER_DIRECTORIES]).filter_map(Value::as_str);
    intent.with_other_directories(others.map(PathBuf::from)).with_kind(kind(call.kind)).with_diff(&patch)
}

fn kind(kind: ToolKind) -> CallKind {
    match kind {
        ToolKind::Execute => CallKind::Execute,
        ToolKind::Read => CallKind::Read,
        ToolKind::Search => CallKind::Search,
        ToolKind::Edit | ToolKind::Delete | ToolKind::Move => CallKind::Edit,
        ToolKind::Fetch => CallKind::Fetch,
        _ => CallKind::Other,
    }
}

/// Returns a call's output so far: its content, or its raw output if it has none.
fn output(call: &ToolCall) -> String {
    let parts = call.content.iter().filter_map(|part| match part {
        ToolCallContent::Content(content) => Some(plain_text(&content.content)),
        _ => None,
    });
    let raw = || call.raw_output.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned();
    parts.reduce(|all, part| all + "\n" + &part).unwrap_or_else(raw)
}

/// Finds a command's exit code where OpenCode and the Codex adapter put it. The protocol has no member for it.
fn exit_code(raw_output: &Value) -> Option<i32> {
    let code = ["/metadata/exit", "/exit_code"].iter().find_map(|pointer| raw_output.pointer(pointer)?.as_i64());
    code?.try_into().ok()
}
