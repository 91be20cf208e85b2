//! `--host`: a daemon on another machine, reached through a command such as `ssh`.
//!
//! The command runs `grintad stdio` there, which is [`far_end`]. The two exchange a request and a greeting, and the API
//! follows on the same streams. One run of that command is a *link*.
//!
//! Invariant: a process has one host or none. Once it has one, [`Connection`](crate::connection::Connection) and
//! [`environment`](crate::environment) answer only for that machine, so no command can start a daemon here, or send
//! this machine's environment there.

mod channel;
mod drill;
mod failure;
pub mod far_end;
mod framing;
mod link;
mod route;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use grinta_proto::v1::{DaemonStatus, LinkGreeting, LinkPurpose, LinkRequest};
use tokio::runtime::Runtime;
use tonic::transport::Channel;

use self::failure::Failure;
use self::link::Link;
use self::route::Route;
use crate::environment::expand_tilde;
use crate::error::{Error, Exit, Result};

static HOST: OnceLock<Host> = OnceLock::new();

/// The machine whose daemon this process uses.
pub struct Host {
    pub name: String,
    route: Route,
    /// What every link's request has in common.
    request: LinkRequest,
    /// Runs the links. On the main thread, a blocked stdout would make a sound link look dead.
    runtime: Runtime,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// What the latest link was told of the far side.
    greeting: Arc<LinkGreeting>,
    /// The user's `-C`, and the canonical path that it has there.
    workspace: Option<(PathBuf, String)>,
    /// The link from [`Host::log_in`], until a connection takes it.
    unused: Option<Link>,
    /// Why the latest attempt to connect again failed, if it did.
    trouble: Option<Error>,
}

/// Returns the host that `--host` or `GRINTA_HOST` has named, if any.
pub fn host() -> Option<&'static Host> {
    HOST.get()
}

/// Makes `name` the host of this process. `state_dir` is a path there.
pub fn choose(name: &str, state_dir: Option<&Path>) -> Result<&'static Host> {
    let route = Route::to(name)?;
    let request = LinkRequest { state_dir: state_dir.map(as_text).transpose()?, ..LinkRequest::default() };
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let runtime = runtime.map_err(|error| Error::new(format!("cannot start: {error}")))?;
    Ok(HOST.get_or_init(|| Host { name: name.to_owned(), route, request, runtime, state: Mutex::default() }))
}

impl Host {
    /// Opens the link that the command will use, and so learns the far side's environment and where `directory` is.
    pub async fn log_in(&'static self, directory: Option<&Path>) -> Result<()> {
        let request = self.request(LinkPurpose::Start);
        let request = LinkRequest { directory: directory.map(as_text).transpose()?, ..request };
        let link = self.link(request).await?;
        let mut state = self.state();
        state.workspace = directory.map(Path::to_owned).zip(link.greeting.workspace.clone());
        state.unused = Some(link);
        Ok(())
    }

    /// Connects to the far daemon, once the far end has done what `purpose` asks. Returns `None` if none runs.
    pub async fn connect(&'static self, purpose: LinkPurpose) -> Result<Option<(Channel, DaemonStatus)>> {
        let unused = self.state().unused.take_if(|_| purpose == LinkPurpose::Start);
        let link = match unused {
            Some(link) => link,
            None => self.link(self.request(purpose)).await?,
        };
        Ok(link.greeting.daemon.clone().map(|status| (channel::over(self, link), status)))
    }

    /// Stops the far daemon, and returns the greeting that says how that went.
    pub async fn stop_daemon(&'static self) -> Result<Arc<LinkGreeting>> {
        Ok(self.link(self.request(LinkPurpose::Stop)).await?.greeting)
    }

    /// Returns what the far end last said of itself. It is blank before the first link.
    pub fn greeting(&self) -> Arc<LinkGreeting> {
        self.state().greeting.clone()
    }

    /// Returns the far user's home directory.
    pub fn home(&self) -> Option<PathBuf> {
        self.greeting().environment.as_ref()?.variables.get("HOME").map(PathBuf::from)
    }

    /// Returns the absolute path there of `directory`, or of the login's own. It is canonical for the user's `-C`, and
    /// the daemon checks any other.
    pub fn workspace(&self, directory: Option<&Path>) -> Result<String> {
        let start = self.greeting().working_directory.clone();
        let Some(directory) = directory else { return Ok(start) };
        let resolved = self.state().workspace.clone().filter(|(asked, _)| asked == directory);
        match resolved {
            Some((_, canonical)) => Ok(canonical),
            None => as_text(&Path::new(&start).join(expand_tilde(directory, self.home()))),
        }
    }

    /// Returns why the link cannot be made again, if that has been tried and has failed.
    pub fn trouble(&self) -> Option<Error> {
        self.state().trouble.clone()
    }

    fn request(&self, purpose: LinkPurpose) -> LinkRequest {
        LinkRequest { purpose: purpose.into(), ..self.request.clone() }
    }

    async fn link(&'static self, request: LinkRequest) -> Result<Link> {
        let link = self.runtime.spawn(self.try_link(request)).await.expect("opening a link does not panic");
        link.map_err(|failure| failure.explain(self))
    }

    /// Opens a link, and notes what its greeting says.
    async fn try_link(&self, request: LinkRequest) -> Result<Link, Failure> {
        let link = match Link::open(&self.route, &request).await {
            Err(Failure::Missing(said)) if self.route.try_cargo_directory() => {
                let again = Link::open(&self.route, &request).await;
                again
                    .map_err(|failure| if let Failure::Missing(_) = failure { Failure::Missing(said) } else { failure })
            }
            link => link,
        }?;
        if let Some(problem) = link.greeting.problem.clone() {
            let exit = Exit(u8::try_from(link.greeting.exit_code).unwrap_or_default().max(Exit::FAILED.0));
            return Err(Failure::There(Error::from(problem).exit(exit)));
        }
        self.state().greeting = link.greeting.clone();
        Ok(link)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics with the lock")
    }
}

fn as_text(path: &Path) -> Result<String> {
    let text = path.to_str().map(str::to_owned);
    text.ok_or_else(|| Error::usage(format!("the path {} is not UTF-8", path.display())).hint("rename it"))
}
