//! `copy_file` between hosts.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::*;

fn random_bytes(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}

/// A file too large to finish copying, which takes no room.
fn endless_file(path: &Path) {
    fs::File::create(path).unwrap().set_len(1 << 40).unwrap();
}

#[test]
fn a_file_goes_out_across_and_back_with_its_bytes_and_mode() {
    let world = World::new();
    let (_one, two, data) = (world.remote("one"), world.remote("two"), random_bytes(5_000_003));
    fs::set_permissions(world.write("it's data", &data), fs::Permissions::from_mode(0o750)).unwrap();
    world.write("empty", "");
    let run = world.run([
        copy_file(("", "it's data"), ("one", "new/folder/")),
        copy_file(("one", "~/new/folder/it's data"), ("two", "~")),
        copy_file(("two", "it's data"), ("local", "back")),
        copy_file(("local", "back"), ("local", "again")),
        copy_file(("local", "empty"), ("two", "empty")),
    ]);
    run.results[..4].iter().for_each(|result| assert_ok(result, "mode 750, checksum verified"));
    assert!(fs::read(world.path("again")).unwrap() == data);
    assert_eq!(fs::metadata(world.path("again")).unwrap().permissions().mode() & 0o7777, 0o750);
    assert_eq!(world.read(two.path("empty")), "");
}

#[test]
fn a_large_copy_takes_little_memory_at_either_end() {
    let world = World::new();
    let one = world.remote("one");
    fs::File::create(world.path("large")).unwrap().set_len(300 << 20).unwrap();
    let mut talk = world.prompt("go").talk();
    talk.round(bash("echo $PPID > pid; echo ready").on("one"), "ready");
    let host = wait_for_pid(one.path("pid"));
    let peaks = |talk: &Talk| [talk.status("VmHWM"), process_status(host, "VmHWM")];
    let before = peaks(&talk);
    talk.round(copy_file(("local", "large"), ("one", "large")), "300 MiB");
    for (before, after) in before.into_iter().zip(peaks(&talk)) {
        assert!(after - before < 30 << 10, "from {before} KiB to {after} KiB");
    }
    talk.finish();
}

#[test]
fn what_cannot_be_copied_is_named_and_leaves_nothing() {
    let world = World::new();
    let one = world.remote("one");
    world.sh("mkdir folder; mkfifo pipe; echo x > file");
    let run = world.run([
        copy_file(("one", "missing"), ("local", "out/a")),
        copy_file(("local", "folder"), ("one", "out/a")),
        copy_file(("local", "pipe"), ("one", "out/a")),
        copy_file(("local", "file"), ("nowhere", "out/a")),
        copy_file(("local", "file"), ("local", "pipe")),
        copy_file(("local", "file"), ("local", "one:out/a")),
    ]);
    let causes = [
        "on one: cannot read missing",
        "with tar",
        "not a regular file",
        "no host",
        "cannot write",
        "`to_host` one",
    ];
    run.results.iter().zip(causes).for_each(|(result, cause)| assert_failed(result, cause));
    assert!(!world.exists("out") && !world.exists(one.path("out")));
}

#[test]
fn bytes_damaged_on_the_way_replace_nothing() {
    let world = World::new();
    let one = world.remote("one");
    world
        .executable(one.myco(), &format!("sed -u s/precious/PRECIOUS/ | {} \"$@\"", host_binary().display()));
    world.write("source", "precious\n");
    world.write(one.path("out/target"), "old\n");
    assert_failed(&world.run([copy_file(("local", "source"), ("one", "out/target"))]).results[0], "damaged");
    assert_eq!(
        (world.read(one.path("out/target")).as_str(), world.files(one.path("out")).len()),
        ("old\n", 1)
    );
}

#[test]
fn a_link_lost_in_mid_copy_leaves_the_old_file_and_no_other() {
    let world = World::new();
    let one = world.remote("one");
    endless_file(&world.path("source"));
    world.write(one.path("out/target"), "old\n");
    let myco = world.prompt("go").script([copy_file(("local", "source"), ("one", "out/target"))]).spawn();
    wait_until("the copy to begin", || world.files(one.path("out")).len() == 2);
    one.drop_link();
    assert_failed(&myco.exits(0).results[0], "the target is unchanged");
    wait_until("the staged file to go", || world.files(one.path("out")).len() == 1);
    assert_eq!(world.read(one.path("out/target")), "old\n");
}

#[test]
fn a_link_lost_as_the_target_opens_is_known_to_have_changed_nothing() {
    let world = World::new();
    let one = world.remote("one");
    world.executable(one.myco(), &format!("sed -u '/open_target/Q' | {} \"$@\"", host_binary().display()));
    world.write("source", "new\n");
    let run = world.run([copy_file(("local", "source"), ("one", "target"))]);
    assert_failed(&run.results[0], "the target is unchanged");
}

#[test]
fn a_copy_shows_progress_and_ctrl_c_removes_its_half() {
    let world = World::new();
    endless_file(&world.remote("one").path("source"));
    world.config(ALL_FULL);
    let mut terminal =
        world.repl().script([copy_file(("one", "source"), ("local", "out/target"))]).terminal();
    terminal.enter("go").expect("of 1 TiB").press(CTRL_C);
    wait_until("the staged file to go", || !world.exists("out"));
}

#[test]
fn a_copy_keeps_the_targets_attributes_and_tells_of_a_parted_link() {
    let world = World::new();
    world.sh("echo new > source; echo old > marked; echo old > linked; ln linked twin");
    let flags = rustix::fs::XattrFlags::empty();
    rustix::fs::setxattr(world.path("marked"), "user.mark", b"kept", flags).unwrap();
    let run = world.run(["marked", "linked"].map(|to| copy_file(("local", "source"), ("local", to))));
    let mut mark = [0; 4];
    rustix::fs::getxattr(world.path("marked"), "user.mark", &mut mark[..]).unwrap();
    assert_eq!(&mark, b"kept");
    assert_lacks(&run.results[0].text, "could not be kept");
    assert_ok(&run.results[1], "could not be kept");
}
