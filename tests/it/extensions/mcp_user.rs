//! What the user does with a server directly: its resources, its prompts and its questions.

use super::servers::*;
use crate::support::*;

fn with_reference_server() -> World {
    let world = World::new();
    world.install("node");
    world.config(&format!("[mcp.all]\ncommand = {:?}", program("mcp-server-everything")));
    world
}

#[test]
fn a_mention_attaches_a_resource() {
    let world = with_reference_server();
    let run = world.prompt("What is in @all:demo://resource/dynamic/text/3?").run();
    assert_has(&run.requests[0].latest, "Resource 3");

    let missing = world.prompt("See @all:demo://nowhere").exits(1);
    assert_has(&missing.stderr, "cannot attach @all:demo://nowhere");
    assert!(missing.requests.is_empty());
}

#[test]
fn a_prompt_is_a_slash_command_that_takes_its_arguments_in_order_or_by_name() {
    let world = with_reference_server();
    world.write("private.txt", "PRIVATE-WORDS");
    let typed = "/mcp all\n/help\n/mcp__all__args-prompt Austin the south\n/mcp__all__args-prompt state=Ohio @private.txt\n";
    let run = world.repl().stdin(typed).run();
    assert_has(&run.stdout, "/mcp__all__args-prompt city [state]");
    assert_has(&run.stdout, "| `/mcp__all__simple-prompt`");
    assert_has(&run.requests[0].latest, "Austin, the south");
    assert_has(&run.requests[1].latest, "@private.txt, Ohio");
    assert_lacks(&run.requests[1].raw, "PRIVATE-WORDS");

    assert_has(&world.prompt("/mcp__all__args-prompt").exits(1).stderr, "needs `city`");
    assert_has(&world.prompt("/mcp__all__none").exits(1).stderr, "simple-prompt");
}

#[test]
fn a_servers_form_is_asked_field_by_field_on_every_transport_and_in_both_eras() {
    for (is_http, habits) in [(false, &[][..]), (true, &[]), (true, &["modern"])] {
        let world = World::new();
        let _server =
            if is_http { Demo::on_http(&world, habits, "") } else { Demo::on_stdio(&world, habits, "") };
        let mut terminal = world.repl().script([demo("order"), say("Ordered.")]).terminal();
        terminal.enter("go").expect("demo asks: cups").expect("What shall it be?");
        terminal.press("12\r").expect("at most 9").press("2\r");
        terminal.expect("asks: kind").expect("Black").press("\r");
        terminal.expect("asks: note").expect("(no answer)").press("\r").expect("Ordered.").leave();
        let answer = world.model.requests().pop().unwrap().results[0].text.clone();
        assert_eq!(answer, r#"{"action":"accept","content":{"cups":2,"kind":"b"}}"#, "{habits:?}");
    }
}

#[test]
fn with_nobody_there_a_question_is_dismissed_and_the_result_says_so() {
    for habits in [&[][..], &["modern"]] {
        let world = World::new();
        Demo::on_stdio(&world, habits, "");
        let result = world.run([demo("order")]).results.remove(0).text;
        assert_has(&result, r#"{"action":"cancel"}"#);
        assert_has(&result, "nobody was there to answer: What shall it be?");
    }
}
