//! Servers that fail, stall, refuse or talk nonsense.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use crate::support::*;

fn busy() -> Reply {
    http_error(529, "overloaded_error", "Overloaded").header("retry-after", "0")
}

/// The error of a run that must end at its first request.
#[track_caller]
fn fails_at_once(protocol: Protocol, reply: Reply) -> String {
    let run = World::new().prompt("go").protocol(protocol).script([reply]).exits(1);
    assert_eq!(run.requests.len(), 1, "{}", run.stderr);
    run.stderr
}

#[test]
fn a_transient_failure_is_retried_ten_times_in_plain_sight() {
    let world = World::new();
    let run = world.run(vec![busy(); 10]);
    assert_eq!((run.stdout.trim(), run.stderr.matches("Overloaded").count()), ("DONE", 10));
    assert_eq!(world.model.connections(), 1);
    let run = world.prompt("go").script(vec![busy(); 12]).exits(1);
    assert_eq!(run.requests.len(), 11);
    assert_has(&run.stderr, "Gave up after 10 retries");
}

#[test]
fn a_retry_waits_as_long_as_it_is_asked_to() {
    let run =
        World::new().run([http_error(429, "rate_limit_error", "Slow down").header("retry-after-ms", "900")]);
    assert!(run.requests[1].at - run.requests[0].at >= Duration::from_millis(900));
}

#[test]
fn half_a_reply_is_thrown_away_whole() {
    for protocol in Protocol::ALL {
        let world = World::new();
        let script = [together([say("HALF"), bash("echo half >> log")]).cut(), bash("echo whole >> log")];
        let run = world.prompt("go").protocol(protocol).script(script).run();
        assert_eq!(world.read("log"), "whole\n");
        assert_lacks(&run.last_request().raw, "HALF");
    }
}

#[test]
fn an_error_under_status_200_is_retried() {
    let error = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    for protocol in Protocol::ALL {
        let script = [raw(200, format!("event: error\ndata: {error}\n\n")), raw(200, error.to_string())];
        let run = World::new().prompt("go").protocol(protocol).script(script).run();
        assert_eq!((run.requests.len(), run.stderr.matches("Overloaded").count()), (3, 2));
    }
}

#[test]
fn a_silent_server_is_given_up_before_its_headers_and_after() {
    let world = World::new();
    world.config("[limits]\nstream_idle_secs = 1");
    let run = world.run([say("late").held(&Gate::default()), say("half").stalled(), say("whole")]);
    assert_has(&run.stderr, "stalled");
    assert!(run.requests.len() >= 3 && !run.stdout.contains("late"));
}

#[test]
fn a_stream_that_only_pings_is_given_up() {
    let (world, listener) = (World::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    world.config("[limits]\nstream_idle_secs = 0.5");
    world.set_env("ANTHROPIC_BASE_URL", format!("http://{}", listener.local_addr().unwrap()));
    let running = world.prompt("go").spawn();
    let mut socket = listener.accept().unwrap().0;
    socket.read_exact(&mut [0]).unwrap();
    socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n").unwrap();
    wait_until("myco to hang up", || {
        socket.write_all(b"data: {\"type\":\"ping\"}\n\n: comment\n\n").is_err()
    });
    wait_until("the notice", || running.stderr().contains("stalled"));
}

#[test]
fn what_waiting_cannot_mend_fails_at_once_in_the_providers_words() {
    let slow_down = || http_error(429, "rate_limit_error", "Slow down");
    for (reply, wanted) in [
        (
            http_error(401, "authentication_error", "invalid x-api-key"),
            "invalid x-api-key. Check the key in ANTHROPIC_API_KEY",
        ),
        (http_error(429, "insufficient_quota", "No credit left."), "No credit left. Add credit"),
        (slow_down().header("retry-after", "7200"), "a wait of 2h 00m"),
        (slow_down().header("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"), "Slow down. It asks for a wait"),
        (http_error(500, "api_error", "Broken").header("x-should-retry", "false"), "HTTP 500: Broken"),
        (raw(404, "<html><title>Not Found</title></html>"), "Not Found. Check the model's name"),
        (raw(200, "<html>Sign in</html>").header("content-type", "text/html"), "check ANTHROPIC_BASE_URL"),
    ] {
        assert_has(&fails_at_once(Protocol::Anthropic, reply), wanted);
    }
    let unknown = raw(400, r#"{"code":"invalid-argument","error":"Model not found: grok-9"}"#);
    let run = World::new().prompt("go").model("grok-9").script([unknown]).exits(1);
    assert_has(&run.stderr, "Check the model's name (grok-9)");
}

#[test]
fn an_error_shows_neither_the_key_nor_escape_sequences() {
    let echo = http_error(
        401,
        "authentication_error",
        &format!("Bad key \x1b[2J{ANTHROPIC_KEY} {}", "x".repeat(9000)),
    );
    let error = fails_at_once(Protocol::Anthropic, echo);
    assert_has(&error, "Bad key [key hidden");
    assert!(!error.contains(ANTHROPIC_KEY) && !error.contains('\x1b') && error.len() < 2000);
}

#[test]
fn a_key_does_not_follow_a_redirect() {
    let elsewhere = ModelServer::start();
    let redirect = raw(307, "").header("location", &format!("{}/v1/messages", elsewhere.url));
    assert_has(&fails_at_once(Protocol::Anthropic, redirect), "ANTHROPIC_BASE_URL");
    assert_eq!(elsewhere.connections(), 0);
}

#[test]
fn a_field_that_a_strict_server_refuses_is_not_sent_again() {
    let refusal = || http_error(400, "invalid_request_error", "property 'prompt_cache_key' is unsupported");
    let run = World::new()
        .prompt("go")
        .protocol(Protocol::Chat)
        .script([refusal(), bash("true"), refusal()])
        .exits(1);
    let sent: Vec<_> =
        run.requests.iter().map(|request| request.body["prompt_cache_key"].is_string()).collect();
    assert_eq!(sent, [true, false, false]);
}

#[test]
fn the_output_limit_gives_way_to_a_long_prompt() {
    let message = "input length and `max_tokens` exceed context limit: 180000 + 64000 > 200000";
    let run = World::new().run([http_error(400, "invalid_request_error", message)]);
    assert_eq!(run.last_request().body["max_tokens"], 20_000);
}

#[test]
fn ctrl_c_ends_every_wait_for_a_server() {
    let waits = [
        say("late").held(&Gate::default()),
        say("half").stalled(),
        busy().header("retry-after-ms", "200000"),
    ];
    for (reply, sign) in waits.into_iter().zip(["", "half", "Overloaded"]) {
        let world = World::new();
        let running = world.prompt("go").args(["--output-format", "stream-json"]).script([reply]).spawn();
        world.model.wait_for_request(0);
        wait_until(sign, || running.stdout().contains(sign));
        running.interrupt();
        assert_eq!(running.exits(130).requests.len(), 1);
    }
}
