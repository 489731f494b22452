use super::{launch, on_first_task, opening, subagent};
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
    let job = call("job", json!({"action": "start", "command": "false"}));
    assert_eq!(verdict_on([job, pass()]), "VERDICT: BLOCKED");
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

fn repository() -> World {
    let world = World::new();
    world.write("test.sh", "exit 0\n");
    world.write("code.txt", "old\n");
    world.git_commit();
    world
}

#[test]
fn a_pass_needs_every_check_and_lists_what_backs_it() {
    let world = World::new();
    world.model.route("CHECK", [bash("ls -a"), say("VERDICT: PASS")]);
    let verify = |checks: &[&str]| subagent("verifier", "CHECK").with("checks", checks);
    let wrong_role = subagent("scout", "CHECK").with("checks", json!(["true"]));
    let run = world.run([
        verify(&["true", "echo bro$((1))ken; false"]),
        verify(&["true", "test -d ."]),
        verify(&[]),
        wrong_role,
    ]);
    let [red, green, bare, refused] = &run.results[..] else { panic!("{run:?}") };
    assert!(red.text.starts_with("VERDICT: FAIL"), "{}", red.text);
    assert_has(&red.text, "bro1ken");
    assert_has(
        &green.text,
        "VERDICT: PASS\nmyco ran these checks on local, and each exited with 0:\n- true\n- test -d .",
    );
    assert_has(&bare.text, "exited with 0:\n- ls -a");
    assert_has(&refused.text, "`checks` are for the verifier");
}

#[test]
fn checks_run_on_the_tasks_host_and_with_the_verifiers_access() {
    let world = World::new();
    world.remote("box");
    world.model.route("CHECK", [say("VERDICT: PASS")]);
    let verify = |check: &str| subagent("verifier", "CHECK").with("checks", json!([check]));
    assert_has(&world.run([verify("test $MACHINE = box").on("box")]).results[0].text, "VERDICT: PASS");
    for (access, verdict) in [("read-only", "VERDICT: FAIL"), ("ask", "VERDICT: BLOCKED")] {
        let run = world.prompt("go").args(["--access", access]).script([verify("touch made")]).run();
        assert_has(&run.results[0].text, verdict);
        assert!(!world.exists("made"));
    }
}

#[test]
fn a_verifier_that_changes_a_tracked_file_does_not_pass() {
    for (command, stands) in [
        ("echo true >> test.sh", false),
        ("echo newer > code.txt", false),
        ("git checkout -q code.txt", false),
        ("rm test.sh", false),
        (
            "touch test.sh build.log; git add -A; git -c user.name=t -c user.email=t@example.invalid commit -qm x",
            true,
        ),
    ] {
        let world = repository();
        world.write("code.txt", "new\n");
        world.model.route("CHECK", [bash(command), say("VERDICT: PASS")]);
        let result = world.run([subagent("verifier", "CHECK")]).results.remove(0).text;
        assert_eq!(result.starts_with("VERDICT: PASS"), stands, "{result}");
        assert_eq!(result.contains("files changed after the verifier began"), !stands, "{result}");
    }
}

#[test]
fn a_pass_that_is_read_after_an_edit_is_none() {
    let world = repository();
    world.model.route("CHECK", [bash("sh test.sh"), say("VERDICT: PASS")]);
    let read = || on_first_task("background_output");
    let script = [launch("verifier", "CHECK"), read(), replace("code.txt", "old", "new"), read()];
    let run = world.prompt("go").args(["--output-format", "json"]).script(script).run();
    assert_has(&run.results[1].text, "VERDICT: PASS");
    assert_has(
        &run.results[3].text,
        "VERDICT: BLOCKED\nThese files changed after the verifier began: code.txt.",
    );
    assert_lacks(&run.results[3].text, "VERDICT: PASS");
    assert_eq!(run.json()["verdict"], "BLOCKED");
}

#[test]
fn a_background_failure_is_told_as_one_to_user_model_and_script() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.route("CHECK", [say("VERDICT: FAIL\nTwo tests fail.").held(&gate)]);
    let script = [launch("verifier", "CHECK"), opening(&gate, say("Waiting."))];
    let run = world.prompt("go").args(["--output-format", "json"]).script(script).run();
    for told in [&run.stderr, &run.last_request().user_text()] {
        assert_has(told, "(verifier) says FAIL");
        assert_lacks(told, "completed");
    }
    assert_eq!(run.json()["verdict"], "FAIL");
}

#[test]
fn a_verifier_is_given_the_request_the_change_and_its_checks() {
    let world = repository();
    world.model.route("CHECK", []);
    let verify = subagent("verifier", "CHECK").with("checks", json!(["sh test.sh"]));
    world.prompt("suit the quince").script([replace("code.txt", "old", "WALRUS"), verify]).run();
    for wanted in ["suit the quince", "+WALRUS", "sh test.sh"] {
        assert_has(&world.model.requests_of("CHECK")[0].opening, wanted);
    }
}

#[test]
fn the_model_is_told_the_done_when_commands_from_the_start() {
    let run =
        World::new().prompt("go").args(["--done-when", "true quince", "--done-when", "true medlar"]).run();
    assert_has(&run.requests[0].system, "true quince\ntrue medlar");
}

#[test]
fn a_pass_also_belongs_to_the_new_files_that_the_session_wrote() {
    let world = repository();
    world.model.route("CHECK", [bash("echo 'exit 0' > new_test.sh; date >> test.log"), say("VERDICT: PASS")]);
    let run = world.run([
        create("new_test.sh", "exit 1\n"),
        bash("date > test.log"),
        subagent("verifier", "CHECK"),
    ]);
    assert_has(
        &run.results[2].text,
        "VERDICT: BLOCKED\nThese files changed after the verifier began: new_test.sh.",
    );
}

#[test]
fn a_pass_does_not_stand_on_ls_when_the_command_that_the_task_quotes_failed() {
    let world = World::new();
    world.model.route("CHECK", [bash("false"), bash("ls"), say("VERDICT: PASS")]);
    let run = world.run([subagent("verifier", "CHECK. Done when: `false` exits with 0")]);
    assert!(run.results[0].text.starts_with("VERDICT: BLOCKED"), "{}", run.results[0].text);
}

#[test]
fn a_script_gets_no_pass_for_files_that_changed_after_it() {
    let world = World::new();
    world.write("tracked", "one\n");
    world.git_commit();
    world.model.route("CHECK", [bash("true"), say("VERDICT: PASS")]);
    let script = [subagent("verifier", "CHECK"), bash("echo two > tracked")];
    let run = world.prompt("go").args(["--output-format", "json"]).script(script).run();
    assert_has(&run.results[0].text, "VERDICT: PASS");
    assert_eq!(run.json()["verdict"], "BLOCKED");
}
