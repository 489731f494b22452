//! The crew: subagents in their roles, background tasks, todos, verification and waves.

mod briefing;
mod evidence;
mod repeats;
mod roles;
mod subagent;
mod tasks;
mod todos;
mod tools;
mod transcript;
mod verdict;
mod verify;
mod wave;

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde::Serialize;

pub use roles::{Role, RoleModel, Roles};
pub use tasks::Tasks;
pub use todos::Todos;

use crate::agent::Ledger;
use crate::agent::prompt::Mode;
use crate::base::lock;
use crate::call::Call;
use crate::config::Config;
use crate::event::Events;
use crate::host::repository::Scope;
use crate::model::message::Message;
use crate::model::{Model, Models};
use crate::remote::Switchboard;
use crate::session::{Entry, Session};
use crate::tool::{Tool, Verdict};

/// What the agents of every session in this process share.
pub struct Commons {
    pub config: Arc<Config>,
    pub events: Events,
    pub models: Models,
    pub switchboard: Arc<Switchboard>,
    pub roles: Roles,
    /// Every tool that belongs to no one session.
    pub tools: Vec<Arc<dyn Tool>>,
    /// The names given to `--tools`.
    pub offered: Option<Vec<String>>,
}

/// The subagents of one session.
pub struct Crew {
    pub tasks: Tasks,
    commons: Arc<Commons>,
    session: Arc<Session>,
    ledger: Arc<Ledger>,
    main_model: Mutex<Arc<dyn Model>>,
    repeats: Mutex<repeats::FailureStreak>,
    waves_unlocked: AtomicBool,
    /// What the user's newest message asked to have reviewed, if it asked for a review.
    review: Mutex<Option<Scope>>,
    /// The modes of which the user has been told that they cannot be used.
    explained_modes: Mutex<HashSet<&'static str>>,
}

/// What a script should know before it takes a run's last answer for good news.
#[derive(Default, Serialize)]
pub struct WorkState {
    verdict: Option<Verdict>,
    open_todos: Vec<String>,
    failed_tasks: Vec<tasks::FailedTask>,
}

impl Crew {
    pub fn new(
        commons: Arc<Commons>,
        session: Arc<Session>,
        ledger: Arc<Ledger>,
        model: Arc<dyn Model>,
    ) -> Self {
        let limits = commons.config.settings.background.clone();
        Self {
            tasks: Tasks::new(limits, session.clone(), commons.events.clone()),
            commons,
            session,
            ledger,
            main_model: Mutex::new(model),
            repeats: Mutex::default(),
            waves_unlocked: AtomicBool::new(false),
            review: Mutex::default(),
            explained_modes: Mutex::default(),
        }
    }

    /// The main agent's tools for leading the crew. Subagents get none of them.
    pub fn tools(self: &Arc<Self>) -> Vec<Arc<dyn Tool>> {
        let settings = &self.commons.config.settings;
        if !settings.enable_subagent {
            return Vec::new();
        }
        let mut tools = tools::all(self);
        if settings.wave.enabled {
            tools.extend(wave::tools(self));
        }
        tools
    }

    pub fn work_state(&self, todos: &Todos, call: &Call) -> WorkState {
        WorkState {
            verdict: self.tasks.last_judged().and_then(|record| self.revoke_if_stale(record, call).verdict),
            open_todos: todos.open(),
            failed_tasks: self.tasks.failed(),
        }
    }

    pub fn main_model(&self) -> Arc<dyn Model> {
        lock(&self.main_model).clone()
    }

    pub fn set_main_model(&self, model: Arc<dyn Model>) {
        *lock(&self.main_model) = model;
    }

    /// Turns on the modes that the user's own words ask for, and returns them. For one that this crew
    /// cannot serve, the user is told why.
    pub fn switch_on(&self, typed: &str) -> Vec<Mode> {
        let mut modes = Vec::new();
        for mode in Mode::all_in(typed) {
            if self.commons.roles.find(mode.role).is_some() {
                modes.push(mode);
            } else {
                self.explain_missing(mode);
            }
        }
        if modes.contains(&Mode::WAVE) {
            self.waves_unlocked.store(true, Ordering::Relaxed);
        }
        *lock(&self.review) = modes.contains(&Mode::REVIEW).then_some(Scope::Latest);
        modes
    }

    /// Takes up what an entry of the session's log says of the crew.
    pub fn restore(&self, entry: &Entry) {
        match entry {
            Entry::Task(record) => self.tasks.restore(record),
            Entry::Message { message: Message::User(user) }
                if user.notes.iter().any(|note| note.kind == Mode::WAVE.note().kind) =>
            {
                self.waves_unlocked.store(true, Ordering::Relaxed);
            }
            _ => {}
        }
    }

    /// This is said once a session, since a word like "review" may come up in every message.
    fn explain_missing(&self, mode: Mode) {
        if !lock(&self.explained_modes).insert(mode.name) {
            return;
        }
        let reason = if mode == Mode::WAVE && !self.commons.config.settings.wave.enabled {
            "Waves are off. To turn them on, put `enabled = true` under `[wave]` in ~/.myco/config.toml, and \
             start myco again."
                .into()
        } else {
            format!(
                "The {} mode is off: it needs {}, which `disabled_agents` turns off.",
                mode.name, mode.role
            )
        };
        self.commons.events.warn(reason);
    }

    /// The host that a task concerns when it names none.
    fn default_host(&self) -> String {
        self.commons.switchboard.default_host()
    }
}
