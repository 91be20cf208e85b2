//! The requests that several commands make. Each is repeated while the daemon is away, and takes effect once.

use grinta_proto::v1::{
    Attachment, CreateRequest, CreateResponse, ListRequest, ListResponse, SendRequest, SendResponse, Session,
    SessionRequest,
};

use super::{Connection, idempotency_key};
use crate::error::{Error, Result};

impl Connection {
    /// Describes the session with this id, prefix or name.
    pub async fn get(&self, session: &str) -> Result<Session> {
        self.repeat(|| async { self.sessions().get(naming(session)).await }).await
    }

    /// Describes the session once it has stopped working.
    pub async fn wait(&self, session: &str) -> Result<Session> {
        self.repeat(|| async { self.sessions().wait(naming(session)).await }).await
    }

    /// Ends the session's turn, and then describes the session.
    pub async fn interrupt(&self, session: &str) -> Result<Session> {
        self.repeat(|| async { self.sessions().interrupt(naming(session)).await }).await
    }

    /// Lists sessions, the most recently active first.
    pub async fn list(&self, request: ListRequest) -> Result<ListResponse> {
        self.repeat(|| async { self.sessions().list(request.clone()).await }).await
    }

    /// Describes the session that holds the lease on `workspace`, if one does.
    pub async fn holder(&self, workspace: String) -> Result<Option<Session>> {
        let request = ListRequest { limit: 1, holding: Some(workspace), ..ListRequest::default() };
        Ok(self.list(request).await?.sessions.pop())
    }

    /// Creates one session.
    pub async fn create(&self, mut request: CreateRequest) -> Result<CreateResponse> {
        self.check_pictures(&request.pictures)?;
        if request.idempotency_key.is_empty() {
            request.idempotency_key = idempotency_key();
        }
        self.repeat(|| async { self.sessions().create(request.clone()).await }).await
    }

    /// Queues one message.
    pub async fn send(&self, mut request: SendRequest) -> Result<SendResponse> {
        self.check_pictures(&request.pictures)?;
        if request.idempotency_key.is_empty() {
            request.idempotency_key = idempotency_key();
        }
        self.repeat(|| async { self.sessions().send(request.clone()).await }).await
    }

    /// Refuses to send pictures to a daemon of release 0.1, which would drop them and say nothing.
    fn check_pictures(&self, pictures: &[Attachment]) -> Result<()> {
        let version = &self.status.version;
        if !pictures.is_empty() && version.starts_with("0.1.") {
            let error = Error::new(format!("the daemon is of version {version}, which takes no pictures"));
            return Err(error.hint("replace it with `grinta daemon restart`"));
        }
        Ok(())
    }
}

fn naming(session: &str) -> SessionRequest {
    SessionRequest { session: session.to_owned() }
}
