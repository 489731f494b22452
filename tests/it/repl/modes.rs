//! Access levels and plan mode, changed from within a session.

use super::*;

const PLAN: &str = "Make the file.\n\nDone when: it exists";

#[test]
fn a_finished_plan_is_a_question_whose_first_choice_goes_ahead() {
    at_both_widths(|world, columns| {
        let script = [say(PLAN), bash("touch made"), say("Finished")];
        let mut terminal = opened(world.repl().args(["--plan"]).script(script), columns);
        terminal.shows("plan mode");
        terminal.enter("go").shows("? Carry out this plan?\n▸ Go ahead\n");
        terminal.press("\r").answers("Finished").drops("plan mode");
        assert!(world.exists("made"));
    });
}

#[test]
fn a_plan_can_go_ahead_with_approvals() {
    let world = World::new();
    let mut terminal =
        ready(world.repl().args(["--plan"]).script([say(PLAN), bash("touch made")]).terminal());
    terminal.enter("go").shows("▸ Go ahead\n");
    terminal.press(DOWN).press("\r").shows("[y] yes");
    assert!(!world.exists("made"));
}

#[test]
fn words_at_a_plan_keep_planning_and_an_answer_that_is_no_plan_asks_nothing() {
    let world = World::new();
    let script = [say(PLAN), bash("touch made"), say("Which name?")];
    let mut terminal = ready(world.repl().args(["--plan"]).script(script).terminal());
    terminal.enter("go").shows("Keep planning");
    terminal.enter("go slower").answers("Which name?").shows("plan mode");
    assert_has(&world.model.main_requests()[1].latest, "go slower");
    assert!(!world.exists("made"));
}

#[test]
fn an_enter_that_was_meant_for_a_half_written_message_starts_no_plan() {
    let (world, gate) = (World::new(), Gate::default());
    let mut terminal = ready(world.repl().args(["--plan"]).script([say(PLAN).held(&gate)]).terminal());
    terminal.enter("go");
    world.model.wait_for_request(0);
    terminal.press("one more wish").shows("› one more wish");
    gate.open();
    terminal.shows("Keep planning");
    terminal.press("\r").press(ESC).answers("→ declined").shows("› one more wish");
    assert_eq!(world.model.main_requests().len(), 1);
}

#[test]
fn access_changes_within_the_ceiling_and_a_resume_keeps_it() {
    let world = World::new();
    let launch = world.repl().args(["--access", "workspace"]).script([create("made", "x"), say("Could not")]);
    let mut terminal = ready(launch.terminal());
    terminal.shows("workspace access on local");
    terminal.enter("/access full").shows("wider than this session's ceiling");
    terminal.enter("/access read-only").shows("read-only access on local");
    terminal.enter("go").answers("Could not").shows("refused, not run");
    assert_lacks(&terminal.screen(), "Describe the change");
    terminal.leave();
    assert!(!world.exists("made"));

    let mut resumed = ready(world.repl().args(["-c"]).terminal());
    resumed.shows("read-only access on local");
    resumed.enter("/access full").shows("wider than this session's ceiling");
    resumed.enter("/access workspace").shows("workspace access on local");
}

#[test]
fn a_new_session_keeps_the_chosen_level() {
    let world = World::new();
    let mut terminal = repl(&world, []);
    terminal.enter("/access read-only").shows("read-only access on local");
    terminal.enter("/new").shows("New session");
    terminal
        .enter("/access")
        .comes_to("the level", |screen| screen.matches("Access: read-only").count() == 2);
}

#[test]
fn shift_tab_steps_through_the_modes() {
    at_both_widths(|world, columns| {
        let mut terminal = opened(world.repl(), columns);
        terminal.shows("full access");
        terminal.press(SHIFT_TAB).shows("ask access");
        terminal.press(SHIFT_TAB).shows("plan mode");
        terminal.press(SHIFT_TAB).drops("plan mode").shows("full access");
    });
}

#[test]
fn a_level_that_is_changed_during_a_turn_binds_its_next_call() {
    let (world, gate) = (World::new(), Gate::default());
    let script = [held_command(), bash("touch asked"), bash("touch unasked").held(&gate), say("Finished")];
    let mut terminal = repl(&world, script);
    terminal.enter("go");
    wait_for_pid(world.path("pid"));
    terminal.press(SHIFT_TAB).shows("ask access");
    world.write("go", "");
    terminal.shows("[y] yes");
    terminal.enter("y").shows("→ yes");
    terminal.press(SHIFT_TAB).shows("full access");
    gate.open();
    terminal.answers("Finished");
    assert!(world.exists("asked") && world.exists("unasked"));
}

#[test]
fn the_footer_names_the_host_at_work_with_its_own_level() {
    at_both_widths(|world, columns| {
        world.remote("web1");
        world.config("[hosts.web1]\naccess = \"read-only\"\n");
        let mut terminal = opened(world.repl().script([bash("true").on("web1"), say("Looked")]), columns);
        terminal.enter("go").answers("Looked").shows("read-only access on web1");
    });
}
