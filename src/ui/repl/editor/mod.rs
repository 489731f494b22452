//! The one line editor: for the prompt, during a turn, at a question and in a list's filter.

mod layout;

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use crate::base::text;
use crate::ui::terminal::Key;

/// A longer paste stands in the line as a placeholder.
const SHOWN_LINES: usize = 10;
const SHOWN_BYTES: usize = 1000;
const UNDO_STEPS: usize = 100;
/// Each placeholder is one character of this private plane of Unicode, so every key takes it as a unit.
const FIRST_PLACEHOLDER: u32 = 0x10_0000;

#[derive(Clone, Default)]
pub struct Editor {
    text: String,
    /// A byte of `text`.
    cursor: usize,
    placeholders: Vec<Placeholder>,
    /// What was last removed by the word or the line, for Ctrl-Y.
    killed: String,
    /// The text and the cursor before each change.
    undo_steps: Vec<(String, usize)>,
}

#[derive(Clone)]
struct Placeholder {
    label: String,
    /// What is sent in its place.
    content: String,
}

impl Editor {
    /// As it stands in the line, with a character for each placeholder.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn before_cursor(&self) -> &str {
        &self.text[..self.cursor]
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// Does what an editing key asks. Any other key does nothing.
    pub fn press(&mut self, key: Key) {
        match key {
            Key::Char(character) => self.type_character(character),
            Key::Newline => self.insert("\n"),
            Key::Paste(text) => self.paste(&text),
            Key::Left | Key::Ctrl('b') => self.cursor = self.previous_character(),
            Key::Right | Key::Ctrl('f') => self.cursor = self.next_character(),
            Key::WordLeft | Key::Alt('b') => self.cursor = self.word_start(),
            Key::WordRight | Key::Alt('f') => self.cursor = self.word_end(),
            Key::Home | Key::Ctrl('a') => self.cursor = self.line_start(),
            Key::End | Key::Ctrl('e') => self.cursor = self.line_end(),
            Key::PageUp | Key::Alt('<') => self.cursor = 0,
            Key::PageDown | Key::Alt('>') => self.cursor = self.text.len(),
            Key::Backspace => self.replace(self.previous_character()..self.cursor, ""),
            Key::Delete | Key::Ctrl('d') => self.replace(self.cursor..self.next_character(), ""),
            Key::DeleteWordLeft => self.kill(self.word_start()..self.cursor),
            Key::DeleteWordRight | Key::Alt('d') => self.kill(self.cursor..self.word_end()),
            Key::Ctrl('w') => self.kill(self.after_previous_space()..self.cursor),
            // At the edge of a line these take the line break, so that they can be held down.
            Key::Ctrl('u') => self.kill(self.line_start().min(self.previous_character())..self.cursor),
            Key::Ctrl('k') => self.kill(self.cursor..self.line_end().max(self.next_character())),
            Key::Ctrl('y') => self.insert(&self.killed.clone()),
            Key::Ctrl('t') => self.transpose(),
            Key::Ctrl('_') => self.undo(),
            _ => {}
        }
    }

    /// Inserts text that the user wrote or chose, whatever its length.
    pub fn insert(&mut self, text: &str) {
        let text = text::plain(text);
        let lines = text.lines().count();
        if text.len() > SHOWN_BYTES * SHOWN_LINES || text.contains(is_placeholder) {
            self.insert_placeholder("paste", &format!(": {}", text::count(lines, "line")), text);
        } else {
            self.replace(self.cursor..self.cursor, &text);
        }
    }

    /// Inserts text from elsewhere, which must not run as a command unless it plainly is one.
    pub fn paste(&mut self, pasted: &str) {
        let mut pasted = text::plain(pasted);
        let lines = pasted.lines().count();
        let is_short = lines <= SHOWN_LINES && pasted.len() <= SHOWN_BYTES;
        // A README that opens with `![logo]` must not run, nor git's ` ! [rejected] main -> main`.
        let is_quotation = !is_short || lines > 1 || pasted.trim_start().starts_with("! ");
        if is_quotation && is_command(&pasted) && self.before_cursor().trim().is_empty() {
            pasted.insert_str(0, "Pasted:\n");
        }
        if is_short {
            self.insert(&pasted);
        } else {
            self.insert_placeholder("paste", &format!(": {}", text::count(lines, "line")), pasted);
        }
    }

    /// Inserts `[image 1]`, for which `mention` is sent.
    pub fn insert_image(&mut self, mention: String) {
        if self.before_cursor().ends_with(|character: char| !character.is_whitespace()) {
            self.insert(" ");
        }
        self.insert_placeholder("image", "", mention);
    }

    /// Replaces the `length` bytes before the cursor.
    pub fn complete(&mut self, length: usize, completion: &str) {
        self.replace(self.cursor - length..self.cursor, completion);
    }

    /// Replaces all of the text. Undo brings it back.
    pub fn set(&mut self, text: &str) {
        self.replace(0..self.text.len(), "");
        self.insert(text);
    }

    /// The text with what each placeholder stands for.
    pub fn message(&self) -> String {
        self.expand(&self.text)
    }

    /// Empties the editor, and returns its message.
    pub fn take(&mut self) -> String {
        let message = self.message();
        *self = Self { killed: std::mem::take(&mut self.killed), ..Self::default() };
        message
    }

