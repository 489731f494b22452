//! Turns a session's events into updates for the editor.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crossbeam_channel::{Receiver, Sender};

use super::editor::Editor;
use super::wire::{CallState, CallStatus, PlanEntry, Text, Update};
use super::{calls, question};
use crate::app::App;
use crate::base::{Cancel, Cancelled, Site, lock, short_id, text};
use crate::call::{AgentRef, Plan, Shows};
use crate::event::{Event, Events, Level, Question, Todo, TodoStatus};
use crate::model::message::{Message, ToolCall};
use crate::tool::ToolOutput;

/// How much of a running command's newest output is shown.
const PROGRESS_BYTES: usize = 4000;

pub struct View {
    pub(super) editor: Arc<Editor>,
    pub(super) session_id: String,
    pub(super) site: Site,
    state: Mutex<State>,
    news: (Sender<()>, Receiver<()>),
}

#[derive(Default)]
struct State {
    /// The token of the running turn. An editor takes messages, calls and questions only during one.
    turn: Option<Cancel>,
    /// The calls that the editor shows as running, by their agent and the model's id for them.
    running: HashMap<(AgentRef, String), ShownCall>,
    /// Notices that came between turns.
    held: Vec<(Level, String)>,
    text: TextState,
}

/// Where the agent's text stands. An editor joins all pieces of text, so myco must part the replies.
#[derive(Default, PartialEq)]
enum TextState {
    #[default]
    Empty,
    InReply,
    AfterReply,
}

#[derive(Clone)]
pub struct ShownCall {
    /// Models reuse their ids, and the editor's must be unique in the session.
    pub id: String,
    pub plan: Arc<Plan>,
}

impl View {
    pub fn new(editor: Arc<Editor>, session_id: String, site: Site) -> Self {
        Self { editor, session_id, site, state: Mutex::default(), news: crossbeam_channel::bounded(1) }
    }

    pub fn events(self: &Arc<Self>) -> Events {
        let view = self.clone();
        Events::new(move |event| view.take(event))
    }

    pub fn send(&self, update: Update) {
        self.editor.update(&self.session_id, update);
    }

    pub fn begin_turn(&self, cancel: Cancel) {
        let mut state = lock(&self.state);
        state.turn = Some(cancel);
        state.text = TextState::Empty;
    }

    /// A background task's call may outlast a turn, and the editor would show it as running for ever.
    pub fn end_turn(&self) {
        let mut state = lock(&self.state);
        state.turn = None;
        for (_, call) in state.running.drain() {
            let content = Some(vec![calls::verbatim("The turn ended while this call was still running.")]);
            let status = Some(CallStatus::Failed);
            self.send(Update::ToolCallChanged(CallState {
                tool_call_id: call.id,
                status,
                content,
                ..CallState::default()
            }));
        }
    }

    pub fn show_held_notices(&self) {
        let mut state = lock(&self.state);
        for (level, notice) in std::mem::take(&mut state.held) {
            self.show_notice(&mut state, level, notice);
        }
    }

    pub fn forget_held_notices(&self) {
        lock(&self.state).held.clear();
    }

    /// Waits until a background task or a job has ended.
    pub fn wait_for_news(&self, cancel: &Cancel) -> Result<(), Cancelled> {
        cancel.recv(&self.news.1).map(drop)
    }

    /// Shows the conversation of a session that was loaded.
    pub fn replay(&self, app: &App) {
        let history = app.history();
        let mut requests: Vec<&ToolCall> = Vec::new();
        for message in &history {
            match message {
                Message::User(user) if user.text.is_empty() => {}
                Message::User(user) => {
                    self.send(Update::UserMessageChunk { content: Text::new(user.as_typed()) })
                }
                Message::Assistant(reply) => {
                    let text = reply.text();
                    if !text.is_empty() {
                        self.send(Update::AgentMessageChunk { content: Text::new(text + "\n\n") });
                    }
                    requests = reply.calls().collect();
                }
                Message::Tool(result) => {
                    if let Some(request) = requests.iter().find(|request| request.id == result.call_id) {
                        self.show_whole_call(&app.plan_of(request), &result.output);
                    }
                }
            }
        }
        let todos = app.todos();
        if !todos.is_empty() {
            self.send(plan_of(todos));
        }
    }

