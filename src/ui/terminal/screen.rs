//! The bottom of the terminal. Finished lines scroll away into its own scrollback; below them a few
//! live rows are drawn again in place.

use std::fmt::Write;
use std::io;

use super::Stream;
use crate::ui::render::{Line, paint};

/// Holds the picture still and hides the cursor while a frame is drawn.
const BEGIN: &str = "\x1b[?2026h\x1b[?25l";
const END: &str = "\x1b[?25h\x1b[?2026l";
/// A character that is wider than we think must not shift the live rows.
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";
/// From the second column: tmux takes an erase from the top left corner for a cleared screen, and
/// copies the live rows into its history.
const ERASE_BELOW: &str = "\x1b[2K\x1b[C\x1b[J\r";

pub struct Screen {
    color: bool,
    live: Vec<Line>,
    /// Row and column within `live`.
    cursor: (usize, usize),
    width: usize,
}

impl Screen {
    pub fn new(color: bool) -> Self {
        Self { color, live: Vec::new(), cursor: (0, 0), width: 0 }
    }

    /// Adds `finished` for good and replaces the live rows, of which the last that fit are shown.
    pub fn draw(&mut self, finished: &[Line], live: Vec<Line>, cursor: (usize, usize)) -> io::Result<()> {
        let (width, height) = Stream::Out.size();
        let hidden = live.len().saturating_sub(height.saturating_sub(1).max(1));
        let live: Vec<_> = live.into_iter().skip(hidden).map(|row| row.cut(width)).collect();
        let cursor = (cursor.0.saturating_sub(hidden), cursor.1.min(width - 1));
        if finished.is_empty() && live == self.live && cursor == self.cursor {
            return Ok(());
        }

        let mut out = format!("{BEGIN}\r{}", up(self.rows_above_cursor(width)));
        if !finished.is_empty() || live.len() < self.live.len() || width != self.width {
            self.live.clear();
            out += ERASE_BELOW;
            out += &paint(finished, self.color);
        }
        out += WRAP_OFF;
        for (index, row) in live.iter().enumerate() {
            out += if index > 0 { "\r\n" } else { "" };
            if self.live.get(index) != Some(row) {
                let _ = write!(out, "\x1b[2K{}", row.paint(self.color));
            }
        }
        let _ = write!(
            out,
            "{WRAP_ON}{}\x1b[{}G{END}",
            up(live.len().saturating_sub(cursor.0 + 1)),
            cursor.1 + 1
        );
        (self.live, self.cursor, self.width) = (live, cursor, width);
        Stream::Out.write(&out)
    }

    /// Leaves the cursor at the start of an empty line, for whoever writes next.
    pub fn clear(&mut self, finished: &[Line]) -> io::Result<()> {
        self.draw(finished, Vec::new(), (0, 0))
    }

    /// Erases the `rows` that another writer has added since the last frame.
    pub fn take_back(&self, rows: usize) -> io::Result<()> {
        Stream::Out.write(&format!("\r{}{ERASE_BELOW}", up(rows)))
    }

    /// A terminal that was made narrower has wrapped the rows that no longer fit.
    fn rows_above_cursor(&self, width: usize) -> usize {
        let above = self.live.iter().take(self.cursor.0);
        above.map(|row| row.width().div_ceil(width).max(1)).sum::<usize>() + self.cursor.1 / width
    }
}

fn up(rows: usize) -> String {
    if rows == 0 { String::new() } else { format!("\x1b[{rows}A") }
}
