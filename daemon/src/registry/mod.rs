//! Every session of the state directory, by id: how it stands, and what it is doing right now.
//!
//! The registry knows journals, and nothing of what writes them. Its lock is held only to look up or change an entry.

mod entry;
mod feed;
mod index;
pub mod indexer;
mod scan;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::{Notify, watch};

pub use self::entry::{Entry, RewindState, Status, View};
pub use self::feed::{Item, Live};
use self::index::Index;
use crate::error::{Error, Kind, Result};
use crate::id::SessionId;
use crate::layout::Layout;

type Entries = BTreeMap<SessionId, Arc<Entry>>;

pub struct Registry {
    layout: Layout,
    pub index: Index,
    entries: Mutex<Entries>,
    /// Whether the sessions at rest have been entered. Those that are not at rest are there from the start.
    scanned: watch::Sender<bool>,
    /// Notified when someone waits for the scan.
    scan_wanted: Notify,
    changed: watch::Sender<()>,
}

/// The entry that already has the id or the name that was asked for.
pub struct Taken(pub Arc<Entry>);

impl Taken {
    /// Makes the error for a user who asked for `name`, which this entry has.
    pub fn refusal_of_name(&self, name: &str) -> Error {
        Error::new(Kind::NameTaken, format!("session {} is already named {name:?}", self.0.id()))
            .hint("choose another name, or `grinta send` to that one")
    }
}

impl Registry {
    pub fn new(layout: &Layout) -> Self {
        Self {
            layout: layout.clone(),
            index: Index::new(layout.clone()),
            entries: Mutex::default(),
            scanned: watch::Sender::new(false),
            scan_wanted: Notify::new(),
            changed: watch::Sender::new(()),
        }
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        crate::lock(&self.entries)
    }

    /// Adds a session that an earlier daemon left.
    pub fn enter(&self, id: &SessionId, status: Status) -> std::result::Result<Arc<Entry>, Taken> {
        self.insert(id, None, status)
    }

    /// Takes an id and a name for a session that is about to be created.
    pub fn reserve(&self, id: &SessionId, name: Option<&str>) -> std::result::Result<Arc<Entry>, Taken> {
        self.insert(id, name, Status::Pending)
    }

    fn insert(&self, id: &SessionId, name: Option<&str>, status: Status) -> std::result::Result<Arc<Entry>, Taken> {
        let mut entries = self.entries();
        if let Some(taken) = entries.get(id) {
            return Err(Taken(taken.clone()));
        }
        let entry = Arc::new(Entry::new(id, status, self.changed.clone()));
        if let Some(name) = name {
            reserve_name(&entries, &entry, name)?;
        }
        entries.insert(id.clone(), entry.clone());
        self.changed.send_replace(());
        Ok(entry)
    }

    /// Keeps `name` for `entry` until [`Entry::release_name`].
    pub fn reserve_name(&self, entry: &Entry, name: &str) -> std::result::Result<(), Taken> {
        reserve_name(&self.entries(), entry, name)
    }

    pub fn remove(&self, entry: &Entry) {
        self.entries().remove(entry.id());
        entry.set_status(Status::Removed);
    }

    /// Finds a session among those entered so far, by its whole id.
    pub fn get(&self, id: &str) -> Option<Arc<Entry>> {
        self.entries().get(id).cloned()
    }

    /// Gives every session, once none is [`Status::Loading`].
    pub async fn all(&self) -> Vec<Arc<Entry>> {
        self.scan_wanted.notify_one();
        let _ = self.scanned.subscribe().wait_for(|scanned| *scanned).await;
        let entries: Vec<_> = self.entries().values().cloned().collect();
        for entry in &entries {
            entry.loaded().await;
        }
        entries
    }

    /// Gives a receiver that wakes whenever any session changes.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Finds a session by its id, its name, or a prefix that only one id has.
    pub async fn resolve(&self, session: &str) -> Result<Arc<Entry>> {
        if let Some(entry) = self.get(session) {
            return Ok(entry);
        }
        let all = self.all().await;
        if let Some(entry) = all.iter().find(|entry| entry.id().as_str() == session || entry.is_named(session)) {
            return Ok(entry.clone());
        }

        let has_prefix = |entry: &&Arc<Entry>| !session.is_empty() && entry.id().starts_with(session);
        let matches: Vec<_> = all.iter().filter(has_prefix).collect();
        match matches[..] {
            [entry] => Ok(entry.clone()),
            [] => Err(Error::no_session(session)),
            [first, second, ..] => {
                let examples = format!("{} and {}", first.id(), second.id());
                let message = format!("{} sessions start with {session:?}, such as {examples}", matches.len());
                Err(Error::invalid(message, "type more of the id"))
            }
        }
    }
}

fn reserve_name(entries: &Entries, entry: &Entry, name: &str) -> std::result::Result<(), Taken> {
    if let Some(namesake) = entries.values().find(|other| other.id() != entry.id() && other.is_named(name)) {
        return Err(Taken(namesake.clone()));
    }
    entry.reserve_name(name);
    Ok(())
}
