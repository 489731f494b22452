//! Lays a Markdown table out in the width there is.

use pulldown_cmark::Alignment;

use super::Line;
use super::style::DIM;

const GAP: usize = 2;
/// Columns are not squeezed below this; the rows become records instead.
const NARROWEST: usize = 10;
/// A longer word may be broken.
const LONGEST_WORD: usize = 24;

pub struct Table {
    pub alignments: Vec<Alignment>,
    /// The header first.
    pub rows: Vec<Vec<Line>>,
}

struct Column {
    width: usize,
    /// How far it may be squeezed.
    least: usize,
}

impl Table {
    pub fn lay_out(&self, width: usize) -> Vec<Line> {
        let Some((header, body)) = self.rows.split_first() else { return Vec::new() };
        let Some(widths) = self.column_widths(width) else { return records(header, body, width) };
        let mut lines = Vec::new();
        if !header.iter().all(Line::is_blank) {
            let rule: Vec<_> = widths.iter().map(|&width| Line::new(DIM, &"─".repeat(width))).collect();
            lines.extend(self.lay_out_row(header, &widths));
            lines.extend(self.lay_out_row(&rule, &widths));
        }
        for row in body {
            lines.extend(self.lay_out_row(row, &widths));
        }
        lines
    }

    /// Takes room from the widest columns until the table fits. `None` if it cannot be made to fit.
    fn column_widths(&self, width: usize) -> Option<Vec<usize>> {
        let room = width.checked_sub(GAP * self.alignments.len().saturating_sub(1))?;
        let mut columns: Vec<_> =
            (0..self.alignments.len()).map(|index| self.measure(index, width)).collect();
        let wanted: usize = columns.iter().map(|column| column.width).sum();
        for _ in room..wanted {
            let squeezable = columns.iter_mut().filter(|column| column.width > column.least);
            squeezable.max_by_key(|column| (column.width, column.least))?.width -= 1;
        }
        Some(columns.into_iter().map(|column| column.width).collect())
    }

    fn measure(&self, index: usize, page_width: usize) -> Column {
        let mut widest_cell = 0;
        let mut widest_word = 0;
        for cell in self.rows.iter().filter_map(|row| row.get(index)) {
            widest_cell = widest_cell.max(cell.width());
            // In a width of 1, each word gets a row of its own.
            widest_word = cell.wrap(1).iter().map(Line::width).fold(widest_word, usize::max);
        }
        Column { width: widest_cell.min(page_width), least: widest_word.clamp(NARROWEST, LONGEST_WORD) }
    }

    fn lay_out_row(&self, cells: &[Line], widths: &[usize]) -> Vec<Line> {
        let mut lines: Vec<Line> = Vec::new();
        let mut left = 0;
        for ((cell, &width), alignment) in cells.iter().zip(widths).zip(&self.alignments) {
            let pieces = cell.wrap(width).into_iter().flat_map(|piece| piece.fold(width));
            for (index, piece) in pieces.enumerate() {
                let spare = width.saturating_sub(piece.width());
                let shift = match alignment {
                    Alignment::Right => spare,
                    Alignment::Center => spare / 2,
                    Alignment::Left | Alignment::None => 0,
                };
                lines.resize(lines.len().max(index + 1), Line::default());
                if !piece.is_blank() {
                    let line = std::mem::take(&mut lines[index]);
                    let padding = Line::spaces((left + shift).saturating_sub(line.width()));
                    lines[index] = line.then(padding).then(piece);
                }
            }
            left += width + GAP;
        }
        lines
    }
}

/// Each row as `heading: value` lines, for a table with too many columns for the page.
fn records(header: &[Line], body: &[Vec<Line>], width: usize) -> Vec<Line> {
    if body.is_empty() {
        return header.iter().flat_map(|heading| heading.wrap(width)).collect();
    }
    // Only the first record has the headings whole, or a long one would multiply the size of the table.
    let short_header: Vec<Line> = header.iter().map(|heading| heading.clone().cut(width)).collect();
    let mut lines = Vec::new();
    for row in body {
        let header = if lines.is_empty() {
            header
        } else {
            lines.push(Line::default());
            &short_header
        };
        for (heading, value) in header.iter().zip(row).filter(|(_, value)| !value.is_blank()) {
            lines.extend(heading.clone().with(DIM, ": ").then(value.clone()).wrap(width));
        }
    }
    lines
}
