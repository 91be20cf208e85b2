//! The editor's requests. None is served in the connection's own loop, which would hold up all the others.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, ClientRequest, Implementation, InitializeResponse, ListSessionsRequest, ListSessionsResponse,
    LoadSessionRequest, LoadSessionResponse, NewSessionRequest, NewSessionResponse, PromptCapabilities, PromptRequest,
    SessionCapabilities, SessionId, SessionInfo, SessionListCapabilities, SessionMode, SessionModeState,
    SetSessionModeRequest, SetSessionModeResponse,
};
use grinta_proto::v1::{ConfigureRequest, Driver, ListRequest, RefreshRequest, Session};
use grinta_proto::{Endpoint, VERSION};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::content::{self, protocol_error};
use super::relay::{Editor, Instruction, Relay};
use crate::connection::Connection;
use crate::error::{Error, Result};
use crate::options::{MODES, SessionArgs};
use crate::{environment, output, text};

/// Answers one editor's requests. It is cheap to clone.
#[derive(Clone)]
pub(super) struct Server {
    endpoint: Endpoint,
    /// The options that new sessions are set up with.
    options: SessionArgs,
    /// The channel to the relay of each session that the editor has open.
    relays: Arc<Mutex<HashMap<SessionId, mpsc::UnboundedSender<Instruction>>>>,
}

impl Server {
    pub fn new(endpoint: Endpoint, options: SessionArgs) -> Self {
        Self { endpoint, options, relays: Arc::default() }
    }

    fn relays(&self) -> MutexGuard<'_, HashMap<SessionId, mpsc::UnboundedSender<Instruction>>> {
        self.relays.lock().expect("nothing panics with the lock")
    }

    /// Starts to serve a request, and returns without waiting for it.
    pub fn handle(
        &self,
        request: ClientRequest,
        responder: Responder,
        editor: &Editor,
    ) -> agent_client_protocol::Result<()> {
        // A prompt is passed on at once, so that a cancellation cannot overtake it.
        if let ClientRequest::PromptRequest(prompt) = request {
            return self.prompt(&prompt, responder);
        }

        let server = self.clone();
        let editor = editor.clone();
        tokio::spawn(async move {
            let result = match request {
                ClientRequest::InitializeRequest(_) => Ok(capabilities_response()),
                ClientRequest::NewSessionRequest(request) => server.create(request, editor).await,
                ClientRequest::LoadSessionRequest(request) => server.load(request, editor).await,
                ClientRequest::ListSessionsRequest(request) => server.list(request).await,
                ClientRequest::SetSessionModeRequest(request) => server.set_mode(request).await,
                _ => return responder.respond_with_error(agent_client_protocol::Error::method_not_found()),
            };
            responder.respond_with_result(result.map_err(|error| protocol_error(&error)))
        });
        Ok(())
    }

    /// Hands a prompt to its session's relay, which answers it when the turn ends.
    fn prompt(&self, prompt: &PromptRequest, responder: Responder) -> agent_client_protocol::Result<()> {
        let Some(relay) = self.relays().get(&prompt.session_id).filter(|relay| !relay.is_closed()).cloned() else {
            let error = Error::usage(format!("session {} is not open", prompt.session_id)).hint("load it again");
            return responder.respond_with_error(protocol_error(&error));
        };
        match content::message(&prompt.prompt) {
            Ok(text) => {
                let _ = relay.send(Instruction::Prompt { text, responder: Box::new(responder) });
                Ok(())
            }
            Err(error) => responder.respond_with_error(protocol_error(&error)),
        }
    }

    /// Interrupts the turn of an open session.
    pub fn cancel(&self, session: &SessionId) {
        if let Some(relay) = self.relays().get(session) {
            let _ = relay.send(Instruction::Cancel);
        }
    }

    async fn create(&self, request: NewSessionRequest, editor: Editor) -> Result<Value> {
        if !request.mcp_servers.is_empty() {
            output::note("The editor's MCP servers are not used. Add them to Grinta's config as [mcp.NAME].");
        }
        let options = SessionArgs { directory: Some(request.cwd), keep_alive: true, ..self.options.clone() };
        let connection = Connection::open(&self.endpoint).await?;
        let created = connection.create(options.create_request()?).await?;
        output::notes(&created.notices);

        let session = created.session.unwrap_or_default();
        self.start_relay(
            session.id.clone().into(),
            Relay::new(connection, &session, session.id.clone().into(), editor),
        );
        Ok(json!(NewSessionResponse::new(session.id.clone()).modes(modes(&session))))
    }

    /// Replays an existing session to the editor, and then keeps relaying it.
    async fn load(&self, request: LoadSessionRequest, editor: Editor) -> Result<Value> {
        let connection = Connection::open(&self.endpoint).await?;
        let refresh =
            RefreshRequest { session: request.session_id.to_string(), environment: Some(environment::current()) };
        let session = connection.repeat(|| async { connection.sessions().refresh(refresh.clone()).await }).await?;

        // An earlier relay of this session ends when its channel closes.
        self.relays().remove(&request.session_id);
        let mut relay = Relay::new(connection, &session, request.session_id.clone(), editor);
        relay.catch_up(session.last_seq).await?;
        self.start_relay(request.session_id, relay);
        Ok(json!(LoadSessionResponse::new().modes(modes(&session))))
    }

    fn start_relay(&self, id: SessionId, relay: Relay) {
        let (sender, instructions) = mpsc::unbounded_channel();
        self.relays().insert(id, sender);
        tokio::spawn(relay.run(instructions));
    }

    async fn list(&self, request: ListSessionsRequest) -> Result<Value> {
        let within = request.cwd.map(|cwd| environment::workspace(Some(&cwd))).transpose()?;
        let list = Connection::open(&self.endpoint).await?.sessions().list(ListRequest::default()).await?.into_inner();
        let wanted = |session: &Session| {
            session.driver() != Driver::Command && within.as_ref().is_none_or(|within| *within == session.workspace)
        };
        let sessions = list.sessions.into_iter().filter(wanted).map(|session| {
            let updated = jiff::Timestamp::from_millisecond(session.updated_ms).ok().map(|time| time.to_string());
            SessionInfo::new(session.id, session.workspace).title(session.title).updated_at(updated)
        });
        Ok(json!(ListSessionsResponse::new(sessions.collect())))
    }

    async fn set_mode(&self, request: SetSessionModeRequest) -> Result<Value> {
        let Some((_, mode)) = MODES.iter().find(|(name, _)| **name == *request.mode_id.0) else {
            return Err(Error::usage(format!("there is no mode `{}`", request.mode_id)).hint("use agent, plan or chat"));
        };
        let session = request.session_id.to_string();
        let configure = ConfigureRequest { session, mode: (*mode).into(), ..ConfigureRequest::default() };
        Connection::open(&self.endpoint).await?.sessions().configure(configure).await?;
        Ok(json!(SetSessionModeResponse::new()))
    }
}

fn capabilities_response() -> Value {
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().embedded_context(true))
        .session_capabilities(SessionCapabilities::new().list(SessionListCapabilities::new()));
    let response = InitializeResponse::new(ProtocolVersion::V1).agent_capabilities(capabilities);
    json!(response.agent_info(Implementation::new("grinta", VERSION)))
}

/// Returns the modes that the editor may choose from. Only Grinta's own loop can be held to a mode.
fn modes(session: &Session) -> Option<SessionModeState> {
    let all = MODES.iter().map(|&(name, _)| SessionMode::new(name, name));
    (session.driver() == Driver::Own).then(|| SessionModeState::new(text::word(session.mode()), all.collect()))
}
