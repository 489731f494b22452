//! The progress of an unattended run, as lines on stderr.

use std::collections::HashMap;
use std::mem::take;
use std::time::Instant;

use crate::event::Event;
use crate::ui::render::{Answer, Call, Length, Page, message};
use crate::ui::terminal::Stream;

/// Lines for a file or a program are not broken.
const UNBOUNDED: usize = 1000;

pub struct Log {
    page: Page,
    length: Length,
    /// The main agent's latest words. They are progress only if more work follows them.
    words: String,
    /// The running calls by id, and when each began.
    calls: HashMap<String, (Call, Instant)>,
}

impl Log {
    pub fn new(color: bool, verbose: bool) -> Self {
        let page = Stream::Err.page(color);
        let width = if Stream::Err.is_terminal() { page.width } else { UNBOUNDED };
        let length = if verbose { Length::Whole } else { Length::Brief };
        Self { page: Page { width, ..page }, length, words: String::new(), calls: HashMap::new() }
    }

    pub fn take_words(&mut self) -> String {
        take(&mut self.words)
    }

    pub fn show(&mut self, event: Event) {
        let lines = match event {
            Event::Text { agent, text } if agent.is_main() => {
                self.words.push_str(&text);
                return;
            }
            Event::ReplyEnded { agent, kept: false } if agent.is_main() => {
                self.words.clear();
                return;
            }
            Event::Asking { agent } if agent.is_main() => Answer::whole(&self.take_words(), self.page),
            Event::ToolCall { agent, id, plan, .. } if agent.is_main() => {
                self.calls.insert(id, (Call::new(&plan), Instant::now()));
                Answer::whole(&self.take_words(), self.page)
            }
            Event::ToolResult { agent, id, output } if agent.is_main() => {
                let Some((call, began)) = self.calls.remove(&id) else { return };
                call.finished(&output, began.elapsed(), self.length, self.page).lines
            }
            Event::Todos(todos) => message::checklist(&todos, self.page),
            Event::Notice { level, text } => message::notice(level, &text, self.page),
            _ => return,
        };
        // The work goes on without a reader of its progress.
        let _ = Stream::Err.print(&lines, self.page.color);
    }
}
