//! A unified diff as numbered, coloured rows.

use ratatui::text::Span;

use super::compose::hang;
use super::spans::{Row, span};
use super::theme;
use super::wrapping::{Break, wrap};
use crate::patch::{Line, parse};

pub fn render(patch: &str, width: usize) -> Vec<Row> {
    let lines = parse(patch);
    let numbers = lines.iter().map(|line| if let Line::Text { number, .. } = line { *number } else { 0 });
    let digits = numbers.max().unwrap_or(0).to_string().len();
    let mut rows = Vec::new();
    for line in lines {
        match line {
            Line::Before(_) | Line::After(_) => {}
            Line::Gap if rows.is_empty() => {}
            Line::Gap => rows.push(Span::styled(format!("{:>digits$}", "⋮"), theme::FAINT).into()),
            Line::Remark(text) => rows.extend(wrap(span(text, theme::FAINT).into(), width, Break::Words)),
            Line::Text { number, sign, text } => {
                let text = text.lines().next().unwrap_or_default();
                let style = match sign {
                    '+' => theme::GOOD,
                    '-' => theme::BAD,
                    _ => theme::PLAIN,
                };
                let text = wrap(span(text, style).into(), width.saturating_sub(digits + 3), Break::Anywhere);
                let signed = hang(Span::styled(format!("{sign} "), style), text);
                rows.extend(hang(Span::styled(format!("{number:>digits$} "), theme::FAINT), signed));
            }
        }
    }
    rows
}

/// Shows the numbers of added and removed lines, as "+3 -1".
pub fn tally(added: u64, removed: u64) -> [Span<'static>; 2] {
    [Span::styled(format!(" +{added}"), theme::GOOD), Span::styled(format!(" -{removed}"), theme::BAD)]
}

/// Returns how many lines a patch adds, and how many it removes.
pub fn count(patch: &str) -> (u64, u64) {
    let lines = parse(patch);
    let signed =
        |wanted| lines.iter().filter(|line| matches!(line, Line::Text { sign, .. } if *sign == wanted)).count();
    (signed('+') as u64, signed('-') as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_removed_line_that_looks_like_a_header_is_shown() {
        let patch = "--- a/q.sql\n+++ b/q.sql\n@@ -9,2 +9,2 @@\n--- old\n+++ new\n same\n@@ -20 +20,0 @@\n-gone\n";
        let rows: Vec<_> = render(patch, 40).iter().map(Row::to_string).collect();
        assert_eq!(rows, [" 9 - -- old", " 9 + ++ new", "10   same", " ⋮", "20 - gone"]);
        assert_eq!(count(patch), (1, 2));
    }
}
