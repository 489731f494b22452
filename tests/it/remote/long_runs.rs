//! Jobs over days: lines to wake at, lost links, shared homes, and `myco jobs`.

use super::*;

const UNTIL_GO: &str = "until [ -e go ]; do sleep 0.1; done";

fn job(action: &str, id: &str) -> Reply {
    call("job", json!({"action": action, "job_id": id}))
}

/// A world with the remote `gpu`, reached through myco or through plain sh.
fn with_gpu(test: impl Fn(&World, &Remote)) {
    for has_myco in [true, false] {
        let world = World::new();
        world.config("[hosts.\"*\"]\naccess = \"full\"\nupload = false\n");
        test(&world, &if has_myco { world.remote("gpu") } else { world.bare_remote("gpu") });
    }
}

#[test]
fn a_wait_ends_at_the_first_matching_line_and_the_job_goes_on() {
    with_gpu(|world, _| {
        let run = world.run(
            [
                start_job("train", "echo loss=0.$((2+2)); sleep 1; echo loss=nan at $((6*7)); sleep 600"),
                job("wait", "train").with("until", "loss=(nan|inf)"),
                job("wait", "train").with("until", "done").with("timeout_ms", 1),
                job("wait", "train").with("until", "(nan"),
                job("kill", "train").with("until", "nan"),
            ]
            .map(|reply| reply.on("gpu")),
        );
        assert_ok(&run.results[1], "Job train: running");
        assert_ok(&run.results[1], "matches `loss=(nan|inf)`: loss=nan at 42]");
        assert_ok(&run.results[2], "No line matches `done`");
        assert_failed(&run.results[3], "must be a regex");
        assert_failed(&run.results[4], "only `start` and `wait`");
    });
}

#[test]
fn a_line_is_found_in_every_file_of_a_long_log() {
    let world = World::new();
    let flood = "head -c 9000000 /dev/zero | tr '\\0' x | fold -w 999; echo";
    let wait = |pattern: &str| job("wait", "j").with("until", pattern);
    let run = world.run([
        start_job("j", &format!("echo one; {flood}; echo two; {flood}; printf three")),
        wait("^three$"),
        wait("^one$"),
        wait("^two$"),
    ]);
    for (result, line) in run.results[1..].iter().zip(["three", "one", "two"]) {
        assert_ok(result, &format!("$`: {line}]"));
    }
}

#[test]
fn a_started_job_wakes_the_agent_at_its_line_and_at_its_end_and_the_user_sees_why() {
    with_gpu(|world, gpu| {
        let command = format!("{UNTIL_GO}; echo loss=nan at $((6*7)); rm go; {UNTIL_GO}; exit 7");
        let start = start_job("train", &command).with("until", "nan").on("gpu");
        let mut terminal =
            world.repl().script([start, say("Started"), say("Diverged"), say("Over")]).terminal();
        terminal.enter("go").expect("Started");
        world.write(gpu.path("go"), "");
        terminal.expect("gpu: Job train logged: loss=nan at 42").expect("Diverged");
        wait_until("the job to go on", || !world.exists(gpu.path("go")));
        world.write(gpu.path("go"), "");
        terminal.expect("gpu: Job train has ended: exit code 7").expect("Over");
        let requests = world.model.main_requests();
        assert_has(&requests[2].latest, "Job train: running");
        assert_has(&requests[3].latest, "exit code 7");
    });
}

#[test]
fn a_wait_goes_on_over_a_new_link() {
    with_gpu(|world, gpu| {
        let start = start_job("train", &format!("echo be$((1+1))gun; {UNTIL_GO}; echo fin$((1+1))"));
        let script = [start.on("gpu"), say("Started"), job("wait", "train").on("gpu"), say("Finished")];
        let mut terminal = world.repl().script(script).terminal();
        terminal.enter("go").expect("Started").enter("wait").expect("job wait").expect("be2gun");
        gpu.drop_link();
        terminal.expect("The link is lost");
        world.write(gpu.path("go"), "");
        terminal.expect("Finished");
        assert_ok(&results(world)[1], "fin2");
    });
}

#[test]
fn a_line_that_went_to_a_silent_link_is_told_over_the_next() {
    let world = World::new();
    let gpu = world.remote("gpu");
    world.config(&format!("{ALL_FULL}[limits]\nheartbeat_secs = 1\n"));
    let start = start_job("train", &format!("echo be$((1+1))gun; {UNTIL_GO}; echo nan; sleep 600"))
        .with("until", "nan");
    let script = [start.on("gpu"), say("Started"), job("wait", "train").on("gpu"), say("Finished")];
    let mut terminal = world.repl().script(script).terminal();
    terminal.enter("go").expect("Started").enter("wait").expect("job wait").expect("be2gun");
    gpu.silence_link();
    world.write(gpu.path("go"), "");
    terminal.expect("Finished");
    assert_ok(&results(&world)[1], "matches `nan`: nan]");
}

