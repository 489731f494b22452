//! Streamable HTTP, in both eras.

use std::net::TcpListener;

use super::servers::*;
use crate::support::*;

#[test]
fn a_legacy_session_is_opened_named_on_every_request_and_ended() {
    let world = World::new();
    world.set_env("TOKEN", "plum");
    let server = Demo::on_http(&world, &[], "headers = { Authorization = 'Bearer ${TOKEN}' }");
    let run = world.run([echo("demo", "hi"), demo("ask_back"), demo("half_an_emoji")]);
    let texts: Vec<_> = run.results.iter().map(|result| result.text.as_str()).collect();
    assert_eq!(texts, ["hi", "[{},-32601]", "cut \u{fffd} here"]);
    assert_eq!(server.received("initialize").len(), 1);
    for method in ["notifications/initialized", "tools/call", "DELETE"] {
        let headers = &server.received(method)[0]["headers"];
        assert_eq!(headers["authorization"], "Bearer plum");
        assert_eq!(headers["mcp-protocol-version"], "2025-03-26");
        assert!(headers["mcp-session-id"].is_string());
    }
}

#[test]
fn a_session_that_the_server_forgot_is_opened_again_unnoticed() {
    let world = World::new();
    let server = Demo::on_http(&world, &[], "");
    assert_eq!(world.run([demo("forget"), echo("demo", "still here")]).results[1].text, "still here");
    assert_eq!(server.received("initialize").len(), 2);
}

#[test]
fn a_modern_request_repeats_its_method_name_and_marked_arguments_in_headers() {
    let world = World::new();
    let server = Demo::on_http(&world, &["modern"], "");
    let run = world.run([list("demo"), invoke("demo", "locate", json!({"where": {"region": "é\r\nX: y"}}))]);
    assert_has(&run.results[0].text, "Left out bad_header");
    assert_eq!(run.results[1].text, "located");
    let headers = &server.received("tools/call")[0]["headers"];
    assert_eq!([&headers["mcp-method"], &headers["mcp-name"]], ["tools/call", "locate"]);
    assert_eq!(headers["mcp-protocol-version"], "2026-07-28");
    assert_eq!(headers["mcp-param-region"], "=?base64?w6kNClg6IHk=?=");
    assert!(server.received("initialize").is_empty() && server.received("DELETE").is_empty());
}

#[test]
fn each_era_is_told_of_a_time_out_in_its_own_way() {
    for (habits, word) in [(&[][..], "notifications/cancelled"), (&["modern"], "closed")] {
        let world = World::new();
        let server = Demo::on_http(&world, habits, "timeout_secs = 2");
        let mut myco = world.repl().open_stdin().script([demo("hang")]).spawn();
        myco.send("go");
        server.wait_for(word);
        myco.close_stdin();
        assert_has(&myco.exits(0).results[0].text, "no answer in 2.0s");
        assert_eq!(server.received("notifications/cancelled").is_empty(), habits == ["modern"]);
    }
}

#[test]
fn a_stream_that_breaks_off_is_resumed_and_the_call_is_not_repeated() {
    let world = World::new();
    let server = Demo::on_http(&world, &[], "");
    assert_eq!(world.run([demo("break_off")]).results[0].text, "resumed");
    assert_eq!(server.received("GET")[0]["headers"]["last-event-id"], "1");
    assert_eq!(server.received("tools/call").len(), 1);
}

#[test]
fn a_redirect_about_the_last_slash_is_followed() {
    let world = World::new();
    let _server = Demo::on_http(&world, &["slash"], "");
    assert_eq!(world.run([echo("demo", "hi")]).results[0].text, "hi");
}

#[test]
fn an_address_that_does_not_work_says_what_to_change_and_keeps_its_key_to_itself() {
    let world = World::new();
    let server = Demo::on_http(&world, &[], "");
    let (open, closed) = (&server.address, TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let cases = [
        ("away", format!("{open}/away"), "redirects to /mcp"),
        ("locked", format!("{open}/locked"), "HTTP 401: who are you?\nGive it a key in `headers`"),
        ("old", format!("{open}/sse?key=plum"), "Check its `url`"),
        ("closed", format!("http://{closed}/plum"), "cannot connect"),
        ("bare", "plum/mcp".into(), "http://"),
    ];
    world.config(&cases.each_ref().map(|(name, url, _)| format!("[mcp.{name}]\nurl = '{url}'\n")).concat());
    let run = world.run(cases.iter().map(|(name, ..)| list(name)));
    for (index, (.., advice)) in cases.iter().enumerate() {
        assert!(run.results[index].is_error);
        assert_has(&run.results[index].text, advice);
        assert_lacks(&run.results[index].text, "plum");
    }
}
