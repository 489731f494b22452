//! The state of the session around the prompt: the footer, the open todos and the window's title.

use anstyle::Style;

use crate::app::Status;
use crate::base::text;
use crate::call::LOCAL;
use crate::event::{Todo, TodoStatus};
use crate::ui::render::style::{CODE, DIM, REMOTE, WARNING};
use crate::ui::render::{Line, Page, message};

/// From this share on, the context is shown as a warning, since a compaction is near.
const NEARLY_FULL_PERCENT: u64 = 70;
const TODO_ROWS: usize = 6;
const SEPARATOR: &str = " · ";

pub struct AtWork {
    /// Where the latest call went, and what the agent may do there.
    pub host: String,
    pub access: String,
    /// The place of work, unless it is this machine.
    pub workplace: Option<String>,
    pub running_jobs: usize,
}

/// What does not fit on one row goes on to the next.
pub fn footer(status: &Status, at_work: &AtWork, has_folded: bool, page: Page) -> Vec<Line> {
    let mut fields: Vec<(Style, String)> = vec![(DIM, status.model.clone())];
    if status.plan {
        fields.push((WARNING, "plan mode".into()));
    }
    let AtWork { host, access, workplace, running_jobs } = at_work;
    // In plan mode the level is what applies once it is left.
    let level = if status.plan { format!("then {access}") } else { access.clone() };
    fields.push((if host == LOCAL { DIM } else { REMOTE }, format!("{level} access on {host}")));
    // The field before has said all of it where the place is just that host.
    if let Some(place) = workplace.as_ref().filter(|place| *place != host) {
        fields.push((REMOTE, format!("working on {}", text::one_line(place, 80))));
    }
    if *running_jobs > 0 {
        fields.push((CODE, text::count(*running_jobs, "job")));
    }
    if status.spend.usage != Default::default() {
        let full = message::percent(status.context_tokens, status.context_window);
        fields.push((if full >= NEARLY_FULL_PERCENT { WARNING } else { DIM }, format!("context {full}%")));
        fields.push((DIM, status.spend.cost()));
    }
    if has_folded {
        fields.push((DIM, "Ctrl-O shows more".into()));
    }

    let mut rows: Vec<Line> = Vec::new();
    for (style, text) in fields {
        match rows.last_mut() {
            Some(row) if row.width() + SEPARATOR.chars().count() + text.chars().count() < page.width => {
                row.push(DIM, SEPARATOR);
                row.push(style, &text);
            }
            _ => rows.push(Line::spaces(2).with(style, &text)),
        }
    }
    rows
}

/// The todos from just before the first open one, a row each. Nothing once all are done.
pub fn open_todos(todos: &[Todo], page: Page) -> Vec<Line> {
    let Some(first_open) = todos.iter().position(is_open) else { return Vec::new() };
    let first = first_open.saturating_sub(1).min(todos.len().saturating_sub(TODO_ROWS));
    let shown = &todos[first..todos.len().min(first + TODO_ROWS)];
    let mut rows: Vec<Line> = shown.iter().map(message::todo_row).map(|row| row.cut(page.width)).collect();
    if shown.len() < todos.len() {
        let open = todos.iter().filter(|todo| is_open(todo)).count();
        rows.push(Line::new(DIM, &format!("      {open} of {} open; /todos lists all", todos.len())));
    }
    rows
}

pub fn is_open(todo: &Todo) -> bool {
    matches!(todo.status, TodoStatus::Pending | TodoStatus::InProgress)
}

/// The state comes first, since a narrow tab shows only the start.
pub fn window_title(state: &str, status: &Status) -> String {
    let fields = [state, status.title.as_str(), "myco"];
    fields.into_iter().filter(|field| !field.is_empty()).collect::<Vec<_>>().join(SEPARATOR)
}
