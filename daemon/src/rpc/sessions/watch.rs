//! `Watch`.
//!
//! A follower joins the feed before it reads the journal, so each event is in at least one of the
//! two, and its cursor drops what is in both. Whenever the feed skips ahead, it reads the journal again.

use std::collections::VecDeque;
use std::sync::Arc;

use futures::StreamExt;
use grinta_proto::v1;
use tokio::sync::broadcast::{self, error::RecvError};

use crate::daemon::Daemon;
use crate::error::{Error, Result};
use crate::journal::{Health, Record};
use crate::registry::{Entry, Item};
use crate::rpc::history::History;
use crate::rpc::{Replies, wire};

pub async fn watch(daemon: &Arc<Daemon>, request: v1::WatchRequest) -> Result<Replies<v1::Event>> {
    let entry = daemon.registry.resolve(&request.session).await?;
    entry.view().await?;
    let mut follower = Follower {
        daemon: daemon.clone(),
        next: request.from_seq.max(1),
        shown: 0,
        health: Health::Ok,
        live: request.live,
        history: None,
        items: VecDeque::new(),
        feed: None,
        ready: VecDeque::new(),
        entry,
    };
    follower.catch_up(request.follow).await?;
    let events = futures::stream::try_unfold(follower, |mut follower| async move {
        Ok(follower.next_event().await?.map(|event| (event, follower)))
    });
    Ok(events.boxed())
}

struct Follower {
    daemon: Arc<Daemon>,
    entry: Arc<Entry>,
    /// The next durable event to send.
    next: u64,
    /// The last event that was sent as provisional.
    shown: u64,
    /// As it was last told.
    health: Health,
    live: bool,
    /// Sent in this order: `ready`, `history`, `items`, `feed`.
    ready: VecDeque<v1::Event>,
    history: Option<History>,
    items: VecDeque<Item>,
    feed: Option<broadcast::Receiver<Item>>,
}

impl Follower {
    async fn catch_up(&mut self, follow: bool) -> Result<()> {
        if follow {
            let (recent, feed) = self.entry.feed.follow();
            // One that has fallen behind has seen some of the recent text, and goes without the rest.
            let lagged = self.feed.replace(feed).is_some();
            self.items = recent.into_iter().filter(|item| !(lagged && matches!(item, Item::Live(..)))).collect();
        }
        let view = self.entry.view().await?;
        if follow {
            self.items.push_front(Item::Health(view.health));
        }
        let path = self.daemon.layout.journal(self.entry.id());
        self.history = Some(History::new(path, self.next..view.seq + 1, view.len));
        Ok(())
    }

    async fn next_event(&mut self) -> Result<Option<v1::Event>> {
        loop {
            if let Some(event) = self.ready.pop_front() {
                return Ok(Some(event));
            } else if let Some(history) = &mut self.history {
                let records = history.read().await?;
                self.history.take_if(|_| records.is_empty());
                records.iter().for_each(|record| self.take_durable(record));
            } else if let Some(item) = self.items.pop_front() {
                self.take(item).await?;
            } else if let Some(feed) = &mut self.feed {
                let item = tokio::select! {
                    biased;
                    item = feed.recv() => item,
                    removed = self.entry.wait_until(|_| false) => return removed.map(|_| None),
                    () = self.daemon.closed.cancelled() => return Err(Error::shutting_down()),
                };
                match item {
                    Ok(item) => self.take(item).await?,
                    Err(RecvError::Lagged(_) | RecvError::Closed) => self.catch_up(true).await?,
                }
            } else {
                return Ok(None);
            }
        }
    }

    async fn take(&mut self, item: Item) -> Result<()> {
        match item {
            Item::Durable(record) if record.seq > self.next => self.catch_up(true).await?,
            Item::Durable(record) => self.take_durable(&record),
            Item::Provisional(record) if record.seq >= self.next && record.seq > self.shown => {
                self.shown = record.seq;
                self.ready.push_back(v1::Event { provisional: true, ..wire::event_of(&record) });
            }
            Item::Live(live, text) if self.live => self.ready.push_back(wire::live_event(live, &text)),
            Item::Health(health) if health != self.health => {
                self.health = health;
                self.ready.push_back(wire::persistence_event(health));
            }
            Item::Provisional(_) | Item::Live(..) | Item::Health(_) => {}
        }
        Ok(())
    }

    fn take_durable(&mut self, record: &Record) {
        if record.seq == self.next {
            self.next += 1;
            self.ready.push_back(v1::Event { repeat: record.seq <= self.shown, ..wire::durable_event(record) });
        }
    }
}
