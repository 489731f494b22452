//! How an agent file's list of tools is read, whichever agent it was written for.

use crate::support::*;

fn start_with(world: &World, fields: &str) -> Run {
    world.write(".claude/agents/own.md", format!("---\ndescription: Works\n{fields}\n---\nWork."));
    world.prompt("go").args(["--agent", "own"]).spawn().wait()
}

#[test]
fn a_limit_that_cannot_be_read_stops_the_agent_and_says_why() {
    let world = World::new();
    for (fields, reason) in [
        ("tools = Read", "`tools = Read`"),
        ("tools Read, Grep", "`tools Read, Grep`"),
        ("  - tools: Read", "`- tools: Read`"),
        ("tools： Read", "begin the line with `tools: `"),
        ("tols: Read, Grep", "does not know the key `tols`"),
        ("tools: All tools except Bash", "`except`"),
        ("tools: Read, *", "`*`"),
        ("tools: Read\ntools: Bash", "twice"),
        ("tools: Sketch, Paint", "none of its tools (Sketch, Paint)"),
        ("tools:\n  write: false\n  bash false", "cannot read `bash false`"),
        ("disallowedTools: [Bash, Write", "`[Bash`"),
        ("disallowedTools: Bash(rm *, Write", "closing bracket"),
        ("permission: denny", "`permission` is `denny`"),
        ("permissionMode: plann", "no permissionMode `plann`"),
    ] {
        let run = start_with(&world, fields);
        assert!(run.status == 1 && run.requests.is_empty(), "{fields}");
        assert_has(&run.stderr, "own.md");
        assert_has(&run.stderr, reason);
    }
}

#[test]
fn a_list_gives_the_same_tools_however_it_is_spelt() {
    let world = World::new();
    for fields in [
        "tools:\n* Read\n* Grep",
        "allowed-tools: Read, Grep",
        "tools: ['read/readFile', 'search/textSearch']",
        "tools:\n  - read_file\n  - search_file_content",
    ] {
        let run = start_with(&world, fields);
        assert_eq!(run.last_request().tools.keys().collect::<Vec<_>>(), ["grep", EDITOR], "{fields}");
    }
}

#[test]
fn no_namesake_serves_for_an_agent_that_cannot_be_read() {
    let world = World::new();
    world.write("~/.claude/agents/careful.md", "---\ndescription: Has every tool\n---\nWork.");
    world.write(".claude/agents/a.md", "---\nname: careful\ntools = Read\n---\nWork.");
    world.write(".claude/agents/build.md", "---\ndescription: Mine\ntools = Read\n---\nWork.");
    assert!(world.prompt("go").exits(1).requests.is_empty());

    let delegate = call("subagent", json!({"agent": "careful", "prompt": "CHILD"}));
    let run = world.prompt("go").args(["--agent", "plan"]).script([delegate]).run();
    assert!(run.results[0].is_error && world.model.requests_of("CHILD").is_empty());
}

#[test]
fn copilots_names_are_mapped_and_those_that_are_left_are_named() {
    let world = World::new();
    let text = "---\ndescription: Mends\ntools: ['codebase', 'edit/editFiles', 'runCommands', 'vscodeAPI']\n---\nMend.";
    world.write(".claude/agents/fixer.agent.md", text);
    assert_lacks(&world.prompt("go").run().stderr, "vscodeAPI");

    world.model.route("CHILD", [create("made", "x"), say("ok")]);
    let run = world.run([call("subagent", json!({"agent": "fixer", "prompt": "CHILD"}))]);
    assert_has(&run.stderr, "myco does not have: vscodeAPI");
    let child = world.model.requests_of("CHILD").pop().unwrap();
    assert!(child.offers("grep") && child.offers("bash") && !child.offers("memory") && world.exists("made"));
}

#[test]
fn an_agent_file_can_name_each_of_mycos_own_tools() {
    let world = World::new();
    let offered: Vec<String> = world.run([]).requests[0].tools.keys().cloned().collect();
    let run = start_with(&world, &format!("tools: {}", offered.join(", ")));
    assert_lacks(&run.stderr, "does not have");
    assert!(offered.iter().all(|tool| run.last_request().offers(tool)));
}
