//! Every way out restores the terminal, stops the children and keeps the session.

use super::*;

const SIGNALS: [(Signal, i32); 3] = [(Signal::TERM, 143), (Signal::HUP, 129), (Signal::QUIT, 131)];

#[track_caller]
fn assert_restored(terminal: &Terminal) {
    let raw = terminal.raw();
    assert!(terminal.is_cooked());
    for (ours, usual) in [
        ("?2004h", "?2004l"),
        ("?25l", "?25h"),
        ("?7l", "?7h"),
        ("[>5u", "[<u"),
        ("[>4;1m", "[>4m"),
        ("[22;2t", "[23;2t"),
    ] {
        assert!(raw.rfind(ours) <= raw.rfind(usual), "{ours} is left set");
    }
}

#[test]
fn leaving_says_how_to_go_on() {
    let world = World::new();
    let mut terminal = repl(&world, [say("Hello")]);
    terminal.enter("hi").answers("Hello");
    terminal.leave();
    assert_restored(&terminal);
    let screen = terminal.screen();
    let id = screen.split_once("myco --resume ").expect(&screen).1.trim();
    assert_has(&world.prompt("again").args(["--resume", id]).run().last_request().raw, "Hello");
}

#[test]
fn a_session_in_which_nothing_was_said_leaves_no_files() {
    let world = World::new();
    let mut terminal = repl(&world, []);
    terminal.enter("/help").shows("/undo");
    terminal.leave();
    assert_lacks(&terminal.screen(), "To go on");
    assert_eq!(world.files("~/.myco/session"), [] as [std::path::PathBuf; 0]);
}

#[test]
fn a_signal_ends_it_in_the_middle_of_a_line() {
    for (signal, status) in SIGNALS {
        let world = World::new();
        let mut terminal = repl(&world, []);
        terminal.press("half a li").shows("› half a li");
        send_signal(terminal.pid(), signal);
        terminal.exits(status);
        assert_restored(&terminal);
        assert_lacks(&terminal.screen(), "half a li");
    }
}

#[test]
fn a_signal_ends_it_in_the_middle_of_a_command() {
    for (signal, status) in SIGNALS {
        let world = World::new();
        let mut terminal = repl(&world, [held_command()]);
        terminal.enter("go");
        let command = wait_for_pid(world.path("pid"));
        send_signal(terminal.pid(), signal);
        terminal.exits(status);
        assert_restored(&terminal);
        wait_for_death(command);
        assert_eq!(world.prompt("again").args(["-c"]).run().last_request().results.len(), 1);
    }
}

#[test]
fn a_start_that_fails_restores_the_terminal() {
    let world = World::new();
    let mut terminal = world.repl().args(["--resume", "0000"]).terminal();
    terminal.exits(1);
    assert_restored(&terminal);
    assert_has(&terminal.screen(), "0000");
}

#[test]
fn ctrl_d_during_a_turn_leaves_once_it_is_done() {
    let world = World::new();
    let mut terminal = repl(&world, [held_command(), say("Finished")]);
    terminal.enter("go");
    wait_for_pid(world.path("pid"));
    terminal.press(CTRL_D).shows("↳ /exit");
    world.write("go", "");
    terminal.exits(0);
    assert_has(&terminal.screen(), "● Finished");
}

#[test]
fn a_bare_exit_leaves_without_a_request() {
    let world = World::new();
    repl(&world, []).enter("exit").exits(0);
    assert!(world.model.requests().is_empty());
}
