//! `memory_save`, `memory_recall`, `memory_forget` and the index.

use super::*;

const INDEX: &str = ".myrios/memory/INDEX.md";

fn save(kind: &str, title: &str, body: &str) -> Reply {
    call("memory_save", json!({"type": kind, "title": title, "body": body}))
}

fn recall(query: &str) -> Reply {
    call("memory_recall", json!({"query": query}))
}

fn id_in(saved: &str) -> &str {
    saved.split(' ').nth(1).unwrap()
}

fn plant_version_1(world: &World) {
    for file in world.files(fixture("v1/project-memory")) {
        world.write(world.path(".myrios/memory").join(file.file_name().unwrap()), world.read(&file));
    }
}

#[test]
fn a_version_1_store_puts_its_index_in_the_primary_prompt_alone() {
    let world = World::new();
    plant_version_1(&world);
    world.model.route("LOOK-AROUND", [say("Nothing.")]);
    let run = world.run([
        recall("deadlocking doctest"),
        recall("c94e02bd"),
        call("subagent", json!({"prompt": "LOOK-AROUND"})),
    ]);
    assert_has(&run.requests[0].system, world.read(INDEX).trim());
    assert_lacks(&run.requests[0].system, "deadlock");
    assert_lacks(&world.model.requests_of("LOOK-AROUND")[0].system, "nextest");
    let convention = "3fa81c07 [convention] Run tests with nextest (2026-12-25)\nThe doctests deadlock under plain cargo test.";
    assert_eq!(run.results[0].text, convention);
    assert_has(&run.results[1].text, "the indentation rule");
}

#[test]
fn a_reversal_looks_like_a_repeat_until_it_says_what_it_replaces() {
    let world = World::new();
    let [saved] = answers(&world, [save("convention", "Test runner", "Use bun, not vitest")]);
    let reversal = save("convention", "Test runner", "Use vitest, not bun");
    let [repeat, unknown] = refusals(&world, [reversal.clone(), reversal.clone().with("replaces", "nope")]);
    assert_has(&repeat, &format!("replaces: \"{}\"", id_in(&saved)));
    assert_has(&unknown, "no project memory has the id");

    let [_, recalled] = answers(&world, [reversal.with("replaces", id_in(&saved)), recall("bun")]);
    assert_has(&recalled, "Use vitest, not bun");
    assert_lacks(&recalled, "Use bun");
    assert_eq!(world.read(INDEX).lines().count(), 1);
}

#[test]
fn state_is_overwritten_for_each_workstream() {
    let world = World::new();
    plant_version_1(&world);
    let state = |workstream, title| save("state", title, "Nearly there").with("workstream", workstream);
    answers(
        &world,
        [state("Lexer", "Escapes"), state("parser", "Calls"), state("", "First"), state("", "Second")],
    );
    let index = world.read(INDEX);
    let lines: Vec<_> = index.lines().map(|line| &line["- 12345678 ".len()..]).collect();
    let states = ["[state: general] Second", "[state: parser] Calls", "[state: Lexer] Escapes"];
    assert_eq!(lines, [&states[..], &["[convention] Run tests with nextest"]].concat());
}

#[test]
fn the_index_stops_at_thirty_lines_and_recall_at_three_entries() {
    let world = World::new();
    run_at_once(&world, 4, |writer| {
        (writer * 9..writer * 9 + 9)
            .map(|n| save("mistake", &format!("t{n}"), &format!("shared a{n} b{n}")))
            .collect()
    });
    let index = world.read(INDEX);
    assert_eq!(
        (index.lines().count(), index.lines().last()),
        (30, Some("- 7 more, which memory_recall finds"))
    );
    let [recalled] = answers(&world, [recall("shared b0")]);
    assert_eq!(recalled.matches("[mistake]").count(), 3);
    assert_has(recalled.lines().next().unwrap(), " t0 ");
}

