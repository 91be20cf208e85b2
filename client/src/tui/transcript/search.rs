//! Finding and copying text. Both use an event's own words, so they also reach what a card folds away.

use std::ops::Range;

use grinta_proto::v1::event::Kind;

use super::{Place, Seek, Transcript};

#[derive(Clone, Copy)]
pub enum Direction {
    Older,
    Newer,
}

impl Transcript {
    /// Starts again from the newest event.
    pub fn search(&mut self, query: &str) {
        (self.query, self.found) = (query.to_owned(), None);
        self.find(Direction::Older);
    }

    pub fn end_browsing(&mut self) {
        (self.selected, self.found, self.seek, self.missed) = (None, None, None, false);
        self.query.clear();
    }

    pub fn find(&mut self, direction: Direction) {
        if self.query.is_empty() {
            return;
        }
        (self.missed, self.seek) = (false, None);
        let from = self.found.unwrap_or(self.after_last());
        match direction {
            Direction::Older => self.find_older(from),
            Direction::Newer => {
                let mut places = (from.seq..=self.history.end()).flat_map(|seq| self.matches(seq));
                let place = places.find(|place| *place > from);
                self.arrive(place);
            }
        }
    }

    pub(super) fn find_older(&mut self, before: Place) {
        for seq in (self.history.first()..=before.seq.min(self.history.end())).rev() {
            let text_is_on_an_older_page = self.history.has_older()
                && matches!(self.history.kind(seq), Some(Kind::MessageDelivered(message)) if message.id < self.history.first());
            if text_is_on_an_older_page {
                return self.seek = Some(Seek::Match { before: Place { seq: seq + 1, row: 0 } });
            }
            if let Some(place) = self.matches(seq).into_iter().rfind(|place| *place < before) {
                return self.arrive(Some(place));
            }
        }
        if self.history.has_older() {
            self.seek = Some(Seek::Match { before: Place { seq: self.history.first(), row: 0 } });
        } else {
            self.arrive(None);
        }
    }

    /// The words of a block, as they were written.
    pub fn source(&mut self, seq: u64) -> String {
        match self.history.kind(seq) {
            None if seq == self.history.end() => self.live.text.clone(),
            Some(Kind::ModelReplied(reply)) => reply.text.clone(),
            Some(Kind::MessageDelivered(message)) => self.history.message(message.id).unwrap_or_default().to_owned(),
            Some(Kind::Compacted(compacted)) => compacted.summary.clone(),
            Some(Kind::CallRequested(call)) => {
                let result = self.history.call(call.action).result;
                let result = result.map(|result| result.diff.as_ref().unwrap_or(&result.output));
                let output = result.or(self.live.output.get(&call.action));
                format!("{}\n{}", call.title, output.map_or("", String::as_str))
            }
            _ => self.rows(seq).iter().map(|row| format!("{row}\n")).collect::<String>().trim().to_owned(),
        }
    }

    pub fn last_reply(&self) -> Option<&str> {
        (self.history.first()..self.history.end()).rev().find_map(|seq| match self.history.kind(seq)? {
            Kind::ModelReplied(reply) if !reply.text.is_empty() => Some(reply.text.as_str()),
            _ => None,
        })
    }

    /// The rows of a block that hold the query. A block that holds it in a folded part is unfolded.
    fn matches(&mut self, seq: u64) -> Vec<Place> {
        let written = occurrences(&self.source(seq), &self.query).len();
        if written == 0 {
            return Vec::new();
        }
        if !self.is_expanded(seq) && self.matching_rows(seq).len() < written {
            self.toggle(seq);
        }
        let mut rows = self.matching_rows(seq);
        // Wrapping or markup can keep it from every single row.
        if rows.is_empty() && !self.rows(seq).is_empty() {
            rows.push(0);
        }
        rows.into_iter().map(|row| Place { seq, row }).collect()
    }

    fn matching_rows(&mut self, seq: u64) -> Vec<usize> {
        let rows = self.rows(seq);
        (0..rows.len()).filter(|row| !occurrences(&rows[*row].to_string(), &self.query).is_empty()).collect()
    }

    fn arrive(&mut self, place: Option<Place>) {
        self.missed = place.is_none();
        if let Some(place) = place {
            (self.found, self.selected) = (Some(place), Some(place.seq));
            self.centre(place);
        }
    }
}

/// Where `query` is in `text`, whatever the case of either.
pub fn occurrences(text: &str, query: &str) -> Vec<Range<usize>> {
    // Only letters whose lower case is as long are folded, so that offsets carry over.
    let lower = |letter: char| letter.to_lowercase().next().filter(|lower| lower.len_utf8() == letter.len_utf8());
    let fold = |text: &str| text.chars().map(|letter| lower(letter).unwrap_or(letter)).collect::<String>();
    if query.is_empty() {
        return Vec::new();
    }
    fold(text).match_indices(&fold(query)).map(|(start, found)| start..start + found.len()).collect()
}
