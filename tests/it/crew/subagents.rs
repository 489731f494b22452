use super::{answer_in, subagent};
use crate::support::*;

#[test]
fn a_run_is_a_hidden_session_with_a_transcript_that_git_ignores() {
    let world = World::new();
    world.remote("box");
    world.git_commit();
    world.model.route("CHILD", [bash("echo on-$MACHINE").on("box"), say("ITS-ANSWER")]);
    assert_eq!(answer_in(&world.run([subagent("general", "CHILD")]).results[0]), "ITS-ANSWER");
    let log = world.files(".myco/subagent-logs").pop().unwrap();
    assert_has(&world.read(&log), "on-box");
    assert_eq!(world.sh("git status --porcelain"), "");
    let id = &log.file_stem().unwrap().to_str().unwrap()[..8];
    assert_lacks(&world.myco(["sessions"]).run().stdout, id);
    assert_has(&world.myco(["sessions", "list", "--all"]).run().stdout, id);
}

#[test]
fn a_linked_log_folder_is_not_followed() {
    let world = World::new();
    world.sh("mkdir ~/elsewhere; ln -s ~/elsewhere .myco");
    assert_has(&world.run([subagent("scout", "CHILD")]).stderr, "symbolic link");
    assert!(world.files("~/elsewhere").is_empty());
}

#[test]
fn each_role_has_its_model_and_only_its_powers() {
    let world = World::new();
    world.write("seen", "words");
    for (role, model, runs, edits) in [
        ("scout", "claude-haiku-4-5", false, false),
        ("atlas", "claude-sonnet-5", false, false),
        ("sage", "claude-opus-5", false, false),
        ("canvas", "claude-sonnet-5", true, true),
        ("verifier", "claude-sonnet-5", true, false),
        ("general", "claude-sonnet-5", true, true),
    ] {
        let (ran, edited, marker) = (format!("{role}.ran"), format!("{role}.edited"), format!("AS-{role}"));
        let attempts =
            [view("seen"), bash(&format!("touch {ran}")), create(&edited, "x"), subagent("scout", "NESTED")];
        world.model.route(&marker, [together(attempts)]);
        world.run([subagent(role, &marker)]);
        let last = world.model.requests_of(&marker).pop().unwrap();
        assert_eq!(
            (last.model.as_str(), world.exists(ran), world.exists(edited)),
            (model, runs, edits),
            "{role}"
        );
        assert!(!last.results[0].is_error && last.results[3].is_error, "{role}");
        assert_eq!(last.offers("mcp"), ["atlas", "canvas", "general"].contains(&role), "{role}");
    }
    assert!(world.model.requests_of("NESTED").is_empty());
}

#[test]
fn the_config_changes_or_removes_roles() {
    let world = World::new();
    world.config("disabled_agents = [\"Canvas\"]\n[agents.scout]\nmodel = \"grok-4.5-build\"\n");
    world.model.route("CHILD", []);
    let run = world.run([subagent("canvas", "CHILD"), subagent("scout", "CHILD")]);
    assert_has(&run.results[0].text, "turned off");
    assert_lacks(&run.requests[0].system, "canvas");
    assert_eq!(world.model.requests_of("CHILD")[0].protocol, Protocol::Responses);

    world.config("enable_subagent = false\n");
    let request = world.prompt("ultrawork").run().requests.remove(0);
    assert!(!request.offers("subagent") && !request.offers("background_task"));
    assert_lacks(&request.raw, "scout");
}

#[test]
fn only_the_named_primary_agents_are_taught_to_lead() {
    let world = World::new();
    world.write(".myco/agents/poet.md", "---\ndescription: Rhymes\n---\nYou rhyme.\n");
    let leads = |agent| {
        world.prompt("go").args(["--agent", agent]).run().requests[0].system.contains("Leading the crew")
    };
    assert_eq!(["build", "plan", "poet"].map(leads), [true, true, false]);
    world.config("[orchestration]\nagents = [\"poet\"]\n");
    assert_eq!(["build", "plan", "poet"].map(leads), [false, false, true]);
}

#[test]
fn plan_mode_and_the_tool_list_bind_subagents() {
    let world = World::new();
    world.model.route("CHILD", [together([bash("touch ran"), create("edited", "x")])]);
    for flags in [&["--plan"][..], &["--tools", "subagent,grep"]] {
        world.prompt("go").args(flags).script([subagent("canvas", "CHILD")]).run();
        assert!(!world.exists("ran") && !world.exists("edited"));
    }
    assert_eq!(world.model.requests_of("CHILD").len(), 4);
}

