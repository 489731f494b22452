//! What an editor sees of a turn, and what it can put into one.

use super::*;

#[test]
fn a_turn_shows_its_text_calls_diffs_todos_and_usage() {
    let world = World::new();
    world.write("f", "one\ntwo");
    let todos = json!({"todos": [{"content": "Dig", "status": "completed"}, {"content": "No", "status": "cancelled"}]});
    let script = [
        bash("echo v$((6*7)); exit 3"),
        replace("f", "two", "-- 2"),
        create("new", "fresh\n"),
        call("todo_write", todos),
        say("All done").thinking("Hmm"),
    ];
    let (mut editor, session) = plain_editor(&world, world.repl().script(script));
    editor.prompt(&session, "go");

    let [command, edit, creation] = &editor.calls(&session)[..] else {
        panic!("{:?}", editor.calls(&session))
    };
    assert_eq!((&command["kind"], &command["status"]), (&json!("execute"), &json!("failed")));
    assert_has(&command["content"].to_string(), "v42");
    let diff =
        json!([{"type": "diff", "path": world.path("f"), "oldText": "one\ntwo", "newText": "one\n-- 2"}]);
    assert_eq!(edit["content"], diff);
    assert_eq!(creation["content"][0]["oldText"], Value::Null);
    assert_eq!(editor.updates(&session, "plan")[0]["entries"].as_array().unwrap().len(), 1);
    assert_eq!(editor.text(&session), "All done");
    assert!(!editor.updates(&session, "agent_thought_chunk").is_empty());
    assert!(editor.updates(&session, "usage_update")[0]["used"].as_u64().unwrap() > 0);
}

#[test]
fn a_remote_is_asked_about_and_its_change_is_not_passed_off_as_a_local_one() {
    let world = World::new();
    let one = world.remote("one");
    let (mut editor, session) = plain_editor(&world, world.repl().script([create("f", "fresh\n").on("one")]));
    let turn = editor.begin(&session, "go");
    assert_has(&editor.press("allow_always").to_string(), "Let myco work on one");
    editor.ends(turn, "end_turn");
    assert_eq!(world.read(one.path("f")), "fresh\n");
    let call = &editor.calls(&session)[0];
    assert_eq!(call["title"], "one: write f");
    assert_eq!((&call["content"][0]["type"], &call["locations"]), (&json!("content"), &Value::Null));
}

#[test]
fn a_question_stands_in_its_call_and_only_a_yes_runs_it() {
    let world = World::new();
    let script = [create("yes", "text\n"), bash("touch no")];
    let (mut editor, session) = plain_editor(&world, world.repl().args(["--access", "ask"]).script(script));
    let turn = editor.begin(&session, "go");
    let question = editor.press("allow_once");
    editor.press("reject_once");
    editor.ends(turn, "end_turn");
    assert_eq!(question["toolCall"]["toolCallId"], editor.calls(&session)[0]["toolCallId"]);
    assert_eq!(question["toolCall"]["content"][1]["newText"], "text\n");
    assert!(world.exists("yes") && !world.exists("no"));
}

#[test]
fn cancelling_kills_the_command_and_the_session_goes_on() {
    let world = World::new();
    let script = [bash("touch started; sleep 600"), say("Second answer")];
    let (mut editor, session) = plain_editor(&world, world.repl().script(script));
    let turn = editor.begin(&session, "go");
    poll(PATIENCE, || world.exists("started").then_some(())).unwrap();
    let second = editor.begin(&session, "too early");
    assert_has(&editor.response(second)["error"].to_string(), "still at work");
    editor.cancel(&session);
    editor.ends(turn, "cancelled");
    editor.prompt(&session, "again");
    assert_has(&editor.text(&session), "Second answer");
    editor.leave();
}

#[test]
fn mentions_and_selections_reach_the_model_without_their_secrets() {
    let world = World::new();
    let linked = world.write("my notes.txt", "LINKED-TEXT\n");
    let (mut editor, session) = plain_editor(&world, world.repl());
    let prompt = json!([
        {"type": "text", "text": "look at"},
        {"type": "resource_link", "name": "notes", "uri": format!("file://{}", linked.display()).replace(' ', "%20")},
        {"type": "resource", "resource": {"uri": "file:///draft.rs#L3:4", "text": format!("UNSAVED {ANTHROPIC_KEY}")}},
    ]);
    editor.request("session/prompt", json!({"sessionId": session, "prompt": prompt}));
    let sent = &world.model.main_requests()[0].raw;
    for wanted in ["LINKED-TEXT", "draft.rs#L3:4", "UNSAVED"] {
        assert_has(sent, wanted);
    }
    assert_lacks(sent, ANTHROPIC_KEY);
}

#[test]
fn a_turn_lasts_until_its_background_task_has_been_heard() {
    let world = World::new();
    let gate = Gate::default();
    world.model.route("CHILD", [say("A heron").held(&gate)]);
    let launch = call("background_task", json!({"agent": "scout", "description": "look", "prompt": "CHILD"}));
    let waiting = step(move |_| {
        gate.open();
        say("Waiting")
    });
    let (mut editor, session) =
        plain_editor(&world, world.repl().script([launch, waiting, say("It has ended")]));
    editor.prompt(&session, "go");
    assert_eq!(editor.text(&session), "Waiting\n\nIt has ended");
}

#[test]
fn a_failure_is_an_error_and_commands_answer_as_messages() {
    let world = World::new();
    let script = [http_error(400, "invalid_request_error", "out of cheese")];
    let (mut editor, session) = plain_editor(&world, world.repl().script(script));
    for (prompt, complaint) in [("go", "out of cheese"), ("/clear", "for the terminal")] {
        let turn = editor.begin(&session, prompt);
        assert_has(editor.response(turn)["error"]["message"].as_str().unwrap(), complaint);
    }
    editor.prompt(&session, "/todos");
    assert_has(&editor.text(&session), "no todos");
}
