//! One agent: a model, its tools and its history, and the loop that drives them.

mod ask_user;
mod compact;
mod context;
mod cuts;
mod dispatch;
mod early;
mod guidance;
mod hooked;
mod ledger;
mod media;
mod non_answer;
mod prefix;
pub mod prompt;
mod repeats;
mod request;
mod signature;
mod streaks;
mod toolbox;
mod turn;

use std::sync::Arc;

use anyhow::Result;

pub use ask_user::AskUser;
pub use context::{Gauge, Request, Share};
pub use ledger::{Budget, Ledger};
pub use signature::signature;
pub use toolbox::{RoleLimits, Toolbox};
pub use turn::{End, Turn, is_taken_back};

use self::context::ModelContext;
use self::guidance::ReachedGuidance;
pub use self::guidance::reached_note;
use self::request::Fallback;
use crate::call::AgentRef;
use crate::config::{Config, Effort};
use crate::event::Events;
use crate::model::Model;
use crate::model::message::{Message, Note, UserMessage};
use crate::session::{CallPairs, Entry, Session, Spend};

pub struct Agent {
    pub who: AgentRef,
    pub profile: Profile,
    /// The prompt section on leading other agents. It is sent only while a tool for that is offered.
    pub delegation_advice: Option<String>,
    /// The text of its newest reply that had any.
    pub answer: String,
    /// Its own requests since it was made.
    pub spend: Spend,
    session: Arc<Session>,
    context: ModelContext,
    ledger: Arc<Ledger>,
    config: Arc<Config>,
    events: Events,
    fallback: Option<Fallback>,
    /// Compacting again below this many tokens would gain nothing.
    next_compaction_tokens: u64,
    /// Cuts that the history has and the log has not, since no request has yet been answered with them.
    cuts_on_trial: Vec<Entry>,
    /// What was wrong with the project's guidance and has been said.
    guidance_warnings: Vec<String>,
    reached: ReachedGuidance,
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
            delegation_advice: None,
            answer: String::new(),
            spend: Spend::default(),
            session,
            context: ModelContext::default(),
            ledger,
            config,
            events,
            fallback: None,
            next_compaction_tokens: 0,
            cuts_on_trial: Vec::new(),
            guidance_warnings: Vec::new(),
            reached: ReachedGuidance::default(),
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
            self.context.apply(entry);
        })?;
        self.recall_guidance();
        self.session.warn_of_damage(damaged);
        Ok(())
    }

    /// Adds to the conversation without asking the model.
    pub fn tell(&mut self, note: impl Into<Note>) {
        self.record(Message::User(UserMessage::from_myco(vec![note])));
    }

    /// The user's messages that can be taken back.
    pub fn requests_newest_first(&self) -> Vec<Request> {
        self.context.requests_newest_first()
    }

    /// Takes the user's newest `count` messages, and all that followed them, out of the history.
    pub fn rewind(&mut self, count: usize) {
        for _ in 0..count {
            self.record(Entry::Rewind);
        }
    }

    /// What its tools have to tell it.
    pub fn take_news(&self) -> Vec<String> {
        let mut news: Vec<_> = self.profile.tools.iter().flat_map(|tool| tool.take_news(&self.who)).collect();
        for note in &mut news {
            self.config.secrets.mask(note);
        }
        news
    }

    pub fn messages(&self) -> &[Message] {
        &self.context.messages
    }

    /// A number above that of every earlier turn of the session.
    pub fn next_turn_number(&self) -> u32 {
        self.context.user_messages + 1
    }

    /// How full the window is, readable while the agent works.
    pub fn gauge(&self) -> Gauge {
        self.context.gauge.clone()
    }

    /// The size within which the conversation is kept.
    pub fn window(&self) -> u64 {
        self.model().info().window.tokens()
    }

    fn warn(&self, notice: &str) {
        self.events.warn(self.attributed(notice));
    }

    fn inform(&self, notice: &str) {
        self.events.info(self.attributed(notice));
    }

    /// A notice that says which subagent it concerns.
    fn attributed(&self, notice: &str) -> String {
        match &self.who.role {
            Some(role) => format!("{role}: {notice}"),
            None => notice.into(),
        }
    }

    fn record(&mut self, entry: impl Into<Entry>) {
        let entry = entry.into();
        // An entry may count on a cut before it, so while that is on trial the entry stays out of the log too.
        if !self.cuts_on_trial.is_empty() {
            return self.cut(entry);
        }
        self.session.append(&entry);
        self.context.apply(entry);
    }
}
