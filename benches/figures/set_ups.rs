//! What another agent's set-up adds to the start.

use crate::report::*;
use crate::support::*;

const PLUGINS: usize = 20;

pub fn start() {
    let [bare, stocked] = [World::new(), World::new()];
    write_claude_json(&stocked);
    install_plugins(&stocked);
    // The first start reads everything, and the later ones find it in the cache.
    time("the first start after a change", time_to_request(stocked.prompt("Say hi."))).show();
    let [without, with] =
        medians(61, |_| [&bare, &stocked].map(|world| time_to_request(world.prompt("Say hi."))));
    time("start to first request, with no set-up", without).show();
    time(&format!("the same with a 5 MB ~/.claude.json and {PLUGINS} plugins"), with).show();
    ratio("with over without", with, without).at_most(1.2);
}

/// Most of such a file is the history of other projects.
fn write_claude_json(world: &World) {
    let history = vec![
        json!({"display": "Have another look at the failing test. ".repeat(5), "pastedContents": {}});
        100
    ];
    let projects: Value =
        (0..220).map(|number| (format!("/src/project{number}"), json!({"history": history}))).collect();
    let servers = json!({"tracker": {"type": "http", "url": "https://tracker.invalid/mcp"}});
    let file = json!({"projects": projects, "mcpServers": servers}).to_string();
    assert!(file.len() > 5_000_000);
    world.write("~/.claude.json", file);
}

/// Each has two skills and two commands; every second one an agent, and every fourth a server.
fn install_plugins(world: &World) {
    let body = "Do the next step with care.\n".repeat(150);
    let page =
        format!("---\ndescription: Use when the work calls for this one thing and for no other\n---\n{body}");
    let mut installed = json!({"version": 2});
    let mut settings = json!({});
    for number in 0..PLUGINS {
        let root = world.home.join(format!(".claude/plugins/cache/shop/plugin{number}/1.0.0"));
        world.write(
            root.join(".claude-plugin/plugin.json"),
            json!({"name": format!("plugin{number}")}).to_string(),
        );
        for file in ["skills/one/SKILL.md", "skills/two/SKILL.md", "commands/three.md", "commands/four.md"] {
            world.write(root.join(file), &page);
        }
        if number % 2 == 0 {
            world.write(root.join("agents/five.md"), &page);
        }
        if number % 4 == 0 {
            world.write(root.join(".mcp.json"), r#"{"six": {"command": "${CLAUDE_PLUGIN_ROOT}/serve"}}"#);
        }
        let key = format!("plugin{number}@shop");
        installed["plugins"][&key] = json!([{"scope": "user", "installPath": root}]);
        settings["enabledPlugins"][&key] = true.into();
    }
    world.write("~/.claude/plugins/installed_plugins.json", installed.to_string());
    world.write("~/.claude/settings.json", settings.to_string());
}
