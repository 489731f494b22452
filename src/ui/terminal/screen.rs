//! The bottom of the terminal. Finished lines scroll away into its own scrollback; below them a few
//! live rows are drawn again in place.

use std::io;

use super::Stream;
use crate::base::text;
use crate::ui::render::{Line, paint};

/// These hold the picture still and hide the cursor while a frame is drawn.
const BEGIN_FRAME: &str = "\x1b[?2026h\x1b[?25l";
const END_FRAME: &str = "\x1b[?25h\x1b[?2026l";
/// Live rows are drawn without wrapping, so that a character that is wider than we think cannot shift them.
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";
const ERASE_ROW: &str = "\x1b[2K";
/// This erases from the second column on, because tmux takes an erase from the top left corner for a
/// cleared screen, and copies the live rows into its history.
const ERASE_BELOW: &str = "\x1b[2K\x1b[C\x1b[J\r";
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

/// Rows that may be drawn again, and where among them the cursor stands.
#[derive(Default, PartialEq)]
pub struct Live {
    pub rows: Vec<Line>,
    pub cursor: Position,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Position {
    pub row: usize,
    pub column: usize,
}

pub struct Screen {
    color: bool,
    shown: Live,
    /// The terminal's width when `shown` was drawn.
    width: usize,
    title: String,
}

impl Live {
    /// The same, with `above` on top of it.
    pub fn below(mut self, mut above: Vec<Line>) -> Self {
        self.cursor.row += above.len();
        above.append(&mut self.rows);
        Self { rows: above, cursor: self.cursor }
    }

    /// At most `height` rows: the last ones, unless the cursor would be left out.
    pub fn within(mut self, height: usize) -> Self {
        let first = self.rows.len().saturating_sub(height).min(self.cursor.row);
        self.rows.drain(..first);
        self.rows.truncate(height);
        self.cursor.row -= first;
        self
    }
}

impl Screen {
    pub fn new(color: bool) -> Self {
        Self { color, shown: Live::default(), width: 0, title: String::new() }
    }

    /// Adds `finished` for good, and replaces the live rows with as many of `live` as fit.
    pub fn draw(&mut self, finished: &[Line], live: Live) -> io::Result<()> {
        let size = Stream::Out.size();
        let mut live = live.within(size.rows.saturating_sub(1).max(1));
        live.rows = live.rows.into_iter().map(|row| row.cut(size.columns)).collect();
        live.cursor.column = live.cursor.column.min(size.columns - 1);
        if finished.is_empty() && live == self.shown && size.columns == self.width {
            return Ok(());
        }

        let mut frame = format!("{BEGIN_FRAME}\r{}", cursor_up(self.rows_above_cursor(size.columns)));
        if !finished.is_empty() || live.rows.len() < self.shown.rows.len() || size.columns != self.width {
            self.shown.rows.clear();
            frame += ERASE_BELOW;
            frame += &paint(finished, self.color);
        }
        frame += WRAP_OFF;
        for (index, row) in live.rows.iter().enumerate() {
            if index > 0 {
                frame += "\r\n";
            }
            if self.shown.rows.get(index) != Some(row) {
                frame += ERASE_ROW;
                frame += &row.paint(self.color);
            }
        }
        frame += WRAP_ON;
        frame += &cursor_up(live.rows.len().saturating_sub(live.cursor.row + 1));
        frame += &format!("\x1b[{}G{END_FRAME}", live.cursor.column + 1);
        self.shown = live;
        self.width = size.columns;
        Stream::Out.write(&frame)
    }

    /// Adds `finished`, and leaves the cursor at the start of an empty line for whoever writes next.
    pub fn release(&mut self, finished: &[Line]) -> io::Result<()> {
        // The next writer may set a title of its own.
        self.title.clear();
        self.draw(finished, Live::default())
    }

    /// Empties the whole screen, as Ctrl-L does in a shell.
    pub fn wipe(&mut self) -> io::Result<()> {
        self.draw(&[], Live::default())?;
        Stream::Out.write(CLEAR_SCREEN)
    }

    pub fn set_title(&mut self, title: &str) -> io::Result<()> {
        if title == self.title {
            return Ok(());
        }
        self.title = title.into();
        Stream::Out.write(&format!("\x1b]2;{}\x07", text::one_line(&text::plain(title), 100)))
    }

    /// A terminal that was made narrower has wrapped the rows that no longer fit.
    fn rows_above_cursor(&self, width: usize) -> usize {
        let above = self.shown.rows.iter().take(self.shown.cursor.row);
        let rows_taken = |row: &Line| if row.is_blank() { 1 } else { row.width().div_ceil(width) };
        above.map(rows_taken).sum::<usize>() + self.shown.cursor.column / width
    }
}

fn cursor_up(rows: usize) -> String {
    if rows == 0 { String::new() } else { format!("\x1b[{rows}A") }
}
