//! Turns a program's output into the text that a person would see, and answers its questions about the terminal.

use std::num::NonZeroU16;

use grinta_policy::Masker;
use vt100::capture::{BasicFormattedCaptureState, RowContents, basic_formatted_to_plain};
use vt100::{Callbacks, Parser, Screen};

use super::gaps::GAP;
use crate::Size;
use crate::text::{self, Backlog};

/// Unread output past this loses its oldest part, which is counted.
const HISTORY_BYTES: usize = 256 << 10;
/// This much is kept after it is read, so that a private key whose first lines came earlier is still recognised.
const CONTEXT_BYTES: usize = 16 << 10;
/// A read gives the end of anything longer.
const READ_BYTES: usize = 20_000;
/// What `clear` writes under `xterm-256color`, and under `vt100` or BusyBox.
const CLEARS: [&[u8]; 2] = [b"\x1b[2J", b"\x1b[H\x1b[J"];

pub(super) struct Emulator {
    parser: Parser<Offscreen>,
    /// The transcript as it stood at the last read.
    seen: String,
}

/// What leaves the screen: rows at the top, and answers to queries.
#[derive(Default)]
struct Offscreen {
    history: Backlog<HISTORY_BYTES>,
    answers: String,
}

impl Emulator {
    pub fn new(size: Size) -> Self {
        let (rows, columns) = nonzero(size);
        Self { parser: Parser::new_with_callbacks(rows, columns, 0, Offscreen::default()), seen: String::new() }
    }

    /// Draws `output`, and returns what the terminal says in reply to the queries in it.
    pub fn feed(&mut self, output: &[u8]) -> String {
        for piece in output.split_inclusive(|&byte| byte == b'J' || byte == GAP) {
            self.parser.process(piece);
            if piece.ends_with(&[GAP]) {
                self.erase_line();
            }
            if CLEARS.iter().any(|clear| piece.ends_with(clear)) && !self.screen().alternate_screen() {
                // What is drawn next is new, even if it is the same text in the same place.
                let scrolled = self.parser.callbacks_mut().history.size();
                self.seen.truncate(self.seen.floor_char_boundary(scrolled));
            }
        }
        std::mem::take(&mut self.parser.callbacks_mut().answers)
    }

    /// Erases the cursor's line, with the rows from which it wrapped, even those that have scrolled off.
    fn erase_line(&mut self) {
        let row = self.screen().cursor_position().0;
        let above = (0..row).rev().take_while(|&row| self.screen().row_wrapped(row)).count();
        self.parser.process(format!("\r\x1b[2K{}", "\x1b[A\x1b[2K".repeat(above)).as_bytes());
        if above == usize::from(row) && !self.screen().alternate_screen() {
            self.parser.callbacks_mut().history.drop_unfinished_line();
        }
    }

    pub fn resize(&mut self, size: Size) {
        let (rows, columns) = nonzero(size);
        self.parser.set_size(rows, columns);
    }

    pub fn screen(&self) -> &Screen {
        self.parser.screen()
    }

    /// The rows, with those that wrapped joined again, so that no secret hides from the masker in two halves.
    pub fn visible(&self) -> String {
        let screen = self.screen();
        let (cursor_row, cursor_column) = screen.cursor_position();
        let mut visible = String::new();
        for (index, row) in (0..).zip(screen.rows(0, screen.size().1.get())) {
            if screen.row_wrapped(index) {
                visible += &row;
                continue;
            }
            visible += row.trim_end();
            if index == cursor_row {
                // The space after a prompt is part of what a pattern looks for.
                let is_blank = |column| screen.cell(index, column).is_some_and(is_blank);
                visible.extend((0..cursor_column).rev().take_while(|&column| is_blank(column)).map(|_| ' '));
            }
            visible.push('\n');
        }
        visible.truncate(visible.trim_end_matches('\n').len());
        visible
    }

    /// Returns the lines that have scrolled off, followed by the screen.
    fn transcript(&mut self) -> String {
        self.parser.callbacks_mut().history.text() + &self.visible()
    }

    /// Everything after the last character that is as it was at the last read.
    pub fn unread(&mut self) -> String {
        let mut transcript = self.transcript();
        transcript.split_off(common_prefix(&self.seen, &transcript))
    }

