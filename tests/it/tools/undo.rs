//! The journal: undo and the session's diff.

use super::host::{Answer, Host};
use super::snapshot;
use crate::support::*;

fn undo(host: &mut Host, turn: u32) -> Answer {
    host.perform("journal/undo", json!({"turn": turn}))
}

fn turns(host: &mut Host) -> Value {
    host.perform("journal/turns", json!({})).value
}

#[test]
fn turns_are_undone_one_by_one_by_a_later_process() {
    let world = World::new();
    world.sh("echo one > f; chmod 750 f; echo one > linked; ln linked twin");
    let start = snapshot(&world.project);
    let mut host = Host::start(&world);
    host.replace("f", "one", "two").ok();
    host.replace("f", "two", "three").ok();
    host.replace("linked", "one", "two").ok();
    let middle = snapshot(&world.project);
    host.turn = 4;
    host.create("new/deep/g", "made\n").ok();
    host.replace("f", "three", "four").ok();

    let mut host = Host::start(&world);
    assert_eq!(turns(&mut host), json!([1, 4]));
    host.request("preview_operation", "journal/undo", json!({"turn": 4})).says("-four\n+three\n");
    assert_eq!(undo(&mut host, 4).ok(), "- restored `f`\n- deleted `new/deep/g`\n");
    assert_eq!((snapshot(&world.project), turns(&mut host)), (middle, json!([1])));
    undo(&mut host, 1).ok();
    assert_eq!((snapshot(&world.project), turns(&mut host)), (start, json!([])));
}

#[test]
fn files_changed_since_are_spared() {
    let world = World::new();
    world.sh("for name in edited deleted swapped between; do echo old > $name; done; echo new > ~/outside");
    let mut host = Host::start(&world);
    for name in ["edited", "deleted", "swapped", "between"] {
        host.replace(name, "old", "new").ok();
    }
    host.create("made", "new\n").ok();
    world.sh("echo mine | tee -a edited made between; rm deleted; ln -sf ~/outside swapped");
    host.replace("between", "new", "newer").ok();
    let report = undo(&mut host, 1).fails("spared");
    for line in [
        "spared `edited`",
        "spared `deleted`",
        "spared `swapped`",
        "spared `made`",
        "partly restored `between`",
    ] {
        assert_has(&report, line);
    }
    assert_eq!(["edited", "made", "between"].map(|name| world.read(name)), ["new\nmine\n"; 3]);
    assert!(!world.exists("deleted") && world.read("~/outside") == "new\n");
    let original = report.lines().find(|line| line.contains("`edited`")).unwrap().rsplit('`').nth(1).unwrap();
    assert_eq!(world.read(original), "old\n");
}

#[test]
fn the_diff_runs_from_the_sessions_first_write_and_is_its_own() {
    let world = World::new();
    world.write("f", "one\n");
    let mut host = Host::start(&world);
    host.replace("f", "one", "two").ok();
    host.turn = 2;
    host.replace("f", "two", "three").ok();
    host.create("g", "made\n").ok();
    let diff = "--- f\n+++ f\n@@ -1 +1 @@\n-one\n+three\n--- /dev/null\n+++ g\n@@ -0,0 +1 @@\n+made\n";
    assert_eq!(host.perform("journal/diff", json!({})).ok(), diff);
    host.session = "../another";
    assert_eq!((host.perform("journal/diff", json!({})).ok(), undo(&mut host, 2).ok()), Default::default());
}

#[test]
fn a_damaged_copy_is_never_restored_and_a_newer_record_is_named() {
    let world = World::new();
    world.write("f", "old");
    let mut host = Host::start(&world);
    host.replace("f", "old", "new").ok();
    world.write("~/.myco/journal/session/000001/0", "ol");
    undo(&mut host, 1).fails("is damaged");
    assert_eq!(world.read("f"), "new");
    world.write("~/.myco/journal/session/000002/record.json", r#"{"version": 2}"#);
    undo(&mut host, 1).fails("newer myco");
}

#[test]
fn without_a_journal_only_atomic_edits_go_ahead_and_they_say_so() {
    let world = World::new();
    world.sh("touch ~/.myco/journal; echo old | tee f linked; ln linked twin");
    let mut host = Host::start(&world);
    host.replace("f", "old", "new").says("cannot be undone");
    host.replace("linked", "old", "new").fails("no recovery copy");
    assert_eq!([world.read("f"), world.read("linked")], ["new\n", "old\n"]);
}

#[test]
fn the_user_too_is_told_of_a_write_that_cannot_be_undone() {
    let world = World::new();
    world.write("~/.myco/journal", "in the way");
    assert_has(&world.run([create("f", "x")]).stderr, "cannot be undone");
}

#[test]
fn the_journal_is_private_and_drops_old_entries() {
    let world = World::new();
    Host::start(&world).create("f", "secret").ok();
    world.sh("touch -t 200101010000 ~/.myco/journal/session/000001");
    let mut host = Host::start(&world);
    host.turn = 2;
    host.replace("f", "secret", "x").ok();
    assert_eq!(turns(&mut host), json!([2]));
    host.perform("journal/diff", json!({})).says("no longer in the journal");
    assert!(
        snapshot(&world.path("~/.myco/journal")).values().all(|state| state
            .split(' ')
            .next()
            .unwrap()
            .ends_with("00"))
    );
}

#[test]
fn a_turn_that_lost_its_first_writes_is_not_called_undone() {
    let world = World::new();
    Host::start(&world).create("early", "x").ok();
    world.sh("touch -t 200101010000 ~/.myco/journal/session/000001");
    let mut host = Host::start(&world);
    host.create("late", "x").ok();
    undo(&mut host, 1).fails("first writes stay");
    assert!(world.exists("early") && !world.exists("late"));
}

#[test]
fn a_late_write_of_an_earlier_turn_is_undone_with_the_turn_that_it_fell_in() {
    let world = World::new();
    world.write("f", "a b\n");
    let mut host = Host::start(&world);
    host.turn = 2;
    host.replace("f", "a", "A").ok();
    host.turn = 1;
    host.replace("f", "b", "B").ok();
    assert_eq!(turns(&mut host), json!([2]));
    undo(&mut host, 2).ok();
    assert_eq!(world.read("f"), "a b\n");
}

#[test]
fn a_version_1_journal_still_undoes() {
    let world = World::new();
    for file in world.files(fixture("v1/journal")) {
        let content = world.read(&file).replace("/project", world.project.to_str().unwrap());
        world.write(world.path("~/.myco").join(file.strip_prefix(fixture("v1")).unwrap()), content);
    }
    world.sh("mkdir sub; echo three > notes.txt; echo made > sub/new.txt");
    let mut host = Host::start(&world);
    host.perform("wave/rollback", json!({"force": false})).says("deleted `sub/new.txt`");
    assert_eq!(world.read("notes.txt"), "two\n");
    undo(&mut host, 1).ok();
    assert!(world.read("notes.txt") == "one\n" && !world.exists("sub"));
}

#[test]
fn undo_takes_back_a_copy_with_its_mode() {
    let world = World::new();
    world.sh("echo new > source; chmod 755 source; echo old > target; chmod 600 target");
    let before = snapshot(&world.project);
    let copy = |to| call("copy_file", json!({"from_path": "source", "to_path": to}));
    world.prompt("go").script([copy("target"), copy("sub/second")]).run();
    assert_eq!([world.read("target"), world.read("sub/second")], ["new\n"; 2]);
    world.repl().args(["--continue"]).stdin("/undo\n").run();
    assert_eq!(snapshot(&world.project), before);
}
