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
fn a_state_replaces_that_of_its_workstream_or_else_of_its_title() {
    let world = World::new();
    plant_version_1(&world);
    let state = |workstream, title| save("state", title, "Nearly there").with("workstream", workstream);
    answers(
        &world,
        [
            state("Lexer", "Escapes"),
            state("parser", "Calls"),
            state("", "First"),
            state("", "Second"),
            state("", "second"),
        ],
    );
    let index = world.read(INDEX);
    let lines: Vec<_> = index.lines().map(|line| &line["- 12345678 ".len()..]).collect();
    let states = ["[state] second", "[state] First", "[state: parser] Calls", "[state: Lexer] Escapes"];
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

#[test]
fn a_memory_that_only_resembles_another_can_be_kept_beside_it() {
    let world = World::new();
    let backup = |site: &str| {
        save("convention", &format!("Back up {site}"), &format!("Run backup.sh {site} over the VPN"))
    };
    answers(&world, [backup("east")]);
    assert_has(&refusals(&world, [backup("west")])[0], "distinct: true");
    answers(&world, [backup("west").with("distinct", true)]);
    assert_eq!(world.read(INDEX).lines().count(), 2);
}

#[test]
fn undo_brings_back_what_was_replaced_or_forgotten() {
    let world = World::new();
    plant_version_1(&world);
    let before = world.read(INDEX);
    let calls = [
        save("state", "Escapes", "Half done").with("workstream", "lexer"),
        call("memory_forget", json!({"id": "3fa81c07"})),
    ];
    let run = world.repl().script(calls).stdin("go\n/undo\n").run();
    assert_has(&run.results[0].text, "It replaces c94e02bd");
    assert_has(&run.results[1].text, "Forgot 3fa81c07");
    assert_eq!(world.read(INDEX), before);
    let [state, convention] = answers(&world, [recall("lexer"), recall("nextest")]);
    assert_has(&state, "the indentation rule");
    assert_lacks(&state, "Half done");
    assert_has(&convention, "deadlock");
}

#[test]
fn a_worktree_shares_its_repositorys_memory_and_keeps_what_it_had() {
    let world = World::new();
    world.git_commit();
    world.sh("git worktree add -q ../side");
    world.write("../side/.myrios/memory/old.md", "# Written here before\n");
    answers(&world, [save("convention", "Tabs", "In makefiles")]);
    let run = world.prompt("go").dir("../side").script([save("mistake", "Flaky clock", "Freeze time")]).run();
    assert_has(&run.requests[0].system, "Tabs");
    assert_has(&run.requests[0].system, "Written here before");
    world.sh("git worktree remove --force ../side");
    assert_has(&answers(&world, [recall("clock")])[0], "Freeze time");
}

#[test]
fn a_folder_cannot_claim_to_be_a_worktree_of_another_repository() {
    let world = World::new();
    world.git_commit();
    world.sh("git worktree add -q ../side; mkdir ../archive; cp ../side/.git ../archive");
    answers(&world, [save("convention", "Tabs", "In makefiles")]);
    assert_lacks(&world.prompt("go").dir("../archive").run().requests[0].system, "Tabs");
}

#[test]
fn a_repository_at_home_is_not_the_project_of_the_folders_below_it() {
    let world = World::new();
    world.sh("git init -q ~; mkdir ~/thesis");
    let calls = [
        save("convention", "Tabs", "In makefiles"),
        call("save_project_guideline", json!({"content": "Cite with keys"})),
    ];
    world.prompt("go").dir("~/thesis").script(calls).run();
    assert!(world.exists("~/thesis/.myrios/memory") && world.exists("~/thesis/AGENTS.md"));
    assert!(!world.exists("~/.myrios") && !world.exists("~/AGENTS.md"));
}

#[test]
fn memories_written_by_hand_are_read_or_named_at_start_up() {
    let world = World::new();
    for (name, text) in [
        ("plain.md", "Type: mistake\nTitle: Plain date\nDate: 2026-03-04\nNote: keep the otter dry\n"),
        ("a/b/front.md", "---\ntitle: \"Front: matter\"\ntags:\n  - x\ntype: Mistake\n---\nFeed the heron\n"),
        ("line.md", "# Title line\nDate: 2026-03-04 10:30\n\nWalk the badger\n"),
        ("bare.txt", "Only a sentence about the marten.\n"),
        ("odd.md", "Type: wish\nTitle: Odd\n"),
        ("photo.png", ""),
    ] {
        world.write(format!(".myrios/memory/{name}"), text);
    }
    world.write("~/.myco/memory/work/broken.md", b"caf\xe9");
    let run = world.run(["otter", "heron", "badger", "marten"].map(recall));
    assert_starts(&run.results[0].text, "plain [mistake] Plain date (2026-03-04)\nNote: keep the otter dry");
    assert_starts(&run.results[1].text, "front [mistake] Front: matter (");
    assert_starts(&run.results[2].text, "line [convention] Title line (2026-03-04)\nWalk the badger");
    assert_starts(&run.results[3].text, "bare [convention] Only a sentence about the marten.");
    for named in
        ["odd.md: its Type is `wish`", "photo.png is not named like a memory", "broken.md: it is not UTF-8"]
    {
        assert_has(&run.stderr, named);
    }
}

#[test]
fn an_id_that_fits_two_memories_forgets_neither() {
    let world = World::new();
    let files = ["one", "two"].map(|dir| world.write(format!(".myrios/memory/{dir}/notes.md"), dir));
    let forget = |id| call("memory_forget", json!({"id": id}));
    assert_has(&refusals(&world, [forget("notes")])[0], "fits 2 memories");
    answers(&world, [forget("two/notes")]);
    assert_eq!(files.map(|file| file.exists()), [true, false]);
}

#[test]
fn recall_finds_either_unicode_form_and_the_parts_of_a_name() {
    let world = World::new();
    answers(&world, [save("mistake", "Cafe\u{301} login", "OAuth2Token broke in v1.2.3")]);
    for found in answers(&world, ["the caf\u{e9} menu", "oauth expiry", "1.2.3"].map(recall)) {
        assert_has(&found, "OAuth2Token");
    }
}

#[test]
fn an_ignore_file_that_a_full_disk_left_empty_is_written_again() {
    let world = World::new();
    world.git_commit();
    world.write(".myrios/memory/.gitignore", "");
    answers(&world, [save("convention", "Tabs", "In makefiles")]);
    assert_eq!(world.sh("git status --porcelain"), "");
}
