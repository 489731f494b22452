//! Access levels on remotes, with nobody to ask.

use super::*;

#[test]
fn nothing_changes_a_read_only_remote() {
    let world = World::new();
    let prod = world.remote("prod-1");
    world.write(prod.path("app/data"), "precious\n");
    world.write("source", "x");
    world.config("[hosts.\"prod-*\"]\naccess = \"read-only\"\ncwd = \"app\"\n");
    let harm = "echo x >> data; chmod 0 data; rm -f data; mkdir new; echo tried-$((6*7))";
    let script = [
        bash(harm),
        call("bash", json!({"action": "start", "command": harm, "idle_ms": 30_000})),
        start_job("j", harm),
        call("job", json!({"action": "wait", "job_id": "j"})),
        view("data"),
        replace("data", "precious", "x"),
    ];
    let copies =
        [copy_file(("local", "source"), ("prod-1", "data")), copy_file(("prod-1", "data"), ("local", "got"))];
    let run = world.run(script.map(|reply| reply.on("prod-1")).into_iter().chain(copies));
    [0, 1, 3].into_iter().for_each(|index| assert_has(&run.results[index].text, "tried-42"));
    assert_failed(&run.results[5], "read-only");
    assert_failed(&run.results[6], "read-only");
    assert_eq!([world.read(prod.path("app/data")), world.read("got")], ["precious\n"; 2]);
    assert_eq!(world.sh(&format!("cd {}; find . -perm -400", prod.path("app").display())), ".\n./data\n");
}

#[test]
fn workspace_confines_a_remote_to_its_cwd_and_needs_one() {
    let world = World::new();
    let (one, bare) = (world.remote("one"), world.remote("bare"));
    let temporary = format!("export TMPDIR={}", world.root.join("tmp").display());
    one.on_login(&temporary);
    world.write(one.path("app/README"), "");
    world.config("[hosts.one]\ncwd = \"~/app\"\n");
    let script = [
        bash("touch inside ../outside; ln -s .. up").on("one"),
        create("up/edited", "x").on("one"),
        copy_file(("one", "inside"), ("one", "../copied")),
        bash("touch made").on("bare"),
    ];
    let run = world.prompt("go").args(["--access", "workspace"]).script(script).run();
    assert!(world.exists(one.path("app/inside")));
    assert!(["outside", "edited", "copied"].iter().all(|name| !world.exists(one.path(name))));
    assert_failed(&run.results[3], "set `cwd`");
    assert!(!world.exists(bare.path("made")));
}

#[test]
fn a_second_name_for_a_machine_has_its_level() {
    let world = World::new();
    let lines = "Host prod-db db admin\n  HostName db.invalid\nHost prod-web web\n  HostName %h.invalid\n";
    world.write("~/.ssh/config", format!("{lines}Host prod-a other\n  User me\n"));
    world.config("[hosts.'prod-*']\naccess = 'read-only'\n[hosts.admin]\naccess = 'full'");
    let list = world.myco(["hosts", "list"]).run().stdout;
    for (name, level) in
        [("prod-db", "read-only"), ("db", "read-only"), ("admin", "full"), ("web", "full"), ("other", "full")]
    {
        assert_has(list.lines().find(|row| row.starts_with(&format!("| {name} "))).expect(&list), level);
    }
}

#[test]
fn workspace_is_refused_where_it_could_rewrite_the_users_config() {
    let world = World::new();
    world.config("[hosts.local]\naccess = 'workspace'");
    world.sh("mv ~/.myco/config.toml myco.toml; ln -s $PWD/myco.toml ~/.myco/config.toml");
    let run = world.run([bash("echo > myco.toml"), replace("myco.toml", "workspace", "full")]);
    run.results.iter().for_each(|result| assert_failed(result, "would confine nothing"));
}

