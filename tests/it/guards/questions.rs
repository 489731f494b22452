//! The lasting answers to the question of `ask` access.

use super::*;

fn asking(world: &World, script: impl IntoIterator<Item = Reply>) -> Terminal {
    let mut terminal = world.repl().args(["--access", "ask"]).script(script).terminal();
    terminal.enter("go");
    terminal
}

#[test]
fn always_for_commands_like_this_shows_its_rule_and_keeps_it_for_the_project() {
    let world = world_with_programs();
    let mut terminal = asking(&world, [bash("cd . && ok first"), bash("ok second"), bash("rm a.log")]);
    terminal.expect("like this: Bash(ok *)").enter("c").expect("~/.myco/rules/project-");
    terminal.expect("like this: Bash(rm a.log)");
    assert_eq!(take_log(&world), "ok first\nok second\n");
    drop(terminal);

    let world_again = || under_ask(&world);
    assert_outcomes(world_again(), &[(Outcome::Runs, &["ok third"]), (Outcome::Asks, &["other"])]);
    world.sh("mkdir ../elsewhere");
    assert_outcomes(world_again().dir("../elsewhere"), &[(Outcome::Asks, &["ok"])]);
}

#[test]
fn rules_that_were_saved_in_version_1_still_hold() {
    let world = world_with_programs();
    let hash = blake3::hash(world.project.to_str().unwrap().as_bytes()).to_string();
    world.write(
        format!("~/.myco/rules/project-{}.json", &hash[..16]),
        std::fs::read(fixture("v2/rules.json")).unwrap(),
    );
    assert_outcomes(under_ask(&world), &[(Outcome::Runs, &["ok a"]), (Outcome::Asks, &["other"])]);
}

#[test]
fn all_edits_here_covers_the_working_directory_and_no_command() {
    let world = World::new();
    let mut terminal =
        asking(&world, [create("one", "1"), create("sub/two", "2"), create("../outside", "3")]);
    terminal.expect("[e] all edits here").enter("e").expect("outside").expect("[y] yes");
    assert!(world.exists("sub/two") && !world.exists("../outside"));
    world.model.script([bash("touch by-command")]);
    terminal.enter("y").expect("touch by-command").expect("[y] yes");
    assert!(!world.exists("by-command"));
}

#[test]
fn an_ask_rule_asks_even_after_always_and_says_why() {
    let world = world_with_programs();
    world.config("permissions.ask = ['Bash(ok push *)']");
    let mut terminal = asking(&world, [bash("other"), bash("ok push"), say("Pushed")]);
    terminal.expect("always for this host").enter("a").expect("Bash(ok push *)").expect("[y] yes");
    assert_eq!(take_log(&world), "other \n");
    terminal.enter("y").expect("Pushed");
    assert_eq!(take_log(&world), "ok push\n");
}
