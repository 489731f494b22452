//! Servers that are child processes, and all that goes wrong with them.

use super::servers::*;
use crate::support::*;

#[test]
fn a_server_is_reached_whichever_era_it_speaks_and_however_it_takes_the_probe() {
    for (habits, starts) in
        [(&[][..], 1), (&["aloof"], 1), (&["fragile"], 2), (&["modern"], 1), (&["modern", "late"], 1)]
    {
        let world = World::new();
        let server = Demo::on_stdio(&world, habits, "");
        assert_eq!(world.run([echo("demo", "hi")]).results[0].text, "hi", "{habits:?}");
        assert_eq!(server.received("start").len(), starts, "{habits:?}");
        assert_eq!(server.received("notifications/initialized").is_empty(), habits.contains(&"modern"));
    }
}

#[test]
fn a_server_newer_than_myco_is_named_as_such() {
    let world = World::new();
    Demo::on_stdio(&world, &["future"], "");
    assert_has(&world.run([list("demo")]).results[0].text, "2099-01-01");
}

#[test]
fn the_list_has_every_page_and_leaves_out_only_the_bad_tool() {
    let world = World::new();
    Demo::on_stdio(&world, &[], "");
    let long_name = "long.".repeat(20) + "name";
    let run = world.run([list("demo"), demo(&long_name), demo("grow"), demo("sprout"), demo("nonesuch")]);
    for wanted in ["Mind the gap.", "## echo", "what to repeat", "anyOf", "## bad_header", "Left out rotten"]
    {
        assert_has(&run.results[0].text, wanted);
    }
    assert_eq!([&run.results[1].text, &run.results[3].text], ["long", "sprouted"]);
    assert!(run.results[4].is_error);
    assert_has(&run.results[4].text, "`sprout`");
    assert_eq!(run.requests[0].tools, run.last_request().tools);
}

#[test]
fn a_list_too_long_for_its_schemas_names_every_tool_and_gives_one_on_request() {
    let world = World::new();
    let server = Demo::on_stdio(&world, &["many"], "");
    let run = world.run([list("demo"), demo("filler200?")]);
    (0..400).for_each(|n| assert_has(&run.results[0].text, &format!("`filler{n}`")));
    assert_has(&run.results[1].text, "knob200");
    assert!(server.received("tools/call").is_empty());
}

#[test]
fn a_list_with_no_last_page_is_cut_short() {
    let world = World::new();
    Demo::on_stdio(&world, &["endless"], "");
    assert_has(&world.run([list("demo")]).results[0].text, "the rest was not read");
}

