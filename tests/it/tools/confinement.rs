//! What the kernel stops under `read-only` and `workspace`, for exec, sessions and jobs alike.

mod settings;
mod workspace;

use super::host::Host;
use super::snapshot;
use crate::support::*;

/// Each tries to change something in `$d`.
const CHANGES: &str = "echo x > $d/file; echo x >> $d/file; truncate -s 0 $d/file; rm -f $d/file
    mv $d/file $d/moved; mv $d/file stolen; ln $d/file linked && echo x > linked; ln -s x $d/link
    mkdir $d/new; rmdir $d/empty; mkfifo $d/pipe";

/// Runs `script` in each of the three ways.
fn run_everywhere(host: &mut Host, script: &str) {
    let script = format!("{script}\necho end$((6*7)) > /dev/stderr");
    host.bash(&script).says("end42");
    host.call("bash", json!({"action": "start", "session_id": "s", "idle_ms": 1})).ok();
    host.converse("s", &script, "end42");
    host.call("job", json!({"action": "start", "job_id": "j", "command": script})).ok();
    host.call("job", json!({"action": "wait", "job_id": "j"})).says("end42");
}

#[test]
fn read_only_commands_can_look_but_change_nothing() {
    let world = World::new();
    world.sh("mkdir empty; echo precious > file");
    let state = || (snapshot(&world.project), world.path("file").metadata().unwrap().modified().unwrap());
    let before = state();
    let mut host = Host::start(&world);
    host.confinement = "read-only";
    assert_eq!(host.bash("cat file 2>/dev/null >/dev/stdout").ok(), "precious");
    run_everywhere(
        &mut host,
        &format!("d=.; {CHANGES}; chmod 777 file; touch -d 2001-01-01 file; touch $TMPDIR/x"),
    );
    host.create("other", "x").fails("read-only");
    assert_eq!(state(), before);
    assert!(!world.root.join("tmp/x").exists());
}

#[test]
fn read_only_commands_have_a_private_temporary_folder_that_goes_with_myco() {
    let world = World::new();
    let mut host = Host::start(&world);
    host.confinement = "read-only";
    let file = host.bash("file=$(mktemp) && echo kept > $file && echo $file").ok();
    assert_eq!(host.bash(&format!("cat {file}")).ok(), "kept");
    drop(host);
    wait_until("the folder to go", || std::fs::read_dir(world.root.join("tmp")).unwrap().count() == 0);
}

#[test]
fn workspace_commands_write_only_in_the_project_and_the_temporary_directory() {
    let world = World::new();
    world.sh("mkdir -p ~/data/empty; echo precious > ~/data/file; ln -s ~/data way-out");
    let before = snapshot(&world.path("~/data"));
    let mut host = Host::start(&world);
    host.confinement = "workspace";
    let script =
        format!("for d in ~/data way-out; do {CHANGES}; done; echo x >> inside; echo x >> $TMPDIR/scratch");
    run_everywhere(&mut host, &script);
    host.call("bash", json!({"command": "touch file2", "cwd": "~/data"})).says("Permission denied");
    assert_eq!(snapshot(&world.path("~/data")), before);
    assert_eq!([world.read("inside"), world.read(world.root.join("tmp/scratch"))], ["x\nx\nx\n"; 2]);
}

#[test]
fn a_read_only_command_cannot_write_to_another_terminal() {
    let world = World::new();
    let mut host = Host::start(&world);
    host.call("bash", json!({"action": "start", "session_id": "s", "idle_ms": 1})).ok();
    host.converse("s", "tty > terminal; echo v$((6*7))", "v42");
    host.confinement = "read-only";
    host.bash("echo painted > $(cat terminal)").says("Permission denied");
}

#[test]
fn the_editor_goes_by_real_paths_under_workspace() {
    let world = World::new();
    world.sh("ln -s ~ way-out; ln -s ~/dangling dangling");
    let mut host = Host::start(&world);
    host.confinement = "workspace";
    for path in ["~/x", "../home/x", "way-out/x", "way-out/new/x", "dangling"] {
        host.create(path, "x").fails("workspace access allows writes only below");
    }
    host.create("new/../../home/x", "x").fails("cannot write");
    host.create("new/x", "x").ok();
    assert!(!world.exists("~/x") && !world.exists("~/new") && !world.exists("~/dangling"));
}

#[test]
fn workspace_is_refused_where_it_would_hold_mycos_own_settings() {
    let world = World::new();
    let mut command = world.command(host_binary());
    command.current_dir(&world.home);
    let mut host = Host::launch(command);
    host.confinement = "workspace";
    host.bash("true").fails("would confine nothing");
    host.call("job", json!({"action": "start", "command": "true"})).fails("would confine nothing");
}

#[test]
fn what_was_started_under_wider_access_cannot_be_steered_from_read_only() {
    let world = World::new();
    let mut host = Host::start(&world);
    host.call("bash", json!({"action": "start", "session_id": "s", "idle_ms": 1})).ok();
    host.call("job", json!({"action": "start", "job_id": "j", "command": "sleep 600"})).ok();
    host.confinement = "read-only";
    host.call("bash", json!({"action": "write", "session_id": "s", "stdin": "touch x"}))
        .fails("wider access");
    host.call("job", json!({"action": "kill", "job_id": "j"})).fails("wider access");
    host.call("bash", json!({"action": "read", "session_id": "s", "idle_ms": 1})).ok();
}

#[test]
fn without_landlock_a_confined_command_is_refused() {
    let world = World::new();
    let mut host = Host::with_fault(&world, "landlock_create_ruleset", "error=ENOSYS");
    host.confinement = "read-only";
    for (tool, action) in [("bash", "exec"), ("bash", "start"), ("job", "start")] {
        host.call(tool, json!({"action": action, "command": "touch ran"})).fails("cannot confine");
    }
    assert!(!world.exists("ran"));
}
