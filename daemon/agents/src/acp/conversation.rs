//! The agent's own conversation: the handshake that opens it in the right mode, and later changes of mode.

use std::path::PathBuf;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AGENT_METHOD_NAMES as METHODS, ClientCapabilities, FileSystemCapabilities, Implementation, InitializeRequest,
    InitializeResponse, LoadSessionRequest, LoadSessionResponse, NewSessionRequest, NewSessionResponse,
    ResumeSessionRequest, SessionConfigKind, SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelect,
    SessionConfigSelectOptions, SessionConfigValueId, SessionModeState, SetSessionConfigOptionRequest,
    SetSessionModeRequest,
};

use serde::{Deserialize, Serialize};

use super::messages::{read, send};
use crate::failure::Failure;
use crate::rpc::{Fault, METHOD_NOT_FOUND, Outcome};
use crate::transcript::Transcript;

/// The error code by which an agent says that it needs a login.
const AUTH_REQUIRED: i64 = -32000;

/// What ACP calls a session.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Conversation {
    workspace: PathBuf,
    /// The id of the conversation to resume and, once the handshake is over, of the one that is open.
    #[serde(rename = "conversation")]
    id: Option<String>,
    /// The mode to set and, once the handshake is over, the one that is set.
    mode: Option<String>,
    /// The ways to log in, in the agent's own words.
    login: Vec<String>,
    /// Whether the handshake is over but for replayed history that may still be on its way.
    replaying: bool,
}

impl Conversation {
    pub fn new(workspace: PathBuf, id: Option<String>, mode: Option<String>) -> Self {
        Self { workspace, id, mode, ..Self::default() }
    }

    /// Returns the conversation's id, which is empty until the agent has named one.
    pub fn session_id(&self) -> String {
        self.id.clone().unwrap_or_default()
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
            self.open(read(method, result)?, transcript)
        } else if method == METHODS.session_new {
            let NewSessionResponse { session_id, modes, config_options, .. } = read(method, result)?;
            self.id = Some(session_id.to_string());
            self.choose_mode(modes, &config_options.unwrap_or_default(), transcript)
        } else if resuming {
            // Both responses have these members.
            let LoadSessionResponse { modes, config_options, .. } = read(method, result)?;
            // Some agents answer first and replay their history after.
            self.replaying = method == METHODS.session_load;
            self.choose_mode(modes, &config_options.unwrap_or_default(), transcript)
        } else {
            self.finish_handshake(transcript);
            Ok(())
        }
    }

    /// Ends a handshake that only waited for replayed history, now that the agent has fallen silent.
    pub fn end_replay(&mut self, transcript: &mut Transcript) {
        if self.replaying {
            self.replaying = false;
            self.finish_handshake(transcript);
        }
    }

    /// Takes the mode that the agent says it is in, and reports it if it is new.
    pub fn mode_changed(&mut self, mode: String, transcript: &mut Transcript) {
        if self.mode.as_ref() != Some(&mode) {
            self.mode = Some(mode);
            transcript.started(self.session_id(), self.mode.clone());
        }
    }

    /// Takes the agent's new options, of which only the mode matters.
    pub fn options_changed(&mut self, options: &[SessionConfigOption], transcript: &mut Transcript) {
        if let Some((_, select)) = mode_option(options) {
            self.mode_changed(select.current_value.to_string(), transcript);
        }
    }

    /// Says what an error in response to `method` means.
    pub fn failure(&self, method: &str, fault: &Fault) -> Failure {
        let message = fault.describe();
        match fault.code {
            AUTH_REQUIRED => Failure::Login([&[message], self.login.as_slice()].concat().join("; ")),
            METHOD_NOT_FOUND => Failure::Version(format!("it does not know `{method}`")),
            _ if method == METHODS.session_prompt => Failure::Turn(message),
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
        let meta = transcript.quirks().conversation_meta();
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
        send(NewSessionRequest::new(&self.workspace).meta(transcript.quirks().conversation_meta()), transcript);
    }

    /// Sets the wanted mode unless the agent is in it. An agent that resumes may come back in another mode, even a
    /// looser one.
    fn choose_mode(
        &mut self,
        modes: Option<SessionModeState>,
        options: &[SessionConfigOption],
        transcript: &mut Transcript,
    ) -> Result<(), Failure> {
        let option = mode_option(options);
        let (current, offered): (Option<String>, Vec<String>) = match (option, &modes) {
            (Some((_, select)), _) => (Some(select.current_value.to_string()), values(select)),
            (None, Some(modes)) => {
                let offered = modes.available_modes.iter().map(|mode| mode.id.to_string());
                (Some(modes.current_mode_id.to_string()), offered.collect())
            }
            (None, None) => (None, Vec::new()),
        };

        let Some(wanted) = self.mode.clone().filter(|wanted| Some(wanted) != current.as_ref()) else {
            self.mode = current;
            self.finish_handshake(transcript);
            return Ok(());
        };
        match option {
            // An agent that lists no modes when it resumes may have them all the same.
            _ if current.is_some() && !offered.contains(&wanted) => return Err(Failure::Mode { wanted, offered }),
            Some((option, _)) => {
                let value = SessionConfigValueId::new(wanted);
                send(SetSessionConfigOptionRequest::new(self.session_id(), option.id.clone(), value), transcript);
            }
            None => send(SetSessionModeRequest::new(self.session_id(), wanted), transcript),
        }
        Ok(())
    }

    fn finish_handshake(&self, transcript: &mut Transcript) {
        if !self.replaying {
            transcript.started(self.session_id(), self.mode.clone());
        }
    }
}

/// Returns the option that holds the agent's mode, if it offers modes in that way.
fn mode_option(options: &[SessionConfigOption]) -> Option<(&SessionConfigOption, &SessionConfigSelect)> {
    options.iter().find_map(|option| match (&option.category, &option.kind) {
        (Some(SessionConfigOptionCategory::Mode), SessionConfigKind::Select(select)) => Some((option, select)),
        _ => None,
    })
}

/// Returns every value that an option offers.
fn values(select: &SessionConfigSelect) -> Vec<String> {
    let options = match &select.options {
        SessionConfigSelectOptions::Ungrouped(options) => options.iter().collect(),
        SessionConfigSelectOptions::Grouped(groups) => groups.iter().flat_map(|group| &group.options).collect(),
        _ => Vec::new(),
    };
    options.iter().map(|option| option.value.to_string()).collect()
}
