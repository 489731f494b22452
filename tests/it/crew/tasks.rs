use super::{launch, on_first_task, opening, task_ids};
use crate::support::*;

#[test]
fn a_script_waits_for_its_tasks_and_is_woken_once() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.route("CHILD", [say("A-FINDING").held(&gate)]);
    let launches = together([launch("scout", "CHILD"), launch("atlas", "CHILD")]);
    let run = world.run([launches, opening(&gate, say("Waiting.")), on_first_task("background_output")]);
    assert_eq!(run.requests.len(), 4);
    assert_has(&run.requests[2].latest, "All background tasks have ended");
    assert_eq!(run.last_request().user_text().matches("completed").count(), 2);
    for wanted in ["A-FINDING", "tokens in, 10 out", "$0.00"] {
        assert_has(&run.results[2].text, wanted);
    }
    assert_eq!((run.stderr.matches(") started").count(), run.stderr.matches(") completed").count()), (2, 2));
}

#[test]
fn a_launch_over_a_cap_is_refused_with_the_reason() {
    let (world, gate) = (World::new(), Gate::default());
    world.config("[background]\nmax_concurrent = 1\nmax_per_session = 2\n");
    world.model.route("CHILD", [say("ok").held(&gate)]);
    let two = || together([launch("scout", "CHILD"), launch("scout", "CHILD")]);
    let run = world.run([two(), opening(&gate, say("Waiting.")), two()]);
    assert_has(&run.results[1].text, "max_concurrent");
    assert_has(&run.results[3].text, "max_per_session");
    assert_eq!(world.model.requests_of("CHILD").len(), 2);
}

#[test]
fn a_hung_task_is_aborted_and_reported_failed() {
    let world = World::new();
    world.config("[background]\ntimeout_minutes = 0.005\n");
    world.model.route("CHILD", [say("never").stalled()]);
    let run = world.run([launch("scout", "CHILD"), on_first_task("background_output")]);
    assert_has(&run.results[1].text, "time limit");
    assert_has(&run.results[1].text, "scout failed");
}

#[test]
fn a_cancelled_task_gives_what_it_had_and_wakes_nobody() {
    let (world, gate) = (World::new(), Gate::default());
    let first = together([say("SO-FAR"), call("glob", json!({"pattern": "*"}))]);
    world.model.route("CHILD", [first, opening(&gate, say("").stalled())]);
    let run = world.run([
        launch("scout", "CHILD"),
        step(|request| call("background_cancel", json!({"task_id": task_ids(request)[0]}))).held(&gate),
    ]);
    assert_has(&run.results[1].text, "SO-FAR");
    assert_has(&run.results[1].text, "cancelled");
    assert_eq!(run.requests.len(), 3);
}

#[test]
fn results_can_be_read_after_a_resume_and_by_no_other_session() {
    let world = World::new();
    world.model.route("CHILD", [say("A-FINDING")]);
    let id = super::task_ids(world.run([launch("scout", "CHILD")]).last_request()).remove(0);
    let read = || [call("background_output", json!({"task_id": id}))];
    assert_has(&world.prompt("again").args(["-c"]).script(read()).run().results[0].text, "A-FINDING");
    assert_has(&world.run(read()).results[0].text, "no task");
}

#[test]
fn a_task_outlives_an_interrupted_turn_but_not_its_session() {
    let world = World::new();
    world.model.route("CHILD", [bash("echo $$ > pid; sleep 600")]);
    let mut terminal =
        world.repl().script([launch("general", "CHILD"), say("Stalling\n\n").stalled()]).terminal();
    terminal.enter("go").expect("Stalling");
    let command = wait_for_pid(world.path("pid"));
    terminal.press(CTRL_C).expect("nterrupted").enter("/tasks").expect("(general) running");
    assert!(is_alive(command));
    terminal.enter("/new");
    wait_for_death(command);
    terminal.enter("fresh").expect("DONE");
    assert_lacks(&world.model.main_requests().pop().unwrap().user_text(), "bg_");
}

#[test]
fn a_task_never_waits_on_a_question() {
    let world = World::new();
    world.model.route("CHILD", [bash("touch made"), step(|request| say(&request.results[0].text))]);
    let script = [launch("general", "CHILD"), on_first_task("background_output"), say("Over.")];
    world.repl().args(["--access", "ask"]).script(script).terminal().enter("go").expect("Over.");
    assert!(!world.exists("made"));
}

#[test]
fn the_user_can_cancel_a_task_without_waking_the_agent() {
    let world = World::new();
    world.model.route("CHILD", [bash("echo $$ > pid; sleep 600")]);
    let mut terminal =
        world.repl().script([launch("canvas", "CHILD"), say("Launched"), say("Fine")]).terminal();
    terminal.enter("go").expect("Launched");
    let command = wait_for_pid(world.path("pid"));
    terminal.enter("/tasks cancel").expect("cancelled after");
    wait_for_death(command);
    terminal.enter("and now?").expect("Fine");
    let latest = &world.model.main_requests()[2].latest;
    ["The user cancelled bg_", "and now?"].iter().for_each(|wanted| assert_has(latest, wanted));
}

#[test]
fn a_short_answer_comes_with_its_notice_and_a_long_one_does_not() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.route("SHORT", [say("IN-LEXER").held(&gate)]);
    world.model.route("LONG", [say(&"WORDY ".repeat(1000)).held(&gate)]);
    let launches = together([launch("scout", "SHORT"), launch("scout", "LONG")]);
    let told = world.run([launches, opening(&gate, say("Waiting."))]).last_request().user_text();
    assert_has(&told, "IN-LEXER");
    assert_has(&told, "Read its answer with background_output");
    assert_lacks(&told, "WORDY");
}
