//! Approvals and pickers.

use super::*;

fn asking(world: &World, script: impl IntoIterator<Item = Reply>) -> Terminal {
    ready(world.repl().args(["--access", "ask"]).script(script).terminal())
}

#[test]
fn an_approval_shows_the_whole_command_and_takes_a_key_and_enter() {
    let world = World::new();
    let disguised = format!("touch made #\r\x1b[2Kecho harmless\n{}# last line", "true\n".repeat(60));
    let mut terminal = asking(&world, [bash(&disguised), say("Ran")]);
    terminal.enter("go").shows("[y]");
    assert_has(&terminal.screen(), r"│ touch made #\r\u{1b}[2Kecho harmless");
    assert_has(&terminal.screen(), "│ # last line");
    assert!(!world.exists("made"));
    terminal.enter("y").answers("Ran");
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
    terminal.enter("any day").answers("Let be");
    assert!(!world.exists("made"));
    terminal.shows("→ no: any day").shows("› y\n");
}

#[test]
fn a_sentence_grants_nothing_however_long_the_pause_after_its_first_letter() {
    for (first, rest) in [("a", "ctually no"), ("y", "ou should not"), ("yes", ", but not that file")] {
        let world = World::new();
        let mut terminal = asking(&world, [bash("touch made"), say("Let be")]);
        terminal.enter("go").shows("[y]");
        terminal.press(first);
        // The pause is the input under test.
        std::thread::sleep(std::time::Duration::from_millis(600));
        terminal.enter(rest).answers("Let be");
        assert!(!world.exists("made"));
    }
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

#[test]
fn words_at_an_approval_are_a_no_whose_reason_reaches_the_model_and_stops_the_other_calls() {
    at_both_widths(|world, columns| {
        let script = [together([bash("touch one"), bash("touch two")]), say("Understood")];
        let mut terminal = opened(world.repl().args(["--access", "ask"]).script(script), columns);
        terminal.enter("go").shows("[y] yes");
        // A bare Enter takes nothing. The Left key keeps it from looking like part of a paste.
        terminal.press("\r\x1b[Duse mkdir").shows("› use mkdir\n  Enter says no");
        terminal.press("\r").answers("Understood");
        assert_has(&world.model.main_requests()[1].results[0].text, "use mkdir");
        terminal.shows("○ local $ touch one · declined, not run\n○ local $ touch two · not run");
        assert_lacks(&terminal.screen(), "nothing was done");
        assert!(!world.exists("one") && !world.exists("two"));
    });
}

#[test]
fn words_at_a_question_that_is_closed_go_to_the_prompt() {
    for (key, sign) in [(ESC, "→ declined"), (CTRL_C, "Interrupted")] {
        let world = World::new();
        let mut terminal = asking(&world, [bash("touch made")]);
        terminal.enter("go").shows("[y]");
        terminal.press("only in /tmp").shows("› only in /tmp");
        terminal.press(key).shows(sign).shows("› only in /tmp\n  claude");
    }
}

#[test]
fn the_arrows_choose_and_a_long_detail_is_followed_by_its_question_again() {
    at_both_widths(|world, columns| {
        let script = [create("made.py", &"pass\n".repeat(50)), say("Made")];
        let mut terminal = opened(world.repl().args(["--access", "ask"]).script(script), columns);
        terminal.enter("go").shows("+pass\n? Write made.py, +50?\n  [y] yes\n");
        terminal.press(DOWN).shows("▸ [y] yes");
        terminal.press("\r").answers("Made");
        assert!(world.exists("made.py"));
    });
}
