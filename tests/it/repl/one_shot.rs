//! `-p`: its formats, its input and its exit statuses.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::*;

const JSON: [&str; 2] = ["--output-format", "json"];
const STREAM: [&str; 2] = ["--output-format", "stream-json"];

#[test]
fn stdout_holds_the_answer_alone() {
    let world = World::new();
    let work = together([say("Let me look."), bash("echo seen")]);
    let run = world.run([work, say("Void").cut(), say("It is **so**.\x1b[2J")]);
    assert_eq!(run.stdout, "It is **so**.\n");
    assert_has(&run.stderr, "Let me look.\n✓ local $ echo seen");
    assert_lacks(&run.stderr, "\x1b");
    assert_lacks(&run.stderr, "Void");
}

#[test]
fn json_is_one_object_with_the_totals() {
    let world = World::new();
    let tokens = || Tokens { input: 100, cached: 900, output: 7 };
    let run = world
        .prompt("go")
        .args(JSON)
        .script([bash("true").tokens(tokens()), say("Fine").tokens(tokens())])
        .run();
    let mut result = run.json();
    assert!(result["duration_ms"].take().is_u64() && result["total_cost_usd"].take().as_f64() > Some(0.0));
    let id = result["session_id"].take().as_str().unwrap().to_owned();
    assert!(world.exists(format!("~/.myco/session/{}/{id}.json", &id[..2])));
    let usage = json!({"input_tokens": 200, "output_tokens": 14, "cache_read_input_tokens": 1800, "cache_creation_input_tokens": 0});
    let rest = json!({"type": "result", "subtype": "success", "is_error": false, "result": "Fine", "session_id": null,
        "num_turns": 2, "duration_ms": null, "total_cost_usd": null, "usage": usage,
        "permission_denials": [], "verdict": null, "open_todos": [], "failed_tasks": []});
    assert_eq!(result, rest);
}

#[test]
fn an_unknown_price_is_null() {
    let result = World::new().prompt("go").protocol(Protocol::Chat).args(JSON).run().json();
    assert_eq!(result.get("total_cost_usd"), Some(&Value::Null));
}

#[test]
fn every_failure_has_its_status_and_its_subtype() {
    let refusal = || http_error(401, "authentication_error", "no such key");
    let cases: [(&[&str], Reply, i32, &str, &str); 5] = [
        (&[], refusal(), 1, "error_during_execution", "no such key"),
        (&["--resume", "0000"], refusal(), 1, "error_during_execution", "0000"),
        (&["--max-turns", "1"], bash("true"), 3, "error_max_turns", "--max-turns"),
        (&["--max-budget-usd", "0.000001"], bash("true"), 3, "error_max_budget_usd", "--max-budget-usd"),
        (&["--done-when", "false"], say("Done"), 4, "error_done_when", "--done-when"),
    ];
    for (args, reply, status, subtype, reason) in cases {
        let run = World::new().prompt("go").args(JSON).args(args).script([reply]).exits(status);
        let result = run.json();
        assert_eq!((&result["subtype"], &result["is_error"]), (&json!(subtype), &json!(true)));
        assert_has(result["result"].as_str().unwrap(), reason);
        assert_has(&run.stderr, reason);
    }
}

#[test]
fn stream_json_tells_each_step_and_ends_with_the_result() {
    let world = World::new();
    let script = [bash("echo seen").thinking("Hm"), say("Void").cut(), say("Fine\u{9b}")];
    let run = world.prompt("go").args(STREAM).script(script).run();
    let events = run.events();
    let mut types: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    types.dedup();
    assert_eq!(
        types,
        ["thinking", "tool_call", "tool_result", "text", "discard", "notice", "text", "result"]
    );
    let first = |kind: &str| events.iter().find(|event| event["type"] == kind).unwrap();
    let id = &first("tool_result")["id"];
    let call = json!({"type": "tool_call", "agent": "main", "id": id, "name": "bash", "input": {"command": "echo seen"}});
    assert_eq!(first("tool_call"), &call);
    assert_has(first("tool_result")["output"].as_str().unwrap(), "seen");
    assert_eq!(first("result")["result"], "Fine\u{9b}");
    assert_lacks(&run.stdout, "\u{9b}");
}

