//! From `initialize` to an open conversation in the right mode.

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AGENT_METHOD_NAMES as METHODS, ClientCapabilities, FileSystemCapabilities, Implementation, InitializeRequest,
    InitializeResponse, LoadSessionRequest, LoadSessionResponse, NewSessionRequest, NewSessionResponse,
    ResumeSessionRequest, SessionConfigKind, SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelect,
    SessionConfigSelectOptions, SessionConfigValueId, SessionModeState, SetSessionConfigOptionRequest,
    SetSessionModeRequest,
};

use super::{AUTH_REQUIRED, Acp, read, send};
use crate::failure::Failure;
use crate::rpc::Outcome;
use crate::transcript::Transcript;

pub(super) fn greeting() -> InitializeRequest {
    let files = FileSystemCapabilities::new().read_text_file(true).write_text_file(true);
    InitializeRequest::new(ProtocolVersion::V1)
        .client_capabilities(ClientCapabilities::new().fs(files).terminal(true))
        .client_info(Implementation::new("grinta", env!("CARGO_PKG_VERSION")))
}

/// The option that holds the agent's mode, if it offers modes in that way.
pub(super) fn mode_option(options: &[SessionConfigOption]) -> Option<(&SessionConfigOption, &SessionConfigSelect)> {
    options.iter().find_map(|option| match (&option.category, &option.kind) {
        (Some(SessionConfigOptionCategory::Mode), SessionConfigKind::Select(select)) => Some((option, select)),
        _ => None,
    })
}

impl Acp {
    pub(super) fn shake_hands(
        &mut self,
        method: &str,
        outcome: Outcome,
        transcript: &mut Transcript,
    ) -> Result<(), Failure> {
        let resuming = method == METHODS.session_load || method == METHODS.session_resume;
        let result = match outcome {
            Ok(result) => result,
            Err(fault) if resuming && fault.code != AUTH_REQUIRED => {
                send(NewSessionRequest::new(&self.workspace), transcript);
                return Ok(());
            }
            Err(fault) => return Err(self.failure(method, &fault)),
        };
        if method == METHODS.initialize {
            self.greeted(read(method, result)?, transcript)
        } else if method == METHODS.session_new {
            let NewSessionResponse { session_id, modes, config_options, .. } = read(method, result)?;
            (self.conversation, self.spent_micros) = (Some(session_id.to_string()), 0);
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

    fn greeted(&mut self, response: InitializeResponse, transcript: &mut Transcript) -> Result<(), Failure> {
        if response.protocol_version != ProtocolVersion::V1 {
            return Err(Failure::Version(format!("it offers {}, and Grinta needs 1", response.protocol_version)));
        }
        let ways = response.auth_methods.iter().map(|way| way.description().unwrap_or(way.name()).to_owned());
        self.login = ways.collect();
        let able = response.agent_capabilities;
        match self.conversation.clone() {
            Some(id) if able.session_capabilities.resume.is_some() => {
                send(ResumeSessionRequest::new(id, &self.workspace), transcript);
            }
            Some(id) if able.load_session => send(LoadSessionRequest::new(id, &self.workspace), transcript),
            Some(_) | None => send(NewSessionRequest::new(&self.workspace), transcript),
        }
        Ok(())
    }

    /// An agent that resumes may come back in another mode, even a looser one.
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
            // One that lists no modes when it resumes may have them all the same.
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

fn values(select: &SessionConfigSelect) -> Vec<String> {
    let options = match &select.options {
        SessionConfigSelectOptions::Ungrouped(options) => options.iter().collect(),
        SessionConfigSelectOptions::Grouped(groups) => groups.iter().flat_map(|group| &group.options).collect(),
        _ => Vec::new(),
    };
    options.iter().map(|option| option.value.to_string()).collect()
}
