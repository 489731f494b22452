//! Keys during a turn, and news between turns.

use super::*;

#[test]
fn ctrl_c_stops_a_turn_wherever_it_is_and_the_conversation_goes_on() {
    let places = [
        (say("Never").held(&Gate::default()), "Thinking"),
        (say("Half an answer").stalled(), "Half an answer"),
        (http_error(429, "rate_limit_error", "slow down").header("retry-after", "50"), "slow down"),
        (bash("echo run$((1+1)); sleep 600"), "│ run2"),
    ];
    for (reply, sign) in places {
        let world = World::new();
        let mut terminal = repl(&world, [reply, say("Going on")]);
        terminal.enter("first").shows(sign);
        world.model.wait_for_request(0);
        terminal.press(CTRL_C).shows("Interrupted");
        terminal.enter("second").answers("Going on");
        terminal.leave();
    }
}

#[test]
fn sigint_stops_the_turn_also_after_a_line_was_edited() {
    let world = World::new();
    let mut terminal = repl(&world, [held_command()]);
    terminal.enter("go");
    let command = wait_for_pid(world.path("pid"));
    send_signal(terminal.pid(), Signal::INT);
    terminal.shows("Interrupted");
    wait_for_death(command);
    terminal.leave();
}

#[test]
fn a_line_typed_during_a_turn_joins_after_the_round_and_a_command_waits() {
    let world = World::new();
    let mut terminal = repl(&world, [held_command(), say("Understood")]);
    terminal.enter("go");
    wait_for_pid(world.path("pid"));
    terminal.paste("use the\rother branch").press("\r").shows("↳ use the other branch");
    terminal.enter("!touch later").shows("↳ !touch later");
    terminal.press("half typed").shows("› half typed");
    assert!(!world.exists("later"));
    world.write("go", "");
    terminal.answers("Understood");
    wait_until("the command", || world.exists("later"));
    let request = &world.model.main_requests()[1];
    assert_has(&request.latest, "use the\nother branch");
    assert_lacks(&request.raw, "touch later");
    terminal.shows("› use the\n  other branch\n\n● Understood").shows("› half typed");
}

#[test]
fn a_line_typed_during_the_last_reply_is_not_lost() {
    let (world, gate) = (World::new(), Gate::default());
    let mut terminal = repl(&world, [say("First answer").paused(&gate), say("Second answer")]);
    terminal.enter("go").shows("First answer");
    terminal.enter("one more thing").shows("↳ one more thing");
    gate.open();
    terminal.answers("Second answer");
    assert_eq!(terminal.screen().matches("one more thing").count(), 1);
    assert_eq!(world.model.main_requests()[1].raw.matches("one more thing").count(), 1);
}

#[test]
fn after_ctrl_c_an_unsent_line_returns_to_the_prompt() {
    let world = World::new();
    let mut terminal = repl(&world, [held_command()]);
    terminal.enter("go");
    wait_for_pid(world.path("pid"));
    terminal.enter("not yet").shows("↳ not yet");
    terminal.press(CTRL_C).shows("Interrupted").shows("› not yet\n  claude");
    assert_eq!(world.model.main_requests().len(), 1);
}

/// A REPL at its prompt, with a scout at work until the gate opens.
fn with_a_scout(world: &World, gate: &Gate) -> Terminal {
    world.model.route("LOOK-AROUND", [say("Found it").held(gate)]);
    let launch =
        call("background_task", json!({"agent": "scout", "description": "survey", "prompt": "LOOK-AROUND"}));
    let mut terminal = repl(world, [launch, say("Launched"), say("Heard the news")]);
    terminal.enter("go").answers("Launched").shows("scout · thinking");
    terminal
}

#[test]
fn a_finished_task_wakes_an_idle_prompt() {
    let (world, gate) = (World::new(), Gate::default());
    let terminal = with_a_scout(&world, &gate);
    gate.open();
    terminal.answers("Heard the news");
}

#[test]
fn a_notice_leaves_a_half_typed_line_whole_and_the_wake_up_waits_for_it() {
    let (world, gate) = (World::new(), Gate::default());
    let mut terminal = with_a_scout(&world, &gate);
    let mentions = terminal.screen().matches("survey").count();
    terminal.press("hello world\x1b[D\x1b[D\x1b[D\x1b[D\x1b[Dbig ").shows("› hello big world");
    gate.open();
    terminal.wait_until("the notice", |terminal| terminal.screen().matches("survey").count() > mentions);
    terminal.press("wide ").shows("\n› hello big wide world\n");
    assert_eq!(terminal.screen().matches("hello").count(), 1);
    assert_eq!(world.model.main_requests().len(), 2);
    terminal.press("\x05\x15").answers("Heard the news");
}

#[test]
fn a_command_that_only_shows_answers_at_once_and_a_waiting_one_holds_up_no_message() {
    at_both_widths(|world, columns| {
        let mut terminal = opened(world.repl().script([held_command(), say("Understood")]), columns);
        terminal.enter("go");
        wait_for_pid(world.path("pid"));
        terminal.enter("/export notes.md").shows("↳ /export notes.md");
        terminal.enter("/cost").shows("Tokens in");
        terminal.enter("use the other branch").shows("↳ use the other branch");
        assert!(!world.exists("notes.md"));
        world.write("go", "");
        terminal.shows("Saved to");
        assert_has(&world.model.main_requests()[1].latest, "use the other branch");
    });
}

#[test]
fn a_command_answers_in_the_middle_of_a_streamed_answer() {
    let (world, gate) = (World::new(), Gate::default());
    let mut terminal = repl(&world, [say("First part.\n\nSecond part\n").paused(&gate)]);
    terminal.enter("go").shows("Second part");
    terminal.enter("/help").shows("/undo");
    gate.open();
    terminal.answers("● Second part");
    assert_has(&terminal.screen(), "● First part.");
    assert_eq!(terminal.screen().matches("Second part").count(), 1);
}

#[test]
fn up_takes_a_waiting_message_back() {
    at_both_widths(|world, columns| {
        let mut terminal = opened(world.repl().script([held_command(), say("Finished")]), columns);
        terminal.enter("go");
        wait_for_pid(world.path("pid"));
        terminal.enter("on second thoughts").shows("↳ on second thoughts");
        terminal.press(UP).shows("› on second thoughts\n").drops("↳");
        world.write("go", "");
        terminal.answers("Finished");
        assert_lacks(&world.model.main_requests()[1].raw, "second thoughts");
    });
}

#[test]
fn several_waiting_messages_stay_apart_after_ctrl_c() {
    at_both_widths(|world, columns| {
        let mut terminal = opened(world.repl().script([held_command(), say("Did the first")]), columns);
        terminal.enter("go");
        wait_for_pid(world.path("pid"));
        for message in ["first wish", "second wish", "!touch made"] {
            terminal.enter(message).shows(&format!("↳ {message}"));
        }
        terminal.press(CTRL_C).shows("Not sent: second wish\n  Not sent: !touch made\n\n› first wish\n");
        terminal.press("\r").answers("Did the first").shows("Not sent: !touch made\n\n› second wish\n");
        assert_lacks(&world.model.main_requests()[1].raw, "second wish");
        terminal.press(CTRL_C).shows("› !touch made\n");
        assert!(!world.exists("made"));
    });
}
