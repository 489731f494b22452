//! A conversation's messages, with the request body that was last made of them.

use std::collections::HashSet;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use super::legal::{self, Step};
use super::{Block, Message};
use crate::base::lock;
use crate::model::dialect::Dialect;

/// Anthropic looks for a cached prefix only this many blocks before a marker, less a margin.
const CACHE_LOOKBACK_BLOCKS: usize = 16;

/// Adds a step's messages to a request. The flag says whether they should end in a cache marker.
pub type WriteStep = fn(&mut Vec<u8>, &Step, Dialect, bool);

/// Used like a `Vec`. As long as it is changed only by [`History::push`], each request costs the
/// encoding of its newest messages alone, however many came before.
#[derive(Default)]
pub struct History {
    messages: Vec<Message>,
    last_body: Mutex<Body>,
}

#[derive(Default)]
struct Body {
    model: String,
    dialect: Dialect,
    bytes: Arc<Vec<u8>>,
    head_length: usize,
    /// How many of the bytes no later message can change.
    settled_length: usize,
    /// Where the first step after those bytes begins; `None` if that is the opening.
    unsettled: Option<usize>,
    /// The ids of the calls in the settled bytes, which no later call may have.
    settled_call_ids: HashSet<String>,
}

impl History {
    pub fn push(&mut self, message: Message) {
        self.messages.push(message);
    }

    /// A JSON request for `model`: `head`, which ends inside the last field's array, and then each step as
    /// `write` adds it.
    pub fn encode(&self, model: &str, head: &[u8], dialect: Dialect, write: WriteStep) -> Arc<Vec<u8>> {
        let body = &mut *lock(&self.last_body);
        if body.model != model || body.dialect != dialect || body.bytes[..body.head_length] != *head {
            *body = Body {
                model: model.into(),
                dialect,
                bytes: Arc::new(head.to_vec()),
                head_length: head.len(),
                settled_length: head.len(),
                ..Body::default()
            };
        }
        let bytes = Arc::make_mut(&mut body.bytes);
        bytes.truncate(body.settled_length);
        let steps = legal::steps(&self.messages, body.unsettled, model, &mut body.settled_call_ids);

        // The last step can still grow, and the one before it may hold a marker, so both are written anew
        // for the next request.
        let (settled, recent) = steps.split_at(steps.len().saturating_sub(2));
        for step in settled {
            write(bytes, step, dialect, false);
        }
        if !settled.is_empty() {
            body.settled_length = bytes.len();
            body.unsettled = Some(recent[0].start);
        }
        // After a wide round, the end of the previous request is too far back to be found without a marker.
        let blocks = |step: &Step| step.said.len() + step.answers.len() + step.told().len();
        let marks_both = recent.last().is_some_and(|last| blocks(last) > CACHE_LOOKBACK_BLOCKS);
        for (index, step) in recent.iter().enumerate() {
            let is_last = index + 1 == recent.len();
            write(bytes, step, dialect, is_last || marks_both);
            for call in step.calls() {
                body.settled_call_ids.remove(&*call.id);
            }
        }
        bytes.extend_from_slice(b"]}");
        Arc::clone(&body.bytes)
    }

    pub fn has_images(&self) -> bool {
        self.iter().any(|message| match message {
            Message::User(message) => !message.images.is_empty(),
            Message::Tool(result) => !result.output.images.is_empty(),
            Message::Assistant(_) => false,
        })
    }

    pub fn has_reasoning(&self) -> bool {
        let is_reasoning = |block: &Block| matches!(block, Block::Reasoning { .. });
        self.iter().any(
            |message| matches!(message, Message::Assistant(reply) if reply.blocks.iter().any(is_reasoning)),
        )
    }
}

impl From<Vec<Message>> for History {
    fn from(messages: Vec<Message>) -> Self {
        Self { messages, last_body: Mutex::default() }
    }
}

impl Deref for History {
    type Target = Vec<Message>;

    fn deref(&self) -> &Vec<Message> {
        &self.messages
    }
}

impl DerefMut for History {
    fn deref_mut(&mut self) -> &mut Vec<Message> {
        // Any message may now change, so none of the last request can be used again.
        self.last_body = Mutex::default();
        &mut self.messages
    }
}
