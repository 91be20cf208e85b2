//! Keeps of a command's output what a terminal would be left showing: the last frame of a progress bar, and no colours.
//!
//! A real emulator has a width, and would break long lines and turn tabs into spaces. This has none, so output with no
//! carriage return, backspace or escape passes through unchanged.

use std::borrow::Cow;

use grinta_policy::Masker;
use grinta_policy::text::suffix;
use vte::{Params, Parser, Perform};

/// A program can still draw over about this much of its latest output.
const EDITABLE_BYTES: usize = 16 << 10;
/// The cursor is not moved further to the right than this beyond the end of a line.
const MAX_PADDING: usize = 200;

const ESCAPE: char = '\x1b';
const BACKSPACE: char = '\x08';

/// The latest lines of one command's output.
pub(super) struct Screen {
    page: Page,
    parser: Parser,
    /// Whether the present line has an escape in it, so that the parser may be within a sequence.
    line_has_escape: bool,
    /// Whether the text may differ from what was written. Pieces of a secret may then have come together.
    is_redrawn: bool,
    masker: Masker,
}

/// Lines of text with a cursor in them.
#[derive(Default)]
struct Page {
    text: String,
    /// The offset in `text` at which the next character is drawn.
    cursor: usize,
}

impl Screen {
    pub fn new(masker: Masker) -> Self {
        Self { page: Page::default(), parser: Parser::new(), line_has_escape: false, is_redrawn: false, masker }
    }

    pub fn draw(&mut self, text: &str) {
        if self.is_plain(text) {
            return self.page.append(text);
        }
        for piece in text.split_inclusive('\n') {
            if self.is_plain(piece) {
                self.page.append(piece);
            } else {
                self.interpret(piece);
            }
        }
    }

    /// Returns the text that is on the screen.
    pub fn text(&self) -> Cow<'_, str> {
        self.masked(&self.page.text)
    }

    /// Takes off the screen the lines that are too far up to be drawn over.
    pub fn scroll(&mut self) -> String {
        let text = &self.page.text;
        if text.len() <= 2 * EDITABLE_BYTES {
            return String::new();
        }
        let latest = text.len() - suffix(text, EDITABLE_BYTES).len();
        self.take_up_to(text[..latest].rfind('\n').map_or(latest, |line_feed| line_feed + 1))
    }

    /// Takes all the text off the screen.
    pub fn clear(&mut self) -> String {
        self.take_up_to(self.page.text.len())
    }

    fn take_up_to(&mut self, end: usize) -> String {
        let taken = self.masked(&self.page.text[..end]).into_owned();
        self.page.text.drain(..end);
        self.page.cursor = self.page.cursor.saturating_sub(end);
        taken
    }

    fn masked<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.is_redrawn { self.masker.mask(text) } else { text.into() }
    }

    /// Whether drawing `text` is the same as adding it to the end.
    fn is_plain(&self, text: &str) -> bool {
        let has_control = [ESCAPE, '\r', BACKSPACE].into_iter().any(|control| text.contains(control));
        !has_control && !self.line_has_escape && self.page.cursor == self.page.text.len()
    }

    /// Draws a line, or part of one, character by character.
    fn interpret(&mut self, piece: &str) {
        let line = piece.strip_suffix('\n');
        self.is_redrawn = true;
        self.line_has_escape |= piece.contains(ESCAPE);
        self.parser.advance(&mut self.page, line.unwrap_or(piece).as_bytes());

        if line.is_some() {
            // Binary output can open a sequence that nothing closes, which must not hide all that follows.
            self.parser = Parser::new();
            self.line_has_escape = false;
            self.page.line_feed();
        }
    }
}

impl Page {
    fn append(&mut self, text: &str) {
        self.text.push_str(text);
        self.cursor = self.text.len();
    }

    fn line_start(&self) -> usize {
        self.text[..self.cursor].rfind('\n').map_or(0, |line_feed| line_feed + 1)
    }

    fn line_end(&self) -> usize {
        self.text[self.cursor..].find('\n').map_or(self.text.len(), |length| self.cursor + length)
    }

    fn column(&self) -> usize {
        self.text[self.line_start()..self.cursor].chars().count()
    }

    fn line_feed(&mut self) {
        // Spaces after the cursor are what is left of rubbing out a longer frame.
        if self.cursor > self.line_start() && self.text[self.cursor..self.line_end()].trim_matches(' ').is_empty() {
            self.text.drain(self.cursor..self.line_end());
        }
        if self.line_end() == self.text.len() {
            self.text.push('\n');
        }
        self.cursor = self.line_end() + 1;
    }

    /// Moves to the start of the line that is `lines` above, or of the first one.
    fn move_up(&mut self, lines: usize) {
        self.cursor = self.text[..self.cursor].rmatch_indices('\n').nth(lines).map_or(0, |(at, _)| at + 1);
    }

    /// Moves to the start of the line that is `lines` below, or of the last one.
    fn move_down(&mut self, lines: usize) {
        let passed = self.text[self.cursor..].match_indices('\n').take(lines).last();
        self.cursor = passed.map_or(self.line_start(), |(at, _)| self.cursor + at + 1);
    }

    fn move_to_column(&mut self, column: usize) {
        let start = self.line_start();
        let line = &self.text[start..self.line_end()];
        if let Some((offset, _)) = line.char_indices().nth(column) {
            self.cursor = start + offset;
            return;
        }
        let padding = " ".repeat((column - line.chars().count()).min(MAX_PADDING));
        self.cursor = self.line_end();
        self.text.insert_str(self.cursor, &padding);
        self.cursor += padding.len();
    }
}

impl Perform for Page {
    fn print(&mut self, character: char) {
        let covered = self.text[self.cursor..].chars().next().filter(|&old| old != '\n').map_or(0, char::len_utf8);
        self.text.replace_range(self.cursor..self.cursor + covered, character.encode_utf8(&mut [0; 4]));
        self.cursor += character.len_utf8();
    }

    fn execute(&mut self, byte: u8) {
        match char::from(byte) {
            '\r' => self.cursor = self.line_start(),
            BACKSPACE => self.move_to_column(self.column().saturating_sub(1)),
            other => self.print(other),
        }
    }

    /// Follows the ECMA-48 sequences that move the cursor or erase, but for those that would clear the whole screen.
    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _: bool, action: char) {
        let number = params.iter().flatten().next().map_or(0, |&number| usize::from(number));
        let count = number.max(1);
        match (action, number) {
            _ if !intermediates.is_empty() => {}
            ('A' | 'F', _) => self.move_up(count),
            ('B' | 'E', _) => self.move_down(count),
            ('C', _) => self.move_to_column(self.column() + count),
            ('D', _) => self.move_to_column(self.column().saturating_sub(count)),
            ('G', _) => self.move_to_column(count - 1),
            ('J', 0) => self.text.truncate(self.cursor),
            ('K', 0) => self.text.replace_range(self.cursor..self.line_end(), ""),
            ('K', _) => {
                let end = if number == 1 { self.cursor } else { self.line_end() };
                self.cursor = self.line_start();
                self.text.replace_range(self.cursor..end, "");
            }
            _ => {}
        }
    }
}
