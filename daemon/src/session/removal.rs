//! Deleting a session.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use grinta_workspace::Retention;

use super::{Actor, ask};
use crate::checkpoints;
use crate::daemon::Daemon;
use crate::error::{Error, Kind, Result};
use crate::registry::{Entry, Status};

/// Gives where its `lost_events` went, if it had any.
pub async fn remove(daemon: &Arc<Daemon>, entry: &Arc<Entry>) -> Result<Option<PathBuf>> {
    match entry.status() {
        Status::Unreadable(_) if daemon.supervisor.has_lineages(entry.id()) => Err(in_use(entry.id())),
        Status::Unreadable(_) => delete(daemon, entry),
        Status::Loading | Status::Open(_) | Status::Removed => {
            let remove = |actor: &mut Actor| Ok((actor.remove()?, actor.context.checkpoints.store.clone()));
            let (kept, store) = ask(daemon, entry, remove).await?;
            checkpoints::tidy(store, Retention::UNLIMITED).await;
            Ok(kept)
        }
    }
}

impl Actor {
    fn remove(&mut self) -> Result<Option<PathBuf>> {
        self.require_no_rewind()?;
        let (id, layout) = (self.entry.id(), &self.daemon.layout);
        if !self.session.is_at_rest() || self.context.launcher.has_processes() {
            return Err(in_use(id));
        }
        let kept = tokio::task::block_in_place(|| delete(&self.daemon, &self.entry))?;
        let _ = fs::remove_dir_all(layout.session_logs(&self.session.spec().workspace, id));
        self.context.secrets.environment().forget(layout, id);
        self.removed = true;
        Ok(kept)
    }
}

fn delete(daemon: &Daemon, entry: &Entry) -> Result<Option<PathBuf>> {
    let (id, layout) = (entry.id(), &daemon.layout);
    let kept = layout.lost_events(id).exists().then(|| layout.quarantine().join(format!("lost_events-{id}")));
    let deleted = || {
        if let Some(kept) = &kept {
            fs::create_dir_all(layout.quarantine())?;
            fs::rename(layout.lost_events(id), kept)?;
        }
        // With this the session is gone, whatever a crash leaves of the rest.
        fs::remove_file(layout.journal(id))
    };
    deleted().map_err(|error| Error::cannot_write(&layout.session(id), &error))?;
    let _ = fs::remove_dir_all(layout.session(id));
    let _ = fs::remove_file(layout.draft(id));
    daemon.index.remove(id);
    daemon.leases.clear(id);
    daemon.registry.remove(entry);
    Ok(kept)
}

fn in_use(id: &str) -> Error {
    Error::new(Kind::WrongState, format!("session {id} is working, or has processes"))
        .hint(format!("end it first with `grinta stop {id}`"))
}
