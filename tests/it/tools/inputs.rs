//! Calls written as models trained on other agents write them.

use crate::support::*;

/// The results of `calls`, each of which must succeed.
#[track_caller]
fn honoured(world: &World, calls: impl IntoIterator<Item = Reply>) -> Vec<String> {
    let run = world.run(calls);
    assert!(run.results.iter().all(|result| !result.is_error), "{:#?}", run.results);
    run.results.into_iter().map(|result| result.text).collect()
}

#[test]
fn claude_codes_tools_and_fields_are_understood() {
    let world = World::new();
    let results = honoured(
        &world,
        [
            call("Write", json!({"file_path": "a.py", "content": "one\nDef two\nthree\nthree\n"})),
            call("Read", json!({"file_path": "a.py", "offset": 2, "limit": 1})),
            call(
                "Edit",
                json!({"file_path": "a.py", "old_string": "three", "new_string": "3", "replace_all": true}),
            ),
            call(
                "MultiEdit",
                json!({"file_path": "a.py", "edits": [{"old_string": "one\n", "new_string": ""}]}),
            ),
            call(
                "Grep",
                json!({"pattern": "def", "-i": true, "-A": 1, "-n": true, "output_mode": "content"}),
            ),
            call(
                "Grep",
                json!({"pattern": "3", "type": "py", "output_mode": "files_with_matches", "head_limit": 5}),
            ),
            call("Bash", json!({"command": "echo ran", "timeout": 60000, "description": "Print"})),
            call("TodoWrite", json!({"todos": [{"content": "a", "status": "Completed", "activeForm": "b"}]})),
            call("Bash", json!({"command": "cat", "run_in_background": true})),
        ],
    );
    assert_eq!(world.read("a.py"), "Def two\n3\n3\n");
    assert_eq!(results[1], "2\tDef two");
    assert_eq!(results[4..7], ["a.py:1:Def two\na.py-2-3", "a.py", "ran"]);
    assert_has(&results[8], "Started session");
}

#[test]
fn codexs_tools_and_fields_are_understood() {
    let world = World::new();
    world.write("notes.txt", "the user's\n");
    world.write("scratch/notes.txt", "junk\n");
    let results = honoured(
        &world,
        [
            call("shell", json!({"command": ["bash", "-lc", "rm notes.txt"], "workdir": "scratch"})),
            call("shell", json!({"command": ["printf", "%s|", "a b", "it's $HOME; *"]})),
            call("exec_command", json!({"cmd": "echo ran", "yield_time_ms": 1000, "tty": false})),
            call("update_plan", json!({"explanation": "", "plan": [{"step": "a", "status": "completed"}]})),
        ],
    );
    assert!(world.exists("notes.txt") && !world.exists("scratch/notes.txt"));
    assert_eq!(results[1..3], ["a b|it's $HOME; *|", "ran"]);
}

#[test]
fn numbers_lists_and_files_are_taken_as_the_type_that_was_meant() {
    let world = World::new();
    world.write("f", "one\ntwo\nthree\n");
    let results = honoured(
        &world,
        [
            view("f").with("view_range", "[2, 2]"),
            view("f").with("view_range", json!(["3", 3.0])),
            call("grep", json!({"pattern": "ONE", "ignoreCase": "True", "max_results": "1"})),
            create("a.json", "").with("file_text", json!({"b": [1], "a": null})),
            call("todo_write", json!({"todos": r#"[{"content": "a", "status": "completed"}]"#})),
        ],
    );
    assert_eq!(results[..3], ["2\ttwo", "3\tthree", "f:1:one"]);
    assert_eq!(world.read("a.json"), "{\n  \"b\": [\n    1\n  ],\n  \"a\": null\n}\n");
}

#[test]
fn a_timeout_is_in_seconds_where_milliseconds_would_be_absurd() {
    let world = World::new();
    let run =
        world.run([bash("sleep 0.1; echo ran").with("timeout", 60), bash("sleep 600").with("timeout", "1")]);
    assert_eq!(run.results[0].text, "ran");
    assert_has(&run.results[1].text, "timed out after 1.0s");
}

#[test]
fn what_could_mean_two_things_or_would_be_passed_over_is_refused() {
    let world = World::new();
    world.write("a/keep", "");
    let touch = || bash("touch made");
    let cases = [
        (touch().with("cwd", ".").with("workdir", "a"), "disagree"),
        (touch().with("server", "prod"), "use `host`"),
        (touch().with("sandbox_permissions", "require_escalated"), "no field `sandbox_permissions`"),
        (touch().with("command", json!(["touch made", "ls"])), "one string"),
        (touch().with("action", "read").with("session_id", "s"), "takes no `command`"),
        (touch().with("action", "write").with("session_id", "s").with("cwd", "a"), "its own directory"),
        (
            call("job", json!({"action": "start", "command": "touch made", "timeout_ms": 5000})),
            "`timeout_ms`",
        ),
        (call("job", json!({"action": "wait", "job_id": "j", "command": "touch made"})), "only `start`"),
        (create("made", "").with("file_text", json!(["a", "b"])), "file_text"),
        (call("grep", json!({"pattern": "a", "output_mode": "count"})), "grep -c"),
        (call("grep", json!({"pattern": "a", "-c": true})), "no field `-c`"),
        (view("a/keep").with("offset", -5), "use tail"),
    ];
    let run = world.run([together(cases.iter().map(|(call, _)| call.clone()))]);
    assert_eq!(run.results.len(), cases.len());
    for (result, (_, reason)) in run.results.iter().zip(cases) {
        assert!(result.is_error, "{}", result.text);
        assert_has(&result.text, reason);
    }
    assert!(!world.exists("made") && !world.exists("a/made"));
}

#[test]
fn another_name_gives_no_tool_that_the_agent_lacks() {
    let world = World::new();
    let calls = [
        call("Bash", json!({"command": "touch made"})),
        call("Write", json!({"path": "made", "content": ""})),
    ];
    let run = world.prompt("go").args(["--tools", "grep"]).script([together(calls)]).run();
    assert_has(&run.results[0].text, "you have no tool `Bash`");
    assert_has(&run.results[1].text, "you have no tool `Write`");
}
