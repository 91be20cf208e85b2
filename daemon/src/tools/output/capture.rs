//! A process's output as text for the model: masked, then decoded, then bounded.

use grinta_policy::text::{prefix, suffix};
use grinta_policy::{MaskStream, Masker};
use regex::Regex;
use runner_core::{Event, Lineage};

use super::screen::Screen;
use super::spill::{Offer, Spill};

/// The model gets this much of the start of a long output.
const HEAD_BYTES: usize = 10 << 10;
/// The model gets this much of the end of a long output, and a count of what is between.
const TAIL_BYTES: usize = 20 << 10;

/// Collects one stream of output, in bounded memory and without blocking.
pub struct Capture {
    mask: MaskStream,
    /// The start of a character whose end has not come yet.
    partial: Vec<u8>,
    /// How many bytes were lost just before the next ones, if any were.
    gap: Option<u64>,
    /// The latest lines, which the program may still draw over. This is `None` for text that is taken as it is.
    screen: Option<Screen>,
    kept: Kept,
    spill: Option<Spill>,
    /// The pattern that is being waited for, until it has been seen.
    awaited: Option<Regex>,
}

/// The start and the end of some output.
#[derive(Default)]
struct Kept {
    head: String,
    /// How many bytes between the two are left out.
    dropped: u64,
    tail: String,
}

/// The output of some stretch of time, taken from a [`Capture`].
pub struct Taken {
    kept: Kept,
    offer: Option<Offer>,
}

impl Capture {
    /// Makes a capture of text that is to be kept as it is.
    pub fn of_text(masker: &Masker) -> Self {
        Self {
            mask: masker.stream(),
            partial: Vec::new(),
            gap: None,
            screen: None,
            kept: Kept::default(),
            spill: None,
            awaited: None,
        }
    }

    /// Makes a capture that keeps what a terminal would be left showing.
    pub fn of_command(masker: &Masker) -> Self {
        Self { screen: Some(Screen::new(masker.clone())), ..Self::of_text(masker) }
    }

    /// Stores the whole output too, should any of it be dropped.
    pub fn spilling(self, spill: Spill) -> Self {
        Self { spill: Some(spill), ..self }
    }

    /// Takes the next bytes, and returns the masked text that they add.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        let bytes = self.bridge(bytes);
        self.partial.append(&mut self.mask.push(bytes));

        let unfinished = self.partial.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let whole: Vec<_> = self.partial.drain(..self.partial.len() - unfinished).collect();
        self.show(&whole)
    }

    /// Notes that this many bytes were lost before they got here.
    pub fn skip(&mut self, bytes: u64) {
        *self.gap.get_or_insert(0) += bytes;
    }

    /// Takes the rest of the output of a `tree` whose processes are all gone, and finishes.
    pub async fn read_to_end(&mut self, tree: &mut Lineage) {
        loop {
            match tree.next().await {
                Some(Event::Output(bytes)) => {
                    self.push(&bytes);
                }
                Some(Event::Dropped(bytes)) => self.skip(bytes),
                Some(Event::Exited(_)) => {}
                Some(Event::Empty(_) | Event::KeeperLost) | None => return self.finish(),
            }
        }
    }

    /// Gives up whatever is held back, since the stream has ended.
    pub fn finish(&mut self) {
        self.bridge(&[]);
        let mut rest = std::mem::take(&mut self.partial);
        rest.append(&mut self.mask.finish());
        self.show(&rest);
        self.clear_screen();
    }

    /// Returns what has been kept since the last call.
    pub fn take(&mut self) -> Taken {
        self.clear_screen();
        let kept = std::mem::take(&mut self.kept);
        let offer = self.spill.as_ref().filter(|_| kept.dropped > 0).and_then(Spill::offer);
        Taken { kept, offer }
    }

    /// Looks for `pattern` in the output that has not been taken, and then in all that comes.
    pub fn await_pattern(&mut self, pattern: Option<Regex>) {
        let Kept { head, tail, .. } = &self.kept;
        let on_screen = self.screen.as_ref().map(Screen::text).unwrap_or_default();
        self.awaited = pattern.filter(|pattern| !pattern.is_match(&format!("{head}{tail}{on_screen}")));
    }

    /// Whether the pattern given to [`Self::await_pattern`] has yet to be seen.
    pub fn is_awaiting(&self) -> bool {
        self.awaited.is_some()
    }

    /// Counts a gap, along with the halves of any secret that it cut, and returns what is left of `next`.
    fn bridge<'a>(&mut self, next: &'a [u8]) -> &'a [u8] {
        let Some(lost) = self.gap.take() else { return next };
        let (cut, rest) = self.mask.bridge(next);
        let bytes = lost + cut as u64;
        self.finish();

        if let Some(spill) = &mut self.spill {
            spill.open([&self.kept.head, &self.kept.tail]);
            spill.write(&format!("\n[… {bytes} bytes dropped …]\n"));
        }
        self.kept.dropped += bytes + self.kept.tail.len() as u64;
        self.kept.tail.clear();
        rest
    }

    /// Decodes masked bytes and passes them on, through the screen if there is one.
    fn show(&mut self, bytes: &[u8]) -> String {
        // Some model servers refuse a NUL.
        let text = String::from_utf8_lossy(bytes).replace('\0', "\u{2400}");
        let Some(screen) = &mut self.screen else {
            self.keep(&text);
            return text;
        };

        screen.draw(&text);
        self.awaited.take_if(|pattern| pattern.is_match(&screen.text()));
        let settled = screen.scroll();
        self.keep(&settled);
        text
    }

    fn clear_screen(&mut self) {
        if let Some(text) = self.screen.as_mut().map(Screen::clear) {
            self.keep(&text);
        }
    }

    /// Adds text that can no longer change to the head or the tail.
    fn keep(&mut self, text: &str) {
        let Kept { head, dropped, tail } = &mut self.kept;
        let room = if *dropped == 0 && tail.is_empty() { HEAD_BYTES - head.len() } else { 0 };
        let for_head = prefix(text, room);
        head.push_str(for_head);
        tail.push_str(&text[for_head.len()..]);

        let excess = tail.len() - suffix(tail, TAIL_BYTES).len();
        if let Some(spill) = &mut self.spill {
            spill.write(text);
            if excess > 0 {
                spill.open([head, tail]);
            }
        }
        tail.drain(..excess);
        *dropped += excess as u64;
    }
}

