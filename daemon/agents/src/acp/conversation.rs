//! The agent's own conversation: the handshake that opens it, and its model and mode.

use std::path::PathBuf;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AGENT_METHOD_NAMES as METHODS, ClientCapabilities, FileSystemCapabilities, Implementation, InitializeRequest,
    InitializeResponse, LoadSessionRequest, Meta, NewSessionRequest, NewSessionResponse, PromptRequest,
    ResumeSessionRequest,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::messages::{blocks, read, send};
use super::settings::Settings;
use crate::dialect::Wanted;
use crate::failure::Failure;
use crate::prompt::{Encoded, Prompt};
use crate::rpc::{Fault, METHOD_NOT_FOUND, Outcome};
use crate::transcript::{Phase, Transcript, is_default};

/// The error code by which an agent says that it needs a login.
const AUTH_REQUIRED: i64 = -32000;

/// What ACP calls a session.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Conversation {
    workspace: PathBuf,
    /// The id of the conversation to resume and, once the handshake is over, of the one that is open.
    #[serde(rename = "conversation")]
    id: Option<String>,
    /// The mode for work that may write. The agent may change it once the handshake is over.
    mode: Option<String>,
    /// The ways to log in, in the agent's own words.
    login: Vec<String>,
    /// Whether the handshake is over but for replayed history that may still be on its way.
    replaying: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    settings: Settings,
    /// The prompt that waits for a change of model or mode.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    prompt: Option<String>,
    /// That prompt's pictures.
    #[serde(skip)]
    pub pictures: Vec<Encoded>,
    /// Whether the agent has said that a prompt may have pictures.
    #[serde(default, skip_serializing_if = "is_default")]
    pub takes_pictures: bool,
    /// What the process may spend, in millionths of a dollar. Only the handshake needs it.
    #[serde(skip)]
    pub budget_micros: Option<u64>,
}

impl Conversation {
    pub fn new(workspace: PathBuf, id: Option<String>, mode: Option<String>) -> Self {
        Self { workspace, id, mode, ..Self::default() }
    }

    /// Returns the conversation's id, which is empty until the agent has named one.
    pub fn session_id(&self) -> String {
        self.id.clone().unwrap_or_default()
    }

    /// Returns the mode that the agent is in, unless a change of its settings is under way.
    pub fn settled_mode(&self) -> Option<&str> {
        self.settings.current_mode().filter(|_| self.settings.is_settled())
    }

    pub fn has_id(&self, id: &str) -> bool {
        self.id.as_deref() == Some(id)
    }

    /// Sends `initialize`, which offers the agent Grinta's files and terminals.
    pub fn begin_handshake(&self, transcript: &mut Transcript) {
        let offered = transcript.quirks().takes_file_service();
        let files = FileSystemCapabilities::new().read_text_file(offered).write_text_file(offered);
        let request = InitializeRequest::new(ProtocolVersion::V1)
            .client_capabilities(ClientCapabilities::new().fs(files).terminal(true))
            .client_info(Implementation::new("grinta", env!("CARGO_PKG_VERSION")));
        send(request, transcript);
    }

    /// Takes a response during the handshake, and sends the next request or reports that the conversation is open.
    pub fn continue_handshake(
        &mut self,
        method: &str,
        outcome: Outcome,
        transcript: &mut Transcript,
    ) -> Result<(), Failure> {
        let resuming = method == METHODS.session_load || method == METHODS.session_resume;
        let result = match outcome {
            Ok(result) => result,
            Err(fault) if resuming && fault.code != AUTH_REQUIRED => {
                self.start(transcript);
                return Ok(());
            }
            Err(fault) => return Err(self.failure(method, &fault)),
        };

        if method == METHODS.initialize {
            if result["_meta"]["steering"]["supported"] == true {
                transcript.offer_steering();
            }
            return self.open(read(method, result)?, transcript);
        }
        self.settings.read(&result, transcript);
        if self.mode.is_none() {
            self.mode = self.settings.own_mode().cloned();
        }
        if resuming {
            // Some agents answer first and replay their history after.
            self.replaying = method == METHODS.session_load;
        } else {
            self.id = Some(read::<NewSessionResponse>(method, result)?.session_id.to_string());
        }
        self.settle(transcript)
    }

    /// Takes the model and mode that the user wants, and says whether they are new.
    pub fn want(&mut self, wanted: Wanted) -> bool {
        std::mem::replace(&mut self.settings.wanted, wanted.clone()) != wanted
    }

