//! What a session leaves on its remotes: edits to undo, and jobs to hear from.

use super::*;

/// Types `lines` into the directory's newest session, and gives all that was printed.
fn resume(world: &World, lines: &str) -> String {
    let run = world.repl().args(["--continue"]).stdin(lines).run();
    run.stdout + &run.stderr
}

#[test]
fn undo_and_diff_reach_every_host_turn_by_turn_after_a_resume() {
    let world = World::new();
    let (one, two, _unused) = (world.remote("one"), world.remote("two"), world.remote("unused"));
    world.write(two.path("copied"), "old\n");
    let first = [create("first", "1\n").on("one"), say("One")];
    let second = [create("second", "2\n"), copy_file(("local", "second"), ("two", "copied")), say("Two")];
    world.repl().stdin("a\nb\n").script(first.into_iter().chain(second)).run();

    let diff = resume(&world, "/diff\n");
    ["+1", "+2", "-old", "one", "two"].iter().for_each(|wanted| assert_has(&diff, wanted));
    assert_has(&resume(&world, "/undo\n"), "shell commands");
    assert!(!world.exists("second") && world.exists(one.path("first")));
    assert_eq!(world.read(two.path("copied")), "old\n");
    assert_has(&resume(&world, "/undo\n/undo\n"), "Nothing to undo");
    assert!(!world.exists(one.path("first")));
    assert!(world.ssh_calls().iter().all(|call| !call.contains("unused")));
}

#[test]
fn an_unreachable_host_is_reported_rather_than_an_earlier_turn_undone() {
    let world = World::new();
    let one = world.remote("one");
    let script = [create("earlier", "x"), say("One"), create("later", "x").on("one"), say("Two")];
    world.repl().stdin("a\nb\n").script(script).run();
    one.on_login("exit 255");
    assert_has(&resume(&world, "/undo\n"), "cannot connect");
    assert!(world.exists("earlier") && world.exists(one.path("later")));
    one.on_login("");
    resume(&world, "/undo\n");
    assert!(world.exists("earlier") && !world.exists(one.path("later")));
}

#[test]
fn a_host_that_is_gone_for_good_does_not_block_earlier_turns() {
    let world = World::new();
    world.remote("one");
    let script = [create("earlier", "x"), say("One"), create("later", "x").on("one"), say("Two")];
    world.repl().stdin("a\nb\n").script(script).run();
    world.write("~/.ssh/config", "");
    assert_has(&resume(&world, "/undo\n/undo\n"), "no host `one`");
    assert!(!world.exists("earlier"));
}

#[test]
fn undo_leaves_a_host_alone_that_has_become_read_only() {
    let world = World::new();
    let one = world.remote("one");
    world.run([create("made", "x").on("one")]);
    world.config("[hosts.one]\naccess = \"read-only\"\n");
    assert_has(&resume(&world, "/undo\n"), "read-only");
    assert!(world.exists(one.path("made")));
}

#[test]
fn a_version_1_list_of_visited_hosts_is_read() {
    let world = World::new();
    world.remote("gpu").on_login("echo gpu was asked >&2; exit 255");
    world.remote("web").on_login("echo web was asked >&2; exit 255");
    let id = world.prompt("go").args(["--output-format", "json"]).run().json()["session_id"].clone();
    let sample = std::fs::read(fixture("v1/visits.json")).unwrap();
    world.write(format!("~/.myco/visits/{}.json", id.as_str().unwrap()), sample);
    assert_has(&resume(&world, "/diff\n"), "web was asked");
    assert_has(&resume(&world, "/jobs\n"), "gpu was asked");
}

#[test]
fn a_job_that_ends_after_a_dropped_link_wakes_the_agent_once() {
    let world = World::new();
    let gpu = world.remote("gpu");
    world.config(ALL_FULL);
    let job =
        start_job("train", "until [ -e go ]; do sleep 0.1; done; echo loss-$((6*7)); exit 37").on("gpu");
    let mut terminal =
        world.repl().script([job, say("Started"), say("It ended"), say("Only once")]).terminal();
    terminal.enter("go").expect("Started");
    terminal.enter("/jobs").expect("train").expect("running");
    gpu.drop_link();
    world.write(gpu.path("go"), "");
    terminal.expect("It ended").enter("and now?").expect("Only once");
    let requests = world.model.main_requests();
    ["gpu", "loss-42", "37"].iter().for_each(|wanted| assert_has(&requests[2].latest, wanted));
    assert_eq!((requests.len(), requests[3].user_text().matches("loss-42").count()), (4, 1));
}

#[test]
fn a_job_of_an_earlier_run_wakes_the_resumed_session() {
    for host in ["local", "gpu"] {
        let world = World::new();
        world.remote("gpu");
        world.config(ALL_FULL);
        let wait = format!("until [ -e {} ]; do sleep 0.1; done; exit 37", world.path("go").display());
        world.run([start_job("train", &wait).on(host)]);
        let mut terminal = world.repl().args(["-c"]).script([say("Waiting"), say("It ended")]).terminal();
        terminal.enter("carry on").expect("Waiting");
        world.write("go", "");
        terminal.expect("It ended");
        let last = world.model.main_requests().pop().unwrap();
        [host, "train", "37"].iter().for_each(|wanted| assert_has(&last.latest, wanted));
    }
}

#[test]
fn a_job_outlives_myco_and_a_resumed_session_lists_it() {
    let world = World::new();
    let gpu = world.remote("gpu");
    world.run([start_job("train", "until [ -e go ]; do sleep 0.1; done; exit 37").on("gpu")]);
    let listed = resume(&world, "/jobs\n");
    ["gpu", "train", "running"].iter().for_each(|wanted| assert_has(&listed, wanted));
    world.write(gpu.path("go"), "");
    let run = world.run([call("job", json!({"action": "wait", "job_id": "train"})).on("gpu")]);
    assert_has(&run.results[0].text, "37");
}

