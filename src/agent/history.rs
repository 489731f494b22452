//! What the model is shown, as the entries of a session's log build it up.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::base::text;
use crate::model::message::{self, Block, Message, NoteKind, UserMessage};
use crate::session::{Entry, Prefix};

/// Code and logs take more tokens than prose; too high a guess only compacts a little early.
const BYTES_PER_TOKEN: u64 = 3;
const IMAGE_TOKENS: u64 = 1600;
const LATER_REQUESTS: usize = 3;
const MAX_REQUEST_BYTES: usize = 16_000;
const IMAGE_GONE: &str = "[An image was removed here, because the provider could not take it.]";

#[derive(Default)]
pub struct History {
    pub prefix: Prefix,
    /// The prefix's system prompt, joined.
    pub system: String,
    /// The guidance as the model knows it, from the prefix and later notes.
    pub guidance: Vec<String>,
    pub messages: message::History,
    pub user_messages: u32,
    pub asks: Asks,
    /// As they stood before each of the user's messages, for a rewind.
    earlier_asks: Vec<Asks>,
    pub gauge: Gauge,
    /// How many of the messages were there when the last summary was written.
    pub summarised: usize,
}

/// What the work is for, which outlasts every compaction.
#[derive(Clone, Default)]
pub struct Asks {
    pub first: Option<Arc<str>>,
    /// The newest few, since the very last may be only an aside.
    pub later: Vec<Arc<str>>,
    pub users_done_when: Option<String>,
    pub own_done_when: Option<String>,
}

/// The size of the next request in tokens: the provider's last count, and a guess for what came since.
#[derive(Clone, Default)]
pub struct Gauge(Arc<AtomicU64>);

/// One kind of thing in the window.
pub struct Share {
    pub name: &'static str,
    pub tokens: u64,
}

impl History {
    /// An empty one, which those who hold `gauge` can go on watching.
    pub fn on(gauge: Gauge) -> Self {
        gauge.set(0);
        Self { gauge, ..Self::default() }
    }

    pub fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Message { message } => return self.push(message),
            Entry::Guidance { sections } => return self.guidance = sections,
            Entry::Format { .. } | Entry::Spend { .. } | Entry::Task(_) | Entry::Unknown => return,
            Entry::Rewind => return self.rewind(),
            Entry::Prefix(prefix) => {
                (self.system, self.guidance) = (prefix.system(), prefix.guidance.clone());
                self.prefix = prefix;
            }
            Entry::Compaction { summary, kept } => {
                let dropped = self.messages.len().saturating_sub(kept);
                self.messages.splice(..dropped, [Message::User(summary)]);
                self.summarised = self.messages.len();
            }
            Entry::Shrink { spared, bytes } => {
                let old = self.messages.len().saturating_sub(spared);
                for message in &mut self.messages[..old] {
                    if let Message::Tool(result) = message {
                        result.output.text = text::clip(&result.output.text, bytes).into_owned();
                    }
                }
            }
            Entry::DropImages => self.messages.iter_mut().for_each(drop_images),
        }
        // Signed reasoning holds only while everything before it stands unchanged.
        for message in self.messages.iter_mut() {
            if let Message::Assistant(reply) = message {
                reply.blocks.retain(|block| !matches!(block, Block::Reasoning { .. }));
            }
        }
        self.guess_anew();
    }

    /// Where the user's newest message is, unless a summary has replaced it.
    pub fn newest_request(&self) -> Option<usize> {
        self.messages
            .iter()
            .rposition(|message| matches!(message, Message::User(user) if !user.text.is_empty()))
    }

    /// What fills the window, scaled to the provider's count.
    pub fn shares(&self) -> [Share; 5] {
        let guesses = self.guesses();
        let guessed = guesses.iter().map(|share| share.tokens).sum::<u64>().max(1);
        guesses.map(|share| Share { tokens: share.tokens * self.gauge.tokens() / guessed, ..share })
    }

    fn push(&mut self, message: Message) {
        match &message {
            Message::User(user) => {
                self.user_messages += 1;
                if !user.text.is_empty() {
                    self.earlier_asks.push(self.asks.clone());
                    self.asks.hear(user);
                }
            }
            Message::Assistant(reply) => {
                self.asks.own_done_when = done_when(&reply.text()).or(self.asks.own_done_when.take())
            }
            Message::Tool(_) => {}
        }
        self.gauge.set(self.gauge.tokens() + guess_tokens(&message));
        self.messages.push(message);
    }

    fn rewind(&mut self) {
        let Some(start) = self.newest_request() else { return };
        self.messages.truncate(start);
        self.summarised = self.summarised.min(start);
        self.asks = self.earlier_asks.pop().unwrap_or_default();
        // Notes on changed guidance may have gone with it, so every change is told again.
        self.guidance = self.prefix.guidance.clone();
        self.guess_anew();
    }

    fn guess_anew(&mut self) {
        self.gauge.set(self.guesses().iter().map(|share| share.tokens).sum());
    }

    fn guesses(&self) -> [Share; 5] {
        let schemas = serde_json::to_vec(&self.prefix.tools).map_or(0, |json| json.len());
        let of =
            |kind: fn(&Message) -> bool| self.messages.iter().filter(|m| kind(m)).map(guess_tokens).sum();
        [
            ("System prompt", self.system.len() as u64 / 4),
            ("Tool descriptions", schemas as u64 / 4),
            ("Your messages and attachments", of(|message| matches!(message, Message::User(_)))),
            ("Replies and calls", of(|message| matches!(message, Message::Assistant(_)))),
            ("Tool results", of(|message| matches!(message, Message::Tool(_)))),
        ]
        .map(|(name, tokens)| Share { name, tokens })
    }
}