    /// Sends a prompt, once the model and the mode are the user's.
    pub fn prompt(&mut self, prompt: Prompt, transcript: &mut Transcript) -> Result<(), Failure> {
        self.prompt = Some(prompt.text);
        self.pictures = prompt.pictures;
        self.settle(transcript)
    }

    /// Drops a prompt that has not gone out, and says whether there was one.
    pub fn withdraw_prompt(&mut self) -> bool {
        self.pictures.clear();
        self.prompt.take().is_some()
    }

    /// Takes the agent's answer to a change of its model or mode.
    pub fn changed(&mut self, method: &str, outcome: Outcome, transcript: &mut Transcript) -> Result<(), Failure> {
        self.settings.changed(outcome, transcript)?.map_err(|fault| self.failure(method, &fault))?;
        self.settle(transcript)
    }

    /// Asks for the next change of model or mode. If none is due, what waited for them goes ahead.
    pub fn settle(&mut self, transcript: &mut Transcript) -> Result<(), Failure> {
        if !self.settings.settle(&self.session_id(), self.mode.as_deref(), transcript)? {
            return Ok(());
        }
        if transcript.phase == Phase::Handshake {
            self.finish_handshake(transcript);
        } else if let Some(text) = self.prompt.take() {
            let prompt = Prompt { text, pictures: std::mem::take(&mut self.pictures) };
            send(PromptRequest::new(self.session_id(), blocks(prompt)), transcript);
        }
        Ok(())
    }

    /// Ends a handshake that only waited for replayed history, now that the agent has fallen silent.
    pub fn end_replay(&mut self, transcript: &mut Transcript) {
        if self.replaying {
            self.replaying = false;
            self.finish_handshake(transcript);
        }
    }

    /// Takes an update that may name the agent's mode or options, and reports a mode that it has chosen by itself.
    pub fn options_changed(&mut self, update: &Value, transcript: &mut Transcript) {
        self.settings.read(update, transcript);
        if let Some(mode) = update["currentModeId"].as_str() {
            self.settings.note_mode(mode.to_owned());
        }
        if let Some(mode) = self.settings.own_mode().filter(|mode| self.mode.as_ref() != Some(mode)) {
            self.mode = Some(mode.clone());
            transcript.started(self.session_id(), self.mode.clone());
        }
    }

    /// Says what an error in response to `method` means.
    pub fn failure(&self, method: &str, fault: &Fault) -> Failure {
        let message = fault.describe();
        match fault.code {
            AUTH_REQUIRED => Failure::Login([&[message], self.login.as_slice()].concat().join("; ")),
            METHOD_NOT_FOUND => Failure::Version(format!("it does not know `{method}`")),
            _ if method == METHODS.session_prompt => Failure::Turn(fault.clone()),
            _ => Failure::Refused { method: method.to_owned(), message },
        }
    }

    /// Takes the response to `initialize`, and resumes the conversation if the agent can, or else starts one.
    fn open(&mut self, response: InitializeResponse, transcript: &mut Transcript) -> Result<(), Failure> {
        if response.protocol_version != ProtocolVersion::V1 {
            return Err(Failure::Version(format!("it offers {}, and Grinta needs 1", response.protocol_version)));
        }
        let ways = response.auth_methods.iter().map(|way| way.description().unwrap_or(way.name()).to_owned());
        self.login = ways.collect();

        let capabilities = response.agent_capabilities;
        self.takes_pictures = capabilities.prompt_capabilities.image;
        let meta = self.meta(transcript);
        match self.id.clone() {
            Some(id) if capabilities.session_capabilities.resume.is_some() => {
                send(ResumeSessionRequest::new(id, &self.workspace).meta(meta), transcript);
            }
            Some(id) if capabilities.load_session => {
                send(LoadSessionRequest::new(id, &self.workspace).meta(meta), transcript)
            }
            Some(_) | None => self.start(transcript),
        }
        Ok(())
    }

    /// Asks for a new conversation.
    fn start(&self, transcript: &mut Transcript) {
        send(NewSessionRequest::new(&self.workspace).meta(self.meta(transcript)), transcript);
    }

    /// Returns the `_meta` with which this agent's conversation is started or resumed.
    fn meta(&self, transcript: &Transcript) -> Option<Meta> {
        transcript.quirks().conversation_meta(self.budget_micros)
    }

    fn finish_handshake(&self, transcript: &mut Transcript) {
        if !self.replaying && self.settings.is_settled() {
            transcript.started(self.session_id(), self.mode.clone());
        }
    }
}
