//! The rules and hooks of agent files.

use super::Outcome::*;
use super::*;

fn agent_file(world: &World, dir: &str, front_matter: &str) {
    world.write(
        format!("{dir}/.claude/agents/helper.md"),
        format!("---\ndescription: Helps\n{front_matter}\n---\nHelp.\n"),
    );
}

fn as_helper(world: &World) -> Launch<'_> {
    world.prompt("go").args(["--agent", "helper"])
}

#[test]
fn an_agent_may_run_what_its_file_names_and_is_asked_about_the_rest() {
    let world = world_with_programs();
    agent_file(&world, ".", "tools: Read, Bash(ok:*)");
    assert_outcomes(as_helper(&world), &[(Runs, &["ok a"]), (Asks, &["other", "ok && other"])]);
    agent_file(&world, ".", "disallowedTools: Bash(no *)");
    assert_outcomes(as_helper(&world), &[(Runs, &["other"]), (Denied, &["env no"])]);
    agent_file(&world, ".", "permission:\n  bash:\n    '*': deny\n    'ok *': allow\n    'other *': ask");
    assert_outcomes(as_helper(&world), &[(Runs, &["ok"]), (Asks, &["other"]), (Denied, &["no"])]);
}

#[test]
fn a_subagents_rules_bind_it_alone_and_a_main_agents_bind_its_subagents() {
    let world = world_with_programs();
    agent_file(&world, ".", "disallowedTools: Bash(no *)");
    world.model.route("FIRST", [bash("no helper"), say("Done")]);
    world.run([call("subagent", json!({"agent": "helper", "prompt": "FIRST"})), bash("no main")]);
    world.model.route("SECOND", [bash("no general"), say("Done")]);
    as_helper(&world).script([call("subagent", json!({"prompt": "SECOND"}))]).run();
    assert_eq!(take_log(&world), "no main\n");
}

#[test]
fn an_agents_hook_runs_if_the_file_is_the_users_or_the_project_is_trusted() {
    let guard = "hooks:\n  PreToolUse:\n    - matcher: Bash\n      hooks:\n        - type: command\n          command: exit 2";
    let world = world_with_programs();
    agent_file(&world, "~", guard);
    assert_outcomes(as_helper(&world), &[(Denied, &["ok"])]);
    assert_outcomes(world.prompt("go"), &[(Runs, &["ok"])]);

    let world = world_with_programs();
    agent_file(&world, ".", guard);
    assert_has(&as_helper(&world).run().stderr, "helper.md: its hooks will not run");
    assert_outcomes(as_helper(&world).args(["--trust-project"]), &[(Denied, &["ok"])]);
}
