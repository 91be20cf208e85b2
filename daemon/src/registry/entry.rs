//! One session, as all but its actor see it.

use std::sync::{Arc, Mutex};

use grinta_engine::Summary;
use tokio::sync::watch;

use super::feed::Feed;
use crate::error::{Error, Result};
use crate::journal::Health;
use crate::session::Mailbox;

pub struct Entry {
    id: String,
    /// Known before the session is, so that two cannot be created under one name.
    reserved_name: Option<String>,
    /// This daemon creates it, so while it is `Loading` it does not exist yet.
    pub(super) is_new: bool,
    status: watch::Sender<Status>,
    registry_changed: watch::Sender<()>,
    pub feed: Feed,
    pub terminal: crate::terminal::TerminalSlot,
    /// `None` while the session has no actor. One is started when it is needed.
    pub mailbox: Mutex<Option<Mailbox>>,
}

#[derive(Clone, Debug)]
pub enum Status {
    Loading,
    Open(Arc<View>),
    Unreadable(Error),
    Removed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct View {
    /// It runs ahead of the journal while `health` is not `Ok`.
    pub summary: Summary,
    /// The last durable event, and where it ends.
    pub seq: u64,
    pub len: u64,
    pub health: Health,
}

impl Entry {
    pub(super) fn new(id: &str, status: Status, registry_changed: watch::Sender<()>) -> Self {
        Self {
            id: id.to_owned(),
            reserved_name: None,
            is_new: false,
            status: watch::Sender::new(status),
            registry_changed,
            feed: Feed::default(),
            terminal: Default::default(),
            mailbox: Mutex::default(),
        }
    }

    pub(super) fn reserved(id: &str, name: Option<&str>, registry_changed: watch::Sender<()>) -> Self {
        let reserved_name = name.map(str::to_owned);
        Self { reserved_name, is_new: true, ..Self::new(id, Status::Loading, registry_changed) }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn name(&self) -> Option<String> {
        match &*self.status.borrow() {
            Status::Open(view) => view.summary.name.clone(),
            Status::Loading | Status::Unreadable(_) | Status::Removed => self.reserved_name.clone(),
        }
    }

    pub fn status(&self) -> Status {
        self.status.borrow().clone()
    }

    pub fn set_status(&self, status: Status) {
        self.status.send_replace(status);
        self.registry_changed.send_replace(());
    }

    pub async fn loaded(&self) {
        let _ = self.view().await;
    }

    pub async fn view(&self) -> Result<Arc<View>> {
        self.wait_until(|_| true).await
    }

    pub async fn wait_until(&self, condition: impl Fn(&View) -> bool) -> Result<Arc<View>> {
        let mut status = self.status.subscribe();
        loop {
            match &*status.borrow_and_update() {
                Status::Open(view) if condition(view) => return Ok(view.clone()),
                Status::Open(_) | Status::Loading => {}
                Status::Unreadable(error) => return Err(error.clone()),
                Status::Removed => return Err(super::not_found(&self.id)),
            }
            status.changed().await.expect("this entry holds the sender");
        }
    }
}
