//! The questions that a terminal is asked.

use super::*;

#[track_caller]
fn answer(terminal: &mut Terminal, key: &str) {
    terminal.expect("[y] yes");
    terminal.enter(key).expect("→ ");
}

#[test]
fn an_unconfigured_remote_is_asked_about_once_a_session_before_any_contact() {
    let world = World::new();
    world.remote("one");
    let script = [bash(WHERE).on("one"), bash(WHERE).on("one"), say("Done twice"), bash(WHERE).on("one")];
    let mut terminal = world.repl().script(script).terminal();
    terminal.enter("go").expect("Let myco work on one");
    assert_eq!(world.ssh_calls(), [""; 0]);
    answer(&mut terminal, "y");
    terminal.expect("Done twice");
    assert_ok(&results(&world)[1], "at-one");
    terminal.enter("/new").enter("again").expect("Let myco work on one");
}

#[test]
fn a_remote_can_be_declined_for_the_turn_or_allowed_read_only() {
    let world = World::new();
    let one = world.remote("one");
    let touch = || bash(&format!("touch made; {WHERE}")).on("one");
    let script = [touch(), view("x").on("one"), say("Gave up"), touch(), say("Looked")];
    let mut terminal = world.repl().script(script).terminal();
    answer(terminal.enter("go"), "n");
    terminal.expect("Gave up");
    assert_eq!(world.ssh_calls(), [""; 0]);
    answer(terminal.enter("again"), "r");
    terminal.expect("Looked");
    assert_failed(&results(&world)[1], "did not allow");
    assert_ok(&results(&world)[2], "at-one");
    assert!(!world.exists(one.path("made")));
    terminal.enter("/hosts").expect("State").expect("read-only");
}

#[test]
fn a_copy_of_a_small_text_file_is_asked_about_with_its_diff() {
    let world = World::new();
    world.write(world.remote("one").path("conf"), "port=1\n");
    world.sh("echo port=2 > conf");
    world.config("[hosts.one]\naccess = 'ask'\n");
    let mut terminal = world.repl().script([copy_file(("local", "conf"), ("one", "conf"))]).terminal();
    terminal.enter("go").expect("replacing a file").expect("-port=1").expect("+port=2");
}

#[test]
fn a_background_agent_neither_waits_for_the_question_nor_slips_past_it() {
    let world = World::new();
    world.remote("one");
    world.model.route("CHILD", [view("notes").on("one"), say("ok")]);
    let launch = call("background_task", json!({"agent": "scout", "description": "look", "prompt": "CHILD"}));
    let mut terminal = world.repl().script([launch, say("Launched")]).terminal();
    terminal.enter("go");
    let request = wait_for("the child's result", || world.model.requests_of("CHILD").get(1).cloned());
    assert_failed(&request.results[0], "not yet allowed");
    assert_eq!(world.ssh_calls(), [""; 0]);
}

#[test]
fn ask_shows_the_command_or_the_remote_diff_and_always_holds_for_one_host() {
    let world = World::new();
    let (one, _two) = (world.remote("one"), world.remote("two"));
    world.write(one.path("conf"), "workers = 2\n");
    world.config("[hosts.\"*\"]\naccess = \"ask\"\n");
    let script = [
        bash("touch refused"),
        view("conf"),
        replace("conf", "2", "8"),
        bash("touch always"),
        bash("touch unasked"),
    ];
    let script = script.map(|reply| reply.on("one")).into_iter().chain([bash("touch asked").on("two")]);
    let mut terminal = world.repl().script(script).terminal();
    answer(terminal.enter("go").expect("Run this on one?").expect("touch refused"), "n");
    terminal.expect("Edit conf on one, +1 -1?").expect("-workers = 2").expect("+workers = 8");
    assert_eq!(world.read(one.path("conf")), "workers = 2\n");
    answer(&mut terminal, "y");
    answer(terminal.expect("Run this on one?"), "a");
    terminal.expect("Run this on two?");
    assert_failed(&results(&world)[0], "declined");
    assert_eq!(world.read(one.path("conf")), "workers = 8\n");
    assert_eq!(
        ["refused", "always", "unasked"].map(|name| world.exists(one.path(name))),
        [false, true, true]
    );
}

#[test]
fn a_fan_out_is_one_question_and_a_no_stops_it_everywhere() {
    let world = World::new();
    let remotes = ["web-1", "web-2", "open"].map(|alias| world.remote(alias));
    world.config(&format!("{ALL_FULL}[hosts.\"web-*\"]\naccess = \"ask\"\n"));
    let script = [bash("touch first").on("*"), bash("touch second").on("*"), say("Finished")];
    let mut terminal = world.repl().script(script).terminal();
    answer(terminal.enter("go").expect("Run this on web-1, web-2?"), "n");
    answer(terminal.expect("Run this on web-1, web-2?"), "y");
    terminal.expect("Finished");
    assert!(
        remotes
            .iter()
            .all(|remote| !world.exists(remote.path("first")) && world.exists(remote.path("second")))
    );
}

#[test]
fn where_the_kernel_cannot_confine_every_command_is_asked_about() {
    let world = World::new();
    let mac = world.remote("mac");
    rewrite_hello(&world, &mac, "sed s/confinement/nothing/");
    world.config("[hosts.mac]\naccess = \"read-only\"\n");
    let script = [bash("touch allowed").on("mac"), bash("touch refused").on("mac"), say("Finished")];
    let mut terminal = world.repl().script(script).terminal();
    answer(terminal.enter("go").expect("cannot enforce read-only"), "y");
    answer(terminal.expect("cannot enforce read-only"), "n");
    terminal.expect("Finished");
    assert_eq!(["allowed", "refused"].map(|name| world.exists(mac.path(name))), [true, false]);
    assert_lacks(&terminal.text(), "always");
}
