//! `myco hosts list`, `check` and `install`.

use std::fs;

use super::*;

#[test]
fn list_names_each_alias_and_what_could_not_be_read_without_connecting() {
    let world = World::new();
    world.remote("devbox").ssh_options("Include conf.d/*");
    world.write("~/.ssh/config", format!("Include work\nHost \"open\n{}", world.read("~/.ssh/config")));
    world.write("~/.ssh/work", "Host prod-1 *.wild\r\n");
    world.config("[hosts.\"prod-*\"]\naccess = \"read-only\"\n[hosts.porud]\naccess = \"off\"\n");
    let listed = world.myco(["hosts"]).run().stdout;
    assert_has(listed.lines().find(|line| line.contains("prod-1")).unwrap(), "read-only");
    for wanted in ["local", "devbox", "config:2: a quote is not closed", "[hosts.\"porud\"] matches no alias"]
    {
        assert_has(&listed, wanted);
    }
    assert_lacks(&listed, "wild");
    assert_eq!(world.ssh_calls(), [""; 0]);
}

#[test]
fn check_tells_the_failures_apart_in_sshs_own_words() {
    let world = World::new();
    world.remote("good");
    world.remote("locked").ssh_options("PubkeyAuthentication no");
    fs::remove_file(world.remote("bare").myco()).unwrap();
    world.executable(
        world.remote("old").myco(),
        "echo \"myco: version \\`GLIBC_2.39' not found\" >&2; exit 1",
    );
    rewrite_hello(&world, &world.remote("newer"), "sed 's/\"protocol\":1/\"protocol\":2/'");

    let run = world.myco(["hosts", "check"]).exits(1);
    let expected = [
        "good: ok",
        "locked: cannot connect\n",
        "Permission denied",
        "`ssh locked true` must work",
        "bare: myco is not installed",
        "myco hosts install bare",
        "old: myco cannot run here",
        "GLIBC_2.39",
        "newer: wrong version",
    ];
    expected.iter().for_each(|wanted| assert_has(&run.stdout, wanted));
    assert_has(&run.stderr, "4 hosts cannot be used");
    world.myco(["hosts", "check", "good"]).run();
}

#[test]
fn install_mends_a_missing_binary() {
    let world = World::new();
    let bare = world.remote("bare");
    bare.on_login("printf 'Welcome, no newline'");
    fs::remove_dir_all(bare.path(".local")).unwrap();
    assert_failed(&world.run([bash(WHERE).on("bare")]).results[0], "myco hosts install bare");
    assert_has(&world.myco(["hosts", "install", "bare"]).run().stdout, "bare: ok");
    assert_ok(&world.run([bash(WHERE).on("bare")]).results[0], "at-bare");
    assert_eq!(world.files(bare.path(".local/bin")), [bare.myco()]);
}

#[test]
fn install_keeps_the_binary_that_it_replaces() {
    let world = World::new();
    let one = world.remote("one");
    fs::remove_file(one.myco()).unwrap();
    fs::write(one.myco(), "the earlier one").unwrap();
    assert_has(&world.myco(["hosts", "install", "one"]).run().stdout, "myco.old");
    assert_eq!(fs::read_to_string(one.path(".local/bin/myco.old")).unwrap(), "the earlier one");
}

#[test]
fn a_binary_that_fails_the_handshake_does_not_replace_the_working_one() {
    let world = World::new();
    let one = world.remote("one");
    let broken = world.executable("broken", "echo 'libfoo.so: cannot open' >&2; exit 127");
    let run = world.myco(["hosts", "install", "one", "--binary"]).args([broken]).exits(1);
    ["nothing was installed", "libfoo.so", "make host"]
        .iter()
        .for_each(|wanted| assert_has(&run.stderr, wanted));
    assert_eq!(world.files(one.path(".local/bin")), [one.myco()]);
    assert_eq!(fs::read_link(one.myco()).unwrap(), host_binary());
}

#[test]
fn with_no_binary_for_the_platform_install_says_how_to_build_one() {
    let world = World::new();
    let board = world.remote("board");
    world.executable(board.path("bin/uname"), "echo Linux riscv64");
    board.on_login("PATH=$HOME/bin:$PATH");
    let given = world.myco(["hosts", "install", "board", "--binary"]).args([myco_binary()]);
    for launch in [world.myco(["hosts", "install", "board"]), given] {
        let stderr = launch.exits(1).stderr;
        ["board is linux riscv64", "make host"].iter().for_each(|wanted| assert_has(&stderr, wanted));
    }
    assert_eq!(fs::read_link(board.myco()).unwrap(), host_binary());
}

#[test]
fn wrong_usage_exits_2_and_an_unknown_alias_1() {
    let world = World::new();
    for words in [&["hosts", "install"][..], &["hosts", "frob"], &["hosts", "install", "x", "--binary"]] {
        assert_has(&world.myco(words).exits(2).stderr, "usage: myco hosts");
    }
    assert_has(&world.myco(["hosts", "check", "nowhere"]).exits(1).stderr, "no host `nowhere`");
}
