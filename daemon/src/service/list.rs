//! Listing sessions. A list waits for no workspace and no actor.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::Stream;
use grinta_engine::Timestamp;

use super::Service;
use crate::blocking;
use crate::error::{Error, Result};
use crate::id::SessionId;
use crate::lease::Place;
use crate::registry::{Entry, Status, View};

/// A list holds this many sessions unless it is asked for another number.
const DEFAULT_SESSIONS: usize = 1_000;
/// No list is longer than this.
const MOST_SESSIONS: usize = 5_000;
/// Changes that come closer together than this are sent as one.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);

/// Which sessions to list.
#[derive(Clone)]
pub struct Selection {
    pub limit: Option<usize>,
    /// Only the session whose lease keeps others from writing in this directory.
    pub holding: Option<PathBuf>,
}

pub struct Listing {
    /// The most recently active come first, and the unreadable last.
    pub sessions: Vec<Listed>,
    /// How many there are, with those past the limit.
    pub total: usize,
}

/// A session as it stands now.
pub enum Listed {
    Open(Arc<View>),
    /// It has not been recovered yet, because its workspace is slow to answer.
    Stalled(Arc<View>),
    Unreadable(SessionId, Error),
}

impl Listed {
    /// Gives `None` for a session that does not exist yet, or any more.
    fn of(entry: &Entry) -> Option<Self> {
        match entry.status() {
            Status::Open(view) => Some(Self::Open(view)),
            Status::Stalled(view) => Some(Self::Stalled(view)),
            Status::Unreadable(error) => Some(Self::Unreadable(entry.id().clone(), error)),
            Status::Pending | Status::Loading | Status::Removed => None,
        }
    }

    fn updated(&self) -> Timestamp {
        match self {
            Self::Open(view) | Self::Stalled(view) => view.summary.updated,
            Self::Unreadable(..) => 0,
        }
    }
}

impl Service {
    /// Gives one session. An unreadable one is an error.
    pub async fn get(&self, session: &str) -> Result<Listed> {
        let entry = self.shared.registry.resolve(session).await?;
        let known = entry.status_when(|status| !matches!(status, Status::Pending | Status::Loading));
        self.shutdown().until_ended(known).await?;
        match Listed::of(&entry) {
            Some(Listed::Unreadable(_, error)) => Err(error),
            Some(listed) => Ok(listed),
            None => Err(Error::no_session(session)),
        }
    }

    pub async fn list(&self, selection: &Selection) -> Listing {
        let entries = match &selection.holding {
            None => self.shared.registry.all().await,
            Some(workspace) => Vec::from_iter(self.holder_of(workspace.clone()).await),
        };
        let mut sessions: Vec<_> = entries.iter().filter_map(|entry| Listed::of(entry)).collect();
        sessions.sort_by_key(|listed| Reverse(listed.updated()));

        let total = sessions.len();
        sessions.truncate(selection.limit.unwrap_or(DEFAULT_SESSIONS).min(MOST_SESSIONS));
        Listing { sessions, total }
    }

    /// Gives the list now, and again whenever a session has changed. It ends with an error when the daemon does.
    pub fn watch_list(&self, selection: Selection) -> impl Stream<Item = Result<Listing>> + use<> {
        let mut changes = self.shared.registry.changes();
        changes.mark_changed();
        let service = self.clone();
        futures::stream::try_unfold((changes, true), move |(mut changes, is_first)| {
            let service = service.clone();
            let selection = selection.clone();
            async move {
                if !is_first {
                    tokio::time::sleep(WATCH_INTERVAL).await;
                }
                let _ = service.shutdown().until_ended(changes.changed()).await?;
                Ok(Some((service.list(&selection).await, (changes, false))))
            }
        })
    }

    async fn holder_of(&self, workspace: PathBuf) -> Option<Arc<Entry>> {
        let look = {
            let workspace = workspace.clone();
            move || workspace.canonicalize().map(|path| Place::of(&path))
        };
        let place = blocking::run_in(workspace, look).await.ok()?;
        let holder = self.shared.registry.get(&self.shared.leases.holder_of(&place)?)?;
        holder.loaded().await;
        Some(holder)
    }
}
