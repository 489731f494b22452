//! What the model is shown, as the entries of a session's log build it up.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::base::text;
use crate::model;
use crate::model::message::{self, Block, Message, NoteKind, UserMessage};
use crate::session::{Entry, Prefix};

/// Code and logs take more tokens than prose; too high a guess only compacts a little early.
const BYTES_PER_TOKEN: u64 = 3;
const PROSE_BYTES_PER_TOKEN: u64 = 4;
/// For its role and its delimiters.
const TOKENS_PER_MESSAGE: u64 = 8;
const MAX_DONE_WHEN_BYTES: usize = 2000;
const IMAGE_TOKENS: u64 = 1600;
const LATER_REQUESTS: usize = 3;
const MAX_REQUEST_BYTES: usize = 16_000;
const IMAGE_GONE: &str = "[An image was removed here, because the provider could not take it.]";

#[derive(Default)]
pub struct ModelContext {
    pub prefix: Prefix,
    /// The prefix's system prompt, joined.
    pub system: String,
    /// The guidance as the model knows it, from the prefix and later notes.
    pub guidance: Vec<String>,
    pub messages: message::History,
    /// How many messages of the user or of myco there have been, those that were dropped included.
    pub user_messages: u32,
    pub goals: Goals,
    /// As they stood before each of the user's messages, for a rewind.
    earlier_goals: Vec<Goals>,
    /// The number of the turn that each of the user's messages began, by which undo finds its edits.
    request_turns: Vec<u32>,
    pub gauge: Gauge,
    /// How many of the messages were there when the last summary was written.
    pub summarised: usize,
}

/// What the work is for, which outlasts every compaction.
#[derive(Clone, Default)]
pub struct Goals {
    pub first_request: Option<Arc<str>>,
    /// The newest few, since the very last may be only an aside.
    pub later_requests: Vec<Arc<str>>,
    pub users_done_when: Option<String>,
    pub own_done_when: Option<String>,
}

/// The size of the next request in tokens: the provider's last count, and a guess for what came since.
#[derive(Clone, Default)]
pub struct Gauge(Arc<AtomicU64>);

/// A message of the user's that can be taken back.
pub struct Request {
    /// As it was typed.
    pub text: String,
    /// Every turn from this number on came after it.
    pub turn: u32,
    /// Whether a compaction came after it.
    pub is_summarised: bool,
    pub joined_a_turn: bool,
}

/// One kind of thing in the window.
pub struct Share {
    pub name: &'static str,
    pub tokens: u64,
}

impl ModelContext {
    /// An empty one, which those who hold `gauge` can go on watching.
    pub fn with_gauge(gauge: Gauge) -> Self {
        gauge.set(0);
        Self { gauge, ..Self::default() }
    }

