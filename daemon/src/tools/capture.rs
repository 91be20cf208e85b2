//! A process's output as text for the model: masked, then decoded, then bounded.

use grinta_policy::{MaskStream, Masker};

use super::spill::Spill;

/// The model gets this much of the start and of the end, and a count of what is between.
const HEAD_BYTES: usize = 10 << 10;
const TAIL_BYTES: usize = 20 << 10;

pub struct Capture {
    mask: MaskStream,
    /// The start of a character whose end has not come yet.
    partial: Vec<u8>,
    head: String,
    dropped: u64,
    tail: String,
    spill: Option<Spill>,
    /// Bytes were lost just before the next ones.
    gap: Option<u64>,
}

impl Capture {
    pub fn new(masker: &Masker) -> Self {
        Self {
            mask: masker.stream(),
            partial: Vec::new(),
            head: String::new(),
            dropped: 0,
            tail: String::new(),
            spill: None,
            gap: None,
        }
    }

    /// Stores the whole output too, should any of it be dropped.
    pub fn spilling(self, spill: Spill) -> Self {
        Self { spill: Some(spill), ..self }
    }

    /// Gives the text that this adds.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        let bytes = self.bridge(bytes);
        self.partial.append(&mut self.mask.push(bytes));
        let unfinished = self.partial.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let whole: Vec<_> = self.partial.drain(..self.partial.len() - unfinished).collect();
        self.keep(&whole)
    }

    /// Bytes were lost before they got here.
    pub fn skip(&mut self, bytes: u64) {
        *self.gap.get_or_insert(0) += bytes;
    }

    /// Counts a gap, along with the halves of any secret that it cut, and gives what is left of `next`.
    fn bridge<'a>(&mut self, next: &'a [u8]) -> &'a [u8] {
        let Some(lost) = self.gap.take() else { return next };
        let (cut, rest) = self.mask.bridge(next);
        let bytes = lost + cut as u64;
        self.finish();
        if let Some(spill) = &mut self.spill {
            spill.open([&self.head, &self.tail]);
            spill.write(&format!("\n[… {bytes} bytes dropped …]\n"));
        }
        self.dropped += bytes + std::mem::take(&mut self.tail).len() as u64;
        rest
    }

    /// The stream has ended, so nothing is held back any longer.
    pub fn finish(&mut self) {
        self.bridge(&[]);
        let mut rest = std::mem::take(&mut self.partial);
        rest.append(&mut self.mask.finish());
        self.keep(&rest);
    }

    fn keep(&mut self, bytes: &[u8]) -> String {
        // Some model servers refuse a NUL.
        let text = String::from_utf8_lossy(bytes).replace('\0', "\u{2400}");
        let room = if self.dropped == 0 && self.tail.is_empty() { HEAD_BYTES - self.head.len() } else { 0 };
        let (head, tail) = text.split_at(text.floor_char_boundary(room));
        self.head.push_str(head);
        self.tail.push_str(tail);
        let excess = self.tail.ceil_char_boundary(self.tail.len().saturating_sub(TAIL_BYTES));
        if let Some(spill) = &mut self.spill {
            spill.write(&text);
            if excess > 0 {
                spill.open([&self.head, &self.tail]);
            }
        }
        self.tail.drain(..excess);
        self.dropped += excess as u64;
        text
    }

    /// What has been kept since the last call.
    pub fn take(&mut self) -> String {
        let (head, tail) = (std::mem::take(&mut self.head), std::mem::take(&mut self.tail));
        match std::mem::take(&mut self.dropped) {
            0 => head + &tail,
            dropped => {
                let offer = self.spill.as_ref().and_then(Spill::offer).unwrap_or_default();
                format!("{head}\n[… {dropped} bytes dropped …]\n{offer}{tail}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn captured(bytes: &[u8], chunk: usize) -> String {
        let mut capture = Capture::new(&Masker::default());
        bytes.chunks(chunk).for_each(|chunk| drop(capture.push(chunk)));
        capture.finish();
        capture.take()
    }

    #[test]
    fn where_the_reads_fall_changes_nothing() {
        let bytes = ["語😀".as_bytes(), b"\xff\0", "é".as_bytes(), b"\xf0\x9f"].concat();
        for chunk in 1..=bytes.len() {
            assert_eq!(captured(&bytes, chunk), "語😀\u{fffd}\u{2400}é\u{fffd}");
        }
    }

    #[test]
    fn the_cuts_fall_between_characters_and_count_every_byte() {
        for padding in 0..4 {
            let text = "x".repeat(padding) + &"😀".repeat(20_000);
            let kept = captured(text.as_bytes(), 4093);
            let (head, rest) = kept.split_once("\n[… ").unwrap();
            let (dropped, tail) = rest.split_once(" bytes dropped …]\n").unwrap();
            assert!(text.starts_with(head) && text.ends_with(tail));
            assert_eq!(head.len() + dropped.parse::<usize>().unwrap() + tail.len(), text.len());
            assert!(head.len() + tail.len() <= HEAD_BYTES + TAIL_BYTES);
        }
    }
}
