use super::{launch, opening};
use crate::support::*;

fn world() -> World {
    let world = World::new();
    world.config("[todo_enforcer]\ncooldown_secs = 0\n");
    world
}

fn todo(content: &str, status: &str) -> Reply {
    call("todo_write", json!({"todos": [{"content": content, "status": status}]}))
}

#[test]
fn a_nudge_names_what_is_open_and_finishing_it_ends_the_turn() {
    let run =
        world().run([todo("Port the lexer", "pending"), say("Bye."), todo("Port the lexer", "completed")]);
    assert_has(&run.requests[2].latest, "Port the lexer");
    assert_eq!(run.requests.len(), 4);
}

#[test]
fn two_nudges_that_change_nothing_are_the_last() {
    let run = world().repl().script([todo("Port it", "in_progress")]).stdin("go\nsomething else\n").run();
    assert_eq!(run.last_request().user_text().matches("todos open").count(), 2);
}

#[test]
fn ten_nudges_are_the_last_whatever_changes() {
    let run =
        world().run((0..20).flat_map(|number| [todo(&format!("Step {number}"), "pending"), say("Bye.")]));
    assert_eq!(run.last_request().user_text().matches("todos open").count(), 10);
}

#[test]
fn nobody_is_nudged_after_a_question_or_an_error_in_plan_mode_or_when_it_is_off() {
    let world = world();
    let open = || todo("Port it", "pending");
    assert_eq!(world.run([open(), say("Which lexer?")]).requests.len(), 2);
    assert_eq!(world.prompt("go").script([open(), http_error(401, "x", "no")]).exits(1).requests.len(), 2);
    assert_eq!(world.prompt("go").args(["--plan"]).script([open()]).run().requests.len(), 2);
    world.config("[todo_enforcer]\nenabled = false\n");
    assert_eq!(world.run([open()]).requests.len(), 2);
}

#[test]
fn an_agent_that_waits_for_tasks_is_not_nudged() {
    let (world, gate) = (world(), Gate::default());
    world.model.route("CHILD", [say("ok").held(&gate)]);
    let start = together([todo("Port it", "pending"), launch("scout", "CHILD")]);
    let run = world.run([start, opening(&gate, say("Waiting.")), todo("Port it", "cancelled")]);
    assert_lacks(&run.last_request().user_text(), "todos open");
}

#[test]
fn the_cooldown_holds_a_second_nudge_back_until_ctrl_c_ends_it() {
    let world = World::new();
    world.config("[todo_enforcer]\ncooldown_secs = 3600\n");
    let myco = world.prompt("go").script([todo("Port it", "pending")]).spawn();
    world.model.wait_for_request(2);
    myco.interrupt();
    assert_eq!(myco.exits(130).requests.len(), 3);
}

#[test]
fn work_that_the_user_stopped_is_not_nudged_until_the_agent_takes_it_up() {
    let world = world();
    let stopped = [todo("Deploy", "pending"), bash("echo $$ > pid; sleep 600"), say("Stopped.")];
    let resumed = [todo("Deploy", "in_progress"), say("Bye."), todo("Deploy", "completed"), say("Deployed.")];
    let mut terminal = world.repl().script(stopped.into_iter().chain(resumed)).terminal();
    terminal.enter("go");
    wait_for_pid(world.path("pid"));
    terminal
        .press(CTRL_C)
        .expect("nterrupted")
        .enter("stop")
        .expect("Stopped.")
        .enter("go on")
        .expect("Deployed.");
    let requests = world.model.main_requests();
    assert_has(&requests[3].latest, "go on");
    assert_lacks(&requests[3].user_text(), "todos open");
    assert_has(&requests[5].latest, "todos open");
}

#[test]
fn nor_is_it_after_a_rewind_or_a_resume() {
    let world = world();
    let script = [todo("Drop it", "pending"), say("Shall I?"), say("Four.")];
    let rewound = world.repl().stdin("go\n/rewind\ntwo and two\n").script(script).run();
    assert_eq!(rewound.requests.len(), 3);
    assert_eq!(world.prompt("again").args(["-c"]).run().requests.len(), 1);

    let running =
        world.prompt("go").script([todo("Drop it", "pending"), bash("echo $$ > pid; sleep 600")]).spawn();
    wait_for_pid(world.path("pid"));
    running.interrupt();
    running.exits(130);
    assert_eq!(world.prompt("two and two").args(["-c"]).run().requests.len(), 1);
}

#[test]
fn a_nudged_script_is_told_that_only_its_last_reply_is_printed() {
    let run = world().run([todo("Port it", "pending"), say("The report."), todo("Port it", "completed")]);
    assert_has(&run.requests[2].latest, "whole answer");
}

#[test]
fn a_list_from_before_the_user_spoke_is_not_pushed() {
    let world = world();
    let script = || [todo("Drop the table", "pending"), say("Shall I?"), say("I leave it.")];
    assert_eq!(world.repl().script(script()).stdin("go\nNo, do not\n").run().requests.len(), 3);

    world.run(script());
    let run =
        world.prompt("No, do not").args(["-c", "--output-format", "json"]).script([say("I leave it.")]).run();
    assert_eq!(run.requests.len(), 1);
    assert_eq!(run.json()["open_todos"], json!(["Drop the table"]));
}

#[test]
fn nor_is_one_after_a_no_typed_during_the_turn() {
    let (world, gate) = (world(), Gate::default());
    let script =
        [todo("Drop the table", "pending"), bash("true").held(&gate), say("I leave it."), say("Four.")];
    let mut terminal = world.repl().script(script).terminal();
    terminal.enter("go");
    world.model.wait_for_request(1);
    terminal.enter("No, do not").expect("No, do not");
    gate.open();
    terminal.expect("I leave it.").enter("two and two").expect("Four.");
    assert_lacks(&world.model.main_requests().pop().unwrap().user_text(), "todos open");
}

#[test]
fn nor_after_a_no_at_a_question() {
    let world = world();
    let script = [todo("Drop the table", "pending"), bash("touch dropped"), say("I leave it."), say("Four.")];
    let mut terminal = world.repl().args(["--access", "ask"]).script(script).terminal();
    terminal.enter("go").expect("[y] yes").enter("keep the table").expect("I leave it.");
    terminal.enter("two and two").expect("Four.");
    assert_lacks(&world.model.main_requests().pop().unwrap().user_text(), "todos open");
}
