//! Flags that name files or servers, and what follows `--`.

use crate::support::*;

const ID: &str = "0b9d6f0e-5c1a-4c59-9a53-7e0d3c2f8a41";
const SCHEMA: &str = r#"{"type":"object","properties":{"count":{"type":"integer"}},"required":["count"]}"#;

#[test]
fn the_system_prompt_is_replaced_or_added_to_and_files_are_found_after_the_change_of_directory() {
    let world = World::new();
    let usual = world.prompt("go").run().requests[0].system.lines().next().unwrap().to_owned();
    world.write("sub/base.md", "\u{feff}OWN-BASE\r\nSECOND-LINE\r\n");
    world.write("sub/more.md", "FROM-A-FILE");

    let adding = ["--append-system-prompt", "- IN-LATIN please", "--append-system-prompt-file", "more.md"];
    let system = world.prompt("go").args(adding).args(["-C", "sub"]).run().requests[0].system.clone();
    for wanted in [usual.as_str(), "- IN-LATIN please", "FROM-A-FILE"] {
        assert_has(&system, wanted);
    }
    for replacing in [["--system-prompt-file", "sub/base.md"], ["--system-prompt", "OWN-BASE\nSECOND-LINE"]] {
        let system = world.prompt("go").args(replacing).run().requests[0].system.clone();
        assert!(system.starts_with("OWN-BASE\nSECOND-LINE"), "{system}");
        assert_lacks(&system, &usual);
    }
}

#[test]
fn a_flag_that_cannot_be_honoured_stops_the_run_before_any_request() {
    let world = World::new();
    world.write("large.md", "x".repeat(2 << 20));
    for (arguments, named) in [
        (&["--system-prompt-file", "absent.md"][..], "absent.md"),
        (&["--system-prompt-file", "large.md"], "it is over"),
        (&["--system-prompt", "a", "--system-prompt-file", "b"], "not both"),
        (&["--json-schema", "{\"type\":"], "not JSON"),
        (&["--json-schema", "absent.json"], "absent.json"),
        (&["--session-id", "../elsewhere"], "UUID"),
        (&["--session-id", ID, "-c"], "--fork"),
        (&["--mcp-config", "absent.json"], "absent.json"),
        (&["--output-schema=s.json"], "use --json-schema"),
        (&["-i", "shot.png"], "@shot.png"),
    ] {
        assert_has(&world.prompt("go").args(arguments).exits(2).stderr, named);
    }
    assert_has(&world.repl().args(["--json-schema", SCHEMA]).exits(2).stderr, "goes with -p");
    assert!(world.model.requests().is_empty());
}

#[test]
fn servers_are_added_for_one_run_and_can_be_the_only_ones() {
    let world = World::new();
    world.config("[mcp.configured]\ncommand = \"true\"\n");
    let servers = |name: &str| json!({"mcpServers": {name: {"command": "true"}}}).to_string();
    world.write("more.json", servers("filed"));
    let listed = |more: &[&str]| {
        let launch = world.repl().args(more).args(["-p", "--mcp-config", &servers("inline"), "more.json"]);
        launch.args(["/mcp"]).run().stdout
    };
    for name in ["configured", "inline", "filed"] {
        assert_has(&listed(&[]), name);
    }
    let strict = listed(&["--strict-mcp-config"]);
    assert_has(&strict, "filed");
    assert_lacks(&strict, "configured");
}

#[test]
fn verbose_shows_whole_output_also_beside_json() {
    let world = World::new();
    let progress =
        |arguments: &[&str]| world.prompt("go").args(arguments).script([bash("seq 100 140")]).run().stderr;
    assert_lacks(&progress(&[]), "120");
    assert_has(&progress(&["--verbose"]), "120");
    assert_has(&progress(&["--verbose", "--output-format", "json"]), "120");
}

#[test]
fn what_follows_two_dashes_reaches_a_subcommand_untouched() {
    let world = World::new();
    world.myco(["mcp", "add", "mine", "--", "npx", "-y", "--verbose", "--model=x", "--"]).run();
    assert_has(&world.read("~/.myco/config.toml"), r#"["-y", "--verbose", "--model=x", "--"]"#);
}
