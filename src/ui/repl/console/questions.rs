//! Puts the app's questions on the screen, one at a time and never under the user's fingers.

use std::time::Duration;

use super::Console;
use crate::base::Cancel;
use crate::event::Answer;
use crate::ui::repl::question::Dialog;
use crate::ui::terminal::Key;

/// A question opens only after this long without a key, or the longer time if a message is half written.
const PAUSE: Duration = Duration::from_millis(250);
const PAUSE_IN_A_MESSAGE: Duration = Duration::from_secs(1);

impl Console {
    pub(super) fn tend_questions(&mut self, cancel: &Cancel) {
        if cancel.is_cancelled() {
            self.shared.view().questions.clear();
            self.close_question(None);
            return;
        }
        if self.dialog.is_some() || self.shared.view().questions.is_empty() {
            return;
        }
        // Whatever was typed before the question shows is not an answer to it.
        self.read_keys();
        let pause = if self.prompt.is_idle() { PAUSE } else { PAUSE_IN_A_MESSAGE };
        if !self.keyboard.has_keys() && self.keyboard.time_since_last_key() >= pause {
            self.open_question();
        }
    }

    pub(super) fn press_at_question(&mut self, key: Key) {
        if matches!(key, Key::Escape | Key::Ctrl('d')) {
            self.close_question(None);
        } else if let Some(answer) = self.dialog.as_mut().and_then(|dialog| dialog.press(key)) {
            self.close_question(Some(answer));
        }
    }

    /// Words that were typed at the question are never lost: they are the answer, or go to the prompt.
    pub(super) fn close_question(&mut self, answer: Option<Answer>) {
        let Some(dialog) = self.dialog.take() else { return };
        let page = self.page();
        // The view is locked first, so that the record stands above whatever the answer sets off.
        let mut view = self.shared.view();
        let closed = dialog.close(answer, page);
        view.activity.restart_clocks();
        view.transcript.end_question(closed.record);
        if !closed.unsent.trim().is_empty() {
            self.prompt.restore(&closed.unsent);
        }
    }

    fn open_question(&mut self) {
        let mut view = self.shared.view();
        let Some(question) = view.questions.pop_front() else { return };
        let (dialog, lines) = Dialog::open(question, !self.prompt.is_idle(), self.page());
        view.transcript.begin_question(lines);
        drop(view);
        self.dialog = Some(dialog);
        if let Some(began) = self.busy_since {
            self.ring_if_long(began);
        }
    }
}
