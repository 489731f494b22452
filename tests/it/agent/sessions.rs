use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{saved_session, session_file};
use crate::support::*;

#[test]
fn a_session_resumes_on_any_provider_and_hears_that_its_shells_are_gone() {
    let world = World::new();
    let id = saved_session(&world, "go", [bash("echo kept$((1+1))").thinking("Hm.")]);
    for protocol in [Protocol::Responses, Protocol::Chat] {
        let run = world.prompt("again").protocol(protocol).args(["--resume", &id[..8]]).run();
        assert_has(&run.requests[0].results[0].text, "kept2");
        assert_has(&run.requests[0].latest, "shell sessions and background tasks are gone");
    }
    assert_eq!(world.myco(["-c", "-p", "once more"]).run().requests[0].protocol, Protocol::Chat);
}

#[test]
fn continue_takes_the_newest_session_of_this_directory() {
    let world = World::new();
    world.write("other/file", "");
    saved_session(&world, "OLDER", []);
    saved_session(&world, "NEWER", []);
    assert_has(&world.prompt("x").dir("other").args(["-c"]).exits(1).stderr, "no session was saved in");
    world.prompt("ELSEWHERE").dir("other").run();
    assert_has(&world.prompt("x").args(["-c"]).run().requests[0].opening, "NEWER");
}

#[test]
fn a_fork_and_an_unsaved_run_leave_the_original_as_it_was() {
    let world = World::new();
    let log = session_file(&world, &saved_session(&world, "ORIGINAL", []), "jsonl");
    let (before, files) = (world.read(&log), world.files("~/.myco/session"));
    assert_has(&world.prompt("x").args(["-c", "--no-session"]).run().requests[0].opening, "ORIGINAL");
    assert_eq!(world.files("~/.myco/session"), files);
    assert_has(&world.prompt("x").args(["-c", "--fork"]).run().requests[0].opening, "ORIGINAL");
    assert_eq!(world.read(&log), before);
    assert_eq!(world.myco(["sessions"]).run().stdout.matches("ORIGINAL").count(), 2);
}

#[test]
fn a_second_process_cannot_write_to_an_open_session() {
    let (world, gate) = (World::new(), Gate::default());
    let id = saved_session(&world, "go", []);
    let first = world.prompt("first").args(["-c"]).script([say("late").held(&gate)]).spawn();
    world.model.wait_for_request(1);
    assert_has(&world.prompt("second").args(["-c"]).exits(1).stderr, "--fork");
    assert_has(&world.myco(["sessions", "delete", &id]).exits(1).stderr, "open in another myco");
    first.kill();
    gate.open();
    assert_has(&world.prompt("third").args(["-c"]).run().requests[0].latest, "first");
}

#[test]
fn a_log_cut_at_any_line_or_inside_one_resumes() {
    let world = World::new();
    let id = saved_session(
        &world,
        "go",
        [together([bash("echo a"), bash("echo b")]).thinking("Hm."), say("Done.")],
    );
    let path = session_file(&world, &id, "jsonl");
    let whole = fs::read(&path).unwrap();
    for end in memchr::memchr_iter(b'\n', &whole).flat_map(|end| [end - 9, end, end + 1]) {
        fs::write(&path, &whole[..end]).unwrap();
        world.prompt("SECOND").args(["-r", &id]).run();
        let run = world.prompt("third").args(["-r", &id]).run();
        assert_has(&run.requests[0].user_text(), "SECOND");
        assert_lacks(&run.stderr, "Damaged");
    }
}

#[test]
fn a_full_disk_is_told_once_a_turn_and_loses_nothing_that_was_saved() {
    let world = World::new();
    let id = saved_session(&world, "SAVED", []);
    let blocks = fs::metadata(session_file(&world, &id, "jsonl")).unwrap().len() / 512 + 1;
    world.model.script([bash("seq 3000"), bash("echo works$((1+1))"), say("Went on.")]);
    let myco = myco_binary();
    let output = world.sh(&format!("ulimit -f {blocks}; '{}' -c -p more </dev/null 2>&1", myco.display()));
    assert_eq!(output.matches("not being saved").count(), 1, "{output}");
    assert_has(&world.model.main_requests().last().unwrap().results[1].text, "works2");
    assert_has(&world.prompt("again").args(["-c"]).run().requests[0].opening, "SAVED");
}

