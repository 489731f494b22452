//! `myco login` and `myco logout`.

use std::os::unix::fs::PermissionsExt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::without_keys;
use crate::support::*;

const KEY: &str = "sk-ant-stored-for-tests-9b3e51aa";
const FILE: &str = "~/.myco/auth/keys/anthropic.json";
const ROUTER_KEY: &str = "sk-or-issued-for-tests-6e20d4";
const ROUTER_FILE: &str = "~/.myco/auth/keys/openrouter.json";

fn key_used(world: &World) -> String {
    world.myco(["-p", "go"]).run().last_request().key().unwrap().into()
}

#[test]
fn a_stored_key_is_private_masked_and_used_until_logout() {
    let world = without_keys();
    let login = world.myco(["login", "Anthropic"]).stdin(format!("\u{feff}{KEY}\r\n\r\n")).run();
    assert_lacks(&(login.stdout + &login.stderr), KEY);
    assert_eq!(world.path(FILE).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(key_used(&world), KEY);

    world.config("mask_secrets = false");
    world.myco(["login", "groq"]).stdin("unused-in-this-run-5521f0").run();
    let run = world.run([bash("cat ~/.myco/auth/keys/*")]);
    assert_has(&run.results[0].text, "version");
    assert!(!run.results[0].text.contains(KEY) && !run.results[0].text.contains("5521f0"));

    assert_has(&world.myco(["logout"]).exits(2).stderr, "anthropic, groq");
    world.myco(["logout", "groq"]).run();
    world.myco(["logout"]).run();
    assert_has(&world.myco(["-p", "go"]).exits(1).stderr, "myco login");
    assert_has(&world.myco(["logout", "anthropic"]).exits(1).stderr, "no key is stored");
}

#[test]
fn the_environment_beats_a_stored_key_and_login_says_so() {
    let world = World::new();
    assert_has(&world.myco(["login"]).stdin(KEY).run().stderr, "ANTHROPIC_API_KEY is set");
    assert_eq!(world.run([]).last_request().key(), Some(ANTHROPIC_KEY));
}

#[test]
fn what_is_no_key_for_that_provider_is_not_stored() {
    let world = without_keys();
    for (provider, input, status, wanted) in [
        ("anthropic", "\n", 1, "no key was given"),
        ("anthropic", "one\ntwo", 1, "not a key"),
        ("anthropic", "ANTHROPIC_API_KEY=sk-ant-1", 1, "not a key"),
        ("anthropic", &"x".repeat(20_000), 1, "which no key is"),
        ("groq", KEY, 1, "myco login anthropic"),
        ("antropic", KEY, 2, "no such provider"),
    ] {
        assert_has(&world.myco(["login", provider]).stdin(input).exits(status).stderr, wanted);
    }
    assert_has(&world.myco(["login"]).stdin("no-known-prefix").exits(2).stderr, "whose key");
    assert!(!world.exists("~/.myco/auth"));
}

#[test]
fn the_stored_format_loads_and_a_damaged_file_is_named() {
    let world = without_keys();
    world.write(FILE, world.read(fixture("v2/auth/keys/anthropic.json")));
    assert_eq!(key_used(&world), "sk-ant-invented-for-a-fixture-5d1e");
    world.write(FILE, KEY);
    let error = world.myco(["-p", "go"]).exits(1).stderr;
    assert_has(&error, "anthropic.json is damaged; run: myco login anthropic");
    assert_lacks(&error, KEY);
}

#[test]
fn an_address_in_dotenv_never_gets_a_stored_key() {
    let world = without_keys();
    world.myco(["login", "xai"]).stdin("xai-stored-for-tests-77aa01").run();
    world.write(
        ".env",
        format!("OPENAI_BASE_URL={}/v1\nOPENAI_API_KEY=the-files-own-4d4d\n", world.model.url),
    );
    let run = world.prompt("go").model("grok-4.5").run();
    assert_eq!(run.last_request().key(), Some("the-files-own-4d4d"));
}

#[test]
fn a_sentence_that_begins_with_login_is_a_prompt() {
    let world = World::new();
    let run = world.myco(["login", "is", "broken"]).run();
    assert_has(&run.last_request().opening, "login is broken");
}

#[test]
fn a_first_repl_offers_to_sign_in_hides_the_key_and_goes_on() {
    let world = without_keys();
    let mut terminal = world.myco([""; 0]).script([say("Welcome")]).terminal();
    terminal.expect("Which provider?").press("anthropic\r");
    terminal.expect("it stays hidden").press(&format!("{KEY}x\x7f\r"));
    terminal.expect("Stored the key").expect("claude-sonnet-5");
    terminal.enter("hello").expect("Welcome");
    assert_lacks(&terminal.raw(), KEY);
    assert_eq!(world.model.requests()[0].key(), Some(KEY));
}

#[test]
fn ctrl_c_at_the_hidden_prompt_stores_nothing_and_restores_the_terminal() {
    let world = without_keys();
    let mut terminal = world.myco(["login", "anthropic"]).terminal();
    terminal.expect("it stays hidden").press("half\x03");
    terminal.exits(1);
    assert!(terminal.is_cooked() && !world.exists(FILE));
}

/// An OpenRouter that gives out `ROUTER_KEY` once. The thread gives the body of the request for it.
fn with_openrouter(world: &World) -> std::thread::JoinHandle<Value> {
    use std::io::{BufRead, BufReader, Read, Write};

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    world.config(&format!(
        "[providers.openrouter]\nbase_url = \"http://{}/api/v1\"",
        listener.local_addr().unwrap()
    ));
    std::thread::spawn(move || {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        let head: Vec<_> =
            stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        assert_eq!(head[0], "POST /api/v1/auth/keys HTTP/1.1");
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut body = vec![0; length.parse().unwrap()];
        stream.read_exact(&mut body).unwrap();
        let answer = json!({"key": ROUTER_KEY}).to_string();
        write!(stream.get_mut(), "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{answer}", answer.len())
            .unwrap();
        serde_json::from_slice(&body).unwrap()
    })
}

/// A field of the address that the world's browser was asked to open.
fn opened(world: &World, field: &str) -> String {
    wait_until("the browser", || world.exists("~/opened"));
    let address = world.read("~/opened");
    assert_has(&address, "/auth?");
    let value = address.trim().split(['?', '&']).find_map(|pair| pair.strip_prefix(&format!("{field}=")));
    percent_encoding::percent_decode_str(value.unwrap()).decode_utf8().unwrap().into()
}

fn with_browser() -> World {
    let world = without_keys();
    world.set_env("BROWSER", world.executable("browser", "echo \"$1\" > ~/opening && mv ~/opening ~/opened"));
    world
}

#[test]
fn openrouters_key_comes_through_the_browser_with_a_proof() {
    use std::io::Write;

    let world = with_browser();
    let server = with_openrouter(&world);
    let mut terminal = world.myco(["login", "openrouter"]).terminal();
    let callback = opened(&world, "callback_url");
    let port = callback.trim_end_matches("/callback").rsplit(':').next().unwrap();
    let mut browser = std::net::TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
    write!(browser, "GET /callback?code=THE-CODE HTTP/1.1\r\n\r\n").unwrap();
    terminal.exits(0);

    let trade = server.join().unwrap();
    assert_eq!(trade["code"], "THE-CODE");
    let digest = world.sh(&format!("printf %s {} | sha256sum", trade["code_verifier"]));
    let challenge = URL_SAFE_NO_PAD.decode(opened(&world, "code_challenge")).unwrap();
    assert_eq!(challenge.iter().map(|byte| format!("{byte:02x}")).collect::<String>(), digest[..64]);
    assert_has(&world.read(ROUTER_FILE), ROUTER_KEY);
    assert!(terminal.is_cooked() && !terminal.raw().contains(ROUTER_KEY));
}

#[test]
fn while_the_browser_is_awaited_an_address_or_a_key_can_be_pasted() {
    for (pasted, stored) in
        [("http://localhost:1/callback?code=X", ROUTER_KEY), ("sk-or-mine-1234", "sk-or-mine-1234")]
    {
        let world = with_browser();
        with_openrouter(&world);
        let mut terminal = world.myco(["login", "openrouter"]).terminal();
        terminal.expect("it stays hidden").press(&format!("{pasted}\r")).exits(0);
        assert_has(&world.read(ROUTER_FILE), stored);
    }
    let world = with_browser();
    with_openrouter(&world);
    let mut terminal = world.myco(["login", "openrouter"]).terminal();
    terminal.expect("it stays hidden").press("http://localhost:1/callback?error=access_denied\r");
    terminal.expect("not approved: access_denied").exits(1);
    assert!(!world.exists(ROUTER_FILE));
}
