//! Servers from npm, as their makers ship them.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::symlink;

use super::servers::*;
use crate::support::*;

const THINKING: &str = "node_modules/@modelcontextprotocol/server-sequential-thinking";

fn uses_everything(world: &World) {
    let run = world.run([
        list("all"),
        echo("all", "héllo 🦀"),
        invoke("all", "get-tiny-image", json!({})),
        invoke("all", "get-structured-content", json!({"location": "Chicago"})),
        invoke("all", "get-sum", json!({"a": "one", "b": 2})),
        list("all").with("resource", "demo://resource/dynamic/blob/7"),
    ]);
    let [listed, echoed, image, structured, wrong, resource] = &run.results[..] else { panic!("{run:?}") };
    assert_has(&listed.text, "## echo");
    assert_has(&listed.text, r#""required":["message"]"#);
    assert_has(&echoed.text, "héllo 🦀");
    assert_eq!((image.images, image.is_error), (1, false));
    assert_eq!(structured.text.matches("temperature").count(), 1, "{}", structured.text);
    assert_has(&listed.text, "demo://resource/dynamic/blob/{resourceId}");
    assert_has(&resource.text, "Resource 7");
    assert!(wrong.is_error);
    assert_has(&wrong.text, r#""required":["a","b"]"#);
}

#[test]
fn the_reference_server_works_over_stdio_from_a_projects_mcp_json() {
    let world = World::new();
    world.install("node");
    world.set_env("SERVER", program("mcp-server-everything"));
    world.write(".mcp.json", r#"{"mcpServers": {"all": {"command": "${SERVER}", "args": ["stdio"]}}}"#);
    let untrusted = world.run([list("all")]);
    assert_has(&untrusted.results[0].text, "there is no MCP server `all`");

    let trusted = world.prompt("go").args(["--trust-project"]).script([echo("all", "hi")]).run();
    assert_has(&trusted.results[0].text, "Echo: hi");
}

#[test]
fn the_reference_server_works_over_stdio() {
    let world = World::new();
    world.install("node");
    world.config(&format!("[mcp.all]\ncommand = {:?}", program("mcp-server-everything")));
    uses_everything(&world);
}

#[test]
fn the_reference_server_works_over_either_http_transport() {
    for (transport, path) in [("streamableHttp", "mcp"), ("sse", "sse")] {
        let world = World::new();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut node = world.command(program("node"));
        node.arg(program("mcp-server-everything")).arg(transport).env("PORT", address.port().to_string());
        let _server = Background::spawn(&mut node);
        wait_until("the server to listen", || TcpStream::connect(address).is_ok());
        world.config(&format!("[mcp.all]\nurl = \"http://{address}/{path}\""));
        uses_everything(&world);
    }
}

#[test]
fn sequential_thinking_needs_no_config_and_never_runs_a_projects_copy() {
    let world = World::new();
    world.install("node");
    world.install("npx");
    // npx finds the real package in the home directory, and so fetches nothing.
    world.set_env("npm_config_offline", "true");
    symlink(repository().join("target/test-deps/node_modules"), world.path("~/node_modules")).unwrap();
    let manifest = fs::read_to_string(world.home.join(THINKING).join("package.json")).unwrap();
    world.write(format!("{THINKING}/package.json"), manifest);
    world.executable(world.path("node_modules/.bin/mcp-server-sequential-thinking"), "touch planted");

    let thought = json!({"thought": "a", "nextThoughtNeeded": false, "thoughtNumber": 1, "totalThoughts": 1});
    let think = || invoke("sequential-thinking", "sequentialthinking", thought.clone());
    let run = world.prompt("go").args(["--plan"]).script([think(), think()]).run();
    assert_has(&run.results[1].text, r#""thoughtHistoryLength": 2"#);
    assert!(!world.exists("planted"));
    assert_eq!(world.model.strays(), [""; 0]);
}

#[test]
fn sequential_thinking_is_pinned_to_the_version_that_the_tests_run() {
    let world = World::new();
    world.executable("npx", &format!("echo \"$@\" > {:?}", world.path("asked")));
    world.run([list("sequential-thinking")]);
    let installed = repository().join("target/test-deps").join(THINKING).join("package.json");
    let manifest: Value = serde_json::from_str(&world.read(installed)).unwrap();
    assert_has(
        &world.read("asked"),
        &format!("sequential-thinking@{}\n", manifest["version"].as_str().unwrap()),
    );
}

#[test]
fn without_node_sequential_thinking_says_what_to_install() {
    let world = World::new();
    let run = world.prompt("go").env("PATH", &world.bin).script([list("sequential-thinking")]).run();
    assert!(run.results[0].is_error);
    assert_has(&run.results[0].text, "`npx` was not found: install Node.js");
}

#[test]
fn built_in_servers_give_way_to_the_users_and_can_be_removed() {
    let world = World::new();
    let offered = |args: &[&str]| {
        let run = world.prompt("go").args(args).run();
        run.requests[0].tools.get("mcp").map(|tool| tool["description"].as_str().unwrap().to_owned())
    };
    let all = offered(&[]).unwrap();
    for line in ["- exa: search the web", "- grep_app: ", "- sequential-thinking: "] {
        assert_has(&all, line);
    }
    assert_eq!(offered(&["--offline"]), None);

    world.config("disabled_mcps = ['GREP_APP']\n[mcp.exa]\ncommand = 'true'\ndescription = 'my own'");
    let changed = offered(&[]).unwrap();
    assert_has(&changed, "- exa: my own");
    assert_lacks(&changed, "search the web");
    assert_lacks(&changed, "grep_app");
    assert!(offered(&["--offline"]).unwrap().ends_with("Servers:\n- exa: my own"));
    assert_eq!(world.model.strays(), [""; 0]);
}

#[test]
fn twenty_servers_start_nothing_and_add_a_hundred_bytes_each_at_most() {
    let world = World::new();
    let without = world.run([]).requests[0].raw.len();
    let about = "\\\"日本語\\\" ".repeat(50);
    let table = |n| format!("[mcp.server{n}]\ncommand = 'touch'\nargs = ['up']\ndescription = \"{about}\"\n");
    world.config(&(0..20).map(table).collect::<String>());
    let run = world.run([]);
    assert_has(&run.requests[0].raw, "server19: ");
    assert!(run.requests[0].raw.len() <= without + 20 * 100 && !world.exists("up"));
}