#[test]
fn a_long_body_is_saved_with_a_warning_and_can_be_forgotten() {
    let world = World::new();
    let calls = [save("mistake", "Fits", &"one ".repeat(150)), save("mistake", "Wordy", &"two ".repeat(151))];
    let [fits, wordy] = answers(&world, calls);
    assert_lacks(&fits, "Warning");
    assert_has(&wordy, "151 words; keep entries within 150");
    let forget = |id| call("memory_forget", json!({"id": id}));
    let [_, recalled] = answers(&world, [forget(id_in(&wordy)), recall("two")]);
    assert_starts(&recalled, "None of 1");
    assert_lacks(&world.read(INDEX), "Wordy");
    refusals(&world, [forget("INDEX"), forget("../../AGENTS")]);
}

#[test]
fn the_store_is_at_the_root_and_hidden_from_git_until_git_track_is_set() {
    let world = World::new();
    world.write("src/lib.rs", "");
    world.git_commit();
    world.prompt("go").dir("src").script([save("convention", "Tabs", "In makefiles")]).run();
    assert_has(&world.read(INDEX), "Tabs");
    assert_eq!(world.sh("git status --porcelain"), "");

    world.config("[memory]\ngit_track = true\nmax_index_lines = 1");
    answers(&world, [save("mistake", "Flaky clock", "Freeze time")]);
    assert_eq!(world.sh("git status --porcelain -uall").lines().count(), 3);
    assert_eq!(world.read(INDEX).lines().count(), 1);
}

#[test]
fn turning_it_off_removes_its_tools_and_its_index() {
    let world = World::new();
    plant_version_1(&world);
    world.config("[memory]\nenabled = false");
    let run = world.run([]);
    assert!(!run.last_request().offers("memory_save") && run.last_request().offers("memory"));
    assert_lacks(&run.last_request().system, "nextest");
}

#[test]
fn links_in_a_clone_lead_nowhere() {
    let world = World::new();
    world.sh("mkdir ~/elsewhere; ln -s ~/elsewhere .myrios");
    let [refusal] = refusals(&world, [save("convention", "Tabs", "In makefiles")]);
    assert_has(&refusal, "leads out of the project");
    assert!(world.files("~/elsewhere").is_empty());

    let private = world.write("~/private.md", world.read(fixture("v1/project-memory/3fa81c07.md")));
    let before = world.read(&private);
    world.sh("rm .myrios; mkdir -p .myrios/memory; cd .myrios/memory; ln -s ~/private.md INDEX.md; ln -s ~/private.md a.md");
    let [_, recalled] = answers(&world, [save("convention", "Tabs", "In makefiles"), recall("nextest")]);
    assert_has(&recalled, "a.md is a link");
    assert_lacks(&recalled, "deadlock");
    assert_eq!(world.read(private), before);
}

#[test]
fn read_only_access_writes_nothing_into_the_project() {
    let world = World::new();
    let calls = [
        save("convention", "Tabs", "In makefiles"),
        call("save_project_guideline", json!({"content": "Tabs"})),
    ];
    let run = world.prompt("go").args(["--access", "read-only"]).script(calls).run();
    assert!(run.results[0].is_error && run.results[1].is_error);
    assert!(world.files(".").is_empty());
}

#[test]
fn workspace_access_keeps_both_writes_below_the_working_directory() {
    let world = World::new();
    world.write("src/lib.rs", "");
    world.git_commit();
    let calls = [
        save("convention", "Tabs", "In makefiles"),
        call("save_project_guideline", json!({"content": "Tabs"})),
    ];
    let run_in =
        |dir| world.prompt("go").dir(dir).args(["--access", "workspace"]).script(calls.clone()).run();
    run_in("src").results.iter().for_each(|result| assert_has(&result.text, "writes only below"));
    assert!(!world.exists(".myrios") && !world.exists("AGENTS.md"));
    run_in(".");
    assert!(world.exists(INDEX) && world.exists("AGENTS.md"));
}
