//! The daemon of `grinta run --foreground`, which lives exactly as long as this client wants it.
//!
//! Invariant: this process holds the only write end of the daemon's stdin. So even SIGKILL makes the daemon stop the
//! session's processes and exit.

use std::process::Stdio;

use grinta_proto::Endpoint;
use grinta_proto::v1::CreateRequest;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::signal::unix::SignalKind;

use crate::connection::{Connection, Outage, RETURN_WAIT, cannot_run, daemon_program};
use crate::error::{Error, Exit, Result};
use crate::{input, output, platform};

/// Starts a daemon for the session of `request`, runs `work` with it, and stops it. A signal cuts the work short.
pub async fn with_own_daemon(
    endpoint: &Endpoint,
    request: CreateRequest,
    work: impl AsyncFnOnce(Connection, CreateRequest) -> Result<Exit>,
) -> Result<Exit> {
    platform::require_daemon_support()?;
    let key = request.idempotency_key.clone();
    let cancelled = cancellation();
    let mut daemon = OwnDaemon::start(endpoint, &request)?;
    let serve = async {
        let output = &mut daemon.output;
        output.next_line().await.ok().flatten()?;
        tokio::select! {
            biased;
            ended = async { work(connect(endpoint).await?, request).await } => Some(ended),
            // The daemon writes a line at each start, and nothing else.
            () = async { while let Ok(Some(_)) = output.next_line().await {} } => None,
        }
    };
    let (ended, signal) = tokio::select! {
        ended = serve => (ended, None),
        exit = cancelled => (None, Some(exit)),
    };

    daemon.stop().await?;
    ended.unwrap_or_else(|| {
        let cause = if signal.is_some() { "the run was cancelled" } else { "the run's daemon was stopped" };
        let key = shlex::try_quote(&key).unwrap_or_default();
        let stop = Error::new(format!("{cause}, and none of its processes is left"));
        output::explain(&stop.hint(format!("to continue, run the same command with `--key {key}`")));
        Ok(signal.unwrap_or(Exit::FAILED))
    })
}

/// Catches the signals that cancel a job from now on, and gives the exit code for the first that comes.
fn cancellation() -> impl Future<Output = Exit> {
    // Under `nohup`, a closed terminal must end nothing.
    let hangup = (!platform::ignores_hangup()).then(SignalKind::hangup);
    let kinds = [SignalKind::terminate(), SignalKind::interrupt()].into_iter().chain(hangup);
    let arrival = |kind: SignalKind| {
        let mut signals = input::catch(kind);
        Box::pin(async move {
            signals.recv().await;
            Exit::of_signal(kind)
        })
    };
    let first = futures::future::select_all(kinds.map(arrival));
    async { first.await.0 }
}

/// Connects to a daemon that has said that it listens. It may have crashed since.
async fn connect(endpoint: &Endpoint) -> Result<Connection> {
    let outage = Outage::begin(Some(RETURN_WAIT));
    loop {
        if let Some(connection) = Connection::find(endpoint).await? {
            return Ok(connection);
        }
        outage.pause().await?;
    }
}

/// `grintad foreground`, which runs the daemon and restarts it after a crash. Both write their errors to our stderr.
struct OwnDaemon {
    parent: Child,
    /// It ends once both the parent and the daemon have exited.
    output: Lines<BufReader<ChildStdout>>,
}

impl OwnDaemon {
    fn start(endpoint: &Endpoint, request: &CreateRequest) -> Result<Self> {
        let program = daemon_program();
        let mut command = Command::new(&program);
        command.args(["foreground", &format!("--key={}", request.idempotency_key), "--digest", &digest(request)]);
        command.arg("--state-dir").arg(endpoint.state_dir()).current_dir("/");
        let mut parent = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|error| cannot_run(&program, error))?;
        let output = BufReader::new(parent.stdout.take().expect("stdout is piped")).lines();
        Ok(Self { parent, output })
    }

    /// Returns once the session's processes are proved gone and the daemon has exited.
    async fn stop(mut self) -> Result<()> {
        drop(self.parent.stdin.take());
        while let Ok(Some(_)) = self.output.next_line().await {}
        match self.parent.wait().await.ok().and_then(|status| status.code()) {
            Some(0) => Ok(()),
            Some(code) => Err(Error::silent(Exit(code as u8))),
            None => {
                Err(Error::new("the parent of the run's daemon was killed, so nothing says that no process is left")
                    .hint("`grintad reap-lineage` stops what is left, and proves it")
                    .exit(Exit::QUARANTINED))
            }
        }
    }
}

/// Stands for the task, so that another one under the same key is noticed. It is too short to give away a secret in the
/// prompt. Sessions store it, so the way it is made never changes.
fn digest(request: &CreateRequest) -> String {
    let texts = [request.workspace.as_bytes(), request.prompt.as_bytes()];
    let parts = texts.into_iter().chain(request.pictures.iter().map(|picture| &picture.data[..]));
    parts.map(|part| format!("{:08x}", crc32fast::hash(part))).collect::<Vec<_>>().join("-")
}
