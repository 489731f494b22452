//! A conversation in no provider's format. Sessions store these types as they serialise.

mod history;
mod legal;
mod note;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::history::{History, WriteStep};
pub use self::legal::{Answer, Part, Said, Step};
pub use self::note::{Note, NoteKind};
use crate::tool::{Image, ToolOutput};

/// The one field of a [`Block::Reasoning`] that holds what the server sent with the call after it.
pub const OF_NEXT_CALL: &str = "of_next_call";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "the large one, a result, is also the most common")]
pub enum Message {
    User(UserMessage),
    Assistant(AssistantMessage),
    /// Stored when its call ends, so the results of one reply may stand in any order.
    Tool(ToolResult),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UserMessage {
    /// The user's own words; empty where myco alone speaks.
    pub text: String,
    /// The slash command that the user typed, where `text` is the prompt that it stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Whether it was sent during a turn, and so began none.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub joined_a_turn: bool,
    /// What myco adds after them: attached files, modes, news.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AssistantMessage {
    /// The id of the model that wrote it, which alone is shown its reasoning again.
    pub model: String,
    pub blocks: Vec<Block>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Block {
    Text {
        text: String,
        /// The Responses protocol's `phase`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        phase: Option<String>,
    },
    /// Whatever opaque thing the server sent with the reply: reasoning, signed, encrypted or plain, or a call's
    /// signature. `wire` is in the provider's own form, and goes back unchanged to that model alone.
    Reasoning {
        wire: Value,
    },
    Call(ToolCall),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Unique within its message; a provider may repeat one in a later message.
    pub id: String,
    pub name: String,
    /// An object, or the model's text as a string where that was not valid JSON.
    pub input: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    #[serde(flatten)]
    pub output: ToolOutput,
}

/// Tokens of one request or of many. The four counts do not overlap.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_input_tokens: u64,
    pub cache_creation_input_tokens: u64,
}

impl UserMessage {
    pub fn typed(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// What the user is shown as their own message.
    pub fn as_typed(&self) -> &str {
        self.command.as_deref().unwrap_or(&self.text)
    }

    /// What has come of tasks and jobs.
    pub fn of_news(news: Vec<String>) -> Self {
        Self {
            notes: news.into_iter().map(|text| Note::new(NoteKind::News, text)).collect(),
            ..Self::default()
        }
    }

    pub fn from_myco(notes: Vec<impl Into<Note>>) -> Self {
        Self { notes: notes.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

impl AssistantMessage {
    pub fn text(&self) -> String {
        let texts = self.blocks.iter().filter_map(|block| match block {
            Block::Text { text, .. } => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.blocks.iter().filter_map(|block| match block {
            Block::Call(call) => Some(call),
            _ => None,
        })
    }
}

impl Usage {
    /// The size of the prompt, cached or not.
    pub fn prompt_tokens(&self) -> u64 {
        self.input_tokens + self.cache_read_input_tokens + self.cache_creation_input_tokens
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens += more.input_tokens;
        self.output_tokens += more.output_tokens;
        self.cache_read_input_tokens += more.cache_read_input_tokens;
        self.cache_creation_input_tokens += more.cache_creation_input_tokens;
    }
}
