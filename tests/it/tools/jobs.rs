//! Jobs: work that outlives myco.

use super::host::{Answer, Host};
use crate::support::*;

const UNTIL_GO: &str = "until [ -e go ]; do sleep 0.02; done";

fn start(host: &mut Host, id: &str, command: &str) -> Answer {
    host.call("job", json!({"action": "start", "job_id": id, "command": command}))
}

fn act(host: &mut Host, action: &str, id: &str) -> Answer {
    host.call("job", json!({"action": action, "job_id": id}))
}

#[test]
fn a_job_outlives_a_killed_myco_and_the_next_one_waits_for_it() {
    let world = World::new();
    start(&mut Host::start(&world), "train", &format!("echo epoch; {UNTIL_GO}; echo loss >&2; exit 37"))
        .says("running");
    let mut host = Host::start(&world);
    host.call("job", json!({"action": "wait", "job_id": "train", "timeout_ms": 1})).says("running");
    host.request("carry_over", "job", json!({})).says("- train: running");
    host.progress.clear();
    host.send("run", "job", json!({"action": "wait", "job_id": "train"}));
    host.wait_for_progress("epoch");
    world.write("go", "");
    let report = host.answer().unwrap().ok();
    assert!(report.contains("exit code 37") && report.ends_with("epoch\nloss"), "{report}");
    act(&mut host, "list", "").says("- train: exit code 37");
}

#[test]
fn cancelling_a_wait_leaves_the_job_and_kill_ends_all_of_it() {
    let world = World::new();
    let mut host = Host::start(&world);
    start(&mut host, "j", "sleep 600 & echo $! > pid; echo begun; wait").ok();
    start(&mut host, "j", "true").fails("still running");
    host.progress.clear();
    host.send("run", "job", json!({"action": "wait", "job_id": "j"}));
    host.wait_for_progress("begun");
    host.cancel_last();
    host.answer().unwrap().fails("goes on");
    let pid = wait_for_pid(world.path("pid"));
    assert!(is_alive(pid));
    act(&mut host, "kill", "j").says("Job j: killed");
    wait_for_death(pid);
    start(&mut host, "j", "echo second").ok();
    assert_lacks(&act(&mut host, "wait", "j").ok(), "begun");
    assert_has(&world.sh("cat ~/.myco/jobs/j.*/log"), "begun");
}

#[test]
fn the_end_of_a_job_is_told_until_it_is_heard_and_only_to_its_session() {
    let world = World::new();
    let mut host = Host::start(&world);
    start(&mut host, "seen", "true").ok();
    act(&mut host, "wait", "seen").ok();
    start(&mut host, "unseen", &format!("{UNTIL_GO}; echo finished; exit 2")).ok();
    host.session = "another";
    assert_eq!(host.perform("job/await_news", json!({})).value, json!([]));
    host.session = "session";
    host.send("perform", "job/await_news", json!({}));
    world.write("go", "");
    let news = host.answer().unwrap().value;
    assert_eq!(news.as_array().unwrap().len(), 1);
    assert_has(news[0]["text"].as_str().unwrap(), "Job unseen: exit code 2");
    let ask_anew = |input| Host::start(&world).perform("job/await_news", input).value;
    assert_eq!(ask_anew(json!({})), news);
    assert_eq!([ask_anew(json!({"heard": ["unseen"]})), ask_anew(json!({}))], [json!([]), json!([])]);
}

#[test]
fn the_log_is_capped_and_keeps_its_start_and_the_newest_output() {
    let world = World::new();
    let mut host = Host::start(&world);
    start(&mut host, "j", "echo settings; yes | head -c 50000000; echo newest").ok();
    let report = act(&mut host, "wait", "j").ok();
    assert!(report.contains("exit code 0") && report.ends_with("y\nnewest"), "{report}");
    let kept: u64 = world.files("~/.myco/jobs").iter().map(|file| file.metadata().unwrap().len()).sum();
    assert!(kept < 25 << 20, "{kept}");
    assert_has(&report, "the first 8 MiB are in log.start");
    assert!(world.read("~/.myco/jobs/j/log.start").starts_with("settings\n"));
}

#[test]
fn a_job_that_puts_its_work_in_the_background_runs_until_that_ends() {
    let world = World::new();
    let mut host = Host::start(&world);
    start(&mut host, "j", &format!("({UNTIL_GO}; echo late) &")).says("running");
    world.write("go", "");
    act(&mut host, "wait", "j").says("late");
}

#[test]
fn a_job_whose_supervisor_is_killed_is_lost_and_leaves_nothing_running() {
    let world = World::new();
    let mut host = Host::start(&world);
    start(&mut host, "j", "echo $$ > pid; echo $PPID > supervisor; sleep 600").ok();
    send_signal(wait_for_pid(world.path("supervisor")), Signal::KILL);
    act(&mut host, "wait", "j").says("lost");
    wait_for_death(wait_for_pid(world.path("pid")));
}

#[test]
fn a_job_id_cannot_be_a_path() {
    let world = World::new();
    let mut host = Host::start(&world);
    for id in ["../config.toml", "..", "a/b"] {
        start(&mut host, id, "true").fails("a job_id is");
    }
    act(&mut host, "status", "unknown").fails("no job unknown");
}

#[test]
fn a_version_1_job_still_loads() {
    let world = World::new();
    world.sh(&format!("cp -R '{}' ~/.myco/", fixture("v1/jobs").display()));
    let report = act(&mut Host::start(&world), "status", "train").ok();
    assert!(report.contains("exit code 3") && report.ends_with("loss 0.25"), "{report}");
}
