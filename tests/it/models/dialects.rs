//! Servers that differ from the protocol that they speak.

use crate::support::*;

const PLACEHOLDER: &str = "skip_thought_signature_validator";

fn imitating(dialect: Dialect) -> World {
    let world = World::new();
    world.model.imitate(dialect);
    world
}

/// The assistant's messages, as they were sent.
fn replies(request: &Request) -> Vec<Value> {
    let messages = request.body["messages"].as_array().unwrap();
    messages.iter().filter(|message| message["role"] == "assistant").cloned().collect()
}

#[test]
fn every_dialect_takes_over_another_models_conversation_under_any_name() {
    for dialect in Dialect::ALL {
        let world = World::new();
        world.run([bash("echo first").thinking("hm"), say("One.")]);
        world.model.imitate(dialect);
        // The cut-off call makes myco speak straight after a result.
        let script = [
            together([bash("echo second"), bash("echo third")]).thinking("I think"),
            together([bash("echo fourth"), bash("echo never")]).out_of_tokens(),
            say("Two and more.").thinking("I conclude"),
        ];
        let run = world.prompt("go on").protocol(Protocol::Chat).args(["-c"]).script(script).run();
        assert_eq!(
            (run.stdout.trim(), run.last_request().results.len()),
            ("Two and more.", 4),
            "{dialect:?}"
        );
        assert!(world.model.refusals() <= 2, "{dialect:?} was not learnt");
    }
}

#[test]
fn a_built_in_provider_is_never_refused() {
    for (provider, dialect) in [
        ("gemini", Dialect::Gemini),
        ("deepseek", Dialect::DeepSeek),
        ("moonshot", Dialect::Kimi),
        ("mistral", Dialect::Mistral),
    ] {
        let world = World::new();
        world.run([bash("true"), say("One.")]);
        world.model.imitate(dialect);
        world.config(&format!("[providers.{provider}]\nbase_url = \"{}/v1\"", world.model.url));
        let script = [together([bash("true"), bash("true")]).out_of_tokens()];
        world.prompt("go on").model(&format!("{provider}/kimi-k3")).args(["-c"]).script(script).run();
        assert_eq!(world.model.refusals(), 0, "{provider}");
    }
}

#[test]
fn what_is_opaque_comes_back_unchanged_after_a_resume_a_cut_and_a_compaction() {
    for (dialect, sign) in [
        (Dialect::DeepSeek, "PONDERING"),
        (Dialect::Gemini, "thought_signature"),
        (Dialect::Kimi, "functions.bash:"),
        (Dialect::LiteLlm, "__thought__"),
        (Dialect::LiteLlm, "thinking_blocks"),
        (Dialect::Mistral, "PONDERING"),
    ] {
        let world = imitating(dialect);
        let go_on = |text: &str| world.prompt(text).protocol(Protocol::Chat).args(["-c"]);
        let script = [bash("seq 9000"), bash("true").thinking("PONDERING"), say("Done.").thinking("PLAIN")];
        let first = world.prompt("go").protocol(Protocol::Chat).script(script).run();
        let signed = replies(first.last_request()).pop().unwrap();
        assert_has(&signed.to_string(), sign);
        assert_lacks(&signed.to_string(), PLACEHOLDER);

        let resumed = go_on("again").run();
        assert_has(&resumed.last_request().raw, "PLAIN");
        let too_long = http_error(400, "invalid_request_error", "context window exceeded");
        let cut = go_on("again").script([too_long]).run();
        assert!(cut.last_request().results[0].text.len() < 200);
        go_on("/compact").script([say("A summary.")]).run();
        let compacted = go_on("again").run();
        assert_has(&compacted.last_request().opening, "A summary.");
        for run in [resumed, cut, compacted] {
            assert!(replies(run.last_request()).contains(&signed), "{dialect:?}\n{}", run.last_request().raw);
        }

        let other = world.prompt("again").args(["-c"]).run();
        for private in [sign, "PLAIN", "sealed-"] {
            assert_lacks(&other.last_request().raw, private);
        }
    }
}

