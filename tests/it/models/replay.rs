//! `replay/PATH`.

use crate::support::*;

/// The log of a session that adds a line to `marks`.
fn recorded(world: &World) -> String {
    world.run([bash("echo ran >> marks").thinking("hm"), say("Marked.")]);
    let files = world.files("~/.myco/session");
    world.read(
        files.iter().find(|file| file.extension().is_some_and(|extension| extension == "jsonl")).unwrap(),
    )
}

#[test]
fn a_saved_session_plays_against_the_real_tools_however_it_was_saved_again() {
    let world = World::new();
    let log = recorded(&world);
    let copies =
        [format!("\u{feff}{}", log.replace('\n', "\r\n\r\n")), format!("{log}{{\"type\":\"mess"), log];
    for copy in copies {
        world.write("my talk.jsonl", copy);
        let run = world.prompt("anything").model("replay/my talk.jsonl").run();
        assert_eq!((run.stdout.trim(), run.requests.len()), ("Marked.", 0));
    }
    assert_eq!(world.read("marks"), "ran\n".repeat(4));
}

#[test]
fn a_file_that_cannot_be_played_whole_is_not_begun() {
    let world = World::new();
    let log = recorded(&world);
    world.write("damaged.jsonl", format!("{log}oops\n"));
    world.write("empty.jsonl", "");
    let line = format!("line {} of", log.lines().count() + 1);
    for (file, wanted) in
        [("damaged.jsonl", line.as_str()), ("empty.jsonl", "no reply"), ("gone", "does not exist")]
    {
        assert_has(&world.prompt("go").model(&format!("replay/{file}")).exits(1).stderr, wanted);
    }
    assert_eq!(world.read("marks"), "ran\n");
}

#[test]
fn a_replay_that_runs_out_is_a_failure() {
    let world = World::new();
    let log = recorded(&world);
    world.write(
        "short.jsonl",
        log.split_inclusive('\n').filter(|line| !line.contains("Marked.")).collect::<String>(),
    );
    assert_has(&world.prompt("go").model("replay/short.jsonl").exits(1).stderr, "no more replies");
}

#[test]
fn neither_a_config_nor_a_model_can_start_a_replay() {
    let world = World::new();
    world.write("talk.jsonl", recorded(&world));
    let run = world.run([call("subagent", json!({"prompt": "go", "model": "replay/talk.jsonl"}))]);
    assert!(run.results[0].is_error);
    world.write(".myco/config.toml", "model = \"replay/talk.jsonl\"");
    assert_has(&world.myco(["-p", "go", "--trust-project"]).exits(1).stderr, "myco --model replay/");
    assert_eq!(world.read("marks"), "ran\n");
}
