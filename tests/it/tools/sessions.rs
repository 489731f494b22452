//! Named sessions.

use super::host::{Answer, Host};
use crate::support::*;

fn act(host: &mut Host, action: &str, id: &str) -> Answer {
    host.call("bash", json!({"action": action, "session_id": id, "idle_ms": 1}))
}

#[test]
fn a_shell_keeps_its_state_through_mistakes_and_odd_input() {
    let world = World::new();
    let mut host = Host::start(&world);
    act(&mut host, "start", "s").ok();
    host.converse("s", "x=20; mkdir sub; cd sub\nif then\n", "syntax error");
    let long = "y".repeat(20_000);
    let typed = format!("cat > file <<END\n\tindented!x\n{long}\nEND\necho \"v$((x+22))!x\"");
    assert_lacks(&host.converse("s", &typed, "v42!x"), "echo");
    assert_eq!(world.read("sub/file"), format!("\tindented!x\n{long}\n"));
    act(&mut host, "close", "s").says("[closed]");
    act(&mut host, "read", "s").fails("no session \"s\"");
    assert_eq!(world.files("~").len(), 1, "only the config: no shell history");
}

#[test]
fn ctrl_c_and_cancelling_stop_the_command_and_keep_the_shell() {
    let world = World::new();
    let mut host = Host::start(&world);
    act(&mut host, "start", "s").ok();
    host.converse("s", "x=42; sh -c 'echo $$ > first; exec sleep 600'", "still running");
    let first = wait_for_pid(world.path("first"));
    host.call("bash", json!({"action": "write", "session_id": "s", "stdin": "\u{3}", "idle_ms": 1})).ok();
    wait_for_death(first);

    let typed = "sh -c 'echo $$ > second; exec sleep 600'";
    host.send(
        "run",
        "bash",
        json!({"action": "write", "session_id": "s", "stdin": typed, "idle_ms": 600_000}),
    );
    let second = wait_for_pid(world.path("second"));
    host.cancel_last();
    host.answer().unwrap().fails("still open");
    wait_for_death(second);
    host.converse("s", "echo v$x", "v42");
}

#[test]
fn a_program_that_ends_gives_its_last_output_and_exit_code() {
    let world = World::new();
    let mut host = Host::start(&world);
    let command = "read name; test -t 1 && echo hello $name; exit 4";
    let input =
        json!({"action": "start", "session_id": "s", "command": command, "stdin": "you", "idle_ms": 600_000});
    host.call("bash", input).says("hello you\n[the session ended with exit code 4]");
    act(&mut host, "list", "").says("No sessions");
}

#[test]
fn sessions_belong_to_their_agent_and_end_with_it() {
    let world = World::new();
    let mut host = Host::start(&world);
    act(&mut host, "start", "s").ok();
    host.converse("s", "sleep 600 & echo $! > pid; echo v$((6*7))", "v42");
    act(&mut host, "start", "s").fails("already open");
    host.request("carry_over", "bash", json!({})).says("- s: a shell (running");
    host.agent = "other";
    act(&mut host, "read", "s").fails("no session");
    assert!(host.request("carry_over", "bash", json!({})).value.is_null());
    host.request("release", "bash", json!({})).ok();
    let pid = wait_for_pid(world.path("pid"));
    assert!(is_alive(pid));
    host.agent = "main";
    host.request("release", "bash", json!({})).ok();
    wait_for_death(pid);
}

#[test]
fn a_session_that_nobody_reads_is_neither_stalled_nor_kept_whole() {
    let world = World::new();
    let mut host = Host::start(&world);
    let command = "until [ -e go ]; do sleep 0.02; done; seq 300000; touch done; sleep 600";
    host.call("bash", json!({"action": "start", "session_id": "s", "command": command, "idle_ms": 1})).ok();
    world.write("go", "");
    wait_until("the output to be taken", || world.exists("done"));
    let text = act(&mut host, "close", "s").ok();
    assert!(text.len() < 50_000 && text.contains("left out") && text.ends_with("300000\n[closed]"));
}

#[test]
fn input_that_is_never_read_cannot_hang_the_call() {
    let world = World::new();
    let mut host = Host::start(&world);
    let stdin = "line\n".repeat(100_000);
    let input = json!({"action": "start", "command": "sleep 600", "stdin": stdin, "timeout_ms": 200});
    host.call("bash", input).says("were not sent");
}

#[test]
fn an_agent_has_sixteen_sessions_at_most() {
    let world = World::new();
    let mut host = Host::start(&world);
    for id in 0..16 {
        act(&mut host, "start", &id.to_string()).ok();
    }
    act(&mut host, "start", "more").fails("close one first");
}

#[test]
fn a_command_for_an_open_session_never_runs_in_a_new_shell() {
    let world = World::new();
    let mut host = Host::start(&world);
    act(&mut host, "start", "s").ok();
    host.call("bash", json!({"session_id": "s", "command": "touch ran"})).fails("`write`");
    assert!(!world.exists("ran"));
}

#[test]
fn a_session_heeds_ctrl_c_though_myco_was_started_in_the_background() {
    let world = World::new();
    let mut deaf = world.command("/bin/sh");
    deaf.args(["-c", "trap '' INT; exec \"$0\" \"$@\""]).arg(host_binary());
    let mut host = Host::launch(deaf);
    act(&mut host, "start", "s").ok();
    host.converse("s", "sh -c 'echo $$ > pid; echo be''gun; exec sleep 600'\n", "begun");
    host.converse("s", "\x03", "");
    wait_for_death(wait_for_pid(world.path("pid")));
}
