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
