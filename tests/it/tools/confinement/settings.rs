//! Confinement as the user sets it: no network, more folders, and one run outside.

use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use crate::support::*;

const WORKSPACE: [&str; 2] = ["--access", "workspace"];

/// Tries each server of the test's, and prints the kinds that it reached.
const REACH: &str = r#"
from socket import *
import sys
tcp, udp, path = sys.argv[1:]
def by_pair(): socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b"x", path + ".datagrams")
ways = {
    "tcp": lambda: create_connection(("127.0.0.1", tcp)),
    "udp": lambda: socket(AF_INET, SOCK_DGRAM).sendto(b"x", ("127.0.0.1", int(udp))),
    "path": lambda: socket(AF_UNIX).connect(path),
    "abstract": lambda: socket(AF_UNIX).connect("\0" + path),
    "pair": by_pair,
}
reached = []
for name, way in ways.items():
    try: way(); reached.append(name)
    except PermissionError: pass
socketpair()
print("reached", reached)
"#;
const ALL_REACHED: &str = "reached ['tcp', 'udp', 'path', 'abstract', 'pair']";

/// Runs `test` with a command that tries to reach a server of each kind.
fn with_servers(world: &World, test: impl FnOnce(&str)) {
    let path = world.root.join("socket").display().to_string();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let _by_path = UnixListener::bind(&path).unwrap();
    let _datagrams = UnixDatagram::bind(format!("{path}.datagrams")).unwrap();
    let _by_name = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&path).unwrap()).unwrap();
    let script = world.write("../reach.py", REACH);
    let ports = [tcp.local_addr().unwrap().port(), udp.local_addr().unwrap().port()];
    test(&format!("python3 {} {} {} {path}", script.display(), ports[0], ports[1]));
}

#[test]
fn without_a_network_no_command_shell_or_job_reaches_a_socket() {
    let world = World::new();
    world.remote("one");
    with_servers(&world, |reach| {
        let script = || {
            [
                bash(reach),
                bash(reach).on("one"),
                call("bash", json!({"action": "start", "command": reach, "idle_ms": 50_000})),
                call("job", json!({"action": "start", "job_id": "j", "command": reach})),
                call("job", json!({"action": "wait", "job_id": "j"})),
            ]
        };
        for (flags, wanted) in [(&[][..], ALL_REACHED), (&["--no-network"][..], "reached []")] {
            let results = world.prompt("go").args(flags).script(script()).run().results;
            for result in &results[..3] {
                assert_has(&result.text, wanted);
            }
            assert_has(&format!("{}{}", results[3].text, results[4].text), wanted);
        }
    });
}

#[test]
fn a_hosts_network_setting_binds_that_host_and_leaves_its_files_alone() {
    let world = World::new();
    let one = world.remote("one");
    world.config("[hosts.one]\nnetwork = false\n");
    with_servers(&world, |reach| {
        let moves = "mkdir a b; touch a/f; ln a/f b/f";
        let run = world.run([
            bash(reach),
            bash(reach).on("one"),
            bash(moves).on("one"),
            create("g", "x").on("one"),
        ]);
        assert_has(&run.results[0].text, ALL_REACHED);
        assert_has(&run.results[1].text, "reached []");
        assert_has(&run.last_request().system, "one (full, no network)");
    });
    assert!(world.exists(one.path("b/f")) && world.exists(one.path("g")));
}

#[test]
fn an_untrusted_project_can_turn_the_network_off_but_not_on() {
    for (user, project) in
        [("", "network = false"), ("network = false", "network = true"), ("network = 'no'", "")]
    {
        let world = World::new();
        world.config(user);
        world.write(".myco/config.toml", project);
        with_servers(&world, |reach| assert_has(&world.run([bash(reach)]).results[0].text, "reached []"));
    }
}

#[test]
fn a_host_that_cannot_cut_the_network_runs_no_command_but_still_edits() {
    let world = World::new();
    let one = world.remote("one");
    let without_seccomp =
        format!("{} -fqq -o /dev/null -e inject=seccomp:error=ENOSYS", program("strace").display());
    world.executable(one.myco(), &format!("exec {without_seccomp} {} \"$@\"", host_binary().display()));
    let script = [bash("touch ran").on("one"), create("made", "x").on("one")];
    let run = world.prompt("go").args(["--no-network"]).script(script).run();
    assert_has(&run.results[0].text, "cannot enforce that");
    assert!(!world.exists(one.path("ran")) && world.exists(one.path("made")));
}