#[test]
fn a_resumed_session_hears_of_an_end_with_its_first_message_though_the_user_read_the_log() {
    let world = World::new();
    let gpu = world.remote("gpu");
    world.run([start_job("train", &format!("{UNTIL_GO}; echo fin$((1+1))")).on("gpu")]);
    world.write(gpu.path("go"), "");
    wait_until("the job's end", || world.myco(["jobs", "log", "train"]).run().stdout.contains("exit code 0"));
    let run = world.prompt("how did it go?").args(["-c"]).run();
    assert_has(&run.requests[0].latest, "fin2");
}

#[test]
fn jobs_are_started_on_a_fleet_and_listed_and_killed_from_the_shell() {
    let world = World::new();
    let homes = world.stand_in_hosts(3, "");
    let start = start_job("train", "[ $MACHINE != h2 ] || exit 3; echo $$ > pid; sleep 600");
    let run = world.run([start.on("h*"), job("wait", "train").on("h2"), job("status", "train").on("h*")]);
    assert_ok(&run.results[2], "2 succeeded, 1 failed (h2)");
    assert_ok(&run.results[2], "=== h0, h1 ===\nJob train: running");

    assert_has(&world.myco(["jobs"]).run().stdout, "h1");
    assert_has(&world.myco(["jobs", "list", "--host", "h2"]).run().stdout, "exit code 3");
    assert_has(&world.myco(["jobs", "kill", "train"]).exits(1).stderr, "Choose with --host");
    assert_has(&world.myco(["jobs", "log", "other", "--host", "h0"]).exits(1).stderr, "no job `other`");
    assert_has(&world.myco(["jobs", "kill"]).exits(2).stderr, "usage: myco jobs");
    let killed = world.myco(["jobs", "kill", "train", "--host", "h0,h1"]).run().stdout;
    assert_eq!(killed.matches("Job train: killed").count(), 2, "{killed}");
    for home in &homes[..2] {
        wait_for_death(wait_for_pid(home.join("pid")));
    }
}

#[test]
fn hosts_that_share_a_home_each_have_their_own_job_of_one_name() {
    for has_myco in [true, false] {
        let world = World::new();
        world.config(NO_UPLOAD);
        let homes = world.stand_in_hosts(2, "HOME=$HOME/../h0");
        if !has_myco {
            std::fs::remove_file(homes[0].join(".local/bin/myco")).unwrap();
        }
        let run = world.run([
            start_job("train", "echo on-$MACHINE; sleep 600").on("h*"),
            job("wait", "train").with("until", "on-").on("h*"),
            job("kill", "train").on("h0"),
            job("status", "train").on("h1"),
            start_job("train", "true").on("h1"),
            start_job("train", "echo again").on("h0"),
            job("wait", "train").on("h0"),
        ]);
        assert_ok(&run.results[0], "2 succeeded");
        assert_ok(&run.results[1], "on-h0");
        assert_ok(&run.results[1], "on-h1");
        assert_ok(&run.results[2], "killed");
        assert_ok(&run.results[3], "Job train: running");
        assert_failed(&run.results[4], "still running");
        assert_ok(&run.results[6], "again");
    }
}

#[test]
fn a_job_whose_lock_cannot_be_seen_goes_by_its_signs_of_life() {
    let world = World::new();
    world.run([start_job("train", "echo $PPID > supervisor; sleep 600")]);
    let state = || world.myco(["jobs", "log", "train"]).run().stdout;
    // As a machine sees it that shares this home, but not its locks.
    world.sh(r#"cd ~/.myco/jobs/train; rm lock; touch lock; sed -i 's/"machine": ".*"/"machine": "other"/' job.json"#);
    assert_has(&state(), "Job train: running");
    let supervisor = wait_for_pid(world.path("supervisor"));
    send_signal(supervisor, Signal::KILL);
    wait_for_death(supervisor);
    world.sh("touch -d '3 minutes ago' ~/.myco/jobs/train/alive");
    assert_has(&state(), "Job train: lost");
}

#[test]
fn a_prompt_that_begins_with_jobs_is_still_a_prompt() {
    let world = World::new();
    let run = world.repl().args(["jobs", "are", "slow"]).stdin("").script([say("Let me look")]).run();
    assert_has(&run.last_request().user_text(), "jobs are slow");
}

/// Makes flock(2) fail for this process and its children, as on a network home with no lock service.
#[cfg(target_os = "linux")]
fn lose_file_locks() -> std::io::Result<()> {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_flock as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::ENOLCK as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true)?;
    // SAFETY: the program and its filter outlive the call.
    let status = unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const program) };
    if status == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

#[test]
#[cfg(target_os = "linux")]
fn jobs_work_in_a_home_without_file_locks() {
    use std::os::unix::process::CommandExt;

    let world = World::new();
    let script = [start_job("j", "sleep 600"), start_job("j", "true"), job("kill", "j")];
    let mut myco = world.prompt("go").script(script).command();
    // SAFETY: it makes only system calls.
    assert!(unsafe { myco.pre_exec(lose_file_locks) }.output().unwrap().status.success());
    let results = results(&world);
    assert_has(&world.read("~/.myco/jobs/j/job.json"), r#""lacks_lock": true"#);
    assert_ok(&results[0], "Job j: running");
    assert_failed(&results[1], "still running");
    assert_ok(&results[2], "Job j: killed");
}
