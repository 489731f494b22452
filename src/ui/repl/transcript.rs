//! The lines that stay in the scrollback, and the blank lines between them.

use std::mem::take;
use std::time::Duration;

use crate::base::text;
use crate::call::Plan;
use crate::model::message::{Message, ToolCall};
use crate::ui::render::style::DIM;
use crate::ui::render::{Answer, Call, Line, Page, message};
use crate::ui::terminal::Stream;

/// How much of a resumed conversation is shown again.
const RECALLED_PROMPTS: usize = 3;
const RECALLED_MESSAGES: usize = 24;

pub struct Transcript {
    color: bool,
    /// Not yet on the screen.
    finished: Vec<Line>,
    last: Option<Kind>,
    answer: Option<Answer>,
    is_asking: bool,
    /// What came up during an answer or a question, and must not split it.
    held: Vec<Line>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Stands between blank lines.
    Block,
    /// Stands in a list with others of its kind.
    Item,
}

impl Transcript {
    pub fn new(color: bool) -> Self {
        Self { color, finished: Vec::new(), last: None, answer: None, is_asking: false, held: Vec::new() }
    }

    pub fn page(&self) -> Page {
        Stream::Out.page(self.color)
    }

    pub fn block(&mut self, lines: Vec<Line>) {
        self.add(Kind::Block, lines);
    }

    pub fn item(&mut self, lines: Vec<Line>) {
        self.add(Kind::Item, lines);
    }

    /// Nothing comes between a question and its answer.
    pub fn question(&mut self, lines: Vec<Line>) {
        self.end_answer();
        self.block(lines);
        self.is_asking = true;
    }

    pub fn answer_question(&mut self, lines: Vec<Line>) {
        self.finished.extend(lines);
        self.is_asking = false;
        self.release();
    }

    pub fn stream(&mut self, text: &str) {
        if self.answer.is_none() {
            self.answer = Some(Answer::new(self.page()));
        }
        self.answer.iter_mut().for_each(|answer| answer.push(text));
    }

    pub fn end_answer(&mut self) {
        let Some(answer) = self.answer.take() else { return };
        self.add_answer(answer.has_begun(), answer.finish());
        self.release();
    }

    /// The lines for the scrollback since the last frame, and those below them that may yet change.
    pub fn frame(&mut self) -> (Vec<Line>, Vec<Line>) {
        let mut open = Vec::new();
        if let Some(mut answer) = self.answer.take() {
            let had_begun = answer.has_begun();
            let (settled, unsettled) = answer.advance(self.page());
            self.add_answer(had_begun, settled);
            open.extend((!answer.has_begun() && !unsettled.is_empty()).then(Line::default));
            open.extend(unsettled);
            open.extend((!self.held.is_empty()).then(Line::default));
            open.extend(self.held.iter().cloned());
            self.answer = Some(answer);
        }
        (take(&mut self.finished), open)
    }

    /// Shows the end of a conversation that is taken up again.
    pub fn recall(&mut self, history: &[Message], plan_of: impl Fn(&ToolCall) -> Plan) {
        let is_prompt =
            |index: &usize| matches!(&history[*index], Message::User(user) if !user.text.is_empty());
        let prompts = (0..history.len()).rev().filter(is_prompt).take(RECALLED_PROMPTS);
        let start = prompts.last().unwrap_or(0).max(history.len().saturating_sub(RECALLED_MESSAGES));
        if start > 0 {
            self.block(vec![Line::new(DIM, &format!("… {}", text::count(start, "earlier message")))]);
        }
        let page = self.page();
        let mut calls: Vec<&ToolCall> = Vec::new();
        for message in &history[start..] {
            match message {
                Message::User(user) => self.block(message::said(&user.text, page)),
                Message::Assistant(reply) => {
                    self.block(Answer::whole(&reply.text(), page));
                    calls = reply.calls().collect();
                }
                Message::Tool(result) => {
                    let Some(call) = calls.iter().find(|call| call.id == result.call_id) else { continue };
                    self.item(Call::new(&plan_of(call)).finished(&result.output, Duration::ZERO, page));
                }
            }
        }
    }

    fn release(&mut self) {
        let held = take(&mut self.held);
        self.item(held);
    }

    fn add_answer(&mut self, has_begun: bool, lines: Vec<Line>) {
        if has_begun { self.finished.extend(lines) } else { self.block(lines) }
    }

    fn add(&mut self, kind: Kind, lines: Vec<Line>) {
        if self.answer.is_some() || self.is_asking {
            self.held.extend(lines);
        } else if !lines.is_empty() {
            let is_apart = self.last.is_some_and(|last| last == Kind::Block || kind == Kind::Block);
            self.finished.extend(is_apart.then(Line::default).into_iter().chain(lines));
            self.last = Some(kind);
        }
    }
}
