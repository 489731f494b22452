//! What an editor needs of the app beyond what a terminal does: it brings attachments of its own, and
//! draws its own pickers.

use super::{App, Input, Outcome};
use crate::base::Cancel;
use crate::config::Effort;
use crate::event::Todo;
use crate::model::message::UserMessage;

impl App {
    /// Acts on the text of `message` as if it had been typed, and sends its notes and images along.
    pub fn submit_message(&self, mut message: UserMessage, cancel: &Cancel) -> Outcome {
        let input = Input { text: std::mem::take(&mut message.text), piped: None };
        self.take_turn(cancel, |turns| {
            turns.attached = message;
            let end = turns.handle(input);
            if turns.attached != UserMessage::default() && end.is_ok() {
                self.commons.events.warn("That command sent no message, so the attachments were not used.");
            }
            end
        })
    }

    /// The name of the slash command that `text` is, if it is one.
    pub fn command_in(&self, text: &str) -> Option<String> {
        self.parse_command(text).map(|command| command.name)
    }

    /// The models to choose from, without asking any server.
    pub fn known_models(&self) -> Vec<String> {
        self.commons.models.known_ids()
    }

    /// The effort that the user chose for this session.
    pub fn effort(&self) -> Option<Effort> {
        self.current().session.meta().effort
    }

    pub fn todos(&self) -> Vec<Todo> {
        self.current().todos.list()
    }

    pub fn running_tasks(&self) -> usize {
        self.current().crew.tasks.running()
    }
}
