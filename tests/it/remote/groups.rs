//! Groups, hosts that a list leaves out, and machines that have several names.

use super::*;

const GROUPS: &str = "[groups]\nweb = ['web-*', '!web-3']\nall = ['db', 'web']\n";

fn fleet(world: &World) {
    for alias in ["web-1", "web-2", "web-3", "db"] {
        world.remote(alias);
    }
}

#[test]
fn groups_nest_and_a_list_leaves_hosts_out_wherever_it_says_so() {
    let world = World::new();
    fleet(&world);
    world.config(GROUPS);
    let lists = [
        ("web", "web-1, web-2"),
        ("!web-1, all", "db, web-2"),
        ("*,!web", "web-3, db"),
        ("web,web-3,!web-[12]", "web-3"),
    ];
    let run = world.run(lists.map(|(list, _)| bash("echo same").on(list)));
    for (result, (_, hosts)) in run.results.iter().zip(lists) {
        assert_ok(result, &format!("=== {hosts} ===\nsame"));
    }
    assert_has(&run.requests[0].system, "web (web-*,!web-3)");
}

#[test]
fn a_list_or_a_group_with_a_mistake_runs_nowhere() {
    let world = World::new();
    fleet(&world);
    world.config(&format!(
        "{GROUPS}db = ['web-1']\nring = ['loop']\nloop = ['ring']\nnone = []\n'a,b' = ['db']\n"
    ));
    let lists = [
        ("web-*,!web-33", "no host `web-33`"),
        ("web-*,!cache-*", "no host matches `cache-*`"),
        ("!web-1", "only leaves hosts out"),
        ("web,!web-*", "leaves out every host"),
        ("db", "both a host and a group"),
        ("ring", "contains itself"),
        ("none", "is empty"),
        ("web-*/sudo", "GROUP/sudo"),
        ("wbe", "The groups are"),
    ];
    let run = world.run(lists.map(|(list, _)| bash("true").on(list)));
    for (result, (_, cause)) in run.results.iter().zip(lists) {
        assert_failed(result, cause);
    }
    assert_has(&run.stderr, "a group's name");
    assert_eq!(connections(&world), 0);

    world.config(&format!("{GROUPS}[hosts.web]\naccess = 'read-only'\n"));
    let listed = world.myco(["hosts", "list"]).run();
    assert_has(&listed.stderr, "applies to no member of the group `web`");
    assert_has(&listed.stdout, "all (db,web)");
}

#[test]
fn a_machine_with_two_names_runs_a_command_once_and_is_left_out_under_either() {
    let world = World::new();
    let web = world.remote("web-1");
    let others = [world.remote("web-2"), world.remote("web-3")];
    // The other two share a `Host` line as well, but ssh reaches them in different ways.
    let config =
        world.read("~/.ssh/config").replace("Host web-1\n", "Host web-1 web-one\n  HostName a.invalid\n");
    world.write("~/.ssh/config", config + "Host web-2 web-3\n  HostName b.invalid\n");
    let run = world.run([bash("echo >> runs").on("web-*"), bash("echo >> runs").on("web-*,!web-one")]);
    assert_ok(&run.results[0], "also web-one");
    assert_eq!(world.read(web.path("runs")), "\n");
    assert_eq!(others.map(|remote| world.read(remote.path("runs"))), ["\n\n", "\n\n"]);
}
