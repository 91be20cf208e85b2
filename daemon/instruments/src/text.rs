//! Cuts text to size. Whatever is cut here must be masked already: half a secret is no longer recognised.

use std::collections::VecDeque;

pub(crate) use grinta_policy::text::head;
use grinta_policy::text::suffix;

/// Returns the last `limit` bytes or a little less, from the start of a line where one is in reach.
pub(crate) fn last_lines(text: &str, limit: usize) -> &str {
    if text.len() <= limit {
        return text;
    }
    let rest = suffix(text, limit);
    match rest.find('\n') {
        Some(end) if end < rest.len() / 2 => &rest[end + 1..],
        _ => rest,
    }
}

/// Like [`last_lines`], and says how much is missing, `dropped` earlier bytes included.
pub(crate) fn noted_tail(text: &str, limit: usize, dropped: usize) -> String {
    let kept = last_lines(text, limit);
    match dropped + text.len() - kept.len() {
        0 => kept.to_owned(),
        missing => format!("[{missing} earlier bytes are not shown]\n{kept}"),
    }
}

/// Joins at most `limit` lines, and then gives the number of the rest.
pub(crate) fn list(lines: impl ExactSizeIterator<Item = String>, limit: usize) -> String {
    let more = lines.len().saturating_sub(limit);
    let more = (more > 0).then(|| format!("… and {more} more"));
    lines.take(limit).chain(more).collect::<Vec<_>>().join("\n")
}

/// The newest part of a program's output. `LIMIT` is far above what is ever shown, so that a secret which the cut
/// goes through is never shown in part.
#[derive(Default)]
pub(crate) struct Backlog<const LIMIT: usize> {
    bytes: VecDeque<u8>,
    dropped: usize,
}

impl<const LIMIT: usize> Backlog<LIMIT> {
    pub fn push(&mut self, text: &str) {
        self.bytes.extend(text.as_bytes());
        self.dropped += self.keep(LIMIT);
    }

    /// Forgets all but the last `count` bytes, and says how many went.
    pub fn keep(&mut self, count: usize) -> usize {
        let excess = self.bytes.len().saturating_sub(count);
        self.bytes.drain(..excess);
        excess
    }

    pub fn drop_unfinished_line(&mut self) {
        self.bytes.truncate(self.bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn text(&mut self) -> String {
        String::from_utf8_lossy(self.bytes.make_contiguous()).into_owned()
    }

    /// How many bytes overflowed since this was last asked.
    pub fn take_dropped(&mut self) -> usize {
        std::mem::take(&mut self.dropped)
    }
}
