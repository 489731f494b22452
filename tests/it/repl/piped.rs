//! The REPL without a screen.

use super::*;

#[test]
fn each_line_is_a_message_and_the_output_is_plain() {
    let world = World::new();
    let launch = world.repl().script([bash("true"), say("One"), say("**Two**")]);
    let run = launch.stdin("\u{feff}first\r\n\r\nsecond").run();
    assert_eq!(run.stdout, "One\n**Two**\n");
    assert_has(&run.requests[2].latest, "second");
    assert_has(&run.stderr, "local $ true");
}

#[test]
fn forced_colour_marks_each_answer() {
    let run = World::new().repl().args(["--color", "always"]).stdin("a\nb\n").run();
    assert_eq!(run.stdout.lines().filter(|line| line.starts_with("\x1b[")).count(), 2);
}

#[test]
fn a_failed_turn_decides_the_status_but_does_not_end_the_run() {
    let world = World::new();
    let launch =
        world.repl().script([http_error(400, "invalid_request_error", "not like that"), say("Fine")]);
    let run = launch.stdin("one\ntwo\n/exit\nthree\n").exits(1);
    assert_eq!((run.stdout.as_str(), run.requests.len()), ("Fine\n", 2));
    assert_has(&run.stderr, "not like that");
}

#[test]
fn a_dumb_terminal_gets_no_escape_sequences() {
    let world = World::new();
    let mut terminal = world.repl().env("TERM", "dumb").script([say("Hello")]).terminal();
    terminal.expect("› ").press("hi\r").expect("Hello").leave();
    assert_lacks(&terminal.raw(), "\x1b");
}
