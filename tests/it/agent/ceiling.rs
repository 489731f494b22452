//! What a run's flags promise: the session's access ceiling, and the checks of `--done-when`.

use crate::support::*;

#[test]
fn a_session_keeps_its_ceiling_until_a_flag_names_another() {
    let world = World::new();
    world.prompt("look").args(["--access", "read-only"]).run();
    for flags in [&["-c"][..], &["-c", "--fork"], &["-c"], &["-c", "--no-session"]] {
        let run = world.prompt("go").args(flags).script([create("made", "x"), bash("touch made")]).run();
        assert_has(&run.stderr, "keeps its read-only access");
        assert!(!world.exists("made"), "{flags:?}");
    }
    world.prompt("go").args(["-c", "--access", "full"]).script([bash("touch one")]).run();
    world.prompt("go").args(["-c"]).script([bash("touch two")]).run();
    assert!(world.exists("one") && world.exists("two"));
}

#[test]
fn a_ceiling_holds_after_the_resume_command_and_in_a_new_session_begun_from_there() {
    let world = World::new();
    let first = world.prompt("look").args(["--access", "read-only", "--output-format", "json"]).run().json();
    let lines = format!("/resume {}\ngo\n/new\ngo\n", first["session_id"].as_str().unwrap());
    let script = [bash("touch one"), say("Tried"), bash("touch two"), say("Tried")];
    assert_eq!(world.repl().stdin(lines).script(script).run().requests.len(), 4);
    assert!(!world.exists("one") && !world.exists("two"));
}

#[test]
fn plan_mode_lasts_one_run() {
    let world = World::new();
    world.prompt("think").args(["--plan"]).run();
    world.prompt("go").args(["-c"]).script([bash("touch made")]).run();
    assert!(world.exists("made"));
}

#[test]
fn every_check_must_pass() {
    let world = World::new();
    world.config("enable_subagent = false");
    world.prompt("go").args(["--done-when", "false", "--done-when", "true"]).exits(4);
    world.prompt("/todos").args(["--done-when", "true", "--done-when", "false"]).exits(4);
    let script = [say("Done"), bash("touch one"), say("Done"), bash("touch two"), say("Done")];
    let run = world
        .prompt("go")
        .args(["--done-when", "test -e one", "--done-when", "test -e two"])
        .script(script)
        .run();
    assert_eq!(run.requests.len(), 5);
}

#[test]
fn a_check_that_plan_mode_would_skip_is_refused() {
    let world = World::new();
    for planning in [&["--plan"][..], &["--agent", "plan"]] {
        let run = world.prompt("go").args(planning).args(["--done-when", "false"]).exits(2);
        assert_has(&run.stderr, "plan mode");
    }
    let run = world.prompt("/plan think").args(["--done-when", "false"]).exits(1);
    assert!(run.requests.is_empty());
}
