//! A model that keeps making the same calls with the same results.

use crate::support::*;

fn times(count: usize, replies: &[Reply]) -> Vec<Reply> {
    replies.iter().cycle().take(count * replies.len()).cloned().collect()
}

#[test]
fn a_call_that_keeps_giving_the_same_result_is_pointed_out_and_then_stopped() {
    let world = World::new();
    world.write("f", "same\n");
    let run = world.prompt("go").script(times(10, &[view("f")])).exits(1);
    assert_eq!(run.requests.len(), 10);
    assert_lacks(&run.requests[2].latest, "same results");
    assert_has(&run.requests[3].latest, "same results 3 times running");
    assert_has(&run.stderr, "gave the same result 10 times running");
}

#[test]
fn a_loop_of_several_steps_is_stopped_too() {
    let world = World::new();
    world.write("f", "a\n");
    let run =
        world.prompt("go").script(times(10, &[replace("f", "a", "b"), replace("f", "b", "a")])).exits(1);
    assert_has(&run.requests[6].latest, "same results 3 times running");
    assert_has(&run.stderr, "the same 2 steps");
}

#[test]
fn a_subagent_in_a_loop_is_stopped_and_its_parent_is_told() {
    let world = World::new();
    world.write("f", "same\n");
    world.model.route("CHILD", times(10, &[view("f")]));
    let run = world.run([call("subagent", json!({"prompt": "CHILD"}))]);
    assert!(run.results[0].is_error);
    assert_has(&run.results[0].text, "same result 10 times");
}

#[test]
fn polling_and_progress_are_no_loop() {
    let world = World::new();
    let mut script = times(11, &[bash("sleep 0.3; test -e ready")]);
    script.extend(times(11, &[bash("echo >> count; wc -l < count")]));
    for attempt in 0..11 {
        script.extend([bash(&format!("echo {attempt} > fix")), bash("false")]);
    }
    let run = world.run(script);
    assert_lacks(&run.last_request().user_text(), "times running");
}

#[test]
fn a_failure_that_shows_progress_is_no_loop() {
    let count = || bash("echo x >> steps; echo $(wc -l < steps) of 12 done; exit 1");
    let run = World::new().run((0..12).map(|_| count()));
    assert_has(&run.results[11].text, "12 of 12 done");
    assert_lacks(&run.last_request().user_text(), "times running");
}
