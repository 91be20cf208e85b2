//! The Agent Client Protocol, version 1, from the client's side.

mod calls;
mod conversation;
mod messages;
mod requests;

use std::path::PathBuf;

use agent_client_protocol::JsonRpcMessage;
use agent_client_protocol::v1::schema::{
    AGENT_METHOD_NAMES as METHODS, CancelNotification, ContentChunk, PlanEntry, PlanEntryStatus, PromptRequest,
    PromptResponse, RequestPermissionOutcome, RequestPermissionResponse, SessionNotification, SessionUpdate,
    StopReason,
};
use grinta_engine::conversation::Usage;
use grinta_engine::event::{Cutoff, PlanStep, StepStatus};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::calls::Calls;
use self::conversation::Conversation;
use self::messages::{plain_text, read, send};
use crate::dialect::Dialect;
use crate::failure::Failure;
use crate::rpc::Outcome;
use crate::transcript::{Phase, Transcript};

/// The state of one connection to an ACP agent. It is stored with a parked agent.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Acp {
    #[serde(flatten)]
    conversation: Conversation,
    /// The id of the message that is being streamed, if the agent gives its messages ids.
    message_id: Option<String>,
    calls: Calls,
    /// What the agent last said that the conversation has cost, in millionths of a dollar.
    stated_micros: Option<u64>,
    /// How much of the conversation's cost has been journalled.
    spent_micros: u64,
}

impl Acp {
    pub fn new(workspace: PathBuf, conversation: Option<String>, mode: Option<String>, spent_micros: u64) -> Self {
        Self { conversation: Conversation::new(workspace, conversation, mode), spent_micros, ..Self::default() }
    }

    /// Takes what the agent streams during a prompt.
    fn update(&mut self, update: SessionUpdate, transcript: &mut Transcript) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => self.say(chunk, transcript),
            SessionUpdate::AgentThoughtChunk(chunk) => transcript.think(&plain_text(&chunk.content)),
            SessionUpdate::ToolCall(call) => self.calls.update(call.into(), transcript),
            SessionUpdate::ToolCallUpdate(update) if self.calls.is_open(&update.tool_call_id.0) => {
                self.calls.update(update, transcript);
            }
            SessionUpdate::Plan(plan) => transcript.plan(plan.entries.into_iter().map(plan_step)),
            SessionUpdate::UsageUpdate(usage) => {
                if let Some(cost) = usage.cost.filter(|cost| cost.currency == "USD") {
                    self.stated_micros = Some((cost.amount * 1e6).round() as u64);
                }
            }
            SessionUpdate::CurrentModeUpdate(update) => {
                self.conversation.mode_changed(update.current_mode_id.to_string(), transcript);
            }
            SessionUpdate::ConfigOptionUpdate(update) => {
                self.conversation.options_changed(&update.config_options, transcript);
            }
            _ => {}
        }
    }

    /// Adds a piece of the agent's reply. A piece with a new message id begins a new reply.
    fn say(&mut self, chunk: ContentChunk, transcript: &mut Transcript) {
        let id = chunk.message_id.map(|id| id.to_string());
        if id != self.message_id && transcript.is_speaking() {
            transcript.flush();
        }
        self.message_id = id;
        transcript.say(&plain_text(&chunk.content));
    }

    /// Reports what the prompt used, and how it ended.
    fn prompt_ended(&mut self, response: PromptResponse, transcript: &mut Transcript) -> Result<(), Failure> {
        let usage = response.usage.map(|usage| Usage {
            input: usage.input_tokens,
            cache_read: usage.cached_read_tokens.unwrap_or(0),
            cache_write: usage.cached_write_tokens.unwrap_or(0),
            output: usage.output_tokens,
        });
        // A total that went down has started again from nothing.
        let cost = self.stated_micros.map(|total| total.checked_sub(self.spent_micros).unwrap_or(total));
        self.spent_micros = self.stated_micros.unwrap_or(self.spent_micros);
        transcript.account(usage.unwrap_or_default(), cost);

        self.calls.clear();
        match response.stop_reason {
            StopReason::MaxTokens => transcript.limited("tokens", Cutoff::Tokens),
            StopReason::MaxTurnRequests => transcript.limited("model requests", Cutoff::Steps),
            StopReason::Refusal => return Err(Failure::Declined),
            _ => transcript.answered(),
        }
        Ok(())
    }
}

impl Dialect for Acp {
    fn open(&mut self, transcript: &mut Transcript) {
        transcript.priced = true;
        self.conversation.begin_handshake(transcript);
    }

    fn prompt(&mut self, text: String, transcript: &mut Transcript) {
        send(PromptRequest::new(self.conversation.session_id(), vec![text.into()]), transcript);
    }

    fn cancel(&mut self, transcript: &mut Transcript) {
        transcript.notify(METHODS.session_cancel, json!(CancelNotification::new(self.conversation.session_id())));
        transcript.void_requests(&json!(RequestPermissionResponse::new(RequestPermissionOutcome::Cancelled)));
    }

    fn on_response(&mut self, method: &str, outcome: Outcome, transcript: &mut Transcript) -> Result<(), Failure> {
        if transcript.phase == Phase::Handshake {
            // A new conversation has cost nothing, whatever the one before it did.
            if method == METHODS.session_new {
                self.spent_micros = 0;
            }
            return self.conversation.continue_handshake(method, outcome, transcript);
        }
        let result = outcome.map_err(|fault| self.conversation.failure(method, &fault))?;
        self.prompt_ended(read(method, result)?, transcript)
    }

    fn on_notification(&mut self, method: &str, params: Value, transcript: &mut Transcript) -> Result<(), Failure> {
        // An update of a kind that a later version of the protocol added is passed over.
        if SessionNotification::matches_method(method)
            && let Ok(notification) = serde_json::from_value::<SessionNotification>(params)
            && self.conversation.has_id(&notification.session_id.0)
            && transcript.is_listening()
        {
            self.update(notification.update, transcript);
        }
        Ok(())
    }

    fn on_request(&mut self, id: Value, method: &str, params: Value, transcript: &mut Transcript) {
        if let Err(fault) = requests::handle(&id, method, &params, &mut self.calls, transcript) {
            transcript.respond(id, Err(fault));
        }
    }

    fn on_lull(&mut self, transcript: &mut Transcript) {
        self.conversation.end_replay(transcript);
    }
}

fn plan_step(entry: PlanEntry) -> PlanStep {
    let status = match entry.status {
        PlanEntryStatus::Completed => StepStatus::Completed,
        PlanEntryStatus::InProgress => StepStatus::InProgress,
        _ => StepStatus::Pending,
    };
    PlanStep { text: entry.content, status }
}
