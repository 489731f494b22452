//! What happened, as told to whichever front end is watching. Nothing below `ui` prints.

use std::sync::Arc;

use crossbeam_channel::Sender;
use serde::Deserialize;
use serde_json::Value;

use crate::base::{Cancel, Cancelled};
use crate::call::{AgentRef, Call, Plan};
use crate::tool::ToolOutput;

pub enum Event {
    /// A request went to the model.
    Asking {
        agent: AgentRef,
    },
    Text {
        agent: AgentRef,
        text: String,
    },
    Thinking {
        agent: AgentRef,
        text: String,
    },
    /// The streamed reply is over. One that is not `kept` failed and will not be in the history.
    ReplyEnded {
        agent: AgentRef,
        kept: bool,
    },
    ToolCall {
        agent: AgentRef,
        id: String,
        /// As the model wrote it, for views that pass it on. All that a view decides, it takes from the plan.
        input: Value,
        plan: Arc<Plan>,
    },
    /// The newest output or state of a running call; it replaces the one before.
    ToolProgress {
        agent: AgentRef,
        id: String,
        text: String,
    },
    ToolResult {
        agent: AgentRef,
        id: String,
        output: Box<ToolOutput>,
    },
    /// A message that the user sent during the turn has joined the conversation.
    Steered(String),
    /// The main agent's whole todo list, after a change.
    Todos(Vec<Todo>),
    Notice {
        level: Level,
        text: String,
    },
    /// Markdown that a slash command answers with.
    Report(String),
    /// Text for the user to edit and send again.
    Draft(String),
    /// Text for the clipboard.
    Copy(String),
    Question(Question),
    /// Something finished that an idle agent should hear about.
    Wake,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Info,
    Warning,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Todo {
    pub content: String,
    pub status: TodoStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    Pending,
    InProgress,
    Completed,
    Cancelled,
}

/// A front end with nobody to ask drops the question, which declines it.
pub struct Question {
    pub title: String,
    pub form: Form,
    /// The agent and the id of the call that the question is about, for views that show it with the call.
    pub about: Option<(AgentRef, String)>,
    pub reply: Sender<Answer>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    /// The index of one choice.
    Choice(usize),
    /// The indices of several choices, where the form allows that.
    Choices(Vec<usize>),
    /// The user's own words. At an approval they are a no, and its reason.
    Text(String),
}

pub enum Form {
    /// Answered with a choice, or with words that are a no. `detail` is shown whole, with control characters made visible.
    Approval { detail: String, is_diff: bool, choices: Vec<Choice> },
    /// Answered with a choice, with several if `multiple`, or with the user's own words. It may have no
    /// choices. `detail` is Markdown, and `offered` is the answer that is proposed; by default the first choice.
    Ask { detail: String, choices: Vec<String>, multiple: bool, offered: Option<Answer> },
    /// One line out of a list.
    Pick(Vec<String>),
    /// Answered with words that a view must neither show nor keep.
    Secret,
}

/// One way to answer an approval.
#[derive(Debug, Clone)]
pub struct Choice {
    pub key: char,
    pub label: String,
    pub consent: Consent,
}

/// How much a choice allows. Editors choose an icon and a key by it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    No,
    Once,
    /// It answers later questions too.
    Lasting,
}

impl Choice {
    pub fn new(key: char, label: impl Into<String>, consent: Consent) -> Self {
        Self { key, label: label.into(), consent }
    }
}

/// Where events go. It may be called from any thread.
#[derive(Clone)]
pub struct Events(Arc<dyn Fn(Event) + Send + Sync>);

impl Events {
    pub fn new(sink: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self(Arc::new(sink))
    }

    pub fn emit(&self, event: Event) {
        (self.0)(event);
    }

    pub fn info(&self, text: impl Into<String>) {
        self.emit(Event::Notice { level: Level::Info, text: text.into() });
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.emit(Event::Notice { level: Level::Warning, text: text.into() });
    }

    /// Waits for the user's answer; `None` if they declined or nobody is there.
    pub fn ask(&self, title: String, form: Form, cancel: &Cancel) -> Result<Option<Answer>, Cancelled> {
        let (reply, answer) = crossbeam_channel::bounded(1);
        self.emit(Event::Question(Question { title, form, about: None, reply }));
        cancel.recv(&answer)
    }

    /// The same for a question that `call` needs answered.
    pub fn ask_about(&self, call: &Call, title: String, form: Form) -> Result<Option<Answer>, Cancelled> {
        let (reply, answer) = crossbeam_channel::bounded(1);
        let about = call.id.clone().map(|id| (call.agent.clone(), id));
        self.emit(Event::Question(Question { title, form, about, reply }));
        call.cancel.recv(&answer)
    }

    /// The index of the one choice that the user made. Any other answer counts as none.
    pub fn choose(&self, title: String, form: Form, cancel: &Cancel) -> Result<Option<usize>, Cancelled> {
        match self.ask(title, form, cancel)? {
            Some(Answer::Choice(index)) => Ok(Some(index)),
            _ => Ok(None),
        }
    }
}
