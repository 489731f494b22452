//! Plays the assistant's side of a saved conversation, while the tools run for real.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::{Delta, Failure, Model, ModelError, ModelInfo, Price, Purpose, Reply, Request, Stop, Window};
use crate::base::{Cancel, files, lock};
use crate::model::message::{AssistantMessage, Block, Message, Usage};

const MAX_FILE_BYTES: u64 = 64 << 20;
/// Large enough that no replay is compacted.
const CONTEXT_WINDOW: u64 = 100_000_000;

pub struct Replay {
    info: ModelInfo,
    replies: Mutex<VecDeque<AssistantMessage>>,
    /// The cache key of the first conversation to ask, which is the one that is replayed.
    conversation: OnceLock<String>,
}

/// As much of a line of a session's log as matters here.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "only one line is held at a time")]
enum Line {
    Message {
        message: Message,
    },
    #[serde(other)]
    Other,
}

impl Replay {
    pub fn open(id: String, path: &Path) -> Result<Self> {
        let shown = path.display();
        let hint = "a replay needs a session's .jsonl file from ~/.myco/session";
        let log = files::read_text(path, MAX_FILE_BYTES)?
            .with_context(|| format!("{shown} does not exist; {hint}"))?;
        let mut replies = VecDeque::new();
        for (number, line) in (1..).zip(log.split_inclusive('\n')).filter(|(_, line)| !line.trim().is_empty())
        {
            match serde_json::from_str(line) {
                Ok(Line::Message { message: Message::Assistant(reply) }) => replies.push_back(reply),
                Err(error) if line.ends_with('\n') || !error.is_eof() => {
                    bail!("line {number} of {shown} cannot be read ({error}); {hint}")
                }
                // That includes the half line which a crash can leave at the end.
                _ => {}
            }
        }
        ensure!(!replies.is_empty(), "{shown} holds no reply to play; {hint}");
        let window = Window::new(CONTEXT_WINDOW, None);
        let info = ModelInfo {
            id,
            window,
            context_window: CONTEXT_WINDOW,
            estimated: false,
            price: Some(Price::default()),
            states_cost: false,
        };
        Ok(Self { info, replies: replies.into(), conversation: OnceLock::new() })
    }
}

impl Model for Replay {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    fn reply(
        &self,
        request: &Request,
        cancel: &Cancel,
        watch: &mut dyn FnMut(Delta),
    ) -> Result<Reply, Failure> {
        if cancel.is_cancelled() {
            return Err(ModelError::Cancelled.into());
        }
        let conversation = self.conversation.get_or_init(|| request.cache_key.into());
        if conversation != request.cache_key || request.purpose != Purpose::Conversation {
            let problem = "a replay plays one conversation, without subagents or summaries";
            return Err(ModelError::Failed(problem.into()).into());
        }
        let Some(mut reply) = lock(&self.replies).pop_front() else {
            return Err(
                ModelError::Failed("the replay is over: its file holds no more replies".into()).into()
            );
        };
        reply.blocks.retain(|block| !matches!(block, Block::Reasoning { .. }));
        let text = reply.text();
        if !text.is_empty() {
            watch(Delta::Text(&text));
        }
        Ok(Reply {
            blocks: reply.blocks,
            stop: Stop::Finished,
            usage: Usage::default(),
            stated_dollars: None,
        })
    }

    fn fallbacks(&self) -> Vec<Result<Arc<dyn Model>>> {
        Vec::new()
    }
}
