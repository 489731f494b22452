use super::{follow_up, id_in, launch, on_first_task, subagent, task_ids};
use crate::support::*;

pub fn world() -> World {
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
    let apply = step(|request| call("wave_apply", json!({"task_ids": [id_in(&request.results[0])]})));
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
        let told = world.model.requests_of("WORKER").pop().unwrap().results.last().unwrap().text.clone();
        assert_eq!(told.contains("did not see lines 2001-3000"), !lands);
        assert_eq!(run.results[2].is_error, !lands);
        assert_eq!(world.read("a.txt") == new, lands);
    }
}

pub fn hand_in(files: Value) -> Reply {
    call("wave_submit", json!({"status": "done", "files": files}))
}

/// Applies the worker of the first result, which was waited for.
pub fn apply_first() -> Reply {
    step(|request| call("wave_apply", json!({"task_ids": [id_in(&request.results[0])]})))
}

/// The results of the worker's own calls.
pub fn told_to_worker(world: &World) -> Vec<ToolResult> {
    world.model.requests_of("WORKER").pop().unwrap().results.clone()
}

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "edits": [{"old_str": old, "new_str": new}]})
}

fn land(world: &World, worker: impl IntoIterator<Item = Reply>) -> Run {
    world.model.route("WORKER", worker);
    world.prompt("fan out").script([subagent("forge", "WORKER"), apply_first()]).run()
}

#[test]
fn edits_deletions_and_renames_land_with_their_line_counts_and_roll_back() {
    let world = world();
    world.sh("printf 'one\\r\\ntwo\\r\\n' > edited; seq 3 > deleted; echo run > moved; chmod 755 moved");
    let files = json!([edit("edited", "two", "2\n3"), {"path": "deleted", "delete": true}, {"path": "moved", "move_to": "bin/run"}]);
    let run = land(&world, [view("deleted"), hand_in(files)]);
    for wanted in
        ["edited edited (+2 -1, bg_", "deleted deleted (+0 -3, bg_", "moved moved to bin/run (+0 -0, bg_"]
    {
        assert_has(&run.results[1].text, wanted);
    }
    assert_eq!(world.read("edited"), "one\r\n2\r\n3\r\n");
    assert_eq!(world.sh("test -x bin/run; ls"), "bin\nedited\n");
    assert_has(
        &world.model.requests_of("WORKER")[0].opening,
        &format!("start from {}", world.project.display()),
    );

    world.prompt("take it back").args(["-c"]).script([call("wave_rollback", json!({}))]).run();
    assert_eq!(world.sh("test -x moved; cat *"), "1\n2\n3\none\r\ntwo\r\nrun\n");
}

#[test]
fn a_worker_may_replace_or_delete_only_what_it_was_shown() {
    for worker in [
        submit("a.txt", "blind\n"),
        hand_in(json!([{"path": "a.txt", "delete": true}])),
        together([view("a.txt"), submit("a.txt", "blind\n")]),
    ] {
        let world = world();
        world.write("a.txt", "the user's\n");
        let run = land(&world, [worker]);
        assert_has(&told_to_worker(&world).pop().unwrap().text, "unread file");
        assert!(run.results[0].is_error);
        assert_has(&run.results[1].text, "its last wave_submit was refused");
        assert_eq!(world.read("a.txt"), "the user's\n");
    }
}

#[test]
fn a_file_that_lost_its_end_is_refused_at_once_and_can_be_mended_with_an_edit() {
    let world = world();
    let cases =
        |name: &str, count| -> String { (0..count).map(|n| format!("def {name}_{n}(): pass\n")).collect() };
    world.write("test.py", cases("old", 100));
    // It is longer than before, and says nothing of what it left out.
    let shortened = cases("new", 40) + &cases("old", 80);
    let both = json!([{"path": "test.py", "content": shortened}, {"path": "good.py", "content": "x\n"}]);
    let mended = hand_in(json!([edit("test.py", &cases("old", 50), "")]));
    let run = land(&world, [view("test.py"), hand_in(both), mended]);
    assert_has(&told_to_worker(&world)[1].text, "it would drop 20 of 100 lines");
    assert_has(&run.results[1].text, "edited test.py (+0 -50");
    assert!(world.exists("good.py"));
}

#[test]
fn submissions_add_up_by_path_and_what_was_given_up_is_named() {
    let world = world();
    world.write("a.txt", "one two\n");
    let first = json!([edit("a.txt", "one", "1"), {"path": "b.txt", "content": "first\n"}, {"path": "package.json", "content": "{}"}]);
    let second = json!([edit("./a.txt", "two", "2"), {"path": "b.txt", "content": "second\n"}]);
    let run = land(&world, [hand_in(first), hand_in(second)]);
    assert_eq!(world.read("a.txt") + &world.read("b.txt"), "1 2\nsecond\n");
    assert_has(&run.results[1].text, "did not hand them in again: package.json");
}

