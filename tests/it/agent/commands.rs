use super::saved_session;
use crate::support::*;

#[test]
fn every_command_that_help_lists_answers() {
    let world = World::new();
    let help = world.prompt("/help").run().stdout;
    let names: Vec<_> = help.split("| `/").skip(1).map(|row| row.split([' ', '`']).next().unwrap()).collect();
    assert!(names.len() >= 24, "{help}");
    saved_session(&world, "earlier", []);
    // /review needs a change.
    world.sh("git init -q; echo new > file");
    for name in names {
        assert_lacks(
            &world.prompt(&format!("/{name}")).args(["-c", "--fork"]).run().stderr,
            "there is no command",
        );
    }
    assert_has(&world.prompt("/frobnicate").exits(1).stderr, "/help lists them");
    assert_has(&world.prompt("/etc/hosts is odd").run().requests[0].latest, "/etc/hosts is odd");
}

#[test]
fn model_and_effort_switch_in_mid_conversation() {
    let world = World::new();
    let run = world.repl().stdin("one\n/effort low\ntwo\n/model grok-4.5-build\nthree\n").run();
    assert_eq!(run.requests[1].body["output_config"]["effort"], "low");
    assert_eq!((run.requests[2].protocol, run.requests[2].turns), (Protocol::Responses, 2));
    assert_has(&world.prompt("/effort extreme").exits(1).stderr, "minimal, low");
}

#[test]
fn a_shared_command_reaches_the_model_with_the_next_message() {
    let run = World::new().repl().args(["--access", "ask"]).stdin("!echo shared$((1+1))\nlook\n").run();
    assert_has(&run.stdout, "shared2");
    assert_eq!(run.requests.len(), 1);
    assert_has(&run.requests[0].latest, "shared2");
}

#[test]
fn cost_counts_subagents_and_outlasts_a_resume() {
    let world = World::new();
    world.model.route("CHILD", [say("found").tokens(Tokens { input: 250_000, cached: 750_000, output: 0 })]);
    world.run([call("subagent", json!({"agent": "scout", "prompt": "CHILD"}))]);
    let report = world.prompt("/cost").args(["-c"]).run().stdout;
    assert_has(&report, "| claude-haiku-4-5 | 1000000 | 75% | 0 | $0.3250 |");
    assert_has(&report, "| claude-sonnet-5 |");
    assert_has(&world.repl().protocol(Protocol::Chat).stdin("go\n/cost\n").run().stdout, "cost unknown");
}

#[test]
fn context_shows_the_providers_count_against_the_window() {
    let world = World::new();
    world.config("[models.\"claude-sonnet-5\"]\ncontext_window = 100000\n");
    let script = [say("Hi").tokens(Tokens { input: 50_000, ..Tokens::default() })];
    let report = world.repl().script(script).stdin("go\n/context\n").run().stdout;
    assert_has(&report, "| 50.0% |");
    assert_has(&report, "of 100000 tokens");
}

#[test]
fn a_new_session_starts_empty_and_closes_the_old_ones_shells() {
    let world = World::new();
    let start = call(
        "bash",
        json!({"action": "start", "session_id": "s", "command": "echo $$ > pid; exec sleep 600"}),
    );
    let mut myco = world.repl().script([start]).open_stdin().spawn();
    myco.send("OLD-REQUEST");
    let shell = wait_for_pid(world.path("pid"));
    myco.send("/new");
    wait_for_death(shell);
    myco.send("fresh");
    myco.close_stdin();
    assert_lacks(&myco.exits(0).last_request().raw, "OLD-REQUEST");
}

#[test]
fn resume_switches_and_delete_removes() {
    let world = World::new();
    let id = saved_session(&world, "OLD-REQUEST", []);
    let run = world.repl().stdin(format!("/resume {}\nmore\n/session delete\n", &id[..8])).run();
    assert_has(&run.requests[0].opening, "OLD-REQUEST");
    assert!(world.files("~/.myco/session").is_empty());
}

#[test]
fn undo_is_told_to_the_model() {
    let world = World::new();
    let run = world.repl().script([create("made.txt", "x\n")]).stdin("make it\n/undo\nand now?\n").run();
    assert!(!world.exists("made.txt"));
    assert_has(&run.last_request().latest, "/undo");
    assert_has(&run.last_request().latest, "made.txt");
}

#[test]
fn rewind_frees_a_conversation_from_a_turn_that_the_provider_refuses() {
    let world = World::new();
    world.prompt("KEPT").run();
    let script = [bash("echo POISON"), http_error(400, "invalid_request_error", "never again")];
    world.prompt("DROPPED").args(["-c"]).script(script).exits(1);
    assert_has(&world.prompt("/rewind").args(["-c"]).run().stdout, "DROPPED");
    let request = world.prompt("next").args(["-c"]).run().requests.remove(0);
    assert_has(&request.opening, "KEPT");
    assert!(!request.raw.contains("DROPPED") && request.results.is_empty());
    assert_has(&world.prompt("/rewind").run().stdout, "no message");
}

#[test]
fn export_never_overwrites() {
    let world = World::new();
    world.write("notes.md", "mine");
    assert_has(&world.prompt("/export notes.md").exits(1).stderr, "name a new file");
    assert_eq!(world.read("notes.md"), "mine");
}

#[test]
fn what_was_rewound_does_not_return_with_a_compaction() {
    let lines = "keep it\ndrop it. Done when: GONE\n/rewind\n/compact\nnext\n";
    let run = World::new().repl().stdin(lines).run();
    assert_has(&run.last_request().raw, "original request");
    assert_lacks(&run.last_request().raw, "GONE");
}

#[test]
fn an_empty_reply_is_pointed_out() {
    assert_has(&World::new().run([say("")]).stderr, "reply was empty");
}
