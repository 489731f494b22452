//! The line on which a password is typed. Nothing of it is drawn, not even its length.

use super::editor::Editor;
use crate::ui::render::style::DIM;
use crate::ui::render::{Line, Page};
use crate::ui::terminal::{Key, Live};

#[derive(Default)]
pub struct HiddenLine(String);

impl HiddenLine {
    /// Returns the line once Enter has ended it.
    pub fn press(&mut self, key: Key) -> Option<String> {
        match key {
            // A stray Enter must not count as a wrong password.
            Key::Enter if !self.0.is_empty() => return Some(std::mem::take(&mut self.0)),
            Key::Char(character) => self.0.push(character),
            // Whatever followed a line break would be read as the answer to something else.
            Key::Paste(text) => self.0 += text.split(['\r', '\n']).next().unwrap_or_default(),
            Key::Backspace => _ = self.0.pop(),
            Key::Ctrl('u') => self.0.clear(),
            _ => {}
        }
        None
    }

    pub fn show(page: Page) -> Live {
        let mut live = Editor::default().show(page.width);
        let hint = "What you type is hidden, and the model never sees it · Esc declines";
        live.rows.extend(Line::spaces(2).paragraph(DIM, hint, page.width));
        live
    }
}
