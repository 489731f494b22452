//! The lines that stay in the scrollback, and the blank lines between them.

use std::mem::take;

use crate::ui::render::{Answer, Line, Page};
use crate::ui::terminal::Stream;

pub struct Transcript {
    color: bool,
    /// Not yet on the screen.
    finished: Vec<Line>,
    last: Option<Spacing>,
    /// The answer that is being streamed.
    answer: Option<Answer>,
    is_asking: bool,
    /// What came up during an answer or a question, and must not split it.
    held: Vec<Line>,
}

/// What is new since the last frame.
pub struct Frame {
    /// For the scrollback.
    pub finished: Vec<Line>,
    /// The rows below, which may yet change.
    pub open: Vec<Line>,
}

#[derive(Clone, Copy, PartialEq)]
enum Spacing {
    /// Stands between blank lines.
    Block,
    /// Stands in a list with other items.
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
        self.add_or_hold(Spacing::Block, lines);
    }

    pub fn item(&mut self, lines: Vec<Line>) {
        self.add_or_hold(Spacing::Item, lines);
    }

    /// A block that the user asked for just now. It does not wait for the end of an answer.
    pub fn interject(&mut self, lines: Vec<Line>) {
        match &mut self.answer {
            Some(answer) if !self.is_asking && !lines.is_empty() => {
                answer.mark_again();
                self.add(Spacing::Block, lines);
            }
            _ => self.block(lines),
        }
    }

    /// Nothing comes between these lines and those of [`Transcript::end_question`].
    pub fn begin_question(&mut self, lines: Vec<Line>) {
        self.end_answer();
        self.block(lines);
        self.is_asking = true;
    }

    pub fn end_question(&mut self, record: Vec<Line>) {
        self.finished.extend(record);
        self.is_asking = false;
        self.release_held();
    }

    pub fn stream(&mut self, text: &str) {
        let color = self.color;
        self.answer.get_or_insert_with(|| Answer::new(Stream::Out.page(color))).push(text);
    }

    pub fn end_answer(&mut self) {
        let Some(answer) = self.answer.take() else { return };
        self.add_to_answer(answer.has_begun(), answer.finish());
        self.release_held();
    }

    pub fn frame(&mut self) -> Frame {
        let mut open = Vec::new();
        if let Some(mut answer) = self.answer.take() {
            let had_begun = answer.has_begun();
            let progress = answer.advance(self.page());
            self.add_to_answer(had_begun, progress.settled);
            if !answer.has_begun() && !progress.open.is_empty() {
                open.push(Line::default());
            }
            open.extend(progress.open);
            if !self.held.is_empty() {
                open.push(Line::default());
                open.extend(self.held.iter().cloned());
            }
            self.answer = Some(answer);
        }
        Frame { finished: take(&mut self.finished), open }
    }

    fn release_held(&mut self) {
        let held = take(&mut self.held);
        self.item(held);
    }

    /// Only an answer's first lines are set apart from what came before.
    fn add_to_answer(&mut self, had_begun: bool, lines: Vec<Line>) {
        if had_begun {
            self.finished.extend(lines);
        } else {
            self.block(lines);
        }
    }

    fn add_or_hold(&mut self, spacing: Spacing, lines: Vec<Line>) {
        if self.answer.is_some() || self.is_asking {
            self.held.extend(lines);
        } else {
            self.add(spacing, lines);
        }
    }

    fn add(&mut self, spacing: Spacing, lines: Vec<Line>) {
        if lines.is_empty() {
            return;
        }
        if self.last.is_some_and(|last| last == Spacing::Block || spacing == Spacing::Block) {
            self.finished.push(Line::default());
        }
        self.finished.extend(lines);
        self.last = Some(spacing);
    }
}
