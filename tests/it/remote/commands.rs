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

    // With this, nothing else may stand in for a myco that does not work.
    world.config("[hosts.\"*\"]\nmyco_path = '~/.local/bin/myco'\n");

    let run = world.myco(["hosts", "check"]).exits(1);
    let expected = [
        "good: ok",
        "locked: cannot connect\n",
        "Permission denied",
        "`ssh locked true` must work",
        "bare: myco_path: ~/.local/bin/myco is not installed",
        "myco hosts install bare",
        "old/.local/bin/myco cannot run there",
        "GLIBC_2.39",
        "newer/.local/bin/myco is the wrong version",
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
    world.config("[hosts.bare]\nupload = false\n");
    assert_has(&world.run([bash(WHERE).on("bare")]).results[0].text, "myco hosts install bare");
    assert_has(&world.myco(["hosts", "install", "bare"]).run().stdout, "bare: ok");
    assert_ok(&world.run([bash(WHERE).on("bare")]).results[0], "at-bare");
    assert_eq!(world.files(bare.path(".local/bin")), [bare.myco()]);
}

#[test]
fn install_takes_a_glob_and_leaves_nothing_but_the_new_binary() {
    let world = World::new();
    let remotes = ["web-1", "web-2"].map(|alias| world.bare_remote(alias));
    let db = world.bare_remote("db");
    world.remote("web-3").ssh_options("PubkeyAuthentication no");
    fs::write(remotes[0].myco(), "the earlier one").unwrap();
    let run = world.myco(["hosts", "install", "web-*", "--binary"]).args([wrapper(&world)]).exits(1);
    assert_has(&run.stderr, "web-3: cannot connect");
    for remote in remotes {
        assert_has(&run.stdout, &format!("{}: ok", remote.alias));
        assert_eq!(world.files(remote.path(".local/bin")), [remote.myco()]);
    }
    assert!(!world.exists(db.myco()));
}

#[test]
fn install_goes_where_myco_path_says() {
    let world = World::new();
    let one = world.bare_remote("one");
    world.config("[hosts.one]\nmyco_path = \"~/it's new/myco\"\n");
    world.myco(["hosts", "install", "one", "--binary"]).args([wrapper(&world)]).run();
    assert!(world.exists(one.path("it's new/myco")) && !world.exists(one.myco()));
}

/// A stand-in for a binary, which is quicker to send.
fn wrapper(world: &World) -> std::path::PathBuf {
    world.executable("wrapper", &format!("exec {} \"$@\"", host_binary().display()))
}

#[test]
fn a_binary_that_fails_the_handshake_does_not_replace_the_working_one() {
    let world = World::new();
    let one = world.remote("one");
    let broken = world.executable("broken", "echo 'libfoo.so: cannot open' >&2; exit 127");
    let run = world.myco(["hosts", "install", "one", "--binary"]).args([broken]).exits(1);
    ["nothing was installed", "libfoo.so", "myco hosts build"]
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
        ["board is linux-riscv64", "make host"].iter().for_each(|wanted| assert_has(&stderr, wanted));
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
