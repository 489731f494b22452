//! `myco install`, `mcp`, `skills` and `doctor`.

use std::fs;
use std::os::unix::fs::symlink;

use super::servers::{Demo, invoke};
use crate::support::*;

const CONFIG: &str = "~/.myco/config.toml";
const GRILL: &str = "~/.myco/skills/grill-me/SKILL.md";

/// Puts a copy in place as an earlier release of myco left it.
fn install_old_copy(world: &World) {
    for file in ["SKILL.md", ".myco-manifest.json"] {
        let content = fs::read(fixture("v1/skill").join(file)).unwrap();
        world.write(format!("~/.myco/skills/grill-me/{file}"), content);
    }
}

#[test]
fn install_for_scripts_asks_nothing_and_contacts_nothing() {
    let world = World::new();
    assert_has(&world.myco(["install"]).exits(2).stderr, "--yes");
    let config = world.read(CONFIG);
    assert_has(&world.myco(["install", "--yes"]).run().stdout, "installed in");
    assert_eq!(world.files("~/.myco/skills").len(), 6);
    assert_eq!(world.myco(["skills"]).run().stdout.matches("up to date").count(), 3);
    assert_eq!((world.read(CONFIG), world.model.connections()), (config, 0));
}

#[test]
fn install_in_a_terminal_lets_the_user_pick_servers() {
    let world = World::new();
    let mut terminal = world.myco(["install"]).terminal();
    terminal.expect("Enter to finish").press("1, grep_app 9\n").expect("\"9\" is not in the list");
    terminal.expect("Enter to finish").press("2\n").expect("Enter to finish").press("\n").exits(0);
    assert_has(&world.read(CONFIG), "disabled_mcps = [\"exa\"]");
    assert!(world.exists(GRILL));
}

#[test]
fn an_untouched_copy_follows_the_binary_even_without_a_command() {
    let world = World::new();
    install_old_copy(&world);
    assert_has(&world.myco(["skills"]).run().stdout, "updated");
    let current = world.read(GRILL);
    assert_eq!(
        current,
        fs::read_to_string(repository().join("src/extension/skills/grill-me/SKILL.md")).unwrap()
    );

    install_old_copy(&world);
    world.run([]);
    assert_eq!(world.read(GRILL), current);
}

#[test]
fn a_skill_that_the_user_made_or_edited_is_never_touched() {
    let world = World::new();
    install_old_copy(&world);
    let edited = world.read(GRILL) + "And be kind.\n";
    world.write(GRILL, &edited);
    world.write("~/.myco/skills/frontend-design/SKILL.md", "mine");
    let run = world.myco(["skills"]).run();
    assert_has(&run.stdout, "as you edited it");
    assert_has(&run.stdout, "your own");
    assert_eq!(world.read(GRILL), edited);
    assert_eq!(world.files("~/.myco/skills/frontend-design").len(), 1);
    assert_has(&world.run([call("skill", json!({"name": "grill-me"}))]).results[0].text, "And be kind.");
}

#[test]
fn turning_a_server_off_and_on_changes_one_key_and_nothing_else() {
    let world = World::new();
    let before =
        "\u{feff}# Mine.\r\ndisabled_mcps = [] # none yet\r\n\r\n[mcp.db]  # work\r\ncommand = 'db'\r\n";
    fs::remove_file(world.path(CONFIG)).unwrap();
    symlink(world.write("~/dotfiles/myco.toml", before), world.path(CONFIG)).unwrap();
    for name in ["db", "EXA", "exa"] {
        world.myco(["mcp", "disable", name]).run();
    }
    assert_eq!(world.read("~/dotfiles/myco.toml"), before.replace("[]", r#"["db", "exa"]"#));
    assert_eq!(world.myco(["mcp", "list"]).run().stdout.matches("turned off").count(), 2);
    for name in ["db", "exa"] {
        world.myco(["mcp", "enable", name]).run();
    }
    assert_eq!(world.read("~/dotfiles/myco.toml"), before);
}

#[test]
fn a_switch_that_cannot_work_fails_and_leaves_the_config_alone() {
    let world = World::new();
    world.write(".myco/config.toml", "disabled_mcps = ['exa']");
    assert_has(&world.myco(["mcp", "enable", "exa"]).exits(1).stderr, "the project's config");
    assert_has(&world.myco(["mcp", "disable", "exo"]).exits(1).stderr, "choose from: exa");
    assert_has(&world.myco(["mcp", "disable"]).exits(2).stderr, "disable NAME");
    world.write(CONFIG, "model = ");
    assert_has(&world.myco(["mcp", "disable", "grep_app"]).exits(1).stderr, "mend it first");
    assert_eq!(world.read(CONFIG), "model = ");
}

#[test]
fn a_server_is_added_and_removed_and_the_rest_of_the_config_stays() {
    let world = World::new();
    let before = format!("# Mine.\n{}", world.read(CONFIG));
    world.write(CONFIG, &before);
    let (node, script) = (program("node"), fixture("mcp/server.mjs"));
    let add = || {
        world.myco(["mcp", "add", "my.own", "-e", "A=b c", "--"]).args([&node, &script]).args(["log", "-p"])
    };
    add().run();
    assert_has(&add().exits(1).stderr, "mcp remove my.own");
    assert_has(&world.run([invoke("my.own", "identify", json!({}))]).results[0].text, r#""A":"b c""#);

    world
        .myco(["mcp", "add", "--transport", "http", "web", "https://example.invalid/mcp", "-H", "X-Key: 1:2"])
        .run();
    assert_has(&world.read(CONFIG), r#"X-Key = "1:2""#);
    for name in ["my.own", "web"] {
        world.myco(["mcp", "remove", name]).run();
    }
    assert_eq!(world.read(CONFIG), before);
    assert_has(&world.myco(["mcp", "remove", "exa"]).exits(1).stderr, "mcp disable exa");
    assert_has(&world.myco(["mcp", "add", "x", "npx", "-y"]).exits(2).stderr, "go after --");
}

#[test]
fn only_mcp_check_starts_a_server() {
    let world = World::new();
    let server = Demo::on_stdio(&world, &[], "");
    for args in [&["mcp"][..], &["mcp", "list"], &["doctor"]] {
        assert_has(&world.myco(args).run().stdout, "demo");
    }
    assert!(server.received("start").is_empty());
    assert_has(&world.myco(["mcp", "check", "demo"]).run().stdout, "half_an_emoji");
}

#[test]
fn doctor_names_each_problem_and_shows_no_key() {
    let world = World::new();
    world.config("modle = 'x'\n[mcp.db]\ncommand = 'no-such-db'\nargs = ['--password=plum']");
    world.write(".myco/skills/bare/SKILL.md", "Just text");
    world.write("~/.ssh/config", "Host devbox\n");
    let run = world.myco(["doctor"]).run();
    for wanted in ["modle", "ANTHROPIC_API_KEY", "devbox", "clangd", "was not found", "no description"] {
        assert_has(&run.stdout, wanted);
    }
    for secret in [ANTHROPIC_KEY, XAI_KEY, "plum"] {
        assert_lacks(&format!("{}{}", run.stdout, run.stderr), secret);
    }
    assert_eq!(world.model.connections(), 0);
}
