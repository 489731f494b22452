//! The lines of a session's log. They only ever add: even a compaction is one more entry.

use std::collections::HashMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::{Submission, TaskRecord};
use crate::model::message::{Message, ToolCall, Usage, UserMessage};
use crate::tool::{ToolOutput, ToolSpec};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "the large one, a message, is also the most common")]
pub enum Entry {
    /// The first line.
    Format {
        version: u32,
    },
    /// What requests begin with from here on.
    Prefix(Prefix),
    /// The guidance as the model now knows it, having been told of a change in a message.
    Guidance {
        sections: Vec<String>,
    },
    Message {
        message: Message,
    },
    /// `summary` stands for all but the last `kept` messages.
    Compaction {
        summary: UserMessage,
        kept: usize,
    },
    /// Tool results before the last `spared` messages are cut to `bytes`.
    Shrink {
        spared: usize,
        bytes: usize,
    },
    /// The user took back their newest message, and all that followed it.
    Rewind,
    /// The provider refused the images so far.
    DropImages,
    /// The provider refused the reasoning so far.
    DropReasoning,
    /// One request of this agent or of a subagent.
    Spend {
        model: String,
        spend: Spend,
    },
    /// The newest state of a subagent's run.
    Task(Box<TaskRecord>),
    /// In a wave worker's session, all that it has handed in so far.
    Submission(Box<Submission>),
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Prefix {
    pub model: String,
    /// The part of the system prompt that makes the agent what it is.
    pub instructions: String,
    /// The sections after it, which depend on the project and the moment.
    pub guidance: Vec<String>,
    pub tools: Vec<ToolSpec>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub usage: Usage,
    /// `None` where any part has no known price.
    pub dollars: Option<f64>,
}

/// Matches results with their calls while a log is read.
#[derive(Default)]
pub struct CallPairs(HashMap<String, ToolCall>);

impl CallPairs {
    /// The call that `entry` answers, with its result.
    pub fn follow<'a>(&mut self, entry: &'a Entry) -> Option<(ToolCall, &'a ToolOutput)> {
        match entry {
            Entry::Message { message: Message::Assistant(reply) } => {
                self.0 = reply.calls().map(|call| (call.id.clone(), call.clone())).collect();
                None
            }
            Entry::Message { message: Message::Tool(result) } => {
                Some((self.0.remove(&result.call_id)?, &result.output))
            }
            _ => None,
        }
    }
}

impl From<Message> for Entry {
    fn from(message: Message) -> Self {
        Self::Message { message }
    }
}

impl Prefix {
    pub fn system(&self) -> String {
        let sections = [&self.instructions].into_iter().chain(&self.guidance);
        sections.map(|section| section.trim()).collect::<Vec<_>>().join("\n\n")
    }
}

impl Spend {
    /// `$0.0123`, or that the price is unknown.
    pub fn cost(&self) -> String {
        match self.dollars {
            Some(dollars) if dollars >= 1.0 => format!("${dollars:.2}"),
            Some(dollars) => format!("${dollars:.4}"),
            None => "cost unknown".into(),
        }
    }
}

impl Default for Spend {
    fn default() -> Self {
        Self { usage: Usage::default(), dollars: Some(0.0) }
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, more: Self) {
        self.usage += more.usage;
        self.dollars = self.dollars.zip(more.dollars).map(|(sum, more)| sum + more);
    }
}
