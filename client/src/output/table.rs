//! Rows that are printed in aligned columns.

use std::io;

use clap::builder::styling::Style;
use unicode_width::UnicodeWidthStr;

use super::{BOLD, PLAIN, paint, raw, width};
use crate::error::Result;
use crate::text;

/// The space between two columns.
const GAP_CELLS: usize = 2;
/// Where fewer cells than this are left for the last column, the line is too long in any case.
const FEWEST_CELLS: usize = 6;
/// The width at which the last column of such a line is cut.
const OVERFLOW_CELLS: usize = 16;

/// A table that leaves out each column that is empty. On a terminal, one with headings has its last column cut to fit.
pub struct Table {
    rows: Vec<(Style, Vec<String>)>,
    has_headings: bool,
}

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        let mut table = Self { rows: Vec::new(), has_headings: true };
        table.styled_row(BOLD, headings);
        table
    }

    pub fn without_headings() -> Self {
        Self { rows: Vec::new(), has_headings: false }
    }

    pub fn row(&mut self, cells: &[&str]) {
        self.styled_row(PLAIN, cells);
    }

    pub fn styled_row(&mut self, style: Style, cells: &[&str]) {
        assert!(self.rows.first().is_none_or(|(_, first)| first.len() == cells.len()), "each row has every column");
        self.rows.push((style, cells.iter().map(|cell| text::one_line(cell)).collect()));
    }

    pub fn print(&self) -> Result<()> {
        let stdout = io::stdout();
        let room = width(&stdout).filter(|_| self.has_headings);
        let columns = self.rows.first().map_or(0, |(_, cells)| cells.len());
        let widest = |column: usize| self.rows.iter().map(|(_, cells)| cells[column].width()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..columns).map(widest).collect();
        let mut page = String::new();
        for (style, cells) in &self.rows {
            let (last, cells) = cells.split_last().expect("a table has columns");
            let mut line = String::new();
            for (cell, width) in cells.iter().zip(&widths).filter(|(_, width)| **width > 0) {
                line.push_str(cell);
                line.extend(std::iter::repeat_n(' ', width - cell.width() + GAP_CELLS));
            }
            let left = room.map_or(usize::MAX, |room| room.saturating_sub(line.width()));
            line.push_str(&text::clip(last, if left < FEWEST_CELLS { OVERFLOW_CELLS } else { left }));
            page.push_str(&paint(&stdout, *style, line.trim_end()));
            page.push('\n');
        }
        raw(page)
    }
}
