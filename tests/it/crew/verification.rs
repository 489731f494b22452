use super::subagent;
use crate::support::*;

const CONSULTATION: &str = "Advise on this failure";

fn verdict_on(script: impl IntoIterator<Item = Reply>) -> String {
    let world = World::new();
    world.model.route("CHECK", script);
    world.run([subagent("verifier", "CHECK")]).results[0].text.lines().next().unwrap().into()
}

#[test]
fn a_pass_needs_a_command_that_succeeded() {
    let pass = || say("All good.\n**VERDICT: PASS**");
    assert_eq!(verdict_on([bash("true"), pass()]), "VERDICT: PASS");
    assert_eq!(verdict_on([pass()]), "VERDICT: BLOCKED");
    assert_eq!(verdict_on([call("bash", json!({"action": "list"})), pass()]), "VERDICT: BLOCKED");
    assert_eq!(verdict_on([bash("false"), pass()]), "VERDICT: BLOCKED");
    assert_eq!(verdict_on([bash("true"), say("Looks fine to me.")]), "VERDICT: BLOCKED");
}

#[test]
fn a_pass_over_a_failed_command_names_it() {
    let world = World::new();
    world.model.route("CHECK", [bash("true"), bash("exit 9"), say("VERDICT: PASS")]);
    assert_has(&world.run([subagent("verifier", "CHECK")]).results[0].text, "exit 9");
}

#[test]
fn the_same_failure_twice_running_brings_sages_advice_once() {
    let world = World::new();
    for (marker, failure) in [("CHECK-A", "sum"), ("CHECK-B", "div"), ("CHECK-C", "div"), ("CHECK-D", "div")]
    {
        let test = bash(&format!("echo test_{failure} failed in 0.$$s at $(mktemp -u); exit 1"));
        world.model.route(marker, [test, say(&format!("VERDICT: FAIL\nIn the words of {marker}."))]);
    }
    world.model.route(CONSULTATION, [say("THE-ADVICE")]);
    let run =
        world.run(["CHECK-A", "CHECK-B", "CHECK-C", "CHECK-D"].map(|marker| subagent("verifier", marker)));
    let advised: Vec<_> = run.results.iter().map(|result| result.text.contains("THE-ADVICE")).collect();
    assert_eq!(advised, [false, false, true, false]);
    assert!(run.results[2].text.starts_with("VERDICT: FAIL"));
    assert_has(&world.model.requests_of(CONSULTATION)[0].opening, "test_div failed");
}

#[test]
fn done_when_sends_the_model_back_until_the_command_passes() {
    let world = World::new();
    let check = ["--done-when", "test -e mended || { echo still$((1+1)); exit 1; }"];
    let run = world.prompt("go").args(check).script([say("Done?"), bash("touch mended"), say("Now.")]).run();
    assert_has(&run.requests[1].latest, "still2");
    assert_has(&run.stderr, "still2");
    assert_eq!(run.stdout, "Now.\n");
}

#[test]
fn done_when_gives_up_after_five_returns_with_sage_consulted_on_the_way() {
    let world = World::new();
    world.model.route(CONSULTATION, [say("THE-ADVICE")]);
    let run = world.prompt("go").args(["--done-when", "date +%T; exit 1"]).exits(4);
    assert_eq!(run.requests.len(), 6);
    assert_has(&run.requests[2].latest, "THE-ADVICE");
}

#[test]
fn the_check_is_confined_as_the_models_commands_are_but_never_asked_about() {
    let world = World::new();
    world.config("[hosts.local]\naccess = \"workspace\"\n");
    world.prompt("go").args(["--access", "ask", "--done-when", "touch ~/outside; touch inside"]).run();
    assert!(world.exists("inside") && !world.exists("~/outside"));
}
