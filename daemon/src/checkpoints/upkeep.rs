//! Keeps the stores small, and checks them.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use grinta_workspace::{Health, Retention, Store, StoreError};

use super::SharedStore;
use crate::blocking;
use crate::daemon::Daemon;

const SWEEP_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);
/// A starting daemon has more urgent work for the disk.
const FIRST_SWEEP_DELAY: Duration = Duration::from_secs(60);
/// Its modification time is that of the last sweep.
const SWEPT: &str = "checkpoints.swept";

/// Applies retention, drops the checkpoints of sessions that are gone, and deletes a store that is
/// then empty.
pub async fn tidy(daemon: Arc<Daemon>, store: SharedStore, retention: Retention) {
    let tidied = store.with(move |store| {
        for owner in store.owners() {
            if daemon.layout.journal(&owner).try_exists().is_ok_and(|exists| !exists) {
                store.release(&owner)?;
            }
        }
        let pruned = store.prune(retention, SystemTime::now())?;
        store.remove_if_unused().map(|()| pruned)
    });
    match tidied.await {
        Ok(pruned) if pruned.checkpoints > 0 => tracing::info!(pruned.checkpoints, pruned.bytes, "CHECKPOINTS_PRUNED"),
        Ok(_) => {}
        Err(error) => tracing::warn!(%error, "CHECKPOINTS_NOT_PRUNED"),
    }
}

/// Lets checkpoints expire in the workspaces where no turn ends any more.
pub async fn sweep_daily(daemon: Arc<Daemon>) {
    let marker = daemon.layout.root().join(SWEPT);
    let since_last = fs::metadata(&marker).and_then(|marker| marker.modified()).ok().and_then(|at| at.elapsed().ok());
    let mut wait = SWEEP_INTERVAL.saturating_sub(since_last.unwrap_or(SWEEP_INTERVAL)).max(FIRST_SWEEP_DELAY);
    while daemon.closing.run_until_cancelled(tokio::time::sleep(wait)).await.is_some() {
        for workspace in workspaces(&daemon).await.into_iter().flatten() {
            tidy(daemon.clone(), daemon.stores.of(&workspace), Retention::UNLIMITED).await;
        }
        let _ = File::create(&marker).and_then(|marker| marker.set_modified(SystemTime::now()));
        wait = SWEEP_INTERVAL;
    }
}

/// Reads every object of every store.
pub async fn verify_all(daemon: &Daemon) -> Vec<Result<(PathBuf, Health), StoreError>> {
    let mut reports = Vec::new();
    for workspace in workspaces(daemon).await {
        reports.push(match workspace {
            Ok(path) => daemon.stores.of(&path).with(|store| store.verify()).await.map(|health| (path, health)),
            Err(error) => Err(error),
        });
    }
    reports
}

async fn workspaces(daemon: &Daemon) -> Vec<Result<PathBuf, StoreError>> {
    let state = daemon.layout.root().to_owned();
    blocking::run(move || Store::workspaces(&state)).await
}
