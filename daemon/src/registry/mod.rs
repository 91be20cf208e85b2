//! Every session of the state directory, by id: how it stands, and how to reach its actor.
//!
//! The map's lock is held only to look up or change an entry. All else is per session.

mod entry;
mod feed;
mod index;
pub mod indexer;
mod scan;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

pub use entry::{Entry, Status, View};
pub use feed::{Item, Live};
pub use index::Index;
pub use scan::{scan, unreadable};
use tokio::sync::{Notify, watch};

use crate::error::{Error, Kind, Result};

pub struct Registry {
    entries: Mutex<BTreeMap<String, Arc<Entry>>>,
    /// Whether the sessions at rest have been entered. Those that are not at rest are there from the start.
    scanned: watch::Sender<bool>,
    /// Someone waits for the scan.
    wanted: Notify,
    changed: watch::Sender<()>,
}

impl Registry {
    pub fn new() -> Self {
        let (scanned, changed) = (watch::Sender::new(false), watch::Sender::new(()));
        Self { entries: Mutex::default(), scanned, wanted: Notify::new(), changed }
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Entry>>> {
        crate::lock(&self.entries)
    }

    /// Adds a session that has a journal.
    ///
    /// # Errors
    /// The entry that already has this id.
    pub fn enter(&self, id: &str, status: Status) -> std::result::Result<Arc<Entry>, Arc<Entry>> {
        self.insert(Entry::new(id, status, self.changed.clone()), None)
    }

    /// Takes an id and a name for a session that is about to be created.
    ///
    /// # Errors
    /// The entry that already has this id, or this name.
    pub fn reserve(&self, id: &str, name: Option<&str>) -> std::result::Result<Arc<Entry>, Arc<Entry>> {
        self.insert(Entry::reserved(id, name, self.changed.clone()), name)
    }

    fn insert(&self, entry: Entry, name: Option<&str>) -> std::result::Result<Arc<Entry>, Arc<Entry>> {
        let mut entries = self.entries();
        let namesake = || entries.values().find(|entry| entry.name().as_deref() == name);
        if let Some(taken) = entries.get(entry.id()).or_else(|| name.and_then(|_| namesake())) {
            return Err(taken.clone());
        }
        let entry = Arc::new(entry);
        entries.insert(entry.id().to_owned(), entry.clone());
        self.changed.send_replace(());
        Ok(entry)
    }

    pub fn remove(&self, entry: &Entry) {
        self.entries().remove(entry.id());
        entry.set_status(Status::Removed);
    }

    pub fn get(&self, id: &str) -> Option<Arc<Entry>> {
        self.entries().get(id).cloned()
    }

    /// Those entered so far.
    pub fn known(&self) -> Vec<Arc<Entry>> {
        self.entries().values().cloned().collect()
    }

    /// Every session, once each has been read. One that is being created may still be `Loading`: checking
    /// out its worktree can take minutes.
    pub async fn all(&self) -> Vec<Arc<Entry>> {
        self.wanted.notify_one();
        let _ = self.scanned.subscribe().wait_for(|scanned| *scanned).await;
        let entries = self.known();
        for entry in entries.iter().filter(|entry| !entry.is_new) {
            entry.loaded().await;
        }
        entries
    }

    /// Wakes whenever any session changes.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Finds a session by its id, its name, or a prefix that only one id has.
    pub async fn resolve(&self, session: &str) -> Result<Arc<Entry>> {
        if let Some(entry) = self.get(session) {
            return Ok(entry);
        }
        let all = self.all().await;
        if let Some(entry) = all.iter().find(|entry| entry.id() == session || entry.name().as_deref() == Some(session))
        {
            return Ok(entry.clone());
        }
        let matches: Vec<_> =
            all.iter().filter(|entry| !session.is_empty() && entry.id().starts_with(session)).collect();
        match matches[..] {
            [entry] => Ok(entry.clone()),
            [] => Err(not_found(session)),
            [first, second, ..] => Err(Error::invalid(
                format!(
                    "{} sessions start with {session:?}, such as {} and {}",
                    matches.len(),
                    first.id(),
                    second.id()
                ),
                "type more of the id",
            )),
        }
    }
}

fn not_found(session: &str) -> Error {
    let session: String = session.chars().take(80).collect();
    Error::new(Kind::NotFound, format!("there is no session {session:?}")).hint("list the sessions with `grinta ls`")
}