    fn type_character(&mut self, character: char) {
        // Undo takes back a word at a time, so only a word's first letter is a step.
        if character.is_alphanumeric() && self.before_cursor().ends_with(char::is_alphanumeric) {
            self.text.insert(self.cursor, character);
            self.cursor += character.len_utf8();
        } else {
            self.insert(character.encode_utf8(&mut [0; 4]));
        }
    }

    fn insert_placeholder(&mut self, kind: &str, remark: &str, content: String) {
        let Some(character) = char::from_u32(FIRST_PLACEHOLDER + self.placeholders.len() as u32) else {
            return;
        };
        let label = format!("[{kind} {}{remark}]", self.placeholders.len() + 1);
        self.placeholders.push(Placeholder { label, content });
        self.replace(self.cursor..self.cursor, character.encode_utf8(&mut [0; 4]));
    }

    fn placeholder(&self, character: char) -> Option<&Placeholder> {
        self.placeholders.get(u32::from(character).checked_sub(FIRST_PLACEHOLDER)? as usize)
    }

    fn expand(&self, text: &str) -> String {
        let mut expanded = String::new();
        for character in text.chars() {
            match self.placeholder(character) {
                Some(placeholder) => expanded += &placeholder.content,
                None => expanded.push(character),
            }
        }
        expanded
    }

    fn replace(&mut self, range: Range<usize>, replacement: &str) {
        if range.is_empty() && replacement.is_empty() {
            return;
        }
        if self.undo_steps.len() == UNDO_STEPS {
            self.undo_steps.remove(0);
        }
        self.undo_steps.push((self.text.clone(), self.cursor));
        self.cursor = range.start + replacement.len();
        self.text.replace_range(range, replacement);
    }

    fn kill(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.killed = self.expand(&self.text[range.clone()]);
            self.replace(range, "");
        }
    }

    fn undo(&mut self) {
        if let Some((text, cursor)) = self.undo_steps.pop() {
            self.text = text;
            self.cursor = cursor;
        }
    }

    /// Swaps the characters around the cursor, or at the end of a line the last two.
    fn transpose(&mut self) {
        let end = if self.cursor == self.line_end() { self.cursor } else { self.next_character() };
        let swapped: String = self.text[..end].graphemes(true).rev().take(2).collect();
        self.replace(end - swapped.len()..end, &swapped);
    }

    fn previous_character(&self) -> usize {
        self.cursor - self.before_cursor().graphemes(true).next_back().map_or(0, str::len)
    }

    fn next_character(&self) -> usize {
        self.cursor + self.text[self.cursor..].graphemes(true).next().map_or(0, str::len)
    }

    fn word_start(&self) -> usize {
        self.cursor - length_through_word(self.before_cursor().graphemes(true).rev())
    }

    fn word_end(&self) -> usize {
        self.cursor + length_through_word(self.text[self.cursor..].graphemes(true))
    }

    fn after_previous_space(&self) -> usize {
        self.before_cursor().trim_end().trim_end_matches(|character: char| !character.is_whitespace()).len()
    }

    fn line_start(&self) -> usize {
        self.before_cursor().rfind('\n').map_or(0, |newline| newline + 1)
    }

    fn line_end(&self) -> usize {
        self.text[self.cursor..].find('\n').map_or(self.text.len(), |newline| self.cursor + newline)
    }
}

/// Whether `text` is for myco rather than for the model. `/usr/bin` is not.
pub fn is_command(text: &str) -> bool {
    let word = text.split_whitespace().next().unwrap_or_default();
    word.starts_with('!') || word.strip_prefix('/').is_some_and(|name| !name.contains('/'))
}

fn is_placeholder(character: char) -> bool {
    u32::from(character) >= FIRST_PLACEHOLDER
}

/// The bytes up to the far end of the first word. A placeholder is a word by itself.
fn length_through_word<'a>(characters: impl Iterator<Item = &'a str>) -> usize {
    let mut length = 0;
    let mut is_in_word = false;
    for character in characters {
        let is_letter = character.starts_with(|first: char| first.is_alphanumeric() || first == '_');
        if is_in_word && !is_letter {
            break;
        }
        length += character.len();
        if character.starts_with(is_placeholder) {
            break;
        }
        is_in_word = is_letter;
    }
    length
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ui::render::paint;
    use crate::ui::terminal::Position;

    #[test]
    fn keys_edit_whole_characters() {
        let mut editor = Editor::default();
        editor.insert("one 日本 three");
        for key in [Key::Ctrl('w'), Key::Left, Key::Backspace, Key::Char('é'), Key::Home, Key::Delete] {
            editor.press(key);
        }
        assert_eq!(editor.take(), "ne 日é ");
    }

    #[test]
    fn a_long_paste_is_a_label_until_it_is_sent() {
        let mut editor = Editor::default();
        let pasted = "[paste 2: 20 lines]\n".repeat(20);
        editor.paste(&pasted);
        editor.paste(&pasted);
        assert_eq!(paint(&editor.show(80).rows, false), "› [paste 1: 20 lines][paste 2: 20 lines]\n");
        assert_eq!(editor.take(), pasted.repeat(2));
    }

    #[test]
    fn a_full_row_leaves_room_for_the_cursor() {
        let mut editor = Editor::default();
        editor.insert("abcdefg日\n12345678");
        let live = editor.show(11);
        assert_eq!(paint(&live.rows, false), "› abcdefg\n  日\n  12345678\n");
        assert_eq!(live.cursor, Position { row: 2, column: 10 });
    }
}