impl Taken {
    /// Returns the output. If some is left out, this waits until the whole is on disk, and says where.
    pub async fn text(self) -> String {
        let offer = match self.offer {
            Some(offer) => offer.once_stored().await,
            None => None,
        };
        self.kept.join(&offer.unwrap_or_default())
    }

    /// Returns the output, and says nothing of where the whole may be stored.
    pub fn text_alone(self) -> String {
        self.kept.join("")
    }
}

impl Kept {
    fn join(self, offer: &str) -> String {
        let Self { head, dropped, tail } = self;
        if dropped == 0 { head + &tail } else { format!("{head}\n[… {dropped} bytes dropped …]\n{offer}{tail}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "fake-7d1c09e2b4f6";

    fn captured(bytes: &[u8], chunk: usize) -> String {
        let mut capture = Capture::of_command(&Masker::new([grinta_policy::Secret::new("KEY", SECRET)]));
        for chunk in bytes.chunks(chunk) {
            capture.push(chunk);
        }
        capture.finish();
        capture.take().text_alone()
    }

    #[track_caller]
    fn check(written: &str, shown: &str) {
        for chunk in [1, 3, written.len()] {
            assert_eq!(captured(written.as_bytes(), chunk), shown, "in chunks of {chunk}");
        }
    }

    #[test]
    fn what_is_kept_is_what_a_terminal_would_show() {
        check("10%\r20%\r100%\ndone\r\n", "100%\ndone\n");
        check("downloading\r           \rok\n", "ok\n");
        check("語語語\rab\n", "ab語\n");
        check("long frame\r\x1b[Kshort\n", "short\n");
        check("long frame\x1b[2K\x1b[1Gshort\n", "short\n");
        check("wait |\x08/\x08-\x08.\n", "wait .\n");
        check("\x1b[1;31merror\x1b[0m:\t\x1b]8;;file:///a\x1b\\a\x1b]8;;\x07\n", "error:\ta\n");
        check("top\na 1\nb 1\n\x1b[2Aa 2\nb 2\n\x1b[2F\x1b[Jwarning\na 3\nb 3\n", "top\nwarning\na 3\nb 3\n");
        check("kept\n\x1b[2J\x1b[Hnext\n", "kept\nnext\n");
    }

    #[test]
    fn a_sequence_that_never_ends_hides_no_more_than_its_line() {
        check("a\x1b]0;title\nb\x1bPjunk\nresult\n", "a\nb\nresult\n");
    }

    #[test]
    fn a_secret_that_only_the_screen_puts_together_is_masked() {
        let (start, end) = SECRET.split_at(3);
        check(&format!("\x1b[31m{start}\x1b[m{end}\n"), "[masked:KEY]\n");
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