impl Asks {
    fn hear(&mut self, user: &UserMessage) {
        let notes = user.notes.iter().filter(|note| note.is_part_of_the_request());
        let request = notes.fold(user.text.clone(), |request, note| request + "\n\n" + &note.text);
        let kept = text::clip(&request, MAX_REQUEST_BYTES).into();
        match self.first {
            None => self.first = Some(kept),
            Some(_) => self.later.push(kept),
        }
        self.later.drain(..self.later.len().saturating_sub(LATER_REQUESTS));
        self.users_done_when = done_when(&user.text)
            .or_else(|| done_when(&user.notes.iter().find(|note| note.kind == NoteKind::Piped)?.text))
            .or(self.users_done_when.take());
    }
}

impl Gauge {
    pub fn tokens(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    pub(super) fn set(&self, tokens: u64) {
        self.0.store(tokens, Ordering::Relaxed);
    }
}

pub fn guess_tokens(message: &Message) -> u64 {
    let block_bytes = |block: &Block| match block {
        Block::Text { text, .. } => text.len(),
        Block::Reasoning { wire } => wire.to_string().len() / 2,
        Block::Call(call) => call.name.len() + call.input.to_string().len(),
    };
    let bytes = match message {
        Message::User(user) => user.text.len() + user.notes.iter().map(|note| note.text.len()).sum::<usize>(),
        Message::Assistant(reply) => reply.blocks.iter().map(block_bytes).sum(),
        Message::Tool(result) => result.output.text.len(),
    };
    bytes as u64 / BYTES_PER_TOKEN + image_count(message) as u64 * IMAGE_TOKENS + 8
}

/// The last "Done when:" line, with the list below it if there is one.
fn done_when(text: &str) -> Option<String> {
    let start = text.to_ascii_lowercase().rfind("done when:")?;
    let mut lines = text[start..].lines().filter(|line| !line.trim().is_empty());
    let first = lines.next()?.to_owned();
    let items = lines.take_while(|line| line.trim_start().starts_with(['-', '*']));
    Some(text::head(&items.fold(first, |whole, item| whole + "\n" + item), 2000).into())
}

fn image_count(message: &Message) -> usize {
    match message {
        Message::User(user) => user.images.len(),
        Message::Assistant(_) => 0,
        Message::Tool(result) => result.output.images.len(),
    }
}

fn drop_images(message: &mut Message) {
    match message {
        Message::User(user) if !user.images.is_empty() => {
            user.images.clear();
            user.notes.push(IMAGE_GONE.into());
        }
        Message::Tool(result) if !result.output.images.is_empty() => {
            result.output.images.clear();
            result.output.text += &format!("\n{IMAGE_GONE}");
        }
        _ => {}
    }
}
