//! Rules, hooks, and the ways round a host's level that are closed.

mod against_bash;
mod agents;
mod bypass;
mod commands;
mod flags;
mod paths;
mod questions;
mod session_hooks;
mod sources;
mod tool_hooks;

use crate::support::*;

/// A world with the programs `ok`, `no` and `other`, which write their names and arguments to a log.
fn world_with_programs() -> World {
    let world = World::new();
    let log = world.write(world.root.join("log"), "");
    for name in ["ok", "okay", "no", "other"] {
        world.executable(name, &format!("echo \"{name} $*\" >> {}", log.display()));
    }
    world
}

/// What those programs have logged since the last look.
fn take_log(world: &World) -> String {
    let log = world.read(world.root.join("log"));
    world.write(world.root.join("log"), "");
    log
}

/// Claude Code's settings in `dir`, which is `~` or `.`.
fn claude_settings(world: &World, dir: &str, settings: Value) {
    world.write(format!("{dir}/.claude/settings.json"), format!("{settings:#}"));
}

fn under_ask(world: &World) -> Launch<'_> {
    world.prompt("go").args(["--access", "ask"])
}

/// What became of a call in a script, where nobody can be asked.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Outcome {
    Runs,
    Asks,
    Denied,
}

fn outcome_of(result: &ToolResult) -> Outcome {
    if result.is_error && result.text.contains("nobody to ask") {
        Outcome::Asks
    } else if result.is_error && result.text.contains("refused by") {
        Outcome::Denied
    } else {
        Outcome::Runs
    }
}

#[track_caller]
fn assert_outcomes(launch: Launch, expected: &[(Outcome, &[&str])]) {
    let cases: Vec<_> = expected
        .iter()
        .flat_map(|(outcome, lines)| lines.iter().map(move |line| (*line, *outcome)))
        .collect();
    let run = launch.script([together(cases.iter().map(|(line, _)| bash(line)))]).run();
    assert_eq!(run.results.len(), cases.len());
    let wrong: Vec<_> = cases
        .iter()
        .zip(&run.results)
        .filter(|((_, outcome), result)| outcome_of(result) != *outcome)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[track_caller]
fn outcomes(run: &Run) -> Vec<Outcome> {
    run.results.iter().map(outcome_of).collect()
}

/// The settings for one command hook.
fn hook(event: &str, matcher: &str, command: &str) -> Value {
    json!({"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}})
}

/// A hook's command that adds its input to the file `heard`, and then does `rest`.
fn listener(world: &World, rest: &str) -> String {
    format!("cat >> {}; {rest}", world.root.join("heard").display())
}

/// The inputs that the [`listener`] has had.
fn heard(world: &World) -> Vec<Value> {
    let lines = std::fs::read_to_string(world.root.join("heard")).unwrap_or_default();
    lines.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

fn prints(answer: Value) -> String {
    format!("echo '{answer}'")
}