#[test]
fn a_last_submission_that_cannot_be_read_leaves_the_worker_unfinished() {
    let world = world();
    let run = land(&world, [submit("a.txt", "x\n"), hand_in(json!([{"file": 3}]))]);
    assert_has(&run.results[1].text, "its last wave_submit was refused");
    assert!(!world.exists("a.txt"));
}

#[test]
fn a_task_lands_once_unless_its_wave_was_taken_back() {
    let world = world();
    world.write("log", "start\n");
    world.model.route("WORKER", [hand_in(json!([edit("log", "start", "start more")]))]);
    let rollback = call("wave_rollback", json!({}));
    let script = [subagent("forge", "WORKER"), apply_first(), apply_first(), rollback, apply_first()];
    let run = world.prompt("fan out").script(script).run();
    assert_has(&run.results[2].text, "has already landed");
    assert!(!run.results[4].is_error);
    assert_eq!(world.read("log"), "start more\n");
}

#[test]
fn a_follow_up_after_landing_hands_in_only_what_is_new() {
    let world = world();
    world.write("log", "start\n");
    let append = |word: &str| hand_in(json!([edit("log", "start", &format!("start {word}"))]));
    world.model.route("WORKER", [append("one"), say("Done."), append("two"), say("Done.")]);
    let script = [subagent("forge", "WORKER"), apply_first(), follow_up("Again"), apply_first()];
    world.prompt("fan out").script(script).run();
    assert_eq!(world.read("log"), "start two one\n");
}

#[test]
fn a_worker_with_no_files_is_named() {
    let world = world();
    world.model.route("WORKER-A", [submit("a.txt", "x\n")]);
    world.model.route("WORKER-B", [hand_in(json!([]))]);
    let launches = together([launch("forge", "WORKER-A"), launch("forge", "WORKER-B")]);
    let run = world.prompt("fan out").script([launches, wait_for_all(), apply_all()]).run();
    let idle = &task_ids(run.last_request())[1];
    assert_has(&run.results.last().unwrap().text, &format!("{idle}: It handed in no files."));
    assert!(world.exists("a.txt"));
}

#[test]
fn files_for_one_host_do_not_land_on_another() {
    let world = world();
    let remote = world.remote("box");
    for file in [world.path("a.txt"), remote.path("a.txt")] {
        world.write(file, "old\n");
    }
    world.model.route("WORKER", [hand_in(json!([edit("a.txt", "old", "new")]))]);
    let there =
        step(|request| call("wave_apply", json!({"task_ids": [id_in(&request.results[0])], "host": "box"})));
    let run =
        world.prompt("fan out").script([subagent("forge", "WORKER").on("box"), apply_first(), there]).run();
    assert_has(&run.results[1].text, "its files are for the host `box`");
    assert_eq!(world.read("a.txt") + &world.read(remote.path("a.txt")), "old\nnew\n");
}

#[test]
fn a_worker_whose_session_holds_only_its_call_as_the_first_release_saved_it_can_be_applied() {
    let world = world();
    world.model.route("WORKER", [submit("a.txt", "new\n")]);
    world.prompt("fan out").script([subagent("forge", "WORKER")]).run();
    let mut removed = 0;
    for file in world.files("~/.myco/session") {
        let log = world.read(&file);
        let kept: String =
            log.split_inclusive('\n').filter(|line| !line.starts_with("{\"type\":\"submission\"")).collect();
        removed += log.lines().count() - kept.lines().count();
        world.write(file, kept);
    }
    assert_eq!(removed, 1);
    world.prompt("apply").args(["-c"]).script([apply_first()]).run();
    assert_eq!(world.read("a.txt"), "new\n");
}

#[test]
fn tasks_and_a_submission_of_format_2_open_whole() {
    let world = world();
    world.write("hello.txt", "Hello\n");
    world.git_commit();
    let ids = ["c4e40000-0000-4000-8000-000000000001", "c4e40000-0000-4000-8000-000000000002"];
    for (name, id) in ["main", "worker"].into_iter().zip(ids) {
        for extension in ["json", "jsonl"] {
            let sample = world.read(fixture(&format!("v2/crew/{name}.{extension}")));
            world.write(format!("~/.myco/session/c4/{id}.{extension}"), sample);
        }
    }
    let script = [
        call("background_output", json!({"task_id": "bg_00000002"})),
        call("wave_apply", json!({"task_ids": ["bg_00000001"]})),
    ];
    let run = world.prompt("go on").args(["-r", ids[0]]).script(script).run();
    assert_lacks(&run.stderr, "Damaged");
    assert_has(&run.results[0].text, "changed after the verifier began: hello.txt.");
    assert_has(&run.results[1].text, "did not hand them in again: package.json");
    assert_eq!(world.read("welcome.txt"), "Welcome\n");
}
