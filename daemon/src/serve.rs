//! The daemon's life: take the lock, recover, serve, and close.
//!
//! Invariant: the lock is held from before the first file is read until after the last process is dealt with.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, anyhow};
use grinta_engine::event::Refusal;
use grinta_proto::Endpoint;
use runner_core::{LockError, RunnerLock, Supervisor, Verdict};
use tokio::io::AsyncReadExt;
use tokio::signal::unix::{SignalKind, signal};

use crate::id::SessionId;
use crate::layout::Layout;
use crate::lease::Leases;
use crate::processes::{self, STOP_GRACE};
use crate::rpc::{self, Api};
use crate::service::Service;
use crate::session::{Purpose, Shared};
use crate::shutdown::Closing;
use crate::socket::Socket;
use crate::state_directory::StateDirectory;
use crate::{descriptors, foreground, logging, readiness, restart, runtime};

/// How long sessions get to stop their calls and write their journals. What is left is then reaped.
const SESSIONS_PATIENCE: Duration = Duration::from_secs(8);
/// How long the index gets to be written. The next daemon replays what it lacks.
const INDEX_PATIENCE: Duration = Duration::from_secs(3);
/// How long clients get to read the last events.
const CLIENTS_PATIENCE: Duration = Duration::from_millis(500);

/// What became of the sessions' processes.
enum Closed {
    /// All are proved gone.
    Proved,
    Unproved(Refusal),
    /// They were left for the next daemon.
    HandedOver,
}

/// Runs the daemon to its end. A `supervised` one tells its restart parent, on stdout, how its start went.
pub fn serve(endpoint: &Endpoint, purpose: Purpose, supervised: bool) -> anyhow::Result<ExitCode> {
    let batch = purpose.batch().cloned();
    // Nobody listens after the first start.
    let tell_parent = |text: &str| {
        if supervised || batch.is_some() && text == restart::READY {
            let _ = std::io::stdout().write_all(text.as_bytes());
        }
    };
    // Asked now, since an upgrade will take this name from the running program.
    let program = std::env::current_exe()?;
    let successor = (!supervised).then(|| program.clone());
    let served = match RunnerLock::acquire(endpoint.state_dir()) {
        Ok(lock) => match batch.as_ref().map(|batch| batch.require_same_task(&Layout::new(endpoint.state_dir()))) {
            Some(Err(error)) => return Ok(foreground::fail(foreground::WRONG_TASK, &error.to_string())),
            Some(Ok(())) | None => run(endpoint, &lock, purpose, successor, || tell_parent(restart::READY)),
        },
        Err(error @ LockError::Held { .. }) if batch.is_some() => {
            let hint = "end it with `grinta daemon stop`, or give this run a `--state-dir` of its own";
            return Ok(foreground::fail(foreground::BUSY, &format!("{error}\nhint: {hint}")));
        }
        Err(LockError::Held { .. }) if supervised => {
            tell_parent(restart::HELD);
            return Ok(ExitCode::SUCCESS);
        }
        Err(error @ LockError::Held { .. }) => Err(anyhow!("{error}\nhint: end it with `grinta daemon stop`")),
        Err(error) => Err(anyhow!("{error}\nhint: set GRINTA_STATE_DIR to a directory that you can write")),
    };
    if let Err(error) = &served {
        tell_parent(&format!("{error:#}\n"));
        if supervised && error.is::<runtime::NoThreads>() {
            return Ok(ExitCode::from(restart::TRY_LATER));
        }
    }
    match served? {
        Closed::Unproved(refusal) if batch.is_some() => {
            let error = format!("some processes of the session may be left: {}", refusal.detail);
            Ok(foreground::fail(foreground::UNPROVED, &format!("{error}\nhint: `grintad reap-lineage` checks again")))
        }
        Closed::Unproved(_) => Ok(ExitCode::FAILURE),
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

/// Starts logging and the runtime, and serves. Only a daemon with no restart parent has a `successor`, which it runs
/// itself after a handover.
fn run(
    endpoint: &Endpoint,
    lock: &RunnerLock,
    purpose: Purpose,
    successor: Option<PathBuf>,
    ready: impl FnOnce(),
) -> anyhow::Result<Closed> {
    let layout = Layout::new(endpoint.state_dir());
    fs::set_permissions(layout.root(), Permissions::from_mode(0o700)).map_err(|error| {
        anyhow!("cannot make {} private: {error}\nhint: use a directory of your own", layout.root().display())
    })?;
    let owns_stderr = successor.is_some() && purpose.batch().is_none();
    logging::install(&layout, owns_stderr);
    runner_core::wait_for_inherited_children();
    let runtime = runtime::start()?;
    let result = runtime.block_on(serve_until_closed(endpoint, lock, layout, purpose, successor, ready));
    runtime.shutdown_background();
    result
}

/// Recovers, serves and closes. This runs on the main thread, which is no worker and so may wait for files.
async fn serve_until_closed(
    endpoint: &Endpoint,
    lock: &RunnerLock,
    layout: Layout,
    purpose: Purpose,
    successor: Option<PathBuf>,
    ready: impl FnOnce(),
) -> anyhow::Result<Closed> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    // A closed terminal must not end the sessions.
    let _hangup = signal(SignalKind::hangup())?;

    let leases = open_leases(&layout)?;
    let supervisor = Supervisor::open(lock).context("cannot read the lineage journal")?;
    let _open_files = descriptors::raise();
    let _other_limits = runner_core::raise_own_limits();
    let directory = StateDirectory::note(layout.root())?;
    let socket = Socket::bind(endpoint, directory.clone());
    let socket = socket.with_context(|| format!("cannot listen on {}", endpoint.socket().display()))?;
    let directory_lost = socket.directory_lost();

    let shared = Shared::new(purpose, layout, supervisor, leases, rpc::event_json);
    let is_batch = shared.purpose.batch().is_some();
    if is_batch && foreground::has_client_gone(0) {
        shared.shutdown.begin(Closing::Stop);
    }
    shared.recover();
    let api = Api { service: Service::new(shared.clone(), successor), socket: endpoint.socket() };
    if !is_batch {
        runner_core::task::spawn(api.service.clone().run_queue());
    }
    let mut server = tokio::spawn(api.serve(socket.connections()));
    let registry = shared.registry.clone();
    runner_core::task::spawn(async move { registry.index.keep_written().await });
    ready();
    readiness::announce();
    tracing::info!(pid = std::process::id(), version = grinta_proto::VERSION, "DAEMON_STARTED");

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        // The client of a foreground run has ended, or wants the daemon to.
        _ = async { tokio::io::stdin().read_u8().await }, if is_batch => {}
        () = shared.shutdown.begun() => {}
        () = directory_lost.cancelled() => tracing::error!("STATE_DIRECTORY_LOST: it was deleted or moved, so the daemon stops"),
        // The sessions are left to the next daemon, as after any crash.
        failed = &mut server => return Err(anyhow!("the server ended by itself: {failed:?}")),
    }
    let closed = close(&shared).await;
    shared.shutdown.settle(match &closed {
        Closed::Unproved(refusal) => Some(refusal.clone()),
        Closed::Proved | Closed::HandedOver => None,
    });
    if !directory.is_lost() {
        let _ = tokio::time::timeout(INDEX_PATIENCE, shared.registry.index.write()).await;
    }
    shared.shutdown.end();
    let _ = tokio::time::timeout(CLIENTS_PATIENCE, &mut server).await;
    server.abort();

    // Under the lock, so that it cannot be a successor's.
    if !directory.is_replaced() {
        let _ = fs::remove_file(endpoint.socket());
    }
    Ok(closed)
}

