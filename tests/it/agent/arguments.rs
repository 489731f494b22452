use crate::support::*;

#[test]
fn wrong_usage_exits_2_and_names_the_fault() {
    let world = World::new();
    for (arguments, named) in [
        (&["--frob"][..], "--frob"),
        (&["--access", "root"], "read-only"),
        (&["--max-turns", "0"], "above 0"),
        (&["--max-budget-usd", "NaN"], "dollars"),
        (&["--model"], "--model"),
        (&["--fork"], "--continue"),
        (&["--output-format", "text"], "-p"),
        (&["-p", "go", "--resume"], "needs an id"),
        (&["-p", "go", "--tools", "bash,browse"], "`browse`"),
        (&["-p", "go", "--agent", "nobody"], "build, plan"),
        (&["sessions", "prune"], "export ID"),
        (&["doctr"], "myco doctor"),
        (&["--help", "nothing"], "hosts"),
    ] {
        assert_has(&world.myco(arguments).exits(2).stderr, named);
    }
    assert!(world.model.requests().is_empty());
}

#[test]
fn wrong_usage_is_json_too_where_that_was_asked_for() {
    let run = World::new().myco(["--frob", "-p", "go", "--output-format", "json"]).exits(2);
    assert_eq!(run.json()["is_error"], true);
}

#[test]
fn a_prompt_may_look_like_an_option_or_a_subcommand() {
    let world = World::new();
    for prompt in ["- fix this\n- and that", "--force is broken", "update"] {
        assert_eq!(world.prompt(prompt).run().requests[0].latest, prompt);
    }
}

#[test]
fn the_directory_changes_first() {
    let world = World::new();
    world.write("sub/AGENTS.md", "RULE-OF-SUB");
    assert_has(&world.prompt("go").args(["-C", "sub"]).run().requests[0].system, "RULE-OF-SUB");
    assert_has(&world.prompt("go").args(["-C", "absent"]).exits(1).stderr, "cannot change to absent");
}

#[test]
fn help_and_version_read_no_config() {
    let world = World::new();
    world.write("~/.myco/config.toml", "= broken");
    for (arguments, wanted) in
        [(&["--version"][..], "myco 0."), (&["-h"], "--done-when"), (&["--help", "crew"], "scout")]
    {
        let run = world.myco(arguments).run();
        assert_has(&run.stdout, wanted);
        assert_eq!(run.stderr, "");
    }
}
