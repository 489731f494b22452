//! `/review`.

use super::*;

/// `main` has one commit, `work` has two more, and one file is changed but not committed.
fn project(world: &World) {
    world.write("a.py", "before\n");
    world.git_commit();
    world.sh("git branch -M main; git checkout -qb work; echo EARLIER > b.py");
    world.git_commit();
    world.write("c.py", "LATER\n");
    world.git_commit();
    world.write("a.py", "DIRTY\n");
}

#[test]
fn the_uncommitted_change_is_reviewed_and_only_the_findings_are_shown() {
    at_both_widths(|world, columns| {
        project(world);
        world.write(".env", "PASSWORD=hunter2\n");
        let mut terminal = opened(world.repl().script([say("- `a.py:1` major: no code")]), columns);
        terminal.enter("/review").answers("a.py:1");
        assert_has(&terminal.screen(), "› /review\n\n● ");
        let sent = &world.model.main_requests()[0].latest;
        assert_has(sent, "path:line");
        assert_has(sent, "+DIRTY");
        assert_lacks(sent, "hunter2");
    });
}

#[test]
fn a_branch_a_commit_or_a_range_can_be_named_with_a_focus() {
    let world = World::new();
    project(&world);
    for (arguments, expected) in [
        ("uncommitted mind the FOCUS", vec!["+DIRTY", "FOCUS"]),
        ("work", vec!["+EARLIER", "+LATER"]),
        ("main", vec!["+DIRTY", "+EARLIER", "+LATER"]),
        ("HEAD~1 FOCUS", vec!["+EARLIER", "FOCUS"]),
        ("HEAD~1..HEAD", vec!["+LATER"]),
    ] {
        let sent = world.prompt(&format!("/review {arguments}")).run().requests[0].latest.clone();
        let mut found = vec!["+DIRTY", "+EARLIER", "+LATER", "FOCUS"];
        found.retain(|mark| sent.contains(mark));
        assert_eq!(found, expected, "{arguments}");
    }
    world.sh("git checkout -q a.py");
    let run = world.prompt("/review").run();
    assert_has(&run.stderr, "Nothing is uncommitted");
    assert_has(&run.requests[0].latest, "+EARLIER");
}

#[test]
fn on_a_remote_place_of_work_it_is_that_change_which_is_reviewed() {
    let world = World::new();
    project(&world);
    let gpu = world.remote("gpu");
    world.write(gpu.path("study/train.py"), "FAR-AWAY\n");
    world.sh(&format!("git init -q {:?}", gpu.path("study")));
    let run = world.repl().args(["--host", "gpu:study"]).stdin("/review\n/status\n").run();
    assert_has(&run.requests[0].latest, "+FAR-AWAY");
    assert_lacks(&run.requests[0].latest, "DIRTY");
    assert_has(&run.stdout, "gpu:study");
}

#[test]
fn with_nothing_to_review_no_model_is_asked() {
    let world = World::new();
    assert_has(&world.prompt("/review").exits(1).stderr, "no git repository");
    project(&world);
    world.sh("git checkout -q a.py");
    assert_has(&world.prompt("/review uncommitted").exits(1).stderr, "no change to review");
    for unknown in ["security", "--output=written"] {
        assert_has(&world.prompt(&format!("/review {unknown}")).exits(1).stderr, "/review uncommitted FOCUS");
    }
    assert!(world.model.requests().is_empty() && !world.exists("written"));
}

#[test]
fn a_review_changes_nothing_but_the_next_turn_may() {
    let world = World::new();
    project(&world);
    let script = [create("in-review", "x"), say("Reviewed"), create("after", "x")];
    world.repl().stdin("/review\nfix it\n").script(script).run();
    assert!(!world.exists("in-review") && world.exists("after"));
}

#[test]
fn a_second_reviewer_is_shown_the_same_change() {
    let world = World::new();
    project(&world);
    world.model.route("CHILD", []);
    let second = call("subagent", json!({"agent": "sage", "prompt": "CHILD: look it over"}));
    world.prompt("/review HEAD~1").script([second]).run();
    let brief = &world.model.requests_of("CHILD")[0].opening;
    assert_has(brief, "+EARLIER");
    assert_lacks(brief, "+DIRTY");
}

#[test]
fn a_review_command_of_the_users_own_is_the_one_that_runs() {
    let world = World::new();
    world.write(".claude/commands/review.md", "OUR-CHECKLIST");
    assert_has(&world.prompt("/review").run().requests[0].latest, "OUR-CHECKLIST");
    assert_eq!(world.prompt("/help").run().stdout.matches("`/review").count(), 1);
}
