//! Windows that are small, unknown, or dearer past a point, and refusals that may be overflows.

use super::chat_stream;
use crate::support::*;

fn counted(reply: Reply, input: usize) -> Reply {
    reply.tokens(Tokens { input, cached: 0, output: 10 })
}

fn with_ollama() -> World {
    let world = World::new();
    world.config(&format!("[providers.ollama]\nbase_url = \"{}/v1\"", world.model.url));
    world
}

#[test]
fn an_unknown_refusal_of_a_large_request_is_tried_once_with_a_smaller_one() {
    let refusal = || http_error(400, "invalid_request_error", "Eingabe zu lang");
    let run = World::new().run([bash("seq 8000"), refusal(), say("Recovered")]);
    assert_eq!(run.stdout, "Recovered\n");
    assert!(run.requests[2].raw.len() < run.requests[1].raw.len() * 2 / 3);

    let world = World::new();
    let run = world.prompt("go").script([bash("seq 8000"), refusal(), refusal()]).exits(1);
    assert_eq!(run.requests.len(), 3);
    assert_has(&run.stderr, "back in the conversation");
    assert_has(&world.prompt("more").args(["-c"]).run().requests[0].results[0].text, "\n4000\n");

    assert_eq!(World::new().prompt("go").script([bash("seq 100"), refusal()]).exits(1).requests.len(), 2);
}

#[test]
fn a_request_over_the_whole_token_rate_is_made_smaller_not_waited_for() {
    let words = "Request too large for m on tokens per min (TPM): Limit 30000, Requested 36055.";
    let run = World::new().run([bash("seq 8000"), http_error(429, "rate_limit_exceeded", words)]);
    assert!(run.last_request().results[0].text.len() < 10_000);
    assert_lacks(&run.stderr, "Trying again");
}

#[test]
fn a_conversation_is_compacted_before_its_price_rises_unless_the_window_is_the_users() {
    let world = World::new();
    let run = || world.prompt("go").model("gpt-5.5").script([counted(bash("seq 100"), 300_000)]).run();
    let compacted = run();
    assert_has(&compacted.requests[1].latest, "Call no tools");
    assert_has(&compacted.requests[1].results[0].text, "\n50\n");
    world.config("[models.\"gpt-5.5\"]\ncontext_window = 922000");
    assert_lacks(&run().stderr, "Compact");
}

#[test]
fn a_small_window_gets_a_small_prefix_and_says_so() {
    let world = World::new();
    world.config("[models.\"test/small\"]\ncontext_window = 8192");
    let run = world.prompt("go").protocol(Protocol::Chat).run();
    let request = run.last_request();
    assert!(request.raw.len() <= 6000, "{} bytes", request.raw.len());
    assert!(request.offers("bash") && request.offers(EDITOR) && !request.offers("subagent"));
    assert_lacks(&request.system, "subagent");
    assert_has(&run.stderr, "only these tools: bash");
}

#[test]
fn a_first_request_that_a_small_server_refuses_is_sent_with_fewer_tools() {
    let error = json!({"error": {"type": "exceed_context_size_error", "message": "too long", "n_ctx": 3072}});
    let run = World::new().prompt("go").protocol(Protocol::Chat).script([raw(400, error.to_string())]).run();
    assert!(run.requests[0].offers("subagent") && !run.requests[1].offers("subagent"));
}

#[test]
fn ollamas_own_word_on_its_window_is_taken() {
    let world = with_ollama();
    world.model.page("/api/ps", json!({"models": [{"name": "qwen3:latest", "context_length": 4096}]}));
    let run = world.prompt("go").model("ollama/qwen3").script([counted(say("Hm?"), 4096)]).run();
    assert_eq!(run.stdout, "DONE\n");
    assert_has(&run.stderr, "only 4096 tokens");
    assert_has(&run.stderr, "OLLAMA_CONTEXT_LENGTH");
    assert!(!run.last_request().offers("subagent"));
}

#[test]
fn a_reply_to_a_prompt_that_ollama_cut_is_not_the_answer() {
    let world = with_ollama();
    let script = [bash("seq 7000"), counted(say("What would you like me to do?"), 3900)];
    let run = world.prompt("go").model("ollama/qwen3").script(script).run();
    assert_has(&run.stderr, "OLLAMA_CONTEXT_LENGTH");
    assert_eq!(run.stdout, "DONE\n");
}

#[test]
fn another_server_that_counts_too_few_tokens_is_pointed_out() {
    let script = [bash("seq 7000"), counted(say("Hm?"), 2000)];
    let run = World::new().prompt("go").protocol(Protocol::Chat).script(script).run();
    assert_has(&run.stderr, "probably dropped the rest");
}

#[test]
fn the_window_in_a_servers_list_replaces_the_guess_once_it_matters() {
    let world = World::new();
    world.model.page("/v1/models", json!({"data": [{"id": "small", "context_length": 1_000_000}]}));
    let run = world.prompt("go").protocol(Protocol::Chat).script([counted(bash("true"), 120_000)]).run();
    assert_lacks(&run.stderr, "Compact");

    world.model.page("/v1/models", json!({"data": [{"id": "small", "max_model_len": 40_000}]}));
    let run = world.prompt("go").protocol(Protocol::Chat).script([counted(bash("true"), 35_000)]).run();
    assert_has(&run.stderr, "Compact");
}

#[test]
fn a_stated_cost_is_used_and_holds_a_budget() {
    let world = World::new();
    world.config(&format!("[providers.openrouter]\nbase_url = \"{}/v1\"", world.model.url));
    let call = json!({"tool_calls": [{"id": "a", "function": {"name": "bash", "arguments": "{\"command\":\"true\"}"}}]});
    let reply = chat_stream(call, "tool_calls", json!({"prompt_tokens": 4000, "cost": 0.25}));
    let args = ["--output-format", "json", "--max-budget-usd", "0.2"];
    let run = world.prompt("go").model("openrouter/some/model").args(args).script([reply]).exits(3);
    assert_eq!(run.json()["total_cost_usd"], 0.25);
}
