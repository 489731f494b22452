//! Hosts that are reached from another. Docker Engine and Kubernetes are played by stand-ins.

use super::*;

/// A client at `path` that logs its arguments, and runs the `sh` among them as the machine `inside`.
fn stand_in(world: &World, path: impl AsRef<std::path::Path>, before: &str) {
    let log = world.root.join("client-calls");
    let body = format!(
        "{before}\nwords=; while [ \"$1\" != sh ]; do words=\"$words $1\"; shift; done\n\
         printf '%s\\n' \"${{words# }}\" >> {}\nMACHINE=inside-${{MACHINE:-laptop}} exec \"$@\"",
        log.display()
    );
    world.executable(path, &body);
}

/// A real client must never be found in a stand-in's place: it would call this machine's engine.
const STAND_INS_FIRST: &str = "PATH=$HOME/.local/bin:$PATH";

fn remote_with_stand_ins<'a>(world: &'a World, alias: &str) -> Remote<'a> {
    let remote = world.remote(alias);
    remote.on_login(STAND_INS_FIRST);
    remote
}

/// Makes myco a program of the hosts that stand-ins lead to from this machine.
fn install_locally(world: &World) {
    world.executable(world.path("~/.local/bin/myco"), &format!("exec {} \"$@\"", host_binary().display()));
}

#[test]
fn each_engine_is_entered_through_its_own_program() {
    let world = World::new();
    install_locally(&world);
    for client in ["docker", "kubectl", "lxc"] {
        stand_in(&world, client, "");
    }
    world.config("[hosts.box]\ncommand = ['lxc', 'exec', \"it's\", '--']\n");
    let names = ["docker/web", "local/docker/web", "k8s/shop/api-0", "k8s/shop/api-0/app", "box"];
    for result in world.run(names.map(|name| bash(WHERE).on(name))).results {
        assert_ok(&result, "at-inside-laptop");
    }
    let calls =
        ["exec -i web", "-n shop exec -i api-0 --", "-n shop exec -i api-0 -c app --", "exec it's --"];
    assert_eq!(world.read(world.root.join("client-calls")).lines().collect::<Vec<_>>(), calls);
}

#[test]
fn an_allocation_that_is_about_to_start_is_waited_for() {
    let world = World::new();
    install_locally(&world);
    let pending_at_first =
        "[ -e ~/asked ] || { touch ~/asked; echo 'Job is pending execution' >&2; exit 1; }";
    stand_in(&world, "srun", pending_at_first);
    assert_ok(&world.run([bash(WHERE).on("slurm/7")]).results[0], "at-inside-laptop");
    assert!(world.exists("~/asked"));
}

#[test]
fn transports_nest_behind_any_login_shell_on_one_connection() {
    let world = World::new();
    let one = remote_with_stand_ins(&world, "one");
    one.on_login(&format!(
        "{STAND_INS_FIRST}; exec {} -c \"$SSH_ORIGINAL_COMMAND\"",
        program("tcsh").display()
    ));
    for client in ["docker", "kubectl", "enter"] {
        stand_in(&world, one.path(".local/bin").join(client), "");
    }
    world.config("[hosts.jail]\ncommand = ['enter', 'a b!']\n[hosts.\"on*\"]\ncwd = '/no/such/folder'\n");
    let run = world.run([bash(WHERE).on("one/k8s/shop/api/docker/web/jail")]);
    assert_ok(&run.results[0], "at-inside-inside-inside-one");
    assert_eq!(connections(&world), 1);
}

