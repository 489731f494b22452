//! Approvals and pickers.

use super::*;

fn asking(world: &World, script: impl IntoIterator<Item = Reply>) -> Terminal {
    ready(world.repl().args(["--access", "ask"]).script(script).terminal())
}

#[test]
fn an_approval_shows_the_whole_command_and_takes_one_key() {
    let world = World::new();
    let disguised = format!("touch made #\r\x1b[2Kecho harmless\n{}# last line", "true\n".repeat(60));
    let mut terminal = asking(&world, [bash(&disguised), say("Ran")]);
    terminal.enter("go").shows("[y]");
    assert_has(&terminal.screen(), r"│ touch made #\r\u{1b}[2Kecho harmless");
    assert_has(&terminal.screen(), "│ # last line");
    assert!(!world.exists("made"));
    terminal.press("y").answers("Ran");
    assert!(world.exists("made"));
}

#[test]
fn keys_typed_ahead_or_in_a_word_never_answer() {
    let (world, gate) = (World::new(), Gate::default());
    let mut terminal = asking(&world, [bash("touch made").held(&gate), say("Let be")]);
    terminal.enter("go");
    world.model.wait_for_request(0);
    terminal.press("y");
    gate.open();
    terminal.shows("[y]");
    terminal.press("any day\r").paste("y").press("\r\x1b").answers("Let be");
    assert!(!world.exists("made"));
    terminal.shows("→ declined").shows("› y\n");
}

#[test]
fn ctrl_c_at_an_approval_stops_the_turn() {
    let world = World::new();
    let mut terminal = asking(&world, [create("made", "text\n")]);
    terminal.enter("go").shows("│ +text").shows("[y]");
    terminal.press(CTRL_C).shows("Interrupted");
    terminal.leave();
    assert!(!world.exists("made"));
}

#[test]
fn the_session_picker_filters_as_you_type() {
    let world = World::new();
    for topic in ["apples", "pears", "plums"] {
        world.prompt(&format!("about {topic}")).script([say(&format!("All on {topic}"))]).run();
    }
    let mut terminal = world.repl().args(["--resume"]).terminal();
    terminal.shows("1 of 3");
    terminal.press("\x1b[B").shows("2 of 3");
    terminal.press("APP").shows("1 of 1");
    terminal.press("\r").shows("● All on apples");
    assert_lacks(&terminal.screen(), "pears");
}
