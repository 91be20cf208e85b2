//! Masking of output that arrives in chunks.

use super::{Cursor, Masker, context::LOOKBEHIND_BYTES, replace};

/// Masks one stream. It holds back only a tail that may yet turn out to be a secret.
///
/// It never cuts inside a character that arrived whole, so chunks of UTF-8 come out as UTF-8.
pub struct MaskStream {
    masker: Masker,
    /// Some context that is already written, then what is held back.
    buffer: Vec<u8>,
    cursor: Cursor,
    written: usize,
}

impl MaskStream {
    pub(super) fn new(masker: Masker) -> Self {
        Self { masker, buffer: Vec::new(), cursor: Cursor::default(), written: 0 }
    }

    /// Takes the next chunk and returns what is now safe to show.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        self.buffer.extend_from_slice(chunk);
        let output = self.advance(false);
        let spent = self.cursor.next.saturating_sub(LOOKBEHIND_BYTES);
        self.buffer.drain(..spent);
        self.cursor.next -= spent;
        self.cursor.covered = self.cursor.covered.saturating_sub(spent);
        self.written -= spent;
        output
    }

    /// [`Self::push`] for a stream that is text throughout.
    pub fn push_str(&mut self, chunk: &str) -> String {
        String::from_utf8_lossy(&self.push(chunk.as_bytes())).into_owned()
    }

    /// Gives up the start of the held tail, for a terminal that has gone quiet: a typed `s` must be echoed although
    /// a key may begin with it. Should a secret follow, only its public prefix or first four bytes were shown.
    pub fn release(&mut self) -> Vec<u8> {
        let end = (self.cursor.next + self.cursor.harmless).clamp(self.written, self.buffer.len());
        let shown = self.buffer[self.written..end].iter().take_while(|byte| byte.is_ascii());
        let output: Vec<u8> = shown.copied().collect();
        self.written += output.len();
        output
    }

    /// Whether anything is held back.
    pub fn is_holding(&self) -> bool {
        self.written < self.buffer.len()
    }

    /// Ends the stream and returns the rest. The next `push` starts a new one.
    pub fn finish(&mut self) -> Vec<u8> {
        let output = self.advance(true);
        *self = Self::new(self.masker.clone());
        output
    }

    /// [`Self::finish`] for a stream that is text throughout.
    pub fn finish_str(&mut self) -> String {
        String::from_utf8_lossy(&self.finish()).into_owned()
    }

    fn advance(&mut self, complete: bool) -> Vec<u8> {
        let spans = self.masker.scan(&self.buffer, &mut self.cursor, complete);
        let mut output = Vec::with_capacity(self.buffer.len() - self.written);
        let from = replace(&self.buffer, self.written, &spans, &mut output);
        self.written = from.max(self.cursor.next);
        output.extend_from_slice(&self.buffer[from..self.written]);
        output
    }
}
