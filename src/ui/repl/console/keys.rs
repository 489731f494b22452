//! Where each key goes: to rustyline, the draft, a question or the running turn.

use std::time::Duration;

use super::Console;
use crate::base::Cancel;
use crate::ui::render::Line;
use crate::ui::repl::draft::is_command;
use crate::ui::repl::input::Request;
use crate::ui::repl::question::{Dialog, QUIET, Verdict};
use crate::ui::repl::ring_if_long;
use crate::ui::terminal::{Exit, Key, Stream, read_keys};

/// A question waits for so long a pause in a message that is being typed.
const PAUSE_IN_TYPING: Duration = Duration::from_secs(1);

impl Console {
    pub(super) fn edit_line(&mut self) {
        let Some(session) = &mut self.session else { return };
        self.tip = None;
        let wake_up_is_due = self.shared.view().wake_up_is_due;
        self.exit.unless_written(self.screen.draw(&[], vec![Line::default(); 2], (1, 0)));
        let Some(input) = session.editor.edit(&mut self.keyboard.draft, wake_up_is_due) else {
            return self.exit.request(Exit::HUNG_UP);
        };
        let (_, (cursor_row, _)) = self.keyboard.draft.rows(Stream::Out.size().0);
        self.exit.unless_written(self.screen.take_back(cursor_row + 1));
        if !input.is_empty() {
            self.read_keys(&input);
        }
    }

    pub(super) fn read_keys(&mut self, already_read: &str) {
        match read_keys(already_read) {
            Some(keys) => self.keyboard.add(keys),
            None => self.exit.request(Exit::HUNG_UP),
        }
    }

    /// At the prompt it stops after a message: the keys behind that belong to its turn.
    pub(super) fn handle_keys(&mut self) {
        while (self.busy_since.is_some() || self.queued.is_empty())
            && let Some((key, _)) = self.keyboard.next_key()
        {
            let completer = self.session.as_ref().map(|session| &session.completer);
            match &mut self.dialog {
                Some(dialog) if key != Key::Ctrl('c') => {
                    dialog.press(key).into_iter().for_each(|verdict| self.answer(verdict))
                }
                _ => self.keyboard.press(key, completer).into_iter().for_each(|request| self.grant(request)),
            }
        }
    }

    fn grant(&mut self, request: Request) {
        match request {
            Request::Send(message) => self.queue(message),
            Request::Interrupt | Request::Escape if self.busy_since.is_some() => {
                self.is_leaving = false;
                self.shared.interrupt();
            }
            Request::Interrupt if self.keyboard.draft.take().is_empty() => {
                self.tip = Some("Ctrl-D or /exit leaves")
            }
            Request::Interrupt | Request::Escape => {}
            // The way out of a turn that will not stop, since leaving like this has a deadline.
            Request::Leave if self.shared.view().is_stopping() => self.exit.request(0),
            Request::Leave => self.is_leaving = true,
            Request::Suspend => {
                self.clear();
                self.raw.suspend();
            }
            Request::OpenEditor => {
                self.clear();
                if let Err(error) = self.raw.lend(|| self.keyboard.open_editor(&self.config.env)) {
                    self.events().warn(format!("{error:#}"));
                }
            }
        }
    }

    /// Gives queued messages to a turn that is under way. Commands, and what follows them, wait.
    pub(super) fn steer(&mut self) {
        let (Some(session), mut view) = (&self.session, self.shared.view()) else { return };
        while let Some(text) = self.queued.pop_front_if(|text| view.activity.has_asked && !is_command(text)) {
            view.steering.push(text.clone());
            session.app.steering().push(text);
        }
    }

    pub(super) fn tend_questions(&mut self, cancel: &Cancel) {
        if cancel.is_cancelled() {
            self.shared.view().questions.clear();
            self.answer(Verdict(None));
        } else if self.dialog.is_none() && !self.shared.view().questions.is_empty() {
            // Whatever was typed before the question shows is not an answer to it.
            self.read_keys("");
            let pause = if self.keyboard.draft.text.is_empty() { QUIET } else { PAUSE_IN_TYPING };
            if self.keyboard.has_keys() || self.keyboard.quiet() < pause {
                return;
            }
            let mut view = self.shared.view();
            let Some(question) = view.questions.pop_front() else { return };
            let (dialog, lines) = Dialog::open(question, view.transcript.page());
            view.transcript.question(lines);
            self.dialog = Some(dialog);
            drop(view);
            self.busy_since.into_iter().for_each(ring_if_long);
        }
    }

    pub(super) fn answer(&mut self, verdict: Verdict) {
        let Some(dialog) = self.dialog.take() else { return };
        let mut view = self.shared.view();
        view.activity.restart_clocks();
        view.transcript.answer_question(dialog.close(verdict));
    }
}
