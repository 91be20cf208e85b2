//! The parts that every pane is built from: a header, a body, rules, lists and a footer.

use ratatui::style::Style;
use ratatui::text::Span;

use crate::tui::rows::{Row, beside, clip, faint, hang, span, theme};

/// The size of the screen, in cells.
#[derive(Clone, Copy)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

/// Some rows, and perhaps the cursor among them.
#[derive(Default)]
pub struct Panel {
    pub rows: Vec<Row>,
    /// The cursor's column and row within the panel, if it is shown.
    pub cursor: Option<(usize, usize)>,
}

impl Size {
    /// Returns the width between the margins.
    pub fn inner(self) -> usize {
        self.width.saturating_sub(2)
    }

    /// Returns how many rows are left between a header and `footer`.
    pub fn above(self, footer: &Panel) -> usize {
        self.height.saturating_sub(1 + footer.rows.len())
    }
}

impl Panel {
    /// Appends a panel. Its cursor, if it has one, becomes the cursor.
    pub fn add(&mut self, below: impl Into<Panel>) {
        let below = below.into();
        self.cursor = below.cursor.map(|(x, y)| (x, y + self.rows.len())).or(self.cursor);
        self.rows.extend(below.rows);
    }

    /// Makes a whole screen, in which `body` is cut or padded to the rows that the others leave.
    pub fn screen(header: Row, body: impl Into<Panel>, footer: Panel, size: Size) -> Self {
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

/// Indents rows by the left margin.
pub fn margin(rows: Vec<Row>) -> Vec<Row> {
    beside(Span::raw(" "), rows)
}

/// Draws a line across the top of the screen, with words at both ends.
pub fn header(title: &str, subject: &str, aside: Span<'static>, size: Size) -> Row {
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

/// Draws a line across the screen, with a label near its right end.
pub fn rule(label: &str, style: Style, width: usize) -> Row {
    if label.is_empty() {
        return faint(&"─".repeat(width)).into();
    }
    let label = span(&format!(" {label} "), style);
    vec![faint(&"─".repeat(width.saturating_sub(label.width() + 2))), label, faint("──")].into()
}

/// Draws the bottom of a pane that has no composer: a note, a labelled rule and the keys.
pub fn footer(note: Vec<Row>, label: &str, keys: Row, size: Size) -> Panel {
    [note, vec![rule(label, theme::FAINT, size.width)], margin(vec![keys])].concat().into()
}

/// Returns the part of a list of `count` items that fits in `height` and shows the item `at`.
pub fn window(at: usize, count: usize, height: usize) -> std::ops::Range<usize> {
    let top = at.saturating_sub(height / 2).min(count.saturating_sub(height));
    top..count.min(top + height)
}

/// Draws a row of a list, with a pointer if it is the selected one.
pub fn option(mut row: Row, selected: bool) -> Row {
    if selected {
        for span in &mut row.spans {
            span.style = span.style.not_dim().bold();
        }
    }
    hang(span(if selected { " › " } else { "   " }, theme::KEY), vec![row]).swap_remove(0)
}
