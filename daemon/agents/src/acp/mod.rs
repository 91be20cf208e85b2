//! The Agent Client Protocol, version 1, from the client's side.

mod handshake;
mod requests;
mod updates;

use std::collections::BTreeMap;
use std::path::PathBuf;

use agent_client_protocol::JsonRpcMessage;
use agent_client_protocol::v1::schema::{
    AGENT_METHOD_NAMES as METHODS, CancelNotification, PromptRequest, PromptResponse, RequestPermissionOutcome,
    RequestPermissionResponse, SessionNotification, StopReason, ToolCall,
};
use grinta_engine::conversation::Usage;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::dialect::Dialect;
use crate::failure::Failure;
use crate::rpc::{Fault, METHOD_NOT_FOUND, Outcome};
use crate::transcript::{Phase, Transcript};

const AUTH_REQUIRED: i64 = -32000;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Acp {
    workspace: PathBuf,
    /// The one to resume, and once the handshake is over the one that is open.
    conversation: Option<String>,
    /// The one to set, and once the handshake is over the one that is set.
    mode: Option<String>,
    /// How to log in, as the agent puts it.
    login: Vec<String>,
    /// The handshake is over but for history that may still be on its way.
    replaying: bool,
    /// Of the message that is being streamed.
    message_id: Option<String>,
    /// Each open call, with all its updates applied.
    calls: BTreeMap<String, ToolCall>,
    /// What the conversation has cost by the agent's last word, and how much of that is journalled.
    stated_micros: Option<u64>,
    spent_micros: u64,
}

impl Acp {
    pub fn new(workspace: PathBuf, conversation: Option<String>, mode: Option<String>, spent_micros: u64) -> Self {
        Self { workspace, conversation, mode, spent_micros, ..Self::default() }
    }

    fn session_id(&self) -> String {
        self.conversation.clone().unwrap_or_default()
    }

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
            StopReason::MaxTokens => transcript.limited("tokens"),
            StopReason::MaxTurnRequests => transcript.limited("model requests"),
            StopReason::Refusal => return Err(Failure::Declined),
            _ => transcript.answered(),
        }
        Ok(())
    }

    fn failure(&self, method: &str, fault: &Fault) -> Failure {
        let message = fault.describe();
        match fault.code {
            AUTH_REQUIRED => Failure::Login([&[message], self.login.as_slice()].concat().join("; ")),
            METHOD_NOT_FOUND => Failure::Version(format!("it does not know `{method}`")),
            _ if method == METHODS.session_prompt => Failure::Turn(message),
            _ => Failure::Refused { method: method.to_owned(), message },
        }
    }
}

impl Dialect for Acp {
    fn open(&mut self, transcript: &mut Transcript) {
        transcript.priced = true;
        send(handshake::greeting(), transcript);
    }

    fn prompt(&mut self, text: String, transcript: &mut Transcript) {
        send(PromptRequest::new(self.session_id(), vec![text.into()]), transcript);
    }

    fn cancel(&mut self, transcript: &mut Transcript) {
        transcript.notify(METHODS.session_cancel, json!(CancelNotification::new(self.session_id())));
        transcript.void_requests(&json!(RequestPermissionResponse::new(RequestPermissionOutcome::Cancelled)));
    }

    fn on_response(&mut self, method: &str, outcome: Outcome, transcript: &mut Transcript) -> Result<(), Failure> {
        if transcript.phase == Phase::Handshake {
            return self.shake_hands(method, outcome, transcript);
        }
        let result = outcome.map_err(|fault| self.failure(method, &fault))?;
        self.prompt_ended(read(method, result)?, transcript)
    }

    fn on_notification(&mut self, method: &str, params: Value, transcript: &mut Transcript) -> Result<(), Failure> {
        // An update of a kind that a later version of the protocol added is passed over.
        if SessionNotification::matches_method(method)
            && let Ok(notification) = serde_json::from_value::<SessionNotification>(params)
            && self.conversation.as_deref() == Some(&notification.session_id.0)
        {
            self.update(notification.update, transcript);
        }
        Ok(())
    }

    fn on_request(&mut self, id: Value, method: &str, params: Value, transcript: &mut Transcript) {
        if let Err(fault) = self.take_request(&id, method, &params, transcript) {
            transcript.respond(id, Err(fault));
        }
    }

    fn on_lull(&mut self, transcript: &mut Transcript) {
        if std::mem::take(&mut self.replaying) {
            transcript.started(self.session_id(), self.mode.clone());
        }
    }
}

fn send(request: impl JsonRpcMessage + Serialize, transcript: &mut Transcript) {
    transcript.request(request.method(), json!(request));
}

fn read<T: DeserializeOwned>(method: &str, result: Value) -> Result<T, Failure> {
    let result = if result.is_null() { json!({}) } else { result };
    serde_json::from_value(result).map_err(|error| Failure::Version(format!("its answer to `{method}` has {error}")))
}
