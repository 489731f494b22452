//! The built-in providers, headers, key commands and proxies.

use super::without_keys;
use crate::support::*;

const KEY: &str = "invented-for-tests-71c0ffee";

fn point(world: &World, provider: &str, more: &str) {
    world.config(&format!("[providers.{provider}]\nbase_url = \"{}/v1\"\n{more}", world.model.url));
}

#[test]
fn any_one_vendors_key_is_enough_and_is_kept_from_commands() {
    for (provider, variable, model, protocol) in [
        ("openrouter", "OPENROUTER_API_KEY", "anthropic/claude-sonnet-5", Protocol::Chat),
        ("gemini", "GEMINI_API_KEY", "gemini-3.8-flash", Protocol::Chat),
        ("deepseek", "DEEPSEEK_API_KEY", "deepseek-v4-pro", Protocol::Chat),
        ("moonshot", "MOONSHOT_API_KEY", "kimi-k3", Protocol::Chat),
        ("zai", "ZAI_API_KEY", "glm-5.3", Protocol::Chat),
        ("minimax", "MINIMAX_API_KEY", "MiniMax-M3", Protocol::Anthropic),
        ("groq", "GROQ_API_KEY", "openai/gpt-oss-120b", Protocol::Chat),
        ("mistral", "MISTRAL_API_KEY", "mistral-medium-latest", Protocol::Chat),
        ("bedrock", "AWS_BEARER_TOKEN_BEDROCK", "anthropic.claude-sonnet-5", Protocol::Anthropic),
        ("azure", "AZURE_OPENAI_API_KEY", "gpt-5.5", Protocol::Responses),
    ] {
        let world = without_keys();
        point(&world, provider, "");
        let script = [bash(&format!("echo length=${{#{variable}}}"))];
        let run = world.myco(["-p", "go", "--output-format", "json"]).env(variable, KEY).script(script).run();
        let request = run.last_request();
        assert_eq!((request.model.as_str(), request.protocol, request.key()), (model, protocol, Some(KEY)));
        assert_has(&run.results[0].text, "length=0");
        assert!(run.json()["total_cost_usd"].is_number(), "{provider} has no price");
    }
}

#[test]
fn an_openai_key_with_a_base_url_asks_that_server_for_gpt() {
    let world = World::new();
    for name in ["XAI_API_KEY", "XAI_API_BASE_URL", "ANTHROPIC_BASE_URL"] {
        world.remove_env(name);
    }
    let base_url = format!("{}/v1", world.model.url);
    let run = world.myco(["-p", "go"]).env("OPENAI_API_KEY", KEY).env("OPENAI_BASE_URL", base_url).run();
    assert_eq!((run.last_request().model.as_str(), run.last_request().key()), ("gpt-5.5", Some(KEY)));
}

#[test]
fn vertex_names_the_model_in_the_url_and_gets_its_token_from_gcloud() {
    let world = without_keys();
    world.executable("gcloud", &format!("[ \"$*\" = 'auth print-access-token' ] && echo {KEY}"));
    world.set_env("ANTHROPIC_VERTEX_BASE_URL", format!("{}/v1", world.model.url));
    let run = world.myco(["-p", "go"]).env("ANTHROPIC_VERTEX_PROJECT_ID", "mine").run();
    let request = run.last_request();
    assert_has(
        &request.path,
        "/v1/projects/mine/locations/global/publishers/anthropic/models/claude-sonnet-5:",
    );
    assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
}

#[test]
fn claude_on_azure_gets_its_key_in_both_headers() {
    let world = without_keys();
    world.set_env("ANTHROPIC_FOUNDRY_BASE_URL", format!("{}/anthropic", world.model.url));
    let run = world.myco(["-p", "go"]).env("ANTHROPIC_FOUNDRY_API_KEY", KEY).run();
    let headers = &run.last_request().headers;
    assert_eq!([&headers["x-api-key"], &headers["api-key"]], [KEY, KEY]);
}

#[test]
fn headers_come_from_the_vendors_variables_and_the_config_and_go_to_that_provider_alone() {
    let world = World::new();
    world.config("[providers.anthropic]\nheaders = { X-Team = \"${TEAM}\", anthropic-beta = \"mine\" }");
    world.set_env(
        "ANTHROPIC_CUSTOM_HEADERS",
        "anthropic-workspace-id: wrkspc_x\r\n\r\nX-Team: old\nX-Time: 1:30",
    );
    world.set_env("OPENAI_ORG_ID", "org-x");
    assert_has(&world.prompt("go").exits(1).stderr, "TEAM is not set");

    let run = world.prompt("go").env("TEAM", "tools").run();
    let headers = &run.last_request().headers;
    assert_eq!(
        [&headers["anthropic-workspace-id"], &headers["x-team"], &headers["x-time"]],
        ["wrkspc_x", "tools", "1:30"]
    );
    assert!(headers["anthropic-beta"].ends_with(",mine") && !headers.contains_key("openai-organization"));

    let run = world.prompt("go").model("gpt-5.5").run();
    let headers = &run.last_request().headers;
    assert!(headers["openai-organization"] == "org-x" && !headers.contains_key("x-team"));
    let run = world.prompt("go").model("gpt-5.5").env("OPENAI_CUSTOM_HEADERS", "no colon").exits(1);
    assert_has(&run.stderr, "OPENAI_CUSTOM_HEADERS must hold");
}

