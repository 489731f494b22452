//! Language models behind one trait.
//!
//! [`Models`] turns an id into a [`Model`]. A model makes one attempt at a reply and says what kind of
//! failure stopped it; whether to wait, to shrink the conversation or to try another model is the agent's choice.

mod anthropic;
mod catalogue;
mod chat;
mod complaint;
mod credential;
mod default_model;
mod dialect;
mod draft;
mod endpoint;
mod link;
pub mod message;
mod models;
mod price;
mod replay;
mod responses;
mod served;
mod table;
#[cfg(test)]
mod tests;
mod window;
mod wire;

use std::sync::Arc;
use std::time::Duration;

pub use self::catalogue::Offer;
pub use self::models::{Models, REPLAY};
pub use self::price::Price;
pub use self::table::{binds_reasoning, full_name};
pub use self::window::Window;
use crate::base::Cancel;
use crate::config::Effort;
use crate::model::message::{Block, History, Usage};
use crate::tool::ToolSpec;

pub trait Model: Send + Sync {
    fn info(&self) -> &ModelInfo;

    /// One attempt at a whole reply. A call whose input was cut off is never in it.
    fn reply(
        &self,
        request: &Request,
        cancel: &Cancel,
        watch: &mut dyn FnMut(Delta),
    ) -> Result<Reply, Failure>;

    /// The models that the user named to stand in when this one cannot be had, in order.
    fn fallbacks(&self) -> Vec<anyhow::Result<Arc<dyn Model>>>;
}

pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    /// As stored: calls may lack results, blocks may be blank, reasoning may be another model's.
    pub history: &'a History,
    pub effort: Option<Effort>,
    /// The same for every request of a conversation.
    pub cache_key: &'a str,
    pub purpose: Purpose,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The next reply of the conversation.
    Conversation,
    /// A summary, in a request that is like the ones before it and so is read from their cache.
    Summary,
    /// A summary, with `tool_choice` set to none. That costs the cache, so it is only for a model that
    /// answered [`Purpose::Summary`] with a call.
    SummaryWithoutCalls,
}

/// What can be shown or begun while a reply is on its way.
pub enum Delta<'a> {
    Text(&'a str),
    Thinking(&'a str),
    /// A call whose input is whole. Only the finished reply says whether it counts.
    Call(message::ToolCall),
    /// What the user should know about the server.
    Notice(&'a str),
}

#[derive(Debug)]
pub struct Reply {
    pub blocks: Vec<Block>,
    pub stop: Stop,
    pub usage: Usage,
    /// What it cost, where the server says so.
    pub stated_dollars: Option<f64>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Stop {
    /// The model ended its reply, with calls or without.
    Finished,
    /// The output limit or the window ended it.
    CutOff { in_call: bool },
    /// The provider paused it and goes on when asked again.
    Paused,
    /// With the provider's explanation, which may be empty.
    Refused(String),
}

#[derive(Debug)]
pub struct Failure {
    pub error: ModelError,
    /// The tokens that the attempt had used, as far as is known. Providers charge for those too.
    pub usage: Usage,
}

/// Why there is no reply. Each message is worded for the user.
#[derive(Debug)]
pub enum ModelError {
    Cancelled,
    /// The same request may succeed later.
    Transient {
        message: String,
        /// How long the server asked to be left alone.
        wait: Option<Duration>,
        outlook: Outlook,
    },
    /// The request does not fit. If the server said what does, the model's [`Window`] now says so too.
    Overflow(String),
    /// The provider will not take an image in the history.
    ImageRejected(String),
    /// The provider will not take the history's reasoning any more.
    StaleReasoning(String),
    /// The request was refused in words that myco does not know, which may be those of an overflow.
    Unexplained(String),
    /// This model cannot be had, though another might: it is unknown, or the account has no credit.
    Unavailable(String),
    Failed(String),
}

/// How likely it is that waiting mends a transient failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outlook {
    /// An overload or an outage, which passes.
    Passes,
    /// A reply that the server gave up on, or a server on this machine that was never started.
    Doubtful,
}

#[derive(Debug, Clone)]
pub struct ModelInfo {
    /// Opens this model again when given to `--model`.
    pub id: String,
    pub window: Window,
    /// The window before the server has said anything of it.
    pub context_window: u64,
    /// Whether the prices are those of a similar model, or of the same model elsewhere.
    pub estimated: bool,
    pub price: Option<Price>,
    /// Whether each reply says what it cost, so that a budget holds without a price.
    pub states_cost: bool,
}

impl ModelInfo {
    /// The dollars that one request cost, where the price is known.
    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        self.price.map(|price| price.of(usage))
    }
}

impl From<ModelError> for Failure {
    fn from(error: ModelError) -> Self {
        Self { error, usage: Usage::default() }
    }
}
