//! Skills: found in the usual folders, listed in the prompt and loaded on demand.

use std::os::unix::fs::symlink;

use crate::support::*;

fn write_skill(world: &World, folder: &str, description: &str) {
    let name = folder.rsplit('/').next().unwrap();
    world.write(
        format!("{folder}/SKILL.md"),
        format!("---\nname: {name}\ndescription: {description}\n---\nBODY of {folder}\n"),
    );
}

fn load(name: &str) -> Reply {
    call("skill", json!({"name": name}))
}

#[test]
fn a_skill_costs_its_description_until_it_is_loaded() {
    let world = World::new();
    let text =
        "\u{feff}\r\n---\r\nName: ship\r\ndescription: Use when: releasing\r\n---\r\nRun scripts/ship.\r\n";
    world.write(".claude/skills/ship/skill.md", text);
    let run = world.run([load("Ship"), load("sail")]);
    assert_has(&run.requests[0].system, "- ship: Use when: releasing");
    assert_lacks(&run.requests[0].raw, "scripts/ship");
    assert_has(&run.results[0].text, "Run scripts/ship.");
    assert_has(&run.results[0].text, world.path(".claude/skills/ship").to_str().unwrap());
    assert!(run.results[1].is_error);
    assert_has(&run.results[1].text, "choose from: ship, ");
}

#[test]
fn every_usual_folder_is_read_and_the_nearest_skill_of_a_name_wins() {
    let world = World::new();
    let folders = [
        ".myco",
        ".claude",
        ".agents",
        ".opencode",
        "~/.myco",
        "~/.claude",
        "~/.agents",
        "~/.config/opencode",
    ];
    for (index, folder) in folders.iter().enumerate() {
        write_skill(&world, &format!("{folder}/skills/group/own{index}"), "Its own");
    }
    write_skill(&world, "~/.myco/skills/grill-me", "From home");
    write_skill(&world, ".agents/skills/grill-me", "From the project");
    write_skill(&world, "elsewhere/linked", "Through a link");
    symlink(world.path("elsewhere/linked"), world.path(".myco/skills/linked")).unwrap();
    symlink(".", world.path("~/.agents/skills/loop")).unwrap();
    world.git_commit();
    let run = world.prompt("go").dir("elsewhere").run();
    let system = &run.requests[0].system;
    (0..folders.len()).for_each(|index| assert_eq!(system.matches(&format!("- own{index}: ")).count(), 1));
    assert_has(system, "- linked: Through a link");
    assert_has(system, "- grill-me: From the project");
    assert_eq!(system.matches("- grill-me").count(), 1);
}

#[test]
fn a_file_that_cannot_be_used_is_named_and_costs_no_other() {
    let world = World::new();
    write_skill(&world, ".myco/skills/good", "Fine");
    world.write(".myco/skills/bare/SKILL.md", "Just text");
    world.write(".myco/skills/open/SKILL.md", "---\ndescription: x\nBody");
    world.write(".myco/skills/latin/SKILL.md", b"---\ndescription: caf\xe9\n---\n");
    world.write(".myco/skills/huge/SKILL.md", "x".repeat(1 << 20));
    world.sh("mkdir .myco/skills/pipe && mkfifo .myco/skills/pipe/SKILL.md");
    let run = world.run([]);
    assert_has(&run.requests[0].system, "- good: Fine");
    for cause in [
        "bare/SKILL.md: it has no description",
        "never ends",
        "not UTF-8",
        "over 256 KiB",
        "not a regular file",
    ] {
        assert_has(&run.stderr, cause);
    }
}

#[test]
fn bundled_skills_work_uninstalled_and_can_be_disabled() {
    let world = World::new();
    world.config("disabled_skills = ['grill-me']");
    let run = world.run(["frontend-design", "design-motion-principles", "grill-me"].map(load));
    assert_has(&run.results[0].text, "# Frontend design");
    assert_has(&run.results[1].text, "prefers-reduced-motion");
    assert!(run.results[2].is_error && !world.exists("~/.myco/skills"));
    assert_lacks(&run.requests[0].raw, "grill-me");
}

