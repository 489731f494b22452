//! A reply as it was streamed, and the rules by which it becomes one that is safe to act on.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::wire::Fault;
use super::{Delta, Reply, Stop};
use crate::base::{self, text};
use crate::http;
use crate::model::message::{Block, OF_NEXT_CALL, ToolCall, Usage};

const MAX_PIECES: usize = 4096;
const MAX_ANNOUNCED_BYTES: usize = 4096;
const OPAQUE_WORDS: &[&str] =
    &["reasoning", "thinking", "thought", "signature", "encrypted", "extra_content"];
/// Words in the reasons for which servers end a reply. No list is complete, so any other reason counts as the
/// model's own ending.
const LIMIT_WORDS: &[&str] = &["length", "max_tokens", "context_window"];
const FILTER_WORDS: &[&str] = &["filter", "sensitive", "safety", "recitation", "prohibited", "guardrail"];
const FAILURE_WORDS: &[&str] = &[
    "error",
    "fail",
    "abort",
    "cancel",
    "interrupt",
    "timeout",
    "insufficient",
    "overload",
    "unavailable",
    "malformed",
    "repetition",
];

pub enum Piece {
    Text {
        text: String,
        phase: Option<String>,
    },
    Reasoning(Value),
    Call(RawCall),
    /// Something that is not kept: a tool that the server ran, or a future kind.
    Other,
}

#[derive(Default)]
pub struct RawCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
    /// Whatever else the server sent with the call and wants back, such as a signature.
    pub opaque: Map<String, Value>,
    /// The provider said that it is not whole.
    pub unfinished: bool,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub struct CacheCounts {
    pub cached_tokens: Option<u32>,
    pub cache_write_tokens: Option<u32>,
}

/// Tells `watch` of a call of a reply that has not ended, if its `arguments` so far are a whole object. Long ones are
/// passed over: no view or search has them, and a caller may ask again after each fragment.
pub fn announce_call(id: &str, name: &str, arguments: &str, watch: &mut dyn FnMut(Delta)) {
    if arguments.len() <= MAX_ANNOUNCED_BYTES
        && arguments.trim_end().ends_with('}')
        && let Ok(input @ Value::Object(_)) = text::from_json(arguments)
    {
        watch(Delta::Call(ToolCall { id: id.into(), name: name.into(), input }));
    }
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
    let read = cache.cached_tokens.map_or(0, u64::from);
    let written = cache.cache_write_tokens.map_or(0, u64::from);
    Usage {
        input_tokens: u64::from(prompt).saturating_sub(read + written),
        output_tokens: output.into(),
        cache_read_input_tokens: read,
        cache_creation_input_tokens: written,
    }
}

/// What the reason that a server gives for the end of a reply means.
pub fn stop_for(reason: &str) -> Result<Stop, Fault> {
    let lowercase = reason.to_ascii_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| lowercase.contains(word));
    if has(LIMIT_WORDS) {
        Ok(Stop::CutOff { in_call: false })
    } else if has(FAILURE_WORDS) {
        Err(Fault::BrokenOff(reason.into()))
    } else if has(FILTER_WORDS) {
        Ok(Stop::Refused("The provider's content filter stopped the reply.".into()))
    } else {
        Ok(Stop::Finished)
    }
}

/// Whether a field that no protocol defines is one that the server wants back.
///
/// Servers keep inventing names for these, so they are known by a word in the name. Keeping every unknown field
/// would not do: some servers send fields that they themselves refuse.
pub fn is_opaque(name: &str, value: &Value) -> bool {
    !is_void(value) && OPAQUE_WORDS.iter().any(|word| name.contains(word))
}

pub fn opaque_fields(mut fields: Map<String, Value>) -> Map<String, Value> {
    fields.retain(|name, value| is_opaque(name, value));
    fields
}

pub fn is_void(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}

/// xAI states a cost in ten-billionths of a dollar.
pub fn dollars_of_ticks(ticks: u64) -> f64 {
    ticks as f64 / 1e10
}

/// `stop` is the provider's word; whether a call was cut is found out here.
pub fn assemble(pieces: Vec<Piece>, stop: Stop, usage: Usage, stated_dollars: Option<f64>) -> Reply {
    let mut reply = Reply { blocks: Vec::new(), stop, usage, stated_dollars };
    if let Stop::Refused(_) = reply.stop {
        return reply;
    }
    let has_unfinished_call =
        pieces.iter().any(|piece| matches!(piece, Piece::Call(call) if call.unfinished));
    let was_cut_off = has_unfinished_call || matches!(reply.stop, Stop::CutOff { .. });
    let count = pieces.len();
    let mut ids = HashSet::new();
    for (index, piece) in pieces.into_iter().enumerate() {
        match piece {
            Piece::Text { text, phase } => add_text(&mut reply.blocks, text, phase),
            Piece::Reasoning(wire) => reply.blocks.push(Block::Reasoning { wire }),
            Piece::Other => {}
            Piece::Call(call) => {
                let input = parse_input(call.arguments);
                // Even JSON that is whole proves nothing of the last call: some servers close it themselves.
                let is_last = index + 1 == count;
                if call.unfinished || (was_cut_off && (is_last || !input.is_object())) {
                    reply.stop = Stop::CutOff { in_call: true };
                    continue;
                }
                if !call.opaque.is_empty() {
                    reply.blocks.push(Block::Reasoning { wire: json!({OF_NEXT_CALL: call.opaque}) });
                }
                let has_own_id = !call.id.is_empty() && ids.insert(call.id.clone());
                let id = if has_own_id { call.id } else { format!("call_{}", base::short_id()) };
                reply.blocks.push(Block::Call(ToolCall { id, name: call.name, input }));
            }
        }
    }
    reply
}

/// Text that follows text of the same phase joins it, since citations split one sentence into several blocks.
fn add_text(blocks: &mut Vec<Block>, text: String, phase: Option<String>) {
    match blocks.last_mut() {
        Some(Block::Text { text: before, phase: phase_before }) if *phase_before == phase => *before += &text,
        _ if text.is_empty() => {}
        _ => blocks.push(Block::Text { text, phase }),
    }
}

/// An object, or else the text as it is. Broken JSON is never repaired, since a guess could change a command.
fn parse_input(arguments: String) -> Value {
    match text::from_json(&arguments) {
        Ok(object @ Value::Object(_)) => object,
        _ if matches!(arguments.trim(), "" | "null") => Map::new().into(),
        _ => arguments.into(),
    }
}
