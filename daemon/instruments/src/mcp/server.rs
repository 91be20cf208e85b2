//! One configured server, which is started when it is needed and again after it is lost.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::CallToolResult;
use serde_json::{Map, Value};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::connection::{Connection, Fault};
use super::list_file::{self, ListFile, StoredList};
use super::{ServerConfig, Tool};
use crate::{Error, Host, blocking, lock};

/// An older list is still offered, and the server is asked in the background, for the next conversation.
const TRUSTED_AGE: Duration = Duration::from_secs(3600);

/// A server being started for its list.
pub(super) type Start = AbortOnDropHandle<Result<Vec<Tool>, Error>>;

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

    /// Its tools, as soon as they can be had. A start that is still going on afterwards is put in `background`.
    pub async fn list(
        self: &Arc<Self>,
        host: &Arc<dyn Host>,
        background: &Mutex<Vec<Start>>,
    ) -> Result<Vec<Tool>, Error> {
        let list_file = self.list_file(&**host).await;
        let stored = list_file.clone();
        let known = blocking(move || stored.read()).await;
        if let Some(StoredList { tools: Some(tools), age }) = &known
            && *age < TRUSTED_AGE
        {
            return Ok(tools.clone());
        }

        let server = self.clone();
        let starter = host.clone();
        let start = async move { Ok(server.connect(&*starter).await?.tools.clone()) };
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
        known.and_then(|known| known.tools).ok_or_else(slow)
    }

    async fn remember_as_slow(&self, list_file: &ListFile) {
        list_file.store(None).await;
        // Its list may have come, and been stored, just before that.
        let tools = self.connection.try_lock().ok().and_then(|slot| Some(slot.as_ref()?.tools.clone()));
        if let Some(tools) = tools {
            list_file.store(Some(&tools)).await;
        }
    }

    /// Calls a tool, connecting first if need be. A call is never sent twice: one with no answer may have had its effect.
    pub async fn call(&self, host: &dyn Host, tool: &str, input: Map<String, Value>) -> Result<CallToolResult, Error> {
        let name = &self.name;
        let connection = self.connect(host).await;
        let connection =
            connection.map_err(|e| e.reworded(|cause| format!("MCP server {name} did not start: {cause}")))?;
        let error = match timeout(self.config.timeout(), connection.call(tool, input)).await {
            Ok(Ok(result)) => return Ok(result),
            Ok(Err(Fault::Refused(error))) => return Err(error),
            Ok(Err(Fault::Lost(error))) => error,
            Err(_) => Error::TimedOut(format!("it gave no answer in {} s", self.config.timeout().as_secs())),
        };
        self.connection.lock().await.take_if(|current| Arc::ptr_eq(current, &connection));
        let error = self.fail(host, connection.abandon(error).await);
        Err(error.reworded(|cause| {
            format!("MCP server {name} was lost: {cause}\nThe call may have had its effect. The next one reconnects.")
        }))
    }

    pub async fn connect(&self, host: &dyn Host) -> Result<Arc<Connection>, Error> {
        let mut slot = self.connection.lock().await;
        if let Some(connection) = slot.as_ref().filter(|connection| connection.is_open()) {
            return Ok(connection.clone());
        }
        *slot = None;
        *lock(&self.status) = Status::Starting;
        let connection =
            Connection::open(host, &self.name, &self.config).await.map_err(|error| self.fail(host, error))?;
        tracing::info!("MCP: {} has {} tools", self.name, connection.tools.len());
        list_file::prune(self.lists.clone()).await;
        self.list_file(host).await.store(Some(&connection.tools)).await;
        *lock(&self.status) = Status::Running;
        Ok(slot.insert(Arc::new(connection)).clone())
    }

    fn fail(&self, host: &dyn Host, error: Error) -> Error {
        let error = error.reworded(|cause| host.masker().mask(&cause).into_owned());
        tracing::warn!("MCP: {}: {error}", self.name);
        *lock(&self.status) = Status::Failed(error.to_string());
        error
    }

    async fn list_file(&self, host: &dyn Host) -> ListFile {
        let lists = self.lists.clone();
        let name = self.name.clone();
        let config = self.config.clone();
        host.surroundings().look(move |surroundings| ListFile::of_server(&lists, surroundings, &name, &config)).await
    }
}