#[test]
fn a_host_is_bound_by_those_that_it_is_reached_through_and_no_glob_selects_it() {
    let world = World::new();
    install_locally(&world);
    stand_in(&world, "docker", "");
    for alias in ["prod", "vault"] {
        stand_in(&world, remote_with_stand_ins(&world, alias).path(".local/bin/docker"), "");
    }
    world.config(
        "[hosts.prod]\naccess = 'read-only'\n[hosts.\"prod/docker/web\"]\naccess = 'full'\n\
         [hosts.vault]\naccess = 'off'\n[hosts.local]\naccess = 'read-only'\n",
    );
    let touch = || bash(&format!("touch {}", world.path("made").display()));
    let run = world.run([
        touch().on("prod/docker/web"),
        touch().on("docker/web"),
        touch().on("vault/docker/web"),
        touch().on("vault/docker/"),
        bash(WHERE).on("*"),
    ]);
    assert_has(&run.results[0].text, "Permission denied");
    assert_has(&run.results[1].text, "Permission denied");
    assert_failed(&run.results[2], "access is off");
    assert_failed(&run.results[3], "access is off");
    assert_ok(&run.results[4], "1 host: 1 succeeded");
    assert!(!world.exists("made"));
}

#[test]
fn the_answer_at_a_remotes_first_use_binds_its_containers() {
    let world = World::new();
    let one = remote_with_stand_ins(&world, "one");
    stand_in(&world, one.path(".local/bin/docker"), "");
    world.config("[hosts.\"one/docker/web\"]\naccess = 'full'\n");
    let mut terminal =
        world.repl().script([bash("touch made").on("one/docker/web"), say("Finished")]).terminal();
    terminal.enter("go").expect("Let myco work on one in").expect("read-only");
    terminal.press("r\r").expect("Finished");
    assert!(!world.exists(one.path("made")));
}

#[test]
fn each_failure_has_its_own_message() {
    let world = World::new();
    let one = remote_with_stand_ins(&world, "one");
    let fail = "case $* in *gone*) echo 'Error response from daemon: No such container: gone';; \
                *) echo 'exec: \"sh\": executable file not found in $PATH';; esac >&2; exit 1";
    world.executable(one.path(".local/bin/docker"), fail);
    world.config("[hosts.box]\ncommand = ['no-such-client']\n");
    let expected = [
        ("one/docker/gone", "there is no container `gone`"),
        ("one/docker/gone", "`one/docker/` lists"),
        ("one/docker/distroless", "it has no `sh`"),
        ("one/box", "`no-such-client` is not installed on one"),
        ("box", "`no-such-client` is not installed here"),
        ("docker/--privileged", "cannot be a part of docker/NAME"),
        ("slurm/soon", "slurm/JOBID"),
        ("one/lxd/x", "there is no host"),
    ];
    let run = world.run(expected.map(|(host, _)| bash("true").on(host)));
    for (result, (_, message)) in run.results.iter().zip(expected) {
        assert_failed(result, message);
    }
}

#[test]
fn a_name_that_stops_at_the_engine_lists_what_runs_and_start_up_asks_nobody() {
    let world = World::new();
    let one = remote_with_stand_ins(&world, "one");
    world.executable(one.path(".local/bin/docker"), "echo 'web (nginx, Up 2 days)'");
    world.executable("kubectl", "touch asked; echo 'shop/api-0 (Running; containers: app)'");
    assert_has(&world.run([bash("true")]).requests[0].system, "docker/NAME");
    assert!(!world.exists("asked"));
    let run = world.run([bash("touch ran").on("one/docker/"), bash("touch ran").on("k8s/")]);
    assert_failed(&run.results[0], "\none/docker/web (nginx, Up 2 days)");
    assert_failed(&run.results[1], "\nk8s/shop/api-0 (Running");
    assert!(!world.exists("ran") && !world.exists(one.path("ran")));
}

#[test]
fn a_later_run_undoes_an_edit_in_a_container() {
    let world = World::new();
    install_locally(&world);
    stand_in(&world, "docker", "");
    world.run([create("made.txt", "new\n").on("docker/web")]);
    assert!(world.exists("made.txt"));
    assert_has(&world.prompt("/undo").args(["-c"]).run().stdout, "docker/web");
    assert!(!world.exists("made.txt"));
}
