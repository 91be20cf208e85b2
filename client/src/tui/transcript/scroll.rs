//! Which rows are in view, and moving among them.

use super::{Place, Seek, Transcript};
use crate::tui::text::Row;

impl Transcript {
    /// The rows in a view of this size, each with its place.
    pub fn view(&mut self, width: usize, height: usize, now_ms: i64) -> Vec<(Place, Row)> {
        if width != self.width {
            self.cache.clear();
        }
        (self.width, self.height, self.now_ms) = (width, height, now_ms);
        let top = self.first_in_view();
        self.show_from(top);
        let mut view = Vec::new();
        for seq in top.seq..=self.history.end() {
            let rows = self.rows(seq);
            let skipped = if seq == top.seq { top.row.min(rows.len().saturating_sub(1)) } else { 0 };
            let shown = rows.iter().enumerate().skip(skipped).take(height - view.len());
            view.extend(shown.map(|(row, text)| (Place { seq, row }, text.clone())));
            if view.len() == height {
                break;
            }
        }
        view
    }

    pub fn height(&self) -> usize {
        self.height
    }

    pub fn is_following(&self) -> bool {
        self.top.is_none()
    }

    pub fn follow(&mut self) {
        (self.top, self.seek) = (None, None);
    }

    /// Negative is towards the start.
    pub fn scroll(&mut self, rows: isize) {
        self.seek = None;
        let from = self.first_in_view();
        let to = if rows < 0 { self.back(from, rows.unsigned_abs()) } else { self.forward(from, rows.unsigned_abs()) };
        self.show_from(to);
    }

    pub fn scroll_to_start(&mut self) {
        self.seek = self.history.has_older().then_some(Seek::Start);
        self.show_from(Place { seq: self.history.first(), row: 0 });
        if self.selected.is_some() {
            self.selected = (self.history.first()..=self.history.end()).find(|seq| !self.rows(*seq).is_empty());
        }
    }

    /// Selects the block before or after the selected one. Where that is out of view, it starts from the view.
    pub fn select(&mut self, step: isize) {
        let view = self.view(self.width, self.height, self.now_ms);
        let Some(from) = self.selected.filter(|seq| view.iter().any(|(place, _)| place.seq == *seq)) else {
            return self.selected = view.last().map(|(place, _)| place.seq);
        };
        let (older, newer) = (self.history.first()..from, from + 1..=self.history.end());
        let mut has_rows = |seq: &u64| !self.rows(*seq).is_empty();
        let next = if step < 0 { older.rev().find(&mut has_rows) } else { newer.into_iter().find(&mut has_rows) };
        self.selected = next.or(self.selected);
        self.reveal_selected();
    }

    /// Scrolls as little as shows the whole selected block, or else its start.
    pub fn reveal_selected(&mut self) {
        let Some(seq) = self.selected else { return };
        let (start, top) = (Place { seq, row: 0 }, self.first_in_view());
        let showing_its_end = self.back(Place { seq: seq + 1, row: 0 }, self.height);
        let lowest = if top < showing_its_end { showing_its_end } else { top };
        self.show_from(if start < lowest { start } else { lowest });
    }

    pub(super) fn centre(&mut self, place: Place) {
        let top = self.back(place, self.height / 2);
        self.show_from(top);
    }

    pub(super) fn first_in_view(&mut self) -> Place {
        let newest = self.newest_view();
        self.top.filter(|top| *top < newest).unwrap_or(newest)
    }

    pub(super) fn after_last(&self) -> Place {
        Place { seq: self.history.end() + 1, row: 0 }
    }

    fn show_from(&mut self, top: Place) {
        let newest = self.newest_view();
        self.top = (top < newest).then_some(top);
    }

    fn newest_view(&mut self) -> Place {
        self.back(self.after_last(), self.height)
    }

    fn back(&mut self, mut place: Place, mut rows: usize) -> Place {
        while rows > place.row && place.seq > self.history.first() {
            rows -= place.row;
            place = Place { seq: place.seq - 1, row: self.rows(place.seq - 1).len() };
        }
        Place { row: place.row.saturating_sub(rows), ..place }
    }

    fn forward(&mut self, mut place: Place, rows: usize) -> Place {
        place.row += rows;
        while place.seq <= self.history.end() {
            let Some(row) = place.row.checked_sub(self.rows(place.seq).len()) else { break };
            place = Place { seq: place.seq + 1, row };
        }
        place
    }
}
