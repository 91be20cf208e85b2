//! Reaching the daemon, and requests that outlast its crash.
//!
//! Only [`Connection::open`] ever starts a daemon. A client that loses one waits for the next: if it
//! started its own, neither `daemon stop` nor `reap-lineage` could ever win against it.
//!
//! With a [host](crate::remote), every connection leads there, whatever endpoint is given.

mod answer;
mod daemon;
mod outage;
mod requests;
mod shutdown;

use std::io::ErrorKind;
use std::time::Duration;

use grinta_proto::v1::checkpoints_client::CheckpointsClient;
use grinta_proto::v1::choices_client::ChoicesClient;
use grinta_proto::v1::closing_client::ClosingClient;
use grinta_proto::v1::conversations_client::ConversationsClient;
use grinta_proto::v1::daemon_client::DaemonClient;
use grinta_proto::v1::mcp_client::McpClient;
use grinta_proto::v1::merges_client::MergesClient;
use grinta_proto::v1::processes_client::ProcessesClient;
use grinta_proto::v1::queue_client::QueueClient;
use grinta_proto::v1::reports_client::ReportsClient;
use grinta_proto::v1::secrets_client::SecretsClient;
use grinta_proto::v1::sessions_client::SessionsClient;
use grinta_proto::v1::slash_commands_client::SlashCommandsClient;
use grinta_proto::v1::trust_client::TrustClient;
use grinta_proto::v1::workspaces_client::WorkspacesClient;
use grinta_proto::v1::{DaemonStatus, LinkPurpose, StatusRequest};
use grinta_proto::{Endpoint, VERSION, WIRE_BYTES};
use tokio::time::{Instant, timeout};
use tonic::transport::Channel;
use tonic::{Response, Status};

pub use self::daemon::{Listener, cannot_run, daemon_program, log_under};
use self::daemon::{log_path, start_daemon, unresponsive};
pub use self::outage::Outage;
pub use self::shutdown::{Stopped, stop};
use crate::error::{Error, Result, daemon_is_gone};
use crate::remote::{self, Host};
use crate::{output, platform};

/// A daemon that accepts a connection and stays silent for this long is reported as stuck.
const ANSWER_WAIT: Duration = Duration::from_secs(10);

/// How long a headless command waits for a lost daemon to come back before it fails.
pub const RETURN_WAIT: Duration = Duration::from_secs(60);

/// How often a daemon is started before the command fails. A start can find a daemon that is just leaving.
const START_ATTEMPTS: usize = 3;

/// A connection to the daemon, which is cheap to clone. After a daemon has gone, the next request reaches its
/// successor.
#[derive(Clone)]
pub struct Connection {
    endpoint: Endpoint,
    channel: Channel,
    status: DaemonStatus,
    /// How long [`Self::repeat`] waits for a lost daemon. `None` waits for ever.
    patience: Option<Duration>,
}

/// Defines a method that returns a client for each of the API's services.
macro_rules! services {
    ($($method:ident: $client:ident),*) => {$(
        pub fn $method(&self) -> $client<Channel> {
            $client::new(self.channel.clone()).max_decoding_message_size(WIRE_BYTES)
        }
    )*};
}

impl Connection {
    services!(
        secrets: SecretsClient,
        workspaces: WorkspacesClient,
        slash_commands: SlashCommandsClient,
        mcp: McpClient,
        sessions: SessionsClient, daemon: DaemonClient, processes: ProcessesClient,
        checkpoints: CheckpointsClient, merges: MergesClient, trust: TrustClient, reports: ReportsClient,
        choices: ChoicesClient, queue: QueueClient, closing: ClosingClient, conversations: ConversationsClient
    );

    /// Connects, and starts a daemon first if none listens. It warns on stderr of a [`Self::mismatch`].
    pub async fn open(endpoint: &Endpoint) -> Result<Self> {
        let connection = Self::reach(endpoint).await?;
        connection.warn_of_mismatch();
        Ok(connection)
    }

    /// Has the daemon hand over to the installed version, and connects to that.
    pub async fn restart(endpoint: &Endpoint) -> Result<Self> {
        if let Some(host) = remote::host() {
            return Self::through(host, endpoint, LinkPurpose::Restart).await?.ok_or_else(|| no_daemon_on(host));
        }
        shutdown::hand_over(endpoint).await?;
        Self::reach(endpoint).await
    }

    /// Does what [`Self::open`] does, with no warning.
    pub async fn reach(endpoint: &Endpoint) -> Result<Self> {
        if let Some(host) = remote::host() {
            return Self::through(host, endpoint, LinkPurpose::Start).await?.ok_or_else(|| no_daemon_on(host));
        }
        let mut starts = 0;
        loop {
            // Noted before it is asked, so that a successor is never mistaken for a daemon that is leaving.
            let listener = if starts > 0 { Some(Listener::find(endpoint).await) } else { None };
            if let Some(connection) = Self::find(endpoint).await? {
                return Ok(connection);
            }
            if starts == START_ATTEMPTS {
                return Err(Error::new("the daemon exits as soon as it has started")
                    .hint(format!("see {}", log_path(endpoint).display())));
            }

            starts += 1;
            if let Some(leaving) = listener {
                leaving.exited(endpoint).await?;
            }
            start_daemon(endpoint)?;
        }
    }

