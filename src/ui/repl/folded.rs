//! What the transcript cut short or left out, kept for Ctrl-O: output, thinking, a subagent's steps.

use std::collections::VecDeque;
use std::time::Duration;

use crate::base::text;
use crate::call::AgentRef;
use crate::tool::ToolOutput;
use crate::ui::render::style::{CODE, DIM, PLAIN};
use crate::ui::render::{Call, Length, Line, Page, message};

/// Past this, the oldest parts are forgotten.
const MAX_BYTES: usize = 4 << 20;
/// One press stops after the part that passes this many lines.
const LINES_AT_ONCE: usize = 2000;

#[derive(Default)]
pub struct Folded {
    /// Oldest first. A part is removed once it has been shown.
    parts: VecDeque<Part>,
    bytes: usize,
    /// Counts the user's messages, so that each press shows what belongs to one of them.
    turn: usize,
}

struct Part {
    turn: usize,
    content: Content,
}

enum Content {
    Call { call: Call, result: Box<ToolOutput>, took: Duration },
    Words { agent: AgentRef, kind: Words, text: String },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Words {
    Thinking,
    /// What a subagent says between its calls and at its end.
    Reply,
}

impl Folded {
    pub fn begin_turn(&mut self) {
        self.turn += 1;
    }

    /// Whether the latest turn has anything that has not been shown.
    pub fn has_recent(&self) -> bool {
        self.parts.back().is_some_and(|part| part.turn == self.turn)
    }

    pub fn add_call(&mut self, call: Call, mut result: ToolOutput, took: Duration) {
        result.images.clear();
        result.groups.clear();
        self.add(Content::Call { call, result: Box::new(result), took });
    }

    /// Adds a piece of a stream. Pieces of one agent stay together, whatever other agents do meanwhile.
    pub fn add_words(&mut self, agent: &AgentRef, kind: Words, piece: &str, continues: bool) {
        let latest = self.parts.iter_mut().rev().find_map(|part| match &mut part.content {
            Content::Words { agent: own, kind: own_kind, text } if own == agent && *own_kind == kind => {
                Some(text)
            }
            _ => None,
        });
        match latest {
            Some(text) if continues => {
                text.push_str(piece);
                self.bytes += piece.len();
            }
            _ => self.add(Content::Words { agent: agent.clone(), kind, text: piece.into() }),
        }
    }

    /// The whole of the newest turn's parts. The next call goes further back.
    pub fn unfold(&mut self, page: Page) -> Vec<Line> {
        let Some(turn) = self.parts.back().map(|part| part.turn) else { return Vec::new() };
        let mut newest_first = Vec::new();
        let mut line_count = 0;
        while line_count < LINES_AT_ONCE
            && let Some(part) = self.parts.pop_back_if(|part| part.turn == turn)
        {
            self.bytes -= part.content.bytes();
            let lines = part.content.show(page);
            line_count += lines.len();
            newest_first.push(lines);
        }
        let mut lines = message::rule("In full", page);
        for of_part in newest_first.into_iter().rev() {
            lines.push(Line::default());
            lines.extend(of_part);
        }
        if !self.parts.is_empty() {
            lines.push(Line::default());
            lines.push(Line::new(
                DIM,
                &format!("  Ctrl-O again goes back to {}.", text::count(self.parts.len(), "earlier step")),
            ));
        }
        lines
    }

    fn add(&mut self, content: Content) {
        self.bytes += content.bytes();
        self.parts.push_back(Part { turn: self.turn, content });
        while self.bytes > MAX_BYTES && self.parts.len() > 1 {
            self.bytes -= self.parts.pop_front().map_or(0, |oldest| oldest.content.bytes());
        }
    }
}

impl Content {
    fn bytes(&self) -> usize {
        let of_text = match self {
            Self::Call { call, result, .. } => {
                call.bytes() + result.text.len() + result.diff.as_ref().map_or(0, String::len)
            }
            Self::Words { text, .. } => text.len(),
        };
        size_of::<Part>() + of_text
    }

    fn show(&self, page: Page) -> Vec<Line> {
        match self {
            Self::Call { call, result, took } => call.finished(result, *took, Length::Whole, page).lines,
            Self::Words { agent, kind, text } => {
                let (verb, style) =
                    if *kind == Words::Thinking { ("thinking", DIM.italic()) } else { ("says", PLAIN) };
                let mut heading = Line::new(DIM, "· ");
                if let Some(role) = &agent.role {
                    heading = heading.with(CODE, role).with(DIM, " · ");
                }
                let mut lines = vec![heading.with(DIM, verb)];
                lines.extend(Line::spaces(2).paragraph(style, text.trim(), page.width));
                lines
            }
        }
    }
}
