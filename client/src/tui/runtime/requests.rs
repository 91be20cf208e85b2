//! Requests to the daemon that have one reply. Those that are safe to repeat outlast a daemon's crash.

use grinta_proto::v1::{
    AnswerRequest, CancelRequest, Checkpoint, ConfigureRequest, CreateRequest, CreateResponse, ListAgentsRequest,
    ListCheckpointsRequest, ListKeysRequest, RetryRequest, RewindRequest, RewindResponse, SendRequest, SessionRequest,
    SetDefaultRequest, SetKeyRequest,
};
use tonic::Code;

use crate::connection::Connection;
use crate::error::Result;
use crate::tui::message::{Control, Message};
use crate::{environment, platform};

pub async fn create(connection: &Connection, request: CreateRequest) -> Result<CreateResponse> {
    let environment = Some(environment::current());
    connection.create(CreateRequest { environment, limits: platform::limits(), ..request }).await
}

pub async fn send(connection: &Connection, session: String, text: String) -> Result<()> {
    let request = SendRequest { session, text, environment: Some(environment::current()), ..SendRequest::default() };
    connection.send(request).await?;
    Ok(())
}

pub async fn is_removed(connection: &Connection, session: String) -> bool {
    connection.sessions().get(SessionRequest { session }).await.is_err_and(|status| status.code() == Code::NotFound)
}

pub async fn answer(connection: &Connection, request: AnswerRequest) -> Result<()> {
    connection.sessions().answer(request).await?;
    Ok(())
}

pub async fn control(connection: &Connection, session: String, control: Control) -> Result<Message> {
    let mut sessions = connection.sessions();
    let response = match control {
        Control::Interrupt => sessions.interrupt(SessionRequest { session }).await?,
        Control::Cancel => sessions.cancel(CancelRequest { session, action: 0 }).await?,
        Control::Stop => sessions.stop(SessionRequest { session }).await?,
        Control::Retry { force } => {
            sessions.retry(RetryRequest { session, force, environment: Some(environment::current()) }).await?
        }
        Control::Compact => sessions.compact(SessionRequest { session }).await?,
    };
    Ok(Message::Described(response.into_inner()))
}

pub async fn configure(connection: &Connection, request: ConfigureRequest) -> Result<Message> {
    Ok(Message::Described(connection.sessions().configure(request).await?.into_inner()))
}

pub async fn checkpoints(connection: &Connection, session: String) -> Result<Vec<Checkpoint>> {
    Ok(connection.checkpoints().list(ListCheckpointsRequest { session }).await?.into_inner().checkpoints)
}

pub async fn rewind(connection: &Connection, request: RewindRequest) -> Result<RewindResponse> {
    Ok(connection.checkpoints().rewind(request).await?.into_inner())
}

/// Lists what the set-up can offer.
pub async fn choices(connection: &Connection) -> Result<Message> {
    let environment = Some(environment::current());
    let keys = connection.trust().list_keys(ListKeysRequest { environment: environment.clone() }).await?.into_inner();
    let presets = connection.choices().list_agents(ListAgentsRequest { environment }).await?.into_inner();
    let installed = presets.agents.into_iter().filter(|agent| agent.installed).map(|agent| agent.name);
    Ok(Message::Choices { providers: keys.providers, agents: installed.collect() })
}

/// Stores the key, if there is one, and the default model or agent. Returns the path of the config file.
pub async fn set_up(connection: &Connection, key: Option<SetKeyRequest>, default: SetDefaultRequest) -> Result<String> {
    let environment = Some(environment::current());
    if let Some(key) = key {
        connection.trust().set_key(SetKeyRequest { environment: environment.clone(), ..key }).await?;
    }
    Ok(connection.trust().set_default(SetDefaultRequest { environment, ..default }).await?.into_inner().path)
}
