//! All that the REPL knows from events, and what each event changes.

use std::collections::VecDeque;
use std::time::Duration;

use super::activity::{Activity, EndedCall};
use super::folded::{Folded, Words};
use super::footer;
use super::transcript::Transcript;
use crate::base::{Cancel, text};
use crate::call::Plan;
use crate::event::{Event, Question, Todo};
use crate::model::message::{Message, ToolCall};
use crate::tool::ToolOutput;
use crate::ui::render::style::DIM;
use crate::ui::render::{Answer, Call, Length, Line, markdown, message};

/// How much of a resumed conversation is shown again.
const RECALLED_PROMPTS: usize = 3;
const RECALLED_MESSAGES: usize = 24;

pub struct View {
    pub transcript: Transcript,
    pub activity: Activity,
    pub folded: Folded,
    pub todos: Vec<Todo>,
    /// Those that wait for their turn on the screen.
    pub questions: VecDeque<Question>,
    /// Text that is to go into the prompt, and text that is to go to the clipboard.
    pub for_prompt: Option<String>,
    pub for_clipboard: Option<String>,
    /// Whether something has ended that an idle agent should hear about.
    pub wake_up_is_due: bool,
    /// The token of the work at hand.
    pub turn: Option<Cancel>,
    /// How much of a finished call is shown unasked.
    length: Length,
}

impl View {
    pub fn new(color: bool, verbose: bool) -> Self {
        Self {
            transcript: Transcript::new(color),
            activity: Activity::default(),
            folded: Folded::default(),
            todos: Vec::new(),
            questions: VecDeque::new(),
            for_prompt: None,
            for_clipboard: None,
            wake_up_is_due: false,
            turn: None,
            length: if verbose { Length::Whole } else { Length::Brief },
        }
    }

    pub fn is_stopping(&self) -> bool {
        self.turn.as_ref().is_some_and(Cancel::is_cancelled)
    }

    pub fn apply(&mut self, event: Event) {
        self.fold_words(&event);
        self.activity.follow(&event);
        let page = self.transcript.page();
        match event {
            Event::Text { agent, text } if agent.is_main() => self.transcript.stream(&text),
            Event::ReplyEnded { agent, .. } if agent.is_main() => self.transcript.end_answer(),
            Event::ToolResult { agent, id, output } => {
                let Some(EndedCall { call, took }) = self.activity.end_call(&agent, &id) else { return };
                // Of a subagent's steps, only those that change the user's files are shown unasked.
                if agent.is_main() || (output.diff.is_some() && !output.is_error) {
                    self.show_call(call, *output, took);
                } else {
                    self.folded.add_call(call, *output, took);
                }
            }
            Event::Steered(text) => self.transcript.block(message::said(&text, page)),
            Event::Todos(todos) => {
                // While any is open they stand above the prompt instead.
                if !todos.iter().any(footer::is_open) {
                    self.transcript.block(message::checklist(&todos, page));
                }
                self.todos = todos;
            }
            Event::Notice { level, text } => self.transcript.item(message::notice(level, &text, page)),
            Event::Report(report) => self.transcript.interject(markdown::reflow(&report, page)),
            Event::Question(question) if self.turn.is_some() => self.questions.push_back(question),
            Event::Draft(text) => self.for_prompt = Some(text),
            Event::Copy(text) => self.for_clipboard = Some(text),
            Event::Wake => self.wake_up_is_due = true,
            _ => {}
        }
    }

    /// Forgets the session before, and shows the end of the conversation that is taken up.
    pub fn enter_session(&mut self, history: &[Message], plan_of: impl Fn(&ToolCall) -> Plan) {
        self.todos.clear();
        self.folded = Folded::default();
        self.activity.latest_host = None;
        let start = first_recalled(history);
        if start > 0 {
            self.transcript
                .block(vec![Line::new(DIM, &format!("… {}", text::count(start, "earlier message")))]);
        }
        let page = self.transcript.page();
        let mut calls: Vec<&ToolCall> = Vec::new();
        for message in &history[start..] {
            match message {
                Message::User(user) if user.text.is_empty() => {}
                Message::User(user) => {
                    self.folded.begin_turn();
                    self.transcript.block(message::said(user.as_typed(), page));
                }
                Message::Assistant(reply) => {
                    self.transcript.block(Answer::whole(&reply.text(), page));
                    calls = reply.calls().collect();
                }
                Message::Tool(result) => {
                    if let Some(call) = calls.iter().find(|call| call.id == result.call_id) {
                        self.show_call(Call::new(&plan_of(call)), result.output.clone(), Duration::ZERO);
                    }
                }
            }
        }
    }

    fn show_call(&mut self, call: Call, output: ToolOutput, took: Duration) {
        let shown = call.finished(&output, took, self.length, self.transcript.page());
        self.transcript.item(shown.lines);
        if shown.is_cut {
            self.folded.add_call(call, output, took);
        }
    }

    /// Keeps the words that the transcript does not show. It must see an event before the activity does.
    fn fold_words(&mut self, event: &Event) {
        match event {
            Event::Thinking { agent, text } if !text.is_empty() => {
                self.folded.add_words(agent, Words::Thinking, text, self.activity.is_thinking(agent));
            }
            Event::Text { agent, text } if !agent.is_main() => {
                self.folded.add_words(agent, Words::Reply, text, self.activity.is_writing(agent));
            }
            _ => {}
        }
    }
}

/// The index of the first message that a resume shows.
fn first_recalled(history: &[Message]) -> usize {
    let is_prompt = |index: &usize| matches!(&history[*index], Message::User(user) if !user.text.is_empty());
    let oldest_prompt = (0..history.len()).rev().filter(is_prompt).take(RECALLED_PROMPTS).last();
    oldest_prompt.unwrap_or(0).max(history.len().saturating_sub(RECALLED_MESSAGES))
}
