//! `/model`.

use crate::support::*;

fn with_lists() -> World {
    let world = World::new();
    for name in ["XAI_API_KEY", "XAI_API_BASE_URL"] {
        world.remove_env(name);
    }
    let list = |ids: &[&str]| json!({"data": ids.iter().map(|id| json!({"id": id})).collect::<Vec<_>>()});
    world.config(&format!("[providers.lab]\nbase_url = \"{}/lab\"", world.model.url));
    world.model.page("/v1/models", list(&["claude-sonnet-5", "claude-of-tomorrow"]));
    world.model.page("/lab/models", list(&["qwen3-flash", "models/big", "text-embedding-3"]));
    world
}

#[test]
fn the_list_is_what_the_servers_with_a_key_say() {
    let world = with_lists();
    let listed = world.prompt("/model").run().stdout;
    for id in ["claude-of-tomorrow", "lab/qwen3-flash", "lab/big"] {
        assert_has(&listed, id);
    }
    for absent in ["embedding", "claude-opus", "gpt-", "gemini", "ollama"] {
        assert_lacks(&listed, absent);
    }
    assert_eq!(world.model.strays(), [""; 0]);

    let listed = world.prompt("/model FLASH").run().stdout;
    assert!(listed.contains("lab/qwen3-flash") && !listed.contains("lab/big"), "{listed}");
    assert_has(&world.prompt("/model nonesuch").exits(1).stderr, "cannot tell who serves");
}

#[test]
fn a_server_without_a_list_is_named_and_offers_what_myco_knows() {
    let world = World::new();
    world.config("[models.\"test/mine\"]\ncontext_window = 64000");
    let run = world.prompt("/model").run();
    assert_has(&run.stderr, "anthropic gave no list");
    for id in ["claude-opus-5", "grok-4.7", "test/mine"] {
        assert_has(&run.stdout, id);
    }
}

#[test]
fn in_a_terminal_one_is_picked_from_the_list() {
    let world = with_lists();
    let mut terminal = world.repl().script([say("Hi there")]).terminal();
    terminal.enter("/model").expect("lab/qwen3-flash");
    terminal.press("flash").press("\r").expect("Model: ");
    terminal.enter("hello").expect("Hi there");
    assert_eq!(world.model.requests()[0].model, "qwen3-flash");
}
