//! The crew: subagents in their roles, background tasks, todos, verification and waves.

mod evidence;
mod roles;
mod subagent;
mod tasks;
mod todos;
mod tools;
mod transcript;
mod verify;
mod wave;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

pub use roles::{Role, RoleModel, Roles};
pub use tasks::Tasks;
pub use todos::Todos;

use crate::agent::Ledger;
use crate::agent::prompt::Mode;
use crate::base::lock;
use crate::config::Config;
use crate::event::Events;
use crate::model::message::Message;
use crate::model::{Model, Models};
use crate::remote::Harness;
use crate::session::{Entry, Session};
use crate::tool::Tool;

/// What the agents of every session in this process share.
pub struct Commons {
    pub config: Arc<Config>,
    pub events: Events,
    pub models: Models,
    pub harness: Arc<Harness>,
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
    failures: Mutex<verify::Failures>,
    waves_unlocked: AtomicBool,
    /// Whether the user's newest message asked for a review.
    reviewing: AtomicBool,
    /// The newest turn, and how many subagents it has waited for.
    waited_for: Mutex<(u32, usize)>,
}

impl Crew {
    pub fn new(
        commons: Arc<Commons>,
        session: Arc<Session>,
        ledger: Arc<Ledger>,
        model: Arc<dyn Model>,
    ) -> Self {
        Self {
            tasks: Tasks::new(
                commons.config.settings.background.clone(),
                session.clone(),
                commons.events.clone(),
            ),
            commons,
            session,
            ledger,
            main_model: Mutex::new(model),
            failures: Mutex::default(),
            waves_unlocked: AtomicBool::new(false),
            reviewing: AtomicBool::new(false),
            waited_for: Mutex::default(),
        }
    }

    /// The main agent's tools for leading it. Subagents get none of them.
    pub fn tools(self: &Arc<Self>) -> Vec<Arc<dyn Tool>> {
        let settings = &self.commons.config.settings;
        match (settings.enable_subagent, settings.wave.enabled) {
            (false, _) => Vec::new(),
            (true, false) => tools::all(self),
            (true, true) => [tools::all(self), wave::tools(self)].concat(),
        }
    }

    pub fn main_model(&self) -> Arc<dyn Model> {
        lock(&self.main_model).clone()
    }

    pub fn set_main_model(&self, model: Arc<dyn Model>) {
        *lock(&self.main_model) = model;
    }

    /// The modes that the user's own words ask for and this crew can serve, which are hereby on.
    pub fn switch_on(&self, typed: &str) -> Vec<Mode> {
        let mut modes = Mode::all_in(typed);
        modes.retain(|mode| self.commons.roles.find(mode.role).is_some());
        self.waves_unlocked.fetch_or(modes.contains(&Mode::WAVE), Ordering::Relaxed);
        self.reviewing.store(modes.contains(&Mode::REVIEW), Ordering::Relaxed);
        modes
    }

    /// Takes up what an entry of the session's log says of the crew.
    pub fn restore(&self, entry: &Entry) {
        match entry {
            Entry::Task(record) => self.tasks.restore(record),
            Entry::Message { message: Message::User(user) } => {
                let unlocks = user.notes.iter().any(|note| note.kind == Mode::WAVE.note().kind);
                self.waves_unlocked.fetch_or(unlocks, Ordering::Relaxed);
            }
            _ => {}
        }
    }
}
