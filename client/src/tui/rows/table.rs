//! Cells in columns. Where they do not fit, the widest columns give way.

use ratatui::text::Span;

use super::spans::Row;
use super::theme;
use super::wrapping::{Break, clip, wrap};

/// The space between two columns.
const GAP_CELLS: usize = 2;

/// Lays out a table with one row for each line of cells, and cuts the cells that do not fit.
pub fn clipped(lines: Vec<Vec<Row>>, width: usize) -> Vec<Row> {
    let widths = column_widths(&lines, width);
    let row = |line: Vec<Row>| join(line.into_iter().zip(&widths).map(|(cell, width)| clip(cell, *width)), &widths);
    lines.into_iter().map(row).collect()
}

/// Lays out a table whose cells wrap inside their columns. The first line is ruled off as the heading.
pub fn wrapped(mut lines: Vec<Vec<Row>>, width: usize) -> Vec<Row> {
    let widths = column_widths(&lines, width);
    let rule = widths.iter().map(|width| Span::styled("─".repeat(*width), theme::FAINT).into()).collect();
    lines.insert(lines.len().min(1), rule);

    let mut rows = Vec::new();
    for line in lines {
        let cells = line.into_iter().zip(&widths).map(|(cell, width)| wrap(cell, *width, Break::Words).into_iter());
        let mut cells: Vec<_> = cells.collect();
        for _ in 0..cells.iter().map(ExactSizeIterator::len).max().unwrap_or(0) {
            rows.push(join(cells.iter_mut().map(|cell| cell.next().unwrap_or_default()), &widths));
        }
    }
    rows
}

/// Gives each column the width of its widest cell, up to the largest cap at which the table fits.
fn column_widths(lines: &[Vec<Row>], width: usize) -> Vec<usize> {
    let columns = lines.iter().map(Vec::len).max().unwrap_or(0);
    let widest = |column| lines.iter().filter_map(|line| line.get(column)).map(Row::width).max().unwrap_or(0);
    let wanted: Vec<usize> = (0..columns).map(widest).collect();

    let room = width.saturating_sub(columns.saturating_sub(1) * GAP_CELLS);
    let fits = |cap: &usize| wanted.iter().map(|wanted| wanted.min(cap)).sum::<usize>() <= room;
    let cap = (1..=room).rev().find(fits).unwrap_or(1);
    wanted.iter().map(|wanted| cap.min(*wanted)).collect()
}

/// Joins cells into a row, each padded to the width of its column.
fn join(cells: impl Iterator<Item = Row>, widths: &[usize]) -> Row {
    let mut row = Row::default();
    let mut padding = 0;
    for (cell, width) in cells.zip(widths) {
        row.push_span(" ".repeat(padding));
        padding = (width + GAP_CELLS).saturating_sub(cell.width());
        row.spans.extend(cell.spans);
    }
    row
}
