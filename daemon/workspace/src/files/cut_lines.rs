//! Keeps a model from writing back a long line as it was shown, without the part that was cut off.

use std::collections::{HashMap, HashSet};

use super::text::{CUT_NOTE_END, Filter, MAX_LINE_BYTES};
use super::{Draft, FileError};

/// Two lines are taken to start alike, or to end alike, if this many bytes agree.
const COMPARED_BYTES: usize = 200;

impl Draft<'_> {
    /// Refuses `content`, the model's new text for the whole file, if it holds a long line as it was shown.
    ///
    /// That is a line with the note that stood for its rest, or one with some of what was shown and without its end.
    pub fn check_no_line_is_cut(&self, content: &str, filter: Filter) -> Result<(), FileError> {
        let present = self.present();
        let has_note = content.contains(CUT_NOTE_END) && !present.contains(CUT_NOTE_END);
        if !has_note && present.lines().all(|line| line.len() <= MAX_LINE_BYTES) {
            return Ok(());
        }

        let noted: Vec<&str> = content.lines().filter_map(before_note).collect();
        let starts: HashSet<_> = content.lines().filter_map(start).collect();
        let ends: HashSet<_> = content.lines().filter_map(end).collect();
        let has_lost_its_end = |line: &str| end(line).is_some_and(|end| !ends.contains(end));
        let is_written_back = |line: &str| {
            let is_cut_when_read = line.len() > MAX_LINE_BYTES;
            let keeps_start = start(line).is_some_and(|start| starts.contains(start));
            let has_its_note = noted.iter().any(|kept| end(kept).is_some_and(|end| holds(line, end)));
            is_cut_when_read && keeps_start || has_note && has_its_note
        };

        let shown = filter(&present);
        let lost = || shown.lines().enumerate().filter(|(_, line)| has_lost_its_end(line));
        let written_back = lost().find(|(_, line)| is_written_back(line)).map(|(index, _)| index);
        match written_back.or_else(|| find_reworked(content, lost())) {
            Some(index) => Err(FileError::CutLine { path: self.path.to_string(), line: index + 1 }),
            None => Ok(()),
        }
    }
}

/// Returns the index of one of `lines` that was cut when read, and of which a long line of `content` has a piece.
fn find_reworked<'a>(content: &str, lines: impl Iterator<Item = (usize, &'a str)>) -> Option<usize> {
    let mut pieces = HashMap::new();
    for (index, line) in lines.filter(|(_, line)| line.len() > MAX_LINE_BYTES) {
        pieces.extend(line.as_bytes()[..MAX_LINE_BYTES].chunks(COMPARED_BYTES).map(|piece| (piece, index)));
    }
    if pieces.is_empty() {
        return None;
    }
    let mut windows = content.lines().flat_map(|line| line.as_bytes().windows(COMPARED_BYTES));
    windows.find_map(|window| pieces.get(window).copied())
}

/// Returns what a line has before the note that stands for the rest of a cut line, if it has such a note.
fn before_note(line: &str) -> Option<&str> {
    let (before, _) = line.split_once(CUT_NOTE_END)?;
    before.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('[')
}

fn start(line: &str) -> Option<&[u8]> {
    line.trim_start().as_bytes().get(..COMPARED_BYTES)
}

fn end(line: &str) -> Option<&[u8]> {
    let line = line.trim_end().as_bytes();
    line.get(line.len().checked_sub(COMPARED_BYTES)?..)
}

fn holds(line: &str, part: &[u8]) -> bool {
    bstr::ByteSlice::contains_str(line.as_bytes(), part)
}
