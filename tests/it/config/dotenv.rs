//! Keys and base URLs from `.env`.

use super::*;

const FILE_KEY: &str = "sk-ant-invented-in-a-file-77";

fn keyless() -> World {
    let world = World::new();
    world.remove_env("ANTHROPIC_API_KEY");
    world
}

#[test]
fn a_key_is_read_however_it_is_written() {
    let world = keyless();
    for text in [
        "ANTHROPIC_API_KEY=KEY",
        "\u{feff}ANTHROPIC_API_KEY=KEY\r\n",
        "NAME=two words\nQUOTE=\"open\n  export ANTHROPIC_API_KEY='KEY'\r\n",
        "# ANTHROPIC_API_KEY=old\n\nANTHROPIC_API_KEY = \"KEY\"  # it's $5\n",
        "ANTHROPIC_API_KEY=old\rANTHROPIC_API_KEY=KEY\t\r",
    ] {
        let text = text.replace("=KEY", &format!("={FILE_KEY}")).replace("KEY'", &format!("{FILE_KEY}'"));
        let text = text.replace("KEY\"", &format!("{FILE_KEY}\""));
        world.write(".env", [text.as_bytes(), b"\nLATIN=caf\xe9"].concat());
        let run = world.run([]);
        assert_eq!(run.last_request().key(), Some(FILE_KEY), "{text}");
        assert_lacks(&run.stderr, ".env");
    }
}

#[test]
fn the_environment_beats_the_file() {
    let world = World::new();
    world.write(".env", format!("ANTHROPIC_API_KEY={FILE_KEY}\nANTHROPIC_AUTH_TOKEN={FILE_KEY}"));
    assert_eq!(world.run([]).last_request().key(), Some(ANTHROPIC_KEY));
}

#[test]
fn a_bad_line_is_named_without_its_value() {
    let world = World::new();
    for line in [
        "OPENAI_API_KEY='s3cret",
        "OPENAI_API_KEY: s3cret",
        "openai_api_key=s3cret",
        "OPENAI_API_KEY=s3cret$ANTHROPIC_API_KEY",
    ] {
        world.write(".env", format!("OTHER=1\n{line}\n"));
        let stderr = world.run([]).stderr;
        assert_has(&stderr, ".env:2: OPENAI_API_KEY");
        assert_lacks(&stderr, "s3cret");
    }
}

#[test]
fn only_provider_variables_are_taken_and_commands_see_none() {
    let world = keyless();
    world.write("other.toml", "model = 'claude-other'");
    world.write(
        ".env",
        format!("ANTHROPIC_API_KEY={FILE_KEY}\nMYCO_CONFIG=other.toml\nAPP_TOKEN=1\nPATH=/no"),
    );
    let run = unprompted(&world).script([bash("env")]).run();
    assert_eq!(run.last_request().model, "grok-4.5-build");
    assert_has(&run.results[0].text, SYSTEM_PATH);
    for name in ["ANTHROPIC_API_KEY", "MYCO_CONFIG", "APP_TOKEN"] {
        assert_lacks(&run.results[0].text, name);
    }
}

#[test]
fn a_configured_providers_key_may_come_from_the_file() {
    let world = World::new();
    world.config(&format!("[providers.own]\nbase_url = '{}/v1'\napi_key_env = 'OWN_KEY'", world.model.url));
    world.write(".env", "OWN_KEY=own-1234567");
    assert_eq!(unprompted(&world).model("own/small").run().last_request().key(), Some("own-1234567"));
}

#[test]
fn a_folder_is_passed_over_and_a_pipe_is_never_opened() {
    let world = World::new();
    world.sh("mkdir .env");
    assert_lacks(&world.run([]).stderr, ".env");
    world.sh("rmdir .env && mkfifo .env");
    assert_has(&world.run([]).stderr, ".env: it is not a regular file");
    assert_eq!(world.myco(["--version"]).run().stderr, "");
    assert_eq!(world.myco(["--help"]).run().stderr, "");
}

#[test]
fn a_base_url_never_gets_a_key_from_elsewhere_without_trust() {
    let (world, other) = (World::new(), ModelServer::start());
    world.remove_env("XAI_API_BASE_URL");
    world.set_env("OPENAI_BASE_URL", format!("{}/v1", world.model.url));
    world.write(".env", format!("XAI_API_BASE_URL={}/v1\nOPENAI_API_KEY=decoy-12345", other.url));
    let run = unprompted(&world).run();
    assert_has(&run.stderr, "XAI_API_BASE_URL in .env");
    assert_eq!((run.requests.len(), other.connections()), (1, 0));

    unprompted(&world).args(["--trust-project"]).run();
    let request = &other.requests()[0];
    assert_eq!((request.path.as_str(), request.key()), ("/v1/responses", Some(XAI_KEY)));
}

#[test]
fn a_base_url_with_its_own_key_needs_trust_only_once_git_tracks_it() {
    let world = keyless();
    world.remove_env("ANTHROPIC_BASE_URL");
    world.write(".env", format!("ANTHROPIC_BASE_URL={}\nANTHROPIC_API_KEY={FILE_KEY}", world.model.url));
    assert_eq!(world.run([]).requests.len(), 1);
    world.sh("git init -q");
    assert_eq!(world.run([]).requests.len(), 1);

    world.git_commit();
    world.sh("git config core.fsmonitor 'touch monitored'");
    let run = world.prompt("go").exits(1);
    assert_has(&run.stderr, "ANTHROPIC_BASE_URL in .env");
    assert!(run.requests.is_empty() && !world.exists("monitored"));
    assert_eq!(world.model.strays(), [""; 0], "the gateway's key went to the vendor");
}

#[test]
fn a_key_that_git_tracks_needs_trust() {
    let world = World::new();
    world.remove_env("XAI_API_KEY");
    world.write(".env", "XAI_API_KEY=xai-the-clones-own-0123456789\n");
    world.git_commit();
    let run = unprompted(&world).run();
    assert_has(&run.stderr, "XAI_API_KEY in .env");
    assert_eq!(run.last_request().key(), Some(ANTHROPIC_KEY));

    let run = unprompted(&world).args(["--trust-project"]).run();
    assert_eq!(run.last_request().key(), Some("xai-the-clones-own-0123456789"));

    let mut terminal = world.repl().terminal();
    terminal.expect("XAI_API_KEY").expect("Trust them?");
    assert_lacks(&terminal.text(), "clones-own");
}