#[test]
fn piped_input_is_context_or_the_whole_request() {
    let world = World::new();
    let beside = world.prompt("explain").stdin("\u{feff}line one\r\nline two\r\n").run();
    assert_has(&beside.requests[0].latest, "explain");
    assert_has(&beside.requests[0].latest, "line one\nline two");
    let utf16 = world.prompt("explain").stdin(*b"\xff\xfew\0i\0d\0e\0").run();
    assert_has(&utf16.requests[0].latest, "wide");
    let alone = world.repl().args(["-p"]).stdin("!touch made").run();
    assert_has(&alone.requests[0].latest, "!touch made");
    assert!(!world.exists("made"));
}

#[test]
fn input_that_cannot_be_used_is_refused_before_any_request() {
    let world = World::new();
    assert_has(&world.repl().args(["-p"]).stdin(" \n").exits(2).stderr, "no prompt");
    assert_has(&world.prompt("go").stdin(vec![b'x'; 11 << 20]).exits(1).stderr, "over 10 MiB");
    assert!(world.model.requests().is_empty());
}

#[test]
fn a_silent_stdin_is_given_up_unless_it_was_asked_for() {
    let world = World::new();
    let mut patient = world.prompt("wait").args(["--stdin"]).open_stdin().spawn();
    assert_has(&world.prompt("go").open_stdin().run().stderr, "--stdin");
    patient.send("late input");
    patient.close_stdin();
    assert_has(&patient.exits(0).last_request().latest, "late input");
}

#[test]
fn a_pipeline_is_waited_for_however_late_also_behind_a_wrapper() {
    let world = World::new();
    let myco = format!("'{}' -m {} -p explain", myco_binary().display(), Protocol::Anthropic.model());
    let slow = |log| format!("(until grep -qs 'Waiting\\|goes on' {log}; do sleep 0.05; done; echo LATE)");
    world.sh(&format!(
        "{} | {myco} 2>direct & {} | timeout 100 sh -c \"{myco} 2>wrapped; true\"; wait",
        slow("direct"),
        slow("wrapped")
    ));
    let requests = world.model.main_requests();
    assert_eq!(requests.iter().filter(|request| request.latest.contains("LATE")).count(), 2);
    assert_has(&world.read("direct"), "Waiting for the input on stdin");
}

#[test]
fn input_that_turns_up_on_a_stdin_that_was_given_up_fails_the_run() {
    let (world, gate) = (World::new(), Gate::default());
    let mut running = world.prompt("go").args(JSON).script([say("Blind").held(&gate)]).open_stdin().spawn();
    world.model.wait_for_request(0);
    running.send("late input");
    gate.open();
    let result = running.exits(1).json();
    assert_eq!(result["is_error"], true);
    assert_has(result["result"].as_str().unwrap(), "--stdin");
}

#[test]
fn a_signal_stops_the_command_and_still_gives_a_result() {
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129)] {
        let world = World::new();
        let running = world.prompt("go").args(JSON).script([held_command()]).spawn();
        let command = wait_for_pid(world.path("pid"));
        running.signal(signal);
        assert_eq!(running.exits(status).json()["is_error"], true);
        wait_for_death(command);
    }
}

#[test]
fn a_reader_that_leaves_ends_the_run_quietly() {
    let (world, gate) = (World::new(), Gate::default());
    let launch = world.prompt("go").args(STREAM).script([bash("true"), say("More").stalled().held(&gate)]);
    let mut child = launch.command().stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    gate.open();
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), ended.stderr.as_slice()), (Some(141), &b""[..]));
    assert_eq!(world.prompt("again").args(["-c"]).script([]).run().last_request().results.len(), 1);
}

#[test]
fn a_slash_command_answers_on_stdout() {
    let run = World::new().prompt("/hosts").run();
    assert_has(&run.stdout, "local");
    assert!(run.requests.is_empty());
}
