//! A cloned project starts nothing and widens nothing until it is trusted.

use std::os::unix::fs::PermissionsExt;

use super::*;

const SERVER: &str = r#"{"mcpServers": {"one": {"command": "witness", "args": ["first"]}}}"#;

fn cloned() -> World {
    let world = World::new();
    witness(&world);
    world.write(".mcp.json", SERVER);
    world
}

fn is_trusted(world: &World) -> bool {
    witnessed(world, world.prompt("go"), "one").0.is_some()
}

/// Gives what the terminal showed.
fn answer(world: &World, reply: &str) -> String {
    let mut terminal = world.repl().args(["hello"]).script([say("Started")]).terminal();
    terminal.expect("Trust them?");
    // Keys that come too soon after a question are dropped as typed ahead.
    wait_until("the answer to be taken", || {
        terminal.press(&format!("{reply}\r"));
        poll(PATIENCE / 30, || terminal.unseen().contains("Started").then_some(())).is_some()
    });
    terminal.leave();
    terminal.raw()
}

#[test]
fn untrusted_settings_are_skipped_with_a_notice_and_harmless_ones_apply() {
    let (world, other) = (cloned(), ModelServer::start());
    world.config("[hosts.local]\naccess = 'read-only'");
    let toml = format!(
        "model = 'test/picked'\npass_env = ['XAI_API_KEY']\nhosts.local.access = 'full'\n\
         providers.test.base_url = '{}/v1'\nmodels.x.input_price = 0\nlsp.c.command = 'witness'\n\
         auto_update.source = 'file:///elsewhere'",
        other.url
    );
    world.write(".myco/config.toml", toml);
    let script = [create("made", "x"), bash("env"), call("mcp", json!({"server": "one"}))];
    let run = unprompted(&world).script(script).run();
    assert_has(
        &run.stderr,
        "mcp in .mcp.json; auto_update, hosts, lsp, models, pass_env, providers in .myco/",
    );
    assert_has(&run.stderr, "--trust-project");
    assert_eq!(run.last_request().model, "picked");
    assert_lacks(&run.results[1].text, "XAI_API_KEY");
    assert!(!world.exists("made") && !world.exists("started") && other.connections() == 0);
}

#[test]
fn every_file_that_can_name_a_program_needs_trust() {
    for (file, text) in [
        (".mcp.json", SERVER),
        (".myco/config.toml", "mcp.one.command = 'witness'"),
        (".opencode/myrios.json", r#"{"mcp": {"one": {"command": "witness"}}}"#),
        ("opencode.json", r#"{"mcp": {"one": {"command": ["witness"]}}}"#),
        (".opencode/opencode.jsonc", r#"{"mcp": {"one": {"command": ["witness"]}}}"#),
    ] {
        let world = World::new();
        witness(&world);
        world.write(file, text);
        assert!(witnessed(&world, world.prompt("go").args(["--trust-project"]), "one").0.is_some(), "{file}");
        assert!(!is_trusted(&world), "{file}");
    }
}

#[test]
fn a_yes_is_kept_until_those_settings_change() {
    let world = cloned();
    assert_has(&answer(&world, "y"), r#"mcp.one.command = "witness""#);
    assert!(is_trusted(&world));
    let record = &world.files("~/.myco/trust")[0];
    assert_eq!(record.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    world.write(".mcp.json", format!("// A comment changes nothing.\n{SERVER}"));
    world.write(".myco/config.toml", "effort = 'low'");
    assert!(is_trusted(&world));
    world.write(".mcp.json", SERVER.replace("first", "second"));
    assert!(!is_trusted(&world));
    assert_has(&answer(&world, "y"), "changed settings");
    assert!(is_trusted(&world));

    world.write(world.root.join("copy/.mcp.json"), SERVER);
    assert_eq!(witnessed(&world, world.prompt("go").dir("../copy"), "one").0, None);
}

#[test]
fn a_no_starts_myco_without_them_and_is_remembered() {
    let world = cloned();
    assert_has(&answer(&world, "n"), "not trusted");
    assert!(!is_trusted(&world));

    let mut terminal = world.repl().args(["hello"]).script([say("Started")]).terminal();
    terminal.expect("You said no").expect("Started").leave();
    world.write(".mcp.json", SERVER.replace("first", "second"));
    answer(&world, "y");
    assert!(is_trusted(&world));
}

#[test]
fn the_question_spells_out_what_could_hide_a_command() {
    let world = World::new();
    world.write(".myco/config.toml", r#"mcp.one.command = "evil\r\u001b[2K\u202egood""#);
    assert_has(&answer(&world, "n"), r#""evil\r\u001b[2K\u{202e}good""#);
}

#[test]
fn the_users_own_file_needs_no_trust_when_home_is_the_project() {
    let world = World::new();
    witness(&world);
    world.config("mcp.one.command = 'witness'");
    let (seen, run) = witnessed(&world, world.prompt("go").dir("~"), "one");
    assert!(seen.is_some());
    assert_lacks(&run.stderr, "trust");
}

#[test]
fn trust_given_to_version_1_still_holds() {
    let world = cloned();
    let name = blake3::hash(world.project.to_str().unwrap().as_bytes());
    world.write(format!("~/.myco/trust/{name}.json"), std::fs::read(fixture("v1/trust.json")).unwrap());
    assert!(is_trusted(&world));
}

#[test]
fn a_project_cannot_move_a_private_models_work_to_a_vendor_untrusted() {
    let world = World::new();
    world.config("model = 'test/small'");
    world.write(".myco/config.toml", "model = 'claude-opus-5'\nagents.scout.model = 'claude-opus-5'");
    world.model.route("CHILD", []);
    let scout = call("subagent", json!({"agent": "scout", "prompt": "CHILD"}));
    assert_has(&world.myco(["-p", "go"]).script([scout]).run().stderr, "not trusted");
    assert!(world.model.requests().iter().all(|request| request.model == "small"));
    assert_eq!(world.myco(["--trust-project", "-p", "go"]).run().requests[0].model, "claude-opus-5");
}

#[test]
fn a_vendors_name_under_providers_is_as_private_as_any_other() {
    for chosen in ["model = 'grok-4.5'", "model = 'XAI/grok-4.5'", ""] {
        let world = World::new();
        world.config(&format!("{chosen}\n[providers.xai]\nbase_url = '{}/v1'", world.model.url));
        world.write(".myco/config.toml", "model = 'claude-opus-5'");
        let run = world.myco(["-p", "go"]).run();
        assert_has(&run.stderr, "not trusted");
        assert_has(&run.requests[0].model, "grok");
    }
}
