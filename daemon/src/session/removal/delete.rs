//! Deleting everything that is a session's own.
//!
//! The order is: the worktree, the logs and secrets, the journal, the checkpoints, and last the intent and the marker.
//! So after a crash at any point, the next daemon knows what is left.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use runner_core::crash::{self, Chore};

use super::Removed;
use crate::deletion::remove_tree;
use crate::error::{Error, Result};
use crate::id::SessionId;
use crate::layout::Layout;
use crate::registry::Status;
use crate::session::intent::Intent;
use crate::session::{Handle, recovery};
use crate::{blocking, checkpoints};

/// Clears away a session that does not exist, once its processes are proved gone. Fails only in a shutdown.
pub(in crate::session) async fn clear_remains(handle: &Handle, intent: &Intent) -> Result<()> {
    handle.entry().set_status(Status::Pending);
    recovery::reap_until_proved(handle).await?;
    if let Err(error) = delete(handle, intent).await {
        handle.shared.shutdown.require_serving()?;
        tracing::warn!(session = handle.id().as_str(), error = error.message, "REMOVAL_FAILED");
        Intent::withdraw(handle).await;
        handle.shared.leases.clear(handle.id());
    }
    handle.unregister();
    Ok(())
}

/// Deletes all that `intent` names and the session's own files. Each step can be repeated.
pub(super) async fn delete(handle: &Handle, intent: &Intent) -> Result<Removed> {
    let shared = &handle.shared;
    let id = handle.id().clone();
    let notices = match &intent.checkout {
        Some(checkout) => handle.git(&intent.environment).discard(checkout).await?,
        None => Vec::new(),
    };

    let directory = shared.layout.session(&id);
    let deleted = blocking::in_place(|| delete_history(handle, intent));
    let lost_events = deleted.map_err(|error| Error::cannot_write(&directory, &error))?;
    crash::chore(Chore::JournalDeleted);

    // A store lets go of the checkpoints of sessions that have no journal.
    for workspace in &intent.workspaces {
        checkpoints::tidy(shared.stores.of(Path::new(workspace))).await;
    }
    let _ = blocking::run(move || remove_tree(&directory)).await;
    shared.registry.index.remove(&id);
    shared.leases.clear(&id);
    Ok(Removed { id, lost_events, notices })
}

/// Deletes the logs, the secrets, the draft, the journal and its snapshots. Gives where the lost events went, if there were any.
fn delete_history(handle: &Handle, intent: &Intent) -> io::Result<Option<PathBuf>> {
    let layout = &handle.shared.layout;
    let id = handle.id();
    let kept = if layout.lost_events(id).exists() { Some(keep_lost_events(layout, id)?) } else { None };

    for workspace in &intent.workspaces {
        let _ = fs::remove_dir_all(layout.session_logs(workspace, id));
    }
    crate::processes::release_repositories(layout, id);
    intent.environment.forget(layout, id);
    let _ = fs::remove_file(layout.draft(id));

    let removed = fs::remove_file(layout.journal(id));
    crate::journal::discard_snapshots(&layout.journal(id));
    match removed {
        Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Err(error),
        Ok(()) | Err(_) => Ok(kept),
    }
}

/// Moves the session's lost events to the quarantine directory, and gives their new place.
fn keep_lost_events(layout: &Layout, id: &SessionId) -> io::Result<PathBuf> {
    fs::create_dir_all(layout.quarantine())?;
    // An idempotency key gives the same id again, so an earlier session's may be there.
    let mut kept = layout.quarantine().join(format!("lost_events-{id}"));
    let mut tries = 1;
    while kept.exists() {
        tries += 1;
        kept.set_file_name(format!("lost_events-{id}-{tries}"));
    }
    fs::rename(layout.lost_events(id), &kept)?;
    Ok(kept)
}
