//! The message being written: the editor, with the menu under it and the history behind it.

use std::sync::Arc;

use super::editor::Editor;
use super::history::History;
use super::menu::{self, Kind, Menu};
use super::picker::Picker;
use crate::app::App;
use crate::ui::render::{Line, Page};
use crate::ui::terminal::{Key, Live};

#[derive(Default)]
pub struct Prompt {
    pub editor: Editor,
    pub history: History,
    /// Missing while the app starts. Keys edit the line all the same.
    app: Option<Arc<App>>,
    menu: Option<Menu>,
    /// The word whose menu was last drawn. Enter takes no choice that the user has not seen.
    word_on_screen: Option<String>,
    /// The text at which the menu was put away, by Esc or by recalling a line.
    menu_closed_at: Option<String>,
    recall: Option<Recall>,
    /// Ctrl-R's list.
    search: Option<Picker>,
}

/// The state of going through the history with Up and Down.
struct Recall {
    /// 1 for the newest line.
    steps_back: usize,
    /// What was being written before.
    unsent: Editor,
}

impl Prompt {
    pub fn serve(&mut self, app: Arc<App>) {
        self.app = Some(app);
    }

    /// Whether nothing is being written.
    pub fn is_idle(&self) -> bool {
        self.editor.is_empty() && self.search.is_none()
    }

    pub fn is_listing_files(&self) -> bool {
        self.menu.as_ref().is_some_and(Menu::is_growing)
    }

    /// Closes the search or the menu. Returns false if neither was open.
    pub fn close_list(&mut self) -> bool {
        if self.search.take().is_some() {
            return true;
        }
        self.update_menu();
        self.menu_closed_at = Some(self.editor.text().into());
        self.menu.take().is_some_and(|menu| menu.selected().is_some())
    }

    /// Empties the line, and returns what it held.
    pub fn take(&mut self) -> String {
        self.search = None;
        self.recall = None;
        self.menu = None;
        self.menu_closed_at = None;
        self.word_on_screen = None;
        self.editor.take()
    }

    /// Puts text of the user's back into the line, after anything that is there.
    pub fn restore(&mut self, text: &str) {
        if !self.editor.is_empty() {
            self.editor.press(Key::PageDown);
            self.editor.insert("\n");
        }
        self.editor.insert(text);
        self.menu_closed_at = Some(self.editor.text().into());
    }

    /// Returns the message that `key` sends, if it sends one.
    pub fn press(&mut self, key: Key, page: Page) -> Option<String> {
        if self.search.is_some() {
            self.press_in_search(key);
            return None;
        }
        match key {
            Key::Enter => return self.enter(),
            Key::Tab => self.tab(),
            Key::Ctrl('r') => {
                let lines = self.history_lines().iter().rev().cloned().collect();
                self.search = Some(Picker::new("Search the history".into(), lines));
            }
            Key::Up | Key::Ctrl('p') => self.go_up_or_down(&key, -1, page),
            Key::Down | Key::Ctrl('n') => self.go_up_or_down(&key, 1, page),
            _ => self.editor.press(key),
        }
        None
    }

    /// The line in at most `height` rows, and below it the menu or else `footer`.
    pub fn show(&mut self, footer: Vec<Line>, page: Page, height: usize) -> Live {
        if let Some(search) = &self.search {
            return search.show(page);
        }
        self.update_menu();
        self.word_on_screen = self.menu.as_ref().map(|menu| menu.word().into());
        let menu = self.menu.as_ref().map(|menu| menu.show(page)).unwrap_or_default();
        let mut live = self.editor.show(page.width).within(height);
        live.rows.extend(if menu.is_empty() { footer } else { menu });
        live
    }

    fn press_in_search(&mut self, key: Key) {
        let Some(search) = &mut self.search else { return };
        let key = match key {
            Key::Ctrl('r') => Key::Down,
            Key::Tab => Key::Enter,
            other => other,
        };
        if let Some(picked) = search.press(key) {
            self.editor.set(search.option(picked));
            self.menu_closed_at = Some(self.editor.text().into());
            self.search = None;
        }
    }

    fn enter(&mut self) -> Option<String> {
        if let Some(menu) = &self.menu
            && self.word_on_screen.as_deref() == Some(menu.word())
            && menu::last_word(self.editor.before_cursor()) == menu.word()
            && let Some(choice) = menu.selected()
            && choice.text != menu.word()
        {
            let ending = if matches!(choice.kind, Kind::File | Kind::Folder) { " " } else { "" };
            self.editor.complete(menu.word().len(), &format!("{}{ending}", choice.text));
            if choice.kind != Kind::Command {
                return None;
            }
        }
        if self.editor.before_cursor().ends_with('\\') {
            self.editor.complete(1, "\n");
            return None;
        }
        let message = self.take();
        let message = message.trim_start_matches('\n').trim_end();
        (!message.is_empty()).then(|| message.into())
    }

    /// Takes the menu's choice, and goes on inside it if it is a folder.
    fn tab(&mut self) {
        self.menu_closed_at = None;
        self.update_menu();
        if let Some(menu) = &self.menu {
            let Some(choice) = menu.selected() else { return };
            let ending = if matches!(choice.kind, Kind::File | Kind::Command) { " " } else { "" };
            self.editor.complete(menu.word().len(), &format!("{}{ending}", choice.text));
        } else if menu::last_word(self.editor.before_cursor()).is_empty() {
            self.editor.insert("\t");
        } else if let Some(app) = &self.app {
            self.editor.insert(&menu::rest_of_host(self.editor.before_cursor(), app));
        }
    }

    /// Moves in the menu, else in the text, else in the history. `step` is -1 for up.
    fn go_up_or_down(&mut self, key: &Key, step: isize, page: Page) {
        self.update_menu();
        if self.menu.as_mut().is_some_and(|menu| menu.move_selection(key)) {
            return;
        }
        if self.editor.move_by_row(step, page.width) {
            return;
        }
        let steps_back = self.recall.as_ref().map_or(0, |recall| recall.steps_back);
        match steps_back.checked_add_signed(-step) {
            None => {}
            Some(0) => self.editor = self.recall.take().map(|recall| recall.unsent).unwrap_or_default(),
            Some(steps_back) => self.recall_line(steps_back),
        }
    }

    fn recall_line(&mut self, steps_back: usize) {
        let Some(line) = self.history_lines().iter().nth_back(steps_back - 1).cloned() else { return };
        let unsent = self.recall.take().map_or_else(|| self.editor.clone(), |recall| recall.unsent);
        self.recall = Some(Recall { steps_back, unsent });
        self.editor.set(&line);
        // An open menu would take the next Up for itself.
        self.menu_closed_at = Some(self.editor.text().into());
    }

    fn history_lines(&mut self) -> &[String] {
        match &self.app {
            Some(app) => self.history.lines(|| app.history_files()),
            None => &[],
        }
    }

    fn update_menu(&mut self) {
        self.menu_closed_at.take_if(|text| text != self.editor.text());
        let before = self.editor.before_cursor();
        let ends_word = self.editor.text()[before.len()..].chars().next().is_none_or(char::is_whitespace);
        match &self.app {
            Some(app) if self.menu_closed_at.is_none() && ends_word && Menu::is_wanted(before) => {
                self.menu.get_or_insert_default().update(before, app);
            }
            _ => self.menu = None,
        }
    }
}
