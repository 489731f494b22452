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

impl Table {
    pub fn lay_out(&self, width: usize) -> Vec<Line> {
        let Some((header, body)) = self.rows.split_first() else { return Vec::new() };
        let Some(widths) = self.column_widths(width) else { return records(header, body, width) };
        let mut lines = Vec::new();
        if !header.iter().all(Line::is_blank) {
            let rule: Vec<_> = widths.iter().map(|&width| Line::new(DIM, &"─".repeat(width))).collect();
            lines.extend([header, &rule].into_iter().flat_map(|row| self.row(row, &widths)));
        }
        lines.extend(body.iter().flat_map(|row| self.row(row, &widths)));
        lines
    }

    /// Takes room from the widest columns until the table fits, sparing their longest words.
    fn column_widths(&self, width: usize) -> Option<Vec<usize>> {
        let measure = |column: usize| {
            let cells = || self.rows.iter().filter_map(|row| row.get(column));
            let longest_word = cells().flat_map(|cell| cell.wrap(1)).map(|word| word.width()).max();
            let widest = cells().map(Line::width).max().unwrap_or(0);
            (widest.min(width), longest_word.unwrap_or(0).clamp(NARROWEST, LONGEST_WORD))
        };
        let mut columns: Vec<(usize, usize)> = (0..self.alignments.len()).map(measure).collect();
        while columns.iter().map(|(wide, _)| wide + GAP).sum::<usize>() > width + GAP {
            columns.iter_mut().filter(|(wide, least)| wide > least).max()?.0 -= 1;
        }
        Some(columns.into_iter().map(|(wide, _)| wide).collect())
    }

    fn row(&self, cells: &[Line], widths: &[usize]) -> Vec<Line> {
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
    let record = |row: &Vec<Line>| -> Vec<Line> {
        let field = |(name, value): (&Line, &Line)| name.clone().with(DIM, ": ").then(value.clone());
        header.iter().zip(row).flat_map(|pair| field(pair).wrap(width)).collect()
    };
    body.iter().map(record).collect::<Vec<_>>().join(&Line::default())
}
