//! Access settings that cannot be read mean read-only.

use super::*;

/// Whether a file could be made on the local host and on `prod`.
fn writable(world: &World, launch: Launch) -> ([bool; 2], String) {
    let file = |host| world.root.join(format!("made-on-{host}"));
    let hosts = ["local", "prod"];
    let run = launch.script(hosts.map(|host| create(file(host).to_str().unwrap(), "x").on(host))).run();
    (hosts.map(|host| std::fs::remove_file(file(host)).is_ok()), run.stderr)
}

fn world_with_prod() -> World {
    let world = World::new();
    world.remote("prod");
    world
}

#[test]
fn a_bad_entry_makes_its_own_hosts_read_only() {
    let world = world_with_prod();
    for toml in [
        "[hosts.'pro*']\naccess = 'readonly'",
        "[hosts.prod]\naccess = false",
        "[hosts.prod]\nacess = 'off'",
        "[hosts]\nprod = 'off'",
    ] {
        world.write(USER_FILE, toml);
        let (hosts, stderr) = writable(&world, world.prompt("go"));
        assert_eq!(hosts, [true, false], "{toml}");
        assert_has(&stderr, "config.toml:2: hosts.");
        assert_has(&stderr, "read-only");
    }
}

#[test]
fn settings_that_cannot_be_pinned_to_a_host_make_every_host_read_only() {
    let world = world_with_prod();
    for toml in [
        &b"[hosts.prod]\naccess = off"[..],
        b"[hosts.prod-*]\naccess = 'off'",
        b"[hosts.'prod[']\naccess = 'off'",
        b"[hosts.prod.example.com]\naccess = 'off'",
        b"[host.prod]\naccess = 'off'",
        b"[[hosts]]\nname = 'prod'",
        b"access = 'read-only'",
        b"# caf\xe9\n",
    ] {
        world.write(USER_FILE, toml);
        let (hosts, stderr) = writable(&world, world.prompt("go"));
        assert_eq!(hosts, [false, false], "{}", String::from_utf8_lossy(toml));
        assert_has(&stderr, "every host is read-only");
    }
}

#[test]
fn a_named_config_file_that_is_missing_makes_every_host_read_only() {
    let world = world_with_prod();
    let (hosts, stderr) = writable(&world, world.prompt("go").args(["--config", "careful.tmol"]));
    assert_eq!(hosts, [false, false]);
    assert_has(&stderr, "careful.tmol");
}

#[test]
fn problems_that_cannot_concern_access_leave_it_alone() {
    let world = world_with_prod();
    for toml in ["# no access here\nmodel = = 1", "[hosts.prod]\naccess = 'full'\ncolour = 'red'"] {
        world.write(USER_FILE, toml);
        assert_eq!(writable(&world, world.prompt("go")).0, [true, true], "{toml}");
    }
}

#[test]
fn a_bad_entry_does_not_switch_on_a_host_that_is_off() {
    let world = world_with_prod();
    world.config("[hosts.prod]\naccess = 'off'");
    world.write(".myco/config.toml", "[hosts.prod]\naccess = 'ful'");
    let run = world.prompt("go").args(["--trust-project"]).script([bash("true").on("prod")]).run();
    assert!(run.results[0].is_error && world.ssh_calls().is_empty());
}
