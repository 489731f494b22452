//! One command on many hosts.

use super::*;

#[test]
fn equal_outputs_fold_and_failed_hosts_are_named() {
    let world = World::new();
    for alias in ["web-1", "web-2", "web-3", "web-off", "db"] {
        world.remote(alias);
    }
    world.remote("web-4").ssh_options("PubkeyAuthentication no");
    world.config("[hosts.web-off]\naccess = \"off\"\n");
    let run = world.run([bash("[ $MACHINE != web-3 ] && echo healthy").on("web-*")]);
    let text = &run.results[0].text;
    assert_ok(&run.results[0], "4 hosts: 2 succeeded, 2 failed (web-3, web-4)");
    assert_has(text, "=== web-1, web-2 ===\nhealthy");
    assert_has(text, "web-4: cannot connect");
    assert_eq!((text.matches("healthy").count(), connections(&world)), (1, 4));
}

#[test]
fn the_hosts_of_a_list_run_at_once_and_each_only_once() {
    let world = World::new();
    world.remote("one");
    world.remote("two");
    let meet = format!(
        "cd {}; echo >> at-${{MACHINE:-laptop}}; until [ $(ls | wc -l) = 3 ]; do sleep 0.05; done; {WHERE}",
        world.project.display()
    );
    let run = world.run([bash(&meet).on("one, local,{one,two}")]);
    for section in ["=== one ===\nat-one", "=== local ===\nat-laptop", "=== two ===\nat-two"] {
        assert_ok(&run.results[0], section);
    }
    assert_eq!(world.read("at-one"), "\n");
}

#[test]
fn a_misspelt_host_or_another_action_runs_nowhere() {
    let world = World::new();
    world.remote("one");
    let run = world.run([
        bash("true").on("one,tow"),
        bash("true").on("web-*"),
        bash("true").on("o*").with("action", "start"),
        create("f", "x").on("one,local"),
    ]);
    assert_failed(&run.results[0], "no host `tow`");
    assert_failed(&run.results[1], "no host matches `web-*`");
    assert_failed(&run.results[2], "only a bash `exec`");
    assert_failed(&run.results[3], "only a bash `exec`");
    assert_eq!(connections(&world), 0);
}

#[test]
fn floods_share_the_result_and_crowd_out_nobody() {
    let world = World::new();
    for alias in ["loud-1", "quiet", "loud-2"] {
        world.remote(alias);
    }
    let run = world.run([bash(&format!("[ $MACHINE = quiet ] || seq 100000; {WHERE}")).on("*")]);
    for wanted in ["at-loud-1", "=== quiet ===\nat-quiet", "at-loud-2"] {
        assert_ok(&run.results[0], wanted);
    }
}

#[test]
fn each_host_keeps_its_own_access() {
    let world = World::new();
    let remotes = ["open", "prod", "strict"].map(|alias| world.remote(alias));
    world.config("[hosts.prod]\naccess = \"read-only\"\n[hosts.strict]\naccess = \"ask\"\n");
    assert_ok(&world.run([bash("touch made").on("*")]).results[0], "2 failed (prod, strict)");
    assert_eq!(remotes.map(|remote| world.exists(remote.path("made"))), [true, false, false]);
}
