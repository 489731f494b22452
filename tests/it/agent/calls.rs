//! The one path of a call: its fields, its plan, its place in the order, and how it is shown.

use crate::support::*;

#[test]
fn a_field_that_the_tool_lacks_never_sends_a_call_to_the_wrong_place() {
    let world = World::new();
    world.remote("one");
    world.write("notes.txt", "the user's\n");
    let run = world.run([
        bash("rm notes.txt").with("hostname", "one"),
        bash("rm notes.txt").with("in_folder", "scratch"),
        call("save_project_guideline", json!({"content": "Use tabs.", "host": "one"})),
    ]);
    assert!(run.results.iter().all(|result| result.is_error), "{:?}", run.results);
    assert_has(&run.results[0].text, "use `host`");
    assert_has(&run.results[1].text, "no field `in_folder`");
    assert_lacks(&run.stderr, "✓");
    assert!(world.exists("notes.txt") && !world.exists("AGENTS.md"));
}

#[test]
fn every_tool_refuses_a_field_that_it_lacks() {
    let world = World::new();
    let tools = world.run([say("Hello")]).requests[0].tools.clone();
    assert!(tools.len() > 20, "{tools:?}");
    let calls = tools.keys().map(|name| call(name, json!({"made_up": 1})));
    let run = world.run([together(calls)]);
    assert_eq!(run.results.len(), tools.len());
    for result in &run.results {
        assert_has(&result.text, "no field `made_up`");
    }
}

#[test]
fn the_items_of_a_list_are_checked_too_and_harmless_extras_pass() {
    let world = World::new();
    let todos = |extra: &str| {
        call("todo_write", json!({"todos": [{"content": "a", "status": "completed", extra: "b"}]}))
    };
    let remarked = bash("echo ran").with("description", "Print a word").with("made_up", Value::Null);
    let run = world.run([todos("blocked_by"), todos("activeForm"), remarked]);
    assert_has(&run.results[0].text, "no field `blocked_by`");
    assert!(!run.results[1].is_error);
    assert_has(&run.results[2].text, "ran");
}

#[test]
fn a_call_is_shown_with_its_hosts_and_its_input() {
    let world = World::new();
    world.remote("web1");
    world.remote("web2");
    let on_both = bash("sh").with("host", json!(["web1", "web2"])).with("stdin", "touch made\n");
    let run = world.run([on_both]);
    assert_has(&run.stderr, "web1,web2 $ sh");
    assert_has(&run.stderr, "touch made");
    assert_lacks(&run.stderr, "local");
}

#[test]
fn a_glob_finds_an_alias_that_was_added_during_the_session() {
    let world = World::new();
    world.remote("web1");
    let gate = Gate::default();
    let script = [bash("true").on("web1"), bash("echo at-$MACHINE").on("web*").held(&gate)];
    let running = world.prompt("go").script(script).spawn();
    world.model.wait_for_request(1);
    world.remote("web2");
    gate.open();
    assert_has(&running.exits(0).results[1].text, "at-web2");
}

#[test]
fn a_read_waits_for_an_earlier_subagent_that_may_write() {
    let world = World::new();
    world.write("f", "OLD\n");
    world.model.route("CHILD", [bash("echo NEW > f"), say("Changed")]);
    let run = world.run([together([call("subagent", json!({"prompt": "CHILD"})), view("f")])]);
    assert_has(&run.results[1].text, "NEW");
}

#[test]
fn a_failed_verification_has_no_tick() {
    let world = World::new();
    world.model.route("CHECK-IT", [say("VERDICT: FAIL\nTwo tests fail.")]);
    let run = world.run([call("subagent", json!({"agent": "verifier", "prompt": "CHECK-IT"}))]);
    assert_has(&run.stderr, "✗ verifier");
}

#[test]
fn a_no_stops_the_later_calls_of_that_reply() {
    let world = World::new();
    let script = [together([bash("touch first"), bash("touch second")]), say("Stopped")];
    let mut terminal = world.repl().args(["--access", "ask"]).script(script).terminal();
    terminal.enter("go").expect("[y] yes");
    terminal.enter("n").expect("Stopped");
    let results = &world.model.main_requests()[1].results;
    assert_has(&results[0].text, "declined");
    assert_has(&results[1].text, "Not run");
    assert!(!world.exists("first") && !world.exists("second"));
}

#[test]
fn each_entry_of_the_log_has_its_time_and_a_fork_keeps_it() {
    let world = World::new();
    let id = super::saved_session(&world, "go", [bash("true"), say("Done")]);
    let times = |id: &str| -> Vec<jiff::Timestamp> {
        let log = world.read(super::session_file(&world, id, "jsonl"));
        let time_of = |line| serde_json::from_str::<Value>(line).unwrap()["time"].as_str().unwrap().parse();
        log.lines().map(|line| time_of(line).unwrap()).collect()
    };
    let fork = world.prompt("more").args(["-c", "--fork", "--output-format", "json"]).run().json();
    assert!(times(fork["session_id"].as_str().unwrap()).starts_with(&times(&id)));
}