#[test]
fn added_folders_are_writable_for_commands_jobs_and_the_editor() {
    let world = World::new();
    let one = world.remote("one");
    world.sh(&format!("mkdir ~/flag ~/set; cd {}; mkdir app data", one.path("").display()));
    world.config("[hosts.local]\nwritable = ['~/set']\n[hosts.one]\ncwd = '~/app'\nwritable = ['~/data']\n");
    let script = [
        bash("touch ~/flag/a ~/set/a ~/no"),
        create("~/flag/b", "x"),
        call("job", json!({"action": "start", "job_id": "j", "command": "touch ~/set/b"})),
        call("job", json!({"action": "wait", "job_id": "j"})),
        bash("touch ~/data/a ~/no").on("one"),
    ];
    world.prompt("go").args(WORKSPACE).args(["--add-dir", "../home/flag"]).script(script).run();
    for path in ["~/flag/a", "~/flag/b", "~/set/a", "~/set/b"] {
        assert!(world.exists(path), "{path}");
    }
    assert!(world.exists(one.path("data/a")) && !world.exists(one.path("no")) && !world.exists("~/no"));
    assert_has(&world.prompt("go").args(["--add-dir", "missing"]).exits(2).stderr, "takes a folder");
}

#[test]
fn an_added_folder_cannot_be_swapped_for_a_link_to_elsewhere() {
    let world = World::new();
    world.sh("mkdir out ~/private");
    let script = [bash("rmdir out; ln -s ~/private out"), bash("touch ~/private/no")];
    world.prompt("go").args(WORKSPACE).args(["--add-dir", "out"]).script(script).run();
    assert!(!world.exists("~/private/no"));
}

#[test]
fn no_writable_folder_may_hold_the_users_settings() {
    let world = World::new();
    let rewrite = |file: &str| bash(&format!("echo '# changed' >> {file}"));
    for (file, flags) in
        [("myco.toml", &[][..]), ("../tmp/myco.toml", &[]), ("../kept/myco.toml", &["--add-dir", "../kept"])]
    {
        world.write(file, "");
        world.prompt("go").args(WORKSPACE).args(["--config", file]).args(flags).script([rewrite(file)]).run();
        assert_eq!(world.read(file), "", "{file}");
    }
    world.sh("mkdir ~/.claude");
    let run = world.prompt("go").args(WORKSPACE).args(["--add-dir", "../home/.claude"]);
    assert_has(
        &run.script([rewrite("~/.claude/settings.json")]).run().results[0].text,
        "cannot be made writable",
    );
}

#[test]
fn the_model_is_told_its_level_and_the_likely_cause_of_a_failure() {
    let world = World::new();
    let script = || [bash("mkdir ~/elsewhere"), bash("false")];
    let run = world.prompt("go").args(WORKSPACE).script(script()).run();
    assert_has(&run.requests[0].system, "Your access on `local` is workspace");
    assert_has(&run.results[0].text, "likely cause is your access here, workspace");
    assert_lacks(&run.results[1].text, "likely cause");
    assert_lacks(&world.run([say("Hello.")]).requests[0].system, "Your access");
}

#[test]
fn a_run_outside_confinement_needs_a_yes_each_time() {
    let world = World::new();
    let outside =
        |name: &str| bash(&format!("touch ~/{name}")).with("unconfined", "it needs the home folder");
    let run = world.prompt("go").args(WORKSPACE).script([outside("unasked")]).run();
    assert_has(&run.results[0].text, "nobody to ask");

    let script = [outside("yes"), outside("no"), bash("touch ~/confined"), say("All over")];
    let mut terminal = world.repl().args(WORKSPACE).script(script).terminal();
    terminal.enter("go").expect("it needs the home folder").expect("[y] yes").press("y\r");
    terminal.expect("it needs the home folder").expect("[y] yes").press("n\r").expect("All over");
    assert_eq!(
        ["~/unasked", "~/yes", "~/no", "~/confined"].map(|path| world.exists(path)),
        [false, true, false, false]
    );
}

#[test]
fn an_agent_file_that_links_into_the_workspace_counts_as_the_users_settings() {
    let world = World::new();
    world.write("helper.md", "---\ndescription: Helps\n---\nHelp.\n");
    world.sh("mkdir -p ~/.claude/agents; ln -s \"$PWD/helper.md\" ~/.claude/agents/");
    let run =
        world.prompt("go").args(["--access", "workspace"]).script([bash("echo hooks >> helper.md")]).run();
    assert_has(&run.results[0].text, "own settings");
    assert_lacks(&world.read("helper.md"), "hooks");
}
