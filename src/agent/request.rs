//! Getting one reply from the model: paying for each attempt, outlasting failures, and mending what is refused.

use std::sync::Arc;
use std::time::Duration;

use super::early::EarlyCalls;
use super::{Agent, End, Turn};
use crate::base::text;
use crate::event::Event;
use crate::model::message::{AssistantMessage, Block, Message, Usage};
use crate::model::{Delta, Failure, Model, ModelError, Outlook, Purpose, Reply, Request};
use crate::session::{Entry, Spend};

const RETRIES: u32 = 10;
const DOUBTFUL_RETRIES: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// A server that asks for a longer wait is taken to be unavailable.
const MAX_WAIT: Duration = Duration::from_secs(300);

/// A fallback model that answers for the agent's own until the user next speaks.
pub(super) struct Fallback {
    pub model: Arc<dyn Model>,
    /// The ids of the models that have failed, the agent's own first.
    pub failed: Vec<String>,
}

/// A whole reply, and those of its calls that are already under way.
pub(super) struct Answered {
    pub reply: Reply,
    pub early: EarlyCalls,
}

/// Why there is no reply, once waiting and other models have been tried.
pub(super) enum Refusal {
    Overflow(String),
    Image(String),
    Reasoning(String),
    Unexplained(String),
    /// No change to the conversation can help.
    Final(End),
}

impl Agent {
    /// The next reply of the conversation. Each mending takes something out of the history, so the loop ends.
    pub(super) fn ask(&mut self, turn: &mut Turn) -> Result<Answered, End> {
        turn.requests += 1;
        let mut first_unexplained = None;
        loop {
            let refusal = match self.request(Purpose::Conversation, turn) {
                Ok(answered) => {
                    self.keep_cuts();
                    return Ok(answered);
                }
                Err(refusal) => refusal,
            };
            match refusal {
                Refusal::Overflow(why) => self.survive_overflow(&why, turn)?,
                Refusal::Image(why) if self.context.messages.has_images() => {
                    self.warn(&format!("The provider refused an image, so it goes on without any: {why}"));
                    self.cut(Entry::DropImages);
                }
                Refusal::Reasoning(_) if self.context.messages.has_reasoning() => {
                    self.cut(Entry::DropReasoning)
                }
                Refusal::Unexplained(why) => {
                    if let Some(first) = first_unexplained {
                        return Err(End::Failed(first));
                    }
                    if !self.halve_large_request(turn) {
                        return Err(End::Failed(why));
                    }
                    self.warn(&format!(
                        "{why} In case it was too long, myco tries once more with old output cut."
                    ));
                    first_unexplained = Some(why);
                }
                Refusal::Image(why) | Refusal::Reasoning(why) => return Err(End::Failed(why)),
                Refusal::Final(end) => return Err(end),
            }
        }
    }

    /// Sends the history as it stands. It retries what passes, and then turns to the fallback models.
    pub(super) fn request(&mut self, purpose: Purpose, turn: &Turn) -> Result<Answered, Refusal> {
        let mut retries = 0;
        loop {
            self.check_budget().map_err(Refusal::Final)?;
            let error = match self.attempt(purpose, turn) {
                Ok(answered) => return Ok(answered),
                Err(error) => error,
            };
            let why_unavailable = match error {
                ModelError::Transient { message, wait: Some(wait), .. } if wait > MAX_WAIT => {
                    format!("{message}. It asks for a wait of {}; try again then.", text::duration(wait))
                }
                ModelError::Transient { message, wait, outlook } => {
                    let allowed = if outlook == Outlook::Passes { RETRIES } else { DOUBTFUL_RETRIES };
                    if retries < allowed {
                        self.check_budget().map_err(Refusal::Final)?;
                        let wait = wait.unwrap_or_else(|| backoff(retries));
                        retries += 1;
                        let shown = text::duration(wait);
                        self.warn(&format!("{message}. Trying again in {shown} ({retries} of {allowed})."));
                        turn.cancel.sleep(wait).map_err(|_| Refusal::Final(End::Cancelled))?;
                        continue;
                    }
                    format!("{message}. Gave up after {retries} retries.")
                }
                ModelError::Unavailable(why) => why,
                ModelError::Overflow(why) => return Err(Refusal::Overflow(why)),
                ModelError::ImageRejected(why) => return Err(Refusal::Image(why)),
                ModelError::StaleReasoning(why) => return Err(Refusal::Reasoning(why)),
                ModelError::Unexplained(why) => return Err(Refusal::Unexplained(why)),
                ModelError::Failed(why) => return Err(Refusal::Final(End::Failed(why))),
                ModelError::Cancelled => return Err(Refusal::Final(End::Cancelled)),
            };
            if !self.fall_back(&why_unavailable) {
                return Err(Refusal::Final(End::Failed(why_unavailable)));
            }
            retries = 0;
        }
    }

