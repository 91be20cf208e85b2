//! The Agent Client Protocol, version 1, from the client's side.

mod calls;
mod conversation;
mod messages;
mod options;
mod requests;
mod settings;

use std::path::PathBuf;

use agent_client_protocol::JsonRpcMessage;
use agent_client_protocol::v1::schema::{
    AGENT_METHOD_NAMES as METHODS, CLIENT_METHOD_NAMES, CancelNotification, ContentChunk, PlanEntry, PlanEntryStatus,
    PromptResponse, RequestPermissionOutcome, RequestPermissionResponse, SessionNotification, SessionUpdate,
    StopReason,
};
use grinta_engine::agent::Resume;
use grinta_engine::conversation::Usage;
use grinta_engine::event::{Cutoff, PlanStep, StepStatus};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::calls::Calls;
use self::conversation::Conversation;
use self::messages::{blocks, plain_text, read};
use crate::dialect::{Dialect, PING, Wanted};
use crate::failure::Failure;
use crate::json::string;
use crate::prompt::Prompt;
use crate::rpc::Outcome;
use crate::transcript::{Phase, Transcript};

/// The extension by which an agent takes a message in the middle of a prompt.
const STEER: &str = "_session/steering";

/// How many requests may wait for the arguments of their calls. Further ones are judged by what they say themselves.
const EARLY_REQUESTS: usize = 256;

/// The state of one connection to an ACP agent. It is stored with a parked agent.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Acp {
    #[serde(flatten)]
    conversation: Conversation,
    /// The id of the message that is being streamed, if the agent gives its messages ids.
    message_id: Option<String>,
    calls: Calls,
    /// The id and the parameters of each request for permission that waits for the arguments of its call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    early_requests: Vec<(Value, Value)>,
    /// What the agent last said that the conversation has cost, in millionths of a dollar.
    stated_micros: Option<u64>,
    /// How much of the conversation's cost has been journalled.
    spent_micros: u64,
}

impl Acp {
    /// The agent works in the mode that it was last in, or else in `configured_mode`.
    pub fn new(workspace: PathBuf, resume: &Resume, wanted: Wanted, configured_mode: Option<String>) -> Self {
        let mode = resume.mode.clone().or(configured_mode);
        let mut conversation = Conversation::new(workspace, resume.conversation.clone(), mode);
        conversation.want(wanted);
        conversation.budget_micros = resume.budget_micros;
        Self { conversation, spent_micros: resume.spent_micros, ..Self::default() }
    }

    /// Takes an update of the open conversation. `raw` is the same update as it was sent.
    fn update(&mut self, update: SessionUpdate, raw: &Value, transcript: &mut Transcript) {
        use SessionUpdate::{AgentMessageChunk, AgentThoughtChunk, ToolCall};
        if matches!(update, AgentMessageChunk(_) | AgentThoughtChunk(_) | ToolCall(_)) {
            transcript.wake_for_update();
        }
        match update {
            SessionUpdate::AvailableCommandsUpdate(update) => {
                let commands = update.available_commands.iter();
                transcript.offer_commands(commands.map(|command| (&*command.name, &*command.description)));
            }
            SessionUpdate::CurrentModeUpdate(_) | SessionUpdate::ConfigOptionUpdate(_)
                if transcript.phase != Phase::Handshake =>
            {
                self.conversation.options_changed(raw, transcript);
            }
            _ if !transcript.is_listening() => {}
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
        let usage = usage.unwrap_or_default();
        // An agent that does not know its model's price states a total of 0, however many tokens it has used.
        let cost = self.take_cost().filter(|_| self.spent_micros > 0 || usage.total() == 0);
        transcript.account(usage, cost);
        if response.stop_reason == StopReason::EndTurn && transcript.phase == Phase::Prompted && transcript.is_busy() {
            transcript.go_on_unprompted();
            return Ok(());
        }

        self.leave_calls(transcript);
        match response.stop_reason {
            StopReason::MaxTokens => transcript.limited("tokens", Cutoff::Tokens),
            StopReason::MaxTurnRequests => transcript.limited("model requests", Cutoff::Steps),
            StopReason::Refusal => return Err(Failure::Declined),
            StopReason::Cancelled => transcript.cancelled(),
            _ => transcript.answered(),
        }
        Ok(())
    }

    fn take_request(&mut self, id: Value, method: &str, params: &Value, transcript: &mut Transcript) {
        if let Err(fault) = requests::handle(&id, method, params, &mut self.calls, transcript) {
            transcript.respond(id, Err(fault));
        }
    }

    /// Takes the early requests whose calls are now known to be running, or with `all` every one.
    fn take_early_requests(&mut self, all: bool, transcript: &mut Transcript) {
        for (id, params) in std::mem::take(&mut self.early_requests) {
            if all || self.calls.is_running(requested_call(&params)) {
                self.take_request(id, CLIENT_METHOD_NAMES.session_request_permission, &params, transcript);
            } else {
                self.early_requests.push((id, params));
            }
        }
    }

    /// Lets go of the calls that are open when the agent's work ends.
    fn leave_calls(&mut self, transcript: &mut Transcript) {
        self.calls.clear();
        self.early_requests.clear();
        if transcript.phase == Phase::Prompted {
            transcript.move_commands_to_background(false);
        }
    }
}

impl Dialect for Acp {
    fn open(&mut self, transcript: &mut Transcript) {
        transcript.priced = transcript.quirks().states_cost();
        self.conversation.begin_handshake(transcript);
    }

