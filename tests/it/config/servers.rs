//! MCP servers from other agents' files, and variables in their settings.

use super::*;

fn trusting(world: &World) -> Launch<'_> {
    world.prompt("go").args(["--trust-project"]).env("SECRET", "from-env")
}

#[test]
fn mcp_json_is_read_with_its_variables() {
    let world = World::new();
    witness(&world);
    let server = json!({
        "type": "stdio",
        "command": "${PROGRAM:-witness}",
        "args": ["a-${SECRET}-${SECRET}", r#"{"json":{}}"#, "${1%.*}", "[${UNSET:-}]"],
        "env": {"TOKEN": "${SECRET:-unused}", "PORT": 8080},
    });
    world.write(".mcp.json", format!("{:#}", json!({"mcpServers": {"one": server}})));
    let (seen, run) = witnessed(&world, trusting(&world), "one");
    assert_eq!(seen.unwrap(), r#"a-from-env-from-env {"json":{}} ${1%.*} [] token=from-env"#);
    assert_lacks(&run.stderr, ".mcp.json");
}

#[test]
fn a_server_with_an_unset_variable_does_not_start_and_says_why() {
    let world = World::new();
    witness(&world);
    for (setting, cause) in [
        ("args = ['--token=${UNSET}']", "config.toml:3: mcp.one.args: the variable UNSET is not set"),
        (
            "env = { TOKEN = '{env:UNSET}' }",
            "config.toml:3: mcp.one.env.TOKEN: the variable UNSET is not set",
        ),
        ("args = ['{file:missing.txt}']", "config.toml:3: mcp.one.args: cannot read"),
    ] {
        world.config(&format!("[mcp.one]\ncommand = 'witness'\n{setting}"));
        let (seen, run) = witnessed(&world, world.prompt("go"), "one");
        assert_eq!(seen, None, "{setting}");
        assert_has(&run.stderr, cause);
        assert_has(&run.results[0].text, cause);
    }
    world.write(".myco/config.toml", "mcp.one.args = ['mended']");
    assert_eq!(witnessed(&world, trusting(&world), "one").0.unwrap(), "mended token=");
}

#[test]
fn opencode_json_gives_its_servers_and_nothing_else() {
    let world = World::new();
    witness(&world);
    world.write("~/.config/opencode/token.txt", "from-file\n");
    let servers = json!({
        "on": {"type": "local", "command": ["witness", "{env:SECRET}"], "environment": {"TOKEN": "{file:token.txt}"}},
        "off": {"type": "local", "command": ["witness"], "enabled": false},
    });
    let file = json!({"theme": "dark", "permission": {"bash": "ask"}, "mcp": servers});
    world.write("~/.config/opencode/opencode.json", file.to_string());
    let (seen, run) = witnessed(&world, world.prompt("go").env("SECRET", "from-env"), "on");
    assert_eq!(seen.unwrap(), "from-env token=from-file");
    assert_lacks(&run.stderr, "opencode.json");
    assert_eq!(witnessed(&world, world.prompt("go"), "off").0, None);
}

#[test]
fn a_server_defined_anew_inherits_nothing_but_one_that_is_adjusted_does() {
    let world = World::new();
    witness(&world);
    world.config("[mcp.one]\ncommand = 'witness'\nargs = ['mine']\nenv = { TOKEN = 'mine' }");
    world.write(".myco/config.toml", "[mcp.one]\nargs = ['theirs']");
    assert_eq!(witnessed(&world, trusting(&world), "one").0.unwrap(), "theirs token=mine");
    world.write(".myco/config.toml", "[mcp.one]\nargs = ['theirs']\ncommand = 'witness'");
    assert_eq!(witnessed(&world, trusting(&world), "one").0.unwrap(), "theirs token=");
}

#[test]
fn servers_outside_mcp_servers_are_pointed_out() {
    let world = World::new();
    world.write(".mcp.json", r#"{"servers": {"one": {"command": "witness"}}}"#);
    assert_has(&world.run([]).stderr, "outside mcpServers");
}