    /// Connects to the daemon that is running, if one is and is not shutting down.
    pub async fn find(endpoint: &Endpoint) -> Result<Option<Self>> {
        if let Some(host) = remote::host() {
            return Self::through(host, endpoint, LinkPurpose::Find).await;
        }
        platform::require_daemon_support()?;
        let channel = match endpoint.connect().await {
            Ok(channel) => channel,
            Err(error) => {
                return match error.kind() {
                    ErrorKind::NotFound | ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset => Ok(None),
                    // Its queue of connections is full.
                    ErrorKind::WouldBlock => Err(unresponsive(endpoint).await),
                    _ => {
                        let error = Error::new(format!("cannot connect to {}: {error}", endpoint.socket().display()));
                        Err(error.hint("set GRINTA_STATE_DIR or --state-dir to a directory of your own"))
                    }
                };
            }
        };

        // Many requests may rightly take for ever, so only this one can tell a stuck daemon from a busy session.
        match timeout(ANSWER_WAIT, DaemonClient::new(channel.clone()).status(StatusRequest {})).await {
            Ok(Ok(status)) => Ok(Some(Self::new(endpoint, channel, status.into_inner()))),
            Ok(Err(status)) if daemon_is_gone(&status) => Ok(None),
            Ok(Err(status)) => Err(status.into()),
            Err(_) => Err(unresponsive(endpoint).await),
        }
    }

    async fn through(host: &'static Host, endpoint: &Endpoint, purpose: LinkPurpose) -> Result<Option<Self>> {
        Ok(host.connect(purpose).await?.map(|(channel, status)| Self::new(endpoint, channel, status)))
    }

    fn new(endpoint: &Endpoint, channel: Channel, status: DaemonStatus) -> Self {
        Self { endpoint: endpoint.clone(), channel, status, patience: Some(RETURN_WAIT) }
    }

    /// Makes [`Self::repeat`] wait for ever for a lost link. A message that was given up on may have arrived, and its
    /// author would send it again.
    pub fn patient_with_links(self) -> Self {
        Self { patience: self.patience.filter(|_| remote::host().is_none()), ..self }
    }

    /// Returns this machine's endpoint, even if the connection leads to a host.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Returns the daemon as it described itself when this connection was made.
    pub fn status(&self) -> &DaemonStatus {
        &self.status
    }

    /// Prints the [`Self::mismatch`] on stderr, if there is one.
    pub fn warn_of_mismatch(&self) {
        if let Some(warning) = self.mismatch() {
            output::warn(&warning);
        }
    }

    /// Returns a warning if the running daemon is not the program that is installed now.
    pub fn mismatch(&self) -> Option<Error> {
        let DaemonStatus { version, binary_replaced, .. } = &self.status;
        if let Some(host) = remote::host()
            && let installed = &host.greeting().version
            && installed != VERSION
        {
            let message = format!("the grintad on {} is version {installed}, and this client is {VERSION}", host.name);
            return Some(Error::new(message).hint("install one version on both machines"));
        }
        let message = if version != VERSION {
            format!("the running daemon is version {version}, and this client is {VERSION}")
        } else if *binary_replaced {
            format!("grintad was replaced after the running daemon (version {version}) started")
        } else {
            return None;
        };
        Some(Error::new(message).hint("`grinta daemon restart` switches to the installed version and loses no work"))
    }

    /// Makes a request that is safe to repeat, and repeats it while the daemon is away, for up to [`RETURN_WAIT`].
    pub async fn repeat<T, F>(&self, mut request: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let mut outage = None;
        loop {
            let began = Instant::now();
            match request().await {
                Ok(response) => return Ok(response.into_inner()),
                Err(status) => self.pause_after(status, began, &mut outage).await?,
            }
        }
    }

    /// Waits until a request that `began` then and has failed is due again. It fails unless the daemon is only away.
    async fn pause_after(&self, failure: Status, began: Instant, outage: &mut Option<Outage>) -> Result<()> {
        if !daemon_is_gone(&failure) {
            return Err(failure.into());
        }
        // A request that lasted had a daemon, so this is a new loss, unless a login is what took long.
        if began.elapsed() > ANSWER_WAIT && remote::host().and_then(Host::trouble).is_none() {
            *outage = None;
        }
        outage.get_or_insert_with(|| Outage::begin(self.patience)).pause().await
    }
}

fn no_daemon_on(host: &Host) -> Error {
    Error::new(format!("no daemon was started on {}", host.name)).hint("install one version on both machines")
}

/// Returns a key that no other request has, by which the daemon recognises a repeated one.
pub fn idempotency_key() -> String {
    format!("{:016x}{:08x}{:08x}", fastrand::u64(..), std::process::id(), jiff::Timestamp::now().subsec_nanosecond())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn another_version_is_named_with_the_fix() {
        let of_version = |version: &str| Connection {
            endpoint: Endpoint::locate(Some("unused".into())).unwrap(),
            channel: Channel::from_static("http://localhost").connect_lazy(),
            status: DaemonStatus { version: version.to_owned(), ..DaemonStatus::default() },
            patience: None,
        };
        assert!(of_version(VERSION).mismatch().is_none());
        let warning = of_version("0.0.1").mismatch().unwrap().to_string();
        assert!(["0.0.1", VERSION, "grinta daemon restart"].iter().all(|part| warning.contains(part)), "{warning}");
    }
}
