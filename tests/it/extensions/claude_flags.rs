//! Command lines that were written for `claude -p`.

use crate::support::*;

const COUNT: &str =
    r#"{"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}"#;
const ID: &str = "0b6f1c1e-52d4-4c5a-9d57-3f0f6a1f7e10";

fn result_of(stdout: &str) -> Value {
    serde_json::from_str(stdout).unwrap()
}

#[test]
fn an_answer_that_does_not_fit_the_schema_goes_back_to_the_model() {
    let world = World::new();
    world.write("schema.json", format!("\u{feff}{COUNT}\r\n"));
    let script = [say(r#"{"count": "many"}"#), say("Here:\n```json\n{\"count\": 3}\n```")];
    let flags = ["--output-format", "json", "--json-schema", "schema.json"];
    let run = world.prompt("go").args(flags).script(script).run();
    assert_has(&run.requests[1].latest, "does not fit");
    assert_eq!(result_of(&run.stdout)["structured_output"], json!({"count": 3}));
}

#[test]
fn an_answer_that_never_fits_the_schema_fails_the_run() {
    let world = World::new();
    world.model.fallback(say("three"));
    let run = world.prompt("go").args(["--json-schema", COUNT]).exits(1);
    assert_has(&run.stderr, "not one JSON value");
}

#[test]
fn the_system_prompt_is_replaced_or_added_to() {
    let world = World::new();
    world.write("more.md", "Sign as Otter.");
    let flags = ["--system-prompt", "You are a poet.", "--append-system-prompt-file", "more.md", "--verbose"];
    let run = world.prompt("go").args(flags).args(["--append-system-prompt", "Rhyme."]).run();
    let system = &run.requests[0].system;
    assert!(system.starts_with("You are a poet."), "{system}");
    assert_has(system, "Sign as Otter.");
    assert_has(system, "Rhyme.");
    assert_has(&world.prompt("go").args(["--system-prompt-file", "gone.md"]).exits(2).stderr, "gone.md");
}

#[test]
fn a_session_takes_the_id_that_it_is_given_once() {
    let world = World::new();
    let run = world.prompt("otters").args(["--session-id", ID, "--output-format", "json"]).run();
    assert_eq!(result_of(&run.stdout)["session_id"], ID);
    assert_has(&world.prompt("go").args(["--session-id", ID]).exits(1).stderr, "--resume");
    assert_has(&world.prompt("go").args(["--session-id", "../x"]).exits(2).stderr, "UUID");

    let run = world.prompt("go").args(["--resume", ID, "--fork-session", "--output-format", "json"]).run();
    assert_has(&run.requests[0].opening, "otters");
    assert_ne!(result_of(&run.stdout)["session_id"], ID);
}

#[test]
fn bare_discovers_no_instructions() {
    let world = World::new();
    world.write("CLAUDE.md", "Indent with seven spaces.");
    assert_lacks(&world.prompt("go").args(["--bare"]).run().requests[0].raw, "seven spaces");
}

#[test]
fn another_agents_flag_is_refused_with_the_way_to_do_the_same() {
    let world = World::new();
    assert_has(&world.prompt("go").args(["--sandbox", "read-only"]).exits(2).stderr, "--access");
    assert_has(&world.prompt("go").args(["-i", "shot.png"]).exits(2).stderr, "@shot.png");
}

#[test]
fn a_commands_allowed_tools_hold_for_its_turn_and_need_trust_in_a_project() {
    let world = World::new();
    world.write(".claude/commands/mark.md", "---\nallowed-tools: Bash(touch *)\n---\nMark it.\n");
    let mark = |name: &str| [bash(&format!("touch {name}"))];
    let run = world.prompt("/mark").args(["--access", "ask"]).script(mark("untrusted")).run();
    assert_has(&run.stderr, "need trust");
    let trusted = ["--access", "ask", "--trust-project"];
    world.prompt("/mark").args(trusted).script(mark("trusted")).run();
    world.prompt("go").args(trusted).script(mark("plain")).run();
    assert_eq!(["untrusted", "trusted", "plain"].map(|name| world.exists(name)), [false, true, false]);
}

#[test]
fn a_folders_instructions_and_a_rule_for_its_files_arrive_once_when_work_goes_there() {
    let world = World::new();
    world.write("api/AGENTS.md", "Indent with seven spaces.");
    world.write(".claude/rules/python.md", "---\npaths: ['**/*.py']\n---\nType every function.");
    world.write("api/a.py", "x = 1\n");
    world.write("api/b.py", "y = 2\n");
    let run = world.run([view("api/a.py"), view("api/b.py")]);
    for instruction in ["seven spaces", "Type every function"] {
        assert_lacks(&run.requests[0].raw, instruction);
        assert_eq!(run.requests[2].raw.matches(instruction).count(), 1);
    }
    assert_has(&world.prompt("/context").args(["-c"]).run().stdout, "api/AGENTS.md");
}
