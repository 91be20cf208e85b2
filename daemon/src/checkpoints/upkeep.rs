//! Keeps the stores small, and checks them. Upkeep follows the end of a turn, so an idle daemon has no
//! timer for it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use grinta_workspace::{Health, Pruned, Store, StoreError};

use super::{SharedStore, Stores};
use crate::blocking;
use crate::layout::Layout;

const SWEEP_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);
/// The file in the state directory whose modification time is that of the last sweep.
const SWEPT: &str = "checkpoints.swept";
/// Work that visits every store waits this long for one that is in use, and then passes it over.
const PATIENCE: Duration = Duration::from_secs(3);

/// What came of verifying one store.
pub enum Verdict {
    Read {
        workspace: PathBuf,
        health: Health,
    },
    /// The store of this workspace was in use for too long.
    Busy(PathBuf),
    Unreadable(StoreError),
}

/// Applies retention, drops the checkpoints of sessions that are gone, and deletes a store that is
/// then empty.
pub async fn tidy(store: SharedStore) {
    let layout = store.layout.clone();
    log_pruning(store.with(move |store| tidy_in(store, &layout)).await);
}

fn tidy_in(store: &mut Store, layout: &Layout) -> Result<Pruned, StoreError> {
    for owner in store.owners() {
        if layout.journal(&crate::id::SessionId::stored(&owner)).try_exists().is_ok_and(|exists| !exists) {
            store.release(&owner)?;
        }
    }
    let pruned = store.prune(SystemTime::now())?;
    store.remove_if_unused()?;
    Ok(pruned)
}

/// Logs how pruning went. A failure stops no work, since the next pruning tries again.
pub(super) fn log_pruning(pruned: Result<Pruned, StoreError>) {
    match pruned {
        Ok(pruned) if pruned.checkpoints > 0 => tracing::info!(pruned.checkpoints, pruned.bytes, "CHECKPOINTS_PRUNED"),
        Ok(_) => {}
        Err(error) => tracing::warn!(%error, "CHECKPOINTS_NOT_PRUNED"),
    }
}

/// Frees what the turn needed, and applies retention. Once a day it also lets checkpoints expire in
/// the workspaces where no turn ends any more.
pub(super) async fn after_turn(stores: Stores, store: SharedStore) {
    let rest = store.with(|store| {
        store.rest();
        Ok(())
    });
    // Both join the store's queue now, so a request that follows the turn finds them done.
    let (_, ()) = tokio::join!(rest, tidy(store.clone()));
    let marker = stores.layout.root().join(SWEPT);
    if blocking::run(move || begin_sweep(&marker)).await {
        for workspace in workspaces(&stores).await.into_iter().flatten() {
            let layout = stores.layout.clone();
            // A store that is in use is tidied when that turn ends.
            if let Some(pruned) =
                stores.of(&workspace).unless_busy(PATIENCE, move |store| tidy_in(store, &layout)).await
            {
                log_pruning(pruned);
            }
        }
    }
}

/// Says whether a sweep is due, and to one caller only. A new state directory's is due a day later.
fn begin_sweep(marker: &Path) -> bool {
    static DECIDING: Mutex<()> = Mutex::new(());
    let Ok(_alone) = DECIDING.try_lock() else { return false };
    let last = fs::metadata(marker).and_then(|marker| marker.modified()).ok();
    if last.and_then(|last| last.elapsed().ok()).is_some_and(|age| age < SWEEP_INTERVAL) {
        return false;
    }
    File::create(marker).and_then(|marker| marker.set_modified(SystemTime::now())).is_ok() && last.is_some()
}

/// Reads every object of every store.
pub async fn verify_all(stores: &Stores) -> Vec<Verdict> {
    let mut reports = Vec::new();
    for workspace in workspaces(stores).await {
        reports.push(match workspace {
            Ok(workspace) => match stores.of(&workspace).unless_busy(PATIENCE, |store| store.verify()).await {
                Some(Ok(health)) => Verdict::Read { workspace, health },
                Some(Err(error)) => Verdict::Unreadable(error),
                None => Verdict::Busy(workspace),
            },
            Err(error) => Verdict::Unreadable(error),
        });
    }
    reports
}

async fn workspaces(stores: &Stores) -> Vec<Result<PathBuf, StoreError>> {
    let state = stores.layout.root().to_owned();
    blocking::run(move || Store::workspaces(&state)).await
}
