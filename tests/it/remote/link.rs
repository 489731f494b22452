//! Cancelling, and links that drop or go silent.

use super::*;

#[test]
fn ctrl_c_kills_the_remote_command_and_keeps_the_link() {
    let world = World::new();
    let one = world.remote("one");
    world.config(ALL_FULL);
    let script = [bash(LINGER).on("one"), bash(WHERE).on("one"), say("Finished")];
    let mut terminal = world.repl().script(script).terminal();
    terminal.enter("go");
    let command = wait_for_pid(one.path("pid"));
    terminal.press(CTRL_C);
    wait_for_death(command);
    terminal.expect("nterrupted").enter("again").expect("Finished");
    assert_ok(results(&world).last().unwrap(), "at-one");
    assert_eq!(connections(&world), 1);
}

#[test]
fn a_remote_commands_output_shows_while_it_runs() {
    let world = World::new();
    world.remote("one");
    world.config(ALL_FULL);
    let mut terminal = world.repl().script([bash("echo step-$((6*7)); sleep 600").on("one")]).terminal();
    terminal.enter("go").expect("step-42");
}

#[test]
fn a_dropped_link_is_an_unknown_outcome_and_the_next_call_reconnects() {
    let world = World::new();
    let one = world.remote("one");
    let shell = |action: &str| call("bash", json!({"action": action, "session_id": "s"})).on("one");
    let marked = bash(&format!("echo ran >> marks; {LINGER}")).on("one");
    let script = [shell("start"), marked, bash(WHERE).on("one"), shell("read")];
    let myco = world.prompt("go").script(script).spawn();
    let command = wait_for_pid(one.path("pid"));
    one.drop_link();
    let run = myco.exits(0);
    assert_failed(&run.results[1], "outcome unknown. The link to one was lost");
    assert_ok(&run.results[2], "at-one");
    assert_has(&run.results[2].text, "Shell sessions");
    assert_failed(&run.results[3], "no session");
    assert_lacks(&run.results[3].text, "Reconnected");
    assert_eq!(world.read(one.path("marks")), "ran\n");
    wait_for_death(command);
}

#[test]
fn a_silent_link_is_found_by_the_heartbeat() {
    let world = World::new();
    let one = world.remote("one");
    world.config("[limits]\nheartbeat_secs = 1\n");
    let myco = world.prompt("go").script([bash(LINGER).on("one"), bash(WHERE).on("one")]).spawn();
    let command = wait_for_pid(one.path("pid"));
    one.silence_link();
    let run = myco.exits(0);
    assert_failed(&run.results[0], "outcome unknown");
    assert_has(&run.results[0].text, "silent for");
    assert_ok(&run.results[1], "at-one");
    wait_for_death(command);
}

#[test]
fn a_quiet_command_is_not_taken_for_a_silent_link() {
    let world = World::new();
    world.remote("one");
    world.config("[limits]\nheartbeat_secs = 1\n");
    assert_ok(&world.run([bash("sleep 5; echo woke").on("one")]).results[0], "woke");
}

#[test]
fn a_link_that_died_while_idle_is_replaced_before_the_command_is_sent() {
    let world = World::new();
    let (one, gate) = (world.remote("one"), Gate::default());
    world.config("[limits]\nheartbeat_secs = 1\n");
    let myco = world.prompt("go").script([bash("true").on("one"), bash(WHERE).on("one").held(&gate)]).spawn();
    world.model.wait_for_request(1);
    one.silence_link();
    // More than the beat and a half after which a link is doubted, and less than it takes to be given up.
    std::thread::sleep(std::time::Duration::from_secs(2));
    gate.open();
    let run = myco.exits(0);
    assert_ok(&run.results[1], "at-one");
    assert_has(&run.results[1].text, "Reconnected");
}

#[test]
fn one_dead_host_never_delays_another() {
    let world = World::new();
    let (dead, live) = (world.remote("dead"), world.remote("live"));
    // It answers only once the other has done its work.
    dead.on_login(&format!("until [ -e {} ]; do sleep 0.1; done; exit 9", live.path("done").display()));
    world.config("attach_timeout_secs = 0\n");
    let run = world.run([together([bash("true").on("dead"), bash("touch done; echo made").on("live")])]);
    assert_failed(&run.results[0], "exit status: 9");
    assert_ok(&run.results[1], "made");
}

#[test]
fn a_remote_command_dies_with_a_killed_myco() {
    let world = World::new();
    let one = world.remote("one");
    let myco = world.prompt("go").script([bash(LINGER).on("one")]).spawn();
    let command = wait_for_pid(one.path("pid"));
    myco.kill();
    wait_for_death(one.ssh_pid());
    wait_for_death(command);
}
