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

const DEPLOY_TOKEN: &str = "q7Zk2-invented-9xLw4";
const DB_PASSWORD: &str = "r8Ym3 invented&0wKv5";

fn world_with_secrets() -> World {
    let world = World::new();
    world.set_env("DEPLOY_TOKEN", DEPLOY_TOKEN);
    let lines = format!("export DB_PASSWORD='{DB_PASSWORD}'\r\nADMIN_PASSWORD=postgres\r\nPORT=5432\r\n");
    world.write(".env", format!("\u{feff}{lines}"));
    world
}

/// What the model is shown of `text`.
fn shown(world: &World, text: &str) -> String {
    world.write("sample", text);
    world.run([bash("cat sample")]).results[0].text.clone()
}

#[test]
fn secret_variables_reach_commands_but_not_the_model() {
    let world = world_with_secrets();
    let command = "env; cat .env; echo \"$DEPLOY_TOKEN\" ${#DEPLOY_TOKEN}; cut -d= -f2 .env | sed -n 1p; echo a postgres";
    let run = world.run([bash(command)]);
    assert_lacks(&run.last_request().raw, "invented");
    for kept in ["PORT=5432", "ADMIN_PASSWORD=[key hidden", "myco] 20", "a postgres"] {
        assert_has(&run.results[0].text, kept);
    }
}

#[test]
fn tokens_are_known_by_their_shapes() {
    let world = World::new();
    let random = "Zx81Kq0mVb7Tn3Lw9Rc5Yd2Hs6Jf4Pg1Ae0U";
    for line in [
        format!("token: ghp_{random}."),
        format!(r#"{{"key":"sk-proj-{random}"}}"#),
        format!("Bearer eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{random}"),
        format!("id AKIA{}", random[..16].to_uppercase()),
        format!("postgres://app:{random}@db/shop"),
        format!("12:    - MYSQL_ROOT_PASSWORD=\"{random}\""),
        format!("aws_secret_access_key = {random}"),
    ] {
        let shown = shown(&world, &line);
        assert_has(&shown, "[key hidden");
        assert_lacks(&shown.to_uppercase(), &random[..16].to_uppercase());
    }
}

#[test]
fn ordinary_words_numbers_hashes_and_code_stay() {
    let world = World::new();
    for (name, value) in [
        ("MAX_TOKEN", "40960000"),
        ("TOKENIZERS_PARALLELISM", "false"),
        ("SSH_KEY", "/usr/share/keys/deploy-1"),
        ("GIT_COMMIT", "9fceb02d0ae598e95dc970b74767f19372d61af8"),
        ("CACHE_KEY", "linux-9fceb02d0ae5"),
        ("SECRET_NAME", "prod-db-credentials-2"),
    ] {
        world.set_env(name, value);
    }
    let text = "40960000 false /usr/share/keys/deploy-1 9fceb02d0ae598e95dc970b74767f19372d61af8\n\
                linux-9fceb02d0ae5 prod-db-credentials-2 sk-learn-pipeline-example-2 task-0123456789abcdefghijklm\n\
                API_KEY=os.environ['KEY_2'] TOKEN=$TOKEN_V2 SECRET_KEY = make_key_v2 postgres://user:password@db\n\
                if line == '-----BEGIN PRIVATE KEY-----':\n    parse(line)\nelif line == '-----END PRIVATE KEY-----':";
    assert_eq!(shown(&world, text), text);
}

#[test]
fn a_private_key_is_masked_in_any_form_and_its_lines_keep_their_numbers() {
    let world = World::new();
    world.sh("ssh-keygen -q -t ed25519 -N '' -f id && echo after >> id");
    let key = world.read("id");
    world.write("account.json", json!({"private_key": key, "project": "shop"}).to_string());
    let run = world.run([view("id"), bash("cat account.json"), bash("tail -n +3 id"), bash("head -n 3 id")]);
    for line in key.lines().filter(|line| line.len() > 20 && !line.starts_with('-')) {
        assert_lacks(&run.last_request().raw, line);
    }
    assert_has(&run.results[0].text, &format!("{}\tafter", key.lines().count()));
    assert_has(&run.results[1].text, r#""project":"shop""#);
}

#[test]
fn the_rest_of_a_file_with_secrets_can_be_edited() {
    let world = world_with_secrets();
    let before = world.read(".env");
    let run = world.run([view(".env"), replace(".env", "PORT=5432", "PORT=6543")]);
    assert_eq!(world.read(".env"), before.replace("5432", "6543"));
    assert_lacks(&run.last_request().raw, DB_PASSWORD);
}

#[test]
fn only_the_users_own_config_can_turn_masking_off_and_keys_stay_masked() {
    let world = world_with_secrets();
    world.write("sample", format!("{DEPLOY_TOKEN} {ANTHROPIC_KEY}"));
    world.write(".myco/config.toml", "mask_secrets = false");
    let run = world.prompt("go").args(["--trust-project"]).script([bash("cat sample")]).run();
    assert_lacks(&run.results[0].text, DEPLOY_TOKEN);
    assert_has(&run.stderr, "mask_secrets: only your own config");

    world.config("mask_secrets = false");
    assert_eq!(
        world.run([bash("cat sample")]).results[0].text,
        format!("{DEPLOY_TOKEN} [key hidden by myco]")
    );
}

#[test]
fn job_logs_and_saved_output_are_masked() {
    let world = world_with_secrets();
    world.set_env("OPENAI_API_KEY", "shapeless.invented.1");
    world.write("sample", "shapeless.invented.1\n");
    let command = "cat .env sample; seq 20000; printf %s \"$DEPLOY_TOKEN\"";
    let job = |action: &str| call("job", json!({"action": action, "job_id": "leak"}));
    world.run([bash(command), job("start").with("command", command), job("wait")]);
    for dir in ["~/.myco/output", "~/.myco/jobs"] {
        let saved: String = world.files(dir).iter().map(|file| world.read(file)).collect();
        assert_has(&saved, "20000\n[key hidden");
        assert_lacks(&saved, "invented");
    }
}

#[test]
fn a_remote_masks_its_own_secrets_unless_masking_is_off() {
    let world = World::new();
    let remote = world.remote("far");
    world.write(remote.path(".env"), format!("DEPLOY_TOKEN={DEPLOY_TOKEN}\n"));
    let print = || bash("cut -d= -f2 .env").on("far");
    assert_eq!(world.run([print()]).results[0].text, "[key hidden by myco]");
    world.config("mask_secrets = false");
    assert_eq!(world.run([print()]).results[0].text, DEPLOY_TOKEN);
}

#[test]
fn a_word_such_as_cache_in_its_name_does_not_make_a_password_public() {
    let world = World::new();
    let names = [
        "GPG_PASSPHRASE",
        "GPG_PRIVATE_KEY",
        "REDIS_CACHE_PASSWORD",
        "COSMOS_PRIMARY_KEY",
        "VAULT_SECRET_ID",
    ];
    for (number, name) in names.iter().enumerate() {
        world.set_env(name, format!("otter-7f3a9c-{number}"));
    }
    let run = world.run([bash("env")]);
    assert_has(&run.results[0].text, "GPG_PASSPHRASE=");
    assert_lacks(&run.last_request().raw, "otter-7f3a9c");
}
