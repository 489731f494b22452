//! What users have stored keeps opening. The other samples of `fixtures/` are loaded beside their features' tests.

use crate::support::*;

const ID: &str = "5e552022-0000-4000-8000-000000000001";

fn world_with_session() -> World {
    let world = World::new();
    for extension in ["json", "jsonl"] {
        let sample = world.read(fixture(&format!("v2/session/session.{extension}")));
        let sample = sample.replace("/project", world.project.to_str().unwrap());
        world.write(format!("~/.myco/session/5e/{ID}.{extension}"), sample);
    }
    world
}

fn resume(world: &World, lines: &str) -> Run {
    world.repl().args(["-r", ID]).stdin(lines).run()
}

#[test]
fn a_session_of_format_2_opens_with_its_ceiling_effort_tasks_and_notes() {
    let world = world_with_session();
    let run = resume(&world, "/effort\n/cost\ngo on\n");
    assert_lacks(&run.stderr, "Damaged");
    for wanted in ["Effort: low", "claude-haiku-4-5"] {
        assert_has(&run.stdout, wanted);
    }
    for wanted in ["Mend the parser", "Quote words.", "refused by the deny rule", "Now test it"] {
        assert_has(&run.requests[0].raw, wanted);
    }
    let script = [create("~/outside", "x"), call("background_output", json!({"task_id": "bg_61d9af85"}))];
    let run = world.prompt("go").args(["-r", ID]).script(script).run();
    assert!(run.results[0].is_error && !world.exists("~/outside"));
    assert_has(&run.results[1].text, "It is in parse.sh.");
}

#[test]
fn a_session_of_format_2_gives_its_audit() {
    let calls = world_with_session().myco(["sessions", "audit", ID]).run().events();
    assert_eq!([&calls[0]["exit_code"], &calls[1]["decision"]], [&json!(3), &json!("refused")]);
    assert!(calls[0]["time"].as_str().unwrap().starts_with("2026-12-30T"));
}

#[test]
fn the_note_of_the_last_used_session_beats_a_newer_one() {
    let world = world_with_session();
    world.prompt("newer").run();
    world.write(&world.files("~/.myco/last-session")[0], world.read(fixture("v2/session/last-used")));
    assert_has(&world.prompt("go on").args(["-c"]).run().requests[0].opening, "Mend the parser");
}

#[test]
fn a_confined_job_and_a_scripted_one_are_reported() {
    let world = World::new();
    let far_state = world.bare_remote("bare").path(".myco");
    world.config("[hosts.bare]\nupload = false\naccess = \"full\"");
    world.sh(&format!(
        "cd '{}'; cp -R jobs ~/.myco/; mkdir -p '{far}'; cp -R scripted-jobs '{far}'",
        fixture("v2").display(),
        far = far_state.display()
    ));
    let status = |id| call("job", json!({"action": "status", "job_id": id}));
    let run = world.run([status("fit"), status("sweep").on("bare")]);
    for (result, wanted) in
        run.results.iter().zip([["exit code 4", "loss 0.5"], ["exit code 5", "loss 0.75"]])
    {
        assert!(wanted.iter().all(|part| result.text.contains(part)), "{}", result.text);
    }
    assert_eq!(run.results.len(), 2);
}

#[test]
fn a_list_of_visited_hosts_with_awaited_jobs_is_read() {
    let world = world_with_session();
    world.remote("far").on_login("echo far was asked >&2; exit 255");
    world.write(format!("~/.myco/visits/{ID}.json"), world.read(fixture("v2/visits.json")));
    assert_has(&resume(&world, "/diff\n").stdout, "far was asked");
}

#[test]
fn a_gap_in_the_journal_is_told_with_its_reason() {
    let world = world_with_session();
    world.write(format!("~/.myco/journal/{ID}/gap-1-850ba18e"), world.read(fixture("v2/gap-1-850ba18e")));
    assert_has(&resume(&world, "/undo\n").stdout, "not recorded: No space left on device");
}
