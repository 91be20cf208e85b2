//! What each pane looks like. A view turns state into rows, and keeps in the state only what it
//! measured: the sizes that keys move by, and layouts worth reusing.

mod activity;
mod approval;
mod composer;
mod conversation;
mod help;
mod layout;
mod list;
mod pager;
mod report;
mod rewind;
mod setup;
mod status;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use self::layout::{Size, margin};
use super::rows::{Row, prefixed, problem, span, theme};
use super::state::{App, Note, Pane};
use crate::output::for_this_daemon;

/// One whole screen, ready for the terminal.
#[derive(PartialEq)]
pub struct Frame {
    pub cells: Buffer,
    pub cursor: Option<Position>,
}

/// Draws the present pane at this size.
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
        let of_daemon = for_this_daemon(" Reconnecting to the daemon… If it was stopped, run `grinta daemon start`.");
        let banner = app.link_banner.as_deref().unwrap_or(&of_daemon);
        *first = span(&format!("{banner:<0$}", size.width), theme::BAD.reversed()).into();
    }

    let mut cells = Buffer::empty(Rect::new(0, 0, columns, rows));
    // In a terminal too short for the pane, the bottom matters most.
    let hidden = panel.rows.len().saturating_sub(size.height);
    for (y, row) in (0..rows).zip(&panel.rows[hidden..]) {
        cells.set_line(0, y, row, columns);
    }
    let cursor = panel.cursor.filter(|(_, row)| *row >= hidden).map(|(column, row)| {
        let column = column.min(size.width.saturating_sub(1));
        Position::new(column as u16, (row - hidden) as u16)
    });
    Frame { cells, cursor }
}

fn note_rows(note: &Note, size: Size) -> Vec<Row> {
    let mut rows = match note {
        Note::Said(text) => prefixed(span("· ", theme::ACCENT), text, theme::PLAIN, size.inner()),
        Note::Failed(error) => problem(&error.message, error.hint.as_deref(), size.inner()),
    };
    rows.truncate(size.height / 2);
    margin(rows)
}
