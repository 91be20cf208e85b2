//! One configured server, which is started when it is needed and again after it is lost.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use grinta_policy::text::prefix;
use rmcp::model::CallToolResult;
use serde_json::{Map, Value};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::connection::{Connection, Request};
use super::fault::Fault;
use super::handshake::LastRevision;
use super::list_file::{self, ListFile, StoredList};
use super::oauth::Denial;
use super::{Offer, ServerConfig};
use crate::{Error, Host, blocking, lock, text};

/// An older list is still offered, and the server is asked in the background, for the next conversation.
const TRUSTED_AGE: Duration = Duration::from_secs(3600);
/// A longer account of a failure is cut, since a server's own words are part of it.
const MAX_FAILURE_BYTES: usize = 16 << 10;

/// A server being started for its list.
pub(super) type BackgroundStart = AbortOnDropHandle<Result<Offer, Error>>;

/// The state of an MCP server.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Status {
    /// It is not running, and starts at its next use.
    #[default]
    Idle,
    /// It has been started, and has not listed its tools yet.
    Starting,
    /// It is connected.
    Running,
    /// Its last start or call failed, for this reason, which is masked.
    Failed(String),
}

pub(super) struct Server {
    pub name: String,
    pub config: ServerConfig,
    /// The directory in which the servers' lists are kept.
    lists: PathBuf,
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
    status: Mutex<Status>,
}

impl Server {
    pub fn new(name: String, config: ServerConfig, lists: PathBuf) -> Self {
        Self { name, config, lists, connection: Default::default(), status: Mutex::default() }
    }

    pub fn status(&self) -> Status {
        let is_open = |slot: &Option<Arc<Connection>>| slot.as_ref().is_some_and(|connection| connection.is_open());
        match (lock(&self.status).clone(), self.connection.try_lock().map(|slot| is_open(&slot))) {
            (Status::Starting | Status::Running, Ok(false)) => Status::Idle,
            (status, _) => status,
        }
    }

    /// Returns its offer, as soon as that can be had. A start that is still going on afterwards is put in `background`.
    pub async fn list(
        self: &Arc<Self>,
        host: &Arc<dyn Host>,
        background: &Mutex<Vec<BackgroundStart>>,
    ) -> Result<Offer, Error> {
        let list_file = self.list_file(&**host).await;
        let stored = list_file.clone();
        let known = blocking(move || stored.read().or_else(|| stored.adopt_former())).await;
        if let Some(StoredList { offer: Some(offer), age, .. }) = &known
            && *age < TRUSTED_AGE
        {
            return Ok(offer.clone());
        }

        let server = self.clone();
        let starter = host.clone();
        let start = async move { server.offer(&*starter).await };
        let mut start = AbortOnDropHandle::new(tokio::spawn(start.in_current_span()));
        let slow = || Error::TimedOut("it is slow to start; once it has, new sessions get its tools".to_owned());
        if known.is_none() {
            host.progress(&format!("MCP: asking {} for its tools", self.name));
            match timeout(self.config.wait(), &mut start).await {
                Ok(joined) => return joined.unwrap_or_else(|panic| Err(Error::failed(panic.to_string()))),
                Err(_) => self.remember_as_slow(&list_file).await,
            }
        }
        lock(background).push(start);
        known.and_then(|known| known.offer).ok_or_else(slow)
    }

    async fn remember_as_slow(&self, list_file: &ListFile) {
        list_file.store(None, false).await;
        // Its list may have come, and been stored, just before that.
        let connection = self.connection.try_lock().ok().and_then(|slot| slot.clone());
        if let Some(connection) = connection {
            list_file.store(Some(&connection.offer), connection.is_current()).await;
        }
    }

    /// Makes a request, connecting first if need be. It is never sent twice: one with no answer may have had its effect.
    pub async fn ask(
        &self,
        host: &dyn Host,
        request: Request<'_>,
        arguments: Map<String, Value>,
    ) -> Result<CallToolResult, Error> {
        let name = &self.name;
        let connection = match self.open(host).await {
            Ok(connection) => connection,
            Err(Fault::Refused(error) | Fault::Lost(error)) => {
                return Err(self
                    .fail(host, error)
                    .reworded(|cause| format!("MCP server {name} did not start: {cause}")));
            }
            Err(Fault::Denied(denial)) => return Err(self.denied_in_use(host, &denial).await),
        };
        let error = match timeout(self.config.timeout(), connection.ask(request, arguments)).await {
            Ok(Ok(result)) => {
                *lock(&self.status) = Status::Running;
                return Ok(result);
            }
            Ok(Err(Fault::Refused(error))) => return Err(error),
            Ok(Err(Fault::Denied(denial))) => return Err(self.denied_in_use(host, &denial).await),
            Ok(Err(Fault::Lost(error))) => error,
            Err(_) => Error::TimedOut(format!("it gave no answer in {} s", self.config.timeout().as_secs())),
        };
        self.connection.lock().await.take_if(|current| Arc::ptr_eq(current, &connection));
        let error = self.fail(host, connection.abandon(error).await);
        Err(error.reworded(|cause| {
            format!("MCP server {name} was lost: {cause}\nThe call may have had its effect. The next one reconnects.")
        }))
    }

