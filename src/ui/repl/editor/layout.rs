//! Lays the editor's text out in rows that break between words, and moves the cursor among them.

use std::ops::Range;

use super::Editor;
use crate::ui::render::style::{ACCENT, CODE, PLAIN};
use crate::ui::render::{Line, columns, message};
use crate::ui::terminal::{Live, Position};

/// The width of the prompt, and of the indent of the rows below it.
const MARGIN: usize = 2;
const TAB: &str = "    ";

impl Editor {
    /// The prompt and the text, for a terminal of `width` columns.
    pub fn show(&self, width: usize) -> Live {
        let ranges = self.row_ranges(width);
        let Position { row, column } = self.cursor_among(&ranges);
        let rows = ranges.into_iter().map(|range| self.styled(&self.text[range]));
        Live {
            rows: Line::new(ACCENT, message::PROMPT).hang(rows),
            cursor: Position { row, column: MARGIN + column },
        }
    }

    /// Moves the cursor one row up (-1) or down (1). Returns false if there is no such row.
    pub fn move_by_row(&mut self, step: isize, width: usize) -> bool {
        let ranges = self.row_ranges(width);
        let from = self.cursor_among(&ranges);
        let Some(row) = from.row.checked_add_signed(step).filter(|row| *row < ranges.len()) else {
            return false;
        };
        let range = ranges[row].clone();
        // The end of a row that was wrapped is also the start of the next, so the cursor stops short of it.
        let is_wrapped = ranges.get(row + 1).is_some_and(|next| next.start == range.end);
        let mut column = 0;
        self.cursor = range.start;
        for character in self.text[range.clone()].chars() {
            column += self.width_of(character);
            let next = self.cursor + character.len_utf8();
            if column > from.column || (is_wrapped && next == range.end) {
                break;
            }
            self.cursor = next;
        }
        true
    }

    /// The bytes of each row. One column stays free for the cursor, or for the space that ends the row.
    fn row_ranges(&self, width: usize) -> Vec<Range<usize>> {
        let room = width.saturating_sub(MARGIN + 1).max(8);
        let mut ranges = Vec::new();
        let mut row_start = 0;
        let mut word_start = 0;
        let mut used = 0;
        for (index, character) in self.text.char_indices() {
            if character == '\n' {
                ranges.push(row_start..index);
                row_start = index + 1;
                used = 0;
                continue;
            }
            let limit = if character == ' ' { room + 1 } else { room };
            while used > 0 && used + self.width_of(character) > limit {
                let end = if word_start > row_start { word_start } else { index };
                ranges.push(row_start..end);
                row_start = end;
                used = self.width_of_text(&self.text[end..index]);
            }
            used += self.width_of(character);
            if character.is_whitespace() {
                word_start = index + character.len_utf8();
            }
        }
        ranges.push(row_start..self.text.len());
        ranges
    }

    fn cursor_among(&self, ranges: &[Range<usize>]) -> Position {
        let row = ranges.iter().rposition(|range| range.start <= self.cursor).unwrap_or(0);
        Position { row, column: self.width_of_text(&self.text[ranges[row].start..self.cursor]) }
    }

    fn styled(&self, text: &str) -> Line {
        let mut line = Line::default();
        for character in text.chars() {
            match self.placeholder(character) {
                Some(placeholder) => line.push(CODE, &placeholder.label),
                None if character == '\t' => line.push(PLAIN, TAB),
                None => line.push(PLAIN, character.encode_utf8(&mut [0; 4])),
            }
        }
        line
    }

    fn width_of_text(&self, text: &str) -> usize {
        text.chars().map(|character| self.width_of(character)).sum()
    }

    fn width_of(&self, character: char) -> usize {
        match self.placeholder(character) {
            Some(placeholder) => placeholder.label.len(),
            None if character == '\t' => TAB.len(),
            None => columns(character),
        }
    }
}
