//! Remotes that have no myco get the small host.

use std::os::unix::fs::MetadataExt;

use super::*;

/// Prints the file that the host runs from.
const WHICH: &str = "readlink /proc/$PPID/exe";

#[test]
fn the_small_host_is_sent_once_on_the_one_connection() {
    let world = World::new();
    let bare = world.bare_remote("bare");
    world.keep_small_host();
    world.config("[hosts.bare]\naccess = 'read-only'\n");
    let run = world.run([bash(&format!("{WHICH}; touch made")).on("bare")]);
    assert_has(&run.results[0].text, "Permission denied");
    assert_has(&run.stderr, "Sent the small host");
    assert_eq!(connections(&world), 1);

    let [cached] = &world.files(bare.path(".cache"))[..] else { panic!("not one file in the cache") };
    let inode = cached.metadata().unwrap().ino();
    assert_lacks(&world.run([bash("true").on("bare")]).stderr, "Sent");
    assert_eq!(cached.metadata().unwrap().ino(), inode);

    // As after a crash of that machine.
    world.write(cached, "cut short");
    assert_ok(&world.run([bash(WHERE).on("bare")]).results[0], "at-bare");
    assert_eq!(cached.metadata().unwrap().len(), host_binary().metadata().unwrap().len());
}

#[test]
fn a_broken_or_unfitting_install_gives_way_and_check_says_so() {
    let world = World::new();
    world.keep_small_host();
    world.executable(world.remote("old").myco(), "echo \"version GLIBC_2.39 not found\" >&2; exit 1");
    rewrite_hello(&world, &world.remote("newer"), "sed 's/\"protocol\":1/\"protocol\":10/'");
    let checked = world.myco(["hosts", "check"]).run().stdout;
    for wanted in ["old: ok", "GLIBC_2.39", "newer: ok", "wrong version"] {
        assert_has(&checked, wanted);
    }
}

#[test]
fn a_home_that_is_noexec_full_or_read_only_is_no_obstacle() {
    for options in ["noexec", "size=64k", "ro"] {
        let world = World::new();
        world.keep_small_host();
        let odd = world.bare_remote("odd");
        let spare = world.write(world.root.join("spare/file"), "old\n");
        odd.on_login(&format!(
            "exec unshare -rm sh -c 'mount -t tmpfs -o {options} none \"$HOME\" && mount --bind {} /var/tmp && \
             cd && exec sh -c \"$SSH_ORIGINAL_COMMAND\"'",
            spare.parent().unwrap().display()
        ));
        let run = world.run([bash(WHICH).on("odd"), start_job("j", "echo done-$((6*7))").on("odd")]);
        assert_ok(&run.results[0], "/var/tmp/myco-0/host-");
        assert_ok(&run.results[1], "Job j");

        if options == "noexec" {
            let refusal = world.myco(["hosts", "install", "odd"]).exits(1).stderr;
            assert_has(&refusal, "noexec");
            assert_has(&refusal, "myco_path");
        }
    }
}
