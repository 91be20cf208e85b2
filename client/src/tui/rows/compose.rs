//! The small arrangements of rows that the transcript and the panes share.

use ratatui::style::Style;
use ratatui::text::Span;

use super::spans::{Row, faint, span};
use super::theme;
use super::wrapping::{Break, wrap};
use crate::output::for_this_daemon;
use crate::text::duration;

const SPINNER: [&str; 10] = ["⠋ ", "⠙ ", "⠹ ", "⠸ ", "⠼ ", "⠴ ", "⠦ ", "⠧ ", "⠇ ", "⠏ "];
const SPINNER_FRAME_MS: i64 = 100;

/// Wraps each line of `text` to `width`.
pub fn lines(text: &str, style: Style, width: usize, rule: Break) -> Vec<Row> {
    text.lines().flat_map(|line| wrap(span(line, style).into(), width, rule)).collect()
}

/// Wraps prose after a prefix, such as a bullet.
pub fn prefixed(prefix: Span<'static>, text: &str, style: Style, width: usize) -> Vec<Row> {
    let rows = lines(text, style, width.saturating_sub(prefix.width()), Break::Words);
    hang(prefix, rows)
}

/// Puts `prefix` before the first row, and as many spaces before the others.
pub fn hang(prefix: Span<'static>, mut rows: Vec<Row>) -> Vec<Row> {
    let blank = Span::raw(" ".repeat(prefix.width()));
    for (index, row) in rows.iter_mut().enumerate() {
        row.spans.insert(0, if index == 0 { prefix.clone() } else { blank.clone() });
    }
    rows
}

/// Puts `margin` before every row.
pub fn beside(margin: Span<'static>, mut rows: Vec<Row>) -> Vec<Row> {
    for row in &mut rows {
        row.spans.insert(0, margin.clone());
    }
    rows
}

/// Lists keys on one row, each with what it does.
pub fn keys(hints: &[(&str, &str)]) -> Row {
    let hint = |(key, meaning): &(&str, &str)| [span(key, theme::KEY), faint(&format!(" {meaning}   "))];
    hints.iter().flat_map(hint).collect()
}

/// Puts a bar beside rows that ask for a person's eye.
pub fn barred(rows: Vec<Row>) -> Vec<Row> {
    beside(span("┃ ", theme::ATTENTION), rows)
}

/// Shows a remark of Grinta's own that asks nothing of the user.
pub fn remark(text: &str, width: usize) -> Vec<Row> {
    prefixed(faint("· "), text, theme::FAINT, width)
}

/// Shows a warning.
pub fn warning(text: &str, width: usize) -> Vec<Row> {
    prefixed(span("! ", theme::ATTENTION.bold()), text, theme::PLAIN, width)
}

/// Shows an error, with its hint under it. A command that the hint names leads to the same daemon as this client.
pub fn problem(message: &str, hint: Option<&str>, width: usize) -> Vec<Row> {
    let mut rows = prefixed(span("✗ ", theme::BAD), message, theme::BAD, width);
    rows.extend(prefixed(Span::raw("  "), &for_this_daemon(hint.unwrap_or_default()), theme::PLAIN, width));
    rows
}

/// Keeps the first `limit` rows, and counts the rest on one more row that ends in `hint`.
pub fn fold(mut rows: Vec<Row>, limit: usize, hint: &str) -> Vec<Row> {
    if rows.len() > limit + 1 {
        let hidden = rows.len() - limit;
        rows.truncate(limit);
        rows.push(faint(&format!("… {hidden} more lines{hint}")).into());
    }
    rows
}

/// Like [`fold`], for text whose end must not be missed: it keeps both ends, and the count between them stands out.
pub fn fold_middle(mut rows: Vec<Row>, limit: usize, hint: &str) -> Vec<Row> {
    if rows.len() > limit + 1 {
        let hidden = rows.len() - limit;
        let count = span(&format!("… {hidden} more lines{hint}"), theme::ATTENTION.bold());
        let head = limit / 2;
        rows.splice(head..head + hidden, [count.into()]);
    }
    rows
}

/// Returns the frame of the spinner that is due at this time.
pub fn spinner(now_ms: i64) -> Span<'static> {
    let frame = (now_ms / SPINNER_FRAME_MS).rem_euclid(SPINNER.len() as i64);
    span(SPINNER[frame as usize], theme::ACCENT)
}

/// Formats a running time in whole seconds, so that it does not flicker.
pub fn clock(ms: i64) -> String {
    let ms = ms.max(0).unsigned_abs();
    if ms < 10_000 { format!("{}s", ms / 1000) } else { duration(ms) }
}