    fn take(&self, event: Event) {
        if let Event::Question(question) = event {
            return self.ask(question);
        }
        // The lock is held while an update is sent, so that none can follow the end of its turn.
        let mut state = lock(&self.state);
        match event {
            Event::Wake => {
                let _ = self.news.0.try_send(());
            }
            Event::Notice { level, text } if state.turn.is_none() => state.held.push((level, text)),
            _ if state.turn.is_none() => {}
            Event::Notice { level, text } => self.show_notice(&mut state, level, text),
            Event::Report(markdown) => self.show_paragraph(&mut state, &markdown),
            Event::Text { agent, text } if agent.is_main() => self.show_text(&mut state, &text),
            Event::Thinking { agent, text } if agent.is_main() => {
                self.send(Update::AgentThoughtChunk { content: Text::new(text) });
            }
            Event::ReplyEnded { agent, kept } if agent.is_main() && state.text == TextState::InReply => {
                state.text = TextState::AfterReply;
                // Text cannot be taken back from an editor.
                if !kept {
                    self.show_paragraph(&mut state, "*That reply broke off, and does not count.*");
                }
            }
            Event::Todos(todos) => self.send(plan_of(todos)),
            Event::ToolCall { agent, id, input, plan } => {
                let call = ShownCall { id: short_id(), plan };
                if call.plan.title.shows != Shows::Nothing {
                    let started =
                        calls::started(call.id.clone(), &call.plan, agent.role.as_deref(), &self.site);
                    self.send(Update::ToolCall(CallState { raw_input: Some(input), ..started }));
                    state.running.insert((agent, id), call);
                }
            }
            Event::ToolProgress { agent, id, text } => {
                if let Some(call) = state.running.get(&(agent, id)) {
                    let content = Some(vec![calls::verbatim(text::tail(&text, PROGRESS_BYTES))]);
                    self.send(Update::ToolCallChanged(CallState {
                        tool_call_id: call.id.clone(),
                        content,
                        ..CallState::default()
                    }));
                }
            }
            Event::ToolResult { agent, id, output } => match state.running.remove(&(agent, id)) {
                Some(call) => self
                    .send(Update::ToolCallChanged(calls::finished(call.id, &call.plan, &output, &self.site))),
                // A call that is not shown, such as a change to the todos, is still heard of if it fails.
                None if output.is_error => self.show_notice(&mut state, Level::Warning, output.text),
                None => {}
            },
            _ => {}
        }
    }

    /// Blocks the asker, which would wait for the answer anyway. Between turns the question is dropped,
    /// which declines it.
    fn ask(&self, question: Question) {
        let state = lock(&self.state);
        let Some(cancel) = state.turn.clone() else { return };
        let call = question.about.as_ref().and_then(|about| state.running.get(about)).cloned();
        drop(state);
        if let Err(error) = question::put(self, question, call, &cancel)
            && !cancel.is_cancelled()
        {
            self.show_notice(
                &mut lock(&self.state),
                Level::Warning,
                format!("A question got no answer: {error:#}"),
            );
        }
    }

    fn show_whole_call(&self, plan: &Plan, output: &ToolOutput) {
        if plan.title.shows != Shows::Nothing {
            let id = short_id();
            self.send(Update::ToolCall(calls::started(id.clone(), plan, None, &self.site)));
            self.send(Update::ToolCallChanged(calls::finished(id, plan, output, &self.site)));
        }
    }

    fn show_notice(&self, state: &mut State, level: Level, notice: String) {
        if self.editor.capabilities().shows_notices() {
            let severity = if level == Level::Warning { "warning" } else { "info" };
            self.send(Update::Notice { severity, title: notice });
        } else if level == Level::Warning {
            self.show_paragraph(state, &format!("> {}", text::literal(&notice).replace('\n', "\n> ")));
        } else {
            self.send(Update::AgentThoughtChunk {
                content: Text::new(format!("{}\n\n", text::literal(&notice))),
            });
        }
    }

    fn show_paragraph(&self, state: &mut State, markdown: &str) {
        if state.text == TextState::InReply {
            state.text = TextState::AfterReply;
        }
        self.show_text(state, markdown);
        state.text = TextState::AfterReply;
    }

    fn show_text(&self, state: &mut State, text: &str) {
        let gap = if state.text == TextState::AfterReply { "\n\n" } else { "" };
        state.text = TextState::InReply;
        self.send(Update::AgentMessageChunk { content: Text::new(format!("{gap}{text}")) });
    }
}

/// The protocol has no cancelled entries, so those are left out.
fn plan_of(todos: Vec<Todo>) -> Update {
    let mut entries = Vec::new();
    for todo in todos {
        let status = match todo.status {
            TodoStatus::Pending => "pending",
            TodoStatus::InProgress => "in_progress",
            TodoStatus::Completed => "completed",
            TodoStatus::Cancelled => continue,
        };
        entries.push(PlanEntry { content: todo.content, priority: "medium", status });
    }
    Update::Plan { entries }
}
