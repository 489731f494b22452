//! Streams that are split, cut short or damaged at random.

use std::collections::HashSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::streams::*;
use super::{data, decode};
use crate::base::seeds;
use crate::http::Reader;
use crate::model::message::{Block, ToolCall};
use crate::model::wire::{Fault, Wire};
use crate::model::{Reply, Stop, anthropic, chat, responses};

const TEXT: &str = "naïve 日本語 🦀";
const ARGUMENTS: [&str; 2] = [r#"{"command":"rm -r build"#, r#"/é"}"#];

/// A reply with reasoning, text and two calls.
fn sample(rng: &mut Rng) -> (&'static Wire, Vec<Value>) {
    match rng.usize(..3) {
        0 => {
            let arguments = ARGUMENTS.map(json_delta);
            let blocks = [
                (
                    json!({"type": "thinking", "thinking": "hm"}),
                    &[json!({"type": "signature_delta", "signature": "s"})][..],
                ),
                (json!({"type": "text", "text": ""}), &[json!({"type": "text_delta", "text": TEXT})]),
                (tool_use("tool_use", "f"), &arguments),
                (tool_use("tool_use", "g"), &arguments),
            ];
            (&anthropic::WIRE, messages(&blocks, "tool_use"))
        }
        1 => {
            let call = |name| function_call(name, &ARGUMENTS.concat(), "completed");
            let events = vec![
                item_done(json!({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "e"})),
                json!({"type": "response.output_text.delta", "delta": TEXT}),
                item_done(message(TEXT)),
                json!({"type": "response.output_item.added", "item": call("f")}),
                item_done(call("f")),
                item_done(call("g")),
                response(
                    "completed",
                    json!({"output": [], "usage": {"input_tokens": 9, "input_tokens_details": {"cached_tokens": 4}}}),
                ),
            ];
            (&responses::WIRE, events)
        }
        _ => {
            let events = vec![
                chunk(
                    json!({"reasoning": "hm", "reasoning_details": [{"type": "t", "index": 0, "text": "hm"}]}),
                ),
                chunk(json!({"content": TEXT})),
                fragment(Some(0), "f", "f", ARGUMENTS[0]),
                fragment(Some(0), "", "", ARGUMENTS[1]),
                fragment(Some(1), "g", "g", ARGUMENTS.concat()),
                finish("tool_calls"),
                json!({"choices": [], "usage": {"prompt_tokens": 9, "total_tokens": 12}}),
                json!("[DONE]"),
            ];
            (&chat::WIRE, events)
        }
    }
}

fn framed(events: &[Value]) -> Vec<u8> {
    events.iter().flat_map(|event| format!("data: {}\n\n", data(event)).into_bytes()).collect()
}

fn read(wire: &Wire, bytes: &[u8], rng: &mut Rng) -> Result<Option<Reply>, Fault> {
    let mut reader = Reader::default();
    bytes.chunks(rng.usize(1..200)).try_for_each(|piece| reader.feed(piece))?;
    let events = std::iter::from_fn(|| reader.finish()).map(|event| event.data);
    Ok(decode(wire, events)?.0)
}

fn calls(reply: &Reply) -> impl Iterator<Item = &ToolCall> {
    reply.blocks.iter().filter_map(|block| if let Block::Call(call) = block { Some(call) } else { None })
}

/// Replaces one value somewhere inside `value`.
fn damage(value: &mut Value, rng: &mut Rng) {
    let children: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    if let Some(child) = rng.choice(children).filter(|_| rng.u8(..6) > 0) {
        return damage(child, rng);
    }
    let odd = json!([
        null,
        "",
        "f",
        "{",
        "length",
        "max_tokens",
        "incomplete",
        "error",
        0,
        1,
        -1,
        u32::MAX,
        u64::MAX,
        0.5,
        [],
        [null],
        {},
        true
    ]);
    *value = rng.choice(odd.as_array().unwrap()).unwrap().clone();
}

#[test]
fn a_stream_cut_anywhere_gives_the_whole_reply_or_none() {
    for seed in seeds(1500) {
        let mut rng = Rng::with_seed(seed);
        let (wire, events) = sample(&mut rng);
        let bytes = framed(&events);
        let whole = read(wire, &bytes, &mut rng).unwrap().unwrap();
        assert!(
            calls(&whole).map(|call| call.input.to_string()).eq([ARGUMENTS.concat(), ARGUMENTS.concat()]),
            "seed {seed}"
        );
        assert_eq!(
            whole.blocks[1],
            Block::Text {
                text: TEXT.into(),
                phase: (wire.path == "/responses").then(|| "commentary".into())
            }
        );
        if let Ok(Some(reply)) = read(wire, &bytes[..rng.usize(..bytes.len())], &mut rng) {
            assert_eq!(reply.blocks, whole.blocks, "seed {seed}");
        }
    }
}

#[test]
fn a_damaged_stream_gives_an_error_or_a_reply_that_can_be_stored() {
    for seed in seeds(3000) {
        let mut rng = Rng::with_seed(seed);
        let (wire, mut events) = sample(&mut rng);
        for _ in 0..rng.usize(1..4) {
            let (here, there) = (rng.usize(..events.len()), rng.usize(..events.len()));
            match rng.usize(..6) {
                0 => drop(events.remove(here)),
                1 => events.insert(there, events[here].clone()),
                2 => events.swap(here, there),
                _ => damage(&mut events[here], &mut rng),
            }
        }
        let mut bytes = framed(&events);
        for _ in 0..rng.usize(..8).saturating_sub(5) {
            let index = rng.usize(..bytes.len());
            bytes[index] = *rng.choice(b"\n\r\"\\{}:\0\xff\xf0").unwrap();
        }
        match read(wire, &bytes, &mut rng) {
            Err(Fault::Complaint(complaint)) => drop(complaint.kind(true, true)),
            Ok(Some(reply)) => {
                let mut ids = HashSet::new();
                assert!(calls(&reply).all(|call| !call.id.is_empty() && ids.insert(&call.id)), "seed {seed}");
                let is_whole = |call: &ToolCall| {
                    call.input.is_object()
                        || call.input.is_string() && !matches!(reply.stop, Stop::CutOff { .. })
                };
                assert!(calls(&reply).all(is_whole), "seed {seed}");
                let stored = serde_json::to_string(&reply.blocks).unwrap();
                assert_eq!(serde_json::from_str::<Vec<Block>>(&stored).unwrap(), reply.blocks, "seed {seed}");
            }
            _ => {}
        }
    }
}

#[test]
fn a_damaged_event_is_never_skipped_as_if_it_meant_nothing() {
    for seed in seeds(3000) {
        let mut rng = Rng::with_seed(seed);
        let (wire, events) = sample(&mut rng);
        let whole = read(wire, &framed(&events), &mut rng).unwrap().unwrap();
        let mut events: Vec<_> = events.iter().map(data).collect();
        let event = rng.choice(&mut events).unwrap();
        let cut = event.floor_char_boundary(rng.usize(1..event.len()));
        *event = if rng.bool() { event[..cut].into() } else { event[cut..].into() };
        if let Ok((Some(reply), _)) = decode(wire, events) {
            assert!(calls(&reply).eq(calls(&whole)), "seed {seed}");
        }
    }
}