#[test]
fn a_damaged_or_newer_session_is_reported_and_left_alone() {
    let world = World::new();
    let [damaged, newer, _] = ["DAMAGED", "NEWER", "WHOLE"].map(|prompt| saved_session(&world, prompt, []));
    world.write(session_file(&world, &damaged, "json"), "{\"vers");
    let path = session_file(&world, &newer, "json");
    world.write(&path, world.read(&path).replace("\"version\": 2", "\"version\": 99"));
    let listing = world.myco(["sessions", "list"]).run().stdout;
    for wanted in ["WHOLE", "is damaged", "newer myco"] {
        assert_has(&listing, wanted);
    }
    world.prompt("x").args(["-r", &damaged]).exits(1);
    assert_eq!(world.read(session_file(&world, &damaged, "json")), "{\"vers");
}

#[test]
fn a_damaged_or_missing_log_is_never_passed_over_in_silence() {
    let world = World::new();
    let log = session_file(&world, &saved_session(&world, "FIRST", []), "jsonl");
    world.write(&log, world.read(&log) + "{torn\n");
    assert_has(&world.prompt("x").args(["-c", "--no-session"]).run().stderr, "Damaged lines");
    std::fs::remove_file(&log).unwrap();
    assert_has(&world.prompt("x").args(["-c"]).exits(1).stderr, "is missing");
}

#[test]
fn a_script_is_given_an_id_only_if_it_can_resume_it() {
    let world = World::new();
    let id = |prompt, flag| {
        world.prompt(prompt).args(["--output-format", "json", flag]).run().json()["session_id"].clone()
    };
    assert!(id("/cost", "--offline").is_null() && id("go", "--no-session").is_null());
    assert!(id("go", "--offline").is_string());
}

#[test]
fn a_session_is_titled_exported_and_deleted() {
    let world = World::new();
    let meta = |input| call("session_meta", input);
    let id = saved_session(
        &world,
        "THE-REQUEST",
        [
            meta(json!({"action": "set_title", "title": "A | title"})),
            meta(json!({"action": "add_link", "url": "https://example.com/pr/1"})),
            meta(json!({"action": "set_scratchpad", "scratchpad": "MY-NOTES"})),
            bash("echo '```'"),
            say("THE-ANSWER"),
        ],
    );
    let export = world.myco(["sessions", "export", &id[..6]]).run().stdout;
    for wanted in
        ["# A | title", "<https://example.com/pr/1>", "MY-NOTES", "THE-REQUEST", "````\n```", "THE-ANSWER"]
    {
        assert_has(&export, wanted);
    }
    let is_private =
        |file: &std::path::PathBuf| fs::metadata(file).unwrap().permissions().mode() & 0o077 == 0;
    assert!(world.files("~/.myco/session").iter().all(is_private));
    world.myco(["sessions", "delete", &id]).run();
    assert!(world.files("~/.myco/session").is_empty());
}

#[test]
fn a_session_of_format_1_opens_whole() {
    let world = World::new();
    let id = "5e551011-0000-4000-8000-000000000001";
    world.write(session_file(&world, id, "json"), include_str!("../../../fixtures/v1/session/session.json"));
    world
        .write(session_file(&world, id, "jsonl"), include_str!("../../../fixtures/v1/session/session.jsonl"));
    let run =
        world.repl().args(["-r", id]).stdin("/session\n/tasks\n/todos\n/cost\ngo on\n/export out.md\n").run();
    assert_lacks(&run.stderr, "Damaged");
    for wanted in [
        "Mend the parser",
        "https://example.com/pull/7",
        "(scout) completed",
        "Run the tests",
        "claude-haiku-4-5",
    ] {
        assert_has(&run.stdout, wanted);
    }
    assert_has(&run.requests[0].opening, "The parser is in parse.sh");
    assert_has(&run.requests[0].user_text(), "Now test it");
    assert_has(&run.requests[0].raw, "An image was removed");
    assert_has(&run.requests[0].raw, "bytes left out");
    assert_has(&run.requests[0].raw, "It passes.");
    assert_has(&world.read("out.md"), "echo parsed");
}

#[test]
fn a_resume_keeps_model_and_effort_and_never_changes_vendor_unasked() {
    let world = World::new();
    world.prompt("private").args(["--effort", "low"]).run();
    assert_has(&world.myco(["-c", "-p", "/effort"]).run().stdout, "Effort: low");
    world.remove_env("ANTHROPIC_API_KEY");
    let refused = world.myco(["-c", "-p", "more"]).exits(1);
    assert_has(&refused.stderr, "this session used claude-sonnet-5");
    assert!(refused.requests.is_empty());
}

#[test]
fn continuing_names_a_damaged_session_that_it_passes_over() {
    let world = World::new();
    world.prompt("older").run();
    world.write("~/.myco/session/ab/abcdef.json", "");
    assert_has(&world.prompt("more").args(["-c"]).run().stderr, "abcdef.json is damaged");
}
