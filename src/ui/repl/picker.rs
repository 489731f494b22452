//! A list that narrows as the user types: sessions, earlier messages, the lines of the history.

use super::editor::Editor;
use super::list::Selection;
use crate::base::text;
use crate::ui::render::style::{ACCENT, BOLD, DIM, PLAIN};
use crate::ui::render::{Line, Page};
use crate::ui::terminal::{Key, Live};

pub struct Picker {
    title: String,
    options: Vec<String>,
    filter: Editor,
    /// The indices of the options that hold every word of the filter, in any letter case.
    matching: Vec<usize>,
    selection: Selection,
}

impl Picker {
    pub fn new(title: String, options: Vec<String>) -> Self {
        let matching = (0..options.len()).collect();
        Self { title, options, filter: Editor::default(), matching, selection: Selection::default() }
    }

    pub fn option(&self, index: usize) -> &str {
        &self.options[index]
    }

    /// Returns the index of the option that `key` picks, if it picks one.
    pub fn press(&mut self, key: Key) -> Option<usize> {
        if key == Key::Enter {
            return self.matching.get(self.selection.index).copied();
        }
        if !self.selection.press(&key, self.matching.len()) {
            self.filter.press(key);
            self.narrow();
        }
        None
    }

    pub fn show(&self, page: Page) -> Live {
        let title = Line::new(ACCENT, "? ").paragraph(BOLD, &self.title, page.width);
        let mut live = self.filter.show(page.width).below(title);
        for place in self.selection.window(self.matching.len()) {
            let style = if place == self.selection.index { BOLD } else { PLAIN };
            let option = text::one_line(&self.options[self.matching[place]], page.width);
            live.rows.push(self.selection.marker(place).with(style, &option));
        }
        let place = self.selection.place(self.matching.len());
        live.rows.push(Line::new(DIM, &format!("  {place} · type to filter · ↑↓ · Enter · Esc")));
        live
    }

    fn narrow(&mut self) {
        let filter = self.filter.message().to_lowercase();
        let fits = |index: &usize| {
            let option = self.options[*index].to_lowercase();
            filter.split_whitespace().all(|word| option.contains(word))
        };
        self.matching = (0..self.options.len()).filter(fits).collect();
        self.selection = Selection::default();
    }
}
