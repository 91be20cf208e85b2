//! Finds the revision of the protocol that a server speaks, in a way that keeps no older server waiting.
//!
//! Up to 2025-11-25 a connection opens with `initialize`. The revision of 2026-07-28 has `server/discover` in its place.

use std::collections::HashMap;
use std::time::Duration;

use futures::future::select_ok;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use rmcp::{ClientLifecycleMode, ClientServiceExt, RoleClient};
use tokio::time::timeout;

use super::ServerConfig;
use super::fault::{Fault, is_unreachable};
use super::oauth::{Account, Authorizing};
use crate::{Error, Surroundings};

/// A server on HTTP that has not answered `server/discover` by then is also asked to `initialize`. It is long enough
/// not to take a current server that is slow for an older one.
const DISCOVER_WAIT: Duration = Duration::from_secs(20);
/// The same wait for a server that was an older one when it last answered. It may have been upgraded since.
const OLD_SERVER_DISCOVER_WAIT: Duration = Duration::from_millis(500);

pub(super) type Service = RunningService<RoleClient, ClientConfig>;

/// Which revision a server spoke when it last answered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LastRevision {
    Unknown,
    /// It was one that opens with `initialize`.
    Older,
    /// It was that of 2026-07-28.
    Current,
}

/// The first request on a connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Opening {
    Initialize,
    Discover,
    /// It is `server/discover`, and then `initialize` if that is refused or gets no answer in 10 s.
    Either,
}

/// Opens a connection. It declares no capability, so a server asks for no sampling, roots or input.
pub(super) async fn greet<T, E, A>(transport: T, opening: Opening) -> Result<Service, Box<ClientInitializeError>>
where
    T: IntoTransport<RoleClient, E, A>,
    E: std::error::Error + Send + Sync + 'static,
{
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    let lifecycle = match opening {
        Opening::Initialize => ClientLifecycleMode::Initialize,
        Opening::Discover => ClientLifecycleMode::Discover { preferred_versions },
        Opening::Either => ClientLifecycleMode::Auto { preferred_versions, legacy_version: None },
    };
    let identity = Implementation::new("grinta", env!("CARGO_PKG_VERSION"));
    let client = ClientConfig::new(ClientCapabilities::default(), identity)
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
    client.serve_with_lifecycle(transport, lifecycle).await.map_err(Box::new)
}

/// Where a server on HTTP is, and the headers that the config gives for it.
pub(super) struct Address {
    pub url: String,
    headers: HashMap<HeaderName, HeaderValue>,
}

impl Address {
    /// Fills in the variables that the server's `url` and `headers` name.
    pub fn of(config: &ServerConfig, url: &str, surroundings: &Surroundings) -> Result<Self, Error> {
        let mut headers = HashMap::new();
        for (name, value) in config.expand_all(&config.headers, surroundings)? {
            let header = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value.trim()).ok());
            let (name, mut value) =
                header.ok_or_else(|| Error::failed(format!("its header {name:?} is not valid HTTP")))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(Self { url: config.expand(url, surroundings)?, headers })
    }

    /// Connects, with the tokens of `account` if there is one. Each attempt is a request of its own, so the current
    /// revision is tried first: an older server refuses or ignores it, and is none the worse for it.
    pub async fn connect(
        &self,
        client: reqwest::Client,
        account: Option<Account>,
        last: LastRevision,
    ) -> Result<Service, Fault> {
        let client = Authorizing::new(client, account);
        let attempt = |opening| {
            let config = StreamableHttpClientTransportConfig::with_uri(&*self.url).custom_headers(self.headers.clone());
            Box::pin(greet(StreamableHttpClientTransport::with_client(client.clone(), config), opening))
        };
        let mut discovery = attempt(Opening::Discover);
        let wait = if last == LastRevision::Older { OLD_SERVER_DISCOVER_WAIT } else { DISCOVER_WAIT };
        let greeted = match timeout(wait, &mut discovery).await {
            Ok(Err(error)) if !is_unreachable(&error) && !matches!(Fault::of_opening(&error), Fault::Denied(_)) => {
                attempt(Opening::Initialize).await
            }
            Ok(greeted) => greeted,
            // The server is either old or slow, and the first request that it takes decides.
            Err(_) => select_ok([discovery, attempt(Opening::Initialize)]).await.map(|(service, _)| service),
        };
        greeted.map_err(|error| Fault::of_opening(&error))
    }
}
