//! myco goes only where a plain `ssh ALIAS` would have gone.

use super::*;

#[test]
fn a_config_that_ssh_refuses_connects_nowhere() {
    let world = World::new();
    let prod = world.remote("prod");
    let dev = world.remote("dev");
    let config = world.read("~/.ssh/config");
    for (broken, cause) in [
        (format!("\u{feff}{config}"), "byte order mark"),
        (format!("{config}  ProxyJmup bastion\n"), "proxyjmup"),
    ] {
        world.write("~/.ssh/config", broken);
        let run = world.run([bash("touch made").on("dev")]);
        assert_failed(&run.results[0], "ssh refuses its config");
        assert_has(&run.results[0].text, cause);
    }
    assert!(!world.exists(prod.path("made")) && !world.exists(dev.path("made")));
    assert_eq!(connections(&world), 0);
}

#[test]
fn a_remote_command_that_may_lead_elsewhere_is_refused() {
    let world = World::new();
    let app = world.remote("app");
    let config = world.read("~/.ssh/config");
    let commands = [
        "docker exec -it app bash",
        "sudo -i",
        "bash -c 'ssh inner'",
        "bash -lc enter",
        "bash enter.sh",
        "cd /srv && bash -l",
        "tmux new -A -s main ssh inner",
        "tmux -c enter",
        "screen -S main ssh inner",
        "tmux attach || srun --pty bash",
        "bash $(enter)",
    ];
    for command in commands {
        world.write("~/.ssh/config", format!("{config}Match originalhost app\n  RemoteCommand {command}\n"));
        assert_has(&world.myco(["hosts", "check", "app"]).exits(1).stdout, "[hosts.\"app\"]");
    }
    // A glob does not show that the user had this alias in mind.
    world.config(ALL_FULL);
    assert_failed(&world.run([bash("touch made").on("app")]).results[0], "RemoteCommand (bash $(enter))");
    assert_eq!(connections(&world), 0);

    world.config("[hosts.app]\n");
    world.run([bash("touch made").on("app")]);
    assert!(world.exists(app.path("made")));
}

#[test]
fn a_shell_or_a_multiplexer_is_passed_over() {
    let world = World::new();
    world.remote("one");
    let config = world.read("~/.ssh/config");
    let commands = [
        "exec /bin/zsh -l",
        "$SHELL --login",
        "tmux attach -t main || tmux new -s main",
        "screen -dR work",
        "zellij attach -c main",
    ];
    for command in commands {
        world.write("~/.ssh/config", format!("{config}  RemoteCommand {command}\n"));
        assert_has(&world.myco(["hosts", "check", "one"]).run().stderr, "is skipped");
    }
}

#[test]
fn a_name_that_ssh_knows_by_a_pattern_is_a_host_once_the_settings_name_it() {
    let world = World::new();
    world.remote("node7");
    world.write("~/.ssh/config", world.read("~/.ssh/config").replace("Host node7", "Host node* !node9"));
    assert_failed(&world.run([bash(WHERE).on("node7")]).results[0], "no host `node7`");
    world.config("[hosts.node7]\n[hosts.node9]\n[hosts.other]\n");
    let run = world.run(["node7", "node9", "other"].map(|name| bash(WHERE).on(name)));
    assert_ok(&run.results[0], "at-node7");
    assert_failed(&run.results[1], "no host `node9`");
    assert_failed(&run.results[2], "no host `other`");
}

#[test]
fn the_ssh_agent_is_lent_only_where_the_settings_say_so() {
    let world = World::new();
    world.remote("one").ssh_options("ForwardAgent yes");
    let socket = world.root.join("agent");
    let mut agent = world.command(program("ssh-agent"));
    let mut agent = agent.arg("-Da").arg(&socket).stdout(std::process::Stdio::null()).spawn().unwrap();
    wait_until("the agent's socket", || world.exists(&socket));
    world.set_env("SSH_AUTH_SOCK", &socket);
    let ask = || bash("[ -S \"$SSH_AUTH_SOCK\" ] && echo lent || echo kept").on("one");
    assert_ok(&world.run([ask()]).results[0], "kept");
    world.config("[hosts.one]\nforward_agent = true\n");
    assert_ok(&world.run([ask()]).results[0], "lent");
    agent.kill().unwrap();
    agent.wait().unwrap();
}

#[test]
fn ssh_reads_the_config_in_which_myco_found_the_alias() {
    let world = World::new();
    world.remote("one");
    // Without the tests' wrapper, ssh would look in the home that the password database names.
    std::fs::remove_file(world.bin.join("ssh")).unwrap();
    assert_ok(&world.run([bash(WHERE).on("one")]).results[0], "at-one");
}

#[test]
fn variables_in_an_include_count_only_if_this_ssh_expands_them() {
    let world = World::new();
    world.write("~/.ssh/config", "Include ${TEAM}/hosts\n");
    world.write("~/.ssh/ops/hosts", "Host included\n");
    world.set_env("TEAM", "ops");
    world.executable("ssh", "echo OpenSSH_9.2p1 >&2");
    let listed = world.myco(["hosts"]).run().stdout;
    assert_has(&listed, "OpenSSH 9.9");
    assert_lacks(&listed, "included");
    world.executable("ssh", "echo OpenSSH_10.0p2 >&2");
    assert_has(&world.myco(["hosts"]).run().stdout, "included");
}

#[test]
fn a_login_that_can_only_start_myco_is_a_host() {
    let world = World::new();
    world.remote("one").on_login("exec .local/bin/myco --mode host");
    assert_ok(&world.run([bash(WHERE).on("one")]).results[0], "at-one");
}
