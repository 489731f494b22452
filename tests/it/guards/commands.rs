//! What `Bash(…)` rules make of a line of shell.

use super::Outcome::*;
use super::*;

#[test]
fn deny_looks_through_more_than_allow_does() {
    let world = world_with_programs();
    let permissions =
        json!({"allow": ["Bash(ok:*)"], "deny": ["Bash(no *)", "Bash(ok push *)", "Read(./.env)"]});
    claude_settings(&world, "~", json!({"permissions": permissions}));
    let runs = [
        "ok",
        "ok 'a; no'",
        "ok $HOME",
        "ok 2>&1",
        "ok > /dev/null",
        "timeout 5 ok",
        "NODE_ENV=t ok",
        "for i in 1; do ok; done",
        "ok -C . push",
        "ok .env",
        "cd . && ok | head -1",
        "ok # ; no",
        "ok \"$(cat <<'END'\nno\nEND\n)\"",
        "ok <<'END'\n$(no)\nEND",
    ];
    let asks = [
        "okay",
        "ok && other",
        "ok $(ok)",
        "FOO=1 ok",
        "env ok",
        "../bin/ok",
        "ok > out.txt",
        "ok <<END\n$HOME\nEND",
        "PATH=.; ok",
        "ok() { true; }; ok",
        "for PATH in .; do ok; done",
        "ok ${X:=1}",
        "$PROGRAM",
        "ok 'open",
    ];
    let denied = [
        "ok; no",
        "ok $(no)",
        "(no)",
        "if true; then no; fi",
        "FOO=1 no",
        "env no",
        "sudo -u me no",
        "nohup no",
        "xargs -n1 no",
        "/abs/no",
        "'no' x",
        "n\\o",
        "ok   push",
        "cat .env",
        "cat sub/.env",
        "ok < .env",
        "sh -c no",
        "eval no",
        "bash -lc 'ok; no'",
        "find . -exec no {} +",
        "sh <<END\nno\nEND",
        "case x in x) no;; esac",
        "\"$HOME\"/bin/no",
        "ok <(no)",
        "echo x >> .env",
        "cd sub; head -n1 ../.env",
        "time -p no",
        "ok `no`",
    ];
    assert_outcomes(under_ask(&world), &[(Runs, &runs), (Asks, &asks), (Denied, &denied)]);
    assert!(take_log(&world).lines().all(|line| line.starts_with("ok ")));
}

#[test]
fn where_commands_run_freely_only_what_may_hide_a_denied_one_is_asked_about() {
    let world = world_with_programs();
    world.config("[permissions]\ndeny = ['Bash(no *)', 'Bash(other * | sh)']\nask = ['Bash(ok push *)']");
    let runs =
        ["echo no", "nothing", "command -v no", "timeout 5 echo no", "sh -c 'ok'", "ok $(other)", "print(1)"];
    let asks = ["ok push", "p=no; $p", "echo no | sh", "eval \"$X\"", "{no,x}", "../bin/n?", "ok; ) no"];
    assert_outcomes(world.prompt("go"), &[(Runs, &runs), (Asks, &asks), (Denied, &["other x | sh"])]);
    assert_lacks(&take_log(&world), "no");
}

#[test]
fn a_rule_binds_jobs_shells_input_and_subagents_and_the_refusal_names_it() {
    let world = world_with_programs();
    claude_settings(&world, ".", json!({"permissions": {"deny": ["Bash(no *)"]}}));
    world.model.route("CHILD", [bash("no"), say("Refused")]);
    let run = world.run([
        call("job", json!({"action": "start", "command": "no"})),
        bash("sh").with("stdin", "no\n"),
        call("bash", json!({"action": "start", "session_id": "s"})),
        call("bash", json!({"action": "write", "session_id": "s", "stdin": "no\n"})),
        call("subagent", json!({"prompt": "CHILD"})),
    ]);
    assert_eq!(outcomes(&run), [Denied, Denied, Runs, Denied, Runs]);
    assert_has(&run.results[0].text, "the deny rule Bash(no *) in .claude/settings.json");
    assert_eq!(outcome_of(&world.model.requests_of("CHILD")[1].results[0]), Denied);
    assert_eq!(take_log(&world), "");
}

#[test]
fn the_users_own_command_is_bound_by_no_rule() {
    let world = world_with_programs();
    world.config("permissions.deny = ['Bash(no *)']");
    world.repl().stdin("!no mine\n").run();
    assert_eq!(take_log(&world), "no mine\n");
}

#[test]
fn an_allow_rule_never_lifts_confinement() {
    let world = World::new();
    world.config("permissions.allow = ['Bash', 'Write']");
    world
        .prompt("go")
        .args(["--access", "read-only"])
        .script([bash("touch made"), create("made", "x")])
        .run();
    assert!(!world.exists("made"));
}

#[test]
fn under_ask_a_command_that_only_reads_runs_and_the_kernel_holds_it_to_that() {
    let world = World::new();
    world.write("notes", "one\n");
    let runs = ["ls -la", "cat notes | grep one | wc -l", "find . -name notes", "sed -n 'w made' notes"];
    let asks = ["touch made", "cat notes > made", "sed -i s/one/two/ notes", "find . -delete", "ls $(pwd)"];
    assert_outcomes(under_ask(&world), &[(Runs, &runs), (Asks, &asks)]);
    assert!(!world.exists("made"));

    let typed = call("bash", json!({"action": "start", "session_id": "s", "command": "cat"}));
    let run = under_ask(&world).script([bash("cat notes"), typed]).run();
    assert_eq!((run.results[0].text.as_str(), outcome_of(&run.results[1])), ("one", Asks));
}

#[test]
fn a_hosts_rules_bind_that_host_alone_even_in_a_fan_out() {
    let world = World::new();
    let (prod, dev) = (world.remote("prod-1"), world.remote("dev"));
    world.config("[hosts.'prod-*']\ndeny = ['Bash(touch *)']");
    world.run([bash("touch made").on("prod-1,dev"), bash("mkdir folder").on("prod-1")]);
    assert!(world.exists(dev.path("made")) && world.exists(prod.path("folder")));
    assert!(!world.exists(prod.path("made")));
}

#[test]
fn a_tool_that_is_denied_outright_is_not_offered() {
    let world = World::new();
    world.config(
        "permissions.deny = ['Bash', 'Agent(scout)', 'Write', 'mcp__db__drop*']\nmcp.db.command = 'true'",
    );
    world.write("notes", "old\n");
    let run = world.run([
        bash("true"),
        call("subagent", json!({"agent": "scout", "prompt": "CHILD"})),
        call("mcp", json!({"server": "db", "tool": "drop_table"})),
        create("made", "x"),
        replace("notes", "old", "new"),
    ]);
    assert!(
        !run.requests[0].offers("bash")
            && !run.requests[0].offers("job")
            && run.requests[0].offers("subagent")
    );
    assert_eq!(outcomes(&run), [Denied, Denied, Denied, Denied, Runs]);
}

#[test]
fn no_line_can_exhaust_the_parser() {
    let world = world_with_programs();
    world.config("permissions.deny = ['Bash(no *)']");
    let lines = ["$(", "(", "${", "\"$(", "env ", "eval ", "a=(", "case x in x) "]
        .map(|part| part.repeat(3000) + " no");
    let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
    assert_outcomes(world.prompt("go"), &[(Asks, &lines)]);
}