#[test]
fn a_claude_that_binds_its_thinking_loses_it_at_a_cut_and_an_older_one_keeps_it() {
    for (model, is_kept) in [("claude-opus-5-5", false), ("claude-sonnet-5", true)] {
        let too_long = http_error(400, "invalid_request_error", "prompt is too long");
        let script = [bash("seq 4000"), bash("true").thinking("PONDERING"), too_long];
        let run = World::new().prompt("go").model(model).script(script).run();
        assert_has(&run.requests[2].raw, "PONDERING");
        assert_eq!(run.last_request().raw.contains("PONDERING"), is_kept, "{model}");
    }
}

#[test]
fn agents_that_are_refused_together_all_go_on_and_later_ones_are_not_refused() {
    let world = World::new();
    let both_asked = Gate::default();
    let refused = std::sync::atomic::AtomicUsize::new(0);
    let gate = both_asked.clone();
    let strict = step(move |request| {
        if request.body.get("prompt_cache_key").is_none() {
            return say("found");
        }
        if refused.fetch_add(1, std::sync::atomic::Ordering::SeqCst) == 1 {
            gate.open();
        }
        http_error(400, "invalid_request_error", "Unknown name \"prompt_cache_key\"").held(&gate)
    });
    world.model.route("CHILD", [strict]);
    let child = || call("subagent", json!({"prompt": "CHILD", "model": "test/other"}));
    let run =
        world.prompt("go").protocol(Protocol::Chat).script([together([child(), child()]), child()]).run();
    for result in &run.results {
        assert_has(&result.text, "found");
    }
    assert_eq!(world.model.requests_of("CHILD").len(), 5);
}

#[test]
fn claude_is_asked_to_stream_a_calls_input_unless_a_gateway_refuses_that() {
    let refusal =
        http_error(400, "invalid_request_error", "Unexpected value(s) for the `anthropic-beta` header");
    let run = World::new().run([refusal]);
    assert_has(&run.requests[0].headers["anthropic-beta"], "fine-grained-tool-streaming");
    assert!(!run.requests[1].headers.contains_key("anthropic-beta"));
}

fn events(events: &[Value]) -> Reply {
    raw(200, events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
}

#[test]
fn over_messages_unsigned_thinking_goes_back_to_all_but_claude_and_a_calls_signature_to_all() {
    let thinking = json!({"type": "thinking", "thinking": "UNSIGNED", "signature": ""});
    let call = json!({"type": "tool_use", "id": "a", "name": "bash", "input": {"command": "true"}, "signature": "SIGNED"});
    let reply = events(&[
        json!({"type": "content_block_start", "index": 0, "content_block": thinking}),
        json!({"type": "content_block_start", "index": 1, "content_block": call}),
        json!({"type": "message_stop"}),
    ]);
    for (model, content) in [("anthropic/qwen3", json!([thinking, call])), ("claude-opus-5", json!([call]))] {
        let run = World::new().prompt("go").model(model).script([reply.clone()]).run();
        assert_eq!(replies(run.last_request())[0]["content"], content, "{model}");
    }
}

#[test]
fn over_responses_an_open_models_reasoning_and_a_calls_signature_go_back() {
    let content = json!([{"type": "reasoning_text", "text": "hm"}]);
    let reasoning = json!({"type": "reasoning", "id": "rs", "summary": [], "content": content});
    let call = json!({
        "type": "function_call", "call_id": "a", "name": "bash", "arguments": r#"{"command":"true"}"#,
        "extra_content": {"google": {"thought_signature": "SIGNED"}},
    });
    let reply = events(&[json!({"type": "response.completed", "response": {"output": [reasoning, call]}})]);
    let run = World::new().prompt("go").model("xai/open").script([reply]).run();
    assert_eq!(run.last_request().body["input"].as_array().unwrap()[1..3], [reasoning, call]);
}
