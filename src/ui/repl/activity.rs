//! What is running where, for the rows around the prompt.

use std::time::{Duration, Instant};

use crate::app::Status;
use crate::base::text;
use crate::call::AgentRef;
use crate::event::{Event, TodoStatus};
use crate::ui::render::style::{ACCENT, CODE, DIM, PLAIN, WARNING};
use crate::ui::render::{Call, Line, Page, message};

pub const TICK: Duration = Duration::from_millis(100);
const SPINNER: [&str; 10] = ["⠋ ", "⠙ ", "⠹ ", "⠸ ", "⠼ ", "⠴ ", "⠦ ", "⠧ ", "⠇ ", "⠏ "];
/// No event ends a subagent: one that has done nothing for this long is over.
const LINGER: Duration = Duration::from_millis(300);
const MAX_LISTED: usize = 6;
const TAIL_ROWS: usize = 5;
const KEPT_BYTES: usize = 2000;

#[derive(Default)]
pub struct Activity {
    main: Work,
    subagents: Vec<Subagent>,
    /// Whether the work at hand has reached the model.
    pub has_asked: bool,
    todo: Option<String>,
}

#[derive(Default)]
struct Work {
    reply: Option<Reply>,
    calls: Vec<Running>,
    /// Of a command that the model did not call for: `!cmd` or `--done-when`.
    own_progress: String,
}

enum Reply {
    /// With the latest of the reasoning.
    Thinking(String),
    Writing,
}

struct Running {
    id: String,
    call: Call,
    began: Instant,
    progress: String,
}

struct Subagent {
    agent: AgentRef,
    work: Work,
    began: Instant,
    last_heard: Instant,
}

impl Activity {
    /// Returns the main agent's call that `event` ends, with how long it took.
    pub fn follow(&mut self, event: &Event) -> Option<(Call, Duration)> {
        match event {
            Event::Asking { agent } => {
                self.has_asked |= agent.is_main();
                *self.work_of(agent) =
                    Work { reply: Some(Reply::Thinking(String::new())), ..Work::default() };
            }
            Event::Thinking { agent, text } => {
                if let Some(Reply::Thinking(thought)) = &mut self.work_of(agent).reply {
                    *thought = text::tail(&format!("{thought}{text}"), KEPT_BYTES).into();
                }
            }
            Event::Text { agent, .. } => self.work_of(agent).reply = Some(Reply::Writing),
            Event::ReplyEnded { agent, .. } => self.work_of(agent).reply = None,
            Event::ToolCall { agent, id, plan, .. } => {
                let (id, call, began) = (id.clone(), Call::new(plan), Instant::now());
                self.work_of(agent).calls.push(Running { id, call, began, progress: String::new() });
            }
            Event::ToolProgress { agent, id, text } => {
                let work = self.work_of(agent);
                let running = work.calls.iter_mut().find(|running| running.id == *id);
                let progress = running.map_or(&mut work.own_progress, |running| &mut running.progress);
                *progress = text::tail(text, KEPT_BYTES).into();
            }
            Event::ToolResult { agent, id, .. } => {
                let calls = &mut self.work_of(agent).calls;
                let ended = calls.remove(calls.iter().position(|running| running.id == *id)?);
                return agent.is_main().then(|| (ended.call, ended.began.elapsed()));
            }
            Event::Todos(todos) => {
                let current = todos.iter().find(|todo| todo.status == TodoStatus::InProgress);
                self.todo = current.map(|todo| todo.content.clone());
            }
            _ => {}
        }
        None
    }

    pub fn end_turn(&mut self) {
        (self.main, self.has_asked, self.todo) = (Work::default(), false, None);
    }

    /// The user's thinking over a question is not the call's time.
    pub fn restart_clocks(&mut self) {
        self.main.calls.iter_mut().for_each(|running| running.began = Instant::now());
    }

    pub fn has_subagents(&self) -> bool {
        self.subagents.iter().any(Subagent::is_active)
    }

