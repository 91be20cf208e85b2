//! Everything that the UI knows. None of it is the only copy, except a draft for the moment before it is saved.

pub mod commands;
pub mod completion;
pub mod conversation;
pub mod editor;
pub mod list;
pub mod pager;
pub mod rewind;
pub mod setup;

use grinta_proto::v1::CreateRequest;

use self::conversation::Conversation;
use self::list::SessionList;
use self::pager::Pager;
use self::rewind::Rewind;
use self::setup::Setup;
use super::message::Effect;
use crate::error::Error;

/// The pace of spinners and countdowns.
const BUSY_TICK_MS: u64 = 100;
const MINUTE_MS: u64 = 60_000;
const HOUR_MS: u64 = 60 * MINUTE_MS;

pub struct App {
    pub now_ms: i64,
    /// What a new session is created with.
    pub template: CreateRequest,
    pub pane: Pane,
    /// It stays open behind the other panes. `None` until one is chosen from the list.
    pub conversation: Option<Conversation>,
    pub list: SessionList,
    /// Shown until the next key.
    pub note: Option<Note>,
    pub daemon_lost: bool,
    /// The terminal has said that the user is looking at it.
    pub watched: bool,
    pub exit: Option<Leave>,
    pub effects: Vec<Effect>,
}

pub enum Pane {
    Conversation,
    List,
    Pager(Pager),
    Rewind(Rewind),
    Setup(Setup),
}

pub enum Note {
    Said(String),
    Failed(Error),
}

#[derive(Debug, PartialEq)]
pub enum Leave {
    Now,
    /// Once the daemon has acknowledged every message.
    AfterSending,
    /// For the raw terminal of this plain command.
    ToTerminal(String),
}

impl App {
    pub fn new(template: CreateRequest, now_ms: i64) -> Self {
        Self {
            now_ms,
            template,
            pane: Pane::List,
            conversation: None,
            list: SessionList::default(),
            note: None,
            daemon_lost: false,
            watched: false,
            exit: None,
            effects: Vec::new(),
        }
    }

    pub fn say(&mut self, text: impl Into<String>) {
        self.note = Some(Note::Said(text.into()));
    }

    pub fn fail(&mut self, error: Error) {
        self.note = Some(Note::Failed(error));
    }

    pub fn is_done(&self) -> bool {
        match self.exit {
            Some(Leave::AfterSending) => self.conversation.as_ref().is_none_or(|open| open.outbox.is_empty()),
            Some(Leave::Now | Leave::ToTerminal(_)) => true,
            None => false,
        }
    }

    /// How soon the passing of time alone changes something. An idle session never does, and the list only in its ages.
    pub fn tick_ms(&self) -> Option<u64> {
        let arming = matches!(self.pane, Pane::List) && self.now_ms < self.list.armed_at_ms;
        if arming || self.conversation.as_ref().is_some_and(|open| open.is_ticking(self.now_ms)) {
            return Some(BUSY_TICK_MS);
        }
        let newest = self.list.sessions.iter().map(|session| session.updated_ms).max();
        let age = newest.filter(|_| matches!(self.pane, Pane::List))?.abs_diff(self.now_ms);
        Some(if age < HOUR_MS { MINUTE_MS } else { HOUR_MS })
    }
}
