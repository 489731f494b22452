//! The short things that myco and the user say: prompts, notices, todos and figures.

use std::time::Duration;

use anstyle::Style;

use super::style::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN, WARNING};
use super::{Line, Page};
use crate::base::text;
use crate::event::{Level, Todo, TodoStatus};
use crate::session::Spend;

pub const PROMPT: &str = "› ";
/// How much of a message is shown once it is sent.
const ECHOED_ROWS: usize = 20;
const ECHOED_BYTES: usize = 4000;

/// What the user sent.
pub fn said(text: &str, page: Page) -> Vec<Line> {
    let mut rows = Line::new(ACCENT, PROMPT).paragraph(BOLD, &text::clip(text, ECHOED_BYTES), page.width);
    if rows.len() > ECHOED_ROWS {
        rows.truncate(ECHOED_ROWS);
        rows.push(Line::new(DIM, &format!("  … {} in all", text::count(text.lines().count(), "line"))));
    }
    rows
}

pub fn notice(level: Level, text: &str, page: Page) -> Vec<Line> {
    match level {
        Level::Info => Line::new(DIM, "· ").paragraph(DIM, text, page.width),
        Level::Warning => Line::new(WARNING, "! ").paragraph(WARNING, text, page.width),
    }
}

pub fn failure(text: &str, page: Page) -> Vec<Line> {
    Line::new(BAD, "✗ ").paragraph(BAD, text, page.width)
}

/// Sets what follows apart from what came before.
pub fn rule(title: &str, page: Page) -> Vec<Line> {
    let start = Line::new(DIM, "── ").with(BOLD, title).cut(page.inset(3).width);
    let rest = "─".repeat(page.width.min(60).saturating_sub(start.width() + 1).max(2));
    vec![start.with(DIM, &format!(" {rest}"))]
}

pub fn checklist(todos: &[Todo], page: Page) -> Vec<Line> {
    let item = |todo: &Todo| {
        let (mark, style) = todo_mark(todo.status);
        mark.paragraph(style, &todo.content, page.width)
    };
    todos.iter().flat_map(item).collect()
}

/// One item of a [`checklist`], on a row of any length.
pub fn todo_row(todo: &Todo) -> Line {
    let (mark, style) = todo_mark(todo.status);
    mark.with(style, &todo.content)
}

/// The box before a todo, and the style of its text.
fn todo_mark(status: TodoStatus) -> (Line, Style) {
    match status {
        TodoStatus::Pending => (Line::new(DIM, "  [ ] "), PLAIN),
        TodoStatus::InProgress => (Line::new(ACCENT, "  [>] "), BOLD),
        TodoStatus::Completed => (Line::new(GOOD, "  [x] "), DIM),
        TodoStatus::Cancelled => (Line::new(DIM, "  [-] "), DIM.strikethrough()),
    }
}

/// What one turn took.
pub fn bill(took: Duration, spend: &Spend, page: Page) -> Vec<Line> {
    let usage = spend.usage;
    let cached = match percent(usage.cache_read_input_tokens, usage.prompt_tokens()) {
        0 => String::new(),
        share => format!(" ({share}% cached)"),
    };
    let bill = format!(
        "{} · {} in{cached} · {} out · {}",
        text::duration(took),
        tokens(usage.prompt_tokens()),
        tokens(usage.output_tokens),
        spend.cost()
    );
    Line::spaces(2).paragraph(DIM, &bill, page.width)
}

pub fn percent(part: u64, whole: u64) -> u64 {
    part.saturating_mul(100).checked_div(whole).unwrap_or(0)
}

/// `950`, `12.3k`, `1.2M`.
pub fn tokens(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        1000..999_950 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}
