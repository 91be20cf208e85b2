//! Events as they happen, for whoever follows a session. Publishing never waits for a reader.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use grinta_engine::{ActionId, Event};
use tokio::sync::broadcast;

use crate::journal::{Health, Record};

/// A slower follower misses live events, and catches up on the others from the journal.
const FOLLOWER_BACKLOG_ITEMS: usize = 512;
/// How much of the present step's live text a new follower is shown. Older text is dropped.
const RECENT_BYTES: usize = 32 << 10;

#[derive(Clone, Debug)]
pub enum Item {
    Durable(Arc<Record>),
    /// The disk has refused it so far.
    Provisional(Arc<Record>),
    Live(Live, Arc<str>),
    Health(Health),
}

/// What a piece of text that is not journalled belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Live {
    Text,
    Reasoning,
    Output(ActionId),
    Progress(Option<ActionId>),
}

#[derive(Default)]
pub struct Feed(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    /// Made on demand, since most sessions have no follower.
    sender: Option<broadcast::Sender<Item>>,
    provisional: Vec<Arc<Record>>,
    recent: VecDeque<(Live, Arc<str>)>,
    recent_bytes: usize,
}

impl Feed {
    fn inner(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().expect("no code panics under this lock")
    }

    /// Gives what is not in the journal yet, and a receiver for all that comes after it.
    pub fn follow(&self) -> (Vec<Item>, broadcast::Receiver<Item>) {
        let mut inner = self.inner();
        let receiver = inner.sender.get_or_insert_with(|| broadcast::Sender::new(FOLLOWER_BACKLOG_ITEMS)).subscribe();
        let provisional = inner.provisional.iter().cloned().map(Item::Provisional);
        let recent = inner.recent.iter().map(|(live, text)| Item::Live(*live, text.clone()));
        (provisional.chain(recent).collect(), receiver)
    }

    pub fn live(&self, live: Live, text: &str) {
        if text.is_empty() {
            return;
        }
        let (mut inner, text) = (self.inner(), Arc::<str>::from(text));
        inner.recent_bytes += text.len();
        inner.recent.push_back((live, text.clone()));
        while inner.recent_bytes > RECENT_BYTES
            && let Some((_, oldest)) = inner.recent.pop_front()
        {
            inner.recent_bytes -= oldest.len();
        }
        inner.send(Item::Live(live, text));
    }

    pub fn durable(&self, records: Vec<Record>) {
        let mut inner = self.inner();
        inner.provisional = Vec::new();
        for record in records {
            inner.supersede(&record.event);
            inner.send(Item::Durable(record.into()));
        }
    }

    /// Publishes the part of the backlog that is new.
    pub fn provisional(&self, backlog: &[Record]) {
        let mut inner = self.inner();
        for record in backlog.iter().skip(inner.provisional.len()).cloned().map(Arc::new) {
            inner.supersede(&record.event);
            inner.provisional.push(record.clone());
            inner.send(Item::Provisional(record));
        }
    }

    pub fn health(&self, health: Health) {
        self.inner().send(Item::Health(health));
    }
}

impl Inner {
    fn send(&mut self, item: Item) {
        self.sender.take_if(|sender| sender.send(item).is_err());
    }

    /// Forgets the live text that an event replaces.
    fn supersede(&mut self, event: &Event) {
        self.recent.retain(|(live, _)| match (event, live) {
            (Event::ModelReplied(_) | Event::ModelFailed { .. }, Live::Text | Live::Reasoning) => false,
            (Event::CallFinished { action, .. }, Live::Output(of) | Live::Progress(Some(of))) => action != of,
            (Event::TurnEnded(_), _) | (_, Live::Progress(None)) => false,
            _ => true,
        });
        self.recent_bytes = self.recent.iter().map(|(_, text)| text.len()).sum();
    }
}
