//! The model's own questions.

use super::*;

fn ask(input: Value) -> Reply {
    call("ask_user", input)
}

#[test]
fn the_user_picks_a_choice_or_writes_an_answer() {
    let world = World::new();
    let store = json!({"question": "Which store?", "choices": ["sqlite", "postgres"]});
    let as_claude_code_asks = json!({"questions": [{
        "question": "Which port?", "header": "Port", "multiSelect": false,
        "options": [{"label": "80", "description": "needs root"}, {"label": "8080"}],
    }]});
    let script = [ask(store), call("AskUserQuestion", as_claude_code_asks), say("Finished")];
    let mut terminal = repl(&world, script);
    terminal.enter("go").shows("postgres");
    terminal.press("\x1b[B").press("\r").shows("80: needs root");
    terminal.enter("use 3000").shows("Finished");
    let results = world.model.main_requests().pop().unwrap().results.clone();
    assert_eq!(
        [&results[0].text, &results[1].text],
        ["The user chose: postgres", "The user answered: use 3000"]
    );
}

#[test]
fn it_is_offered_only_to_the_main_agent_and_only_where_a_person_can_answer() {
    let world = World::new();
    assert!(!world.run([]).requests[0].tools.contains_key("ask_user"));
    world.model.route("CHILD", [say("Found.")]);
    let mut terminal = repl(&world, [call("subagent", json!({"prompt": "CHILD"})), say("Finished")]);
    terminal.enter("go").shows("Finished");
    assert!(world.model.main_requests().last().unwrap().tools.contains_key("ask_user"));
    assert!(!world.model.requests_of("CHILD")[0].tools.contains_key("ask_user"));
}
