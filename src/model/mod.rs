//! Language models behind one trait.

mod anthropic;
mod chat;
mod complaint;
mod draft;
mod endpoint;
pub mod message;
mod models;
mod replay;
mod responses;
mod served;
mod table;
#[cfg(test)]
mod tests;
mod wire;

use std::time::Duration;

pub use self::models::{Models, REPLAY};
use crate::base::Cancel;
use crate::config::Effort;
use crate::model::message::{Block, History, Usage};
use crate::tool::ToolSpec;

pub trait Model: Send + Sync {
    fn info(&self) -> &ModelInfo;

    /// One whole reply, retrying what is transient. A call whose input was cut off is never in it.
    fn reply(
        &self,
        request: &Request,
        cancel: &Cancel,
        watch: &mut dyn FnMut(Delta),
    ) -> Result<Reply, ModelError>;
}

pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    /// As stored: calls may lack results, blocks may be blank, reasoning may be another model's.
    pub history: &'a History,
    pub effort: Option<Effort>,
    /// The same for every request of a conversation.
    pub cache_key: &'a str,
    /// False sets `tool_choice` to none and leaves the tools in the prefix.
    pub may_call_tools: bool,
}

pub enum Delta<'a> {
    Text(&'a str),
    Thinking(&'a str),
    /// The attempt failed: what it streamed is void.
    Retrying {
        attempt: u32,
        of: u32,
        wait: Duration,
        reason: &'a str,
    },
}

#[derive(Debug)]
pub struct Reply {
    pub blocks: Vec<Block>,
    pub stop: Stop,
    pub usage: Usage,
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
pub enum ModelError {
    Cancelled,
    /// The request does not fit. `limit` is the window in tokens, where the provider states it.
    Overflow {
        message: String,
        limit: Option<u64>,
    },
    /// The provider will not take an image in the history.
    ImageRejected(String),
    /// The provider will not take the history's reasoning any more.
    StaleReasoning(String),
    /// Final, and worded for the user.
    Failed(String),
}

#[derive(Debug, Clone)]
pub struct ModelInfo {
    /// Opens this model again when given to `--model`.
    pub id: String,
    pub context_window: u64,
    /// Whether the prices are those of a similar model.
    pub estimated: bool,
    pub price: Option<Price>,
}

/// Dollars per million tokens.
#[derive(Debug, Clone, Copy, Default)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub long_prompt: Option<Surcharge>,
}

/// The factors by which a request costs more once its prompt is over `above` tokens.
#[derive(Debug, Clone, Copy)]
pub struct Surcharge {
    pub above: u64,
    pub input: f64,
    pub output: f64,
}

impl ModelInfo {
    /// The dollars that one request cost, where the price is known.
    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        let price = self.price?;
        let surcharge = price.long_prompt.filter(|long| usage.prompt_tokens() > long.above);
        let (input_factor, output_factor) = surcharge.map_or((1.0, 1.0), |long| (long.input, long.output));
        let input = usage.input_tokens as f64 * price.input
            + usage.cache_read_input_tokens as f64 * price.cache_read
            + usage.cache_creation_input_tokens as f64 * price.cache_write;
        let output = usage.output_tokens as f64 * price.output;
        Some((input * input_factor + output * output_factor) / 1e6)
    }
}
