//! `session_list`, `session_search` and `myco sessions search`.

use super::*;

fn search(query: &str) -> Reply {
    call("session_search", json!({"query": query}))
}

/// Holds a conversation and gives its id.
fn converse(world: &World, prompt: &str, script: impl IntoIterator<Item = Reply>) -> String {
    let run = world.prompt(prompt).args(["--output-format", "json"]).script(script).run();
    run.json()["session_id"].as_str().unwrap().into()
}

#[test]
fn what_was_said_run_and_printed_is_found_with_its_session() {
    let world = World::new();
    let long = format!("{} We fixed it by pinning the Flux Capacitor.", "İ".repeat(500));
    let id = converse(&world, "mend the car", [bash("echo gigawatts | tr a-z b-za"), say(&long)]);
    converse(&world, "bake bread", [say("A capacitor is no ingredient.")]);
    let queries =
        ["how did we pin the flux capacitor?", "gigawatts", "hjhbxbuut", "mend zeppelin", "zeppelin"];
    let [said, run, printed, partly, none] = answers(&world, queries.map(search));
    for found in [&said, &run, &printed] {
        assert_starts(found, &format!("- {} ", &id[..8]));
        assert_lacks(found, "bread");
    }
    assert_has(&said, "İ We fixed it by pinning the Flux Capacitor.");
    assert_has(&printed, "bash: echo gigawatts");
    assert_starts(&partly, "No session has every word");
    assert_eq!(none, "No matches in 2 past sessions.");

    let shown = world.myco(["sessions", "search", "FLUX"]).run().stdout;
    assert_has(&shown, &id[..8]);
    assert_eq!(shown.matches("Flux Capacitor").count(), 1, "an earlier search is no hit:\n{shown}");
}

#[test]
fn the_list_is_newest_first_without_subagents_or_the_session_itself() {
    let world = World::new();
    world.model.route("HIDDEN-WORK", [say("Done.")]);
    converse(&world, "first job", [call("subagent", json!({"prompt": "HIDDEN-WORK"}))]);
    converse(&world, "second job", []);
    let [all, one] =
        answers(&world, [call("session_list", json!({})), call("session_list", json!({"limit": 1}))]);
    let lines: Vec<_> = all.lines().filter(|line| line.starts_with("- ")).collect();
    assert!(matches!(lines[..], [a, b] if a.contains("second job") && b.contains("first job")), "{all}");
    assert_has(&one, "newest 1 of 2");
}

#[test]
fn a_damaged_session_is_named_and_hides_no_other() {
    let world = World::new();
    let [_, broken] = ["heron one", "heron two"].map(|prompt| converse(&world, prompt, []));
    world.write(format!("~/.myco/session/{}/{broken}.json", &broken[..2]), "{");
    let [found] = answers(&world, [search("heron")]);
    assert_has(&found, "user: heron one");
    assert_has(&found, &format!("{broken}.json is damaged"));
}

#[test]
fn a_subagents_work_piped_input_and_attachments_are_found() {
    let world = World::new();
    world.write("menu.txt", "cafe\u{301} au lait");
    world.model.route("CHILD", [bash("echo found-the-ocelot"), say("Done.")]);
    let script = [call("subagent", json!({"prompt": "CHILD"}))];
    world.prompt("see @menu.txt").stdin("a log about a lynx").script(script).run();
    let [child, piped, attached] = answers(&world, ["ocelot", "lynx", "caf\u{e9}"].map(search));
    assert_has(&child, "(a subagent of ");
    assert_has(&piped, "piped input: ");
    assert_has(&attached, "attachment: ");
}

#[test]
fn a_search_keeps_to_the_project_if_asked() {
    let world = World::new();
    world.write("src/lib.rs", "");
    world.git_commit();
    world.sh("mkdir ../other; git init -q vendored");
    for (dir, prompt) in
        [("src", "heron here"), ("../other", "heron elsewhere"), ("vendored", "heron nested")]
    {
        world.prompt(prompt).dir(dir).run();
    }
    let [all, own] = answers(&world, [search("heron"), search("heron").with("project", true)]);
    assert_eq!((all.matches("user: heron").count(), own.matches("user: heron").count()), (3, 1));
    assert_has(&own, "heron here");
    assert_lacks(&world.myco(["sessions", "search", "--project", "heron"]).run().stdout, "elsewhere");
}

#[test]
fn the_passage_around_a_hit_can_be_read() {
    let world = World::new();
    let steps = format!("The quince fix:\n{}LAST-STEP", "a step\n".repeat(200));
    let script = [bash("echo FAR-AWAY"), bash("echo JUST-BEFORE"), say(&steps)];
    let id = converse(&world, "mend it", script);
    let [found, passage] = answers(&world, [search("quince"), search("quince").with("session_id", &id[..8])]);
    assert_lacks(&found, "LAST-STEP");
    assert_has(&passage, "a step\nLAST-STEP");
    assert_has(&passage, "JUST-BEFORE");
    assert_lacks(&passage, "FAR-AWAY");
}

#[test]
fn an_export_is_private_has_no_escapes_and_survives_an_open_fence() {
    use std::os::unix::fs::PermissionsExt;
    let world = World::new();
    world.write("log.txt", "a\x1b]0;title\x07\x1b[2Jb\n");
    let script = [view("log.txt"), say("Cut short:\n```sh\nmake"), say("Fine.")];
    world.repl().script(script).stdin("look\nagain\n/export out.md\n").run();
    let export = world.read("out.md");
    assert_eq!(world.path("out.md").metadata().unwrap().permissions().mode() & 0o077, 0);
    assert_lacks(&export, "\x1b");
    assert_has(&export, "````\nCut short:\n```sh\nmake\n````\n\n## User\n\nagain");
}

#[test]
fn continuing_takes_the_session_that_was_used_last_whatever_the_clock_said() {
    let world = World::new();
    let older = converse(&world, "OLDER", []);
    let path = format!("~/.myco/session/{}/{older}.json", &older[..2]);
    let mut meta: Value = serde_json::from_str(&world.read(&path)).unwrap();
    meta["updated"] = "2999-01-01T00:00:00Z".into();
    world.write(&path, meta.to_string());
    let newer = converse(&world, "NEWER", []);
    assert_has(&world.prompt("go on").args(["-c"]).run().requests[0].opening, "NEWER");
    world.myco(["sessions", "delete", &newer]).run();
    assert_has(&world.prompt("go on").args(["-c"]).run().requests[0].opening, "OLDER");
}
