//! `Watch` and `ListEvents`.
//!
//! A follower joins the feed before it reads the journal, so each event is in at least one of the
//! two, and its cursor drops what is in both. Whenever the feed skips ahead, it reads the journal again.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use futures::StreamExt;
use grinta_proto::v1;
use prost::Message;
use tokio::sync::broadcast::{self, error::RecvError};

use crate::daemon::Daemon;
use crate::directory::{Entry, Item};
use crate::error::{Error, Kind, Result};
use crate::journal::{Health, Reader, Record};
use crate::rpc::{Replies, wire};

/// A follower holds about this much of the journal in memory.
const READ_BYTES: u64 = 256 << 10;
const DEFAULT_PAGE_EVENTS: u64 = 200;
const MOST_PAGE_EVENTS: u64 = 1_000;
/// Keeps a page under gRPC's usual limit of 4 MiB. Its oldest events are left for the next page.
const PAGE_BYTES: usize = 3 << 20;

pub async fn watch(daemon: &Arc<Daemon>, request: v1::WatchRequest) -> Result<Replies<v1::Event>> {
    let entry = daemon.directory.resolve(&request.session).await?;
    entry.view().await?;
    let mut follower = Follower {
        daemon: daemon.clone(),
        next: request.from_seq.max(1),
        shown: 0,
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
        if follow && view.health != Health::Ok {
            self.items.push_front(Item::Health(view.health));
        }
        let path = self.daemon.layout.journal(self.entry.id());
        self.history =
            (self.next <= view.seq).then_some(History { path, from: self.next, len: view.len, reader: None });
        Ok(())
    }

    async fn next_event(&mut self) -> Result<Option<v1::Event>> {
        loop {
            if let Some(event) = self.ready.pop_front() {
                return Ok(Some(event));
            } else if let Some(history) = self.history.take() {
                let (history, records) = history.read().await?;
                self.history = (!records.is_empty()).then_some(history);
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
            Item::Health(health) => self.ready.push_back(wire::persistence_event(health)),
            Item::Provisional(_) | Item::Live(..) => {}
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

/// The durable part of a journal, from one event on.
pub struct History {
    path: PathBuf,
    from: u64,
    len: u64,
    reader: Option<Reader>,
}

impl History {
    pub fn whole(path: PathBuf, len: u64) -> Self {
        Self { path, from: 1, len, reader: None }
    }

    /// Gives no records at the end.
    pub async fn read(mut self) -> Result<(Self, Vec<Record>)> {
        let read = tokio::task::spawn_blocking(move || {
            let reader = self.reader.take().map_or_else(|| Reader::open(&self.path, self.from, self.len), Ok);
            match reader.and_then(|mut reader| Ok((reader.read(self.len, READ_BYTES)?, reader))) {
                Ok((records, reader)) => Ok((Self { reader: Some(reader), ..self }, records)),
                Err(error) => {
                    Err(Error::new(Kind::Unreadable, format!("cannot read {}: {error}", self.path.display()))
                        .hint("`grinta daemon restart` opens what is whole, and moves the rest to lost_events"))
                }
            }
        });
        read.await.map_err(|_| Error::panicked())?
    }
}

pub async fn page(daemon: &Daemon, request: v1::ListEventsRequest) -> Result<v1::ListEventsResponse> {
    let entry = daemon.directory.resolve(&request.session).await?;
    let view = entry.view().await?;
    let limit = if request.limit == 0 { DEFAULT_PAGE_EVENTS } else { MOST_PAGE_EVENTS.min(request.limit.into()) };
    let before = Some(request.before_seq).filter(|seq| (1..=view.seq).contains(seq)).unwrap_or(view.seq + 1);
    let from = before.saturating_sub(limit).max(1);
    let mut history = History { path: daemon.layout.journal(entry.id()), from, len: view.len, reader: None };
    let (mut events, mut bytes) = (VecDeque::<v1::Event>::new(), 0);
    loop {
        let (rest, records) = history.read().await?;
        for event in records.iter().take_while(|record| record.seq < before).map(wire::durable_event) {
            bytes += event.encoded_len();
            while bytes > PAGE_BYTES
                && let Some(oldest) = events.pop_front()
            {
                bytes -= oldest.encoded_len();
            }
            events.push_back(event);
        }
        if records.last().is_none_or(|record| record.seq + 1 >= before) {
            return Ok(v1::ListEventsResponse { events: events.into() });
        }
        history = rest;
    }
}
