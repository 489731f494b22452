//! `save_project_guideline`.

use super::*;

fn guideline(content: &str) -> Reply {
    call("save_project_guideline", json!({"content": content}))
}

/// The file with the date of each guideline, which must be a real one, written `DATE`.
fn undated(world: &World, path: &str) -> String {
    let is_date = |text: &str| text.parse::<jiff::civil::Date>().is_ok();
    let text = world.read(path);
    let lines = text.split_inclusive('\n').map(|line| match line.get(2..12) {
        Some(date) if is_date(date) => line.replacen(date, "DATE", 1),
        _ => line.into(),
    });
    lines.collect()
}

#[test]
fn without_either_file_agents_md_is_made_at_the_root() {
    let world = World::new();
    world.write("src/lib.rs", "");
    world.git_commit();
    world.prompt("go").dir("src").script([guideline("Use tabs\nbut not in YAML")]).run();
    assert_eq!(
        undated(&world, "AGENTS.md"),
        "## Project guidelines\n\n- DATE: Use tabs\n  but not in YAML\n"
    );
    assert!(!world.exists("CLAUDE.md"));
}

#[test]
fn a_ban_ends_with_its_list_and_a_blank_file_stays_blank() {
    let world = World::new();
    world.write("AGENTS.md", "\n");
    world.write("CLAUDE.md", "Never:\n\n- Push\n\nAlways:\n\n- Run the linter\n");
    let answers = answers(&world, [guideline("Run the linter"), guideline("Never run the linter")]);
    assert_eq!(answers[0], "CLAUDE.md already says this.");
    assert_has(&answers[1], "Added to CLAUDE.md");
    assert_eq!(world.read("AGENTS.md"), "\n");
}

#[test]
fn what_stands_under_a_ban_is_no_duplicate_of_its_opposite() {
    for lead in ["## Never do these", "Do **not**:"] {
        let world = World::new();
        world.write("AGENTS.md", format!("{lead}\n\n- Force push to main\n"));
        let answer = answers(&world, [guideline("Always force push to main")]).concat();
        ["Added to AGENTS.md", ": Force push to main"].iter().for_each(|wanted| assert_has(&answer, wanted));
    }
}

#[test]
fn both_files_gain_it_once_and_keep_their_bytes_and_mode() {
    let world = World::new();
    world.write("AGENTS.md", "\u{feff}# Rules\r\n\r\nKeep this.");
    world.write("CLAUDE.md", "## Project guidelines\n\n- Old\n\n## Build\n\nmake\n");
    world.sh("chmod 640 CLAUDE.md");
    let [_, again] = answers(
        &world,
        [guideline("Migrations must be `reversible`"), guideline("migrations should be reversible.")],
    );
    assert_eq!(again, "AGENTS.md already says this.\nCLAUDE.md already says this.");
    let bullet = "- DATE: Migrations must be `reversible`";
    let agents =
        format!("\u{feff}# Rules\r\n\r\nKeep this.\r\n\r\n## Project guidelines\r\n\r\n{bullet}\r\n");
    assert_eq!(undated(&world, "AGENTS.md"), agents);
    assert_eq!(
        undated(&world, "CLAUDE.md"),
        format!("## Project guidelines\n\n- Old\n{bullet}\n\n## Build\n\nmake\n")
    );
    assert_starts(&world.sh("ls -l CLAUDE.md"), "-rw-r-----");
}

#[test]
fn a_paragraph_counts_as_said_but_a_reversal_is_added_with_a_warning() {
    let world = World::new();
    world.write("CLAUDE.md", "Use **bun**,\nnot vitest.\n");
    let [repeat, reversal] =
        answers(&world, [guideline("Use bun, not vitest"), guideline("Use vitest, not bun")]);
    assert_eq!(repeat, "CLAUDE.md already says this.");
    assert_starts(&reversal, "Added to CLAUDE.md. It also says \"Use bun, not vitest.");
    assert!(!world.exists("AGENTS.md"));
}

#[test]
fn a_file_named_in_lower_case_is_the_one_written() {
    let world = World::new();
    world.write("claude.md", "# Rules\n");
    assert_eq!(answers(&world, [guideline("Use tabs")]), ["Added to claude.md."]);
    assert_eq!(world.files(".").len(), 1);
}

