//! Each way in which servers are known to differ, as a stream and the reply that it must give.

use serde_json::{Value, json};

use super::{data, decode};
use crate::model::message::{Block, Usage};
use crate::model::wire::{Fault, Wire};
use crate::model::{Reply, Stop, anthropic, chat, responses};

const CUT: Stop = Stop::CutOff { in_call: true };

fn reply(wire: &Wire, events: &[Value]) -> Reply {
    decode(wire, events.iter().map(data)).unwrap().0.unwrap()
}

/// Text as it is, reasoning as stored, and a call as its name and input.
fn blocks(reply: &Reply) -> Value {
    let show = |block: &Block| match block {
        Block::Text { text, .. } => json!(text),
        Block::Reasoning { wire } => wire.clone(),
        Block::Call(call) => json!([call.name, call.input]),
    };
    reply.blocks.iter().map(show).collect()
}

fn counts(usage: Usage) -> [u64; 4] {
    [
        usage.input_tokens,
        usage.cache_read_input_tokens,
        usage.cache_creation_input_tokens,
        usage.output_tokens,
    ]
}

/// A Messages stream of blocks, each with its deltas.
pub fn messages(blocks: &[(Value, &[Value])], stop_reason: &str) -> Vec<Value> {
    let usage = json!({"input_tokens": 5, "cache_read_input_tokens": 70, "cache_creation_input_tokens": 9, "output_tokens": 1});
    let mut events =
        vec![json!({"type": "message_start", "message": {"usage": usage}}), json!({"type": "ping"})];
    for (index, (block, deltas)) in blocks.iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
        );
    }
    let delta =
        json!({"stop_reason": stop_reason, "stop_details": {"category": "cyber", "explanation": null}});
    let usage = json!({"input_tokens": 6, "cache_read_input_tokens": null, "output_tokens": 30});
    events.extend([
        json!({"type": "message_delta", "delta": delta, "usage": usage}),
        json!({"type": "message_stop"}),
    ]);
    events
}

pub fn tool_use(kind: &str, name: &str) -> Value {
    json!({"type": kind, "id": name, "name": name, "input": {}})
}

pub fn json_delta(text: &str) -> Value {
    json!({"type": "input_json_delta", "partial_json": text})
}

pub fn chunk(delta: Value) -> Value {
    json!({"choices": [{"delta": delta, "finish_reason": null}]})
}

pub fn finish(reason: &str) -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": reason}]})
}

pub fn fragment(index: Option<u32>, id: &str, name: &str, arguments: impl Into<Value>) -> Value {
    let function = json!({"name": name, "arguments": arguments.into()});
    chunk(json!({"content": null, "tool_calls": [{"index": index, "id": id, "function": function}]}))
}

pub fn item_done(item: Value) -> Value {
    json!({"type": "response.output_item.done", "item": item})
}

pub fn function_call(name: &str, arguments: &str, status: &str) -> Value {
    json!({"type": "function_call", "call_id": name, "name": name, "arguments": arguments, "status": status})
}

pub fn message(text: &str) -> Value {
    json!({"type": "message", "phase": "commentary", "content": [{"type": "output_text", "text": text}]})
}

pub fn response(status: &str, response: Value) -> Value {
    json!({"type": format!("response.{status}"), "response": response})
}

#[test]
fn messages_keep_thinking_and_leave_the_servers_tools_alone() {
    let thinking = json!({"type": "thinking", "thinking": "", "signature": ""});
    let text = |text| json!({"type": "text", "text": text});
    let events = messages(
        &[
            (thinking.clone(), &[json!({"type": "signature_delta", "signature": "sig"})]),
            (thinking, &[json!({"type": "thinking_delta", "thinking": "never signed"})]),
            (json!({"type": "redacted_thinking", "data": "xyz"}), &[]),
            (tool_use("server_tool_use", "search"), &[json_delta("{}")]),
            (text("One "), &[json!({"type": "citations_delta", "citation": {}})]),
            (text(""), &[json!({"type": "text_delta", "text": "sentence."})]),
            (json!({"type": "future", "text": 7}), &[]),
            (tool_use("tool_use", "bare"), &[json_delta("")]),
            (json!({"type": "tool_use", "id": "w", "name": "whole", "input": {"a": 1}}), &[]),
        ],
        "a_future_reason",
    );
    let reply = reply(&anthropic::WIRE, &events);
    let signed = json!({"type": "thinking", "thinking": "", "signature": "sig"});
    let unsigned = json!({"type": "thinking", "thinking": "never signed", "signature": ""});
    let redacted = json!({"type": "redacted_thinking", "data": "xyz"});
    assert_eq!(
        blocks(&reply),
        json!([signed, unsigned, redacted, "One sentence.", ["bare", {}], ["whole", {"a": 1}]])
    );
    assert_eq!((reply.stop, counts(reply.usage)), (Stop::Finished, [6, 70, 9, 30]));
}

