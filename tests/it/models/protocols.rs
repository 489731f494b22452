//! What every protocol must do alike.

use base64::Engine;

use crate::support::*;

const PIXEL: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";

fn with_image() -> World {
    let world = World::new();
    world.write("plot.png", base64::engine::general_purpose::STANDARD.decode(PIXEL).unwrap());
    world
}

#[test]
fn calls_run_and_text_arrives_a_byte_at_a_time_on_one_connection() {
    for protocol in Protocol::ALL {
        let world = World::new();
        let script = [together([bash("echo é$((1+1))"), bash("echo b$((1+2))")]), say("naïve 日本語 🦀")];
        let run = world.prompt("go").protocol(protocol).script(script.map(|reply| reply.in_pieces(1))).run();
        assert_has(&run.results[0].text, "é2");
        assert_has(&run.results[1].text, "b3");
        assert_eq!(run.stdout.trim(), "naïve 日本語 🦀");
        assert_eq!(world.model.connections(), 1, "{protocol:?}");
    }
}

#[test]
fn reasoning_goes_back_to_the_model_that_wrote_it_and_to_no_other() {
    for protocol in Protocol::ALL {
        let world = World::new();
        let run = world.prompt("go").protocol(protocol).script([bash("true").thinking("PONDERING")]).run();
        assert_has(&run.last_request().raw, "PONDERING");
        assert_lacks(&run.stdout, "PONDERING");
        for other in ["claude-opus-5", "gpt-5.5", "test/other"] {
            let run = world.prompt("again").model(other).args(["--continue"]).run();
            assert_eq!(run.last_request().results.len(), 1);
            assert_lacks(&run.last_request().raw, "PONDERING");
        }
    }
}

#[test]
fn a_call_that_the_token_limit_cut_is_never_run() {
    for protocol in Protocol::ALL {
        let world = World::new();
        let run = world.prompt("go").protocol(protocol).script([bash("touch ran").out_of_tokens()]).run();
        assert!(!world.exists("ran") && run.results.is_empty(), "{protocol:?}");
    }
}

#[test]
fn blank_replies_and_malformed_calls_leave_a_legal_history() {
    for protocol in Protocol::ALL {
        let world = World::new();
        let odd =
            together([say(" \n"), call("no.such tool", json!({})), call("bash", json!("{'command': 1}"))]);
        let run =
            world.prompt("go").protocol(protocol).script([odd, say("  ").thinking("hm")]).spawn().wait();
        assert_eq!(run.requests[1].results.len(), 2);
        for other in Protocol::ALL {
            world.prompt("again").protocol(other).args(["--continue"]).run();
        }
    }
}

#[test]
fn images_of_tools_and_of_the_user_reach_the_model() {
    for protocol in Protocol::ALL {
        let world = with_image();
        let script = [together([view("plot.png"), bash("true")])];
        let run = world.prompt("look at @plot.png").protocol(protocol).script(script).run();
        assert_eq!((run.requests[0].images(), run.requests[1].images()), (1, 2), "{protocol:?}");
        assert_eq!(run.requests[1].raw.matches(PIXEL).count(), 2);
    }
}

#[test]
fn an_image_that_the_provider_rejects_leaves_the_history() {
    for rejection in
        [http_error(400, "invalid_request_error", "Could not process image"), raw(413, "Too Large")]
    {
        let world = with_image();
        let run = world.run([view("plot.png"), rejection]);
        assert_eq!((run.requests[1].images(), run.last_request().images()), (1, 0));
        assert_eq!(world.prompt("again").args(["--continue"]).run().last_request().images(), 0);
    }
}

#[test]
fn more_images_than_a_request_can_hold_are_never_sent() {
    let world = with_image();
    let mut padded = std::fs::read(world.path("plot.png")).unwrap();
    padded.resize(3_800_000, 0);
    world.write("big.png", padded);
    let run = world.run([together(vec![view("big.png"); 7])]);
    assert_eq!((run.requests.len(), run.results.len(), run.last_request().images()), (2, 7, 0));
    assert_has(&run.stderr, "the request is over 30 MiB");
}

#[test]
fn reasoning_that_the_provider_rejects_is_left_out_from_then_on() {
    let stale = http_error(400, "invalid_request_error", "Invalid `signature` in `thinking` block");
    let run = World::new().run([bash("true").thinking("PONDERING"), stale, bash("true")]);
    let replayed: Vec<_> = run.requests.iter().map(|request| request.raw.contains("PONDERING")).collect();
    assert_eq!(replayed, [false, true, false, false]);
}

#[test]
fn each_request_repeats_the_last_and_asks_for_caching() {
    const MARKER: &str = r#","cache_control":{"type":"ephemeral"}"#;
    for protocol in Protocol::ALL {
        let world = World::new();
        let script = (0..4).map(|round| bash(&format!("echo {round}")).thinking("hm"));
        world.prompt("go").protocol(protocol).script(script).run();
        world.prompt("again").protocol(protocol).args(["--continue"]).run();
        let requests = world.model.requests();
        for pair in requests.windows(2) {
            let [before, after] = [0, 1].map(|index| pair[index].raw.replace(MARKER, ""));
            assert!(after.starts_with(before.strip_suffix("]}").unwrap()), "{protocol:?}\n{before}\n{after}");
        }
        for request in &requests {
            if protocol == Protocol::Anthropic {
                assert!(
                    request.raw.matches(MARKER).count() == 2
                        && request.raw.ends_with(&format!("{MARKER}}}]}}]}}"))
                );
            } else {
                assert!(request.body["prompt_cache_key"].as_str().is_some_and(|key| !key.is_empty()));
            }
        }
    }
}

#[test]
fn usage_is_counted_alike_and_priced_by_the_config() {
    for protocol in Protocol::ALL {
        let world = World::new();
        let prices = "input_price = 1\ncache_read_price = 0.5\noutput_price = 10";
        world.config(&format!("[models.\"{}\"]\n{prices}", protocol.model()));
        let reply = say("hi").tokens(Tokens { input: 1000, cached: 4000, output: 200 });
        let result = world
            .prompt("go")
            .protocol(protocol)
            .args(["--output-format", "json"])
            .script([reply])
            .run()
            .json();
        let counts =
            ["input_tokens", "cache_read_input_tokens", "output_tokens"].map(|field| &result["usage"][field]);
        assert_eq!(counts, [1000, 4000, 200], "{protocol:?}");
        assert_eq!(result["total_cost_usd"], 0.005);
    }
}

#[test]
fn an_unknown_model_works_and_has_no_price() {
    let world = World::new();
    let run =
        world.prompt("go").model("Anthropic/claude-of-tomorrow").args(["--output-format", "json"]).run();
    assert_eq!(run.last_request().model, "claude-of-tomorrow");
    assert!(run.json()["total_cost_usd"].is_null());
}
