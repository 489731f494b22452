//! Single commands: nothing they do can hang a call, flood memory or outlive myco.

use super::host::Host;
use crate::support::*;

#[test]
fn output_keeps_its_order_and_a_failure_is_an_ordinary_result() {
    let world = World::new();
    let mut host = Host::start(&world);
    let answer = host.bash("echo one; echo two >&2; echo three; exit 3");
    assert_eq!(answer.value["exit_code"], 3);
    assert_eq!(answer.ok(), "one\ntwo\nthree\n[exit code 3]");
    assert_eq!(host.bash("true").ok(), "[no output]");
    host.bash("kill -SEGV $$").says("exit code 139");
    host.bash("-x").says("exit code 127");
}

#[test]
fn a_command_inherits_the_environment_but_no_descriptor_or_ignored_signal() {
    let world = World::new();
    world.set_env("GREETING", "a=é b");
    let mut host = Host::start(&world);
    assert_eq!(host.bash("echo $GREETING; yes | head -n 1").ok(), "a=é b\ny");
    host.call("bash", json!({"action": "start", "idle_ms": 1})).ok();
    let open = "for n in $(seq 0 40); do [ ! -e /dev/fd/$n ] || echo $n; done";
    assert_eq!(host.bash(open).ok(), world.sh(open).trim_end(), "only what the test itself was handed");
}

#[test]
fn a_shell_that_cannot_start_is_named() {
    let world = World::new();
    world.sh("echo not a program > ../bin/bash; chmod +x ../bin/bash");
    Host::start(&world).bash("true").fails(&format!("cannot start {}/bash", world.bin.display()));
}

#[test]
fn a_background_child_neither_holds_the_call_nor_dies_of_its_output() {
    let world = World::new();
    let mut host = Host::start(&world);
    let server = "(until [ -e go ]; do sleep 0.02; done; seq 100000 && touch survived) & echo started";
    host.bash(server).says("started\n[a background process lives on");
    world.write("go", "");
    wait_until("the background process to print and go on", || world.exists("survived"));
}

#[test]
fn a_command_gets_no_terminal_and_only_the_input_it_is_given() {
    let world = World::new();
    let mut host = Host::start(&world);
    assert_eq!(host.bash("cat; (: </dev/tty) 2>/dev/null || echo no terminal").ok(), "no terminal");
    let large = "line\n".repeat(100_000);
    host.call("bash", json!({"command": "tee /dev/stderr | wc -l", "stdin": large})).says("100000");
    host.call("bash", json!({"command": "echo unread", "stdin": large})).says("unread");
}

#[test]
fn the_users_pager_and_editor_never_open() {
    let world = World::new();
    world.executable("blocker", "touch opened; sleep 600");
    for name in ["PAGER", "GIT_PAGER", "EDITOR", "VISUAL", "GIT_EDITOR"] {
        world.set_env(name, "blocker");
    }
    world.git_commit();
    let script =
        "git -c user.name=a -c user.email=a@example.invalid commit --allow-empty --amend -q && git -p log";
    let mut host = Host::start(&world);
    host.call("bash", json!({"action": "start", "command": script, "idle_ms": 60_000})).says("change");
    assert!(!world.exists("opened"));
}

#[test]
fn long_output_keeps_head_and_tail_and_names_a_whole_copy() {
    let world = World::new();
    let text = Host::start(&world).bash("seq 200000").ok();
    assert!(text.starts_with("1\n2\n") && text.ends_with("\n199999\n200000") && text.len() < 50_000);
    let [copy] = &world.files("~/.myco/output")[..] else { panic!("one copy") };
    assert_has(&text, &format!("the whole output is in {}", copy.display()));
    assert_eq!(world.read(copy), world.sh("seq 200000"));
}

#[test]
fn a_flood_costs_neither_memory_nor_disk_and_cannot_outrun_the_timeout() {
    let world = World::new();
    let mut host = Host::start(&world);
    let text = host.bash("yes 日本語 | tr -d '\\n' | head -c 150000000").ok();
    assert!(text.len() < 50_000 && text.contains("the first 64 MiB") && !text.contains('\u{fffd}'));
    assert_eq!(world.files("~/.myco/output")[0].metadata().unwrap().len(), 64 << 20);
    host.call("bash", json!({"command": "yes", "timeout_ms": 200})).fails("timed out");
    #[cfg(target_os = "linux")]
    assert!(process_status(host.child.id(), "RssAnon") < 20_000);
}

#[test]
fn commands_run_when_nothing_can_be_saved() {
    let world = World::new();
    world.write("~/.myco/output", "a file where the folder should be");
    let text = Host::start(&world).bash("seq 200000").ok();
    assert!(text.contains("no copy could be saved") && text.ends_with("200000"));
}

#[test]
fn a_timeout_kills_a_child_that_ignores_term_and_keeps_what_was_printed() {
    let world = World::new();
    let command = "trap '' TERM; echo partial; sh -c 'echo $$ > pid; exec sleep 600' & wait";
    Host::start(&world)
        .call("bash", json!({"command": command, "timeout_ms": 3000}))
        .fails("partial\n[timed out");
    wait_for_death(wait_for_pid(world.path("pid")));
}

