//! Where each key goes: to a question, to the running turn, or to the prompt.

use super::Console;
use crate::app::PICK_A_MESSAGE;
use crate::base::text;
use crate::ui::repl::editor::is_command;
use crate::ui::repl::{external_editor, images};
use crate::ui::terminal::{Exit, Key, MAX_PASTE_BYTES, read_keys};

impl Console {
    pub(super) fn read_keys(&mut self) {
        match read_keys() {
            Some(keys) => self.keyboard.add(keys),
            None => self.exit.request(Exit::HUNG_UP),
        }
    }

    /// At the prompt it stops after a message, since the keys behind that belong to its turn.
    pub(super) fn handle_keys(&mut self) {
        while self.busy_since.is_some() || self.queued.is_empty() {
            let Some(key) = self.next_key() else { return };
            self.tip = None;
            self.handle(key);
        }
    }

    fn next_key(&mut self) -> Option<Key> {
        let written = self.prompt.editor.text();
        let app = self.app.as_ref();
        self.keyboard.next_key(|rest_of_line| {
            let line = format!("{written}{rest_of_line}");
            let name = line.strip_prefix('/').and_then(|command| command.split(' ').next());
            !line.contains('\n') && name.is_some_and(|name| app.is_none_or(|app| app.has_command(name)))
        })
    }

    fn handle(&mut self, key: Key) {
        let follows_escape = std::mem::take(&mut self.follows_escape);
        match key {
            Key::Ctrl('c') => self.interrupt(),
            Key::Ctrl('z') => {
                self.release_screen();
                self.raw.suspend();
            }
            Key::Ctrl('l') => self.exit.on_write_error(self.screen.wipe()),
            Key::OversizedPaste => self.events().warn(format!(
                "The paste is over {}, so none of it was taken. Save it to a file and name that.",
                text::size(MAX_PASTE_BYTES as u64)
            )),
            _ if self.dialog.is_some() => self.press_at_question(key),
            Key::Escape => self.escape(follows_escape),
            Key::Ctrl('d') if self.prompt.is_idle() => self.leave(),
            Key::Ctrl('o') => self.unfold(),
            Key::Ctrl('g') => self.open_editor(),
            Key::Ctrl('v') => self.paste_image(),
            // This is what some terminals paste when the clipboard holds only an image.
            Key::Paste(text) if text.is_empty() => self.paste_image(),
            Key::Paste(text) => self.paste(text),
            Key::Ctrl('b') if self.can_stop_waiting() => self.stop_waiting(),
            Key::ShiftTab => self.step_mode(),
            Key::Up if self.prompt.is_idle() && self.take_back_waiting() => {}
            _ => self.press_at_prompt(key),
        }
    }

    fn press_at_prompt(&mut self, key: Key) {
        if let Some(message) = self.prompt.press(key, self.page()) {
            self.send(message);
            self.offer_returned();
        }
    }

    /// Ctrl-C.
    fn interrupt(&mut self) {
        if self.busy_since.is_some() {
            self.stop_turn();
        } else if self.prompt.is_idle() && self.returned.is_empty() {
            self.tip = Some("Ctrl-D or /exit leaves");
        } else {
            self.prompt.take();
            self.offer_returned();
        }
    }

    fn escape(&mut self, follows_escape: bool) {
        if self.prompt.close_list() {
            return;
        }
        if self.busy_since.is_some() {
            self.stop_turn();
        } else if follows_escape {
            self.queued.push_back(PICK_A_MESSAGE.into());
        } else if self.prompt.is_idle() {
            self.follows_escape = true;
            self.tip = Some("Esc again goes back to an earlier message");
        }
    }

    fn stop_turn(&mut self) {
        self.is_leaving = false;
        self.shared.interrupt();
    }

    /// Ctrl-D.
    fn leave(&mut self) {
        let is_stopping = self.shared.view().is_stopping();
        if is_stopping {
            // This way of leaving has a deadline, so it also ends a turn that will not stop.
            self.exit.request(0);
        } else {
            self.is_leaving = true;
        }
    }

    fn unfold(&mut self) {
        let mut view = self.shared.view();
        let lines = view.folded.unfold(self.page());
        if lines.is_empty() {
            self.tip = Some("Nothing more was cut short");
        }
        view.transcript.interject(lines);
    }

    /// While a message is being written, Ctrl-B moves the cursor as it always does.
    pub(super) fn can_stop_waiting(&self) -> bool {
        self.prompt.is_idle() && self.app.as_ref().is_some_and(|app| app.is_waiting_for_command())
    }

    fn stop_waiting(&self) {
        if let Some(app) = &self.app {
            app.stop_waiting_for_commands();
        }
    }

    fn step_mode(&mut self) {
        if let Some(Err(error)) = self.app.as_ref().map(|app| app.step_mode()) {
            self.events().info(format!("{error:#}"));
        }
    }

    fn open_editor(&mut self) {
        self.release_screen();
        let written = self.prompt.editor.message();
        match self.raw.lend(|| external_editor::edit(&written, &self.config.site)) {
            Ok(edited) => self.prompt.editor.set(&edited),
            Err(error) => self.events().warn(format!("{error:#}")),
        }
    }

    fn paste(&mut self, text: String) {
        // After `!open` or `/export`, a path is meant as a path.
        let is_argument = is_command(self.prompt.editor.text());
        match images::dropped_image(&text) {
            Some(mention) if !is_argument => self.prompt.editor.insert_image(mention),
            _ => self.press_at_prompt(Key::Paste(text)),
        }
    }

    fn paste_image(&mut self) {
        match self.images.take_from_clipboard(&self.config.site) {
            Ok(mention) => self.prompt.editor.insert_image(mention),
            Err(error) => self.events().warn(format!("{error:#}")),
        }
    }
}
