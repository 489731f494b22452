//! The journal: undo and the session's diff.

mod audit;
mod commands;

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
    assert_has(&report, "spared `swapped`: it has changed since. The original is");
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
    world.write("~/.myco/journal/session/000002/record.json", r#"{"version": 99}"#);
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

#[test]
fn a_copy_over_a_large_file_is_undone_or_refused_before_it_begins() {
    let world = World::new();
    world.write("source", "new\n");
    for (name, mebibytes) in [("large", 17), ("huge", 65)] {
        std::fs::File::create(world.path(name)).unwrap().set_len(mebibytes << 20).unwrap();
    }
    let copy = |to| call("copy_file", json!({"from_path": "source", "to_path": to}));
    let run = world.run([copy("large"), copy("huge")]);
    assert_eq!(world.read("large"), "new\n");
    assert!(run.results[1].is_error);
    assert_has(&run.results[1].text, "undo keeps none over 64 MiB");
    world.repl().args(["--continue"]).stdin("/undo\n").run();
    assert_eq!(
        ["large", "huge"].map(|name| world.path(name).metadata().unwrap().len()),
        [17 << 20, 65 << 20]
    );
}

#[test]
fn a_copy_replaces_no_file_that_it_cannot_keep() {
    let world = World::new();
    world.sh("touch ~/.myco/journal; echo new > source; echo old > target");
    let copy = |to| call("copy_file", json!({"from_path": "source", "to_path": to}));
    let run = world.run([copy("target"), copy("fresh")]);
    assert_has(&run.results[0].text, "could not be kept for undo");
    assert_eq!([world.read("target"), world.read("fresh")], ["old\n", "new\n"]);
}

#[test]
fn a_copy_never_widens_a_mode() {
    let world = World::new();
    world.sh("touch open private secret script shared
        chmod 644 open shared; chmod 600 private secret; chmod 755 script");
    let copy = |from, to| call("copy_file", json!({"from_path": from, "to_path": to}));
    let run = world.run([copy("open", "private"), copy("open", "script"), copy("secret", "shared")]);
    assert_has(&run.results[0].text, "mode 600");
    assert_eq!(world.sh("ls -l private script shared | cut -c 1-10"), "-rw-------\n-rwxr-xr-x\n-rw-------\n");
}

/// Each of two processes edits lines of its own in one file. Returns how many edits were refused.
fn edit_from_two_processes(world: &World, hosts: [Host; 2]) -> usize {
    const EDITS: usize = 40;
    let lines = (0..2).flat_map(|side| (0..EDITS).map(move |line| format!("<{side} {line} old>\n")));
    world.write("f", lines.collect::<String>());
    let edit_all = |side: usize, mut host: Host| {
        let mut reported = Vec::new();
        for line in 0..EDITS {
            let new = format!("<{side} {line} new>");
            if !host.replace("f", &format!("<{side} {line} old>"), &new).is_error {
                reported.push(new);
            }
        }
        reported
    };
    let [first, second] = hosts;
    let reported = std::thread::scope(|scope| {
        let other = scope.spawn(|| edit_all(1, second));
        [edit_all(0, first), other.join().unwrap()].concat()
    });
    let content = world.read("f");
    for edit in &reported {
        assert_has(&content, edit);
    }
    2 * EDITS - reported.len()
}

#[test]
fn two_processes_that_edit_one_file_take_turns() {
    let world = World::new();
    assert_eq!(edit_from_two_processes(&world, [Host::start(&world), Host::start(&world)]), 0);
}

#[test]
fn two_users_that_edit_one_file_lose_no_reported_edit() {
    let world = World::new();
    let mut other_user = world.command(host_binary());
    other_user.env("HOME", world.root.join("other-home"));
    edit_from_two_processes(&world, [Host::start(&world), Host::launch(other_user)]);
}

#[test]
fn undos_are_redone_in_reverse_order_and_can_be_undone_again() {
    let world = World::new();
    world.write("f", "one\n");
    let start = snapshot(&world.project);
    let mut host = Host::start(&world);
    host.replace("f", "one", "two").ok();
    let middle = snapshot(&world.project);
    host.turn = 2;
    host.replace("f", "two", "three").ok();
    host.create("new/g", "made\n").ok();
    let end = snapshot(&world.project);
    for _ in 0..2 {
        undo(&mut host, 2).ok();
        undo(&mut host, 1).ok();
        assert_eq!(snapshot(&world.project), start);
        for state in [&middle, &end, &end] {
            host.perform("journal/redo", json!({})).ok();
            assert_eq!(snapshot(&world.project), *state);
        }
    }
}

#[test]
fn a_redo_spares_what_was_changed_after_the_undo() {
    let world = World::new();
    world.write("f", "one\n");
    let mut host = Host::start(&world);
    host.replace("f", "one", "two").ok();
    undo(&mut host, 1).ok();
    world.write("f", "mine\n");
    host.perform("journal/redo", json!({})).fails("spared `f`");
    assert_eq!(world.read("f"), "mine\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_cannot_be_restored_does_not_block_earlier_turns() {
    let world = World::new();
    world.sh("echo old | tee first second");
    let mut host = Host::start(&world);
    host.replace("first", "old", "new").ok();
    host.turn = 2;
    host.create("made", "x").ok();
    let mut failing = Host::with_fault(&world, "unlinkat", "error=EPERM");
    undo(&mut failing, 2).fails("could not restore `made`");
    assert_eq!(turns(&mut host), json!([1]));
}

#[cfg(target_os = "linux")]
#[test]
fn an_undo_that_was_killed_is_finished_by_the_next_and_redone_whole() {
    let world = World::new();
    world.sh("echo old | tee a b");
    let start = snapshot(&world.project);
    let mut host = Host::start(&world);
    host.replace("a", "old", "new").ok();
    host.replace("b", "old", "new").ok();
    let end = snapshot(&world.project);
    // Each restored file's draft is given a mode once, so the second is b's.
    let mut doomed = Host::with_fault(&world, "fchmod", "signal=KILL:when=2");
    doomed.send("perform", "journal/undo", json!({"turn": 1}));
    assert!(doomed.answer().is_none());
    assert_eq!([world.read("a"), world.read("b")], ["old\n", "new\n"]);
    undo(&mut host, 1).ok();
    assert_eq!(snapshot(&world.project), start);
    host.perform("journal/redo", json!({})).ok();
    assert_eq!(snapshot(&world.project), end);
}
