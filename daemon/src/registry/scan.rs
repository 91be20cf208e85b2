//! Adds to the registry the stored sessions that no actor has opened. Nothing is read until someone asks for one of
//! them, so old sessions slow neither the daemon's start nor a new session.

use std::collections::HashMap;
use std::fs::{self, File};
use std::sync::Arc;

use super::index::Row;
use super::{Entry, Registry, Status, View};
use crate::blocking;
use crate::descriptors::retry_if_out_of_descriptors;
use crate::id::SessionId;
use crate::journal::{self, ReplayError, Tail};

impl Registry {
    /// Waits until the sessions at rest are wanted, and registers them. One that turns out to have work left, or a
    /// journal that needs repair, is registered as [`Status::Loading`] and given to `open`.
    pub async fn scan(self: Arc<Self>, open: impl Fn(Arc<Entry>) + Send + 'static) {
        self.scan_wanted.notified().await;
        let registry = self.clone();
        let ids = blocking::run(move || registry.unknown_ids()).await;
        let rows = if ids.is_empty() { HashMap::new() } else { self.index.read().await };
        blocking::run(move || self.register_all(ids, rows, open)).await;
    }

    fn unknown_ids(&self) -> Vec<SessionId> {
        let folders =
            retry_if_out_of_descriptors(|| fs::read_dir(self.layout.sessions())).into_iter().flatten().flatten();
        let ids = folders.filter_map(|folder| folder.file_name().to_str().map(SessionId::stored));
        ids.filter(|id| self.get(id).is_none()).collect()
    }

    fn register_all(&self, ids: Vec<SessionId>, mut rows: HashMap<SessionId, Row>, open: impl Fn(Arc<Entry>)) {
        for id in ids {
            let row = rows.remove(&id);
            if self.get(&id).is_some() {
                continue;
            }
            let status = match self.read(&id, row) {
                Ok(Some(view)) => Status::Open(view.into()),
                Ok(None) => Status::Loading,
                Err(error) if error.means_no_session() => continue,
                Err(error) => Status::Unreadable(error.explain(&self.layout, &id)),
            };
            let needs_actor = matches!(status, Status::Loading);
            if let Ok(entry) = self.enter(&id, status)
                && needs_actor
            {
                open(entry);
            }
        }
        self.scanned.send_replace(true);

        for id in rows.keys().filter(|id| self.get(id).is_none()) {
            self.index.remove(id);
        }
    }

    /// Gives `None` for a session that needs an actor.
    fn read(&self, id: &SessionId, row: Option<Row>) -> Result<Option<View>, ReplayError> {
        let path = self.layout.journal(id);
        let metadata = fs::metadata(&path)?;
        if let Some(Row { summary, len, .. }) = row.filter(|row| row.describes(&metadata)) {
            return Ok(Some(View::stored(summary, len)));
        }

        let replayed = journal::load(&retry_if_out_of_descriptors(|| File::open(&path))?, &path)?;
        let has_work = !replayed.session.is_at_rest() && !replayed.session.only_waits_in_queue();
        if replayed.tail != Tail::None || has_work {
            return Ok(None);
        }
        let summary = replayed.session.summary();
        self.index.put(&summary, replayed.len, &metadata);
        Ok(Some(View::stored(summary, replayed.len)))
    }
}
