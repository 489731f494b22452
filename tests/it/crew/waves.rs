use super::{launch, on_first_task, subagent, task_ids};
use crate::support::*;

fn world() -> World {
    let world = World::new();
    world.config("[wave]\nenabled = true\n");
    world
}

fn submit(path: &str, content: &str) -> Reply {
    call("wave_submit", json!({"status": "done", "files": [{"path": path, "content": content}]}))
}

fn wait_for_all() -> Reply {
    step(|request| {
        together(
            task_ids(request)
                .iter()
                .map(|id| call("background_output", json!({"task_id": id, "wait": true}))),
        )
    })
}

fn apply_all() -> Reply {
    step(|request| call("wave_apply", json!({"task_ids": task_ids(request)})))
}

#[test]
fn waves_need_the_setting_and_the_users_words() {
    let off = World::new();
    let run = off.prompt("fan out").script([launch("forge", "x")]).run();
    assert!(run.results[0].is_error && !run.requests[0].offers("wave_apply"));
    assert_lacks(&run.requests[0].latest, "Mode: ");

    let script = [launch("forge", "x"), call("wave_apply", json!({"task_ids": ["bg_00000000"]}))];
    let run = world().prompt("build it").stdin("parallel mode").script(script).run();
    run.results.iter().for_each(|result| assert_has(&result.text, "until the user types"));
}

#[test]
fn a_wave_lands_on_a_remote_after_a_resume_unseen_by_the_main_agent() {
    let world = world();
    let remote = world.remote("box");
    world.model.route("WORKER-A", [bash("touch escaped"), submit("a.txt", "PAYLOAD-A\n")]);
    world.model.route("WORKER-B", [submit("sub/b.txt", "PAYLOAD-B\n")]);
    let launches = together([launch("forge", "WORKER-A"), launch("forge", "WORKER-B")]);
    world.prompt("Parallel mode: build").script([launches, wait_for_all()]).run();

    let apply = step(|request| call("wave_apply", json!({"task_ids": task_ids(request), "host": "box"})));
    let run = world.prompt("apply").args(["-c"]).script([apply]).run();
    assert_eq!(
        world.read(remote.path("a.txt")) + &world.read(remote.path("sub/b.txt")),
        "PAYLOAD-A\nPAYLOAD-B\n"
    );
    assert_lacks(&run.last_request().raw, "PAYLOAD");
    assert!(!world.exists("escaped"));

    world.prompt("take it back").args(["-c"]).script([call("wave_rollback", json!({"host": "box"}))]).run();
    assert!(!world.exists(remote.path("a.txt")));
}

#[test]
fn a_worker_that_is_waited_for_can_be_applied_with_no_session_saved() {
    let world = world();
    world.model.route("WORKER", [submit("a.txt", "new\n")]);
    let apply = step(|request| {
        let text = &request.results[0].text;
        call("wave_apply", json!({"task_ids": [text[text.find("bg_").unwrap()..][..11]]}))
    });
    world.prompt("fan out").args(["--no-session"]).script([subagent("forge", "WORKER"), apply]).run();
    assert_eq!(world.read("a.txt"), "new\n");
}

#[test]
fn a_blocked_or_silent_worker_refuses_the_wave_by_name() {
    let world = world();
    world.model.route("WORKER-GOOD", [submit("good.txt", "fine\n")]);
    world
        .model
        .route("WORKER-STUCK", [call("wave_submit", json!({"status": "blocked", "reason": "no schema"}))]);
    world.model.route("WORKER-SILENT", [say("I forgot.")]);
    let launches = together(["WORKER-GOOD", "WORKER-STUCK", "WORKER-SILENT"].map(|it| launch("forge", it)));
    let run = world.prompt("fan out").script([launches, wait_for_all(), apply_all()]).run();
    let (ids, refusal) = (task_ids(run.last_request()), &run.results.last().unwrap().text);
    assert_has(refusal, &format!("{}: it is blocked: no schema", ids[1]));
    assert_has(refusal, &format!("{}: it never finished", ids[2]));
    assert!(!world.exists("good.txt"));
}

#[test]
fn a_file_that_changed_after_its_worker_read_it_refuses_the_wave() {
    let world = world();
    world.write("a.txt", "old\n");
    world.model.route("WORKER", [view("a.txt"), submit("a.txt", "new\n")]);
    let script = [
        launch("forge", "WORKER"),
        on_first_task("background_output"),
        bash("echo mine > a.txt"),
        apply_all(),
    ];
    assert!(world.prompt("fan out").script(script).run().results[3].is_error);
    assert_eq!(world.read("a.txt"), "mine\n");
}

#[test]
fn looking_again_after_handing_in_does_not_freshen_a_workers_file() {
    let world = world();
    let file = world.write("a.txt", "old\n");
    let edited = step(move |_| {
        std::fs::write(&file, "the user's\n").unwrap();
        view("a.txt")
    });
    world.model.route("WORKER", [view("a.txt"), submit("a.txt", "new\n"), edited]);
    let script = [launch("forge", "WORKER"), wait_for_all(), apply_all()];
    assert!(world.prompt("fan out").script(script).run().results[2].is_error);
    assert_eq!(world.read("a.txt"), "the user's\n");
}

#[test]
fn a_worker_must_have_seen_every_line_of_a_file_that_it_began_to_read() {
    let (old, new) = ("old\n".repeat(3000), "new\n".repeat(3000));
    let rest = view("a.txt").with("view_range", json!([2001, -1]));
    for (views, lands) in [(vec![view("a.txt")], false), (vec![view("a.txt"), rest], true)] {
        let world = world();
        world.write("a.txt", &old);
        world.model.route("WORKER", views.into_iter().chain([submit("a.txt", &new)]));
        let script = [launch("forge", "WORKER"), on_first_task("background_output"), apply_all()];
        let run = world.prompt("fan out").script(script).run();
        assert_eq!(run.results[2].text.contains("did not see lines 2001-3000"), !lands);
        assert_eq!(world.read("a.txt") == new, lands);
    }
}
