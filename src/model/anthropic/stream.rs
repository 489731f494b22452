//! The events of a Messages stream.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::model::draft::{self, Piece, RawCall};
use crate::model::message::Usage;
use crate::model::wire::{self, Decoder, Fault, Progress};
use crate::model::{Delta, Reply, Stop};

#[derive(Default)]
pub struct Stream {
    blocks: BTreeMap<u64, Block>,
    stop: Option<Stop>,
    usage: Usage,
    output_bytes: u64,
    ended: bool,
}

impl Decoder for Stream {
    fn event(&mut self, data: &str, watch: &mut dyn FnMut(Delta)) -> Result<Progress, Fault> {
        match wire::parse_event(data)?.unwrap_or(Event::Other) {
            Event::MessageStart { message } => self.count(message.usage),
            Event::ContentBlockStart { index, content_block } => {
                draft::check_room(self.blocks.len())?;
                if let Block::Text { text: Some(text) } = &content_block {
                    watch(Delta::Text(text));
                }
                if self.blocks.insert(index, content_block).is_some() {
                    return Err(Fault::Garbled("a block began twice".into()));
                }
            }
            Event::ContentBlockDelta { index, delta } => match self.blocks.get_mut(&index) {
                Some(block) => self.output_bytes += block.extend(delta, watch),
                None => return Err(Fault::Garbled("a block went on that never began".into())),
            },
            Event::ContentBlockStop { index } => {
                let block = index.and_then(|index| self.blocks.get(&index));
                if let Some(Block::ToolUse { id: Some(id), name: Some(name), streamed: Some(text), .. }) =
                    block
                {
                    draft::announce_call(id, name, text, watch);
                }
                return Ok(Progress::Idle);
            }
            Event::MessageDelta { delta, usage } => {
                self.count(usage);
                if let Some(stop) = delta.unwrap_or_default().into_stop()? {
                    self.stop = Some(stop);
                }
            }
            Event::MessageStop => {
                self.ended = true;
                return Ok(Progress::Ended);
            }
            Event::Error => return Err(Fault::in_stream(data)),
            Event::Other => return Ok(Progress::Idle),
        }
        Ok(Progress::Advanced)
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn output_bytes(&self) -> u64 {
        self.output_bytes
    }

    fn finish(self: Box<Self>) -> Result<Option<Reply>, Fault> {
        if !self.ended {
            return Ok(None);
        }
        let pieces = self.blocks.into_values().map(Block::into_piece).collect();
        Ok(Some(draft::assemble(pieces, self.stop.unwrap_or(Stop::Finished), self.usage, None)))
    }
}

impl Stream {
    /// Counts are running totals, so each replaces the one before.
    fn count(&mut self, counts: Option<Counts>) {
        let Some(counts) = counts else { return };
        let usage = &mut self.usage;
        for (count, total) in [
            (counts.input_tokens, &mut usage.input_tokens),
            (counts.output_tokens, &mut usage.output_tokens),
            (counts.cache_read_input_tokens, &mut usage.cache_read_input_tokens),
            (counts.cache_creation_input_tokens, &mut usage.cache_creation_input_tokens),
        ] {
            if let Some(count) = count {
                *total = count.into();
            }
        }
    }
}

impl Block {
    /// Gives the number of bytes that were added.
    fn extend(&mut self, more: More, watch: &mut dyn FnMut(Delta)) -> u64 {
        let (field, more) = match (self, more) {
            (Self::Text { text }, More::Text { text: Some(more) }) => {
                watch(Delta::Text(&more));
                (text, more)
            }
            (Self::Thinking { thinking, .. }, More::Thinking { thinking: Some(more) }) => {
                watch(Delta::Thinking(&more));
                (thinking, more)
            }
            (Self::Thinking { signature, .. }, More::Signature { signature: Some(more) }) => {
                (signature, more)
            }
            (Self::ToolUse { streamed, .. }, More::Json { partial_json: Some(more) }) => (streamed, more),
            _ => return 0,
        };
        *field.get_or_insert_default() += &more;
        more.len() as u64
    }

    fn into_piece(self) -> Piece {
        match self {
            Self::Text { text } => Piece::Text { text: text.unwrap_or_default(), phase: None },
            Self::Thinking { thinking, signature } => {
                let thinking = thinking.unwrap_or_default();
                let signature = signature.unwrap_or_default();
                if thinking.is_empty() && signature.is_empty() {
                    return Piece::Other;
                }
                Piece::Reasoning(json!({"type": "thinking", "thinking": thinking, "signature": signature}))
            }
            Self::RedactedThinking { data: Some(data) } => {
                Piece::Reasoning(json!({"type": "redacted_thinking", "data": data}))
            }
            Self::ToolUse { id, name, input, streamed, others } => Piece::Call(RawCall {
                id: id.unwrap_or_default(),
                name: name.unwrap_or_default(),
                // Some gateways put the whole input where others put a placeholder.
                arguments: streamed
                    .filter(|text| !text.is_empty())
                    .unwrap_or_else(|| draft::argument_text(input)),
                opaque: draft::opaque_fields(others),
                unfinished: false,
            }),
            _ => Piece::Other,
        }
    }
}

impl Ending {
    fn into_stop(self) -> Result<Option<Stop>, Fault> {
        let Some(reason) = self.stop_reason else { return Ok(None) };
        Ok(Some(match reason.as_str() {
            "pause_turn" => Stop::Paused,
            "refusal" => {
                let why =
                    ["explanation", "category"].iter().find_map(|field| self.stop_details[field].as_str());
                Stop::Refused(why.unwrap_or_default().into())
            }
            "schema_enforcement_failed" => {
                return Err(Fault::Garbled("the reply broke a tool's schema".into()));
            }
            other => draft::stop_for(other)?,
        }))
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    MessageStart {
        message: Start,
    },
    ContentBlockStart {
        index: u64,
        content_block: Block,
    },
    ContentBlockDelta {
        index: u64,
        delta: More,
    },
    ContentBlockStop {
        index: Option<u64>,
    },
    MessageDelta {
        delta: Option<Ending>,
        usage: Option<Counts>,
    },
    MessageStop,
    Error,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Start {
    usage: Option<Counts>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text {
        text: Option<String>,
    },
    Thinking {
        thinking: Option<String>,
        signature: Option<String>,
    },
    RedactedThinking {
        data: Option<String>,
    },
    ToolUse {
        id: Option<String>,
        name: Option<String>,
        #[serde(default)]
        input: Value,
        #[serde(skip)]
        streamed: Option<String>,
        #[serde(flatten)]
        others: Map<String, Value>,
    },
    /// The calls of tools that the server runs are among these.
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum More {
    #[serde(rename = "text_delta")]
    Text { text: Option<String> },
    #[serde(rename = "thinking_delta")]
    Thinking { thinking: Option<String> },
    #[serde(rename = "signature_delta")]
    Signature { signature: Option<String> },
    #[serde(rename = "input_json_delta")]
    Json { partial_json: Option<String> },
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ending {
    stop_reason: Option<String>,
    stop_details: Value,
}

#[derive(Deserialize)]
struct Counts {
    input_tokens: Option<u32>,
    output_tokens: Option<u32>,
    cache_read_input_tokens: Option<u32>,
    cache_creation_input_tokens: Option<u32>,
}