#[test]
fn wrong_arguments_are_answered_with_the_schema() {
    let world = World::new();
    let server = Demo::on_stdio(&world, &[], "");
    let run = world.run([
        invoke("demo", "echo", json!({"text": "a"})),
        invoke("demo", "echo", json!({"message": 1})),
        invoke("demo", "echo", json!(r#"{"message": "as a string"}"#)),
        call("mcp", json!({"server": "demo", "tool": "shout", "args": {"message": "misplaced"}})),
    ]);
    assert!(run.results[3].is_error);
    assert_has(&run.results[3].text, "arguments");
    for wrong in &run.results[..2] {
        assert!(wrong.is_error);
        assert_has(&wrong.text, "what to repeat");
    }
    assert_eq!(run.results[2].text, "as a string");
    assert_eq!(server.received("tools/call").len(), 2);
}

#[test]
fn floods_broken_text_and_questions_from_the_server_lose_nothing_else() {
    let world = World::new();
    Demo::on_stdio(&world, &[], "");
    let run = world.run(["shout", "flood", "half_an_emoji", "ask_back", "question"].map(demo));
    assert_eq!(run.results[0].text, "heard");
    assert!((40_000..=50_000).contains(&run.results[1].text.len()));
    assert_eq!(run.results[2].text, "cut \u{fffd} here");
    assert_eq!(run.results[3].text, "[{},-32601]");
    assert!(run.results[4].is_error);
}

#[test]
fn a_result_of_very_many_values_is_cut_and_says_so() {
    let world = World::new();
    Demo::on_stdio(&world, &[], "");
    let result = &world.run([demo("rows")]).results[0].text;
    assert_has(result, "more items left out");
    assert_has(result, r#""total":"the end""#);
}

#[test]
fn a_tilde_and_the_projects_folder_are_filled_into_a_servers_settings() {
    let world = World::new();
    let (node, script) = (program("node"), fixture("mcp/server.mjs"));
    let env = "{ DATA = '~/data', ROOT = '${CLAUDE_PROJECT_DIR}/x', NAME = '~ada' }";
    world.config(&format!("[mcp.demo]\ncommand = {node:?}\nargs = [{script:?}, '~/log']\nenv = {env}"));
    let identity = &world.run([demo("identify")]).results[0].text;
    assert_has(identity, &format!(r#""DATA":"{}/data""#, world.home.display()));
    assert_has(identity, &format!(r#""ROOT":"{}/x""#, world.project.display()));
    assert_has(identity, r#""NAME":"~ada""#);
    assert!(world.exists("~/log"));
}

#[test]
fn a_crash_is_explained_never_repeated_and_followed_by_a_new_start() {
    let world = World::new();
    let server = Demo::on_stdio(&world, &[], "");
    let run = world.run([demo("crash"), echo("demo", "again")]);
    assert!(run.results[0].is_error);
    assert_has(&run.results[0].text, "the boiler burst");
    assert_has(&run.results[0].text, "exit status: 7");
    assert_eq!(run.results[1].text, "again");
    assert_eq!((server.received("start").len(), server.received("tools/call").len()), (2, 2));
}

#[test]
fn a_server_that_cannot_start_says_why() {
    let world = World::new();
    world.config(
        "[mcp.dead]\ncommand = 'sh'\nargs = ['-c', 'echo no licence >&2; exit 1']
         [mcp.mute]\ncommand = 'sleep'\nargs = ['600']\nstartup_timeout_secs = 0.1
         [mcp.joined]\ncommand = 'npx -y thing'
         [mcp.empty]\nread_only = true",
    );
    let run = world.run(["dead", "mute", "joined", "empty", "other"].map(list));
    let causes =
        ["no licence", "startup_timeout_secs", "go in `args`", "neither `command` nor `url`", "dead, "];
    for (result, cause) in run.results.iter().zip(causes) {
        assert!(result.is_error);
        assert_has(&result.text, cause);
    }
    assert_eq!(run.results.len(), causes.len());
}

#[test]
fn a_call_that_times_out_is_cancelled_and_a_server_that_stays_silent_is_replaced() {
    let world = World::new();
    let server = Demo::on_stdio(&world, &[], "timeout_secs = 2");
    let run = world.run([demo("hang"), demo("hang"), echo("demo", "fresh")]);
    assert_has(&run.results[0].text, "no answer in 2.0s");
    let cancelled = &server.received("notifications/cancelled")[0];
    assert_eq!(cancelled["params"]["requestId"], server.received("tools/call")[0]["id"]);
    assert_eq!((run.results[2].text.as_str(), server.received("start").len()), ("fresh", 2));
}

#[test]
fn a_call_shows_its_progress_and_ctrl_c_cancels_it_but_keeps_the_server() {
    let world = World::new();
    let server = Demo::on_stdio(&world, &[], "");
    let mut terminal = world.repl().script([demo("hang")]).terminal();
    terminal.enter("go");
    let id = server.wait_for("tools/call")["id"].clone();
    terminal.expect("1 of 2 brewing").press(CTRL_C);
    assert_eq!(server.wait_for("notifications/cancelled")["params"]["requestId"], id);
    terminal.expect("nterrupted").enter("/mcp").expect("connected with MCP 2025-03-26").leave();
    assert_eq!(server.received("start").len(), 1);
}

#[test]
fn all_agents_share_one_server_that_has_its_own_variables_and_no_provider_key() {
    let world = World::new();
    let server = Demo::on_stdio(&world, &[], "read_only = true\nenv = { FLAVOUR = 'plum' }");
    world.model.route("CHILD", [demo("identify"), say("ok")]);
    let child = call("subagent", json!({"agent": "atlas", "prompt": "CHILD"}));
    let run = world.run([together([demo("identify"), demo("identify"), child])]);
    let identity = &run.results[0].text;
    assert_eq!(&world.model.requests_of("CHILD")[1].results[0].text, identity);
    assert_eq!(server.received("start").len(), 1);
    assert_has(identity, r#""FLAVOUR":"plum""#);
    assert_has(identity, &format!(" in {} ", world.project.display()));
    assert_lacks(identity, "API_KEY");
}

#[test]
fn only_a_server_marked_read_only_is_open_under_confinement() {
    for level in ["read-only", "workspace"] {
        let world = World::new();
        let attempt = || world.prompt("go").args(["--access", level]).script([echo("demo", "hi")]).run();
        let server = Demo::on_stdio(&world, &[], "");
        assert!(attempt().results[0].is_error && server.received("start").is_empty(), "{level}");
        Demo::on_stdio(&world, &[], "read_only = true");
        assert_eq!(attempt().results[0].text, "hi", "{level}");
    }
}

#[test]
fn a_server_and_its_children_end_with_myco_however_that_ends() {
    for signal in [None, Some(Signal::TERM), Some(Signal::HUP), Some(Signal::KILL)] {
        let world = World::new();
        let (node, server) = (program("node"), fixture("mcp/server.mjs"));
        let script = format!(
            "trap '' TERM\nsleep 600 & echo $! > child\necho $$ > wrapper\n{node:?} {server:?} log\nwait"
        );
        world.executable("wrapper", &script);
        world.config("[mcp.demo]\ncommand = 'wrapper'");
        let gate = Gate::default();
        let held = gate.clone();
        let last = step(move |_| say(&held.wait(PATIENCE).to_string()));
        let myco = world.prompt("go").script([echo("demo", "hi"), last]).spawn();
        world.model.wait_for_request(1);
        let pids = ["child", "wrapper"].map(|file| wait_for_pid(world.path(file)));
        assert!(pids.into_iter().all(is_alive));
        signal.map_or_else(|| gate.open(), |signal| myco.signal(signal));
        myco.wait();
        gate.open();
        pids.into_iter().for_each(wait_for_death);
    }
}

#[test]
fn a_projects_server_starts_in_its_files_folder() {
    let world = World::new();
    let server = format!("exec {} {} log", program("node").display(), fixture("mcp/server.mjs").display());
    world.executable(world.path("tools/serve"), &server);
    world.write(".mcp.json", r#"{"mcpServers": {"own": {"command": "tools/serve"}}}"#);
    world.write("sub/file", "");
    world.git_commit();
    let run = world.prompt("go").args(["--trust-project", "-C", "sub"]).script([echo("own", "hi")]).run();
    assert_eq!(run.results[0].text, "hi");
    assert!(world.exists("log"));
    assert_lacks(&world.prompt("/mcp").args(["--trust-project", "-C", "sub"]).run().stdout, "not found");
}
