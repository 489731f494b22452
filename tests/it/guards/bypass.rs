//! A host's level cannot be passed by accident.

use super::*;

/// Adds `twin`, under a `Host` line of its own, for the machine that `alias` leads to.
fn add_twin(world: &World, alias: &str, twin: &str, more: &str) {
    let config = world.read("~/.ssh/config");
    let options = config.split("Host ").find_map(|block| block.strip_prefix(&format!("{alias}\n"))).unwrap();
    world.write("~/.ssh/config", format!("{config}\nHost {twin}\n  HostName {alias}\n  {more}\n{options}"));
}

#[test]
fn a_local_login_to_a_restricted_host_is_refused_with_the_way_to_do_it() {
    let world = World::new();
    let (prod, dev) = (world.remote("prod"), world.remote("dev"));
    prod.ssh_options("HostName prod.invalid");
    world.config("[hosts.prod]\naccess = 'read-only'");
    let lines = [
        "ssh prod touch made",
        "true && timeout 9 ssh -o BatchMode=yes -p 22 me@prod 'touch made'",
        "scp notes prod:made",
        "rsync -a notes me@prod:made",
        "sh -c 'ssh prod touch made'",
        "ssh prod.invalid touch made",
    ];
    let run = world.run(lines.map(bash).into_iter().chain([bash("echo ssh prod; ssh dev touch made")]));
    for result in &run.results[..lines.len()] {
        assert_has(&result.text, "read-only");
        assert_has(&result.text, r#""host": "prod""#);
    }
    assert!(!world.exists(prod.path("made")) && world.exists(dev.path("made")));
}

#[test]
fn a_second_alias_for_the_same_login_is_bound_by_the_tighter_level_and_its_rules() {
    let world = World::new();
    let prod = world.remote("prod");
    for (twin, more) in [("again", ""), ("named", ""), ("other-port", "Port 2222")] {
        add_twin(&world, "prod", twin, more);
    }
    world.config(
        "[hosts.prod]\naccess = 'read-only'\ndeny = ['Bash(uptime)']\n[hosts.named]\naccess = 'full'",
    );
    let write = |host: &str| create(host, "x").on(host);
    let run = world.run([
        write("again"),
        bash("uptime").on("again"),
        bash("ssh again true"),
        write("named"),
        write("other-port"),
    ]);
    assert_has(&run.stderr, "again leads to the same machine as prod");
    assert_eq!(outcome_of(&run.results[1]), Outcome::Denied);
    assert_has(&run.results[2].text, "nothing was run");
    assert_eq!(
        ["again", "named", "other-port"].map(|name| world.exists(prod.path(name))),
        [false, true, true]
    );
}

#[test]
fn plan_mode_and_a_lower_level_bind_a_task_that_is_already_running() {
    for (command, done) in [("/plan", "Plan mode is on"), ("/access read-only", "Access: read-only")] {
        let world = World::new();
        let gate = Gate::default();
        world.model.route("CHILD", [create("before", "x"), create("after", "x").held(&gate), say("Tried")]);
        let launch =
            call("background_task", json!({"agent": "general", "description": "writes", "prompt": "CHILD"}));
        let mut terminal = world.repl().script([launch, say("Launched")]).terminal();
        terminal.enter("go").expect("Launched");
        wait_until("the first write", || world.exists("before"));
        terminal.enter(command).expect(done);
        gate.open();
        let request = wait_for("the second result", || world.model.requests_of("CHILD").get(2).cloned());
        assert_has(&request.results[1].text, "read-only");
        assert!(!world.exists("after"), "{command}");
    }
}