#[test]
fn a_skill_kept_from_the_model_is_still_a_slash_command() {
    let world = World::new();
    world.write(
        ".claude/skills/deploy/SKILL.md",
        "---\ndescription: Zeppelins\ndisable-model-invocation: true\n---\nSteps",
    );
    let run = world.prompt("/deploy to staging").script([load("deploy")]).run();
    assert_lacks(&run.requests[0].raw, "Zeppelins");
    assert_has(&run.requests[0].latest, "`deploy` skill and follow it.\n\nto staging");
    assert_has(&run.results[0].text, "Steps");
}

#[test]
fn a_loaded_skill_outlasts_a_resume_and_a_compaction() {
    let world = World::new();
    write_skill(&world, ".myco/skills/ship", "Releasing");
    world.run([load("ship"), say(&"Too long to be kept whole. ".repeat(2000))]);
    let run = world.repl().args(["--continue"]).stdin("/compact\ngo on\n").script([say("A summary")]).run();
    assert!(run.last_request().results.is_empty());
    assert_has(&run.last_request().user_text(), "BODY of .myco/skills/ship");
}

#[test]
fn slash_skills_lists_each_with_its_origin() {
    let world = World::new();
    write_skill(&world, ".myco/skills/ship", "Releasing");
    let run = world.repl().stdin("/skills\n").run();
    for wanted in [".myco/skills/ship/SKILL.md", "grill-me", "bundled"] {
        assert_has(&run.stdout, wanted);
    }
}

#[test]
fn a_skill_written_as_a_command_has_its_places_explained() {
    let world = World::new();
    world.write(
        ".claude/skills/fix/SKILL.md",
        "---\ndescription: Fixes\n---\nFix $ARGUMENTS. Diff: !`git diff`",
    );
    let loaded = &world.run([load("fix")]).results[0].text;
    ["$ARGUMENTS stands for", "run it first"].iter().for_each(|wanted| assert_has(loaded, wanted));
}

#[test]
fn a_long_skill_loads_whole_in_pages() {
    let world = World::new();
    let body: String = (0..6000).map(|step| format!("Step {step}: go on.\n")).collect();
    world.write(".myco/skills/long/SKILL.md", format!("---\ndescription: Long\n---\n{body}"));
    let run = world.run([load("long"), load("long").with("page", 2), load("long").with("page", 3)]);
    assert_has(&run.results[0].text, "Page 1 of 3");
    let lines = run.results.iter().flat_map(|result| result.text.lines());
    assert!(lines.filter(|line| line.starts_with("Step ")).eq(body.lines()));
}

#[test]
fn a_skill_that_is_written_during_a_session_can_be_used_in_it() {
    let world = World::new();
    let run = world
        .run([create(".myco/skills/new/SKILL.md", "---\ndescription: New\n---\nFresh steps"), load("new")]);
    assert_has(&run.results[1].text, "Fresh steps");
}

#[test]
fn a_skill_with_conflict_markers_is_refused_unless_it_only_shows_them() {
    let world = World::new();
    let conflict = "<<<<<<< HEAD\nPush.\n=======\nNever push.\n>>>>>>> theirs\n";
    world.write(".myco/skills/torn/SKILL.md", format!("---\ndescription: Torn\n---\n{conflict}"));
    world.write(".myco/skills/merge/SKILL.md", format!("---\ndescription: Merging\n---\n```\n{conflict}```"));
    let run = world.run([load("torn"), load("merge")]);
    assert!(run.results[0].is_error && !run.results[1].is_error);
    assert_has(&run.results[0].text, "conflict markers");
}

#[test]
fn a_misspelt_name_in_disabled_skills_is_named() {
    let world = World::new();
    world.config("disabled_skills = ['grill-mee']");
    assert_has(&world.run([]).stderr, "did you mean `grill-me`?");
}
