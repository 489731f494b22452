//! What is running where, for the rows around the prompt.

use std::time::{Duration, Instant};

use crate::base::text;
use crate::call::AgentRef;
use crate::event::Event;
use crate::ui::render::style::{ACCENT, CODE, DIM, PLAIN};
use crate::ui::render::{Call, Line, Page};

/// How often rows that show a time or a spinner are drawn.
pub const TICK: Duration = Duration::from_millis(100);
const SPINNER: [&str; 10] = ["⠋ ", "⠙ ", "⠹ ", "⠸ ", "⠼ ", "⠴ ", "⠦ ", "⠧ ", "⠇ ", "⠏ "];
/// No event ends a subagent, so one that has done nothing for this long counts as ended.
const LINGER: Duration = Duration::from_millis(300);
const MAX_LISTED: usize = 6;
const TAIL_ROWS: usize = 5;
/// How much of a running call's output, or of the thinking, is kept for its live rows.
const KEPT_BYTES: usize = 2000;

#[derive(Default)]
pub struct Activity {
    main: Work,
    subagents: Vec<Subagent>,
    /// Whether the work at hand has reached the model, and so can be steered.
    pub has_asked_model: bool,
    /// Where the main agent's latest call went.
    pub latest_host: Option<String>,
    /// The place of work when the footer was last drawn.
    default_host: Option<String>,
}

/// What one agent is doing.
#[derive(Default)]
struct Work {
    reply: Option<Reply>,
    calls: Vec<RunningCall>,
    /// The output of a command that the model did not call for: `!cmd` or `--done-when`.
    own_progress: String,
}

/// How far a reply that is being streamed has come.
enum Reply {
    /// With the latest of the reasoning.
    Thinking(String),
    Writing,
}

struct RunningCall {
    id: String,
    call: Call,
    began: Instant,
    progress: String,
}

pub struct EndedCall {
    pub call: Call,
    pub took: Duration,
}

struct Subagent {
    agent: AgentRef,
    work: Work,
    began: Instant,
    last_heard: Instant,
}

/// What the status line says of the turn.
pub struct TurnState<'a> {
    pub elapsed: Duration,
    /// It stands in for "Thinking", "Writing" or "Working".
    pub label: Option<&'a str>,
    /// The keys that act on the turn.
    pub keys: &'a str,
}

impl Activity {
    /// Where the latest call went, unless the place of work has changed since.
    pub fn host_at_work(&mut self, default_host: String) -> String {
        if self.default_host.replace(default_host.clone()).is_some_and(|before| before != default_host) {
            self.latest_host = None;
        }
        self.latest_host.clone().unwrap_or(default_host)
    }

    pub fn follow(&mut self, event: &Event) {
        match event {
            Event::Asking { agent } => {
                self.has_asked_model |= agent.is_main();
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
                let call = Call::new(plan).by(agent);
                if let Some(host) = call.host().filter(|_| agent.is_main()) {
                    self.latest_host = Some(host.into());
                }
                let running =
                    RunningCall { id: id.clone(), call, began: Instant::now(), progress: String::new() };
                self.work_of(agent).calls.push(running);
            }
            Event::ToolProgress { agent, id, text } => {
                let work = self.work_of(agent);
                let running = work.calls.iter_mut().find(|running| running.id == *id);
                let progress = running.map_or(&mut work.own_progress, |running| &mut running.progress);
                *progress = text::tail(text, KEPT_BYTES).into();
            }
            _ => {}
        }
    }

    pub fn end_call(&mut self, agent: &AgentRef, id: &str) -> Option<EndedCall> {
        let calls = &mut self.work_of(agent).calls;
        let index = calls.iter().position(|running| running.id == id)?;
        let RunningCall { call, began, .. } = calls.remove(index);
        Some(EndedCall { call, took: began.elapsed() })
    }

    /// Whether `agent` has already thought aloud in its current reply.
    pub fn is_thinking(&mut self, agent: &AgentRef) -> bool {
        matches!(&self.work_of(agent).reply, Some(Reply::Thinking(thought)) if !thought.is_empty())
    }

    pub fn is_writing(&mut self, agent: &AgentRef) -> bool {
        matches!(self.work_of(agent).reply, Some(Reply::Writing))
    }

    pub fn end_turn(&mut self) {
        self.main = Work::default();
        self.has_asked_model = false;
    }