#[test]
fn each_stop_reason_of_messages_decides_which_calls_stay() {
    let deltas = [json_delta("{}")];
    let content = [(tool_use("tool_use", "first"), &deltas[..]), (tool_use("tool_use", "last"), &[])];
    for (reason, stop, kept) in [
        ("tool_use", Stop::Finished, 2),
        ("pause_turn", Stop::Paused, 2),
        ("max_tokens", CUT, 1),
        ("model_context_window_exceeded", CUT, 1),
        ("refusal", Stop::Refused("cyber".into()), 0),
    ] {
        let reply = reply(&anthropic::WIRE, &messages(&content, reason));
        assert_eq!((reply.stop, reply.blocks.len()), (stop, kept), "{reason}");
    }
    let broken = decode(&anthropic::WIRE, messages(&content, "schema_enforcement_failed").iter().map(data));
    assert!(matches!(broken, Err(Fault::Garbled(_))));
}

#[test]
fn chat_calls_are_told_apart_however_they_are_numbered() {
    let (a, b) = (r#"{"n":1}"#, r#"{"n":2}"#);
    let streams = [
        // Interleaved, counted from 1, with empty ids and names on later fragments.
        vec![
            (Some(1), "x", "f", "{\"n\""),
            (Some(2), "y", "g", ""),
            (Some(1), "", "", ":1}"),
            (Some(2), "", "", b),
        ],
        // The id and name on every fragment.
        vec![(Some(0), "x", "f", "{\"n\""), (Some(0), "x", "f", ":1}"), (Some(1), "y", "g", b)],
        vec![(Some(0), "x", "f", a), (Some(0), "y", "g", "{\"n\""), (Some(0), "", "", ":2}")],
        vec![(None, "x", "f", "{\"n\""), (None, "", "", ":1}"), (None, "y", "g", b)],
        vec![(Some(0), "", "f", a), (Some(0), "", "g", b)],
        vec![(Some(0), "same", "f", a), (Some(1), "same", "g", b)],
    ];
    for stream in streams {
        let fragments =
            stream.iter().map(|&(index, id, name, arguments)| fragment(index, id, name, arguments));
        let reply =
            reply(&chat::WIRE, &fragments.chain([finish("stop"), json!("[DONE]")]).collect::<Vec<_>>());
        assert_eq!(blocks(&reply), json!([["f", {"n": 1}], ["g", {"n": 2}]]), "{stream:?}");
        let [Block::Call(first), Block::Call(second)] = &reply.blocks[..] else { unreachable!() };
        assert!(first.id != second.id && !first.id.is_empty(), "{stream:?}");
    }
}

#[test]
fn arguments_are_read_but_never_repaired() {
    for (arguments, input) in [
        (json!({"a": 1}), json!({"a": 1})),
        (json!(""), json!({})),
        (json!(null), json!({})),
        (json!(r#"{"a":"\ud83e"}"#), json!({"a": "\u{fffd}"})),
        (json!(r#"{"a":1"#), json!(r#"{"a":1"#)),
        (json!("[1]"), json!("[1]")),
    ] {
        let reply = reply(&chat::WIRE, &[fragment(None, "x", "f", arguments), json!("[DONE]")]);
        assert_eq!(blocks(&reply), json!([["f", input]]));
    }
    let closed_by_the_server = reply(&chat::WIRE, &[fragment(None, "x", "f", "{}"), finish("length")]);
    assert_eq!((closed_by_the_server.blocks.len(), closed_by_the_server.stop), (0, CUT));
}

#[test]
fn chat_usage_comes_after_the_finish_and_counts_reasoning() {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 125, "prompt_tokens_details": {"cached_tokens": 60}});
    let events = [chunk(json!({"content": "Hi"})), finish("stop"), json!({"choices": [], "usage": usage})];
    assert_eq!(counts(reply(&chat::WIRE, &events).usage), [40, 60, 0, 25]);
}

#[test]
fn chat_reasoning_is_kept_in_the_form_it_came_in() {
    let detail = |text: &str, signature: &str| {
        let detail = json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
        chunk(json!({"reasoning": text, "reasoning_details": [detail]}))
    };
    let (call, done) = (fragment(None, "x", "f", ""), json!("[DONE]"));
    let signed = reply(
        &chat::WIRE,
        &[detail("a", ""), detail("b", "sig"), detail("", ""), call.clone(), done.clone()],
    );
    let merged = json!({"type": "reasoning.text", "index": 0, "text": "ab", "signature": "sig"});
    assert_eq!(blocks(&signed)[0], json!({"reasoning_details": [merged]}));
    for thought in [json!({"reasoning": "hm"}), json!({"reasoning_content": "hm"})] {
        assert_eq!(
            blocks(&reply(&chat::WIRE, &[chunk(thought.clone()), call.clone(), done.clone()]))[0],
            thought
        );
        let answer = [chunk(thought.clone()), chunk(json!({"content": "Hi"})), done.clone()];
        assert_eq!(blocks(&reply(&chat::WIRE, &answer)), json!([thought, "Hi"]));
    }
}

#[test]
fn responses_keep_encrypted_reasoning_and_each_message_apart() {
    let sealed = json!({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "abc"});
    let delta = |text| json!({"type": "response.output_text.delta", "delta": text});
    let usage = json!({"input_tokens": 100, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}});
    let events = [
        item_done(json!({"type": "reasoning", "id": "unsealed", "summary": []})),
        item_done(sealed.clone()),
        delta("One."),
        item_done(message("One.")),
        item_done(json!({"type": "web_search_call", "status": "completed"})),
        delta("Two."),
        item_done(message("Two.")),
        item_done(function_call("f", "", "completed")),
        response("completed", json!({"usage": usage})),
    ];
    let (reply, shown) = decode(&responses::WIRE, events.iter().map(data)).unwrap();
    let reply = reply.unwrap();
    assert_eq!(blocks(&reply), json!([sealed, shown, ["f", {}]]));
    assert_eq!((shown.as_str(), counts(reply.usage)), ("One.\n\nTwo.", [10, 60, 30, 7]));
}

#[test]
fn responses_drop_a_call_that_did_not_finish() {
    let whole = item_done(function_call("f", "{}", "completed"));
    let begun = json!({"type": "response.output_item.added", "item": function_call("f", "", "in_progress")});
    let marked = item_done(function_call("g", "{}", "incomplete"));
    for events in [[whole.clone(), marked, json!({})], [begun.clone(), whole, begun]] {
        for status in ["incomplete", "completed"] {
            let reply = reply(&responses::WIRE, &[&events[..], &[response(status, json!({}))]].concat());
            assert_eq!((blocks(&reply), reply.stop), (json!([["f", {}]]), CUT));
        }
    }
}

#[test]
fn beside_an_unfinished_call_broken_arguments_count_as_cut_too() {
    let [broken, marked] = [("{", "completed"), ("", "incomplete")]
        .map(|(text, status)| item_done(function_call("f", text, status)));
    let reply = reply(&responses::WIRE, &[broken, marked, response("completed", json!({}))]);
    assert_eq!((reply.blocks.len(), reply.stop), (0, CUT));
}

#[test]
fn responses_read_items_that_only_the_last_event_lists() {
    let ending =
        response("completed", json!({"output": [message("Hi"), function_call("f", "{}", "completed")]}));
    assert_eq!(blocks(&reply(&responses::WIRE, &[ending])), json!(["Hi", ["f", {}]]));
}

#[test]
fn refusals_and_filters_leave_nothing_to_run() {
    let refusal = item_done(json!({"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}));
    let filtered = response("incomplete", json!({"incomplete_details": {"reason": "content_filter"}}));
    for (wire, events) in [
        (&responses::WIRE, [refusal, response("completed", json!({}))]),
        (&responses::WIRE, [item_done(function_call("f", "{}", "completed")), filtered]),
        (&chat::WIRE, [chunk(json!({"refusal": "No."})), finish("stop")]),
        (&chat::WIRE, [fragment(None, "x", "f", "{}"), finish("content_filter")]),
    ] {
        let reply = reply(wire, &events);
        assert!(reply.blocks.is_empty() && matches!(reply.stop, Stop::Refused(why) if !why.is_empty()));
    }
}

#[test]
fn an_error_inside_a_stream_fails_it_in_any_shape() {
    let error = json!({"code": "busy", "message": "Try later"});
    for (wire, event) in [
        (&anthropic::WIRE, json!({"type": "error", "error": error})),
        (&anthropic::WIRE, json!({"error": error})),
        (&responses::WIRE, json!({"type": "error", "error": error})),
        (&responses::WIRE, json!({"type": "error", "code": "busy", "message": "Try later"})),
        (&responses::WIRE, response("failed", json!({"error": error}))),
        (&responses::WIRE, response("completed", json!({"error": error}))),
        (&chat::WIRE, json!({"error": error, "choices": []})),
        (&chat::WIRE, json!({"error": "Try later"})),
        (&chat::WIRE, json!({"choices": [{"finish_reason": "error", "error": error}]})),
    ] {
        let fault = decode(wire, [data(&event)]).unwrap_err();
        assert!(
            matches!(&fault, Fault::Complaint(said) if said.message == "Try later"),
            "{event}: {fault:?}"
        );
    }
}

#[test]
fn signed_thinking_behind_a_gateway_is_joined_block_by_block() {
    let piece = |thinking: &str, signature: &str| {
        chunk(
            json!({"thinking_blocks": [{"type": "thinking", "thinking": thinking, "signature": signature}]}),
        )
    };
    let events = [
        piece("a", ""),
        piece("b", ""),
        piece("", "one"),
        piece("c", ""),
        piece("c", "two"),
        chunk(json!({"content": "Hi", "channel": "final", "annotations": []})),
        json!("[DONE]"),
    ];
    let block =
        |thinking, signature| json!({"type": "thinking", "thinking": thinking, "signature": signature});
    let stored = json!({"thinking_blocks": [block("ab", "one"), block("c", "two")]});
    assert_eq!(blocks(&reply(&chat::WIRE, &events)), json!([stored, "Hi"]));
}

#[test]
fn a_reply_that_the_server_gave_up_on_is_a_fault_in_every_protocol() {
    for (wire, events) in [
        (&chat::WIRE, vec![chunk(json!({"content": "The fix is"})), finish("insufficient_system_resource")]),
        (&chat::WIRE, vec![fragment(None, "x", "f", "{}"), finish("abort")]),
        (&chat::WIRE, vec![finish("function_call_filter: MALFORMED_FUNCTION_CALL")]),
        (&anthropic::WIRE, messages(&[], "network_error")),
        (&responses::WIRE, vec![response("completed", json!({"status": "cancelled"}))]),
    ] {
        assert!(matches!(decode(wire, events.iter().map(data)), Err(Fault::BrokenOff(_))), "{events:?}");
    }
}

#[test]
fn usage_and_cost_are_found_where_each_server_puts_them() {
    let kimi = json!({"prompt_tokens": 100, "completion_tokens": 5, "cached_tokens": 60});
    let events = [json!({"choices": [{"finish_reason": "stop", "usage": kimi}]})];
    assert_eq!(counts(reply(&chat::WIRE, &events).usage), [40, 60, 0, 5]);
    for (usage, dollars) in [
        (json!({"cost": 0.25, "is_byok": false, "cost_details": {"upstream_inference_cost": 9}}), Some(0.25)),
        (
            json!({"cost": 0.25, "is_byok": true, "cost_details": {"upstream_inference_cost": 0.5}}),
            Some(0.75),
        ),
        (json!({"cost": {"total_cost": 1}}), None),
    ] {
        assert_eq!(
            reply(&chat::WIRE, &[json!({"choices": [], "usage": usage}), finish("stop")]).stated_dollars,
            dollars
        );
    }
    let xai = response("completed", json!({"usage": {"cost_in_usd_ticks": 5_000_000_000_u64}}));
    assert_eq!(reply(&responses::WIRE, &[xai]).stated_dollars, Some(0.5));
}
