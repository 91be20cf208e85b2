//! Fits text to a width. A grapheme is never split.

use std::ops::Range;

use ratatui::text::Span;
use unicode_segmentation::UnicodeSegmentation;

use super::spans::{Row, cells};
use super::theme;

/// Where a line that is too wide may be broken.
#[derive(Clone, Copy, PartialEq)]
pub enum Break {
    /// The break comes after a space, if the row has one. This suits prose.
    Words,
    /// The break comes at the edge. This suits code and output.
    Anywhere,
}

/// Returns the byte range of each row that one line wraps to. There is always at least one. A space may hang past
/// `width`.
pub fn ranges(line: &str, width: usize, rule: Break) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    let mut start = 0;
    let mut used = 0;
    // The byte after the row's last space, and the cells up to it.
    let mut gap = None;
    for (at, grapheme) in line.grapheme_indices(true) {
        let size = cells(grapheme);
        let space = rule == Break::Words && grapheme == " ";
        while used > 0 && used + size > width + usize::from(space) {
            let (end, taken) = gap.take().unwrap_or((at, used));
            rows.push(start..end);
            start = end;
            used -= taken;
        }
        used += size;
        if space {
            gap = Some((at + 1, used));
        }
    }
    rows.push(start..line.len());
    rows
}

/// Wraps a row to `width`, and keeps the style of each span.
pub fn wrap(row: Row, width: usize, rule: Break) -> Vec<Row> {
    if row.width() <= width {
        return vec![row];
    }

    let line = row.to_string();
    let mut spans = row.spans.iter().peekable();
    let mut span_start = 0;
    let cut = |range: Range<usize>| {
        let mut piece = Row::default();
        while let Some(span) = spans.peek() {
            let span_end = span_start + span.content.len();
            let shared = range.start.max(span_start)..range.end.min(span_end);
            piece.push_span(Span::styled(line[shared].to_owned(), span.style));
            if span_end > range.end {
                break;
            }
            span_start = span_end;
            spans.next();
        }
        piece
    };
    ranges(&line, width, rule).into_iter().map(cut).collect()
}

/// Cuts a row to `width`, with an ellipsis if anything is lost.
pub fn clip(row: Row, width: usize) -> Row {
    if row.width() <= width {
        return row;
    }
    let mut first = wrap(row, width.saturating_sub(1), Break::Anywhere).swap_remove(0);
    first.push_span(Span::styled("…", theme::FAINT));
    first
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(line: &str, width: usize, expected: &[&str]) {
        let rows: Vec<_> = ranges(line, width, Break::Words).into_iter().map(|range| &line[range]).collect();
        assert_eq!(rows, expected);
    }

    #[test]
    fn breaks_between_words_and_inside_only_those_that_do_not_fit() {
        check("one two three", 7, &["one two ", "three"]);
        check("a abcdefgh", 4, &["a ", "abcd", "efgh"]);
        check("", 4, &[""]);
    }

    #[test]
    fn a_grapheme_at_the_edge_moves_whole() {
        check("abc漢字", 4, &["abc", "漢字"]);
        check("abce\u{301}f", 4, &["abce\u{301}", "f"]);
        check("abc👩‍👩‍👧", 4, &["abc", "👩‍👩‍👧"]);
        check("漢字", 0, &["漢", "字"]);
    }

    #[test]
    fn styles_follow_their_text_across_rows() {
        let row = Row::from(vec![Span::raw("ab "), Span::styled("cd ef", theme::STRONG), Span::raw("g")]);
        let rows = wrap(row, 5, Break::Words);
        assert_eq!(rows[1].spans, [Span::styled("ef", theme::STRONG), Span::raw("g")]);
    }
}
