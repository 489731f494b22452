//! `/rewind` and Esc Esc: going back to an earlier message, in the conversation, the files or both.

use anyhow::{Context, Result, bail, ensure};

use super::conversation::last_answer;
use super::turns::Turns;
use crate::agent::Request;
use crate::base::{lock, text};
use crate::event::{Event, Form};

/// What Esc Esc sends.
pub const PICK_A_MESSAGE: &str = "/rewind pick";
/// How much of a message the list's filter can match.
const LISTED_CHARACTERS: usize = 400;

#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Both,
    Conversation,
    Files,
}

/// Each with its word after `/rewind`, and its line in the question.
const EXTENTS: [(Extent, &str, &str); 3] = [
    (Extent::Both, "both", "The conversation and the files"),
    (Extent::Conversation, "conversation", "Only the conversation"),
    (Extent::Files, "files", "Only the files"),
];

impl Turns<'_> {
    /// Returns what to tell the user.
    pub(super) fn rewind(&mut self, arguments: &str) -> Result<String> {
        let requests = self.agent.requests_newest_first();
        if requests.is_empty() {
            return Ok("There is no message to take back.".into());
        }
        if arguments.eq_ignore_ascii_case("pick") {
            return self.pick_and_go_back(&requests);
        }
        let (count, extent) = read_arguments(arguments)?;
        let request = requests.get(count - 1).with_context(|| {
            format!("only {} can be taken back, so nothing was", text::count(requests.len(), "message"))
        })?;
        self.go_back(request, count, extent)
    }

    fn pick_and_go_back(&mut self, requests: &[Request]) -> Result<String> {
        const KEPT: &str = "Nothing was taken back.";
        ensure!(
            self.turn.attended,
            "nobody is here to pick a message. Count back instead, as in: /rewind 2 both"
        );
        let events = &self.app.commons.events;
        let lines = requests.iter().map(|request| text::one_line(&request.text, LISTED_CHARACTERS)).collect();
        let picked =
            events.choose("Go back to before which message?".into(), Form::Pick(lines), &self.turn.cancel)?;
        let Some(index) = picked.filter(|index| *index < requests.len()) else { return Ok(KEPT.into()) };
        let request = &requests[index];

        let title = format!("Take back what, from \"{}\" on?", text::one_line(&request.text, 40));
        let lines = EXTENTS.iter().map(|(_, _, line)| line.to_string()).collect();
        let picked = events.choose(title, Form::Pick(lines), &self.turn.cancel)?;
        let Some((extent, ..)) = picked.and_then(|index| EXTENTS.get(index)) else { return Ok(KEPT.into()) };

        let report = self.go_back(request, index + 1, *extent)?;
        events.emit(Event::Draft(request.text.clone()));
        Ok(report)
    }

    /// `request` is the oldest of the user's newest `count` messages.
    fn go_back(&mut self, request: &Request, count: usize, extent: Extent) -> Result<String> {
        let quoted = text::literal(&text::one_line(&request.text, 60));
        // The files go first: if that fails, the message is still there to go back to.
        let of_files = match extent {
            Extent::Conversation => "Files stay as they are.".into(),
            Extent::Both | Extent::Files => self.take_back_files(request, extent)?,
        };
        let mut paragraphs = Vec::new();
        if extent == Extent::Files {
            paragraphs.push(format!("The conversation stays as it is, with \"{quoted}\"."));
        } else {
            self.agent.rewind(count);
            self.conversation.todos.halt();
            *lock(&self.conversation.last_answer) = last_answer(self.agent.messages());
            let caveat = if request.is_summarised { " The last summary still mentions it." } else { "" };
            paragraphs.push(format!("Took back \"{quoted}\" and all after it.{caveat}"));
        }
        paragraphs.push(of_files);
        if self.conversation.crew.tasks.running() > 0 {
            paragraphs.push("Background tasks go on; `/tasks cancel` stops them.".into());
        }
        Ok(paragraphs.join("\n\n"))
    }

    fn take_back_files(&mut self, request: &Request, extent: Extent) -> Result<String> {
        let undone = self.app.commons.switchboard.undo_since(request.turn, &self.call())?;
        if undone.found_turn && extent == Extent::Files {
            self.agent.tell(format!("The user undid file edits of yours with /rewind:\n{}", undone.report));
        }
        let mut report = undone.report.trim_end().to_owned();
        if request.joined_a_turn {
            report += "\n\nYou sent that message during a turn, and files go back by whole turns. What that turn \
                       changed is still there; `/undo` takes it back.";
        }
        Ok(report)
    }
}

/// How many messages to go back, and in what.
fn read_arguments(arguments: &str) -> Result<(usize, Extent)> {
    let (mut count, mut extent) = (None, None);
    for word in arguments.split_whitespace() {
        let named = EXTENTS.iter().find(|(_, name, _)| name.eq_ignore_ascii_case(word));
        match (word.parse(), named) {
            (Ok(number @ 1..), _) if count.is_none() => count = Some(number),
            (_, Some((named, ..))) if extent.is_none() => extent = Some(*named),
            _ => bail!(
                "/rewind did nothing, since it cannot take `{}`. It takes `pick`, or a number of messages and \
                 one of conversation, files and both",
                text::one_line(word, 60)
            ),
        }
    }
    Ok((count.unwrap_or(1), extent.unwrap_or(Extent::Conversation)))
}
