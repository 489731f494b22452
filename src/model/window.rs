//! How many tokens a model takes, and how to tell that a server took fewer than it was sent.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Request;
use super::message::{Block, Message};

/// A server that counts fewer tokens than this may be giving a dummy, or only those that were not cached.
const MIN_TELLING_TOKENS: u64 = 1000;

/// A model's context window. What one agent learns of it from the server holds for all.
#[derive(Debug, Clone)]
pub struct Window {
    limit: Arc<AtomicU64>,
    /// The prompt size above which every token costs more.
    dearer_above: Option<u64>,
}

impl Window {
    pub fn new(limit: u64, dearer_above: Option<u64>) -> Self {
        Self { limit: Arc::new(AtomicU64::new(limit)), dearer_above }
    }

    /// The most that the server takes.
    pub fn limit(&self) -> u64 {
        self.limit.load(Ordering::Relaxed)
    }

    /// The size within which a conversation is kept: the limit, or less where the price rises before it.
    pub fn tokens(&self) -> u64 {
        self.limit().min(self.dearer_above.unwrap_or(u64::MAX))
    }

    pub(super) fn set_limit(&self, tokens: u64) {
        self.limit.store(tokens, Ordering::Relaxed);
    }

    pub(super) fn lower_limit(&self, tokens: u64) {
        self.limit.fetch_min(tokens, Ordering::Relaxed);
    }
}

/// Whether a server that counted `counted` tokens in `request` must have dropped part of it.
pub fn was_cut(request: &Request, request_bytes: usize, counted: u64) -> bool {
    // Counting words reads the whole conversation, which the usual three or four bytes a token make needless.
    if counted < MIN_TELLING_TOKENS || (request_bytes as u64) < counted * 5 {
        return false;
    }
    least_tokens(request) > counted + counted / 4
}

/// The number of words in `request`, since no usual tokenizer makes fewer tokens than that. Reasoning is left
/// out, because many chat templates drop that of earlier turns.
pub fn least_tokens(request: &Request) -> u64 {
    let mut total = words(request.system);
    for tool in request.tools {
        total += words(&tool.description);
    }
    for message in request.history.iter() {
        match message {
            Message::User(user) => {
                total += words(&user.text) + user.notes.iter().map(|note| words(&note.text)).sum::<u64>();
            }
            Message::Tool(result) => total += words(&result.output.text),
            Message::Assistant(reply) => {
                for block in &reply.blocks {
                    match block {
                        Block::Text { text, .. } => total += words(text),
                        Block::Call(call) => total += words(&call.input.to_string()),
                        Block::Reasoning { .. } => {}
                    }
                }
            }
        }
    }
    total
}

fn words(text: &str) -> u64 {
    text.split_whitespace().count() as u64
}
