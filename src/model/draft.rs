//! A reply as it was streamed, and the rules by which it becomes one that is safe to act on.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::wire::Fault;
use super::{Reply, Stop};
use crate::model::message::{Block, ToolCall, Usage};
use crate::{base, http};

const MAX_PIECES: usize = 4096;

pub enum Piece {
    Text {
        text: String,
        phase: Option<String>,
    },
    Reasoning(Value),
    Call(RawCall),
    /// Something that is not kept: a tool that the server ran, unsigned reasoning, a future kind.
    Other,
}

#[derive(Default)]
pub struct RawCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
    /// The provider said that it is not whole.
    pub unfinished: bool,
}

#[derive(Default, Deserialize)]
pub struct CacheCounts {
    cached_tokens: Option<u32>,
    cache_write_tokens: Option<u32>,
}

/// Refuses one more piece where a reply has `count` of them.
pub fn check_room(count: usize) -> Result<(), Fault> {
    if count < MAX_PIECES {
        return Ok(());
    }
    Err(http::Error::Fatal(format!("the reply has over {MAX_PIECES} parts")).into())
}

/// A call's arguments, which some servers send as an object rather than as text.
pub fn argument_text(arguments: Value) -> String {
    match arguments {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}

/// Tokens as OpenAI counts them, where `prompt` includes those read from and written to the cache.
pub fn inclusive_usage(prompt: u32, cache: Option<CacheCounts>, output: u32) -> Usage {
    let cache = cache.unwrap_or_default();
    let [read, written] =
        [cache.cached_tokens, cache.cache_write_tokens].map(|count| count.map_or(0, u64::from));
    Usage {
        input_tokens: u64::from(prompt).saturating_sub(read + written),
        output_tokens: output.into(),
        cache_read_input_tokens: read,
        cache_creation_input_tokens: written,
    }
}

/// `stop` is the provider's word; whether a call was cut is found out here.
pub fn assemble(pieces: Vec<Piece>, mut stop: Stop, usage: Usage) -> Reply {
    if let Stop::Refused(_) = stop {
        return Reply { blocks: Vec::new(), stop, usage };
    }
    let has_unfinished = pieces.iter().any(|piece| matches!(piece, Piece::Call(call) if call.unfinished));
    let (cut_off, count) = (has_unfinished || matches!(stop, Stop::CutOff { .. }), pieces.len());
    let (mut blocks, mut ids) = (Vec::new(), HashSet::new());
    for (index, piece) in pieces.into_iter().enumerate() {
        match (piece, blocks.last_mut()) {
            (Piece::Text { text, phase }, Some(Block::Text { text: before, phase: same }))
                if phase == *same =>
            {
                *before += &text;
            }
            (Piece::Text { text, phase }, _) if !text.is_empty() => blocks.push(Block::Text { text, phase }),
            (Piece::Reasoning(wire), _) => blocks.push(Block::Reasoning { wire }),
            (Piece::Call(call), _) => {
                let input = parse_input(call.arguments);
                // Even JSON that is whole proves nothing of the last call: some servers close it themselves.
                if call.unfinished || cut_off && (index + 1 == count || !input.is_object()) {
                    stop = Stop::CutOff { in_call: true };
                    continue;
                }
                let is_new = !call.id.is_empty() && ids.insert(call.id.clone());
                let id = if is_new { call.id } else { format!("call_{}", base::short_id()) };
                blocks.push(Block::Call(ToolCall { id, name: call.name, input }));
            }
            _ => {}
        }
    }
    Reply { blocks, stop, usage }
}

fn parse_input(arguments: String) -> Value {
    match http::from_json(&arguments) {
        Ok(object @ Value::Object(_)) => object,
        _ if matches!(arguments.trim(), "" | "null") => Map::new().into(),
        _ => arguments.into(),
    }
}
