//! What is sent while myco works. A message steers the turn, a command that only shows something
//! answers at once, and any other command waits for the turn to end.

use super::Console;
use crate::base::threads;
use crate::ui::render::message;

impl Console {
    pub fn send(&mut self, text: String) {
        self.prompt.history.add(&text);
        let is_in_turn = self.shared.view().activity.has_asked_model;
        match &self.app {
            Some(app) if is_in_turn && app.answers_at_once(&text) => self.answer_at_once(text),
            _ => self.queued.push_back(text),
        }
    }

    /// What was sent too late for the turn is sent next. After a turn that `went_wrong` it returns
    /// to the user instead, since it may no longer apply.
    pub fn reclaim_unsent(&mut self, went_wrong: bool) {
        let unsent = self.app.as_ref().map(|app| app.steering().take()).unwrap_or_default();
        for text in unsent.into_iter().rev() {
            self.queued.push_front(text);
        }
        if went_wrong {
            self.queued.append(&mut self.returned);
            self.returned = std::mem::take(&mut self.queued);
            self.offer_returned();
        }
    }

    /// Gives the queued messages to a turn that has reached the model.
    pub(super) fn steer(&mut self) {
        let is_in_turn = self.shared.view().activity.has_asked_model;
        let Some(app) = self.app.clone().filter(|_| is_in_turn) else { return };
        for text in std::mem::take(&mut self.queued) {
            if app.answers_at_once(&text) && self.queued.is_empty() {
                self.answer_at_once(text);
            } else if app.is_command(&text) {
                self.queued.push_back(text);
            } else {
                app.steering().push(text);
            }
        }
    }

    /// All that will be sent without another key, in the order in which it will be.
    pub(super) fn waiting(&self) -> Vec<String> {
        let mut waiting = self.app.as_ref().map(|app| app.steering().waiting()).unwrap_or_default();
        waiting.extend(self.queued.iter().cloned());
        waiting
    }

    /// Moves the last thing that waits back into the prompt. Returns false if nothing waits.
    pub(super) fn take_back_waiting(&mut self) -> bool {
        let steering = self.app.as_ref().map(|app| app.steering());
        let taken = self.queued.pop_back().or_else(|| steering?.take_last());
        let Some(text) = taken.or_else(|| self.returned.pop_front()) else { return false };
        self.prompt.restore(&text);
        true
    }

    /// Puts the next of the returned messages into an empty prompt.
    pub(super) fn offer_returned(&mut self) {
        if self.prompt.is_idle()
            && let Some(text) = self.returned.pop_front()
        {
            self.prompt.restore(&text);
        }
    }

    /// The command gets a thread of its own, since some of them ask hosts.
    fn answer_at_once(&mut self, command: String) {
        let Some(app) = self.app.clone() else { return };
        let echo = message::said(&command, self.page());
        self.shared.view().transcript.interject(echo);
        let cancel = self.exit.cancel.child();
        if let Err(error) = threads::start("command", move || app.answer_at_once(&command, &cancel)) {
            self.events().warn(format!("The command could not be started: {error}"));
        }
    }
}