#[test]
fn a_key_command_runs_once_and_again_after_a_401_and_its_key_is_masked() {
    let world = World::new();
    world.executable("mint", &format!("echo x >> minted; echo {KEY}-$(wc -l < minted); echo 'user: me'"));
    point(&world, "lab", "api_key_command = \"mint\"");
    let expired = || http_error(401, "authentication_error", "expired");
    let script = [bash(&format!("echo {KEY}-$((0+1))")), expired()];
    let run = world.prompt("go").model("lab/big").script(script).run();
    let keys: Vec<_> = run.requests.iter().map(|request| request.key().unwrap().replace(KEY, "")).collect();
    assert_eq!(keys, ["-1", "-1", "-2"]);
    assert_lacks(&run.results[0].text, KEY);

    let run = world.prompt("go").model("lab/big").script([expired(), expired()]).exits(1);
    assert_has(&run.stderr, "A fresh key from `mint` was refused too");
    world.run([]);
    assert_eq!(world.read("~/minted").lines().count(), 4);
}

#[test]
fn a_key_command_that_fails_says_why_and_one_that_hangs_can_be_interrupted() {
    let world = World::new();
    for (command, wanted) in [("echo locked >&2; exit 3", "locked"), ("true", "printed nothing")] {
        point(&world, "lab", &format!("api_key_command = \"{command}\""));
        assert_has(&world.prompt("go").model("lab/big").exits(1).stderr, wanted);
    }
    point(&world, "lab", "api_key_command = \"echo $$ > pid; sleep 600\"");
    let running = world.prompt("go").model("lab/big").spawn();
    wait_for_pid(world.path("~/pid"));
    running.interrupt();
    assert!(running.exits(130).requests.is_empty());
}

#[test]
fn roles_stay_on_a_server_that_a_base_url_variable_names() {
    let vendor = ModelServer::start();
    let world = World::new();
    world.set_env("OPENAI_BASE_URL", format!("{}/v1", world.model.url));
    world.set_env("ANTHROPIC_BASE_URL", &vendor.url);
    let scout = || call("subagent", json!({"agent": "scout", "prompt": "CHILD"}));
    world.model.route("CHILD", [say("found")]);
    for model in ["openai/qwen3", "gpt-oss-20b", "gpt-5.5"] {
        let run =
            world.prompt("go").model(model).script([scout(), scout().with("model", "claude-opus-5")]).run();
        assert_has(&run.results[0].text, "found");
        assert_has(&run.results[1].text, "has not chosen");
    }
    assert_eq!(vendor.connections(), 0);

    world.config("[agents.scout]\nmodel = \"claude-haiku-4-5\"");
    world.prompt("go").model("openai/qwen3").script([scout()]).run();
    assert_eq!(vendor.requests().len(), 1);
}

#[test]
fn a_plain_http_request_is_handed_to_the_proxy_whole_not_tunnelled() {
    let world = World::new();
    world.config("[providers.lab]\nbase_url = \"http://gpu.test:8000/v1\"");
    world.set_env("HTTP_PROXY", world.model.url.replace("//", "//me:secret@"));
    let run = world.prompt("go").model("lab/big").script([bash("seq 40000"), bash("seq 40000")]).run();
    for request in &run.requests {
        assert_eq!(request.path, "http://gpu.test:8000/v1/chat/completions");
        assert_eq!(
            [&request.headers["host"], &request.headers["proxy-authorization"]],
            ["gpu.test:8000", "Basic bWU6c2VjcmV0"]
        );
    }
    assert_eq!((run.requests.len(), world.model.connections()), (3, 1));

    for (status, remedy) in [(407, "HTTP_PROXY to http://USER:PASSWORD@"), (403, "list gpu.test in NO_PROXY")]
    {
        let run = world.prompt("go").model("lab/big").script([raw(status, "Denied")]).exits(1);
        assert_has(&run.stderr, remedy);
        assert_lacks(&run.stderr, "secret");
    }
}

#[test]
fn a_proxy_that_refuses_a_tunnel_is_named_with_the_remedy() {
    use std::io::{BufRead, BufReader, Write};

    for (status, remedy) in
        [(407, "HTTPS_PROXY to http://USER:PASSWORD@"), (403, "list gpu.test in NO_PROXY")]
    {
        let world = World::new();
        world.config("[providers.lab]\nbase_url = \"https://gpu.test/v1\"");
        let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let running = world
            .prompt("go")
            .model("lab/big")
            .env("HTTPS_PROXY", proxy.local_addr().unwrap().to_string())
            .spawn();
        let mut socket = proxy.accept().unwrap().0;
        let head: Vec<_> =
            BufReader::new(&socket).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        assert_eq!(head[0], "CONNECT gpu.test:443 HTTP/1.1");
        write!(socket, "HTTP/1.1 {status} No\r\ncontent-length: 0\r\n\r\n").unwrap();
        assert_has(&running.exits(1).stderr, remedy);
    }
}