/// Reads the leases. A daemon that cannot tell which are held must not start: it would let in a second writer.
fn open_leases(layout: &Layout) -> anyhow::Result<Leases> {
    let active = layout.active();
    Leases::open(active.clone()).map_err(|error| {
        let active = active.display();
        anyhow!(
            "cannot read {active}, which says where sessions are at work: {error}\n\
             hint: make it a directory that you can read"
        )
    })
}

/// Closes the sessions, and then stops their processes or leaves them to the next daemon.
async fn close(shared: &Shared) -> Closed {
    shared.shutdown.begin(Closing::Stop);
    if tokio::time::timeout(SESSIONS_PATIENCE, shared.closed()).await.is_err() {
        tracing::warn!("some sessions did not close in time");
    }
    if shared.shutdown.is_handing_over() {
        shared.supervisor.detach().await;
        tracing::info!("DAEMON_HANDED_OVER");
        Closed::HandedOver
    } else if let Err(refusal) = stop_processes(shared).await {
        tracing::error!(%refusal, "DAEMON_STOPPED without proof that every process is gone");
        Closed::Unproved(processes::refusal(refusal))
    } else {
        tracing::info!("DAEMON_STOPPED");
        Closed::Proved
    }
}

/// Stops every process that this daemon answers for. For a foreground run, that leaves out those of other sessions.
async fn stop_processes(shared: &Shared) -> Verdict {
    let Some(batch) = shared.purpose.batch() else { return shared.supervisor.close(STOP_GRACE).await };
    let is_errand = |owner: &String| !shared.layout.session(&SessionId::stored(owner)).exists();
    let errands = shared.supervisor.inherited().into_keys().filter(is_errand);
    shared.supervisor.close_only(errands.chain([batch.session().to_string()]).collect(), STOP_GRACE).await
}
