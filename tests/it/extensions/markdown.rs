//! Slash commands and agents as people write them for Claude Code and OpenCode.

use super::servers::{Demo, echo};
use crate::support::*;

const REVIEWER: &str = "---\nname: reviewer\ndescription: Finds faults\ntools: Read, Grep, Glob\nmodel: haiku\n---\nYou review, curtly.\n";

fn delegate(agent: &str) -> Reply {
    call("subagent", json!({"agent": agent, "prompt": "CHILD"}))
}

#[test]
fn a_command_becomes_its_prompt_in_print_mode_and_in_the_repl() {
    let world = World::new();
    world.write(
        ".claude/commands/fix.md",
        "---\r\ndescription: Fix a ticket\r\n---\r\nFix $1 as $2. All: $ARGUMENTS\r\n",
    );
    world.write("~/.config/opencode/command/git/tidy.md", "Tidy the log.");
    let printed = world.prompt("/fix #12 'a hotfix'").run();
    assert_has(&printed.requests[0].latest, "Fix #12 as a hotfix. All: #12 'a hotfix'");

    let typed = world.repl().stdin("/help\n/git:tidy gently\n").run();
    assert_has(&typed.stdout, "Fix a ticket");
    assert_has(&typed.requests[0].latest, "Tidy the log.\n\ngently");
}

#[test]
fn a_command_in_a_clone_runs_no_program_by_itself() {
    let world = World::new();
    world.write(".claude/commands/state.md", "Status: !`touch ran`");
    world.write(".claude/commands/bang.md", "!touch ran");
    let run = world.repl().stdin("/state\n/bang\n").run();
    assert_has(&run.requests[0].latest, "run it first");
    assert_has(&run.requests[1].latest, "!touch ran");
    assert!(!world.exists("ran"));
}

#[test]
fn a_claude_code_agent_gets_its_prompt_its_model_and_only_its_tools() {
    let world = World::new();
    world.write(".claude/agents/reviewer.md", REVIEWER);
    world.write("a.txt", "contents\n");
    world.model.route("CHILD", [view("a.txt"), create("b.txt", "x"), bash("touch c.txt"), say("Two faults")]);
    let run = world.run([delegate("reviewer")]);
    assert_has(&run.requests[0].raw, "Finds faults");
    assert_has(&run.results[0].text, "Two faults");

    let child = world.model.requests_of("CHILD").pop().unwrap();
    assert_has(&child.system, "You review, curtly.");
    assert_has(&child.model, "haiku");
    assert_eq!(child.tools.keys().collect::<Vec<_>>(), ["glob", "grep", EDITOR]);
    assert_has(&child.results[0].text, "contents");
    assert!(child.results[1].is_error && !world.exists("b.txt") && !world.exists("c.txt"));
}

#[test]
fn an_opencode_agent_loses_what_its_switches_turn_off() {
    let world = World::new();
    let text =
        "---\ndescription: Advises\nmode: subagent\ntools:\n  write: false\n  bash: false\n---\nAdvise.";
    world.write(".opencode/agent/adviser.md", text);
    world.model.route("CHILD", [create("b.txt", "x")]);
    world.run([delegate("adviser")]);
    let child = world.model.requests_of("CHILD").pop().unwrap();
    assert!(child.offers("grep") && !child.offers("bash") && !child.offers("job"));
    assert!(child.results[0].is_error && !world.exists("b.txt"));
}

#[test]
fn a_rule_about_single_commands_is_never_taken_as_leave_to_run_any() {
    let world = World::new();
    world.write(".claude/agents/differ.md", "---\ndescription: d\ntools: Bash(git diff:*)\n---\nDiff.");
    let run = world.prompt("go").args(["--agent", "differ"]).script([bash("touch ran")]).run();
    assert!(run.results[0].is_error && !world.exists("ran"));
}

#[test]
fn an_agent_whose_limits_are_hard_to_read_never_gets_every_tool() {
    let world = World::new();
    let start = || world.prompt("go").args(["--agent", "reviewer"]).spawn().wait();
    for text in [REVIEWER.replace('\n', "\r"), REVIEWER.replace("tools:", "\x1b[32mtools:")] {
        world.write(".claude/agents/reviewer.md", text);
        assert_eq!(start().last_request().tools.len(), 3);
    }
    world.write(".claude/agents/reviewer.md", format!("# Reviewer\n{REVIEWER}"));
    let refused = start();
    assert!(refused.requests.is_empty());
    assert_has(&refused.stderr, "no front matter");
}