#[test]
fn slash_hosts_shows_ok_idle_and_down_with_the_reason() {
    let world = World::new();
    world.remote("live");
    world.remote("unused");
    world.remote("broken").on_login("echo no route >&2; exit 255");
    let run = world.repl().stdin("go\n/hosts\n").script([bash("true").on("live,broken"), say("Done")]).run();
    let row =
        |name: &str| run.stdout.lines().rfind(|line| line.contains(name) && line.contains("full")).unwrap();
    for (name, state) in [("local", "ok"), ("live", "ok"), ("unused", "idle"), ("broken", "DOWN")] {
        assert_has(row(name), state);
    }
    assert_has(run.stdout.rsplit_once("DOWN").unwrap().1, "no route");
}

#[test]
fn a_subagents_remote_shell_ends_with_it() {
    let world = World::new();
    world.remote("one");
    let shell = bash("echo $$ > pid; exec sleep 600").with("action", "start").on("one");
    let started = bash("until [ -s pid ]; do sleep 0.05; done").on("one");
    world.model.route("CHILD", [shell, started, say("ok")]);
    let outlive =
        bash("while kill -0 $(cat pid) 2>/dev/null; do sleep 0.05; done; echo ended-$(wc -l < pid)");
    let run = world.run([call("subagent", json!({"prompt": "CHILD"})), outlive.on("one")]);
    assert_ok(&run.results[1], "ended-1");
}

#[test]
fn a_remotes_shells_and_guidance_outlast_a_compaction() {
    let world = World::new();
    world.write(world.remote("one").path("AGENTS.md"), "Mind the gap.\n");
    let shell = call("bash", json!({"action": "start", "session_id": "debugger"})).on("one");
    let script = [shell, say("Opened"), say("A summary."), bash("true").on("one"), say("Done")];
    let run = world.repl().stdin("open\n/compact\nagain\n").script(script).run();
    assert_has(&run.last_request().user_text(), "On one: Open bash sessions:\n- debugger");
    assert_has(&run.last_request().results.last().unwrap().text, "Mind the gap.");
}

#[test]
fn hosts_that_share_a_home_directory_each_undo_their_own_writes() {
    let world = World::new();
    let (one, two) = (world.remote("one"), world.remote("two"));
    two.on_login(&format!(
        "export HOME={}; PATH={}:$PATH",
        one.home.display(),
        two.path(".local/bin").display()
    ));
    let edits = (0..8).flat_map(|n| ["one", "two"].map(|host| create(&format!("new/{n}"), "x").on(host)));
    world.run([together(edits)]);
    let report = resume(&world, "/undo\n");
    assert_has(&report, "**one, two**");
    assert_eq!(report.matches("deleted").count(), 8, "{report}");
    assert!(!world.exists(one.path("new")) && !world.exists(two.path("new")));
}

#[test]
fn an_undo_that_spares_a_file_does_not_claim_success() {
    let world = World::new();
    world.run([create("made", "x"), bash("echo mine > made")]);
    assert_has(&resume(&world, "/undo\n"), "not all undone");
}

#[test]
fn a_job_that_ends_behind_a_silent_link_still_wakes_the_agent() {
    let world = World::new();
    let gpu = world.remote("gpu");
    world.config(&format!("{ALL_FULL}[limits]\nheartbeat_secs = 1\n"));
    let job = start_job("train", "until [ -e go ]; do sleep 0.1; done").on("gpu");
    let mut terminal = world.repl().script([job, say("Started"), say("It ended")]).terminal();
    terminal.enter("go").expect("Started");
    gpu.silence_link();
    world.write(gpu.path("go"), "");
    terminal.expect("It ended");
}

/// A REPL that waits for a job, which ends after its link has gone silent.
fn waiting_on_a_silent_link(world: &World, heartbeat_secs: u32) -> Terminal {
    let gpu = world.remote("gpu");
    world.config(&format!("{ALL_FULL}[limits]\nheartbeat_secs = {heartbeat_secs}\n"));
    let job =
        start_job("train", "until [ -e go ]; do echo tick-$((6*7)); sleep 0.1; done; exit 37").on("gpu");
    let wait = call("job", json!({"action": "wait", "job_id": "train"})).on("gpu");
    let mut terminal = world.repl().script([job, say("Started"), wait]).terminal();
    terminal.enter("go").expect("Started").enter("wait").expect("job wait").expect("tick-42");
    gpu.silence_link();
    world.write(gpu.path("go"), "");
    terminal.wait_until("the lost reply", |_| world.exists(gpu.path(".myco/jobs/train/told")));
    terminal
}

fn expect_the_jobs_end(world: &World, terminal: &Terminal) {
    let has_news = |request: &Request| request.user_text().contains("On gpu: Job train: exit code 37");
    terminal.wait_until("the job's end", |_| world.model.main_requests().iter().any(has_news));
}

#[test]
fn a_wait_whose_answer_went_to_a_silent_link_gets_it_over_the_next() {
    let world = World::new();
    let _terminal = waiting_on_a_silent_link(&world, 2);
    assert_ok(&world.model.wait_for_request(3).results[1], "Job train: exit code 37");
}

#[test]
fn a_jobs_end_lost_with_an_interrupted_wait_is_told_after_a_resume() {
    let world = World::new();
    waiting_on_a_silent_link(&world, 600).press(CTRL_C).expect("nterrupted").leave();
    expect_the_jobs_end(&world, world.repl().args(["-c"]).terminal().enter("and?"));
}
