//! A session's history as something to scroll, search and copy.
//!
//! Each event is a block of rows, often of none, and what is being streamed is one more block after
//! the last. A block is laid out only when it is looked at, so a frame costs the same however long
//! the history is.

pub mod history;
pub mod live;
mod scroll;
mod search;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use grinta_proto::v1::Event;
use grinta_proto::v1::event::Kind;

use self::history::History;
use self::live::Live;
pub use self::search::{Direction, occurrences};
use crate::tui::text::Row;
use crate::tui::text::highlight::{Highlighted, Highlights};
use crate::tui::view::block::Block;

/// Past this many laid-out blocks, they are all dropped and laid out again as needed.
const CACHED_BLOCKS: usize = 4096;
/// An older page is asked for once the view is this near to the oldest loaded event.
const PREFETCH_EVENTS: u64 = 20;

/// A row of a block. Unlike a row count, it stays put while history grows at either end.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Place {
    pub seq: u64,
    pub row: usize,
}

/// A move that waits for older pages.
#[derive(Clone, Copy, PartialEq)]
enum Seek {
    Start,
    Match { before: Place },
}

#[derive(Default)]
pub struct Transcript {
    pub history: History,
    pub live: Live,
    pub highlights: Highlights,
    /// The block that the user is on while browsing.
    pub selected: Option<u64>,
    pub query: String,
    /// Where the query was last found.
    pub found: Option<Place>,
    /// The last search reached the end of the history.
    pub missed: bool,
    /// The first row in view. `None` follows the newest.
    top: Option<Place>,
    width: usize,
    height: usize,
    now_ms: i64,
    expand_all: bool,
    /// Blocks that are the other way from `expand_all`.
    toggled: HashSet<u64>,
    cache: HashMap<u64, Rc<[Row]>>,
    seek: Option<Seek>,
    loading: bool,
}

impl Transcript {
    pub fn load_newest(&mut self, page: Vec<Event>) {
        self.history = History::new(page);
        self.cache.clear();
    }

    pub fn load_older(&mut self, page: Vec<Event>) {
        self.loading = false;
        self.history.prepend(page);
        self.cache.clear();
        match self.seek.take() {
            Some(Seek::Start) => self.scroll_to_start(),
            Some(Seek::Match { before }) => self.find_older(before),
            None => {}
        }
    }

    /// The `seq` before which a page is now needed, if one is. Nothing more is asked until it comes.
    pub fn take_wanted_page(&mut self) -> Option<u64> {
        if self.loading || !self.history.has_older() {
            return None;
        }
        self.loading = self.seek.is_some() || self.first_in_view().seq < self.history.first() + PREFETCH_EVENTS;
        self.loading.then(|| self.history.first())
    }

    pub fn is_seeking(&self) -> bool {
        self.seek.is_some()
    }

    pub fn apply(&mut self, event: Event) {
        if let Some(kind) = event.kind.as_ref().filter(|_| !event.repeat) {
            self.live.apply(kind);
        }
        let streamed = self.history.end();
        self.cache.remove(&streamed);
        if event.seq.is_none() && !event.provisional {
            return;
        }
        let replaces_streamed = matches!(event.kind, Some(Kind::ModelReplied(_)));
        self.history.push(event);
        if let Some(top) = self.top.as_mut().filter(|top| top.seq == streamed && !replaces_streamed) {
            top.seq = self.history.end();
        }
    }

    pub fn forget_live(&mut self) {
        self.live = Live::default();
        self.cache.clear();
    }

    pub fn retract(&mut self) {
        self.history.retract();
        self.cache.clear();
    }

    pub fn learn(&mut self, highlighted: Vec<Highlighted>) {
        self.highlights.learn(highlighted);
        self.cache.clear();
    }

    pub fn toggle_all(&mut self) {
        self.expand_all = !self.expand_all;
        self.toggled.clear();
        self.cache.clear();
    }

    pub fn toggle(&mut self, seq: u64) {
        if !self.toggled.insert(seq) {
            self.toggled.remove(&seq);
        }
        self.cache.remove(&seq);
    }

    fn is_expanded(&self, seq: u64) -> bool {
        self.expand_all != self.toggled.contains(&seq)
    }

    fn rows(&mut self, seq: u64) -> Rc<[Row]> {
        if let Some(rows) = self.cache.get(&seq) {
            return rows.clone();
        }
        let expanded = self.is_expanded(seq);
        let block =
            Block { history: &self.history, live: &self.live, width: self.width, now_ms: self.now_ms, expanded };
        let rows: Rc<[Row]> = block.rows(seq, &mut self.highlights).into();
        if self.cache.len() == CACHED_BLOCKS {
            self.cache.clear();
        }
        // Only the card of an open call can still change.
        let open = |call| self.history.call(call).result.is_none();
        if !matches!(self.history.kind(seq), Some(Kind::CallRequested(call)) if open(call.action)) {
            self.cache.insert(seq, rows.clone());
        }
        rows
    }
}
