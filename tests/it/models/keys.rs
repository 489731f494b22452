//! Which model is used, and how its key is sent.

use super::without_keys;
use crate::support::*;

#[test]
fn with_no_key_the_start_fails_with_the_lines_to_type() {
    let world = without_keys();
    let error = world.myco(["-p", "go"]).exits(1).stderr;
    for line in ["export ANTHROPIC_API_KEY=", "export OPENAI_API_KEY=", "export XAI_API_KEY=", "make demo"] {
        assert_has(&error, line);
    }
    let error = world.prompt("go").env("XAI_API_KEY", XAI_KEY).exits(1).stderr;
    assert_has(&error, "export ANTHROPIC_API_KEY=");
    assert_has(&error, "myco --model grok-4.5-build");
    assert_eq!(world.model.connections(), 0);
}

#[test]
fn the_flag_beats_the_config_which_beats_the_default() {
    let world = World::new();
    let model = |args: &[&str]| world.myco(["-p", "go"]).args(args).run().last_request().model.clone();
    assert_eq!(model(&[]), "grok-4.5-build");
    world.config("model = \"test/org/small:7b\"");
    assert_eq!(model(&[]), "org/small:7b");
    assert_eq!(model(&["-m", "Opus[1m]"]), "claude-opus-5");
    assert_eq!(model(&["-m", "anthropic/claude-haiku-4-5"]), "claude-haiku-4-5");
}

#[test]
fn the_default_gives_way_to_the_vendor_that_has_a_key() {
    let world = World::new();
    ["XAI_API_KEY", "XAI_API_BASE_URL"].into_iter().for_each(|name| world.remove_env(name));
    let run = world.myco(["-p", "go"]).run();
    assert_eq!(run.last_request().model, "claude-sonnet-5");
    assert_has(&run.stderr, "Using claude-sonnet-5");
}

#[test]
fn each_kind_of_key_goes_in_its_header() {
    let world = without_keys();
    world.set_env("XAI_API_BASE_URL", format!("{}/v1", world.model.url));
    world.config(&format!(
        "[providers.work]\nbase_url = \"{}/v1\"\napi_key_env = \"WORK_KEY\"",
        world.model.url
    ));
    let betas = ["fine-grained-tool-streaming-2025-05-14", "oauth-2025-04-20"].join(",");
    for (model, variable, key, header, value) in [
        ("claude-sonnet-5", "ANTHROPIC_API_KEY", " sk-ant-one\r", "x-api-key", "sk-ant-one"),
        ("claude-sonnet-5", "ANTHROPIC_AUTH_TOKEN", "two", "authorization", "Bearer two"),
        ("claude-sonnet-5", "ANTHROPIC_API_KEY", "sk-ant-oat01-three", "anthropic-beta", &betas),
        ("gpt-5.5", "ANTHROPIC_API_KEY", "sk-ant-four", "authorization", "Bearer sk-ant-four"),
        ("work/big", "WORK_KEY", "five", "authorization", "Bearer five"),
    ] {
        let run = world.prompt("go").model(model).env(variable, key).run();
        assert_eq!(run.last_request().headers[header], value);
    }
}

#[test]
fn a_configured_provider_gets_no_vendors_key() {
    assert_eq!(World::new().prompt("go").protocol(Protocol::Chat).run().last_request().key(), None);
}

#[test]
fn a_bad_id_key_or_url_is_named_before_anything_is_sent() {
    let world = World::new();
    for (launch, wanted) in [
        (world.prompt("go").model("llama3"), "ollama/"),
        (world.prompt("go").model("anthropic/"), "cannot tell who serves"),
        (
            world.prompt("go").env("ANTHROPIC_API_KEY", "sk-ant-a\r\nx-other: 1"),
            "ANTHROPIC_API_KEY holds a line break",
        ),
        (world.prompt("go").env("ANTHROPIC_BASE_URL", "127.0.0.1:1"), "cannot use ANTHROPIC_BASE_URL"),
    ] {
        assert_has(&launch.exits(1).stderr, wanted);
    }
    assert_eq!(world.model.connections(), 0);
}

#[test]
fn a_models_entry_that_names_no_provider_is_pointed_out() {
    let world = World::new();
    world.config("[models.small]\ncontext_window = 8000");
    assert_has(&world.run([]).stderr, "[models.\"small\"] is ignored");
}

#[test]
fn code_stays_with_a_configured_provider() {
    let world = World::new();
    let scout = || call("subagent", json!({"agent": "scout", "prompt": "CHILD"}));
    world.model.route("CHILD", [say("found")]);
    world
        .prompt("go")
        .protocol(Protocol::Chat)
        .script([scout(), scout().with("model", "claude-opus-5")])
        .run();
    assert!(world.model.requests().iter().all(|request| request.model == "small"));
    world.run([scout()]);
    assert_eq!(world.model.requests_of("CHILD").last().unwrap().model, "claude-haiku-4-5");
}
