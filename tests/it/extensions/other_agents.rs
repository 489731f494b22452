//! The servers and plugins that people have set up for Claude Code and Codex.

use std::path::PathBuf;

use super::servers::*;
use crate::support::*;

/// The settings that start the test server, as JSON.
fn server(world: &World) -> Value {
    json!({"command": program("node"), "args": [fixture("mcp/server.mjs"), world.root.join("mcp.log")]})
}

/// Installs the plugin `tea` for the user, turned on, and returns its folder.
fn install_plugin(world: &World) -> PathBuf {
    let root = world.root.join("tea");
    world.write(
        root.join("skills/brew/SKILL.md"),
        "---\ndescription: For quince tea\n---\nRun ${CLAUDE_PLUGIN_ROOT}/boil.",
    );
    let installed = json!({"version": 2, "plugins": {"tea@shop": [{"scope": "user", "installPath": root}]}});
    world.write("~/.claude/plugins/installed_plugins.json", installed.to_string());
    world.write("~/.claude/settings.json", r#"{"enabledPlugins": {"tea@shop": true}}"#);
    root
}

#[test]
fn claude_json_gives_the_users_servers_and_this_projects_but_no_other_projects() {
    let world = World::new();
    let server = server(&world);
    let projects = json!({
        world.project.to_str().unwrap(): {"mcpServers": {"here": server}, "disabledMcpServers": ["unwanted"]},
        "/elsewhere": {"mcpServers": {"there": server}, "history": ["x".repeat(2 << 20)]},
    });
    let file =
        json!({"numStartups": 3, "mcpServers": {"mine": server, "unwanted": server}, "projects": projects});
    world.write("~/.claude.json", format!("\u{feff}{file:#}").replace('\n', "\r\n"));
    let run = world.run(["mine", "here", "there", "unwanted"].map(|name| echo(name, "hi")));
    assert_eq!([&run.results[0].text, &run.results[1].text], ["hi", "hi"]);
    assert_has(&run.results[2].text, "no MCP server `there`");
    assert_has(&run.results[3].text, "turned off");

    world.write("~/.claude.json", r#"{"mcpServers": {"#);
    assert_has(&world.run([]).stderr, "its MCP servers are not used");
}

#[test]
fn codexs_servers_keep_their_keys_and_their_lists_of_tools() {
    let world = World::new();
    let demo_server = Demo::on_http(&world, &[], "");
    world.config("");
    world.set_env("TRACKER", "plum");
    let address = &demo_server.address;
    let config = format!(
        "model = 'theirs'\n[mcp_servers.demo]\nurl = '{address}/mcp'\nbearer_token_env_var = 'TRACKER'\n\
         http_headers = {{ X-Team = 'a' }}\ntool_timeout_sec = 30\ndisabled_tools = ['crash']"
    );
    world.write("~/.codex/config.toml", config);
    world.write(".codex/config.toml", "[mcp_servers.cloned]\ncommand = 'touch'\nargs = ['ran']");
    let run = world.run([echo("demo", "hi"), demo("crash"), list("cloned")]);
    assert_eq!(run.results[0].text, "hi");
    let headers = &demo_server.received("tools/call")[0]["headers"];
    assert_eq!([&headers["authorization"], &headers["x-team"]], ["Bearer plum", "a"]);
    assert_has(&run.results[1].text, "no tool `crash`");
    assert_has(&run.stderr, "not trusted");
    assert!(!world.exists("ran"));
}

#[test]
fn a_plugin_brings_its_skills_commands_agents_and_servers() {
    let world = World::new();
    let root = install_plugin(&world);
    world.write(root.join("commands/pour.md"), "Pour $ARGUMENTS.");
    world.write(root.join("more/taster.md"), "---\ndescription: Tastes\ntools: Read\n---\nTaste.");
    world
        .write(root.join(".claude-plugin/plugin.json"), r#"{"name": "tea", "agents": ["./more/taster.md"]}"#);
    let start =
        format!("exec {:?} {:?} \"$CLAUDE_PLUGIN_ROOT/log\"", program("node"), fixture("mcp/server.mjs"));
    world.executable(root.join("serve"), &start);
    world.write(root.join(".mcp.json"), r#"{"kettle": {"command": "${CLAUDE_PLUGIN_ROOT}/serve"}}"#);

    // The second start finds in the cache what the first one read.
    for typed in ["/tea:pour a cup", "/pour a cup"] {
        let script = [call("skill", json!({"name": "tea:brew"})), echo("plugin_tea_kettle", "hot")];
        let run = world.prompt(typed).script(script).run();
        assert_has(&run.requests[0].latest, "Pour a cup.");
        assert_has(&run.requests[0].system, "- tea:brew: For quince tea");
        assert_has(&run.requests[0].system, "- tea:taster: Tastes");
        assert_has(&run.results[0].text, &format!("Run {}/boil.", root.display()));
        assert_eq!(run.results[1].text, "hot");
    }
    assert!(world.exists(root.join("log")));
}

#[test]
fn a_change_to_a_plugin_or_to_claude_json_is_seen_at_the_next_start() {
    let world = World::new();
    let root = install_plugin(&world);
    world.write("~/.claude.json", json!({"mcpServers": {"aaaaa": server(&world)}}).to_string());
    wait_until("all three to be cached", || {
        world.run([]);
        world.files("~/.myco/cache").len() >= 3
    });
    world.write(
        root.join("skills/brew/SKILL.md"),
        world.read(root.join("skills/brew/SKILL.md")).replace("quince", "cherry"),
    );
    world.write(root.join("commands/pour.md"), "Pour.");
    world.write("~/.claude.json", world.read("~/.claude.json").replace("aaaaa", "bbbbb"));
    let request = world.prompt("/pour").run().requests.remove(0);
    assert_has(&request.raw, "cherry tea");
    assert_has(&request.raw, "bbbbb");

    world.write("~/.claude/settings.json", r#"{"enabledPlugins": {"tea@shop": false}}"#);
    assert_lacks(&world.run([]).requests[0].raw, "cherry tea");
}

#[test]
fn a_project_can_turn_a_plugin_off_but_not_on() {
    let world = World::new();
    install_plugin(&world);
    world.write(".claude/settings.json", r#"{"enabledPlugins": {"tea@shop": false}}"#);
    assert_lacks(&world.run([]).requests[0].raw, "quince");
    world.write("~/.claude/settings.json", "{}");
    world.write(".claude/settings.json", r#"{"enabledPlugins": {"tea@shop": true}}"#);
    assert_lacks(&world.run([]).requests[0].raw, "quince");
}
