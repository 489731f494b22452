//! A reply as the server-sent events of each protocol.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{Dialect, Protocol, Reply, Tokens};

pub const SEAL: &str = "sealed-";

/// The events that carry the content, and those that end the stream.
pub fn render(protocol: Protocol, dialect: Option<Dialect>, reply: &Reply, tokens: Tokens) -> [Vec<u8>; 2] {
    let halves = match protocol {
        Protocol::Anthropic => anthropic(reply, tokens),
        Protocol::Responses => responses(reply, tokens),
        Protocol::Chat => chat(dialect, reply, tokens),
    };
    halves.map(|events| events.iter().map(frame).collect::<String>().into_bytes())
}

/// Stands in for a signature or for encryption.
pub fn seal(protocol: Protocol, reasoning: &str) -> String {
    let mut hasher = DefaultHasher::new();
    reasoning.hash(&mut hasher);
    format!("{SEAL}{protocol:?}-{:x}", hasher.finish())
}

fn anthropic(reply: &Reply, tokens: Tokens) -> [Vec<Value>; 2] {
    let mut blocks = Vec::new();
    if let Some(reasoning) = &reply.reasoning {
        let deltas = vec![
            json!({"type": "thinking_delta", "thinking": reasoning}),
            json!({"type": "signature_delta", "signature": seal(Protocol::Anthropic, reasoning)}),
        ];
        blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), deltas));
    }
    if !reply.text.is_empty() {
        let deltas = words(&reply.text).map(|text| json!({"type": "text_delta", "text": text}));
        blocks.push((json!({"type": "text", "text": ""}), deltas.collect()));
    }
    for (name, input) in &reply.calls {
        let deltas = halves(input).map(|half| json!({"type": "input_json_delta", "partial_json": half}));
        blocks
            .push((json!({"type": "tool_use", "id": id("toolu"), "name": name, "input": {}}), deltas.into()));
    }

    let usage =
        json!({"input_tokens": tokens.input, "cache_read_input_tokens": tokens.cached, "output_tokens": 1});
    let message =
        json!({"id": id("msg"), "type": "message", "role": "assistant", "content": [], "usage": usage});
    let mut content = vec![json!({"type": "message_start", "message": message})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        content.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        for delta in deltas {
            content.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        content.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"stop_reason": stop_reason(reply, ["end_turn", "tool_use", "max_tokens"])});
    let ending = vec![
        json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": tokens.output}}),
        json!({"type": "message_stop"}),
    ];
    [content, ending]
}

fn responses(reply: &Reply, tokens: Tokens) -> [Vec<Value>; 2] {
    // Each item as it ends, the field that is empty when it starts, and the deltas that fill that.
    let mut items: Vec<(Value, &str, &str, Vec<String>)> = Vec::new();
    if let Some(reasoning) = &reply.reasoning {
        let item = json!({
            "type": "reasoning", "id": id("rs"), "summary": [{"type": "summary_text", "text": reasoning}],
            "encrypted_content": seal(Protocol::Responses, reasoning),
        });
        items.push((item, "summary", "reasoning_summary_text", vec![reasoning.clone()]));
    }
    if !reply.text.is_empty() {
        let item = json!({
            "type": "message", "id": id("msg"), "role": "assistant", "status": "completed",
            "content": [{"type": "output_text", "text": reply.text, "annotations": []}],
        });
        items.push((item, "content", "output_text", words(&reply.text).map(Into::into).collect()));
    }
    for (name, input) in &reply.calls {
        let item = json!({
            "type": "function_call", "id": id("fc"), "call_id": id("call"), "name": name,
            "arguments": halves(input).concat(), "status": if reply.out_of_tokens { "incomplete" } else { "completed" },
        });
        items.push((item, "arguments", "function_call_arguments", halves(input).into()));
    }

    let mut content =
        vec![json!({"type": "response.created", "response": {"status": "in_progress", "output": []}})];
    for (index, (item, field, kind, deltas)) in items.iter().enumerate() {
        let mut started = item.clone();
        started[field] = if item[field].is_array() { json!([]) } else { json!("") };
        content.push(json!({"type": "response.output_item.added", "output_index": index, "item": started}));
        for delta in deltas {
            let kind = format!("response.{kind}.delta");
            content.push(json!({"type": kind, "output_index": index, "item_id": item["id"], "delta": delta}));
        }
        content.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
    }
    let status = stop_reason(reply, ["completed", "completed", "incomplete"]);
    let response = json!({
        "status": status,
        "incomplete_details": reply.out_of_tokens.then(|| json!({"reason": "max_output_tokens"})),
        "output": items.iter().map(|(item, ..)| item).collect::<Vec<_>>(),
        "usage": {
            "input_tokens": tokens.input + tokens.cached,
            "input_tokens_details": {"cached_tokens": tokens.cached},
            "output_tokens": tokens.output,
        },
    });
    [content, vec![json!({"type": format!("response.{status}"), "response": response})]]
}

fn chat(dialect: Option<Dialect>, reply: &Reply, tokens: Tokens) -> [Vec<Value>; 2] {
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    deltas.extend(reply.reasoning.iter().map(|reasoning| json!({"reasoning_content": reasoning})));
    deltas.extend(words(&reply.text).map(|text| json!({"content": text})));
    for (index, (name, input)) in reply.calls.iter().enumerate() {
        let [first, second] = halves(input);
        let function = json!({"name": name, "arguments": first});
        let call = json!({"index": index, "id": id("call"), "type": "function", "function": function});
        deltas.push(json!({"tool_calls": [call]}));
        deltas.push(json!({"tool_calls": [{"index": index, "function": {"arguments": second}}]}));
    }
    if let Some(dialect) = dialect {
        for delta in &mut deltas {
            dialect.rewrite(delta);
        }
    }

    let chunk = |delta: Value, finish: Option<&str>| json!({"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
    let usage = json!({
        "prompt_tokens": tokens.input + tokens.cached,
        "prompt_tokens_details": {"cached_tokens": tokens.cached},
        "completion_tokens": tokens.output,
    });
    let ending = vec![
        chunk(json!({}), Some(stop_reason(reply, ["stop", "tool_calls", "length"]))),
        json!({"object": "chat.completion.chunk", "choices": [], "usage": usage}),
        json!("[DONE]"),
    ];
    [deltas.into_iter().map(|delta| chunk(delta, None)).collect(), ending]
}

fn frame(event: &Value) -> String {
    match (event.as_str(), event["type"].as_str()) {
        (Some(text), _) => format!("data: {text}\n\n"),
        (_, Some(kind)) => format!("event: {kind}\ndata: {event}\n\n"),
        _ => format!("data: {event}\n\n"),
    }
}

fn stop_reason(reply: &Reply, [done, calls, limit]: [&'static str; 3]) -> &'static str {
    match (reply.out_of_tokens, reply.calls.is_empty()) {
        (true, _) => limit,
        (false, true) => done,
        (false, false) => calls,
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(' ')
}

/// A call's arguments in two fragments, so that the client must join them.
fn halves(input: &Value) -> [String; 2] {
    let mut first = input.as_str().map_or_else(|| input.to_string(), Into::into);
    let second = first.split_off(first.floor_char_boundary(first.len() / 2));
    [first, second]
}

fn id(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    format!("{prefix}_{:06}", NEXT.fetch_add(1, Ordering::Relaxed))
}
