//! Moving through a list with the arrow keys, and showing the part of it around the selected row.

use std::ops::Range;

use crate::ui::render::Line;
use crate::ui::render::style::ACCENT;
use crate::ui::terminal::Key;

const SHOWN_ROWS: usize = 10;

#[derive(Clone, Copy, Default)]
pub struct Selection {
    pub index: usize,
}

impl Selection {
    /// Moves within `length` rows, around the ends too. Returns false if `key` is no key for that.
    pub fn press(&mut self, key: &Key, length: usize) -> bool {
        let last = length.saturating_sub(1);
        self.index = match key {
            Key::Up | Key::Ctrl('p') => self.index.checked_sub(1).unwrap_or(last),
            Key::Down | Key::Ctrl('n') if self.index >= last => 0,
            Key::Down | Key::Ctrl('n') => self.index + 1,
            Key::PageUp => self.index.saturating_sub(SHOWN_ROWS),
            Key::PageDown => (self.index + SHOWN_ROWS).min(last),
            _ => return false,
        };
        true
    }

    /// Which of `length` rows are shown.
    pub fn window(self, length: usize) -> Range<usize> {
        let first = (self.index + 1).saturating_sub(SHOWN_ROWS);
        first.min(length)..(first + SHOWN_ROWS).min(length)
    }

    /// The margin of the row at `index`, which marks the selected one also without colour.
    pub fn marker(self, index: usize) -> Line {
        if index == self.index { Line::new(ACCENT, "▸ ") } else { Line::spaces(2) }
    }

    /// `3 of 17`.
    pub fn place(self, length: usize) -> String {
        format!("{} of {length}", (self.index + 1).min(length))
    }
}
