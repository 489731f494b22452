use crate::support::*;

#[test]
fn guidance_comes_from_the_user_then_from_the_root_down() {
    let world = World::new();
    world.write("~/.myco/AGENTS.md", "RULE-OF-USER");
    world.write("AGENTS.md", "\u{feff}RULE-OF-ROOT\r\nsecond line\r\n");
    world.write("CLAUDE.md", "RULE-SHADOWED");
    world.write("app/claude.md", "RULE-OF-APP\rold line ends");
    world.write("../AGENTS.md", "RULE-OUTSIDE");
    world.git_commit();
    let system = world.prompt("go").dir("app").run().requests[0].system.clone();
    let places = ["RULE-OF-USER", "\nRULE-OF-ROOT\nsecond", "RULE-OF-APP\nold"]
        .map(|rule| system.find(rule).expect(rule));
    assert!(places.is_sorted());
    assert_lacks(&system, "RULE-SHADOWED");
    assert_lacks(&system, "RULE-OUTSIDE");
}

#[test]
fn guidance_that_cannot_be_used_is_named_and_left_out() {
    let world = World::new();
    std::os::unix::fs::symlink(world.write("~/private", "PRIVATE-WORDS"), world.path("AGENTS.md")).unwrap();
    world.write("~/.myco/AGENTS.md", b"caf\xe9");
    let run = world.run([]);
    assert_lacks(&run.requests[0].raw, "PRIVATE-WORDS");
    assert_has(&run.stderr, "outside the project");
    assert_has(&run.stderr, "not UTF-8");
}

#[test]
fn changed_guidance_and_plan_mode_come_as_messages_under_the_same_prefix() {
    let world = World::new();
    world.write("AGENTS.md", "OLD-RULE");
    let script = [bash("echo NEW-RULE > AGENTS.md"), say("Changed."), say("A plan."), say("Built.")];
    let run = world.repl().script(script).stdin("change it\n/plan think\n/plan\nbuild\n").run();
    assert!(run.requests.iter().all(|request| request.system == run.requests[0].system));
    assert_has(&run.requests[2].latest, "NEW-RULE");
    assert_has(&run.requests[2].latest, "# Plan mode");
    assert_has(&run.requests[3].latest, "\"Plan mode\" no longer applies");
    assert_lacks(&run.requests[3].latest, "NEW-RULE");
}

#[test]
fn two_sessions_share_their_prefix() {
    let world = World::new();
    let [one, other] = [(); 2].map(|()| world.run([]).requests.remove(0));
    assert_eq!((&one.system, &one.tools), (&other.system, &other.tools));
    assert_has(&one.system, "Slash commands are the user's");
}

#[test]
fn the_first_request_stays_within_its_budget() {
    let world = World::new();
    assert!(world.run([]).requests[0].raw.len() <= 16_000);
    let run = world
        .prompt("go")
        .args(["--tools", &format!("bash,{EDITOR}")])
        .script([call("grep", json!({}))])
        .run();
    assert!(run.requests[0].raw.len() <= 5_000);
    assert_eq!(run.requests[0].tools.len(), 2);
    assert_lacks(&run.requests[0].system, "scout");
    assert_has(&run.results[0].text, "no tool `grep`");
}

#[test]
fn mentions_attach_files_from_any_host() {
    let world = World::new();
    world.write("a b.txt", "LOCAL-WORDS");
    world.write(world.remote("box").path("log"), format!("REMOTE-WORDS {ANTHROPIC_KEY}"));
    world.write("no/long.txt", "line\n".repeat(5000));
    let typed = "compare @\"a b.txt\" with @box:log and @no/long.txt:7, using @decorator, @types/node and @no/such.rs";
    let run = world.prompt(typed).run();
    assert_has(&run.stderr, "Attached no/long.txt, lines 1-2000 of 5000");
    assert_lacks(&run.stderr, "types/node");
    assert_has(&run.requests[0].latest, "LOCAL-WORDS");
    assert_has(&run.requests[0].latest, "REMOTE-WORDS");
    assert_lacks(&run.requests[0].latest, ANTHROPIC_KEY);
    assert_has(&run.stderr, "no file no/such.rs");

    let run = world.prompt("see @box:absent").exits(1);
    assert_has(&run.stderr, "cannot attach @box:absent");
    assert!(run.requests.is_empty());
}

#[test]
fn piped_text_is_never_a_command_or_a_mention() {
    let world = World::new();
    world.write("private", "PRIVATE-WORDS");
    for piped in ["!touch made @private", "/exit @private"] {
        let run = world.repl().args(["-p"]).stdin(piped).run();
        assert_has(&run.requests[0].latest, piped);
        assert_lacks(&run.requests[0].raw, "PRIVATE-WORDS");
    }
    world.prompt("!touch made").run();
    assert!(!world.exists("made"));
}

#[test]
fn instructions_written_for_claude_code_reach_the_prompt() {
    let world = World::new();
    world.write("~/.claude/CLAUDE.md", "RULE-OF-USER");
    world.write("~/private.md", "PRIVATE-WORDS");
    world.write(".env", "# PRIVATE-WORDS");
    world.write("AGENTS.md", "\r\n");
    world.write("CLAUDE.md", "See @docs/rules.md. Not `@docs/other.md`, @.env or @~/private.md");
    world.write("docs/rules.md", format!("RULE-IMPORTED {}(@deeper.md)", "@rules.md ".repeat(30)));
    world.write("docs/deeper.md", "RULE-DEEPER @rules.md");
    world.write("docs/other.md", "RULE-QUOTED");
    let sent = world.prompt("go").run().requests[0].raw.clone();
    ["RULE-OF-USER", "RULE-IMPORTED", "RULE-DEEPER"]
        .iter()
        .for_each(|rule| assert_eq!(sent.matches(rule).count(), 1));
    ["RULE-QUOTED", "PRIVATE-WORDS"].iter().for_each(|words| assert_lacks(&sent, words));

    world.write("~/.myco/AGENTS.md", "");
    assert_lacks(&world.prompt("go").run().requests[0].raw, "RULE-OF-USER");
}
