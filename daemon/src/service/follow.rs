//! Reading a session's events, and following them as they come.
//!
//! A follower joins the feed before it reads the journal, so each event is in at least one of the
//! two, and its cursor drops what is in both. Whenever the feed skips ahead, it reads the journal again.

use std::collections::VecDeque;
use std::sync::Arc;

use futures::Stream;
use tokio::sync::broadcast::{self, error::RecvError};

use super::Service;
use crate::error::{Error, Kind, Result};
use crate::journal::{Health, History, Record};
use crate::registry::{Item, Live};
use crate::session::Handle;

/// What a follower wants to be told.
pub struct Following {
    /// The first event to send.
    pub from_seq: u64,
    /// Whether to go on past the events that exist now.
    pub follow: bool,
    /// Whether to send text that is not journalled.
    pub live: bool,
}

/// One thing that a follower is told.
pub enum Update {
    /// An event in the journal. A repeat has been sent before, as provisional.
    Durable {
        record: Arc<Record>,
        is_repeat: bool,
    },
    /// An event that the disk has refused so far.
    Provisional(Arc<Record>),
    Live(Live, Arc<str>),
    Health(Health),
}

impl Service {
    /// Gives a session's events in order, with no gap and none twice.
    pub async fn watch(&self, session: &str, wanted: Following) -> Result<impl Stream<Item = Result<Update>> + use<>> {
        let handle = self.find(session).await?;
        handle.view().await?;
        let mut follower = Follower {
            service: self.clone(),
            handle,
            next: wanted.from_seq.max(1),
            last_durable: 0,
            last_provisional: 0,
            health: Health::Ok,
            live: wanted.live,
            ready: VecDeque::new(),
            history: None,
            items: VecDeque::new(),
            feed: None,
        };
        follower.catch_up(wanted.follow).await?;
        Ok(futures::stream::try_unfold(follower, |mut follower| async move {
            Ok(follower.next_update().await?.map(|update| (update, follower)))
        }))
    }

    /// Gives a reader of the last `count` events before `before_seq`, or before the end if there is no such event.
    pub async fn history(&self, session: &str, before_seq: Option<u64>, count: u64) -> Result<History> {
        let handle = self.find(session).await?;
        let view = handle.view().await?;
        let before = before_seq.filter(|seq| (1..=view.seq).contains(seq)).unwrap_or(view.seq + 1);
        let wanted = before.saturating_sub(count).max(1)..before;
        Ok(History::new(self.layout().journal(handle.id()), wanted, view.len))
    }
}

/// Sends what it has in this order: `ready`, `history`, `items`, `feed`.
struct Follower {
    service: Service,
    handle: Handle,
    /// The `seq` of the next durable event to send.
    next: u64,
    /// The `seq` of the last event that is known to have been in the journal.
    last_durable: u64,
    /// The `seq` of the last event that was sent as provisional.
    last_provisional: u64,
    /// The journal's health, as the follower was last told it.
    health: Health,
    live: bool,
    ready: VecDeque<Update>,
    history: Option<History>,
    /// What the feed held when the follower joined it.
    items: VecDeque<Item>,
    feed: Option<broadcast::Receiver<Item>>,
}

impl Follower {
    async fn catch_up(&mut self, follow: bool) -> Result<()> {
        if follow {
            let (recent, feed) = self.handle.entry().feed.follow();
            // One that has fallen behind has seen some of the recent text, and goes without the rest.
            let has_lagged = self.feed.is_some();
            self.feed = Some(feed);
            self.items = recent.into_iter().filter(|item| !(has_lagged && matches!(item, Item::Live(..)))).collect();
        }
        let view = self.handle.view().await?;
        if view.seq < self.last_durable {
            return Err(self.cut_back());
        }
        self.last_durable = view.seq;
        if follow {
            self.items.push_front(Item::Health(view.health));
        }
        let path = self.service.layout().journal(self.handle.id());
        self.history = Some(History::new(path, self.next..view.seq + 1, view.len));
        Ok(())
    }

    async fn next_update(&mut self) -> Result<Option<Update>> {
        loop {
            if let Some(update) = self.ready.pop_front() {
                return Ok(Some(update));
            } else if let Some(history) = &mut self.history {
                let records = history.read().await?;
                if records.is_empty() {
                    self.history = None;
                }
                for record in records {
                    self.take_durable(record.into());
                }
            } else if let Some(item) = self.items.pop_front() {
                self.take(item).await?;
            } else if let Some(feed) = &mut self.feed {
                let item = tokio::select! {
                    biased;
                    item = feed.recv() => item,
                    // This also ends, with its own error, when the session or the daemon is gone.
                    shorter = self.handle.wait_until(|view| view.seq < self.last_durable) => {
                        return shorter.and(Err(self.cut_back()));
                    }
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
            Item::Durable(record) => self.take_durable(record),
            Item::Provisional(record) if record.seq >= self.next && record.seq > self.last_provisional => {
                self.last_provisional = record.seq;
                self.ready.push_back(Update::Provisional(record));
            }
            Item::Live(live, text) if self.live => self.ready.push_back(Update::Live(live, text)),
            Item::Health(health) if health != self.health => {
                self.health = health;
                self.ready.push_back(Update::Health(health));
            }
            Item::Provisional(_) | Item::Live(..) | Item::Health(_) => {}
        }
        Ok(())
    }

    /// Makes the error for a follower whose events have left the journal, so that their numbers will be used again.
    fn cut_back(&self) -> Error {
        let id = self.handle.id();
        Error::new(
            Kind::Unreadable,
            format!("the journal of session {id} is damaged, and its later events were set aside"),
        )
        .hint(format!("`grinta show {id}` says where they are"))
    }

    fn take_durable(&mut self, record: Arc<Record>) {
        if record.seq == self.next {
            self.next += 1;
            self.last_durable = self.last_durable.max(record.seq);
            self.ready.push_back(Update::Durable { is_repeat: record.seq <= self.last_provisional, record });
        }
    }
}