    /// The running calls with their tails, and the status line.
    pub fn of_turn(&self, elapsed: Duration, is_stopping: bool, page: Page) -> Vec<Line> {
        let spinner = SPINNER[(elapsed.as_millis() / TICK.as_millis()) as usize % SPINNER.len()];
        let mut rows = Vec::new();
        for running in self.main.calls.iter().take(MAX_LISTED) {
            rows.push(timed(Line::new(CODE, "▸ ").then(running.call.title()), running.began, page));
            let tail_rows = (TAIL_ROWS / self.main.calls.len()).max(1);
            rows.extend(Line::spaces(2).hang(Call::tail(&running.progress, tail_rows, page.inset(2))));
        }
        rows.extend(more(self.main.calls.len()));
        rows.extend(Line::spaces(2).hang(Call::tail(&self.main.own_progress, TAIL_ROWS, page.inset(2))));
        if let Some(Reply::Thinking(thought)) = &self.main.reply {
            let last = thought.trim_end().rsplit('\n').next().unwrap_or_default();
            let last = Line::new(DIM.italic(), last).wrap(page.inset(2).width).pop();
            rows.extend(Line::spaces(2).hang(last.filter(|row| !row.is_blank())));
        }
        let doing = match (&self.todo, &self.main.reply) {
            _ if is_stopping => "Stopping",
            (Some(todo), _) => todo,
            (_, Some(Reply::Thinking(_))) => "Thinking",
            (_, Some(Reply::Writing)) => "Writing",
            _ => "Working",
        };
        let remark = Line::new(DIM, &format!(" · {} · Ctrl-C stops", seconds(elapsed)));
        rows.push(
            Line::new(ACCENT, spinner).with(PLAIN, doing).cut(page.inset(remark.width()).width).then(remark),
        );
        rows
    }

    pub fn of_subagents(&self, page: Page) -> Vec<Line> {
        let row = |subagent: &Subagent| {
            let role = Line::spaces(2).with(CODE, subagent.agent.role.as_deref().unwrap_or_default());
            let doing = match (subagent.work.calls.first(), &subagent.work.reply) {
                (Some(running), _) => running.call.title(),
                (_, Some(Reply::Writing)) => Line::new(DIM, "writing"),
                _ => Line::new(DIM, "thinking"),
            };
            timed(role.with(DIM, " · ").then(doing), subagent.began, page)
        };
        let active: Vec<_> = self.subagents.iter().filter(|subagent| subagent.is_active()).collect();
        active.iter().copied().take(MAX_LISTED).map(row).chain(more(active.len())).collect()
    }

    fn work_of(&mut self, agent: &AgentRef) -> &mut Work {
        if agent.is_main() {
            return &mut self.main;
        }
        self.subagents.retain(|subagent| subagent.agent == *agent || subagent.is_active());
        let now = Instant::now();
        let index =
            self.subagents.iter().position(|subagent| subagent.agent == *agent).unwrap_or_else(|| {
                self.subagents.push(Subagent {
                    agent: agent.clone(),
                    work: Work::default(),
                    began: now,
                    last_heard: now,
                });
                self.subagents.len() - 1
            });
        self.subagents[index].last_heard = now;
        &mut self.subagents[index].work
    }
}

impl Subagent {
    fn is_active(&self) -> bool {
        self.work.reply.is_some() || !self.work.calls.is_empty() || self.last_heard.elapsed() < LINGER
    }
}

/// The state of the session, below the prompt.
pub fn footer(status: &Status) -> Line {
    let mut line = Line::spaces(2).with(WARNING, if status.plan { "plan mode" } else { "" });
    line.push(DIM, &format!("{}{}", if status.plan { " · " } else { "" }, status.model));
    if status.spend.usage != Default::default() {
        let full = message::percent(status.context_tokens, status.context_window);
        line.push(if full >= 70 { WARNING } else { DIM }, &format!(" · context {full}%"));
        line.push(DIM, &format!(" · {}", status.spend.cost()));
    }
    line
}

fn timed(row: Line, began: Instant, page: Page) -> Line {
    let time = Line::new(DIM, &format!(" · {}", seconds(began.elapsed())));
    row.cut(page.inset(time.width() + 1).width).then(time)
}

/// Tenths would flicker.
fn seconds(time: Duration) -> String {
    if time.as_secs() < 10 { format!("{}s", time.as_secs()) } else { text::duration(time) }
}

fn more(count: usize) -> Option<Line> {
    (count > MAX_LISTED).then(|| Line::new(DIM, &format!("  and {} more", count - MAX_LISTED)))
}