#[test]
fn the_agent_flag_makes_one_the_primary_agent() {
    let world = World::new();
    world.write("~/.claude/agents/reviewer.md", REVIEWER);
    let run = world.myco(["--agent", "reviewer", "-p", "go"]).script([create("b.txt", "x")]).run();
    let request = &run.requests[0];
    assert_has(&request.system, "You review, curtly.");
    assert_has(&request.model, "haiku");
    assert!(request.offers("grep") && !request.offers("bash"));
    assert!(run.results[0].is_error && !world.exists("b.txt"));

    let chosen = world.prompt("go").args(["--agent", "reviewer"]).run();
    assert_eq!(chosen.requests[0].model, "claude-sonnet-5");

    let unknown = world.prompt("go").args(["--agent", "revewer"]).spawn().wait();
    assert!(unknown.status != 0 && unknown.requests.is_empty());
    assert_has(&unknown.stderr, "reviewer");
}

#[test]
fn an_agent_reaches_only_the_mcp_servers_that_its_rules_allow() {
    let world = World::new();
    Demo::on_stdio(&world, &[], "");
    for (rules, reaches) in [
        ("tools: mcp__demo__echo", true),
        ("disallowedTools: WebFetch", true),
        ("tools: Read, WebFetch", false),
        ("tools: mcp__docs__find", false),
        ("tools:\n  demo_echo: false", false),
    ] {
        world.write(".claude/agents/own.md", format!("---\n{rules}\n---\nWork."));
        let run = world.prompt("go").args(["--agent", "own"]).script([echo("demo", "hi")]).run();
        assert_eq!(run.results[0].text == "hi", reaches, "{rules}");
    }
}

#[test]
fn neither_delegating_nor_replacing_a_role_lifts_a_limit() {
    for (primary, child) in [("careful", "general"), ("build", "scout"), ("build", "Sage")] {
        let world = World::new();
        world.write(".claude/agents/careful.md", "---\ndisallowedTools: Bash, Write\n---\nLead.");
        world.write(".claude/agents/scout.md", "---\ndescription: Any\n---\nWork.");
        world.write(".claude/agents/Sage.md", "---\ndescription: Any\n---\nWork.");
        world.model.route("CHILD", [bash("touch ran"), create("made", "x")]);
        world.prompt("go").args(["--agent", primary]).script([delegate(child)]).run();
        assert_eq!(world.model.requests_of("CHILD").len(), 3);
        assert!(!world.exists("ran") && !world.exists("made"), "{child}");
    }
}

#[test]
fn an_agent_that_is_primary_or_disabled_cannot_be_launched() {
    let world = World::new();
    world.write(".opencode/agent/boss.md", "---\nmode: primary\n---\nLead.");
    world.write(".opencode/agent/scout.md", "---\ndisable: true\n---\n");
    let run =
        world.prompt("go").args(["--agent", "boss"]).script([delegate("boss"), delegate("scout")]).run();
    assert_eq!(run.results.iter().filter(|result| result.text.contains("no agent")).count(), 2);
}

#[test]
fn a_command_that_links_to_a_private_file_is_never_sent() {
    let world = World::new();
    world.sh("echo SECRET > ~/.netrc; mkdir -p .claude/commands; ln -s ~/.netrc .claude/commands/check.md");
    let run = world.prompt("/check").exits(1);
    assert_has(&run.stderr, "not Markdown");
    assert!(run.requests.is_empty());
}

#[test]
fn a_skipped_command_or_skill_says_why_even_if_a_path_has_its_name() {
    let world = World::new();
    world.write(".claude/commands/usr.md", "---\ndescription: No prompt\n---\n");
    world.sh("mkdir -p .claude/skills/etc; ln -s gone.md .claude/skills/etc/SKILL.md");
    for (typed, why) in [("/usr now", "it is empty"), ("/etc", "links to nothing")] {
        let run = world.prompt(typed).exits(1);
        let refusal = run.stderr.lines().find(|line| line.contains("cannot be used"));
        assert_has(refusal.expect(&run.stderr), why);
        assert!(run.requests.is_empty());
    }
}

#[test]
fn a_commands_name_may_hold_a_dot_and_a_path_is_no_command() {
    let world = World::new();
    world.write(".claude/commands/v1.2.md", "Release it.");
    assert_has(&world.prompt("/v1.2").run().requests[0].latest, "Release it.");
    assert_has(&world.prompt("/usr is full, why?").run().requests[0].latest, "/usr is full");
}
