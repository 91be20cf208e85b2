//! The one interface over both protocols.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::acp::Acp;
use crate::codex::Codex;
use crate::config::{Launch, Protocol};
use crate::failure::Failure;
use crate::rpc::{Message, Outcome};
use crate::transcript::Transcript;

/// Turns one protocol's messages into entries of a [`Transcript`], and does no I/O.
pub(crate) trait Dialect: Send {
    /// Begins the handshake, which ends with [`Transcript::started`].
    fn open(&mut self, transcript: &mut Transcript);
    /// The prompt ends with [`Transcript::answered`].
    fn prompt(&mut self, text: String, transcript: &mut Transcript);
    /// Asks the agent to end the open prompt.
    fn cancel(&mut self, transcript: &mut Transcript);

    fn on_response(&mut self, method: &str, outcome: Outcome, transcript: &mut Transcript) -> Result<(), Failure>;
    fn on_notification(&mut self, method: &str, params: Value, transcript: &mut Transcript) -> Result<(), Failure>;
    fn on_request(&mut self, id: Value, method: &str, params: Value, transcript: &mut Transcript);
    /// The agent has said nothing for a moment.
    fn on_lull(&mut self, _transcript: &mut Transcript) {}

    fn on_line(&mut self, line: &[u8], transcript: &mut Transcript) -> Result<(), Failure> {
        match Message::parse(line)? {
            Some(Message::Request { id, method, params }) => self.on_request(id, &method, params, transcript),
            Some(Message::Notification { method, params }) => self.on_notification(&method, params, transcript)?,
            Some(Message::Response { id, outcome }) => {
                if let Some(method) = transcript.take_awaited(&id) {
                    self.on_response(&method, outcome, transcript)?;
                }
            }
            None => {}
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AnyDialect {
    Acp(Acp),
    Codex(Codex),
}

impl AnyDialect {
    pub fn new(launch: &Launch, workspace: &Path, resume: &grinta_engine::agent::Resume) -> Self {
        let (workspace, conversation) = (workspace.to_owned(), resume.conversation.clone());
        match launch.protocol {
            Protocol::Acp => {
                let mode = resume.mode.clone().or_else(|| launch.mode.clone());
                Self::Acp(Acp::new(workspace, conversation, mode, resume.spent_micros))
            }
            Protocol::Codex => Self::Codex(Codex::new(workspace, conversation)),
        }
    }

    pub fn get(&mut self) -> &mut dyn Dialect {
        match self {
            Self::Acp(acp) => acp,
            Self::Codex(codex) => codex,
        }
    }
}
