//! A conversation's messages, with the request body that was last made of them.

use std::collections::HashSet;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use super::legal::{self, Step};
use super::{Block, Message};
use crate::base::lock;

/// Anthropic looks for a cached prefix only this many blocks before a marker, less a margin.
const CACHE_LOOKBACK_BLOCKS: usize = 16;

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
    bytes: Arc<Vec<u8>>,
    head_length: usize,
    /// How many of the bytes no later message can change.
    settled_length: usize,
    /// Where the first step after those bytes begins; `None` if that is the opening.
    unsettled: Option<usize>,
    settled_call_ids: HashSet<String>,
}

impl History {
    pub fn push(&mut self, message: Message) {
        self.messages.push(message);
    }

    /// A JSON request for `model`: `head`, which ends inside the last field's array, and then each
    /// step as `write` adds it. `write` is told whether the step should end in a cache marker.
    pub fn encode(&self, model: &str, head: &[u8], write: fn(&mut Vec<u8>, &Step, bool)) -> Arc<Vec<u8>> {
        let body = &mut *lock(&self.last_body);
        if body.model != model || body.bytes[..body.head_length] != *head {
            let (bytes, length) = (Arc::new(head.to_vec()), head.len());
            *body = Body {
                model: model.into(),
                bytes,
                head_length: length,
                settled_length: length,
                ..Body::default()
            };
        }
        let bytes = Arc::make_mut(&mut body.bytes);
        bytes.truncate(body.settled_length);
        let steps = legal::steps(&self.messages, body.unsettled, model, &mut body.settled_call_ids);
        // The last step can still grow, and the one before it may hold a marker.
        let (settled, recent) = steps.split_at(steps.len().saturating_sub(2));
        for step in settled {
            write(bytes, step, false);
        }
        if !settled.is_empty() {
            (body.settled_length, body.unsettled) = (bytes.len(), Some(recent[0].start));
        }
        let blocks = |step: &Step| step.said.len() + step.answers.len() + step.told().len();
        let mark_both = recent.last().is_some_and(|last| blocks(last) > CACHE_LOOKBACK_BLOCKS);
        for (index, step) in recent.iter().enumerate() {
            write(bytes, step, mark_both || index + 1 == recent.len());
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
        self.last_body = Mutex::default();
        &mut self.messages
    }
}
