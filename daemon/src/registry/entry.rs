//! One session, as everyone but its actor sees it.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use grinta_engine::Summary;
use tokio::sync::watch;

use super::feed::Feed;
use crate::error::{Error, Result};
use crate::id::SessionId;
use crate::journal::Health;
use crate::terminal::TerminalSlot;
use crate::typists::Typists;

pub struct Entry {
    id: SessionId,
    /// A name that no view shows yet, so that two sessions cannot take it at once.
    reserved_name: Mutex<Option<String>>,
    status: watch::Sender<Status>,
    registry_changed: watch::Sender<()>,
    pub feed: Feed,
    /// A plain command's screen and latest output, until they are saved.
    pub terminal: TerminalSlot,
    /// What each client has typed into that terminal. It outlasts the command, for a client that comes back late.
    pub typists: Typists,
    /// Whether this daemon has begun to audit the part of the journal that a snapshot stands in for.
    pub is_audited: AtomicBool,
}

#[derive(Clone, Debug)]
pub enum Status {
    /// The session is being created, or its remains are being cleared away. Either can take minutes of git, so a list
    /// leaves it out and does not wait.
    Pending,
    /// Its journal is being read, and a list waits for that.
    Loading,
    /// Its journal has been read, but its workspace is slow to answer, so it has not been recovered yet. A list shows
    /// this view, and whoever would act on the session waits.
    Stalled(Arc<View>),
    Open(Arc<View>),
    Unreadable(Error),
    Removed,
}

/// How a session stands.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    /// This runs ahead of the journal while `health` is not `Ok`.
    pub summary: Summary,
    /// The `seq` of the last durable event.
    pub seq: u64,
    /// The length in bytes of the journal's durable part.
    pub len: u64,
    pub health: Health,
    /// Whether the journal's durable part shows a place in the queue as held. The next daemon would go on with that work.
    pub has_stored_place: bool,
    /// How the rewind that is under way stands, if there is one.
    pub rewind: Option<RewindState>,
}

/// How a rewind that is under way stands.
#[derive(Clone, Debug, PartialEq)]
pub enum RewindState {
    Running,
    /// A disk refuses the restore. `message` says why, and `hint` what the user can do.
    Waiting {
        message: String,
        hint: String,
    },
}

impl View {
    /// Makes the view of a session that has no actor yet, whose journal has `len` bytes of whole records.
    pub fn stored(summary: Summary, len: u64) -> Self {
        let has_stored_place = summary.queue.as_ref().is_some_and(|standing| standing.holds_place);
        Self { seq: summary.seq, has_stored_place, summary, len, health: Health::Ok, rewind: None }
    }

    /// Whether a merge is under way. One that a quarantine holds up is not.
    pub fn is_merging(&self) -> bool {
        self.summary.branch.open_merge.is_some() && self.summary.quarantine.is_none()
    }
}

impl Status {
    /// The word that `ls`, `show` and `health` warn with for a session that is [`Self::Stalled`].
    pub const STALLED: &str = "workspace_unresponsive";

    /// The latest view, even of a session that has not been recovered yet.
    pub fn view(&self) -> Option<&Arc<View>> {
        match self {
            Self::Open(view) | Self::Stalled(view) => Some(view),
            Self::Pending | Self::Loading | Self::Unreadable(_) | Self::Removed => None,
        }
    }
}

impl Entry {
    pub(super) fn new(id: &SessionId, status: Status, registry_changed: watch::Sender<()>) -> Self {
        Self {
            id: id.clone(),
            reserved_name: Mutex::default(),
            status: watch::Sender::new(status),
            registry_changed,
            feed: Feed::default(),
            terminal: TerminalSlot::default(),
            typists: Typists::default(),
            is_audited: AtomicBool::new(false),
        }
    }

    pub fn id(&self) -> &SessionId {
        &self.id
    }

    /// Whether the session has this name, or is about to.
    pub fn is_named(&self, name: &str) -> bool {
        // In this order, since a reservation ends only after a view has the name.
        let is_reserved = crate::lock(&self.reserved_name).as_deref() == Some(name);
        is_reserved || self.status.borrow().view().is_some_and(|view| view.summary.name.as_deref() == Some(name))
    }

    pub(super) fn reserve_name(&self, name: &str) {
        *crate::lock(&self.reserved_name) = Some(name.to_owned());
    }

    /// Ends a reservation, once the view has the name or never will.
    pub fn release_name(&self) {
        *crate::lock(&self.reserved_name) = None;
    }

    pub fn status(&self) -> Status {
        self.status.borrow().clone()
    }

    pub fn set_status(&self, status: Status) {
        self.status.send_replace(status);
        self.registry_changed.send_replace(());
    }

    /// Waits until the status is any but [`Status::Loading`].
    pub async fn loaded(&self) {
        self.status_when(|status| !matches!(status, Status::Loading)).await;
    }

    /// Waits for a status that meets `condition`.
    pub async fn status_when(&self, condition: impl Fn(&Status) -> bool) -> Status {
        self.status.subscribe().wait_for(condition).await.expect("this entry holds the sender").clone()
    }

    /// Waits until the session is open. Fails if it is unreadable or removed.
    pub async fn view(&self) -> Result<Arc<View>> {
        self.wait_until(|_| true).await
    }

    /// Like [`Self::view`], and also waits until the view meets `condition`.
    pub async fn wait_until(&self, condition: impl Fn(&View) -> bool) -> Result<Arc<View>> {
        let mut status = self.status.subscribe();
        loop {
            match &*status.borrow_and_update() {
                Status::Open(view) if condition(view) => return Ok(view.clone()),
                Status::Open(_) | Status::Pending | Status::Loading | Status::Stalled(_) => {}
                Status::Unreadable(error) => return Err(error.clone()),
                Status::Removed => return Err(Error::no_session(&self.id)),
            }
            status.changed().await.expect("this entry holds the sender");
        }
    }
}
