//! `resume`: giving a finished subagent more to do.

use super::{answer_in, follow_up, id_in, launch, on_first_task, opening, subagent, task_ids};
use crate::support::*;

#[test]
fn a_follow_up_keeps_the_id_the_role_and_all_that_was_read() {
    for flags in [&[][..], &["--no-session"]] {
        let world = World::new();
        world.write("a.txt", "WHAT-IT-READ\n");
        world.model.route("CHILD", [view("a.txt"), say("First."), create("a.txt", "new\n"), say("Second.")]);
        let run = world
            .prompt("go")
            .args(flags)
            .script([subagent("canvas", "CHILD"), follow_up("Rewrite it")])
            .run();
        assert_eq!(answer_in(&run.results[1]), "Second.");
        assert_has(&run.results[1].text, &format!("[{}: canvas completed", id_in(&run.results[0])));
        assert_has(&world.model.requests_of("CHILD").pop().unwrap().raw, "WHAT-IT-READ");
        assert_eq!(world.read("a.txt"), "new\n");
    }
}

#[test]
fn a_follow_up_in_a_fork_leaves_the_originals_subagent_as_it_was() {
    let world = World::new();
    world.model.route("CHILD", [say("First."), say("Second."), say("Third.")]);
    let run = world.prompt("go").args(["--output-format", "json"]).script([subagent("scout", "CHILD")]).run();
    let original = run.json()["session_id"].as_str().unwrap().to_owned();
    for flags in [&["-r", &original, "--fork"][..], &["-r", &original]] {
        let run = world.prompt("more").args(flags).script([follow_up("And?")]).run();
        assert_eq!(answer_in(&run.results[0]), "Second.");
    }
}

#[test]
fn a_background_task_can_be_followed_up_only_once_it_has_ended() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.route("CHILD", [say("First.").held(&gate), say("Second.")]);
    let again = |role: &'static str| {
        step(move |request| launch(role, "And?").with("resume", task_ids(request)[0].clone()))
    };
    let wait = || on_first_task("background_output");
    let script = [
        launch("scout", "CHILD"),
        again("scout"),
        opening(&gate, wait()),
        again("sage"),
        again("scout"),
        wait(),
    ];
    let run = world.run(script);
    assert_has(&run.results[1].text, "still running");
    assert_has(&run.results[3].text, "is a task of scout");
    assert_eq!(answer_in(&run.results[5]), "Second.");
}
