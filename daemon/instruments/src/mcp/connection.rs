//! A live connection to one server, over standard I/O or streamable HTTP.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rmcp::ClientCacheConfig;
use rmcp::model::{CallToolRequestParams, CallToolResult};
use serde_json::{Map, Value};
use tokio::time::timeout;

use super::fault::Fault;
use super::handshake::{Address, LastRevision, Opening, Service, greet};
use super::{Offer, ServerConfig, prompt, resources, rounds};
use crate::host::abandon;
use crate::outside::TRUST_ADVICE;
use crate::{Error, Host, Kind, Launch, Process, Start, Surroundings};

/// A server that has not listed its tools by then is torn down. It allows for `npx` to download one.
pub(super) const START_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Connection {
    service: Service,
    process: Option<Arc<dyn Process>>,
    pub offer: Offer,
}

/// What a server is asked for. Each name is the server's own.
pub(super) enum Request<'a> {
    Tool(&'a str),
    Resources,
    Prompt(&'a str),
}

impl Connection {
    /// Starts or reaches the server, and asks what it offers. After an error, nothing is left running.
    pub async fn open(host: &dyn Host, name: &str, config: &ServerConfig, last: LastRevision) -> Result<Self, Fault> {
        let sought = config.clone();
        let location = host.surroundings().look(move |surroundings| sought.locate(surroundings)).await?;
        let is_trusted = host.trusts_workspace();
        let mut process = None;
        let opening = async {
            let service = match &config.url {
                Some(url) => {
                    let address = Address::of(config, url, &host.surroundings())?;
                    let account = host.logins().and_then(|logins| logins.account(config, &host.surroundings()));
                    address.connect(host.http_client(&address.url).await?, account, last).await?
                }
                None => {
                    let label = format!("MCP server {name}");
                    let own = config.clone();
                    let describe = move |place: &Surroundings| launch(place, label, &own, location, is_trusted);
                    let described = host.surroundings().look(describe).await?;
                    if config.in_workspace.is_none()
                        && !is_trusted
                        && config.directory.as_ref().is_none_or(|own| own.is_relative())
                        && !knows_workspace(&described, &host.surroundings().workspace)
                    {
                        host.warn(&format!(
                            "MCP server {name} starts in an empty directory, since this workspace is not trusted. If \
                             it works on its current directory, run `touch .grinta.toml && grinta trust` and start a \
                             new session. If not, `in_workspace = false` under [mcp.{name}] ends this notice."
                        ));
                    }
                    start(host, described, last, &mut process).await?
                }
            };
            // The library's cache would answer for a server that is gone, or that the user has logged out of.
            service.set_response_cache_config(ClientCacheConfig::disabled()).await;
            let offer = Offer::of(name, &service, || host.masker()).await?;
            Ok::<_, Fault>((service, offer))
        };
        let late = Error::TimedOut(format!("it did not list its tools in {} s", START_TIMEOUT.as_secs()));
        let error = match timeout(START_TIMEOUT, opening).await.unwrap_or(Err(late.into())) {
            Ok((service, offer)) => return Ok(Self { service, process, offer }),
            Err(Fault::Refused(error) | Fault::Lost(error)) => error,
            Err(denied @ Fault::Denied(_)) => return Err(denied),
        };
        Err(Fault::Lost(match process {
            Some(process) if is_trusted || config.in_workspace == Some(true) => abandon(&*process, error).await,
            Some(process) => abandon(&*process, error)
                .await
                .reworded(|cause| format!("{cause}\nIt was started outside the workspace. {TRUST_ADVICE}")),
            None => error,
        }))
    }

    pub fn is_open(&self) -> bool {
        !self.service.is_transport_closed()
    }

    /// Whether the server speaks the revision of 2026-07-28 on this connection.
    pub fn is_current(&self) -> bool {
        self.service.peer_info().is_some_and(|info| !info.protocol_version.has_initialize())
    }

    /// Makes a request, and gives any answer as a tool's result. Dropping the future tells the server to cancel a call.
    pub async fn ask(&self, request: Request<'_>, arguments: Map<String, Value>) -> Result<CallToolResult, Fault> {
        match request {
            Request::Tool(name) => {
                let call = CallToolRequestParams::new(name.to_owned()).with_arguments(arguments);
                rounds::call_tool(&self.service, call).await
            }
            Request::Resources => resources::call(&self.service, &arguments).await.map(CallToolResult::success),
            Request::Prompt(name) => prompt::get(&self.service, name, arguments).await.map(CallToolResult::success),
        }
    }

    /// Ends the connection, and fails unless the server's processes are proved gone.
    pub async fn close(&self) -> Result<(), Error> {
        self.service.cancellation_token().cancel();
        match &self.process {
            Some(process) => process.stop().await,
            None => Ok(()),
        }
    }

    /// Ends the connection, and adds to `error` what the server said last.
    pub async fn abandon(&self, error: Error) -> Error {
        self.service.cancellation_token().cancel();
        match &self.process {
            Some(process) => abandon(&**process, error).await,
            None => error,
        }
    }
}

/// Starts a server on standard I/O and greets it. Its handle is put in `process`, whatever the outcome.
///
/// An older server may ignore a first request that it does not know, or die of it. So `initialize` comes first, and
/// a server that refuses it is started again for the current revision.
async fn start(
    host: &dyn Host,
    launch: Launch,
    last: LastRevision,
    process: &mut Option<Arc<dyn Process>>,
) -> Result<Service, Fault> {
    let mut opening = if last == LastRevision::Current { Opening::Either } else { Opening::Initialize };
    let mut refusal = None;
    loop {
        let launched = host.launch(launch.clone()).await?;
        let running = process.insert(launched.process);
        match greet((launched.output, launched.input), opening).await.map_err(|error| Fault::of_opening(&error)) {
            Ok(service) => return Ok(service),
            Err(fault @ Fault::Refused(_)) if opening == Opening::Initialize => refusal = Some(fault),
            // A server that takes neither request has said more in its answer to the first.
            Err(fault) => return Err(refusal.unwrap_or(fault)),
        }
        running.stop().await?;
        opening = Opening::Discover;
    }
}

/// Describes the start of a server whose program has been found. It blocks.
fn launch(
    surroundings: &Surroundings,
    label: String,
    config: &ServerConfig,
    program: String,
    is_trusted: bool,
) -> Result<Launch, Error> {
    let Start { mut command, directory } = config.start(surroundings, is_trusted)?;
    command[0] = program;
    let mut variables = config.expand_all(&config.env, surroundings)?;
    if directory != surroundings.workspace {
        for (name, value) in variables.iter_mut().filter(|_| config.directory.is_none()) {
            *value = surroundings.anchored_variable(name, std::mem::take(value));
        }
        variables.push(("PWD".to_owned(), directory.display().to_string()));
    }
    Ok(Launch { kind: Kind::Mcp, label, command, variables, directory })
}

/// Whether a server starts in `workspace`, or has that very directory in an argument or a variable.
fn knows_workspace(launch: &Launch, workspace: &Path) -> bool {
    let values = launch.command.iter().chain(launch.variables.iter().map(|(_, value)| value));
    launch.directory == workspace
        || values.flat_map(|value| value.split(['=', ':'])).any(|it| Path::new(it) == workspace)
}
