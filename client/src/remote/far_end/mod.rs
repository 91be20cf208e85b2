//! `grintad stdio`: the far end of a link, which is a client of the daemon like any other.
//!
//! Invariant: this very process holds the connection to the socket for as long as the link lasts. So the daemon knows
//! who is calling, and a session's process gains nothing by going through it.

mod login;

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use grinta_proto::v1::{LinkGreeting, LinkPurpose, LinkRequest, Problem};
use grinta_proto::{Endpoint, VERSION};

use super::framing::{self, Fault};
use crate::connection::{self, Connection, Outage, Stopped};
use crate::environment::{self, expand_tilde};
use crate::error::{Error, Exit, Result};
use crate::systemd::logout;

/// How long a client that comes back is kept waiting for a daemon. That is cheaper than its logging in again.
const RETURN_PATIENCE: Duration = Duration::from_secs(5);

/// Serves one link on stdin and stdout. With `reads_profile`, a login by ssh first gets its profile's environment.
pub async fn serve(state_dir: Option<PathBuf>, reads_profile: bool) -> Result<Exit> {
    if io::stdin().is_terminal() {
        return Err(Error::usage("`grintad stdio` carries the API, which cannot pass through a terminal")
            .hint("`grinta --host HOST` runs it; take any -t out of the host's command"));
    }
    if reads_profile {
        login::start_again_with_profile().await;
    }

    // The standard library's own handles have buffers, which would hold bytes of the API back.
    let broken = |error| Error::new(format!("cannot use the link: {error}"));
    let mut input = tokio::fs::File::from(File::from(io::stdin().as_fd().try_clone_to_owned().map_err(broken)?));
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned().map_err(broken)?);
    let daemon = match framing::read::<LinkRequest>(&mut input).await {
        Ok(request) => {
            let (greeting, daemon) = answer(&request, state_dir).await.unwrap_or_else(|error| (refusal(error), None));
            output.write_all(&framing::encode(&greeting)).map_err(broken)?;
            if request.purpose() == LinkPurpose::Drill && greeting.problem.is_none() {
                return Err(become_drill(request.json));
            }
            daemon
        }
        Err(Fault::Foreign(start)) => {
            let endpoint = Endpoint::locate(state_dir).map_err(Error::usage)?;
            Connection::open(&endpoint).await?;
            let mut daemon = socket(&endpoint).await?;
            daemon.write_all(&start).map_err(broken)?;
            Some(daemon)
        }
        Err(Fault::Closed) => {
            return Err(Error::new("`grintad stdio` was given no input")
                .hint("the host's command must pass its input on, as `kubectl exec` and `docker exec` do with -i"));
        }
        Err(Fault::Unreadable) => return Err(other_version()),
    };
    if let Some(daemon) = daemon {
        relay(input.into_std().await, output, daemon).map_err(broken)?;
    }
    Ok(Exit::OK)
}

/// Does what the request asks. Returns the greeting, and the daemon's socket if the API is to follow.
async fn answer(request: &LinkRequest, state_dir: Option<PathBuf>) -> Result<(LinkGreeting, Option<UnixStream>)> {
    let expand = |path: &String| expand_tilde(Path::new(path), std::env::home_dir());
    let endpoint = Endpoint::locate(request.state_dir.as_ref().map(expand).or(state_dir)).map_err(Error::usage)?;
    let workspace = request.directory.as_ref().map(|directory| environment::workspace(Some(&expand(directory))));
    let where_to_look = "-C names a directory on that machine; for its home, write -C '~/DIR' in quotes, or -C DIR";
    let mut greeting = LinkGreeting {
        version: VERSION.to_owned(),
        environment: Some(environment::current()),
        limits: environment::limits(),
        working_directory: environment::workspace(None).unwrap_or_default(),
        workspace: workspace.transpose().map_err(|error| error.hint(where_to_look))?,
        ..LinkGreeting::default()
    };

    let connection = match request.purpose() {
        LinkPurpose::Start => Some(Connection::reach(&endpoint).await?),
        LinkPurpose::Find => Connection::find(&endpoint).await?,
        LinkPurpose::Return => returning(&endpoint).await?,
        LinkPurpose::Restart => Some(Connection::restart(&endpoint).await?),
        LinkPurpose::Stop => {
            let Stopped { pid, unproved } = connection::stop(&endpoint).await?;
            greeting.stopped_pid = pid;
            greeting.unproved = unproved;
            None
        }
        LinkPurpose::Drill => None,
        LinkPurpose::Unspecified => return Err(other_version()),
    };
    let Some(connection) = connection else { return Ok((greeting, None)) };
    greeting.logout_risk = logout::risk(connection.status()).map(problem);
    greeting.daemon = Some(connection.status().clone());
    Ok((greeting, Some(socket(&endpoint).await?)))
}

/// Waits a little for a daemon, and never starts one.
async fn returning(endpoint: &Endpoint) -> Result<Option<Connection>> {
    let outage = Outage::begin(Some(RETURN_PATIENCE));
    loop {
        let found = Connection::find(endpoint).await?;
        if found.is_some() || outage.pause().await.is_err() {
            return Ok(found);
        }
    }
}

async fn socket(endpoint: &Endpoint) -> Result<UnixStream> {
    let stream = endpoint.stream().await.and_then(tokio::net::UnixStream::into_std);
    let stream = stream.and_then(|stream| stream.set_nonblocking(false).map(|()| stream));
    stream.map_err(|error| {
        Error::new(format!("cannot connect to {}: {error}", endpoint.socket().display())).hint("run the command again")
    })
}

/// Passes bytes both ways until the daemon or the reader has gone.
fn relay(input: File, output: File, daemon: UnixStream) -> io::Result<()> {
    let to_daemon = daemon.try_clone()?;
    std::thread::Builder::new().spawn(move || {
        pass_on(input, &to_daemon);
        let _ = to_daemon.shutdown(Shutdown::Write);
    })?;
    pass_on(daemon, output);
    Ok(())
}

/// Copies until either side ends. `io::copy` would splice, and hold a pipe's lock while it waits for the socket.
fn pass_on(mut from: impl Read, mut to: impl Write) {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match from.read(&mut buffer) {
            Ok(count @ 1..) if to.write_all(&buffer[..count]).is_ok() => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(_) | Err(_) => return,
        }
    }
}

/// Replaces this process with `grinta drill`, and returns only if it cannot.
fn become_drill(json: bool) -> Error {
    let program = std::env::current_exe().unwrap_or_default().with_file_name("grinta");
    let error = Command::new(&program).arg("drill").args(json.then_some("--json")).env_remove("GRINTA_HOST").exec();
    Error::new(format!("cannot run {}: {error}", program.display())).hint("install grinta beside grintad")
}

fn other_version() -> Error {
    Error::new(format!("grintad {VERSION} does not understand this client"))
        .hint("install one version on both machines")
}

fn refusal(error: Error) -> LinkGreeting {
    LinkGreeting { exit_code: error.exit.0.into(), problem: Some(problem(error)), ..LinkGreeting::default() }
}

fn problem(Error { message, hint, .. }: Error) -> Problem {
    Problem { message, hint }
}