#[test]
fn a_link_between_the_two_files_stays_a_link() {
    let world = World::new();
    world.sh("echo '# Rules' > AGENTS.md; ln -s AGENTS.md CLAUDE.md");
    assert_eq!(answers(&world, [guideline("Use tabs")]), ["Added to AGENTS.md."]);
    assert!(world.path("CLAUDE.md").is_symlink());
}

#[test]
fn if_one_file_cannot_take_it_neither_changes() {
    let setups = [
        ("echo x > ~/.profile; ln -s ~/.profile CLAUDE.md", "leads out of the project"),
        ("printf 'caf\\351' > CLAUDE.md", "not UTF-8"),
        ("echo x > CLAUDE.md; chmod 444 CLAUDE.md", "read-only"),
        ("mkfifo CLAUDE.md", "not a regular file"),
    ];
    for (setup, cause) in setups {
        let world = World::new();
        world.write("AGENTS.md", "# Rules\n");
        world.sh(setup);
        assert_has(&refusals(&world, [guideline("Use tabs")])[0], cause);
        assert_eq!(world.read("AGENTS.md"), "# Rules\n");
    }
}

#[test]
fn undo_takes_a_guideline_back() {
    let world = World::new();
    world.write("AGENTS.md", "# Rules\n");
    let run = world.repl().script([guideline("Use tabs")]).stdin("go\n/undo\n").run();
    assert_eq!(run.results[0].text, "Added to AGENTS.md.");
    assert_eq!(world.read("AGENTS.md"), "# Rules\n");
}

#[test]
fn sessions_that_save_at_once_lose_nothing() {
    let world = World::new();
    run_at_once(&world, 4, |writer| (0..5).map(|rule| guideline(&format!("Rule {writer}.{rule}"))).collect());
    assert_eq!(world.read("AGENTS.md").matches(": Rule ").count(), 20);
}

#[test]
fn only_a_true_repeat_is_dropped() {
    for (before, rule) in [
        ("- Read the [manual](docs/v1.md)\n", "Read the [manual](docs/v2.md)"),
        ("- Avoid shortcuts, e.g. skip the tests\n", "Skip the tests"),
        ("# Retired\n\n## Rules\n\n- Use make\n", "Use make"),
        ("We stopped doing these.\n\n- Use make\n", "Use make"),
        ("- Never:\n  - Use make\n", "Use make"),
        ("- ~~Use make~~\n", "Use make"),
        ("> Use make\n\n<!--\n- Use make\n-->\n", "Use make"),
        ("- Delete with `git branch -d`\n", "Delete with `git branch -D`"),
    ] {
        let world = World::new();
        world.write("AGENTS.md", before);
        let [first, second] = answers(&world, [guideline(rule), guideline(rule)]);
        assert_starts(&first, "Added to AGENTS.md.");
        assert_eq!(second, "AGENTS.md already says this.", "{before}");
    }
}

#[test]
fn a_guideline_goes_above_a_list_of_bans_and_keeps_its_commands_on_their_lines() {
    let world = World::new();
    world.write("AGENTS.md", "## Project guidelines\nNever:\n\n- Rebase\n");
    answers(&world, [guideline("Release with:\n```sh\nmake\nmake dist\n```")]);
    let item = "- DATE: Release with:\n  ```sh\n  make\n  make dist\n  ```";
    assert_eq!(
        undated(&world, "AGENTS.md"),
        format!("## Project guidelines\n\n{item}\n\nNever:\n\n- Rebase\n")
    );
}

#[test]
fn an_open_fence_or_a_merge_conflict_is_named_and_left_alone() {
    for (before, cause) in [
        ("Build with:\n\n```sh\nmake\n", "never closed"),
        ("## Project guidelines\n\n<<<<<<< HEAD\n- A\n=======\n- B\n>>>>>>> other\n", "merge conflict"),
    ] {
        let world = World::new();
        world.write("AGENTS.md", before);
        assert_has(&refusals(&world, [guideline("Use tabs")])[0], cause);
        assert_eq!(world.read("AGENTS.md"), before);
    }
}

#[test]
fn a_file_that_imports_the_other_gets_no_copy() {
    let world = World::new();
    world.write("AGENTS.md", "# Rules\n");
    world.write("CLAUDE.md", "@AGENTS.md\n");
    assert_eq!(answers(&world, [guideline("Use tabs")]), ["Added to AGENTS.md."]);
    assert_eq!(world.read("CLAUDE.md"), "@AGENTS.md\n");
}
