//! One agent: a model, its tools and its history, and the loop that drives them.

mod compact;
mod dispatch;
mod history;
mod ledger;
mod prefix;
pub mod prompt;
mod toolbox;
mod turn;

use std::sync::Arc;

use anyhow::Result;

pub use history::{Gauge, Share};
pub use ledger::{Budget, Ledger};
pub use toolbox::{RoleLimits, Toolbox};
pub use turn::{End, Turn, is_taken_back};

use self::history::History;
use crate::call::AgentRef;
use crate::config::{Config, Effort};
use crate::event::Events;
use crate::model::Model;
use crate::model::message::{Message, Note, UserMessage};
use crate::session::{CallPairs, Entry, Session, Spend};

pub struct Agent {
    pub who: AgentRef,
    pub profile: Profile,
    /// The text of its newest reply that had any.
    pub answer: String,
    /// Its own requests since it was made.
    pub spend: Spend,
    session: Arc<Session>,
    history: History,
    ledger: Arc<Ledger>,
    config: Arc<Config>,
    events: Events,
    /// A window that the provider stated in an overflow, with the model that it is of.
    learned_window: Option<(String, u64)>,
    /// Compacting again below this many tokens would gain nothing.
    compaction_floor: u64,
    /// Cuts that the history has and the log has not, since no request has yet been answered with them.
    on_trial: Vec<Entry>,
    /// What was wrong with the project's guidance and has been said.
    warned: Vec<String>,
}

/// What makes an agent what it is. Changes take effect with the next turn.
pub struct Profile {
    pub model: Arc<dyn Model>,
    pub effort: Option<Effort>,
    pub instructions: String,
    /// Prompt sections that come and go, such as plan mode.
    pub modes: Vec<String>,
    pub tools: Arc<Toolbox>,
}

pub struct Rewound {
    pub request: String,
    /// A compaction came after it.
    pub is_summarised: bool,
}

impl Agent {
    pub fn new(
        role: Option<&str>,
        profile: Profile,
        session: Arc<Session>,
        ledger: Arc<Ledger>,
        config: Arc<Config>,
        events: Events,
    ) -> Self {
        Self {
            who: AgentRef { id: session.id().into(), role: role.map(Arc::from) },
            profile,
            answer: String::new(),
            spend: Spend::default(),
            session,
            history: History::default(),
            ledger,
            config,
            events,
            learned_window: None,
            compaction_floor: 0,
            on_trial: Vec::new(),
            warned: Vec::new(),
        }
    }

    /// Takes up the session where its log ends, showing each entry to `visit` on the way.
    pub fn restore(&mut self, mut visit: impl FnMut(&Entry)) -> Result<()> {
        let mut pairs = CallPairs::default();
        let damaged = self.session.replay(|entry| {
            visit(&entry);
            if let Some((call, output)) = pairs.follow(&entry)
                && !output.is_error
                && let Ok(call) = self.profile.tools.understand(&call)
                && let Some(tool) = self.profile.tools.get(&call.name)
            {
                tool.recall(&self.who, &call.input);
            }
            self.ledger.restore(&entry);
            self.history.apply(entry);
        })?;
        self.session.warn_of_damage(damaged);
        Ok(())
    }

    /// Adds to the conversation without asking the model.
    pub fn tell(&mut self, note: impl Into<Note>) {
        self.record(Message::User(UserMessage::from_myco(vec![note])));
    }

    /// Takes the user's newest message, and all that followed it, out of the history.
    pub fn rewind(&mut self) -> Option<Rewound> {
        let start = self.history.newest_request()?;
        let Message::User(user) = &self.messages()[start] else { return None };
        let rewound = Rewound { request: user.text.clone(), is_summarised: start < self.history.summarised };
        self.record(Entry::Rewind);
        Some(rewound)
    }

    /// What its tools have to tell it.
    pub fn take_news(&self) -> Vec<String> {
        let mut news: Vec<_> = self.profile.tools.iter().flat_map(|tool| tool.take_news(&self.who)).collect();
        news.iter_mut().for_each(|note| self.config.secrets.mask(note));
        news
    }

    pub fn messages(&self) -> &[Message] {
        &self.history.messages
    }

    /// A number above that of every earlier turn of the session.
    pub fn next_turn_number(&self) -> u32 {
        self.history.user_messages + 1
    }

    /// How full the window is, readable while the agent works.
    pub fn gauge(&self) -> Gauge {
        self.history.gauge.clone()
    }

    pub fn window(&self) -> u64 {
        let info = self.profile.model.info();
        let learned = self.learned_window.as_ref().filter(|(model, _)| *model == info.id);
        learned.map_or(info.context_window, |(_, window)| info.context_window.min(*window))
    }

    fn record(&mut self, entry: impl Into<Entry>) {
        let entry = entry.into();
        // What follows a cut stands or falls with it.
        if !self.on_trial.is_empty() {
            return self.cut(entry);
        }
        self.session.append(&entry);
        self.history.apply(entry);
    }
}
