//! A unified diff as numbered, coloured rows.

use ratatui::text::Span;

use super::compose::hang;
use super::spans::{Row, span};
use super::theme;
use super::wrapping::{Break, wrap};

/// One line of a patch, as it is shown.
enum Line<'a> {
    /// The start of a hunk.
    Gap,
    /// A line of the file, whose sign is `+`, `-` or a space.
    Text { number: usize, sign: char, text: &'a str },
    /// A line about the file, such as "No newline at end of file".
    Remark(&'a str),
}

/// The position in a hunk, in the old file and in the new one.
#[derive(Default)]
struct Hunk {
    old: Side,
    new: Side,
}

#[derive(Default)]
struct Side {
    /// The number of the next line.
    number: usize,
    /// How many lines the hunk has left.
    left: usize,
}

pub fn render(patch: &str, width: usize) -> Vec<Row> {
    let lines = parse(patch);
    let numbers = lines.iter().map(|line| if let Line::Text { number, .. } = line { *number } else { 0 });
    let digits = numbers.max().unwrap_or(0).to_string().len();
    let mut rows = Vec::new();
    for line in lines {
        match line {
            Line::Gap if rows.is_empty() => {}
            Line::Gap => rows.push(Span::styled(format!("{:>digits$}", "⋮"), theme::FAINT).into()),
            Line::Remark(text) => rows.extend(wrap(span(text, theme::FAINT).into(), width, Break::Words)),
            Line::Text { number, sign, text } => {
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

fn parse(patch: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut hunk = Hunk::default();
    for line in patch.lines() {
        // Only the counts tell a removed "-- comment" from a file's header.
        let inside = hunk.old.left + hunk.new.left > 0;
        let mut characters = line.chars();
        match characters.next().unwrap_or(' ') {
            sign @ ('+' | '-' | ' ') if inside => {
                lines.push(Line::Text { number: hunk.advance(sign), sign, text: characters.as_str() });
            }
            _ if let Some(next) = Hunk::parse(line) => {
                hunk = next;
                lines.push(Line::Gap);
            }
            _ if ["--- ", "+++ ", "diff ", "index "].iter().any(|header| line.starts_with(header)) => {}
            _ => lines.push(Line::Remark(line.trim_start_matches("\\ "))),
        }
    }
    lines
}

impl Hunk {
    /// Reads a header such as `@@ -8,3 +8,4 @@`.
    fn parse(line: &str) -> Option<Self> {
        let side = |range: &str| {
            let (start, count) = range.split_once(',').unwrap_or((range, "1"));
            Some(Side { number: start.parse::<u32>().ok()? as usize, left: count.parse::<u32>().ok()? as usize })
        };
        let (old, new) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
        Some(Self { old: side(old)?, new: side(new)? })
    }

    /// Passes one line, and returns its number.
    fn advance(&mut self, sign: char) -> usize {
        let number = if sign == '-' { self.old.number } else { self.new.number };
        for (side, absent) in [(&mut self.old, '+'), (&mut self.new, '-')] {
            if sign != absent {
                side.number += 1;
                side.left = side.left.saturating_sub(1);
            }
        }
        number
    }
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
