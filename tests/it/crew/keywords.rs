use crate::support::*;

#[test]
fn a_keyword_appends_its_mode_to_that_message_and_says_so() {
    let run =
        World::new().repl().stdin("ULW the parser\nthanks\nDeep Research, then explore codebase\n").run();
    assert_has(&run.requests[0].latest, "Mode: ultrawork");
    assert_has(&run.stderr, "Mode: ultrawork");
    assert_eq!(run.requests[1].latest, "thanks");
    assert_eq!(run.requests[2].latest.matches("Mode: ").count(), 2);
}

#[test]
fn only_typed_words_count() {
    let world = World::new();
    world.write("notes", "ultrawork");
    world.write(".myco/commands/check.md", "Do a code review of $ARGUMENTS");
    assert_lacks(
        &world.prompt("see `autoplan` in @notes").stdin("review").run().requests[0].latest,
        "Mode: ",
    );
    assert_lacks(&world.prompt("/check this").run().requests[0].latest, "Mode: ");
    assert_has(&world.prompt("/check this, ulw").run().requests[0].latest, "Mode: ultrawork");
}

#[test]
fn a_keyword_never_overrules_its_sentence() {
    let world = World::new();
    assert_lacks(&world.prompt("address the review comments").run().requests[0].latest, "Mode: ");
    let doubtful = world.prompt("add a review page").run().requests[0].latest.clone();
    assert_has(&doubtful, "Their own words come first");
}

#[test]
fn a_keyword_that_cannot_work_says_why_once() {
    let world = World::new();
    world.config("disabled_agents = [\"sage\"]\n");
    let run = world.repl().stdin("autoplan it in parallel mode\nautoplan it\n").run();
    assert_eq!(run.stderr.matches("it needs sage").count(), 1, "{}", run.stderr);
    assert_has(&run.stderr, "`enabled = true` under `[wave]`");
    assert_lacks(&run.last_request().user_text(), "Mode: ");
}
