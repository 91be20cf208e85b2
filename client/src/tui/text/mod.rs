//! Text as styled rows. Whatever comes from outside enters through [`span`], which makes it inert.

pub mod diff;
pub mod highlight;
pub mod markdown;
pub mod table;
pub mod theme;
mod wrap;

use ratatui::buffer::CellWidth;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

pub use self::wrap::{Break, clip, ranges, wrap};
use crate::text::safe;

pub type Row = Line<'static>;

const TAB: &str = "    ";

pub fn span(text: &str, style: Style) -> Span<'static> {
    Span::styled(safe(text).replace('\t', TAB).replace('\n', " ↵ "), style)
}

pub fn faint(text: &str) -> Span<'static> {
    span(text, theme::FAINT)
}

/// Each line of `text`, wrapped.
pub fn lines(text: &str, style: Style, width: usize, rule: Break) -> Vec<Row> {
    text.lines().flat_map(|line| wrap(span(line, style).into(), width, rule)).collect()
}

/// Prose after a mark, such as a bullet.
pub fn marked(mark: Span<'static>, text: &str, style: Style, width: usize) -> Vec<Row> {
    let rows = lines(text, style, width.saturating_sub(mark.width()), Break::Words);
    hang(mark, rows)
}

/// Puts `mark` before the first row, and as many spaces before the others.
pub fn hang(mark: Span<'static>, mut rows: Vec<Row>) -> Vec<Row> {
    let blank = Span::raw(" ".repeat(mark.width()));
    for (index, row) in rows.iter_mut().enumerate() {
        row.spans.insert(0, if index == 0 { mark.clone() } else { blank.clone() });
    }
    rows
}

/// Puts `margin` before every row.
pub fn beside(margin: Span<'static>, mut rows: Vec<Row>) -> Vec<Row> {
    rows.iter_mut().for_each(|row| row.spans.insert(0, margin.clone()));
    rows
}

/// Keys, each with what it does.
pub fn keys(hints: &[(&str, &str)]) -> Row {
    let hint = |(key, meaning): &(&str, &str)| [span(key, theme::KEY), faint(&format!(" {meaning}   "))];
    hints.iter().flat_map(hint).collect()
}

/// The cells that one grapheme takes once [`span`] has shown it.
pub fn cells(grapheme: &str) -> usize {
    match grapheme.as_bytes() {
        [b' '..=b'~'] => 1,
        b"\t" => TAB.len(),
        b"\n" | b"\r\n" => 0,
        _ => safe(grapheme).cell_width().into(),
    }
}

pub fn width_of(text: &str) -> usize {
    text.graphemes(true).map(cells).sum()
}
