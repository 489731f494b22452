//! Going back to an earlier message.

use super::*;

const ESC_ESC: &str = "\x1b\x1b";

/// Three turns, of which each made a file, and the list of them open.
fn picking(world: &World, columns: u16) -> Terminal {
    let names = ["apple", "quince", "medlar"];
    let script = names.into_iter().flat_map(|name| [create(name, "x\n"), say(&format!("Made {name}"))]);
    let mut terminal = opened(world.repl().script(script), columns);
    for name in names {
        terminal.enter(&format!("plant the {name}")).answers(&format!("Made {name}"));
    }
    terminal.press(ESC).shows("Esc again goes back");
    terminal.press(ESC).shows("▸ plant the medlar\n  plant the quince\n  plant the apple\n");
    terminal
}

/// Picks the second message, and the answer that is `steps` down the next list. Returns the next request.
fn go_back(world: &World, terminal: &mut Terminal, steps: usize) -> Request {
    terminal.press(DOWN).press("\r").shows("▸ The conversation and the files");
    terminal.press(&DOWN.repeat(steps)).press("\r").shows("› plant the quince\n  claude");
    world.model.script([say("Understood")]);
    terminal.enter(" again").answers("Understood");
    world.model.main_requests().pop().unwrap()
}

fn files_left(world: &World) -> [bool; 3] {
    ["apple", "quince", "medlar"].map(|name| world.exists(name))
}

#[test]
fn esc_esc_takes_back_the_conversation_and_the_files_and_offers_the_message_again() {
    at_both_widths(|world, columns| {
        let mut terminal = picking(world, columns);
        let request = go_back(world, &mut terminal, 0);
        assert_eq!(files_left(world), [true, false, false]);
        assert_eq!(request.latest, "plant the quince again");
        assert_has(&request.raw, "Made apple");
        assert_lacks(&request.raw, "medlar");
        assert_eq!(terminal.screen().matches("What shell commands").count(), 1);
    });
}

#[test]
fn the_conversation_alone_or_the_files_alone_can_go_back() {
    let world = World::new();
    let request = go_back(&world, &mut picking(&world, 60), 1);
    assert_eq!(files_left(&world), [true; 3]);
    assert_lacks(&request.raw, "Made quince");

    let world = World::new();
    let request = go_back(&world, &mut picking(&world, 60), 2);
    assert_eq!(files_left(&world), [true, false, false]);
    assert_has(&request.raw, "Made medlar");
    assert_has(&request.latest, "undid file edits");
}

#[test]
fn esc_at_either_list_takes_nothing_back() {
    let world = World::new();
    let mut terminal = picking(&world, 120);
    terminal.press(ESC).shows("Nothing was taken back");
    terminal.press(ESC_ESC).shows("▸ plant the medlar");
    terminal.press("app").shows("▸ plant the apple");
    terminal.press("\r").shows("Only the files");
    terminal
        .press(ESC)
        .comes_to("the refusal", |screen| screen.matches("Nothing was taken back").count() == 2);
    assert_eq!(files_left(&world), [true; 3]);
}

#[test]
fn a_command_is_listed_offered_and_redrawn_as_it_was_typed() {
    let world = World::new();
    world.write(".myco/commands/tidy.md", "FOR-THE-MODEL: tidy $ARGUMENTS");
    world.prompt("/tidy the shed").run();
    let mut terminal = ready(world.repl().args(["-c"]).terminal());
    terminal.press(ESC_ESC).shows("▸ /tidy the shed");
    terminal.press("\r").shows("Only the files");
    terminal.press("\r").shows("› /tidy the shed\n  claude");
    assert_lacks(&terminal.raw(), "FOR-THE-MODEL");
}

#[test]
fn files_that_a_steered_turn_changed_are_said_to_stay() {
    let world = World::new();
    let mut terminal = repl(&world, [held_command(), create("made", "x"), say("Finished")]);
    terminal.enter("go");
    wait_for_pid(world.path("pid"));
    terminal.enter("make it too").shows("↳ make it too");
    world.write("go", "");
    terminal.answers("Finished");
    terminal.enter("/rewind both").shows("You sent that message during a turn");
    assert!(world.exists("made"));
}

#[test]
fn a_script_counts_back_and_a_resume_agrees() {
    let world = World::new();
    let script = [say("One"), create("quince", "x"), say("Two"), say("Three")];
    world.repl().stdin("FIRST\nSECOND\nTHIRD\n").script(script).run();
    for (arguments, reason) in
        [("4", "only 3 messages"), ("0", "`0`"), ("1 2", "`2`"), ("pick", "nobody is here")]
    {
        assert_has(&world.prompt(&format!("/rewind {arguments}")).args(["-c"]).exits(1).stderr, reason);
    }
    assert_has(&world.prompt("/rewind 2 Both").args(["-c"]).run().stdout, "SECOND");
    assert!(!world.exists("quince"));
    let request = world.prompt("next").args(["-c"]).run().requests.remove(0);
    assert_eq!((request.opening.as_str(), request.turns), ("FIRST", 1));
}
