//! The message being written. rustyline edits it at an idle prompt; during a turn these few keys do.

use std::mem::take;

use crate::base::text;
use crate::ui::render::style::{ACCENT, PLAIN};
use crate::ui::render::{Line, columns, message};
use crate::ui::terminal::Key;

/// A longer paste stands in the line as a label.
const SHOWN_LINES: usize = 10;
const SHOWN_BYTES: usize = 1000;
const TAB_STOP: usize = 8;

#[derive(Default)]
pub struct Draft {
    pub text: String,
    /// A byte of `text`.
    pub cursor: usize,
    /// Each label with the text that it stands for.
    pastes: Vec<(String, String)>,
}

impl Draft {
    pub fn edit(&mut self, key: Key) {
        let (before, after) = self.text.split_at(self.cursor);
        let previous = self.cursor - before.chars().next_back().map_or(0, char::len_utf8);
        let next = self.cursor + after.chars().next().map_or(0, char::len_utf8);
        let line_start = || before.rfind('\n').map_or(0, |newline| newline + 1);
        let line_end = || self.cursor + after.find('\n').unwrap_or(after.len());
        match key {
            Key::Char(character) => self.insert(character.encode_utf8(&mut [0; 4])),
            Key::Newline => self.insert("\n"),
            Key::Paste(text) => self.paste(&text),
            Key::Left | Key::Ctrl('b') => self.cursor = previous,
            Key::Right | Key::Ctrl('f') => self.cursor = next,
            Key::Home | Key::Ctrl('a') => self.cursor = line_start(),
            Key::End | Key::Ctrl('e') => self.cursor = line_end(),
            Key::Backspace => self.remove(previous, self.cursor),
            Key::Delete | Key::Ctrl('d') => self.remove(self.cursor, next),
            Key::Ctrl('u') => self.remove(line_start(), self.cursor),
            Key::Ctrl('k') => self.remove(self.cursor, line_end()),
            Key::Ctrl('w') => {
                let kept = before.trim_end().trim_end_matches(|character: char| !character.is_whitespace());
                self.remove(kept.len(), self.cursor);
            }
            _ => {}
        }
    }

    pub fn insert(&mut self, text: &str) {
        self.text.insert_str(self.cursor, text);
        self.cursor += text.len();
    }

    pub fn paste(&mut self, pasted: &str) {
        let pasted = text::plain(pasted);
        let lines = pasted.lines().count();
        let is_shown = lines <= SHOWN_LINES && pasted.len() <= SHOWN_BYTES;
        // A README that opens with `![logo]` must not run, nor git's ` ! [rejected] main -> main`.
        let is_quotation = !is_shown || lines > 1 || pasted.trim_start().starts_with("! ");
        let would_run = is_command(&pasted) && self.text[..self.cursor].trim().is_empty();
        let pasted = if is_quotation && would_run { format!("Pasted:\n{pasted}") } else { pasted };
        if is_shown {
            return self.insert(&pasted);
        }
        let label = format!("[paste {}: {}]", self.pastes.len() + 1, text::count(lines, "line"));
        self.insert(&label);
        self.pastes.push((label, pasted));
    }

    /// Empties it, and returns the message with its pastes in full.
    pub fn take(&mut self) -> String {
        let Self { text, pastes, .. } = take(self);
        // Last first, so that a label within a paste stays text.
        let mut found: Vec<_> =
            pastes.iter().filter_map(|paste| Some((text.find(&paste.0)?, paste))).collect();
        found.sort_by_key(|(start, _)| std::cmp::Reverse(*start));
        found.into_iter().fold(text, |mut text, (start, (label, pasted))| {
            text.replace_range(start..start + label.len(), pasted);
            text
        })
    }

    /// The prompt and the text as rustyline lays them out, and the cursor's row and column.
    pub fn rows(&self, width: usize) -> (Vec<Line>, (usize, usize)) {
        let mut rows = Vec::new();
        let (mut row, mut cursor) = (Line::new(ACCENT, message::PROMPT), (0, 0));
        let mut column = row.width();
        for (index, character) in self.text.char_indices().chain([(self.text.len(), '\n')]) {
            let cells = if character == '\t' { TAB_STOP - column % TAB_STOP } else { columns(character) };
            let holds_cursor = index == self.cursor;
            if column + cells.max(holds_cursor.into()) > width {
                rows.push(take(&mut row));
                column = 0;
            }
            if holds_cursor {
                cursor = (rows.len(), column);
            }
            column += cells;
            match character {
                '\n' => {
                    rows.push(take(&mut row));
                    column = 0;
                }
                '\t' => row.push(PLAIN, &" ".repeat(cells)),
                _ => row.push(PLAIN, character.encode_utf8(&mut [0; 4])),
            }
        }
        (rows, cursor)
    }

    fn remove(&mut self, start: usize, end: usize) {
        self.text.drain(start..end);
        self.cursor = start;
    }
}

/// Whether `text` is for myco rather than for the model. `/usr/bin` is not.
pub fn is_command(text: &str) -> bool {
    let word = text.split_whitespace().next().unwrap_or_default();
    word.starts_with('!') || word.strip_prefix('/').is_some_and(|name| !name.contains('/'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ui::render::paint;

    #[test]
    fn keys_edit_whole_characters() {
        let mut draft = Draft::default();
        draft.insert("one 日本 three");
        for key in [Key::Ctrl('w'), Key::Left, Key::Backspace, Key::Char('é'), Key::Home, Key::Delete] {
            draft.edit(key);
        }
        assert_eq!(draft.take(), "ne 日é ");
    }

    #[test]
    fn a_long_paste_is_a_label_until_it_is_sent() {
        let (mut draft, pasted) = (Draft::default(), "[paste 2: 20 lines]\n".repeat(20));
        draft.paste(&pasted);
        draft.paste(&pasted);
        assert_eq!(draft.text, "[paste 1: 20 lines][paste 2: 20 lines]");
        assert_eq!(draft.take(), pasted.repeat(2));
    }

    #[test]
    fn a_full_row_puts_the_cursor_on_the_next() {
        let mut draft = Draft::default();
        draft.insert("abc日\n123456");
        let (rows, cursor) = draft.rows(6);
        assert_eq!((paint(&rows, false).as_str(), cursor), ("› abc\n日\n123456\n\n", (3, 0)));
    }
}
