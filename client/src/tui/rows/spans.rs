//! Untrusted text as spans that a terminal will only show, and how wide it is once shown.

use ratatui::buffer::CellWidth;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

use super::theme;
use crate::text::safe;

/// One row of the screen.
pub type Row = Line<'static>;

/// What a tab is shown as.
const TAB: &str = "    ";

/// Makes a span of one row, with control characters and line breaks made visible.
pub fn span(text: &str, style: Style) -> Span<'static> {
    Span::styled(safe(text).replace('\t', TAB).replace('\n', " ↵ "), style)
}

/// Makes a [`span`] in the faint style.
pub fn faint(text: &str) -> Span<'static> {
    span(text, theme::FAINT)
}

/// Returns how many cells one grapheme takes once [`span`] has shown it.
pub fn cells(grapheme: &str) -> usize {
    match grapheme.as_bytes() {
        [b' '..=b'~'] => 1,
        b"\t" => TAB.len(),
        b"\n" | b"\r\n" => 0,
        _ => safe(grapheme).cell_width().into(),
    }
}

/// Returns how many cells a line of text takes once [`span`] has shown it.
pub fn width_of(text: &str) -> usize {
    text.graphemes(true).map(cells).sum()
}