#[test]
fn a_running_command_shows_its_tail_and_dies_when_cancelled() {
    let world = World::new();
    let mut host = Host::start(&world);
    host.send("run", "bash", json!({"command": "echo $$ > pid; seq 500; sleep 600"}));
    host.wait_for_progress("499\n500");
    assert!(host.progress.iter().all(|tail| tail.lines().count() <= 10));
    host.cancel_last();
    host.answer().unwrap().fails("500\n[interrupted");
    wait_for_death(wait_for_pid(world.path("pid")));
    host.bash("echo again").says("again");
}

#[test]
fn nothing_that_stays_in_its_session_outlives_a_killed_myco() {
    let world = World::new();
    let mut host = Host::start(&world);
    let sleeper = |name| format!("sh -c 'trap \"\" HUP TERM; echo $$ > {name}; exec sleep 600'");
    let mut names = vec!["background", "session", "foreground"];
    host.bash(&format!("{} &", sleeper("background"))).ok();
    if cfg!(target_os = "linux") {
        // Job control gives it a process group of its own.
        host.bash(&format!("set -m; {} >/dev/null 2>&1 &", sleeper("stray"))).ok();
        names.push("stray");
    }
    host.call("bash", json!({"action": "start", "command": sleeper("session"), "idle_ms": 1})).ok();
    host.send("run", "bash", json!({"command": sleeper("foreground")}));
    let pids: Vec<_> = names.iter().map(|name| wait_for_pid(world.path(name))).collect();
    assert!(pids.iter().all(|pid| is_alive(*pid)));
    drop(host);
    pids.into_iter().for_each(wait_for_death);
}

#[cfg(target_os = "linux")]
#[test]
fn a_daemon_outlives_the_command_that_started_it_and_myco() {
    let world = World::new();
    let mut host = Host::start(&world);
    let sleeper = |name| format!("sh -c 'echo $$ > {name}; exec sleep 600' >/dev/null 2>&1");
    let command = format!("setsid {} & timeout 600 {}", sleeper("daemon"), sleeper("stray"));
    host.send("run", "bash", json!({"command": command}));
    let daemon = wait_for_pid(world.path("daemon"));
    let stray = wait_for_pid(world.path("stray"));
    host.cancel_last();
    host.answer().unwrap().fails("interrupted");
    wait_for_death(stray);

    // The reaper removes this folder as its last act.
    host.confinement = "read-only";
    let temporary = host.bash("echo $TMPDIR").ok();
    drop(host);
    wait_until("the reaper to finish", || !world.exists(&temporary));
    assert!(is_alive(daemon));
}

#[test]
fn escapes_redrawn_lines_and_binary_output_become_plain_text() {
    let world = World::new();
    let mut host = Host::start(&world);
    let noisy = r"printf '\033[?1049h\033[31mred\033[0m\r\n10%%\r50%%\r100%%\r\033[K\ncaf\351'";
    assert_eq!(host.bash(noisy).ok(), "red\n100%\ncaf\u{fffd}");
    let mut random = fastrand::Rng::with_seed(7);
    world.write("noise", Vec::from_iter((0..100).map(|_| random.u8(..))));
    host.bash("cat noise").says("[binary output");
}

#[test]
fn a_vanished_directory_is_named_and_nothing_runs_elsewhere() {
    let world = World::new();
    let mut host = Host::start(&world);
    host.bash("rmdir \"$PWD\"").ok();
    host.bash("touch ~/ran").fails(&format!("no directory {}", world.project.display()));
    assert!(!world.exists("~/ran"));
    host.call("bash", json!({"command": "pwd", "cwd": "~"})).says(world.home.to_str().unwrap());
}

#[test]
fn bad_input_is_told_what_is_wrong() {
    let world = World::new();
    let mut host = Host::start(&world);
    host.call("bash", json!({"command": null})).fails("needs a `command`");
    host.call("bash", json!({"action": "run"})).fails("expected one of `exec`");
    host.bash(&"#".repeat(200_000)).fails("create a script");
    host.bash("echo \0").fails("NUL");
}

#[test]
fn commands_sessions_and_jobs_need_no_program_but_sh() {
    let world = World::new();
    world.set_env("PATH", &world.bin);
    let mut host = Host::start(&world);
    host.bash("echo $0; ls").says("has sh but no bash");
    host.call("bash", json!({"action": "start", "session_id": "s", "idle_ms": 1})).ok();
    host.converse("s", "echo v$((6*7))", "v42");
    host.call("job", json!({"action": "start", "job_id": "j", "command": "echo v$((6*7)); exit 5"})).ok();
    let report = host.call("job", json!({"action": "wait", "job_id": "j"})).ok();
    assert!(report.contains("exit code 5") && report.ends_with("v42"), "{report}");
}
