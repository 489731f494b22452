//! Provider keys stay out of children, results and files.

use super::*;

/// Reversed, since a key that did arrive would be masked on its way back.
const LIST_ENVIRONMENT: &str = "env | rev";

fn reversed(text: &str) -> String {
    text.chars().rev().collect()
}

#[test]
fn commands_get_no_key_unless_pass_env_names_it() {
    let world = World::new();
    world.set_env("OWN_KEY", "own-1234567");
    world.set_env("UNRELATED_TOKEN", "unrelated-1234567");
    world.config("pass_env = ['XAI_API_KEY']\n[providers.own]\napi_key_env = 'OWN_KEY'");
    let run = world.run([bash(LIST_ENVIRONMENT)]);
    let seen = reversed(&run.results[0].text);
    for kept in [XAI_KEY, "unrelated-1234567"] {
        assert_has(&seen, kept);
    }
    for withheld in ["ANTHROPIC_API_KEY", "OWN_KEY"] {
        assert_lacks(&seen, withheld);
    }
    assert_eq!(run.last_request().key(), Some(ANTHROPIC_KEY));
}

#[test]
fn ssh_and_mcp_servers_get_no_key() {
    let world = World::new();
    world.write("~/.ssh/config", "Host far\n");
    world.config("[mcp.server]\ncommand = 'server'");
    for program in ["ssh", "server"] {
        world.executable(program, &format!("env > {}", world.path(program).display()));
    }
    world.run([bash("true").on("far"), call("mcp", json!({"server": "server"}))]);
    for program in ["ssh", "server"] {
        assert_has(&world.read(program), "PATH=");
        assert_lacks(&world.read(program), "API_KEY");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_kernels_copy_of_mycos_environment_holds_no_key() {
    let world = World::new();
    let talk = world.prompt("go").talk();
    let environment = world.read(format!("/proc/{}/environ", talk.myco.pid()));
    assert_has(&environment, "ANTHROPIC_BASE_URL=");
    assert_lacks(&environment, ANTHROPIC_KEY);
    assert_lacks(&environment, XAI_KEY);
    talk.finish();
}

#[test]
fn keys_are_masked_in_results_on_screen_and_on_disk() {
    let world = World::new();
    let shadowed = "xai-shadowed-by-the-environment";
    world.write(".env", format!("XAI_API_KEY={shadowed}\nCOPY={ANTHROPIC_KEY}\n"));
    let launch = world.prompt("go").args(["--output-format", "stream-json"]);
    let run = launch.script([bash("cat .env"), view(".env")]).run();
    assert_has(&run.results[0].text, "XAI_API_KEY=[key hidden");
    let saved = world.files("~/.myco").into_iter().map(|file| std::fs::read(file).unwrap());
    let saved = saved.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    for text in saved.chain([run.last_request().raw.clone(), run.stdout, run.stderr]) {
        assert_lacks(&text, shadowed);
        assert_lacks(&text, ANTHROPIC_KEY);
    }
}

#[test]
fn a_write_that_holds_the_mask_is_refused() {
    let world = World::new();
    let original = format!("COPY={ANTHROPIC_KEY}\n");
    world.write("settings", &original);
    let write_back = step(|request| create("settings", request.results[1].text.trim()));
    assert!(world.run([view("settings"), bash("cat settings"), write_back]).results[2].is_error);
    assert_eq!(world.read("settings"), original);
}

#[test]
fn a_word_that_stands_in_for_a_key_is_not_masked() {
    let world = World::new();
    world.set_env("OPENAI_API_KEY", "anything");
    assert_has(&world.run([bash("echo ask me anything")]).results[0].text, "ask me anything");
}

#[test]
fn a_stand_in_key_garbles_nothing() {
    let world = World::new();
    let run =
        world.prompt("go").env("OPENAI_API_KEY", "lm-studio").script([bash("echo .cache/lm-studio")]).run();
    assert_eq!(run.results[0].text, ".cache/lm-studio");
}

#[test]
fn either_end_of_a_key_that_was_cut_is_masked() {
    let world = World::new();
    let key = "xai-0123456789abcdefghijklmnopqrstuvwxyz";
    world.write("cut", format!("é{}é\né{}é\n", &key[..30], &key[5..]));
    let run = world.prompt("go").env("XAI_API_KEY", key).script([bash("cat cut")]).run();
    assert_eq!(run.results[0].text.matches("é[key hidden by myco]é").count(), 2, "{}", run.results[0].text);
    let zeros = "0".repeat(40);
    let run = world
        .prompt("go")
        .env("XAI_API_KEY", format!("sk-{zeros}"))
        .script([bash(&format!("echo {zeros}"))])
        .run();
    assert_has(&run.results[0].text, &zeros);
}
