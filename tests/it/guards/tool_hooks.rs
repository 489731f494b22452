//! The hooks before and after a call.

use super::Outcome::*;
use super::*;

fn decides(decision: &str) -> String {
    let specific = json!({"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": "my reason"});
    prints(json!({"hookSpecificOutput": specific}))
}

#[test]
fn a_guard_gets_claude_codes_input_for_each_host_and_blocks_by_exit_status_2() {
    let world = World::new();
    let (one, two) = (world.remote("one"), world.remote("two"));
    let guard = format!(
        "tee -a {} | grep -q '\"host\":\"one\"' || exit 0; echo not there >&2; exit 2",
        world.root.join("heard").display()
    );
    claude_settings(&world, "~", hook("PreToolUse", "Bash", &guard));
    let run = world.run([bash("touch made").on("one,two").with("timeout_ms", 9000), view("made").on("two")]);
    assert_has(&run.results[0].text, "not there");
    assert!(!world.exists(one.path("made")) && world.exists(two.path("made")));

    let heard = heard(&world);
    assert_eq!(heard.len(), 2);
    assert_eq!(heard[0]["tool_input"], json!({"command": "touch made", "timeout": 9000}));
    assert_eq!(
        (&heard[0]["hook_event_name"], &heard[0]["tool_name"]),
        (&json!("PreToolUse"), &json!("Bash"))
    );
    assert_eq!(heard[0]["cwd"], json!(world.project));
    assert!(
        heard[0]["tool_use_id"].is_string() && world.exists(heard[0]["transcript_path"].as_str().unwrap())
    );
}

#[test]
fn file_tools_are_shown_as_read_write_and_edit_with_absolute_paths() {
    let world = World::new();
    let far = world.remote("far");
    claude_settings(&world, "~", hook("PostToolUse", "Read|Write|Edit", &listener(&world, "")));
    let patch = "*** Begin Patch\n*** Add File: b\n+x\n*** Add File: c\n+y\n*** End Patch";
    world.run([
        create("a", "old\n"),
        replace("a", "old", "new"),
        view("a"),
        call("apply_patch", json!({"input": patch})),
        create("a", "x").on("far"),
        bash("true"),
    ]);
    let heard = heard(&world);
    let seen: Vec<_> =
        heard.iter().map(|it| json!([it["tool_name"], it["tool_input"]["file_path"], it["host"]])).collect();
    let here = |tool: &str, file: &str| json!([tool, world.path(file), "local"]);
    let there = json!(["Write", far.path("a"), "far"]);
    assert_eq!(
        seen,
        [
            here("Write", "a"),
            here("Edit", "a"),
            here("Read", "a"),
            here("Edit", "b"),
            here("Edit", "c"),
            there
        ]
    );
    assert_eq!(heard[0]["tool_input"]["content"], "old\n");
    assert_eq!(
        (&heard[1]["tool_input"]["old_string"], &heard[1]["tool_response"]["newString"]),
        (&json!("old"), &json!("new"))
    );
}

#[test]
fn a_hooks_decision_counts_but_its_allow_never_beats_a_rule() {
    let world = world_with_programs();
    world.config("[permissions]\ndeny = ['Bash(no *)']\nask = ['Bash(other *)']");
    for (command, access, expected) in [
        (decides("allow"), "ask", Runs),
        (decides("ask"), "full", Asks),
        (decides("deny"), "full", Denied),
        (prints(json!({"decision": "block", "reason": "my reason"})), "full", Denied),
        (format!("{}; exit 2", decides("allow")), "full", Denied),
    ] {
        claude_settings(&world, "~", hook("PreToolUse", "", &command));
        let launch = world.prompt("go").args(["--access", access]);
        assert_outcomes(launch, &[(expected, &["ok"]), (Denied, &["no"])]);
    }
    claude_settings(&world, "~", hook("PreToolUse", "*", &decides("allow")));
    assert_outcomes(world.prompt("go"), &[(Asks, &["other"])]);
    assert_eq!(take_log(&world), "ok \n");
}

#[test]
fn an_input_that_a_hook_changes_is_judged_anew() {
    let world = world_with_programs();
    world.config("permissions.deny = ['Bash(no *)']");
    for (command, log) in [("other instead", "other instead\n"), ("no", "")] {
        let specific = json!({"hookEventName": "PreToolUse", "updatedInput": {"command": command}});
        claude_settings(
            &world,
            "~",
            hook("PreToolUse", "Bash", &prints(json!({"hookSpecificOutput": specific}))),
        );
        let run = world.run([bash("ok")]);
        assert_eq!(take_log(&world), log);
        assert_has(&run.stderr, "A hook changed this call");
    }
}

