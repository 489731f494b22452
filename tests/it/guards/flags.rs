//! Claude Code's flags for rules and permission modes.

use super::Outcome::*;
use super::*;

#[test]
fn rules_may_be_split_at_commas_spaces_and_arguments_and_a_prompt_may_follow() {
    let world = world_with_programs();
    let flags =
        ["--permission-mode", "default", "--allowedTools", "Bash(ok a, b),Read", "Bash(other *) Grep"];
    let launch = || {
        world.repl().args(flags).args(["--disallowed-tools", "Bash(other push *)", "Read the notes", "-p"])
    };
    assert_outcomes(launch(), &[(Runs, &["ok a, b", "other"]), (Asks, &["ok"]), (Denied, &["other push"])]);
    assert_has(&launch().run().requests[0].user_text(), "Read the notes");
}

#[test]
fn each_permission_mode_has_its_level() {
    let world = World::new();
    world.config("permissions.deny = ['Bash(no *)']");
    let run = |flags: &[&str]| {
        let script = [create("edited", "x"), create("../outside", "x"), bash("touch ran"), bash("no")];
        assert!(world.prompt("go").args(flags).script(script).run().results[3].is_error);
        ["edited", "../outside", "ran"].map(|file| std::fs::remove_file(world.path(file)).is_ok())
    };
    assert_eq!(run(&["--permission-mode", "dontAsk"]), [false, false, false]);
    assert_eq!(run(&["--permission-mode", "acceptEdits"]), [true, false, false]);
    assert_eq!(run(&["--permission-mode", "plan"]), [false, false, false]);
    assert_eq!(run(&["--dangerously-skip-permissions"]), [true, true, true]);
    world.config("permissions.deny = ['Bash(no *)']\nhosts.local.access = 'read-only'");
    assert_eq!(run(&["--permission-mode", "bypassPermissions"]), [false, false, false]);
}

#[test]
fn settings_come_as_a_file_or_as_json() {
    let world = world_with_programs();
    let settings = json!({"permissions": {"deny": ["Bash(no *)"]}, "env": {"WORD": "set"}}).to_string();
    world.write("ci.json", &settings);
    for value in [&settings, "ci.json"] {
        assert_outcomes(
            world.prompt("go").args(["--settings", value]),
            &[(Runs, &["ok $WORD"]), (Denied, &["no"])],
        );
        assert_eq!(take_log(&world), "ok set\n");
    }
}

#[test]
fn a_restriction_that_cannot_be_applied_is_wrong_usage() {
    let world = World::new();
    for (flags, cause) in [
        (&["--disallowedTools", "Bsah(rm *)"][..], "no tool of that name"),
        (&["--settings", "missing.json"], "there is no file"),
        (&["--settings", "{\"permissions\": "], "--settings cannot be used"),
        (&["--permission-mode", "auto"], "takes one of"),
        (&["--dangerously-skip-permissions", "--access", "read-only"], "cannot go with"),
    ] {
        let run = world.prompt("go").args(flags).exits(2);
        assert_has(&run.stderr, cause);
        assert!(run.requests.is_empty());
    }
}
