//! What each pane looks like. A view turns state into rows, and keeps in the state only what it
//! measured: the sizes that keys move by, and layouts worth reusing.

mod activity;
mod approval;
pub mod block;
mod call;
mod composer;
mod conversation;
mod help;
mod list;
mod pager;
mod recovery;
mod report;
mod rewind;
mod setup;
mod status;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::state::{App, Note, Pane};
use super::text::{Row, beside, clip, faint, hang, marked, span, theme};

#[derive(Clone, Copy)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

/// Rows, and perhaps the cursor among them.
#[derive(Default)]
pub struct Panel {
    rows: Vec<Row>,
    /// Its column and its row.
    cursor: Option<(usize, usize)>,
}

#[derive(PartialEq)]
pub struct Frame {
    pub cells: Buffer,
    pub cursor: Option<Position>,
}

pub fn draw(app: &mut App, columns: u16, rows: u16) -> Frame {
    let size = Size { width: columns.into(), height: rows.into() };
    let note = app.note.as_ref().map_or(Vec::new(), |note| note_rows(note, size));
    let mut panel = match (&mut app.pane, &mut app.conversation) {
        (Pane::Conversation, Some(open)) => conversation::view(open, &app.list, note, size, app.now_ms),
        (Pane::List | Pane::Conversation, open) => list::view(&mut app.list, open.is_some(), note, size, app.now_ms),
        (Pane::Pager(pager), _) => pager::view(pager, note, size),
        (Pane::Rewind(rewind), _) => rewind::view(rewind, note, size, app.now_ms),
        (Pane::Setup(setup), _) => setup::view(setup, note, size),
    };
    if let Some(first) = panel.rows.first_mut().filter(|_| app.daemon_lost) {
        let banner = " Reconnecting to the daemon… If it was stopped, run `grinta daemon start`.";
        *first = span(&format!("{banner:<0$}", size.width), theme::BAD.reversed()).into();
    }

    let mut cells = Buffer::empty(Rect::new(0, 0, columns, rows));
    // In a terminal too short for the pane, the bottom matters most.
    let hidden = panel.rows.len().saturating_sub(size.height);
    for (y, row) in (0..rows).zip(&panel.rows[hidden..]) {
        cells.set_line(0, y, row, columns);
    }
    let cursor = panel.cursor.and_then(|(x, y)| {
        Some(Position::new(x.min(size.width.saturating_sub(1)) as u16, y.checked_sub(hidden)? as u16))
    });
    Frame { cells, cursor }
}

impl Size {
    /// The width between the margins.
    fn inner(self) -> usize {
        self.width.saturating_sub(2)
    }

    /// The rows that are left between a header and `footer`.
    fn above(self, footer: &Panel) -> usize {
        self.height.saturating_sub(1 + footer.rows.len())
    }
}

impl Panel {
    fn add(&mut self, below: impl Into<Panel>) {
        let below = below.into();
        self.cursor = below.cursor.map(|(x, y)| (x, y + self.rows.len())).or(self.cursor);
        self.rows.extend(below.rows);
    }

    /// A whole screen, in which `body` takes what the others leave.
    fn screen(header: Row, body: impl Into<Panel>, footer: Panel, size: Size) -> Self {
        let mut body = body.into();
        body.rows.resize(size.above(&footer), Row::default());
        body.cursor = body.cursor.filter(|(_, y)| *y < body.rows.len());
        let mut screen = Self::from(vec![header]);
        screen.add(body);
        screen.add(footer);
        screen
    }
}

impl From<Vec<Row>> for Panel {
    fn from(rows: Vec<Row>) -> Self {
        Self { rows, cursor: None }
    }
}

fn margin(rows: Vec<Row>) -> Vec<Row> {
    beside(Span::raw(" "), rows)
}

/// A line across the top of the screen, with words at both ends.
fn header(title: &str, subject: &str, aside: Span<'static>, size: Size) -> Row {
    let mut right = Row::default();
    if aside.width() > 0 {
        right = clip(vec![faint(" "), aside].into(), size.width / 2);
        right.push_span(faint(" ──"));
    }
    let subject = if subject.is_empty() { String::new() } else { format!("  {subject}") };
    let left = vec![faint("── "), span(title, theme::STRONG), faint(&subject)];
    let mut row = clip(left.into(), size.width.saturating_sub(right.width() + 2));
    row.push_span(faint(&format!(" {}", "─".repeat(size.width.saturating_sub(row.width() + right.width() + 1)))));
    row.spans.extend(right.spans);
    row
}

/// A line across the screen, with a label near its right end.
fn rule(label: &str, style: Style, width: usize) -> Row {
    if label.is_empty() {
        return faint(&"─".repeat(width)).into();
    }
    let label = span(&format!(" {label} "), style);
    vec![faint(&"─".repeat(width.saturating_sub(label.width() + 2))), label, faint("──")].into()
}

/// What a pane without a composer ends in.
fn footer(note: Vec<Row>, label: &str, keys: Row, size: Size) -> Panel {
    [note, vec![rule(label, theme::FAINT, size.width)], margin(vec![keys])].concat().into()
}

fn problem(message: &str, hint: Option<&str>, width: usize) -> Vec<Row> {
    let mut rows = marked(span("✗ ", theme::BAD), message, theme::BAD, width);
    rows.extend(marked(Span::raw("  "), hint.unwrap_or_default(), theme::PLAIN, width));
    rows
}

fn note_rows(note: &Note, size: Size) -> Vec<Row> {
    let mut rows = match note {
        Note::Said(text) => marked(span("· ", theme::ACCENT), text, theme::PLAIN, size.inner()),
        Note::Failed(error) => problem(&error.message, error.hint.as_deref(), size.inner()),
    };
    rows.truncate(size.height / 2);
    margin(rows)
}

/// The first `limit` rows, and a word on the rest.
fn fold(mut rows: Vec<Row>, limit: usize, hint: &str) -> Vec<Row> {
    if rows.len() > limit + 1 {
        let hidden = rows.len() - limit;
        rows.truncate(limit);
        rows.push(faint(&format!("… {hidden} more lines{hint}")).into());
    }
    rows
}

/// The part of a list of `count` that shows its item `at`.
fn window(at: usize, count: usize, height: usize) -> std::ops::Range<usize> {
    let top = at.saturating_sub(height / 2).min(count.saturating_sub(height));
    top..count.min(top + height)
}

/// A row of a list, with a pointer if it is the selected one.
fn option(mut row: Row, selected: bool) -> Row {
    if selected {
        row.spans.iter_mut().for_each(|span| span.style = span.style.not_dim().bold());
    }
    hang(span(if selected { " › " } else { "   " }, theme::KEY), vec![row]).swap_remove(0)
}
