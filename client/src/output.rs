//! Writing to stdout and stderr. Everything written here is escaped, and a closed pipe is no panic.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::OnceLock;

use clap::builder::styling::{AnsiColor, Style};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::error::{Error, Exit, Result};
use crate::text;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// Escapes `words`, and styles them if `stream` is a terminal whose user wants colour.
pub fn paint(stream: &impl IsTerminal, style: Style, words: &str) -> String {
    let words = text::safe(words);
    if style != PLAIN && has_colour(stream) { format!("{style}{words}{style:#}") } else { words.into_owned() }
}

pub fn has_colour(stream: &impl IsTerminal) -> bool {
    is_capable(stream) && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Whether `stream` is a terminal that understands escape sequences.
pub fn is_capable(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Writes to stdout as it is. A reader that has left ends the command quietly, as `| head` expects.
pub fn raw(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Error::silent(Exit::OK),
        _ => Error::new(format!("cannot write to stdout: {error}")),
    })
}

/// Writes to stderr as it is. Progress that nobody reads is no reason to fail.
pub fn raw_stderr(words: &str) {
    let _ = io::stderr().write_all(words.as_bytes());
}

/// Prints a result on stdout.
pub fn line(words: impl Display) -> Result<()> {
    raw(format!("{}\n", text::safe(&words.to_string())))
}

/// Prints a remark on stderr.
pub fn note(words: impl Display) {
    raw_stderr(&format!("{}\n", text::safe(&words.to_string())));
}

pub fn styled_note(style: Style, words: &str) {
    raw_stderr(&format!("{}\n", paint(&io::stderr(), style, words)));
}

/// Prints one line of JSON.
pub fn json(value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string(value).expect("the API's messages are JSON");
    raw(format!("{}\n", text::safe_json(&json)))
}

pub fn report(error: &Error) {
    complain("error:", BAD, error);
}

pub fn warn(warning: &Error) {
    complain("warning:", NOTABLE, warning);
}

/// Tells of an end that is no error, such as a need for approval, and of the next step.
pub fn explain(end: &Error) {
    styled_note(NOTABLE, &end.message);
    end.hint.iter().for_each(hint);
}

fn complain(label: &str, style: Style, error: &Error) {
    if !error.message.is_empty() {
        raw_stderr(&format!("{} {}\n", paint(&io::stderr(), style.bold(), label), text::safe(&error.message)));
        error.hint.iter().for_each(hint);
    }
}

/// How a hint must begin a command for it to reach the same daemon as this one.
static PROGRAM_IN_HINTS: OnceLock<String> = OnceLock::new();

pub fn name_state_dir_in_hints(directory: &Path) {
    if let Ok(directory) = shlex::try_quote(&directory.to_string_lossy()) {
        PROGRAM_IN_HINTS.get_or_init(|| format!("`grinta --state-dir {directory} "));
    }
}

pub fn hint(words: impl Display) {
    let words = words.to_string().replace("`grinta ", PROGRAM_IN_HINTS.get().map_or("`grinta ", String::as_str));
    raw_stderr(&format!("{} {}\n", paint(&io::stderr(), BOLD, "hint:"), text::safe(&words)));
}

/// The columns of the terminal, if `stream` is one that knows its size.
pub fn width(stream: &impl IsTerminal) -> Option<usize> {
    let size = stream.is_terminal().then(crossterm::terminal::window_size)?.ok()?;
    (size.columns > 0).then_some(size.columns.into())
}

/// Aligned columns. On a terminal the last one is cut to fit, if it has headings.
pub struct Table<const COLUMNS: usize> {
    rows: Vec<(Style, [String; COLUMNS])>,
    clip: bool,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    /// The last column is never cut to less than this, however narrow the terminal.
    const LAST_COLUMN_CELLS: usize = 16;

    pub fn new(headings: [&str; COLUMNS]) -> Self {
        Self { rows: vec![(BOLD, headings.map(str::to_owned))], clip: true }
    }

    pub fn without_headings() -> Self {
        Self { rows: Vec::new(), clip: false }
    }

    pub fn row(&mut self, cells: [&str; COLUMNS]) {
        self.styled_row(PLAIN, cells);
    }

    pub fn styled_row(&mut self, style: Style, cells: [&str; COLUMNS]) {
        self.rows.push((style, cells.map(text::one_line)));
    }

    pub fn print(&self) -> Result<()> {
        let stdout = io::stdout();
        let room = width(&stdout).filter(|_| self.clip);
        let widths: [usize; COLUMNS] =
            std::array::from_fn(|column| self.rows.iter().map(|(_, cells)| cells[column].width()).max().unwrap_or(0));
        let mut page = String::new();
        for (style, cells) in &self.rows {
            let (last, cells) = cells.split_last().expect("a table has columns");
            let mut line = String::new();
            for (cell, width) in cells.iter().zip(widths).filter(|(_, width)| *width > 0) {
                line.push_str(cell);
                line.extend(std::iter::repeat_n(' ', width - cell.width() + 2));
            }
            let room = room.map_or(usize::MAX, |room| room.saturating_sub(line.width()).max(Self::LAST_COLUMN_CELLS));
            line.push_str(&text::clip(last, room));
            page.push_str(&paint(&stdout, *style, line.trim_end()));
            page.push('\n');
        }
        raw(page)
    }
}
