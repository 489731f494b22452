//! Which file wins, and what a bad file or key costs.

use super::*;

#[test]
fn each_layer_beats_the_one_below() {
    let world = World::new();
    world.sh("git init -q && mkdir inner");
    let layers = [
        ("~/.config/opencode/myrios.json", r#"{"model": "claude-a"}"#, "claude-a"),
        (USER_FILE, "model = 'claude-b'", "claude-b"),
        (".opencode/myrios.json", r#"{"model": "claude-c"}"#, "claude-c"),
        (".myco/config.toml", "model = 'claude-d'", "claude-d"),
        ("inner/.myco/config.toml", "model = 'claude-e'", "claude-e"),
    ];
    for (file, text, model) in layers {
        world.write(file, text);
        assert_eq!(chosen_model(unprompted(&world).dir("inner")), model);
    }
    assert_eq!(chosen_model(unprompted(&world).model("claude-flag")), "claude-flag");
    assert_has(&world.myco(["doctor"]).spawn().wait().stdout, ".opencode/myrios.json` was read too");
}

#[test]
fn the_flag_beats_the_variable_which_beats_the_usual_file() {
    let world = World::new();
    for (file, model) in [(USER_FILE, "usual"), ("variable.toml", "variable"), ("flag.toml", "flag")] {
        world.write(file, format!("model = 'claude-{model}'"));
    }
    world.set_env("MYCO_CONFIG", "variable.toml");
    assert_eq!(chosen_model(unprompted(&world)), "claude-variable");
    assert_eq!(chosen_model(unprompted(&world).args(["--config", "flag.toml"])), "claude-flag");
    assert_eq!(chosen_model(unprompted(&world).args(["--config", "/dev/null"])), "grok-4.5-build");
}

#[test]
fn disabled_lists_merge_and_tables_merge_key_by_key() {
    let world = World::new();
    let myrios = r#"{
        "$schema": "https://example.invalid/schema.json", // ignored
        "disabled_agents": ["canvas",],
        /* a block comment */ "agents": {"scout": {"model": "claude-small", "variant": null}},
    }"#;
    world.write("~/.config/opencode/myrios.json", myrios);
    world.write(".myco/config.toml", "disabled_agents = ['sage']\n[agents.scout]\nvariant = 'low'");
    world.model.route("CHILD", [say("ok")]);
    let launch = |agent| call("subagent", json!({"agent": agent, "prompt": "CHILD"}));
    let run = world.run(["canvas", "sage", "scout"].map(launch));
    assert_eq!(Vec::from_iter(run.results.iter().map(|result| result.is_error)), [true, true, false]);
    assert_eq!(world.model.requests_of("CHILD")[0].model, "claude-small");
    assert_lacks(&run.stderr, "myrios.json");
}

#[test]
fn a_bad_key_is_named_with_its_line_and_costs_only_itself() {
    let world = World::new();
    for (bad, warning) in [
        ("modle = 'x'", "2: modle: unknown key"),
        ("enable_subagent = 'no'", "2: enable_subagent: expected true or false"),
        ("enable_subagent = = true", "2: enable_subagent: "),
        ("effort = 'hard'", "2: effort: expected one of `none`"),
        ("disabled_mcps = 'exa'", "2: disabled_mcps: expected a list"),
        ("attach_timeout_secs = -1", "2: attach_timeout_secs: expected a number from 0"),
        ("attach_timeout_secs = 1e300", "2: attach_timeout_secs: expected a number from 0"),
        ("attach_timeout_secs = inf", "2: attach_timeout_secs: expected a number"),
        ("limits = [1, 2]", "2: limits: expected a table"),
        ("[limits]\nheartbeat_secs = 0", "3: limits.heartbeat_secs: expected a number above 0"),
        ("[background]\n\nmax_concurrent = 1.5", "4: background.max_concurrent: expected a whole number"),
        ("[nonsense]\na = 1\nb = 2", "3: nonsense: unknown key"),
        (
            "[providers.p]\napi_key_env = 'sk-1'",
            "3: providers.p.api_key_env: expected the name of a variable",
        ),
    ] {
        world.write(USER_FILE, format!("model = 'claude-kept'\n{bad}\n[wave]\nenabled = true\n"));
        let run = unprompted(&world).run();
        assert_has(&run.stderr, &format!("~/.myco/config.toml:{warning}"));
        assert_eq!(run.stderr.matches("config.toml").count(), 1, "{}", run.stderr);
        assert_eq!(run.last_request().model, "claude-kept");
    }
}

#[test]
fn json_problems_name_their_line_too() {
    let world = World::new();
    world.write(".opencode/myrios.json", "{\n\"model\": \"claude-kept\",\n\"memory\": {\"enabled\": 1}\n}");
    world.write("~/.config/opencode/myrios.json", "{\n\n\"wave\": {]");
    let run = unprompted(&world).run();
    assert_has(&run.stderr, ".opencode/myrios.json:3: memory.enabled: expected true or false");
    assert_has(&run.stderr, "~/.config/opencode/myrios.json:3: ");
    assert_eq!(run.last_request().model, "claude-kept");
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    for (file, text) in [
        (USER_FILE, "\u{feff}# caf\u{e9}\r\n\r\n  model = \"claude-saved\"  \r\n"),
        (USER_FILE, "# old line endings\rmodel = 'claude-saved'\rbackground.max_concurrent = 4.0\r"),
        (".opencode/myrios.json", "\u{feff}{ // caf\u{e9}\r\n\r\n\t\"model\" : \"claude-saved\"\r\n}\r\n"),
    ] {
        let world = World::new();
        world.write(file, text);
        let run = unprompted(&world).run();
        assert_eq!(run.last_request().model, "claude-saved");
        assert_lacks(&run.stderr, file);
    }
}

#[test]
fn no_project_file_can_stop_the_start_or_flood_the_screen() {
    let world = World::new();
    let many: String = (0..20_000).map(|number| format!("key{number} = 1\n")).collect();
    for (file, bytes, cause) in [
        (".myco/config.toml", many.into_bytes(), "more problems"),
        (".myco/config.toml", format!("a = {}", "[".repeat(100_000)).into(), "config.toml:1: "),
        (".myco/config.toml", format!("{} = 1", "k".repeat(500_000)).into(), "over 200 bytes"),
        (".myco/config.toml", vec![b'#'; 2 << 20], "over 1 MiB"),
        (".myco/config.toml", b"# caf\xe9".into(), "not UTF-8"),
        (".myco/config.toml", br#""\u001b[2J" = 1"#.into(), "unknown key"),
        (".mcp.json", "[".repeat(100_000).into(), ".mcp.json:1: "),
        (".mcp.json", "[]".into(), "expected an object"),
    ] {
        let file = world.write(file, bytes);
        let stderr = world.run([]).stderr;
        assert_has(&stderr, cause);
        assert!(stderr.len() < 2_000 && !stderr.contains('\x1b'), "{stderr}");
        std::fs::remove_file(file).unwrap();
    }
}

#[test]
fn every_key_in_the_manuals_example_is_accepted() {
    let manual = std::fs::read_to_string(repository().join("docs/config.md")).unwrap();
    let example = manual.split("```toml\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let world = World::new();
    world.set_env("GITHUB_TOKEN", "invented");
    world.write(USER_FILE, example);
    assert_lacks(&world.run([]).stderr, "config.toml");
}

#[test]
fn colour_follows_the_flag_then_the_environment_then_the_terminal() {
    let world = World::new();
    let is_coloured = |text: &str| {
        let mut codes = text.split("\x1b[").skip(1);
        codes.any(|code| code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('m'))
    };
    for (choice, variables, on_terminal, expected) in [
        ("auto", "", false, false),
        ("auto", "", true, true),
        ("auto", "NO_COLOR=1", true, false),
        ("auto", "NO_COLOR=", true, true),
        ("auto", "TERM=dumb", true, false),
        ("auto", "CLICOLOR_FORCE=1", false, true),
        ("auto", "CLICOLOR_FORCE=0", false, false),
        ("auto", "CLICOLOR_FORCE=1 NO_COLOR=1", false, false),
        ("always", "NO_COLOR=1", false, true),
        ("never", "CLICOLOR_FORCE=1", true, false),
    ] {
        let pairs = variables.split_whitespace().filter_map(|pair| pair.split_once('='));
        let launch = pairs.fold(world.repl(), |launch, (name, value)| launch.env(name, value));
        let launch = launch.args(["--color", choice]).script([say("Some **bold** words")]);
        let output = if on_terminal {
            let mut terminal = launch.args(["hello"]).terminal();
            terminal.expect("words").leave();
            terminal.raw()
        } else {
            launch.stdin("hello\n").run().stdout
        };
        assert_eq!(is_coloured(&output), expected, "--color {choice} {variables}: {output:?}");
    }
}

#[test]
fn a_stray_line_costs_only_itself() {
    let world = World::new();
    for stray in [
        "// my access settings",
        "my settings",
        "; old",
        "effort: high",
        "effort = 'high",
        "disabled_skills = ['a',",
        "disabled_skills = [\n  'a'\n  'b'\n]",
        "limits = {\n  effort = 'hard'\n  ,,\n}",
        "<<<<<<< HEAD",
    ] {
        world.config(&format!(
            "{stray}\nmodel = 'test/small'\npass_env = [\n  'A',\n]\nhosts.local.cwd = '.'"
        ));
        let run = unprompted(&world).script([create("made", "x")]).run();
        assert_eq!(run.last_request().model, "small", "{stray}");
        assert_has(&run.stderr, "config.toml:1: ");
        assert_eq!(run.stderr.matches("config.toml").count(), 1, "{}", run.stderr);
        std::fs::remove_file(world.path("made")).expect(stray);
    }
}

#[test]
fn the_keys_below_a_broken_header_join_no_other_table() {
    let world = World::new();
    for header in ["[agents.scout", "agents.scout]"] {
        world.config(&format!("{header}\nmodel = 'claude-for-scouts'"));
        let run = unprompted(&world).run();
        assert_has(&run.stderr, "with the keys below it");
        assert_eq!(run.last_request().model, "grok-4.5-build");
    }
}

#[test]
fn no_model_is_guessed_where_the_users_choice_may_be_lost() {
    let world = World::new();
    for toml in [
        &b"model = ollama/qwen3"[..],
        b"model: 'ollama/qwen3'",
        b"modle = 'ollama/qwen3'",
        b"model = ['ollama/qwen3']",
        b"model = 'claude-opus-5'\nmodel = 'ollama/qwen3'",
        b"[limits]\nmodel = 'ollama/qwen3'",
        b"effort = \"\"\"high\nmodel = 'ollama/qwen3'",
        b"model = 'ollama/qwen3' # caf\xe9",
    ] {
        world.write(USER_FILE, toml);
        let run = unprompted(&world).exits(1);
        assert_has(&run.stderr, "will not guess");
        assert!(run.requests.is_empty());
        assert_eq!(chosen_model(unprompted(&world).model("claude-flag")), "claude-flag");
    }
    world.write(USER_FILE, "[providers.anthropic]\nbase_url = http://localhost:8080");
    assert_has(&world.prompt("go").exits(1).stderr, "config.toml:2 could not be read");
}

#[test]
fn a_misspelt_name_in_a_disabled_list_is_named() {
    let world = World::new();
    world.config("disabled_agents = ['scuot', 'Sage']\ndisabled_mcps = ['exa', 'grep-app']\ndisabled_skills = ['gril-me']");
    let stderr = world.run([]).stderr;
    assert_has(
        &stderr,
        "config.toml:1: disabled_agents: nothing here is called `scuot`; did you mean `scout`?",
    );
    assert_has(
        &stderr,
        "config.toml:2: disabled_mcps: nothing here is called `grep-app`; did you mean `grep_app`?",
    );
    assert_has(&stderr, "`gril-me`; did you mean `grill-me`?");
    assert_eq!(stderr.matches("config.toml").count(), 3, "{stderr}");
}
