//! A session's events as ACP updates.

use std::collections::HashMap;
use std::path::PathBuf;

use agent_client_protocol::v1::schema::{
    ContentChunk, CurrentModeUpdate, PermissionOption, PermissionOptionKind, Plan, PlanEntry, PlanEntryPriority,
    PlanEntryStatus, SessionUpdate, ToolCall, ToolCallLocation, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields,
    ToolKind,
};
use grinta_proto::v1::event::Kind;
use grinta_proto::v1::{Answer, ApprovalRequested, CallRequested, CallStatus, PlanStep, StepStatus};
use serde_json::json;

use super::content::code;
use crate::{describe, text};

/// An update replaces a call's content, so only this much of the end of its live output is sent each time.
const LIVE_OUTPUT_BYTES: usize = 8 << 10;

pub(super) struct Translator {
    workspace: PathBuf,
    /// What has been streamed of the open reply.
    text: String,
    reasoning: String,
    output: HashMap<u64, String>,
}

impl Translator {
    pub fn new(workspace: &str) -> Self {
        Self { workspace: workspace.into(), text: String::new(), reasoning: String::new(), output: HashMap::new() }
    }

    pub fn translate(&mut self, event: &Kind) -> Vec<SessionUpdate> {
        let update = match event {
            Kind::MessageQueued(message) => SessionUpdate::UserMessageChunk(chunk(&message.text)),
            Kind::TextDelta(delta) => {
                self.text += &delta.text;
                SessionUpdate::AgentMessageChunk(chunk(&delta.text))
            }
            Kind::ReasoningDelta(delta) => {
                self.reasoning += &delta.text;
                SessionUpdate::AgentThoughtChunk(chunk(&delta.text))
            }
            Kind::ModelReplied(reply) => {
                let thought = rest(&mut self.reasoning, &reply.reasoning).map(SessionUpdate::AgentThoughtChunk);
                let said = rest(&mut self.text, &reply.text).map(SessionUpdate::AgentMessageChunk);
                return thought.into_iter().chain(said).collect();
            }
            Kind::ModelFailed(failure) if failure.retry_at_ms.is_some() => {
                self.aside(&format!("The model request failed, and will be sent again: {}", failure.message))
            }
            Kind::RunnerLost(loss) if loss.attempt.is_some() => self.aside(&format!("Recovering: {}", loss.detail)),
            Kind::ProofRefused(refused) => self.aside(&format!("Quarantined: {}", describe::refusal(refused))),
            Kind::Notice(notice) if !notice.to_model => self.aside(&notice.text),
            Kind::QuestionAsked(asked) => SessionUpdate::AgentMessageChunk(chunk(&asked.question)),
            Kind::TurnEnded(_) => {
                (self.text, self.reasoning) = Default::default();
                return Vec::new();
            }
            Kind::PlanUpdated(plan) => SessionUpdate::Plan(Plan::new(plan.steps.iter().map(entry).collect())),
            Kind::SettingsChanged(new) => {
                SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(text::word(new.mode())))
            }
            Kind::CallRequested(call) => SessionUpdate::ToolCall(self.call(call)),
            Kind::CallStarted(call) => {
                change(call.action, ToolCallUpdateFields::new().status(ToolCallStatus::InProgress))
            }
            Kind::OutputDelta(delta) => {
                let output = self.output.entry(delta.action).or_default();
                *output += &delta.text;
                output.drain(..output.ceil_char_boundary(output.len().saturating_sub(LIVE_OUTPUT_BYTES)));
                change(delta.action, ToolCallUpdateFields::new().content(Vec::from_iter(code("", output))))
            }
            Kind::CallFinished(call) => {
                self.output.remove(&call.action);
                let ok = call.status() == CallStatus::Ok;
                let status = if ok { ToolCallStatus::Completed } else { ToolCallStatus::Failed };
                let content: Vec<_> = code("", &call.output).into_iter().chain(code("diff", call.diff())).collect();
                change(call.action, ToolCallUpdateFields::new().status(status).content(content))
            }
            _ => return Vec::new(),
        };
        vec![update]
    }

    /// Grinta's own words. What was streamed before them cannot be taken back, so it is left behind.
    fn aside(&mut self, text: &str) -> SessionUpdate {
        (self.text, self.reasoning) = Default::default();
        SessionUpdate::AgentMessageChunk(chunk(&format!("\n\n[Grinta] {text}\n\n")))
    }

    fn call(&self, call: &CallRequested) -> ToolCall {
        let kind = kind(&call.tool);
        let title = match kind {
            ToolKind::Execute if !call.title.is_empty() => call.title.clone(),
            _ => format!("{} {}", call.tool, call.title),
        };
        let shown = ToolCall::new(call.action.to_string(), title).kind(kind);
        match kind {
            ToolKind::Read | ToolKind::Edit => {
                shown.locations(vec![ToolCallLocation::new(self.workspace.join(&call.title))])
            }
            _ if call.tool == "shell" => shown.raw_input(json!({"command": call.title})),
            _ => shown,
        }
    }
}

/// The options are named after the API's answers.
pub(super) fn permission(asked: &ApprovalRequested) -> (ToolCallUpdate, Vec<PermissionOption>) {
    let content = code("", &asked.reasons.join("\n")).into_iter().chain(code("diff", asked.preview()));
    let fields = ToolCallUpdateFields::new().title(asked.title.clone()).kind(kind(&asked.tool));
    let options = [
        (Answer::Once, "Allow", PermissionOptionKind::AllowOnce),
        (Answer::Session, "Allow for this session", PermissionOptionKind::AllowAlways),
        (Answer::Deny, "Deny", PermissionOptionKind::RejectOnce),
    ];
    let options = options.into_iter().filter(|(answer, ..)| asked.grantable || *answer != Answer::Session);
    (
        ToolCallUpdate::new(asked.action.to_string(), fields.content(content.collect::<Vec<_>>())),
        options.map(|(answer, name, kind)| PermissionOption::new(answer.as_str_name(), name, kind)).collect(),
    )
}

fn kind(tool: &str) -> ToolKind {
    match tool {
        "shell" | "terminal" => ToolKind::Execute,
        "read_file" => ToolKind::Read,
        "write_file" | "edit_file" => ToolKind::Edit,
        "grep" | "glob" | "search" | "lsp" => ToolKind::Search,
        "plan" | "think" => ToolKind::Think,
        "fetch" => ToolKind::Fetch,
        _ => ToolKind::Other,
    }
}

/// What the editor still lacks of a whole text. If it missed a delta, that is all of it.
fn rest(streamed: &mut String, whole: &str) -> Option<ContentChunk> {
    let rest = match whole.strip_prefix(&std::mem::take(streamed)) {
        Some(rest) => rest.to_owned(),
        None if whole.is_empty() => return None,
        None => format!("\n\n{whole}"),
    };
    (!rest.is_empty()).then(|| chunk(&rest))
}

fn chunk(text: &str) -> ContentChunk {
    ContentChunk::new(text.into())
}

fn change(action: u64, fields: ToolCallUpdateFields) -> SessionUpdate {
    SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(action.to_string(), fields))
}

fn entry(step: &PlanStep) -> PlanEntry {
    let status = match step.status() {
        StepStatus::Completed => PlanEntryStatus::Completed,
        StepStatus::InProgress => PlanEntryStatus::InProgress,
        StepStatus::Pending | StepStatus::Unspecified => PlanEntryStatus::Pending,
    };
    PlanEntry::new(&step.text, PlanEntryPriority::Medium, status)
}
