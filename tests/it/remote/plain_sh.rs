//! What is particular to a host that is reached through plain `sh`. `links.rs` has the tools.

use super::*;

fn busybox_world() -> World {
    let world = World::new();
    world.config(&format!("{NO_UPLOAD}access = 'full'\n"));
    world
}

#[test]
fn a_machine_that_no_binary_fits_works_and_all_are_told_why() {
    let world = World::new();
    world.keep_small_host();
    let board = world.bare_remote("board");
    world.executable(board.path("bin/uname"), "echo Linux riscv64");
    board.on_login("PATH=$HOME/bin:$PATH");
    let run = world.run([bash(WHERE).on("board"), call("lsp_status", json!({})).on("board")]);
    assert_ok(&run.results[0], "at-board");
    assert_has(&run.results[0].text, "plain sh");
    assert_failed(&run.results[1], "no small host for linux-riscv64");
    assert_has(&run.stderr, "no small host for linux-riscv64");
    assert_has(&world.myco(["hosts", "check"]).run().stdout, "plain sh on linux riscv64");
}

#[test]
fn a_small_host_that_does_not_run_there_is_sent_only_once() {
    let world = World::new();
    world.bare_remote("far");
    let small_host = world.keep_small_host();
    std::fs::remove_file(&small_host).unwrap();
    world.write(&small_host, &std::fs::read(host_binary()).unwrap()[..4096]);
    for is_first in [true, false] {
        let run = world.run([bash(WHERE).on("far")]);
        assert_ok(&run.results[0], "at-far");
        assert_has(&run.stderr, "cannot run there");
        assert_eq!(run.stderr.contains("Sent the small host"), is_first);
    }
}

#[test]
fn confinement_is_never_pretended() {
    let world = World::new();
    let far = world.busybox_remote("far", &[]);
    world.write(far.path("app/log"), "a line\n");
    std::os::unix::fs::symlink("..", far.path("app/up")).unwrap();
    let attempts = || {
        let script = [
            bash("touch made"),
            start_job("j", "touch made"),
            view("log"),
            create("up/made", ""),
            create("new", ""),
        ];
        world.run(script.map(|reply| reply.on("far"))).results
    };
    for level in ["read-only", "workspace"] {
        world.config(&format!("{NO_UPLOAD}cwd = 'app'\naccess = '{level}'\n"));
        let results = attempts();
        assert_failed(&results[0], "cannot enforce");
        assert_failed(&results[1], "cannot enforce");
        assert_ok(&results[2], "a line");
        assert_failed(&results[3], level);
        assert_eq!(world.exists(far.path("app/new")), level == "workspace");
        assert!(!world.exists(far.path("app/made")) && !world.exists(far.path("made")));
    }
}

#[test]
fn a_deny_rule_holds_through_the_hosts_own_links() {
    let world = World::new();
    let far = world.busybox_remote("far", &[]);
    world.write(far.path("secrets/key"), "needle-hidden\n");
    world.write(far.path("notes"), "needle-open\n");
    std::os::unix::fs::symlink("/home/far/secrets", far.path("side-door")).unwrap();
    world.config(&format!("{NO_UPLOAD}[permissions]\ndeny = ['Read(./secrets/**)']\n"));
    let grep = |path: &str| call("grep", json!({"pattern": "needle", "path": path}));
    let run = world.run([view("side-door/key"), grep("side-door"), grep(".")].map(|reply| reply.on("far")));
    assert!(run.results[0].is_error);
    assert_ok(&run.results[2], "needle-open");
    assert_lacks(&run.last_request().raw, "needle-hidden");
}

#[test]
fn ctrl_c_kills_the_command_and_keeps_the_link() {
    let world = busybox_world();
    let far = world.busybox_remote("far", &[]);
    let stubborn = "trap '' TERM; echo step-$((6*7)); sleep 600 & echo $! > pid; wait";
    let script = [bash(stubborn).on("far"), bash(WHERE).on("far"), say("Finished")];
    let mut terminal = world.repl().script(script).terminal();
    terminal.enter("go").expect("step-42");
    let command = wait_for_pid(far.path("pid"));
    terminal.press(CTRL_C);
    wait_for_death(command);
    terminal.expect("nterrupted").enter("again").expect("Finished");
    assert_ok(results(&world).last().unwrap(), "at-far");
    assert_eq!(connections(&world), 1);
}

