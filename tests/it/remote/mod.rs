//! Remote hosts and access levels, through a real ssh and a real sshd.

mod access;
mod approvals;
mod attach;
mod commands;
mod copy;
mod engines;
mod fan_out;
mod forward;
mod groups;
mod link;
mod links;
mod login;
mod long_runs;
mod nested;
mod plain_sh;
mod protocol;
mod sessions;
mod ssh_config;
mod sudo;
mod sudoer;
mod upload;
mod workplace;

use crate::support::*;

/// Prints `at-` and the alias of the machine it runs on, or `at-laptop`.
const WHERE: &str = "echo at-${MACHINE:-laptop}";
/// Runs until it is killed, having left its process id in `pid`.
const LINGER: &str = "echo $$ > pid; sleep 600";
/// With this, a terminal asks before no remote.
const ALL_FULL: &str = "[hosts.\"*\"]\naccess = \"full\"\n";

/// With this, a remote that has no myco is reached through plain sh.
const NO_UPLOAD: &str = "[hosts.\"*\"]\nupload = false\n";

#[track_caller]
fn assert_ok(result: &ToolResult, wanted: &str) {
    assert!(!result.is_error, "the call failed: {}", result.text);
    assert_has(&result.text, wanted);
}

#[track_caller]
fn assert_failed(result: &ToolResult, wanted: &str) {
    assert!(result.is_error, "the call succeeded: {}", result.text);
    assert_has(&result.text, wanted);
}

fn connections(world: &World) -> usize {
    world.ssh_calls().iter().filter(|call| call.contains("--mode host")).count()
}

/// Every result that has reached the main agent.
fn results(world: &World) -> Vec<ToolResult> {
    world.model.main_requests().last().unwrap().results.clone()
}

/// Puts `filter`, a shell command, between the host's hello and the link.
fn rewrite_hello(world: &World, remote: &Remote, filter: &str) {
    let rewrite = format!("read -r blank; read -r hello; printf '%s\\n' \"$hello\" | {filter}; exec cat");
    world.executable(remote.myco(), &format!("{} \"$@\" | {{ {rewrite}; }}", host_binary().display()));
}

fn copy_file(from: (&str, &str), to: (&str, &str)) -> Reply {
    call("copy_file", json!({"from_host": from.0, "from_path": from.1, "to_host": to.0, "to_path": to.1}))
}

fn start_job(id: &str, command: &str) -> Reply {
    call("job", json!({"action": "start", "job_id": id, "command": command}))
}