    pub fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Message { message } => self.push(message),
            Entry::Guidance { sections } => self.guidance = sections,
            Entry::Rewind => self.rewind(),
            Entry::Prefix(prefix) => {
                self.system = prefix.system();
                self.guidance = prefix.guidance.clone();
                self.prefix = prefix;
                self.after_edit();
            }
            Entry::Compaction { summary, kept } => {
                let dropped = self.messages.len().saturating_sub(kept);
                self.messages.splice(..dropped, [Message::User(summary)]);
                self.summarised = self.messages.len();
                self.after_edit();
            }
            Entry::Shrink { spared, bytes } => {
                let old = self.messages.len().saturating_sub(spared);
                for message in &mut self.messages[..old] {
                    if let Message::Tool(result) = message {
                        result.output.text = text::clip(&result.output.text, bytes).into_owned();
                    }
                }
                self.after_edit();
            }
            Entry::DropImages => {
                for message in self.messages.iter_mut() {
                    drop_images(message);
                }
                self.after_edit();
            }
            Entry::DropReasoning => {
                self.drop_reasoning(|_| true);
                self.guess_anew();
            }
            // The rest is bookkeeping, which the model is not shown.
            _ => {}
        }
    }

    /// Where the user's newest message is, unless a summary has replaced it.
    fn newest_request(&self) -> Option<usize> {
        self.messages
            .iter()
            .rposition(|message| matches!(message, Message::User(user) if !user.text.is_empty()))
    }

    /// The user's messages that no summary has replaced.
    pub fn requests_newest_first(&self) -> Vec<Request> {
        let typed = self.messages.iter().enumerate().rev().filter_map(|(index, message)| match message {
            Message::User(user) if !user.text.is_empty() => Some((index, user)),
            _ => None,
        });
        let requests = typed.zip(self.request_turns.iter().rev()).map(|((index, user), turn)| Request {
            text: user.as_typed().into(),
            turn: *turn,
            is_summarised: index < self.summarised,
            joined_a_turn: user.joined_a_turn,
        });
        requests.collect()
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
                    self.earlier_goals.push(self.goals.clone());
                    self.request_turns.push(self.user_messages);
                    self.goals.add_request(user);
                }
            }
            Message::Assistant(reply) => {
                if let Some(condition) = done_when(&reply.text()) {
                    self.goals.own_done_when = Some(condition);
                }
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
        self.goals = self.earlier_goals.pop().unwrap_or_default();
        self.request_turns.pop();
        // Notes on changed guidance may have gone with it, so every change is told again.
        self.guidance = self.prefix.guidance.clone();
        self.guess_anew();
    }

    /// For when something that was already sent has changed. Most models still want their reasoning back, but the
    /// newer Claudes refuse it once what came before it is different.
    fn after_edit(&mut self) {
        let mut is_bound = HashMap::new();
        self.drop_reasoning(|id| {
            *is_bound.entry(id.to_owned()).or_insert_with(|| model::binds_reasoning(id))
        });
        self.guess_anew();
    }

    /// Drops the reasoning of each model whose id `is_dropped` accepts.
    fn drop_reasoning(&mut self, mut is_dropped: impl FnMut(&str) -> bool) {
        for message in self.messages.iter_mut() {
            if let Message::Assistant(reply) = message
                && is_dropped(&reply.model)
            {
                reply.blocks.retain(|block| !matches!(block, Block::Reasoning { .. }));
            }
        }
    }

    fn guess_anew(&mut self) {
        self.gauge.set(self.guesses().iter().map(|share| share.tokens).sum());
    }

    fn guesses(&self) -> [Share; 5] {
        let schemas = serde_json::to_vec(&self.prefix.tools).map_or(0, |json| json.len());
        let of = |is_of_kind: fn(&Message) -> bool| {
            self.messages.iter().filter(|message| is_of_kind(message)).map(guess_tokens).sum()
        };
        [
            ("System prompt", self.system.len() as u64 / PROSE_BYTES_PER_TOKEN),
            ("Tool descriptions", schemas as u64 / PROSE_BYTES_PER_TOKEN),
            ("Your messages and attachments", of(|message| matches!(message, Message::User(_)))),
            ("Replies and calls", of(|message| matches!(message, Message::Assistant(_)))),
            ("Tool results", of(|message| matches!(message, Message::Tool(_)))),
        ]
        .map(|(name, tokens)| Share { name, tokens })
    }
}

impl Goals {
    fn add_request(&mut self, user: &UserMessage) {
        let mut request = user.text.clone();
        for note in user.notes.iter().filter(|note| note.is_part_of_the_request()) {
            request += "\n\n";
            request += &note.text;
        }
        let request = text::clip(&request, MAX_REQUEST_BYTES).into();
        if self.first_request.is_none() {
            self.first_request = Some(request);
        } else {
            self.later_requests.push(request);
        }
        if self.later_requests.len() > LATER_REQUESTS {
            self.later_requests.remove(0);
        }

        let piped = user.notes.iter().find(|note| note.kind == NoteKind::Piped);
        let condition = done_when(&user.text).or_else(|| done_when(&piped?.text));
        if condition.is_some() {
            self.users_done_when = condition;
        }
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
        // Much of it is a signature or encrypted, and so stands for fewer tokens than its length suggests.
        Block::Reasoning { wire } => wire.to_string().len() / 2,
        Block::Call(call) => call.name.len() + call.input.to_string().len(),
    };
    let bytes = match message {
        Message::User(user) => user.text.len() + user.notes.iter().map(|note| note.text.len()).sum::<usize>(),
        Message::Assistant(reply) => reply.blocks.iter().map(block_bytes).sum(),
        Message::Tool(result) => result.output.text.len(),
    };
    bytes as u64 / BYTES_PER_TOKEN + image_count(message) as u64 * IMAGE_TOKENS + TOKENS_PER_MESSAGE
}

/// The last "Done when:" line, with the list below it if there is one.
fn done_when(text: &str) -> Option<String> {
    let start = text.to_ascii_lowercase().rfind("done when:")?;
    let mut lines = text[start..].lines().filter(|line| !line.trim().is_empty());
    let mut kept = vec![lines.next()?];
    kept.extend(lines.take_while(|line| line.trim_start().starts_with(['-', '*'])));
    Some(text::head(&kept.join("\n"), MAX_DONE_WHEN_BYTES).into())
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