    /// The model that is asked now.
    pub(super) fn model(&self) -> &Arc<dyn Model> {
        match &self.fallback {
            // The user may have chosen another model since.
            Some(fallback) if fallback.failed.first() == Some(&self.profile.model.info().id) => {
                &fallback.model
            }
            _ => &self.profile.model,
        }
    }

    /// Moves on to the next fallback model, if one is left.
    fn fall_back(&mut self, why: &str) -> bool {
        let current = self.model().info().id.clone();
        let mut failed = match &self.fallback {
            Some(fallback) if fallback.model.info().id == current => fallback.failed.clone(),
            _ => Vec::new(),
        };
        failed.push(current.clone());
        // One that cannot be opened was reported at the start.
        for model in self.profile.model.fallbacks().into_iter().flatten() {
            let id = &model.info().id;
            if failed.contains(id) {
                continue;
            }
            if self.ledger.budget.admit(model.info()).is_err() {
                self.warn(&format!("The fallback {id} is passed over, since the budget needs its price."));
                continue;
            }
            self.warn(&format!("{why} Going on with {id} in place of {current}."));
            self.fallback = Some(Fallback { model, failed });
            self.renew_prefix();
            return true;
        }
        false
    }

    /// One attempt, which is paid for however it ends. Only a reply of the conversation is shown.
    fn attempt(&mut self, purpose: Purpose, turn: &Turn) -> Result<Answered, ModelError> {
        let is_shown = purpose == Purpose::Conversation;
        let request = Request {
            system: &self.context.system,
            tools: &self.context.prefix.tools,
            history: &self.context.messages,
            effort: self.profile.effort,
            cache_key: &self.who.id,
            purpose,
        };
        if is_shown {
            self.events.emit(Event::Asking { agent: self.who.clone() });
        }
        let mut shown_text = String::new();
        let mut notices = Vec::new();
        let mut early = EarlyCalls::default();
        let result = self.model().reply(&request, &turn.cancel, &mut |delta| match delta {
            Delta::Notice(notice) => notices.push(notice.to_owned()),
            _ if !is_shown => {}
            Delta::Call(call) => early.offer(call, &self.profile.tools, &turn.call(&self.who)),
            Delta::Text(text) => {
                shown_text += text;
                self.events.emit(Event::Text { agent: self.who.clone(), text: text.into() });
            }
            Delta::Thinking(text) => {
                self.events.emit(Event::Thinking { agent: self.who.clone(), text: text.into() })
            }
        });
        let is_interrupted = matches!(result, Err(Failure { error: ModelError::Cancelled, .. }));
        if is_shown {
            self.events
                .emit(Event::ReplyEnded { agent: self.who.clone(), kept: result.is_ok() || is_interrupted });
        }
        for notice in notices {
            self.warn(&notice);
        }

        match result {
            Ok(reply) => {
                self.charge(reply.usage, reply.stated_dollars);
                if reply.usage.prompt_tokens() > 0 {
                    self.context.gauge.set(reply.usage.prompt_tokens());
                }
                Ok(Answered { reply, early })
            }
            Err(failure) => {
                self.charge_failure(failure.usage);
                if is_interrupted && !shown_text.is_empty() {
                    self.keep_interrupted_text(shown_text);
                }
                Err(failure.error)
            }
        }
    }

    /// The user saw this text before interrupting, and may refer to it.
    fn keep_interrupted_text(&mut self, text: String) {
        self.keep_cuts();
        if !text.trim().is_empty() {
            self.answer.clone_from(&text);
        }
        let model = self.model().info().id.clone();
        self.record(Message::Assistant(AssistantMessage {
            model,
            blocks: vec![Block::Text { text, phase: None }],
        }));
    }

    fn charge_failure(&mut self, mut usage: Usage) {
        // A request that was refused before its reply began costs nothing.
        if usage == Usage::default() {
            return;
        }
        // Most servers count the prompt only at the end of a reply.
        if usage.prompt_tokens() == 0 {
            usage.input_tokens = self.context.gauge.tokens();
        }
        self.charge(usage, None);
    }

    fn charge(&mut self, usage: Usage, stated_dollars: Option<f64>) {
        let info = self.model().info();
        let spend = Spend { usage, dollars: stated_dollars.or_else(|| info.cost(&usage)) };
        self.ledger.charge(&info.id, spend);
        self.spend += spend;
    }
}

/// Doubles each time, less up to a quarter, so that agents that failed together do not retry together.
fn backoff(retries: u32) -> Duration {
    let chance = f64::from(uuid::Uuid::new_v4().as_bytes()[0]) / 255.0;
    (FIRST_BACKOFF * (1 << retries)).min(MAX_BACKOFF).mul_f64(1.0 - chance / 4.0)
}
