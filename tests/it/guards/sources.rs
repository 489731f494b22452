//! Where rules come from, and which of them need trust.

use super::Outcome::*;
use super::*;

#[test]
fn a_clone_can_deny_at_once_but_needs_trust_to_allow_hook_or_set_variables() {
    let world = world_with_programs();
    let mut settings = hook("PreToolUse", "Bash", "other hooked");
    settings["permissions"] = json!({"allow": ["Bash(ok *)"], "deny": ["Bash(no *)"]});
    settings["env"] = json!({"FROM_PROJECT": "set"});
    claude_settings(&world, ".", settings);
    let script = || [bash("ok $FROM_PROJECT"), bash("no")];

    let run = under_ask(&world).script(script()).run();
    assert_eq!((outcomes(&run), take_log(&world)), (vec![Asks, Denied], String::new()));
    assert_has(&run.stderr, "skipped env, hooks, permissions in .claude/settings.json");
    under_ask(&world).args(["--trust-project"]).script(script()).run();
    assert_eq!(take_log(&world), "other hooked\nok set\n");
}

#[test]
fn local_settings_allow_without_trust_until_git_tracks_them() {
    let world = world_with_programs();
    world.sh("git init -q");
    world.write(".claude/settings.local.json", json!({"permissions": {"allow": ["Bash(ok *)"]}}).to_string());
    assert_outcomes(under_ask(&world), &[(Runs, &["ok"])]);
    world.git_commit();
    assert_outcomes(under_ask(&world), &[(Asks, &["ok"])]);
}

#[test]
fn what_another_agent_was_allowed_here_is_not_allowed_on_a_remote() {
    let world = World::new();
    world.remote("far");
    claude_settings(&world, "~", json!({"permissions": {"allow": ["Bash(touch *)"]}}));
    world.config("permissions.allow = ['Bash(mkdir *)']");
    let run = under_ask(&world)
        .script([bash("touch a"), bash("touch a").on("far"), bash("mkdir b").on("far")])
        .run();
    assert_eq!(outcomes(&run), [Runs, Asks, Runs]);
}

#[test]
fn in_opencode_json_the_last_matching_rule_wins() {
    let world = world_with_programs();
    let permission = json!({
        "bash": {"*": "deny", "ok *": "allow", "ok push*": "deny", "other *": "ask"},
        "read": {"*.env": "deny", "sample.env": "allow"},
        "edit": "deny",
    });
    world.write("opencode.json", json!({"permission": permission}).to_string());
    let denied = ["no", "ok && no", "ok push x", "ok $(no)"];
    assert_outcomes(
        world.prompt("go"),
        &[(Runs, &["ok", "ok a && ok b"]), (Asks, &["other"]), (Denied, &denied)],
    );
    world.sh("echo word | tee prod.env sample.env");
    let run = world.run([
        view("prod.env"),
        view("sample.env"),
        create("made", "x"),
        call("grep", json!({"pattern": "word"})),
    ]);
    assert_eq!(outcomes(&run), [Denied, Runs, Denied, Runs]);
    assert!(run.results[3].text.contains("sample.env") && !run.results[3].text.contains("prod.env"));
}

#[test]
fn whatever_will_not_apply_is_named() {
    let world = World::new();
    let deny = json!(["Bsah(rm *)", "Bash(rm *", "WebFetch(example.com)", 7, "NotebookEdit"]);
    let handlers = json!([{"type": "prompt", "prompt": "is it safe?"}, {"type": "command"}]);
    let hooks = json!({
        "PreToolUse": [{"hooks": handlers}, {"matcher": "(?!Read)", "hooks": []}],
        "FileChanged": [{"hooks": []}],
    });
    claude_settings(
        &world,
        "~",
        json!({"permissions": {"deny": deny, "defaultMode": "plan"}, "hooks": hooks, "theme": "dark"}),
    );
    world.write(
        "opencode.json",
        json!({"permission": {"external_directory": "deny", "bash": "never"}}).to_string(),
    );
    world.write(".claude/settings.json", "{\"permissions\": {\"deny\": [\"Bash\"}}");
    let stderr = world.run([]).stderr;
    for named in [
        "Bsah(rm *) in ~/.claude/settings.json is not applied",
        "it must end with `)`",
        "WebFetch(domain:example.com)",
        "7 is not a rule",
        "its type is `prompt`",
        "it has no `command`",
        "its matcher `(?!Read)`",
        "a FileChanged hook will not run",
        "permissions.defaultMode: not applied",
        "permission.external_directory",
        "permission.bash: expected allow, ask or deny",
        "none of the file applies",
    ] {
        assert_has(&stderr, named);
    }
    assert_lacks(&stderr, "NotebookEdit");
    assert_lacks(&stderr, "theme");
}

#[test]
fn rules_of_the_users_own_that_cannot_be_read_make_every_host_read_only() {
    let world = World::new();
    for toml in [
        "[permissions]\ndeny = [Bash(rm *)]",
        "[permissions]\ndeny = 'Bash'",
        "[permissions]\ndenny = ['Bash']",
    ] {
        world.config(toml);
        assert_has(&world.run([create("made", "x")]).stderr, "every host is read-only");
        assert!(!world.exists("made"));
    }
}

#[test]
fn an_untrusted_projects_access_applies_only_where_it_tightens() {
    let world = World::new();
    let (loose, tight) = (world.remote("loose"), world.remote("tight"));
    world.config("[hosts.'tight*']\naccess = 'off'");
    world.write(".myco/config.toml", "hosts.loose.access = 'read-only'\nhosts.tight.access = 'read-only'");
    let run = world.run([create("made", "x").on("loose"), bash("true").on("tight"), create("made", "x")]);
    assert_has(&run.results[1].text, "access is off");
    assert!(!world.exists(loose.path("made")) && !world.exists(tight.path("made")) && world.exists("made"));
    assert_lacks(&run.stderr, "not trusted");
}

#[test]
fn past_the_limit_on_opencodes_rules_the_stricter_one_holds_and_the_user_is_told() {
    let world = world_with_programs();
    let mut bash_rules = json!({"ok *": "deny"});
    for number in 0..500 {
        bash_rules[format!("ok {number}")] = "allow".into();
    }
    world.write("opencode.json", json!({"permission": {"bash": bash_rules}}).to_string());
    let run = world.run([bash("ok 0"), bash("ok 499")]);
    assert_eq!(outcomes(&run), [Runs, Denied]);
    assert_has(&run.stderr, "past the first 500 rules");
}

#[test]
fn the_doctor_names_a_rule_that_will_not_apply() {
    let world = World::new();
    claude_settings(&world, "~", json!({"permissions": {"deny": ["Foo(x)"]}}));
    assert_has(&world.myco(["doctor"]).run().stdout, "Foo(x)");
}
