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
        copy_file(("local", "folder"), ("local", "file")),
        copy_file(("local", "pipe"), ("one", "out/a")),
        copy_file(("local", "file"), ("nowhere", "out/a")),
        copy_file(("local", "file"), ("local", "pipe")),
        copy_file(("local", "file"), ("local", "one:out/a")),
    ]);
    let causes = [
        "on one: cannot read missing",
        "cannot become a folder",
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

/// The type, mode, path and link target of everything below `dir`, and every file's checksum.
fn tree(world: &World, dir: &Path) -> String {
    world.sh(&format!(
        "cd {dir:?}; find . -printf '%y %m %p %l\\n' | sort; find . -type f -exec cksum {{}} + | sort"
    ))
}

#[test]
fn a_folder_arrives_whole_over_every_link_and_one_undo_takes_it_back() {
    let world = World::new();
    world.config("[hosts.bare]\nupload = false\n");
    let remotes = [world.remote("full"), world.bare_remote("bare")];
    world.write("site/deep/large", random_bytes(300_000));
    world.sh(
        "cd site; mkdir -m 700 private empty; echo a > private/-key; echo b > .gitignore; : > 'a *'; echo c > run
        chmod 755 run deep/large; ln -s deep/large latest; ln -s /nowhere dangling; ln -s deep folder-link",
    );
    let run = world.run([
        copy_file(("local", "site"), ("full,bare", "new/www")),
        copy_file(("bare", "new/www"), ("local", "back")),
    ]);
    assert_ok(
        &run.results[0],
        "=== full, bare ===\nCopied local:site: sent 5 files (293 KiB), 3 links, 4 new folders.",
    );
    for copy in [remotes[0].path("new/www"), remotes[1].path("new/www"), world.path("back")] {
        assert_eq!(tree(&world, &copy), tree(&world, &world.path("site")));
    }
    assert_has(&world.prompt("/undo").args(["-c"]).run().stdout, "Undid the last turn");
    assert!(!world.exists("back") && remotes.iter().all(|remote| !world.exists(remote.path("new"))));
}

#[test]
fn only_what_differs_is_sent_again_and_nothing_is_deleted() {
    let world = World::new();
    let one = world.remote("one");
    world.sh("mkdir site; cd site; for n in $(seq 120); do echo $n > $n; done; ln -s 1 link");
    let copy = || copy_file(("local", "site"), ("one", "www"));
    world.run([copy()]);
    let before = tree(&world, &one.path("www"));
    world.sh("cd site; echo X > 1; chmod 755 2; ln -sf 2 link; rm 3");
    let run = world.run([copy(), copy(), copy_file(("local", "site/4"), ("one", "www"))]);
    assert_ok(&run.results[0], "sent 2 files (4 B), 1 link; left 117 files that did not differ");
    assert_ok(&run.results[1], "sent 0 files");
    assert_ok(&run.results[2], "nothing was sent");
    world.sh("echo 3 > site/3");
    assert_eq!(tree(&world, &one.path("www")), tree(&world, &world.path("site")));
    world.prompt("/undo").args(["-c"]).run();
    assert_eq!(tree(&world, &one.path("www")), before);
}

#[test]
fn what_a_folders_copy_leaves_out_is_named_and_no_link_is_written_through() {
    let world = World::new();
    world.config("[permissions]\ndeny = [\"Read(./site/secret)\", \"Edit(./www/locked)\"]\n");
    world.sh(
        "mkdir -p site/sub www/taken outside; cd site; mkfifo pipe; touch secret locked taken fine sub/file link
        ln -s ../outside ../www/sub; ln -s ../outside/file ../www/link",
    );
    let run = world.run([copy_file(("local", "site"), ("local", "www"))]);
    for problem in [
        "pipe: it is a pipe",
        "secret: a rule denies",
        "locked: www/locked: refused",
        "taken: a folder is in its place",
        "sub: a link is in its place",
        "link: a link is in its place",
    ] {
        assert_failed(&run.results[0], problem);
    }
    assert_eq!(world.files("www"), [world.path("www/fine")]);
    assert!(world.files("outside").is_empty());
}

#[test]
fn the_question_about_a_folder_names_what_it_replaces() {
    let world = World::new();
    world.write(world.remote("one").path("www/index"), "old");
    world.sh("mkdir site; echo new > site/index; echo new > site/about");
    world.config("[hosts.one]\naccess = \"ask\"\n");
    let mut terminal = world.repl().script([copy_file(("local", "site"), ("one", "www"))]).terminal();
    terminal.enter("go").expect("replace www/index").expect("add www/about");
}

#[test]
fn an_older_host_is_not_sent_a_folder() {
    let world = World::new();
    let one = world.remote("one");
    rewrite_hello(&world, &one, r#"sed 's/"folders"/"other"/'"#);
    world.write("site/index", "x");
    let run = world.run([
        copy_file(("local", "site"), ("one", "www")),
        copy_file(("local", "site/index"), ("one", "index")),
    ]);
    assert_failed(&run.results[0], "too old to take a folder");
    assert_ok(&run.results[1], "Copied");
}

#[test]
fn a_folders_copy_passes_by_no_question_about_a_file_in_it() {
    let world = World::new();
    world.config("[permissions]\nask = [\"Edit(./www/prod.conf)\", \"Read(./keys/private)\"]\n");
    for file in ["plain/a", "site/prod.conf", "repo/.git/hooks/pre-commit", "keys/private"] {
        world.write(file, "x");
    }
    let copies =
        ["plain", "site", "repo", "keys"].map(|folder| copy_file(("local", folder), ("local", "www")));
    let run = world.prompt("go").args(["--permission-mode", "acceptEdits"]).script(copies).run();
    assert_ok(&run.results[0], "sent 1 file");
    for refused in &run.results[1..] {
        assert_failed(refused, "nobody to ask");
    }
    assert_eq!(world.files("www"), [world.path("www/a")]);
}
