//! A stream's undelivered bytes, each at its offset from the start of the stream.

use std::collections::VecDeque;

/// Display output always keeps this much of its beginning.
pub const HEAD_BYTES: usize = 64 * 1024;
/// Display output keeps this much of its end; a reader that is further behind loses the middle.
pub const TAIL_BYTES: usize = 1024 * 1024;
/// How much of a protocol server's stderr is kept, from its end.
pub const STDERR_BYTES: usize = 16 * 1024;

/// The part of a stream that is still held: the pinned stretches, then the newest bytes.
pub(crate) struct Backlog {
    /// Stretches that newer output cannot push out, by offset.
    pinned: VecDeque<(u64, VecDeque<u8>)>,
    /// The newest bytes, which run up to `end`.
    tail: VecDeque<u8>,
    end: u64,
    /// The stream's first bytes, up to this many, are pinned.
    head_limit: u64,
    /// Past this many bytes, the tail loses its oldest.
    tail_limit: usize,
}

impl Backlog {
    /// Makes a backlog for output that people read, which loses its middle when it overflows.
    pub fn display() -> Self {
        Self::new(HEAD_BYTES, TAIL_BYTES)
    }

    /// Makes a backlog that keeps only the last [`STDERR_BYTES`].
    pub fn stderr() -> Self {
        Self::new(0, STDERR_BYTES)
    }

    /// Makes a backlog that drops nothing, so its writer must bound it.
    pub fn lossless() -> Self {
        Self::new(0, usize::MAX)
    }

    fn new(head_limit: usize, tail_limit: usize) -> Self {
        let head_limit = head_limit as u64;
        Self { pinned: VecDeque::new(), tail: VecDeque::new(), end: 0, head_limit, tail_limit }
    }

    /// The offset of the first byte held.
    pub fn start(&self) -> u64 {
        self.pinned.front().map_or(self.tail_start(), |(offset, _)| *offset)
    }

    /// The offset of the next byte to come.
    pub fn end(&self) -> u64 {
        self.end
    }

    fn tail_start(&self) -> u64 {
        self.end - self.tail.len() as u64
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let head_room = self.head_limit.saturating_sub(self.end) as usize;
        let (head, rest) = bytes.split_at(head_room.min(bytes.len()));
        self.tail.extend(head);
        self.end += head.len() as u64;
        if head_room > 0 && head.len() == head_room {
            self.pin();
        }
        self.tail.extend(rest);
        self.end += rest.len() as u64;
        self.tail.drain(..self.tail.len().saturating_sub(self.tail_limit));
    }

    /// Moves on to `offset`, past bytes that were dropped upstream.
    pub fn skip_to(&mut self, offset: u64) {
        if offset > self.end {
            self.tail.clear();
            self.end = offset;
        }
    }

    /// Protects everything now held from what comes later.
    pub fn pin(&mut self) {
        if !self.tail.is_empty() {
            self.pinned.push_back((self.tail_start(), std::mem::take(&mut self.tail)));
        }
    }

    /// Returns up to `limit` adjacent bytes and their offset, which is the first at or after `from` that is held.
    pub fn read(&self, from: u64, limit: usize) -> Option<(u64, &[u8])> {
        let pinned = self.pinned.iter().map(|(offset, bytes)| (*offset, bytes));
        pinned.chain([(self.tail_start(), &self.tail)]).find_map(|(offset, bytes)| {
            let skip = from.saturating_sub(offset) as usize;
            let (front, back) = bytes.as_slices();
            let rest = if skip < front.len() { &front[skip..] } else { back.get(skip - front.len()..)? };
            (!rest.is_empty()).then(|| (from.max(offset), &rest[..rest.len().min(limit)]))
        })
    }

    /// Forgets the bytes before `offset`.
    pub fn release(&mut self, offset: u64) {
        self.pinned.retain(|(start, bytes)| start + bytes.len() as u64 > offset);
        let count = offset.min(self.end).saturating_sub(self.tail_start());
        self.tail.drain(..count as usize);
    }

    /// Copies the newest bytes, without the pinned ones.
    pub fn tail(&self) -> Vec<u8> {
        self.tail.iter().copied().collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_head_and_the_tail_read_back_however_the_stream_was_cut(
            chunks in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..12), 0..12),
            limit in 1..9usize,
        ) {
            let mut backlog = Backlog::new(8, 16);
            for chunk in &chunks {
                backlog.push(chunk);
            }
            let stream = chunks.concat();
            let kept = |&(offset, _): &(usize, u8)| offset < 8 || offset + 16 >= stream.len();
            let expected: Vec<_> = stream.iter().copied().enumerate().filter(kept).collect();

            let mut read = Vec::new();
            let mut cursor = 0;
            while let Some((offset, bytes)) = backlog.read(cursor, limit) {
                read.extend((offset as usize..).zip(bytes.iter().copied()));
                cursor = offset + bytes.len() as u64;
            }
            prop_assert_eq!(read, expected);
        }
    }

    #[test]
    fn pinned_bytes_outlast_a_flood() {
        let mut backlog = Backlog::new(0, 4);
        backlog.push(b"done");
        backlog.pin();
        backlog.push(b"noise noise");
        assert_eq!(backlog.read(0, 9), Some((0, &b"done"[..])));
        assert_eq!(backlog.tail(), b"oise");
    }
}