#[test]
fn a_subagents_shells_close_when_it_ends() {
    let world = World::new();
    let start = call(
        "bash",
        json!({"action": "start", "session_id": "s", "command": "echo $$ > pid; exec sleep 600"}),
    );
    let pid = world.path("pid");
    let started = pid.clone();
    world.model.route("CHILD", [start, step(move |_| say(&wait_for_pid(&started).to_string()))]);
    let after_its_death = step(move |_| {
        wait_for_death(wait_for_pid(&pid));
        say("Gone.")
    });
    assert_eq!(world.run([subagent("general", "CHILD"), after_its_death]).stdout, "Gone.\n");
}

#[test]
fn an_interrupted_subagent_returns_what_it_had() {
    let world = World::new();
    world.model.route("CHILD", [together([say("HALF-WAY"), bash("echo $$ > pid; sleep 600")])]);
    let myco = world.prompt("go").script([subagent("general", "CHILD")]).spawn();
    let command = wait_for_pid(world.path("pid"));
    myco.interrupt();
    myco.exits(130);
    wait_for_death(command);
    assert_has(&world.prompt("well?").args(["-c"]).run().requests[0].results[0].text, "HALF-WAY");
}

#[test]
fn a_turn_cannot_run_subagents_without_end() {
    let world = World::new();
    world.model.route("CHILD", []);
    let run = world.run([together((0..51).map(|_| subagent("scout", "CHILD")))]);
    assert_eq!(run.results.iter().filter(|result| result.is_error).count(), 1);
    assert_eq!(world.model.requests_of("CHILD").len(), 50);
}

#[test]
fn one_budget_stops_the_whole_tree() {
    let world = World::new();
    let costly =
        call("glob", json!({"pattern": "*"})).tokens(Tokens { output: 100_000, ..Tokens::default() });
    world.model.route("CHILD", vec![costly; 9]);
    let run =
        world.prompt("go").args(["--max-budget-usd", "0.9"]).script([subagent("scout", "CHILD")]).exits(3);
    assert_eq!((run.requests.len(), world.model.requests_of("CHILD").len()), (1, 2));
}

#[test]
fn a_budget_needs_a_price() {
    let run = World::new().prompt("go").protocol(Protocol::Chat).args(["--max-budget-usd", "1"]).exits(1);
    assert_has(&run.stderr, "[models.\"test/small\"]\ninput_price");
    assert!(run.requests.is_empty());
}

#[test]
fn a_role_whose_configured_model_cannot_be_used_gets_the_main_one() {
    let world = World::new();
    world.config("[agents.scout]\nmodel = \"nobody/small\"\n");
    world.model.route("CHILD", [say("Found")]);
    let run = world.run([subagent("scout", "CHILD")]);
    assert_eq!(answer_in(&run.results[0]), "Found");
    assert_has(&run.stderr, "scout runs on the main model");
    assert_has(&world.myco(["doctor"]).run().stdout, "agents.scout.model");
}

#[test]
fn a_subagent_that_is_waited_for_has_a_time_limit() {
    let world = World::new();
    world.config("[background]\ntimeout_minutes = 0.005\n");
    world.model.route("CHILD", [say("never").stalled()]);
    let run = world.prompt("go").args(["--output-format", "json"]).script([subagent("scout", "CHILD")]).run();
    assert!(run.results[0].is_error);
    assert_has(&run.results[0].text, "time limit");
    assert_eq!(run.json()["failed_tasks"][0]["agent"], "scout");
}

#[test]
fn transcripts_go_with_their_session_or_with_age() {
    let world = World::new();
    world.model.route("CHILD", []);
    world.sh("mkdir -p .myco/subagent-logs; touch -d '40 days ago' .myco/subagent-logs/old.log");
    let run =
        world.prompt("go").args(["--output-format", "json"]).script([subagent("general", "CHILD")]).run();
    assert!(!world.exists(".myco/subagent-logs/old.log"));
    assert_eq!(world.files(".myco/subagent-logs").len(), 2);
    world.myco(["sessions", "delete", run.json()["session_id"].as_str().unwrap()]).run();
    assert_eq!(world.files(".myco/subagent-logs"), [world.path(".myco/subagent-logs/.gitignore")]);
}
