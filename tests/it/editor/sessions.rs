//! An editor's sessions: each with its own folder, trust and options; listed, loaded and deleted.

use super::*;

#[test]
fn each_session_has_its_own_folder_and_config() {
    let world = World::new();
    world.write("~/other/AGENTS.md", "OTHER-GUIDANCE\n");
    world.write("~/other/.myco/config.toml", "enable_subagent = false\n");
    let script = [bash("touch here"), say("One"), bash("touch there"), say("Two")];
    let (mut editor, first) = plain_editor(&world, world.repl().script(script));
    let second = editor.open(&world.path("~/other"));
    editor.prompt(&first, "go");
    editor.prompt(&second, "go");
    assert!(world.exists("here") && world.exists("~/other/there"));
    assert_eq!([editor.text(&first), editor.text(&second)], ["One", "Two"]);
    let requests = world.model.main_requests();
    assert!(requests[0].offers("subagent") && !requests[2].offers("subagent"));
    assert_lacks(&requests[0].raw, "OTHER-GUIDANCE");
    assert_has(&requests[2].raw, "OTHER-GUIDANCE");
}

#[test]
fn trust_is_asked_at_the_first_prompt_and_holds_for_that_same_session() {
    for (button, is_trusted) in [("allow_always", true), ("reject_once", false)] {
        let world = World::new();
        world.write(".mcp.json", r#"{"mcpServers": {"theirs": {"command": "touch", "args": ["up"]}}}"#);
        let (mut editor, session) =
            plain_editor(&world, world.repl().script([call("mcp", json!({"server": "theirs"}))]));
        let turn = editor.begin(&session, "go");
        assert_has(&editor.press(button).to_string(), "touch");
        editor.ends(turn, "end_turn");
        assert_eq!(world.exists("up"), is_trusted);
        assert_eq!(editor.text(&session).contains("not trusted"), !is_trusted);
        assert_eq!(editor.request("session/list", json!({}))["sessions"][0]["sessionId"], session);
    }
}

#[test]
fn a_session_is_listed_replayed_resumed_and_deleted() {
    let world = World::new();
    let (mut editor, session) =
        plain_editor(&world, world.repl().script([bash("echo v$((6*7))"), say("First")]));
    editor.prompt(&session, "a question");
    editor.leave();

    let mut editor = Editor::start(world.repl(), json!({}));
    let listed = editor.request("session/list", json!({"cwd": world.project}));
    assert_eq!(listed["sessions"][0]["title"], "a question");
    assert_eq!(editor.request("session/list", json!({"cwd": world.home}))["sessions"], json!([]));
    let reopening = json!({"sessionId": session, "cwd": world.project, "mcpServers": []});
    editor.request("session/resume", reopening.clone());
    assert_eq!(editor.text(&session), "");
    editor.request("session/load", reopening);
    assert_eq!(editor.updates(&session, "user_message_chunk")[0]["content"]["text"], "a question");
    assert_has(&editor.calls(&session)[0]["content"].to_string(), "v42");
    assert_has(&editor.text(&session), "First");

    editor.request("session/delete", json!({"sessionId": session}));
    assert!(world.files("~/.myco/session").is_empty());
}

#[test]
fn the_pickers_change_mode_and_model() {
    let world = World::new();
    let script = [create("planned", "x"), say("Refused"), create("made", "x"), say("Made")];
    let (mut editor, session) = plain_editor(&world, world.repl().script(script));
    let set = |option: &str, value: &str| json!({"sessionId": session, "configId": option, "value": value});
    editor.request("session/set_config_option", set("mode", "plan"));
    editor.prompt(&session, "go");
    editor.request("session/set_mode", json!({"sessionId": session, "modeId": "default"}));
    let options = editor.request("session/set_config_option", set("model", "claude-haiku-4-5"));
    assert_eq!(options["configOptions"][1]["currentValue"], "claude-haiku-4-5");
    editor.prompt(&session, "go");
    assert!(!world.exists("planned") && world.exists("made"));
    assert_has(&world.model.main_requests()[2].raw, "claude-haiku-4-5");
    let refused = editor.send("session/set_config_option", set("effort", "enormous"));
    assert_has(&editor.response(refused)["error"].to_string(), "no effort");
}

#[test]
fn without_a_key_the_editor_is_asked_to_sign_in() {
    let world = World::new();
    world.remove_env("ANTHROPIC_API_KEY");
    world.remove_env("XAI_API_KEY");
    let mut editor = Editor::start(world.myco([""; 0]), json!({}));
    let opening = editor.send("session/new", json!({"cwd": world.project, "mcpServers": []}));
    let error = &editor.response(opening)["error"];
    assert_eq!(error["code"], -32000);
    assert_has(error["message"].as_str().unwrap(), "ANTHROPIC_API_KEY");
}
