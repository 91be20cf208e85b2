//! `Remove` and `Prune`. Neither discards a worktree's work unless it is forced to.

use std::path::Path;
use std::sync::Arc;

use grinta_engine::{Outcome, Worktree};
use grinta_proto::v1;

use super::control::stop;
use crate::daemon::Daemon;
use crate::error::{Error, Kind, Result};
use crate::registry::{Entry, Status};
use crate::setup::Environment;
use crate::worktree::Git;
use crate::{clock, session};

pub async fn remove(daemon: &Arc<Daemon>, request: v1::RemoveRequest) -> Result<v1::RemoveResponse> {
    let entry = daemon.registry.resolve(&request.session).await?;
    if request.force && entry.view().await.is_ok() {
        stop(daemon, &entry).await?;
        let stopped = entry.wait_until(|view| view.summary.outcome != Outcome::Working && !view.summary.proving);
        daemon.until_closed(stopped).await??;
    }
    let worktree = check(daemon, &entry, request.force).await?;
    delete(daemon, &entry, worktree, request.force).await
}

pub async fn prune(daemon: &Arc<Daemon>, request: v1::PruneRequest) -> Result<v1::PruneResponse> {
    let before = clock::wall().saturating_sub_unsigned(request.older_than_seconds.saturating_mul(1000));
    let mut sessions = Vec::new();
    for entry in daemon.registry.all().await {
        let Status::Open(view) = entry.status() else { continue };
        if !view.summary.at_rest || view.summary.updated > before {
            continue;
        }
        let removed = match check(daemon, &entry, false).await {
            Ok(worktree) if !request.dry_run => delete(daemon, &entry, worktree, false).await.map(drop),
            checked => checked.map(drop),
        };
        sessions.push(v1::PrunedSession {
            id: view.summary.id.clone(),
            title: view.summary.title.clone(),
            updated_ms: view.summary.updated,
            kept_because: removed.err().map(|error| error.message),
        });
    }
    Ok(v1::PruneResponse { sessions })
}

/// Gives the worktree that goes with the session, and the environment in which to run git.
async fn check(daemon: &Arc<Daemon>, entry: &Arc<Entry>, force: bool) -> Result<Option<(Worktree, Arc<Environment>)>> {
    let Some(worktree) = entry.view().await.ok().and_then(|view| view.summary.worktree.clone()) else {
        return Ok(None);
    };
    if let Some(holder) = daemon.leases.holder_within(Path::new(&worktree.path)) {
        let message = format!("session {holder} is at work in {}", worktree.path);
        return Err(Error::new(Kind::WrongState, message).hint(format!("end it first with `grinta stop {holder}`")));
    }
    let environment = session::ask(daemon, entry, |actor| Ok(actor.context.secrets.environment())).await?;
    if !force {
        Git { daemon, environment: &environment }.check_disposable(&worktree, entry.id()).await?;
    }
    Ok(Some((worktree, environment)))
}

async fn delete(
    daemon: &Arc<Daemon>,
    entry: &Arc<Entry>,
    worktree: Option<(Worktree, Arc<Environment>)>,
    force: bool,
) -> Result<v1::RemoveResponse> {
    let kept = session::remove(daemon, entry).await?;
    if let Some((worktree, environment)) = worktree {
        Git { daemon, environment: &environment }.remove_worktree(&worktree, force).await.map_err(|why| {
            Error::new(Kind::WrongState, format!("the session is removed, but {} is not: {why}", worktree.path))
                .hint("remove it with `git worktree remove`")
        })?;
    }
    Ok(v1::RemoveResponse { id: entry.id().to_owned(), kept: kept.map(|path| path.display().to_string()) })
}