#[test]
fn a_permission_hook_answers_only_the_questions_that_would_be_put() {
    let world = world_with_programs();
    world.config("permissions.allow = ['Bash(ok *)']");
    let specific = json!({"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}});
    let command = listener(&world, &prints(json!({"hookSpecificOutput": specific})));
    claude_settings(&world, "~", hook("PermissionRequest", "Bash", &command));
    assert_outcomes(under_ask(&world), &[(Runs, &["ok", "other"])]);
    assert_eq!(Vec::from_iter(heard(&world).iter().map(|it| &it["tool_input"]["command"])), ["other"]);
}

#[test]
fn a_hook_that_fails_is_reported_and_blocks_only_if_it_says_so() {
    let world = world_with_programs();
    for (handler, cause) in [
        (json!({"command": "echo broken >&2; exit 1"}), "exit code 1. broken"),
        (json!({"command": "sleep 600", "timeout": 0.2}), "did not finish"),
        (json!({"command": "echo '{ not json'"}), "its JSON cannot be read"),
        (json!({"command": "yes"}), "it printed over 4 MiB"),
        (json!({"command": "/no/such/program", "args": []}), "could not be started"),
    ] {
        let mut settings = json!({"hooks": {"PreToolUse": [{"hooks": [handler]}]}});
        claude_settings(&world, "~", settings.clone());
        assert_has(&world.run([bash("ok")]).stderr, cause);
        assert_eq!(take_log(&world), "ok \n");

        settings["hooks"]["PreToolUse"][0]["hooks"][0]["onFailure"] = json!("block");
        claude_settings(&world, "~", settings);
        assert_has(&world.run([bash("ok")]).results[0].text, cause);
        assert_eq!(take_log(&world), "");
    }
}

#[test]
fn after_a_call_the_model_hears_the_hook_that_fits_its_outcome() {
    let world = World::new();
    let toml = format!(
        "[[hooks.PostToolUse]]\nhooks = [{{ type = 'command', command = 'echo went well {ANTHROPIC_KEY} >&2; exit 2' }}]\n\
         [[hooks.PostToolUseFailure]]\nmatcher = 'Ba.*'\nhooks = [{{ type = 'command', command = '{}' }}]",
        listener(&world, "echo went badly >&2; exit 2")
    );
    world.config(&toml);
    let run = world.run([bash("echo out"), bash("echo bad; exit 3")]);
    assert_eq!(run.results[0].text, "out\n\n[A hook says: went well [key hidden by myco]]");
    assert_has(&run.results[1].text, "went badly");
    assert!(heard(&world)[0]["error"].as_str().unwrap().starts_with("Exit code 3\nbad"));
}

#[test]
fn conditions_duplicates_arguments_and_subagents() {
    let world = world_with_programs();
    let conditional =
        json!({"command": "other", "args": ["${CLAUDE_PROJECT_DIR}", "a; b"], "if": "Bash(ok push *)"});
    let listening = json!({"command": listener(&world, "")});
    let hooks = json!([{"matcher": "Bash", "hooks": [conditional, listening]}, {"matcher": "Bash, Task", "hooks": [listening]}]);
    claude_settings(&world, "~", json!({"hooks": {"PreToolUse": hooks}}));
    world.model.route("CHILD", [bash("true && ok push"), say("Done")]);
    world.run([bash("ok"), call("subagent", json!({"prompt": "CHILD"}))]);
    assert_eq!(take_log(&world), format!("ok \nother {} a; b\nok push\n", world.project.display()));
    let seen: Vec<_> = heard(&world).iter().map(|it| json!([it["tool_name"], it["agent_type"]])).collect();
    assert_eq!(seen, [json!(["Bash", null]), json!(["Agent", null]), json!(["Bash", "general"])]);
}

#[test]
fn a_hook_can_end_the_turn_which_is_then_no_success() {
    let world = World::new();
    claude_settings(
        &world,
        "~",
        hook("PostToolUse", "", &prints(json!({"continue": false, "stopReason": "enough"}))),
    );
    let run = world.prompt("go").script([bash("true")]).exits(1);
    assert_has(&run.stderr, "a hook ended the turn: enough");
    assert_eq!(run.requests.len(), 1);
}

#[test]
fn a_guard_whose_matcher_is_in_another_case_still_guards() {
    let world = World::new();
    claude_settings(&world, "~", hook("PreToolUse", "edit|BASH", "echo not here >&2; exit 2"));
    assert_has(&world.run([bash("true")]).results[0].text, "not here");
}