    /// The time that the user took over a question is not counted as the call's.
    pub fn restart_clocks(&mut self) {
        for running in &mut self.main.calls {
            running.began = Instant::now();
        }
    }

    pub fn has_subagents(&self) -> bool {
        self.subagents.iter().any(Subagent::is_active)
    }

    /// The running calls with their tails, the latest thought, and the status line.
    pub fn show_turn(&self, turn: &TurnState, page: Page) -> Vec<Line> {
        let mut rows = Vec::new();
        for running in self.main.calls.iter().take(MAX_LISTED) {
            rows.push(with_time(Line::new(CODE, "▸ ").then(running.call.title()), running.began, page));
            let tail_rows = (TAIL_ROWS / self.main.calls.len()).max(1);
            rows.extend(Line::spaces(2).hang(Call::tail(&running.progress, tail_rows, page.inset(2))));
        }
        rows.extend(how_many_more(self.main.calls.len()));
        rows.extend(Line::spaces(2).hang(Call::tail(&self.main.own_progress, TAIL_ROWS, page.inset(2))));
        if let Some(Reply::Thinking(thought)) = &self.main.reply {
            let last_line = thought.trim_end().rsplit('\n').next().unwrap_or_default();
            let last_row = Line::new(DIM.italic(), last_line).wrap(page.inset(2).width).pop();
            rows.extend(Line::spaces(2).hang(last_row.filter(|row| !row.is_blank())));
        }
        rows.push(self.status_line(turn, page));
        rows
    }

    pub fn show_subagents(&self, page: Page) -> Vec<Line> {
        let active: Vec<_> = self.subagents.iter().filter(|subagent| subagent.is_active()).collect();
        let mut rows: Vec<_> = active.iter().take(MAX_LISTED).map(|subagent| subagent.show(page)).collect();
        rows.extend(how_many_more(active.len()));
        rows
    }

    fn status_line(&self, turn: &TurnState, page: Page) -> Line {
        let spinner = SPINNER[(turn.elapsed.as_millis() / TICK.as_millis()) as usize % SPINNER.len()];
        let label = turn.label.unwrap_or(match self.main.reply {
            Some(Reply::Thinking(_)) => "Thinking",
            Some(Reply::Writing) => "Writing",
            None => "Working",
        });
        let remark = Line::new(DIM, &format!(" · {} · {}", seconds(turn.elapsed), turn.keys));
        Line::new(ACCENT, spinner).with(PLAIN, label).cut(page.inset(remark.width()).width).then(remark)
    }

    fn work_of(&mut self, agent: &AgentRef) -> &mut Work {
        if agent.is_main() {
            return &mut self.main;
        }
        self.subagents.retain(|subagent| subagent.agent == *agent || subagent.is_active());
        let now = Instant::now();
        let known = self.subagents.iter().position(|subagent| subagent.agent == *agent);
        let index = known.unwrap_or(self.subagents.len());
        if known.is_none() {
            self.subagents.push(Subagent {
                agent: agent.clone(),
                work: Work::default(),
                began: now,
                last_heard: now,
            });
        }
        self.subagents[index].last_heard = now;
        &mut self.subagents[index].work
    }
}

impl Subagent {
    fn is_active(&self) -> bool {
        self.work.reply.is_some() || !self.work.calls.is_empty() || self.last_heard.elapsed() < LINGER
    }

    fn show(&self, page: Page) -> Line {
        let role = Line::new(CODE, self.agent.role.as_deref().unwrap_or_default());
        let doing = match (self.work.calls.first(), &self.work.reply) {
            (Some(running), _) => running.call.title(),
            (None, Some(Reply::Writing)) => role.with(DIM, " · writing"),
            (None, _) => role.with(DIM, " · thinking"),
        };
        with_time(Line::spaces(2).then(doing), self.began, page)
    }
}

fn with_time(row: Line, began: Instant, page: Page) -> Line {
    let time = Line::new(DIM, &format!(" · {}", seconds(began.elapsed())));
    row.cut(page.inset(time.width() + 1).width).then(time)
}

/// Without tenths, which would flicker.
fn seconds(time: Duration) -> String {
    if time.as_secs() < 10 { format!("{}s", time.as_secs()) } else { text::duration(time) }
}

fn how_many_more(count: usize) -> Option<Line> {
    (count > MAX_LISTED).then(|| Line::new(DIM, &format!("  and {} more", count - MAX_LISTED)))
}