    fn prompt(&mut self, prompt: Prompt, transcript: &mut Transcript) -> Result<(), Failure> {
        self.conversation.prompt(prompt, transcript)
    }

    fn steer(&mut self, message: Prompt, transcript: &mut Transcript) {
        // Without this, an agent whose prompt has just ended would begin one that nothing answers.
        let meta = json!({"steering": {"idleBehavior": "promptRequired"}});
        let prompt = blocks(message);
        transcript
            .request(STEER, json!({"sessionId": self.conversation.session_id(), "prompt": prompt, "_meta": meta}));
    }

    fn takes_pictures(&self) -> bool {
        self.conversation.takes_pictures
    }

    fn holds_pictures(&self) -> bool {
        !self.conversation.pictures.is_empty()
    }

    fn choose(&mut self, wanted: Wanted, transcript: &mut Transcript) -> Result<(), Failure> {
        if self.conversation.want(wanted) { self.conversation.settle(transcript) } else { Ok(()) }
    }

    fn cancel(&mut self, transcript: &mut Transcript) {
        if self.conversation.withdraw_prompt() {
            return transcript.answered();
        }
        transcript.notify(METHODS.session_cancel, json!(CancelNotification::new(self.conversation.session_id())));
        let cancelled = json!(RequestPermissionResponse::new(RequestPermissionOutcome::Cancelled));
        transcript.void_requests(&cancelled);
        for (id, _) in self.early_requests.drain(..) {
            transcript.respond(id, Ok(cancelled.clone()));
        }
    }

    fn on_response(&mut self, method: &str, outcome: Outcome, transcript: &mut Transcript) -> Result<(), Failure> {
        if [METHODS.session_set_mode, METHODS.session_set_config_option, options::SET_MODEL].contains(&method) {
            return self.conversation.changed(method, outcome, transcript);
        }
        if method == STEER {
            transcript.steered(outcome.is_ok_and(|result| result["outcome"] == "injected"));
            return Ok(());
        }
        if transcript.phase == Phase::Handshake {
            // A new conversation has cost nothing, whatever the one before it did.
            if method == METHODS.session_new {
                self.spent_micros = 0;
            }
            return self.conversation.continue_handshake(method, outcome, transcript);
        }
        match outcome {
            Ok(result) => self.prompt_ended(read(method, result)?, transcript),
            Err(fault) => {
                self.calls.clear();
                self.early_requests.clear();
                Err(self.conversation.failure(method, &fault))
            }
        }
    }

    fn on_notification(&mut self, method: &str, params: Value, transcript: &mut Transcript) -> Result<(), Failure> {
        if transcript.phase != Phase::Handshake {
            transcript.quirks().overhear(method, &params, transcript);
        }
        // An update of a kind that a later version of the protocol added is passed over.
        if SessionNotification::matches_method(method)
            && let Ok(notification) = SessionNotification::deserialize(&params)
            && self.conversation.has_id(&notification.session_id.0)
        {
            self.update(notification.update, &params["update"], transcript);
            self.take_early_requests(false, transcript);
        }
        if transcript.has_come_to_rest() { self.end_unprompted(transcript) } else { Ok(()) }
    }

    fn on_request(&mut self, id: Value, method: &str, params: Value, transcript: &mut Transcript) {
        let is_early = method == CLIENT_METHOD_NAMES.session_request_permission
            && transcript.quirks().may_ask_early()
            && transcript.phase == Phase::Prompted
            && !self.calls.is_running(requested_call(&params));
        if is_early && self.early_requests.len() < EARLY_REQUESTS {
            self.early_requests.push((id, params));
        } else {
            self.take_request(id, method, &params, transcript);
        }
    }

    fn on_quiet(&mut self, transcript: &mut Transcript) {
        self.take_early_requests(true, transcript);
    }

    fn ping(&mut self, transcript: &mut Transcript) {
        // An adapter refuses an unknown method by itself, but passes a mode on to the agent behind it.
        match self.conversation.settled_mode().filter(|_| transcript.quirks().is_behind_adapter()) {
            Some(mode) => {
                let params = json!({"sessionId": self.conversation.session_id(), "modeId": mode});
                transcript.ping(METHODS.session_set_mode, params);
            }
            None => transcript.ping(PING, json!({})),
        }
    }

    fn on_lull(&mut self, transcript: &mut Transcript) {
        self.conversation.end_replay(transcript);
    }

    fn end_unprompted(&mut self, transcript: &mut Transcript) -> Result<(), Failure> {
        self.leave_calls(transcript);
        if let Some(error) = transcript.take_error() {
            return Err(Failure::Turn(error));
        }
        if let Some(cost) = self.take_cost().filter(|cost| *cost > 0) {
            transcript.account(Usage::default(), Some(cost));
        }
        transcript.answered();
        Ok(())
    }

    fn take_cost(&mut self) -> Option<u64> {
        let total = self.stated_micros?;
        let before = std::mem::replace(&mut self.spent_micros, total);
        // A total that went down has started again from nothing.
        Some(total.checked_sub(before).unwrap_or(total))
    }
}

/// Returns the key of the call that a request for permission is about.
fn requested_call(params: &Value) -> &str {
    string(&params["toolCall"]["toolCallId"])
}

fn plan_step(entry: PlanEntry) -> PlanStep {
    let status = match entry.status {
        PlanEntryStatus::Completed => StepStatus::Completed,
        PlanEntryStatus::InProgress => StepStatus::InProgress,
        _ => StepStatus::Pending,
    };
    PlanStep { text: entry.content, status }
}
