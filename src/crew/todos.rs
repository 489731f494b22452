//! The main agent's todo list, and the enforcer that will not let it stop halfway down.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::base::{lock, text};
use crate::call::{AgentRef, Call, Effect, Plan, Shows};
use crate::config::TodoEnforcer;
use crate::event::{Event, Events, Todo, TodoStatus};
use crate::tool::{Field, Tool, ToolOutput, ToolSpec, parse};

const MAX_TODOS: usize = 100;
const MAX_TODO_CHARS: usize = 300;
const MAX_FRUITLESS_NUDGES: u32 = 2;
const MAX_NUDGES: u32 = 10;

pub struct Todos {
    settings: TodoEnforcer,
    events: Events,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    list: Vec<Todo>,
    /// Whether the agent has written the list since the user last spoke or stopped it. An older list may
    /// hold the very thing that the user has since said no to.
    is_current: bool,
    nudges_since_user_spoke: u32,
    nudges_since_list_changed: u32,
    last_nudge: Option<Instant>,
}

#[derive(Deserialize)]
struct Input {
    todos: Vec<Todo>,
}

impl Todos {
    pub fn new(settings: TodoEnforcer, events: Events) -> Self {
        Self { settings, events, state: Mutex::default() }
    }

    pub fn list(&self) -> Vec<Todo> {
        lock(&self.state).list.clone()
    }

    /// The text of each todo that is neither completed nor cancelled.
    pub fn open(&self) -> Vec<String> {
        self.list().into_iter().filter(is_open).map(|todo| todo.content).collect()
    }

    pub fn describe(&self) -> Option<String> {
        let lines: Vec<_> = self.list().iter().map(line).collect();
        if lines.is_empty() { None } else { Some(lines.join("\n")) }
    }

    pub fn user_spoke(&self) {
        let mut state = lock(&self.state);
        state.is_current = false;
        state.nudges_since_user_spoke = 0;
    }

    /// Nobody is nudged until the agent writes its list again.
    pub fn halt(&self) {
        lock(&self.state).is_current = false;
    }

    /// How long from now an agent that stopped with `answer` is to be nudged, if at all.
    pub fn nudge_due(&self, answer: &str) -> Option<Duration> {
        let state = lock(&self.state);
        let has_given_up = state.nudges_since_list_changed >= MAX_FRUITLESS_NUDGES
            || state.nudges_since_user_spoke >= MAX_NUDGES;
        let has_work = state.is_current && state.list.iter().any(is_open);
        if !self.settings.enabled || !has_work || has_given_up || asks(answer) {
            return None;
        }
        let cooldown = Duration::try_from_secs_f64(self.settings.cooldown_secs).unwrap_or_default();
        Some(state.last_nudge.map_or(Duration::ZERO, |last| cooldown.saturating_sub(last.elapsed())))
    }

    pub fn nudge(&self) -> String {
        let mut state = lock(&self.state);
        state.nudges_since_list_changed += 1;
        state.nudges_since_user_spoke += 1;
        state.last_nudge = Some(Instant::now());
        let open: Vec<_> = state.list.iter().filter(|todo| is_open(todo)).map(line).collect();
        drop(state);
        self.events
            .info(format!("{} still open; asking the agent to go on.", text::count(open.len(), "todo")));
        format!(
            "You stopped with todos open:\n{}\nGo on with them. Mark any that is done or no longer wanted with \
             todo_write. If you need the user, ask your question.",
            open.join("\n")
        )
    }

    fn replace(&self, input: &Value) -> Result<Vec<Todo>> {
        let Input { mut todos } = parse(input)?;
        ensure!(todos.len() <= MAX_TODOS, "a list holds at most {MAX_TODOS} todos; merge some");
        for todo in &mut todos {
            todo.content = text::one_line(&todo.content, MAX_TODO_CHARS);
        }
        let mut state = lock(&self.state);
        if state.list != todos {
            state.list = todos.clone();
            state.nudges_since_list_changed = 0;
        }
        Ok(todos)
    }
}

impl Tool for Todos {
    fn spec(&self) -> ToolSpec {
        let about = "Replace your todo list, which the user sees. Use it for work of three steps or more; keep \
                     one item in_progress and mark each as you finish it.";
        let status = Field::one_of(&["pending", "in_progress", "completed", "cancelled"]);
        let todo = Field::record([("content", Field::string()), ("status", status)]);
        ToolSpec::new("todo_write", about).required("todos", Field::list(todo))
    }

    fn plan(&self, _: &Value) -> Result<Plan> {
        Ok(Plan::new(Effect::Record, "todo_write", "").showing(Shows::Nothing))
    }

    fn run(&self, input: &Value, _: &Call) -> Result<ToolOutput> {
        let todos = self.replace(input)?;
        lock(&self.state).is_current = true;
        let open = todos.iter().filter(|todo| is_open(todo)).count();
        let summary = format!("Saved: {open} of {} open.", todos.len());
        self.events.emit(Event::Todos(todos));
        Ok(summary.into())
    }

    fn carry_over(&self, _: &Call) -> Option<String> {
        self.describe().map(|list| format!("Your todos:\n{list}"))
    }

    fn recall(&self, _: &AgentRef, input: &Value) {
        let _ = self.replace(input);
    }
}

fn is_open(todo: &Todo) -> bool {
    matches!(todo.status, TodoStatus::Pending | TodoStatus::InProgress)
}

fn line(todo: &Todo) -> String {
    let status = match todo.status {
        TodoStatus::Pending => "pending",
        TodoStatus::InProgress => "in_progress",
        TodoStatus::Completed => "completed",
        TodoStatus::Cancelled => "cancelled",
    };
    format!("- [{status}] {}", todo.content)
}

/// Whether an answer ends by asking something, perhaps with a list of choices or a last remark after it.
fn asks(answer: &str) -> bool {
    let prose = crate::agent::prompt::prose(answer).concat();
    for line in prose.lines().rev().map(str::trim).filter(|line| !line.is_empty()) {
        let ends_question = |word: &str| word.trim_end_matches(['*', '_', ')', '"']).ends_with('?');
        if line.contains('？') || line.split_whitespace().any(ends_question) {
            return true;
        }
        let is_list_item =
            line.starts_with(|mark: char| mark.is_ascii_digit() || mark == '-') || line.starts_with("* ");
        if !is_list_item {
            break;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::asks;

    #[test]
    fn a_question_at_the_end_is_one_for_the_user() {
        for answer in ["Shall I go on?", "**Which one?**\n\n1. a\n2. b", "Keep it? I would.", "どれ？"] {
            assert!(asks(answer), "{answer}");
        }
        for answer in ["Why? Because.\n\nDone.", "I added `x?` there.", "See a.com/x?y=1", ""] {
            assert!(!asks(answer), "{answer}");
        }
    }
}