    /// The lines that are new or changed since the last read.
    pub fn read_lines(&mut self, masker: &Masker) -> String {
        let transcript = self.transcript();
        let now = masker.mask(&transcript);
        let before = masker.mask(&self.seen);
        let same = common_prefix(&before, &now);
        let start = match now[same..].chars().next() {
            None if same == before.len() => same,
            Some('\n') if same == before.len() => same + 1,
            _ => now[..same].rfind('\n').map_or(0, |end| end + 1),
        };
        let dropped = self.parser.callbacks_mut().history.take_dropped();
        let lines = text::noted_tail(&now[start..], READ_BYTES, dropped.saturating_sub(self.seen.len()));
        self.note_read();
        lines
    }

    /// Returns the screen, masked with the lines above it in view, since a secret may begin there.
    pub fn read_screen(&mut self, masker: &Masker) -> String {
        let history = self.parser.callbacks_mut().history.text();
        let above = text::last_lines(&history, CONTEXT_BYTES);
        let whole = above.to_owned() + &self.visible();
        let masked = masker.mask(&whole);
        let start = common_prefix(&masker.mask(above), &masked);
        text::noted_tail(&masked[start..], READ_BYTES, 0)
    }

    pub fn note_read(&mut self) {
        let history = &mut self.parser.callbacks_mut().history;
        history.keep(CONTEXT_BYTES);
        history.take_dropped();
        self.seen = self.transcript();
    }
}

impl Callbacks for Offscreen {
    fn on_scroll(&mut self, row: RowContents<'_>, alternate_screen: bool) {
        if alternate_screen {
            return;
        }
        let mut formatted = String::new();
        let mut state = BasicFormattedCaptureState::new();
        // Only the separator that goes before a next row tells whether this one wrapped.
        let mut next = String::new();
        let _ = row.write_formatted_basic(&mut formatted, &mut state);
        let _ = row.write_formatted_basic(&mut next, &mut state);
        let plain: String = basic_formatted_to_plain(&formatted).collect();
        if next.starts_with('\n') {
            self.history.push(plain.trim_end());
            self.history.push("\n");
        } else {
            self.history.push(&plain);
        }
    }

    /// Answers a query about the terminal, as xterm's "Control Sequences" has it.
    fn unhandled_csi(&mut self, screen: &mut Screen, first: Option<u8>, second: Option<u8>, all: &[&[u16]], c: char) {
        let parameter = all.first().and_then(|parts| parts.first()).copied().unwrap_or(0);
        let (rows, columns) = screen.size();
        let (row, column) = screen.cursor_position();
        // Answers count from 1, and a cursor that waits to wrap is still on the last column.
        let row = row + 1;
        let column = (column + 1).min(columns.get());
        self.answers += &match (first, second, parameter, c) {
            (None, None, 5, 'n') => "\x1b[0n".to_owned(),
            (None, None, 6, 'n') => format!("\x1b[{row};{column}R"),
            (Some(b'?'), None, 6, 'n') => format!("\x1b[?{row};{column}R"),
            (None, None, 0, 'c') => "\x1b[?1;2c".to_owned(),
            (Some(b'>'), None, 0, 'c') => "\x1b[>0;0;0c".to_owned(),
            (None, None, 18, 't') => format!("\x1b[8;{rows};{columns}t"),
            (Some(b'?'), Some(b'$'), mode, 'p') => format!("\x1b[?{mode};0$y"),
            _ => return,
        };
    }

    fn unhandled_osc(&mut self, _: &mut Screen, parameters: &[&[u8]]) {
        self.answers += match parameters {
            [b"10", b"?"] => "\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
            [b"11", b"?"] => "\x1b]11;rgb:0000/0000/0000\x1b\\",
            _ => "",
        };
    }
}

fn is_blank(cell: &vt100::Cell) -> bool {
    cell.contents().trim().is_empty() && !cell.is_wide_continuation()
}

fn nonzero(size: Size) -> (NonZeroU16, NonZeroU16) {
    let nonzero = |cells| NonZeroU16::new(cells).unwrap_or(NonZeroU16::MIN);
    (nonzero(size.rows), nonzero(size.columns))
}

fn common_prefix(a: &str, b: &str) -> usize {
    b.floor_char_boundary(a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count())
}
