//! Requests to the daemon that have one reply. Those that are safe to repeat outlast a daemon's crash.

use grinta_proto::v1::event::Kind;
use grinta_proto::v1::{
    Attachment, CancelRequest, Checkpoint, ConfigureRequest, CreateRequest, CreateResponse, ListAgentsRequest,
    ListCheckpointsRequest, ListEventsRequest, ListFilesRequest, ListKeysRequest, Mode, RetryRequest, RewindRequest,
    RewindResponse, RunCommandRequest, SendRequest, Session, SessionRequest, SetDefaultRequest, SetKeyRequest,
    SlashCommand,
};
use tonic::Code;

use crate::connection::{Connection, idempotency_key};
use crate::environment;
use crate::error::{Error, Result};
use crate::tui::message::{Control, Message};

/// What the model is sent when the user accepts its plan.
const GO_AHEAD: &str = "Go ahead with the plan.";

pub async fn create(connection: &Connection, request: CreateRequest) -> Result<CreateResponse> {
    let environment = Some(environment::current());
    connection.create(CreateRequest { environment, limits: environment::limits(), ..request }).await
}

pub async fn send(connection: &Connection, session: String, text: String, pictures: Vec<Attachment>) -> Result<()> {
    let request =
        SendRequest { session, text, pictures, environment: Some(environment::current()), ..SendRequest::default() };
    connection.send(request).await?;
    Ok(())
}

pub async fn run_command(connection: &Connection, session: String, command: String) -> Result<()> {
    let environment = Some(environment::current());
    let request = RunCommandRequest { session, command, idempotency_key: idempotency_key(), environment };
    connection.repeat(|| async { connection.conversations().run_command(request.clone()).await }).await?;
    Ok(())
}

/// Changes the settings first, so that a refusal of them leaves the old conversation as it is.
pub async fn take_over(connection: &Connection, request: ConfigureRequest) -> Result<Session> {
    let session = request.session.clone();
    connection.sessions().configure(request).await?;
    Ok(connection.conversations().clear(SessionRequest { session }).await?.into_inner())
}

/// Fetches the message or the command at `seq`, as it was typed.
pub async fn prompt(connection: &Connection, session: String, seq: u64) -> Result<Message> {
    let request = ListEventsRequest { session, before_seq: seq + 1, limit: 1 };
    let event = connection.sessions().list_events(request).await?.into_inner().events.pop();
    match event.and_then(|event| event.kind) {
        Some(Kind::MessageQueued(message)) => {
            let pictures = message.pictures.into_iter().map(|picture| picture.name).collect();
            Ok(Message::TakenBack { text: message.text, pictures })
        }
        Some(Kind::CommandQueued(own)) => {
            Ok(Message::TakenBack { text: format!("!{}", own.command), pictures: Vec::new() })
        }
        _ => Err(Error::new("the prompt of that turn is not in the history")),
    }
}

pub async fn accept_plan(connection: &Connection, session: String) -> Result<Message> {
    let change = ConfigureRequest { session: session.clone(), mode: Mode::Agent.into(), ..ConfigureRequest::default() };
    connection.sessions().configure(change).await?;
    send(connection, session.clone(), GO_AHEAD.to_owned(), Vec::new()).await?;
    connection.get(&session).await.map(Message::Described)
}

pub async fn models(connection: &Connection, session: String) -> Result<Message> {
    Ok(Message::Models(connection.choices().list_models(SessionRequest { session }).await?.into_inner().models))
}

pub async fn models_for(connection: &Connection, request: CreateRequest) -> Result<Message> {
    let request = CreateRequest { environment: Some(environment::current()), ..request };
    Ok(Message::Models(connection.conversations().list_models_for(request).await?.into_inner().models))
}

pub async fn files(connection: &Connection, workspace: String) -> Result<Message> {
    let request = ListFilesRequest { workspace, environment: Some(environment::current()) };
    let listed = connection.repeat(|| async { connection.workspaces().list_files(request.clone()).await }).await?;
    Ok(Message::Files(listed.paths))
}

pub async fn commands(connection: &Connection, session: String) -> Result<Vec<SlashCommand>> {
    let request = SessionRequest { session };
    Ok(connection.repeat(|| async { connection.slash_commands().list(request.clone()).await }).await?.commands)
}

pub async fn commands_for(connection: &Connection, request: CreateRequest) -> Result<Vec<SlashCommand>> {
    let request = CreateRequest { environment: Some(environment::current()), ..request };
    Ok(connection.repeat(|| async { connection.slash_commands().list_for(request.clone()).await }).await?.commands)
}

pub async fn is_removed(connection: &Connection, session: String) -> bool {
    connection.sessions().get(SessionRequest { session }).await.is_err_and(|status| status.code() == Code::NotFound)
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
        Control::Clear => connection.conversations().clear(SessionRequest { session }).await?,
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
