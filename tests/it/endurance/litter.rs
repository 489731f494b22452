//! What a kill leaves half made, and who clears it away.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::support::*;

/// Runs `reply`, and kills myco as it is about to rename something in the project.
fn kill_at_rename(world: &World, reply: Reply) {
    const RENAMES: &str = "?rename,?renameat,?renameat2";
    world.model.script([reply]);
    let mut strace = world.command(program("strace"));
    strace.args(["-fqq", "-o", "/dev/null", "-P"]).arg(&world.project);
    strace.args(["-e", &format!("trace={RENAMES}"), "-e", &format!("inject={RENAMES}:signal=KILL")]);
    let output = strace.arg(myco_binary()).args(["-m", "claude-sonnet-5", "-p", "go"]).output().unwrap();
    assert!(!output.status.success(), "{output:?}");
}

fn make_old(path: &Path, days: u64) {
    let then = SystemTime::now() - Duration::from_secs(days * 24 * 3600);
    File::open(path).unwrap().set_modified(then).unwrap();
}

#[test]
fn the_draft_of_a_killed_write_goes_with_the_next_write_of_any_session() {
    let copy = call("copy_file", json!({"from_path": "source", "to_path": "target"}));
    let patch = "*** Begin Patch\n*** Add File: target\n+x\n*** End Patch";
    for killed in [copy, create("target", "x"), call("apply_patch", json!({"input": patch}))] {
        let world = World::new();
        world.write("source", "x");
        kill_at_rename(&world, killed);
        assert!(!world.exists("target") && world.files(".").len() == 2, "{:?}", world.files("."));
        world.run([create("other", "x")]);
        assert_eq!(world.files("."), [world.path("other"), world.path("source")]);
        assert!(world.files("~/.myco/drafts").is_empty());
    }
}

#[test]
fn a_list_of_drafts_in_version_1_is_cleared_unless_its_writer_lives_or_it_names_another_file() {
    let world = World::new();
    let sample = world.read(fixture("v2/drafts.json"));
    let sample = sample.replace("/project", world.project.to_str().unwrap());
    let sample = sample.replace("laptop", world.sh("uname -n").trim());
    let draft = world.write(".myco-0a1b2c3d-5e6f7a8b9c0d.tmp", "half");
    let list = File::open(world.write("~/.myco/drafts/1.json", &sample)).unwrap();
    world.write("~/.myco/drafts/2.json", sample.replace(".myco-0a1b2c3d-5e6f7a8b9c0d.tmp", "own"));
    world.write("own", "the user's");

    list.lock().unwrap();
    world.run([create("one", "x")]);
    assert!(draft.exists());
    list.unlock().unwrap();
    world.run([create("two", "x")]);
    assert!(!draft.exists() && world.exists("own"));
}

#[test]
fn what_a_kill_left_beside_a_session_goes_after_a_day() {
    let world = World::new();
    world.prompt("go").run();
    let shard = world.files("~/.myco/session")[0].parent().unwrap().to_owned();
    let [temporary, unused_log, lone_log, recent] = [
        world.write(shard.join(".myco-abcdef.tmp"), "{"),
        world.write(shard.join("unused.jsonl"), ""),
        world.write(shard.join("lone.jsonl"), "{}\n"),
        world.write(shard.join(".myco-recent.tmp"), "{"),
    ];
    for path in [&temporary, &unused_log, &lone_log] {
        make_old(path, 2);
    }
    world.prompt("more").args(["-c"]).run();
    assert_eq!(
        [temporary, unused_log, lone_log, recent].map(|path| path.exists()),
        [false, false, true, true]
    );
}

#[test]
fn old_transcripts_and_lists_of_visited_hosts_go_when_new_ones_are_made() {
    let world = World::new();
    world.remote("far");
    world.config("[hosts.far]\naccess = \"full\"");
    let old = [world.write(".myco/subagent-logs/old.log", "x"), world.write("~/.myco/visits/old.json", "{}")];
    for path in &old {
        make_old(path, 400);
    }
    world.model.route("CHILD", [say("Helped.")]);
    world.run([create("f", "x").on("far"), call("subagent", json!({"prompt": "CHILD"}))]);
    assert_eq!(old.map(|path| path.exists()), [false, false]);
}

#[test]
fn the_draft_of_a_killed_write_goes_before_a_command_can_see_it() {
    let world = World::new();
    kill_at_rename(&world, create("target", "x"));
    assert_eq!(world.files(".").len(), 1);
    assert_lacks(&world.run([bash("ls -A")]).results[0].text, ".tmp");
}

#[test]
fn a_skill_whose_install_was_killed_is_not_taken_for_the_users_own() {
    let world = World::new();
    world.write("~/.myco/skills/grill-me/.myco-abcdef.tmp", "{");
    world.myco(["skills"]).run();
    assert!(world.exists("~/.myco/skills/grill-me/SKILL.md"));
}

#[test]
fn the_undo_records_of_a_host_without_myco_go_once_it_is_no_longer_used() {
    let world = World::new();
    world.bare_remote("bare");
    world.config("[hosts.bare]\nupload = false");
    let [gone, used] =
        ["gone", "used"].map(|host| world.write(format!("~/.myco/plain-sh/{host}/journal/a"), ""));
    for path in gone.ancestors().take(3).chain(used.ancestors().skip(1).take(2)) {
        make_old(path, 31);
    }
    world.run([bash("true").on("bare")]);
    assert!(!world.exists("~/.myco/plain-sh/gone") && used.exists());
}
