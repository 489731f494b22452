//! Going on with another model, and paying for what failed.

use crate::support::*;

/// Every model but `spare` answers with `failure`.
fn only_spare_works(world: &World, failure: Reply) {
    world.model.fallback(step(move |request| match (request.model.as_str(), request.results.len()) {
        ("spare", 0) => bash("true"),
        ("spare", _) => say("Spare here"),
        _ => failure.clone(),
    }));
}

fn models(requests: &[Request]) -> Vec<&str> {
    requests.iter().map(|request| request.model.as_str()).collect()
}

#[test]
fn after_ten_retries_a_fallback_finishes_the_turn_and_says_so() {
    let world = World::new();
    world.config("fallback_models = [\"test/spare\"]");
    only_spare_works(&world, http_error(529, "overloaded_error", "Overloaded").header("retry-after", "0"));
    let run = world.prompt("go").run();
    assert_eq!(models(&run.requests), [vec!["claude-sonnet-5"; 11], vec!["spare"; 2]].concat());
    assert_has(&run.stderr, "Going on with test/spare in place of claude-sonnet-5");
    assert_eq!(run.stdout, "Spare here\n");
}

#[test]
fn the_flags_list_is_tried_in_order_and_each_message_starts_with_the_users_model() {
    let world = World::new();
    world.config("fallback_models = [\"test/unused\"]");
    only_spare_works(&world, http_error(429, "insufficient_quota", "No credit"));
    let run = world.repl().args(["--fallback-model", "opus,test/spare"]).stdin("one\ntwo\n").run();
    let tries = ["claude-sonnet-5", "claude-opus-5", "spare"];
    assert_eq!(models(&run.requests), [&tries[..], &["spare"], &tries].concat());
}

#[test]
fn a_bad_key_is_no_reason_to_fall_back_and_a_useless_fallback_is_named_at_the_start() {
    let world = World::new();
    world.config("fallback_models = [\"test/spare\", \"groq/any\"]");
    only_spare_works(&world, http_error(401, "authentication_error", "Bad key"));
    let run = world.prompt("go").exits(1);
    assert_eq!(run.requests.len(), 1);
    assert_has(&run.stderr, "The fallback groq/any cannot be used");
}

#[test]
fn a_project_cannot_name_a_fallback_without_trust() {
    let world = World::new();
    world.write(".myco/config.toml", "fallback_models = [\"test/spare\"]");
    only_spare_works(&world, http_error(404, "not_found_error", "No such model"));
    world.prompt("go").exits(1);
    world.prompt("go").args(["--trust-project"]).run();
}

#[test]
fn a_subagent_falls_back_too() {
    let world = World::new();
    world.config("fallback_models = [\"test/spare\"]");
    let missing = http_error(404, "not_found_error", "No such model");
    world.model.route(
        "CHILD",
        [step(move |request| if request.model == "spare" { say("found") } else { missing.clone() })],
    );
    assert_has(&world.run([call("subagent", json!({"prompt": "CHILD"}))]).results[0].text, "found");
}

#[test]
fn where_the_default_grok_is_not_served_its_documented_name_is_used() {
    let unknown = raw(400, r#"{"code":"invalid-argument","error":"Model not found: grok-4.5-build"}"#);
    let run = World::new().myco(["-p", "go"]).script([unknown, bash("true")]).run();
    assert_eq!(models(&run.requests), ["grok-4.5-build", "grok-4.5", "grok-4.5"]);
    assert_has(&run.stderr, "goes on with grok-4.5.");
}

#[test]
fn a_wait_that_only_the_message_states_is_kept() {
    let error = json!({"code": "rate_limit_exceeded", "message": "Please try again in 1.2s."});
    let failed = json!({"type": "response.failed", "response": {"error": error}});
    let run = World::new()
        .prompt("go")
        .protocol(Protocol::Responses)
        .script([raw(200, format!("data: {failed}\n\n"))])
        .run();
    assert!(run.requests[1].at - run.requests[0].at >= std::time::Duration::from_millis(1200));
}

#[test]
fn a_reply_that_failed_half_way_is_charged_and_a_refused_request_is_not() {
    for protocol in Protocol::ALL {
        let world = World::new();
        world.config(&format!("[models.\"{}\"]\ninput_price = 1000\noutput_price = 1000", protocol.model()));
        let free = || say("Whole").tokens(Tokens::default());
        let launch = |first: Reply| {
            world.prompt("go").protocol(protocol).args(["--output-format", "json"]).script([first, free()])
        };
        let busy = http_error(529, "overloaded_error", "Overloaded").header("retry-after", "0");
        assert_eq!(launch(busy).run().json()["total_cost_usd"], 0.0);

        let half = || say(&"word ".repeat(400)).cut();
        let result = launch(half()).run().json();
        assert!(result["usage"]["input_tokens"].as_u64().unwrap() > 1000, "{protocol:?}: {result}");
        assert_eq!(result["usage"]["output_tokens"], 500, "{protocol:?}");
        assert_eq!(launch(half()).args(["--max-budget-usd", "1"]).exits(3).requests.len(), 1);
    }
}
