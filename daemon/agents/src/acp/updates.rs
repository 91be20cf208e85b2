//! What an agent streams during a prompt.

use std::path::PathBuf;

use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, PlanEntryStatus, SessionUpdate, ToolCall, ToolCallContent, ToolCallStatus,
    ToolCallUpdate, ToolKind,
};
use grinta_engine::CallStatus;
use grinta_engine::event::{PlanStep, StepStatus};
use grinta_policy::{Level, Masker};
use serde_json::Value;

use super::{Acp, handshake};
use crate::intent::{Intent, Subject};
use crate::text;
use crate::transcript::Transcript;

impl Acp {
    pub(super) fn update(&mut self, update: SessionUpdate, transcript: &mut Transcript) {
        if !transcript.is_listening() {
            return;
        }
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => self.say(chunk, transcript),
            SessionUpdate::AgentThoughtChunk(chunk) => transcript.think(&plain(&chunk.content)),
            SessionUpdate::ToolCall(call) => {
                let key = self.merge(call.into());
                self.follow(&key, transcript);
            }
            SessionUpdate::ToolCallUpdate(update) if self.calls.contains_key(&*update.tool_call_id.0) => {
                let key = self.merge(update);
                self.follow(&key, transcript);
            }
            SessionUpdate::Plan(plan) => transcript.plan(plan.entries.into_iter().map(|entry| PlanStep {
                text: entry.content,
                status: match entry.status {
                    PlanEntryStatus::Completed => StepStatus::Completed,
                    PlanEntryStatus::InProgress => StepStatus::InProgress,
                    _ => StepStatus::Pending,
                },
            })),
            SessionUpdate::UsageUpdate(usage) => {
                let dollars = usage.cost.filter(|cost| cost.currency == "USD").map(|cost| cost.amount);
                self.stated_micros = dollars.map(|dollars| (dollars * 1e6).round() as u64).or(self.stated_micros);
            }
            SessionUpdate::CurrentModeUpdate(update) => {
                self.change_mode(update.current_mode_id.to_string(), transcript)
            }
            SessionUpdate::ConfigOptionUpdate(update) => {
                if let Some((_, select)) = handshake::mode_option(&update.config_options) {
                    self.change_mode(select.current_value.to_string(), transcript);
                }
            }
            _ => {}
        }
    }

    fn say(&mut self, chunk: ContentChunk, transcript: &mut Transcript) {
        let id = chunk.message_id.map(|id| id.to_string());
        if id != self.message_id && transcript.is_speaking() {
            transcript.flush();
        }
        self.message_id = id;
        transcript.say(&plain(&chunk.content));
    }

    fn change_mode(&mut self, mode: String, transcript: &mut Transcript) {
        if self.mode.as_ref() != Some(&mode) {
            self.mode = Some(mode);
            transcript.started(self.session_id(), self.mode.clone());
        }
    }

    /// Adds to what is known of a call. A permission request often says less than the updates before it.
    pub(super) fn merge(&mut self, update: ToolCallUpdate) -> String {
        let (key, mut fields) = (update.tool_call_id.to_string(), update.fields);
        let call = self.calls.entry(key.clone()).or_insert_with(|| ToolCall::new(update.tool_call_id, ""));
        if let (Some(Value::Object(known)), Some(Value::Object(new))) = (&mut call.raw_input, &mut fields.raw_input) {
            known.append(new);
            fields.raw_input = None;
        }
        fields.locations.take_if(|locations| locations.is_empty());
        call.update(fields);
        key
    }

    fn follow(&mut self, key: &str, transcript: &mut Transcript) {
        let Some(call) = self.calls.get_mut(key) else { return };
        transcript.mention(key, intent(call, &transcript.masker), call.status != ToolCallStatus::Pending);
        let output = output(call);
        let status = match call.status {
            ToolCallStatus::Completed => CallStatus::Ok,
            ToolCallStatus::Failed => CallStatus::Failed,
            // Before a call runs, its content describes it.
            ToolCallStatus::Pending => return call.content.retain(|part| matches!(part, ToolCallContent::Diff(_))),
            _ => return transcript.replace_output(key, &output),
        };
        transcript.set_exit_code(key, call.raw_output.as_ref().and_then(exit_code));
        transcript.finish(key, status, &output);
        self.calls.remove(key);
    }
}

pub(super) fn intent(call: &ToolCall, masker: &Masker) -> Intent {
    let input = call.raw_input.as_ref().unwrap_or(&Value::Null);
    let mut paths: Vec<PathBuf> = call.locations.iter().map(|location| location.path.clone()).collect();
    let mut patch = String::new();
    for part in &call.content {
        if let ToolCallContent::Diff(diff) = part {
            patch += &text::diff(&diff.path.to_string_lossy(), diff.old_text.as_deref(), Some(&diff.new_text), masker);
            paths.push(diff.path.clone());
        }
    }
    paths.sort();
    paths.dedup();
    let cwd = ["workdir", "cwd"].iter().find_map(|member| input[member].as_str()).map(PathBuf::from);
    let opaque = |tool: &str, level| Intent::opaque(tool, &call.title, level);
    let intent = match call.kind {
        ToolKind::Execute => match serde_json::from_value::<Vec<String>>(input["command"].clone()) {
            Ok(words) => Intent::program(&words, cwd),
            Err(_) => match input["command"].as_str() {
                Some(command) => Intent::new("shell", Subject::Shell { command: command.to_owned(), cwd }),
                None => opaque("shell", Level::High),
            },
        },
        ToolKind::Read | ToolKind::Search if paths.is_empty() => opaque("search", Level::Ordinary),
        ToolKind::Read => Intent::new("read_file", Subject::Read(paths)),
        ToolKind::Search => Intent::new("search", Subject::Read(paths)),
        ToolKind::Edit | ToolKind::Delete | ToolKind::Move if !paths.is_empty() => {
            Intent::new("edit_file", Subject::Write(paths))
        }
        ToolKind::Think => opaque("think", Level::ReadOnly),
        ToolKind::Fetch => opaque("fetch", Level::Ordinary),
        _ => opaque("tool", Level::High),
    };
    intent.with_diff(&patch)
}

fn output(call: &ToolCall) -> String {
    let parts = call.content.iter().filter_map(|part| match part {
        ToolCallContent::Content(content) => Some(plain(&content.content)),
        _ => None,
    });
    let raw = || call.raw_output.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned();
    parts.reduce(|all, part| all + "\n" + &part).unwrap_or_else(raw)
}

/// The protocol has no member for it. These are where OpenCode and the Codex adapter put it.
fn exit_code(raw_output: &Value) -> Option<i32> {
    let code = ["/metadata/exit", "/exit_code"].iter().find_map(|pointer| raw_output.pointer(pointer)?.as_i64());
    code?.try_into().ok()
}

fn plain(content: &ContentBlock) -> String {
    match content {
        ContentBlock::Text(text) => text.text.clone(),
        ContentBlock::ResourceLink(link) => link.uri.clone(),
        ContentBlock::Image(_) => "[image]".to_owned(),
        _ => "[attachment]".to_owned(),
    }
}