#[test]
fn a_lost_link_is_an_unknown_outcome_and_ends_all_but_jobs() {
    for is_silent in [false, true] {
        let world = busybox_world();
        world.config(&format!("{NO_UPLOAD}[limits]\nheartbeat_secs = 1\n"));
        let far = world.busybox_remote("far", &[]);
        let script = [
            start_job("j", "until [ -e go ]; do sleep 1; done; echo survived"),
            bash("sleep 600 >/dev/null 2>&1 & echo $! > stray"),
            bash(LINGER),
            bash("touch go"),
            call("job", json!({"action": "wait", "job_id": "j"})),
        ];
        let myco = world.prompt("go").script(script.map(|reply| reply.on("far"))).spawn();
        let command = wait_for_pid(far.path("pid"));
        if is_silent {
            far.silence_link();
        } else {
            far.drop_link();
        }
        let run = myco.exits(0);
        assert_failed(&run.results[2], "outcome unknown");
        assert_has(&run.results[3].text, "Reconnected");
        assert_ok(&run.results[4], "survived");
        wait_for_death(command);
        wait_for_death(wait_for_pid(far.path("stray")));
    }
}

#[test]
fn a_command_behind_a_local_transport_dies_with_a_killed_myco() {
    let world = World::new();
    world.config("[hosts.box]\ncommand = ['env']\nupload = false\n");
    let myco = world.prompt("go").script([bash(LINGER).on("box")]).spawn();
    let command = wait_for_pid(world.path("pid"));
    myco.kill();
    wait_for_death(command);
}

#[test]
fn the_end_of_a_job_wakes_the_agent() {
    let world = busybox_world();
    let far = world.busybox_remote("far", &[]);
    let job = start_job("j", "until [ -e go ]; do sleep 1; done; echo loss-$((6*7))").on("far");
    let mut terminal = world.repl().script([job, say("Started it"), say("It has ended")]).terminal();
    terminal.enter("go").expect("Started it");
    world.write(far.path("go"), "");
    terminal.expect("It has ended");
    assert_has(&world.model.main_requests().last().unwrap().raw, "loss-42");
}

#[test]
fn its_guidance_arrives_and_its_secrets_do_not() {
    let world = World::new();
    let far = world.busybox_remote("far", &[]);
    world.write(far.path("app/AGENTS.md"), "Never restart the database.\r\n");
    world.write(far.path("app/.env"), "DB_PASSWORD='q8Zr-41xKp-77vT'\n");
    world.config(&format!("{NO_UPLOAD}cwd = '~/app'\n"));
    let run = world.run([bash("pwd; cut -d= -f2 .env; seq 20000").on("far")]);
    assert_ok(&run.results[0], "/home/far/app\n");
    assert_has(&run.results[0].text, "Never restart the database.");
    assert_has(&run.results[0].text, "on `local`");
    assert_lacks(&run.last_request().raw, "q8Zr");

    world.config(&format!("{NO_UPLOAD}cwd = 'gone'\n"));
    assert_failed(&world.run([bash("pwd").on("far")]).results[0], "cannot enter");
}

#[test]
fn a_full_disk_leaves_the_file_as_it_was() {
    let world = busybox_world();
    let far = world.bare_remote("far");
    far.on_login(
        "exec unshare -rm sh -c 'mount -t tmpfs -o size=16k none \"$HOME\" && cd && echo old > file && \
         exec sh -c \"$SSH_ORIGINAL_COMMAND\"'",
    );
    let script =
        [view("file"), create("file", &"new\n".repeat(20_000)), bash("cat file; ls -A | grep -c tmp")];
    let results = world.run(script.map(|reply| reply.on("far"))).results;
    assert_failed(&results[1], "cannot write file");
    assert_has(&results[2].text, "old\n0");
}

#[test]
fn a_wave_lands_on_the_hosts_files_and_rolls_back() {
    let world = World::new();
    let far = world.busybox_remote("far", &[]);
    world.config(&format!("{NO_UPLOAD}[wave]\nenabled = true\n"));
    world.write(far.path("a.txt"), "far old\n");
    world.write(far.path("b.txt"), "moved\n");
    world.write("a.txt", "near old\n");
    let edits = json!([{"old_str": "old", "new_str": "new"}]);
    let files = json!([{"path": "a.txt", "edits": edits}, {"path": "b.txt", "move_to": "sub/c.txt"}]);
    world.model.route("WORKER", [call("wave_submit", json!({"status": "done", "files": files}))]);
    let apply = step(|request| {
        let text = &request.results[0].text;
        call("wave_apply", json!({"task_ids": [&text[text.rfind("bg_").unwrap()..][..11]]})).on("far")
    });
    let worker = call("subagent", json!({"agent": "forge", "prompt": "WORKER"})).on("far");
    let script =
        [worker, apply, bash("cat a.txt sub/c.txt").on("far"), call("wave_rollback", json!({})).on("far")];
    let run = world.prompt("fan out").script(script).run();
    assert_has(&run.results[2].text, "far new\nmoved");
    assert_eq!(world.read(far.path("a.txt")) + &world.read(far.path("b.txt")), "far old\nmoved\n");
    assert_eq!(world.read("a.txt"), "near old\n");
}