    /// Fetches the prompt of the slash command `name`, with the arguments that a person `typed`.
    ///
    /// A server that is not running is started for this alone and proved gone afterwards, since no turn may follow.
    pub async fn prompt(&self, host: &dyn Host, name: &str, typed: &str) -> Result<CallToolResult, Error> {
        let is_running = self.status() == Status::Running;
        let apart = Self::new(self.name.clone(), self.config.clone(), self.lists.clone());
        let server = if is_running { self } else { &apart };
        let fetch = async {
            let offer = server.offer(host).await;
            let Offer { prompts, .. } =
                offer.map_err(|e| e.reworded(|cause| format!("MCP server {}: {cause}", self.name)))?;
            let prompt = prompts.iter().find(|prompt| prompt.name == name).ok_or_else(|| {
                let others: Vec<_> = prompts.iter().map(|prompt| format!("/{}", prompt.name)).collect();
                let others = if others.is_empty() { "none".to_owned() } else { others.join(", ") };
                Error::failed(format!("MCP server {} has no prompt /{name}; it has {others}", self.name))
            })?;
            server.ask(host, Request::Prompt(&prompt.remote_name), prompt.fill(typed)?).await
        };
        let fetched = fetch.await;
        let started = apart.connection.lock().await.take();
        if let Some(connection) = started {
            connection.close().await?;
        }
        fetched
    }

    async fn offer(&self, host: &dyn Host) -> Result<Offer, Error> {
        match self.open(host).await {
            Ok(connection) => Ok(connection.offer.clone()),
            Err(Fault::Refused(error) | Fault::Lost(error)) => Err(self.fail(host, error)),
            Err(Fault::Denied(denial)) => Err(self.denied(host, &denial).await),
        }
    }

    /// Returns the connection, which is opened first if there is none.
    async fn open(&self, host: &dyn Host) -> Result<Arc<Connection>, Fault> {
        let mut slot = self.connection.lock().await;
        if let Some(connection) = slot.as_ref().filter(|connection| connection.is_open()) {
            return Ok(connection.clone());
        }
        *slot = None;
        *lock(&self.status) = Status::Starting;
        let list_file = self.list_file(host).await;
        let stored = list_file.clone();
        let last = blocking(move || stored.read()).await.map_or(LastRevision::Unknown, |known| known.revision);
        let connection = Connection::open(host, &self.name, &self.config, last).await?;
        tracing::info!("MCP: {} has {} tools", self.name, connection.offer.tools.len());
        list_file::prune(self.lists.clone()).await;
        list_file.store(Some(&connection.offer), connection.is_current()).await;
        *lock(&self.status) = Status::Running;
        Ok(slot.insert(Arc::new(connection)).clone())
    }

    /// Makes the error for a request that lacked credentials.
    async fn denied(&self, host: &dyn Host, denial: &Denial) -> Error {
        let error = self.fail(host, Error::Failed(denial.advice(&self.name, &self.config)));
        if let Denial::NeedsLogin { .. } = denial {
            self.list_file(host).await.forget().await;
        }
        error
    }

    /// Does what [`Self::denied`] does, in the middle of a conversation. Only a person can log in, so one is told.
    async fn denied_in_use(&self, host: &dyn Host, denial: &Denial) -> Error {
        let error = self.denied(host, denial).await;
        let error = error.reworded(|cause| format!("MCP server {} did nothing: {cause}", self.name));
        let Denial::NeedsLogin { .. } = denial else { return error };
        host.warn(&error.to_string());
        error.reworded(|said| format!("{said}\nOnly the user can do that. Go on without this server."))
    }

    fn fail(&self, host: &dyn Host, error: Error) -> Error {
        let error = error.reworded(|cause| {
            // More is masked than is kept, so that the cut leaves no half of a secret.
            let masked = host.masker().mask(prefix(&cause, 4 * MAX_FAILURE_BYTES)).into_owned();
            text::head(&masked, MAX_FAILURE_BYTES).into_owned()
        });
        tracing::warn!("MCP: {}: {error}", self.name);
        *lock(&self.status) = Status::Failed(error.to_string());
        error
    }

    async fn list_file(&self, host: &dyn Host) -> ListFile {
        let lists = self.lists.clone();
        let name = self.name.clone();
        let config = self.config.clone();
        let logins = host.logins().map(|logins| logins.directory);
        host.surroundings()
            .look(move |place| ListFile::of_server(&lists, place, &name, &config, logins.as_deref()))
            .await
    }
}
