//! The editor's requests. None is served in the connection's own loop, which would hold up all the others.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, ClientRequest, Implementation, InitializeResponse, ListSessionsRequest, ListSessionsResponse,
    LoadSessionRequest, LoadSessionResponse, NewSessionRequest, NewSessionResponse, PromptCapabilities,
    SessionCapabilities, SessionId, SessionInfo, SessionListCapabilities, SessionMode, SessionModeState,
    SetSessionModeRequest, SetSessionModeResponse,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Client, ErrorCode};
use grinta_proto::v1::{ConfigureRequest, Driver, ListRequest, RefreshRequest, Session};
use grinta_proto::{Endpoint, VERSION};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::content;
use super::session::{Order, Relay};
use crate::connection::Connection;
use crate::error::{Error, Exit, Result};
use crate::options::{MODES, SessionArgs};
use crate::{environment, output, text};

pub(super) type Editor = ConnectionTo<Client>;

#[derive(Clone)]
pub(super) struct Server {
    endpoint: Endpoint,
    options: SessionArgs,
    relays: Arc<Mutex<HashMap<SessionId, mpsc::UnboundedSender<Order>>>>,
}

impl Server {
    pub fn new(endpoint: Endpoint, options: SessionArgs) -> Self {
        Self { endpoint, options, relays: Arc::default() }
    }

    fn relays(&self) -> MutexGuard<'_, HashMap<SessionId, mpsc::UnboundedSender<Order>>> {
        self.relays.lock().expect("nothing panics with the lock")
    }

    pub fn take(
        &self,
        request: ClientRequest,
        responder: Responder,
        editor: &Editor,
    ) -> agent_client_protocol::Result<()> {
        // Passed on at once, so that a cancellation cannot overtake it.
        if let ClientRequest::PromptRequest(prompt) = request {
            let relay = self.relays().get(&prompt.session_id).filter(|relay| !relay.is_closed()).cloned();
            let closed = || Error::usage(format!("session {} is not open", prompt.session_id)).hint("load it again");
            return match relay.ok_or_else(closed).and_then(|relay| Ok((relay, content::message(&prompt.prompt)?))) {
                Ok((relay, text)) => {
                    let _ = relay.send(Order::Prompt { text, responder: Box::new(responder) });
                    Ok(())
                }
                Err(error) => responder.respond_with_error(fault(&error)),
            };
        }
        let (server, editor) = (self.clone(), editor.clone());
        tokio::spawn(async move {
            let result = match request {
                ClientRequest::InitializeRequest(_) => Ok(introduction()),
                ClientRequest::NewSessionRequest(request) => server.create(request, editor).await,
                ClientRequest::LoadSessionRequest(request) => server.load(request, editor).await,
                ClientRequest::ListSessionsRequest(request) => server.list(request).await,
                ClientRequest::SetSessionModeRequest(request) => server.set_mode(request).await,
                _ => return responder.respond_with_error(agent_client_protocol::Error::method_not_found()),
            };
            responder.respond_with_result(result.map_err(|error| fault(&error)))
        });
        Ok(())
    }

    pub fn cancel(&self, session: &SessionId) {
        self.relays().get(session).map(|relay| relay.send(Order::Cancel));
    }

    async fn create(&self, request: NewSessionRequest, editor: Editor) -> Result<Value> {
        if !request.mcp_servers.is_empty() {
            output::note("The editor's MCP servers are not used. Add them to Grinta's config as [mcp.NAME].");
        }
        let options = SessionArgs { directory: Some(request.cwd), keep_alive: true, ..self.options.clone() };
        let connection = Connection::open(&self.endpoint).await?;
        let created = connection.create(options.create_request()?).await?;
        created.notices.iter().for_each(output::note);
        let session = created.session.unwrap_or_default();
        self.relay(session.id.clone().into(), Relay::new(connection, &session, session.id.clone().into(), editor));
        Ok(json!(NewSessionResponse::new(session.id.clone()).modes(modes(&session))))
    }

    async fn load(&self, request: LoadSessionRequest, editor: Editor) -> Result<Value> {
        let connection = Connection::open(&self.endpoint).await?;
        let refresh =
            RefreshRequest { session: request.session_id.to_string(), environment: Some(environment::current()) };
        let session = connection.repeat(|| async { connection.sessions().refresh(refresh.clone()).await }).await?;
        // An earlier relay ends with its orders.
        self.relays().remove(&request.session_id);
        let mut relay = Relay::new(connection, &session, request.session_id.clone(), editor);
        relay.catch_up(session.last_seq).await?;
        self.relay(request.session_id, relay);
        Ok(json!(LoadSessionResponse::new().modes(modes(&session))))
    }

    fn relay(&self, id: SessionId, relay: Relay) {
        let (sender, orders) = mpsc::unbounded_channel();
        self.relays().insert(id, sender);
        tokio::spawn(relay.run(orders));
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

fn introduction() -> Value {
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().embedded_context(true))
        .session_capabilities(SessionCapabilities::new().list(SessionListCapabilities::new()));
    let response = InitializeResponse::new(ProtocolVersion::V1).agent_capabilities(capabilities);
    json!(response.agent_info(Implementation::new("grinta", VERSION)))
}

/// Only Grinta's own loop can be held to a mode.
fn modes(session: &Session) -> Option<SessionModeState> {
    let all = MODES.iter().map(|&(name, _)| SessionMode::new(name, name));
    (session.driver() == Driver::Own).then(|| SessionModeState::new(text::word(session.mode()), all.collect()))
}

pub(super) fn fault(error: &Error) -> agent_client_protocol::Error {
    let code = if error.exit == Exit::USAGE { ErrorCode::INVALID_PARAMS } else { ErrorCode::INTERNAL_ERROR };
    agent_client_protocol::Error::new(code, error.to_string())
}
