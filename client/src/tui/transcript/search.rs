//! Finding text in the blocks. A search reads an event's own words, so it also reaches what a card folds away.

use std::ops::Range;

use grinta_proto::v1::event::Kind;

use super::blocks::Blocks;
use super::viewport::Place;

/// What came of looking for the next match.
pub enum Found {
    At(Place),
    Nothing,
    /// No loaded row matches. Once an older page is loaded, the search goes on before this place.
    NeedsOlderPage(Place),
}

/// What the user is searching for, and how far the search has come.
#[derive(Default)]
pub struct Search {
    pub query: String,
    /// Where the query was last found.
    pub found: Option<Place>,
    /// Whether the last attempt reached the end of the history without a match.
    pub missed: bool,
}

impl Search {
    /// Looks for the nearest match after `after`.
    pub fn newer(&self, blocks: &mut Blocks, after: Place) -> Found {
        let mut places = (after.seq..=blocks.history().end()).flat_map(|seq| self.matches(blocks, seq));
        places.find(|place| *place > after).map_or(Found::Nothing, Found::At)
    }

    /// Looks for the nearest match before `before`.
    pub fn older(&self, blocks: &mut Blocks, before: Place) -> Found {
        let first = blocks.history().first();
        let has_older = blocks.history().has_older();
        for seq in (first..=before.seq.min(blocks.history().end())).rev() {
            // A message is shown where it was delivered, but its text is in the event that queued it.
            if has_older
                && let Some(Kind::MessageDelivered(message)) = blocks.history().kind(seq)
                && message.id < first
            {
                return Found::NeedsOlderPage(Place::start_of(seq + 1));
            }
            if let Some(place) = self.matches(blocks, seq).into_iter().rfind(|place| *place < before) {
                return Found::At(place);
            }
        }
        if has_older { Found::NeedsOlderPage(Place::start_of(first)) } else { Found::Nothing }
    }

    /// Returns the rows of a block that hold the query. A block that holds it in a folded part is unfolded.
    fn matches(&self, blocks: &mut Blocks, seq: u64) -> Vec<Place> {
        let written = occurrences(&blocks.source(seq), &self.query).len();
        if written == 0 {
            return Vec::new();
        }
        if !blocks.is_expanded(seq) && self.matching_rows(blocks, seq).len() < written {
            blocks.toggle(seq);
        }

        let mut rows = self.matching_rows(blocks, seq);
        // Wrapping or markup can split the query, so that no single row holds it.
        if rows.is_empty() && !blocks.rows(seq).is_empty() {
            rows.push(0);
        }
        rows.into_iter().map(|row| Place { seq, row }).collect()
    }

    fn matching_rows(&self, blocks: &mut Blocks, seq: u64) -> Vec<usize> {
        let rows = blocks.rows(seq);
        (0..rows.len()).filter(|row| !occurrences(&rows[*row].to_string(), &self.query).is_empty()).collect()
    }
}

/// Returns the byte ranges at which `query` is in `text`, whatever the case of either.
pub fn occurrences(text: &str, query: &str) -> Vec<Range<usize>> {
    // Only letters whose lower case is as long are folded, so that offsets carry over.
    let lower = |letter: char| letter.to_lowercase().next().filter(|lower| lower.len_utf8() == letter.len_utf8());
    let fold = |text: &str| text.chars().map(|letter| lower(letter).unwrap_or(letter)).collect::<String>();
    if query.is_empty() {
        return Vec::new();
    }
    fold(text).match_indices(&fold(query)).map(|(start, found)| start..start + found.len()).collect()
}
