//! The daemon's life: take the lock, recover, serve, and close.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use grinta_proto::Endpoint;
use runner_core::{LockError, RunnerLock, Supervisor};
use tokio::signal::unix::{SignalKind, signal};

use crate::daemon::{Closing, Daemon};
use crate::layout::Layout;
use crate::socket::Socket;
use crate::{logging, registry, restart, rpc, session};

/// How long sessions get to stop their calls and write their journals. What is left is then reaped.
const SESSIONS_PATIENCE: Duration = Duration::from_secs(8);
/// How long the index gets to be written. The next daemon replays what it lacks.
const INDEX_PATIENCE: Duration = Duration::from_secs(3);
/// How long clients get to read the last events.
const CLIENTS_PATIENCE: Duration = Duration::from_millis(500);
/// The daemon mostly waits, and more threads would only hold more memory.
const MOST_WORKERS: usize = 4;

enum Closed {
    Proved,
    Unproved,
    HandedOver,
}

pub fn serve(endpoint: &Endpoint, supervised: bool) -> anyhow::Result<ExitCode> {
    // Nobody listens after the first start.
    let tell_parent = |text: &str| drop(supervised.then(|| std::io::stdout().write_all(text.as_bytes())));
    // Asked now, since an upgrade will take this name from the running program.
    let program = std::env::current_exe()?;
    let served = match RunnerLock::acquire(endpoint.state_dir()) {
        Ok(lock) => run(endpoint, &lock, !supervised, || tell_parent(restart::READY)),
        Err(LockError::Held { .. }) if supervised => {
            tell_parent(restart::HELD);
            return Ok(ExitCode::SUCCESS);
        }
        Err(error @ LockError::Held { .. }) => Err(anyhow!("{error}\nhint: end it with `grinta daemon stop`")),
        Err(error) => Err(anyhow!("{error}\nhint: set GRINTA_STATE_DIR to a directory that you can write")),
    };
    match served.inspect_err(|error| tell_parent(&format!("{error:#}\n")))? {
        Closed::Unproved => Ok(ExitCode::FAILURE),
        // Whoever runs a daemon in the foreground, systemd above all, goes on owning it.
        Closed::HandedOver if !supervised => {
            let error = Command::new(&program).args(std::env::args_os().skip(1)).exec();
            Err(anyhow!(
                "cannot run {} again: {error}\nhint: start a daemon to take up the sessions",
                program.display()
            ))
        }
        Closed::Proved | Closed::HandedOver => Ok(ExitCode::SUCCESS),
    }
}

fn run(endpoint: &Endpoint, lock: &RunnerLock, echo: bool, ready: impl FnOnce()) -> anyhow::Result<Closed> {
    let layout = Layout::new(endpoint.state_dir());
    fs::set_permissions(layout.root(), Permissions::from_mode(0o700)).map_err(|error| {
        anyhow!("cannot make {} private: {error}\nhint: use a directory of your own", layout.root().display())
    })?;
    logging::install(&layout, echo);
    runner_core::wait_for_inherited_children();
    let workers = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, MOST_WORKERS);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    let result = runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        // A closed terminal must not end the sessions.
        let _hangup = signal(SignalKind::hangup())?;
        let supervisor = Supervisor::open(lock).context("cannot read the lineage journal")?;
        let _open_files = crate::descriptors::raise();
        let daemon = Arc::new(Daemon::new(endpoint, supervisor));
        let socket =
            Socket::bind(endpoint).with_context(|| format!("cannot listen on {}", endpoint.socket().display()))?;

        session::recover_all(&daemon);
        let mut server = tokio::spawn(rpc::serve(daemon.clone(), socket.connections()));
        ready();
        crate::readiness::announce();
        tracing::info!(pid = std::process::id(), version = grinta_proto::VERSION, "DAEMON_STARTED");
        tokio::spawn(registry::scan(daemon.clone()));
        let indexed = daemon.clone();
        tokio::spawn(async move { indexed.index.keep_written().await });

        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = daemon.closing.cancelled() => {}
            // The sessions are left to the next daemon, as after any crash.
            failed = &mut server => return Err(anyhow!("the server ended by itself: {failed:?}")),
        }
        let closed = close(&daemon).await;
        let _ = tokio::time::timeout(CLIENTS_PATIENCE, &mut server).await;
        server.abort();
        // Under the lock, so that it cannot be a successor's.
        let _ = fs::remove_file(endpoint.socket());
        Ok(closed)
    });
    runtime.shutdown_background();
    result
}

async fn close(daemon: &Arc<Daemon>) -> Closed {
    daemon.shut_down(Closing::Stop);
    daemon.actors.close();
    if tokio::time::timeout(SESSIONS_PATIENCE, daemon.actors.wait()).await.is_err() {
        tracing::warn!(sessions = daemon.actors.len(), "some sessions did not close in time");
    }
    let closed = if daemon.is_handing_over() {
        daemon.supervisor.detach().await;
        tracing::info!("DAEMON_HANDED_OVER");
        Closed::HandedOver
    } else if let Err(refusal) = daemon.supervisor.close(crate::processes::STOP_GRACE).await {
        tracing::error!(%refusal, "DAEMON_STOPPED without proof that every process is gone");
        Closed::Unproved
    } else {
        tracing::info!("DAEMON_STOPPED");
        Closed::Proved
    };
    let _ = tokio::time::timeout(INDEX_PATIENCE, daemon.index.write()).await;
    daemon.closed.cancel();
    closed
}
