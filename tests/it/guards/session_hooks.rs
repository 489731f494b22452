//! The hooks around a session, its messages, and the agent's stops.

use super::*;

fn hooks(all: impl IntoIterator<Item = Value>) -> Value {
    let events = all.into_iter().flat_map(|settings| settings["hooks"].as_object().unwrap().clone());
    json!({"hooks": Value::Object(events.collect())})
}

#[test]
fn a_session_start_hook_gives_context_and_variables() {
    let world = World::new();
    let start = "echo on sprint 41; echo 'export SPRINT=\"4$((0+1))\"' >> \"$CLAUDE_ENV_FILE\"";
    claude_settings(
        &world,
        "~",
        hooks([hook("SessionStart", "startup", start), hook("UserPromptSubmit", "", "echo be brief")]),
    );
    let run = world.run([bash("echo $SPRINT")]);
    assert_has(&run.requests[0].raw, "on sprint 41");
    assert_has(&run.requests[0].raw, "be brief");
    assert_eq!(run.results[0].text, "41");
}

#[test]
fn each_start_and_end_of_a_session_has_its_reason() {
    let world = World::new();
    let listen = |event| hook(event, "", &listener(&world, ""));
    claude_settings(&world, "~", hooks(["SessionStart", "SessionEnd", "PreCompact"].map(listen)));
    world.model.fallback(say("Fine"));
    world.repl().stdin("one\n/new\ntwo\n/compact the tests\n").run();
    world.prompt("three").args(["-c"]).run();
    let heard = heard(&world);
    let reasons: Vec<_> = heard
        .iter()
        .filter_map(|it| ["source", "reason", "trigger"].iter().find_map(|field| it[field].as_str()))
        .collect();
    assert_eq!(
        reasons,
        ["startup", "clear", "clear", "manual", "compact", "prompt_input_exit", "resume", "other"]
    );
    assert_eq!(heard[0]["session_id"], heard[1]["session_id"]);
    assert_ne!(heard[1]["session_id"], heard[2]["session_id"]);
    assert_eq!(heard[3]["custom_instructions"], "the tests");
}

#[test]
fn a_hook_can_keep_a_message_from_the_model_or_forbid_a_compaction() {
    let world = World::new();
    let guard = "grep -q password || exit 0; echo that is a password >&2; exit 2";
    claude_settings(
        &world,
        "~",
        hooks([
            hook("UserPromptSubmit", "", guard),
            hook("PreCompact", "manual", "echo not now >&2; exit 2"),
        ]),
    );
    let run = world.prompt("my password is x").exits(1);
    assert_has(&run.stderr, "that is a password");
    assert!(run.requests.is_empty());

    world.run([say("Hello")]);
    let run = world.prompt("/compact").args(["-c"]).exits(1);
    assert_has(&run.stderr, "not now");
    assert!(run.requests.is_empty());
}

#[test]
fn a_stop_hook_sends_the_model_back_but_not_for_ever() {
    let world = World::new();
    world.model.fallback(say("Finished"));
    claude_settings(&world, "~", hook("Stop", "", &listener(&world, "echo run the linter >&2; exit 2")));
    let run = world.run([]);
    assert_eq!(run.requests.len(), 9);
    assert_has(&run.requests[1].raw, "run the linter");
    assert_has(&run.stderr, "is overruled");
    let heard = heard(&world);
    assert_eq!((&heard[0]["stop_hook_active"], &heard[1]["stop_hook_active"]), (&json!(false), &json!(true)));
    assert_eq!(heard[0]["last_assistant_message"], "Finished");
}

#[test]
fn a_subagents_start_and_stop_have_hooks_of_their_own() {
    let world = World::new();
    let context = prints(
        json!({"hookSpecificOutput": {"hookEventName": "SubagentStart", "additionalContext": "look in lib"}}),
    );
    let once = "grep -q '\"stop_hook_active\":true' || { echo cite lines >&2; exit 2; }";
    claude_settings(
        &world,
        "~",
        hooks([hook("SubagentStart", "scout", &context), hook("SubagentStop", "scout", once)]),
    );
    world.model.route("CHILD", [say("It is there"), say("It is at line 3")]);
    let run = world.run([call("subagent", json!({"agent": "scout", "prompt": "CHILD"}))]);
    assert_has(&world.model.requests_of("CHILD")[0].raw, "look in lib");
    assert_has(&run.results[0].text, "at line 3");
}

#[test]
fn a_question_is_announced_to_the_notification_hook() {
    let world = World::new();
    claude_settings(&world, "~", hook("Notification", "permission_prompt", &listener(&world, "")));
    let mut terminal = world.repl().args(["--access", "ask"]).script([bash("touch made")]).terminal();
    terminal.enter("go").expect("[y] yes");
    wait_until("the hook to hear of it", || {
        std::fs::read_to_string(world.root.join("heard")).is_ok_and(|it| it.ends_with('\n'))
    });
    assert_eq!(heard(&world)[0]["notification_type"], "permission_prompt");
}

#[test]
fn hooks_can_be_turned_off() {
    let world = world_with_programs();
    let mut settings = hook("SessionStart", "", "other");
    claude_settings(&world, "~", settings.clone());
    world.prompt("go").args(["--bare"]).run();
    settings["disableAllHooks"] = json!(true);
    claude_settings(&world, "~", settings);
    world.run([]);
    assert_eq!(take_log(&world), "");
}

#[test]
fn a_plugins_hook_runs_with_its_variables() {
    let world = world_with_programs();
    let plugin = world.path("~/plugin");
    world.write(
        plugin.join("hooks/hooks.json"),
        hook("SessionStart", "", "test -d \"$CLAUDE_PLUGIN_DATA\" && other ${CLAUDE_PLUGIN_ROOT}")
            .to_string(),
    );
    let installed =
        json!({"version": 2, "plugins": {"guard@market": [{"scope": "user", "installPath": plugin}]}});
    world.write("~/.claude/plugins/installed_plugins.json", installed.to_string());
    claude_settings(&world, "~", json!({"enabledPlugins": {"guard@market": true}}));
    world.run([]);
    assert_eq!(take_log(&world), format!("other {}\n", plugin.display()));
}