#[test]
fn the_flag_is_a_ceiling_for_every_host_and_subagent() {
    let world = World::new();
    let one = world.remote("one");
    world.config(ALL_FULL);
    world.model.route("CHILD", [bash("touch child").on("one"), create("child", "x").on("one"), say("ok")]);
    let script = [bash("touch parent").on("one"), call("subagent", json!({"prompt": "CHILD"}))];
    world.prompt("go").args(["--access", "read-only"]).script(script).run();
    assert_eq!(world.model.requests_of("CHILD").len(), 3);
    assert!(!world.exists(one.path("parent")) && !world.exists(one.path("child")));
}

#[test]
fn a_host_that_is_off_is_never_contacted() {
    let world = World::new();
    world.remote("vault");
    world.config("[hosts.vault]\naccess = \"off\"\n");
    let run = world.run([
        view("x").on("vault"),
        copy_file(("vault", "x"), ("local", "x")),
        bash("true").on("vault,"),
    ]);
    run.results.iter().for_each(|result| assert_failed(result, "access is off"));
    world.myco(["hosts", "check", "vault"]).exits(1);
    world.myco(["hosts", "install", "vault"]).exits(1);
    assert_eq!(world.ssh_calls(), [""; 0]);
}

#[test]
fn an_entry_that_misses_its_host_is_pointed_out() {
    let world = World::new();
    world.remote("prod-1");
    world.config("[hosts.\"Prod-*\"]\naccess = \"read-only\"\n[hosts.local]\ncwd = \"app\"\n");
    let run = world.run([bash("true").on("prod-1"), bash("true")]);
    assert_has(&run.stderr, "[hosts.\"Prod-*\"] matches no alias");
    assert_has(&run.stderr, "[hosts.local] cwd has no effect");
}

#[test]
fn with_every_host_off_no_host_tool_is_offered() {
    let run = World::new().prompt("go").args(["--access", "off"]).run();
    assert!(["bash", EDITOR, "copy_file"].iter().all(|tool| !run.requests[0].offers(tool)));
}

#[test]
fn ask_with_nobody_to_ask_refuses_commands_and_writes_and_says_so() {
    let world = World::new();
    let one = world.remote("one");
    world.write(one.path("notes"), "readable\n");
    world.config("[hosts.one]\naccess = \"ask\"\n");
    let run =
        world.run([bash("touch made"), create("made", "x"), view("notes")].map(|reply| reply.on("one")));
    assert_failed(&run.results[0], "nobody to ask");
    assert_failed(&run.results[1], "nobody to ask");
    assert_ok(&run.results[2], "readable");
    assert_has(&run.stderr, "Refused on one");
    assert!(!world.exists(one.path("made")));
}

#[test]
fn a_host_that_cannot_confine_runs_nothing_unconfined_in_silence() {
    let world = World::new();
    let mac = world.remote("mac");
    rewrite_hello(&world, &mac, "sed s/confinement/nothing/");
    world.config("[hosts.mac]\naccess = \"read-only\"\n");
    assert_failed(&world.run([bash("touch made").on("mac")]).results[0], "cannot enforce read-only");
    assert!(!world.exists(mac.path("made")));
}

#[test]
fn the_agents_own_writing_tools_obey_local_access() {
    let world = World::new();
    let save = call("save_project_guideline", json!({"content": "Use tabs."}));
    let run = world.prompt("go").args(["--access", "read-only"]).script([save]).run();
    assert_failed(&run.results[0], "read-only");
    assert!(!world.exists("AGENTS.md"));
}

#[test]
fn an_mcp_server_that_may_write_is_not_run_unconfined_under_workspace() {
    let world = World::new();
    world.config("[mcp.files]\ncommand = \"touch\"\nargs = [\"launched\"]\n");
    let write = call("mcp", json!({"server": "files", "tool": "write"}));
    let run = world.prompt("go").args(["--access", "workspace"]).script([write]).run();
    assert_failed(&run.results[0], "cannot be enforced on mcp");
    assert!(!world.exists("launched"));
}
