//! `myco sessions audit`: the record of what a session did.

use crate::support::*;

fn audit(world: &World, id: &str) -> Vec<Value> {
    world.myco(["sessions", "audit", id]).run().events()
}

fn only_session(world: &World) -> String {
    let mut logs = world.files("~/.myco/session");
    logs.retain(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
    logs[0].file_stem().unwrap().to_str().unwrap().into()
}

#[test]
fn each_call_of_each_agent_is_listed_in_order_with_its_host_and_fate() {
    let world = World::new();
    world.remote("one");
    world.config("[hosts.one]\naccess = 'read-only'\n");
    world.model.route("CHILD", [bash("echo child"), say("ok")]);
    let script = [
        bash("exit 3").on("one"),
        create("f", "x").on("one"),
        call("copy_file", json!({"from_host": "one", "from_path": "missing", "to_path": "f"})),
        call("subagent", json!({"prompt": "CHILD"})),
    ];
    let run = world.prompt("go").args(["--output-format", "json"]).script(script).run();
    let rows = audit(&world, run.json()["session_id"].as_str().unwrap());

    let column = |name: &str| Value::from_iter(rows.iter().map(|row| row[name].clone()));
    assert_eq!(column("tool"), json!(["bash", EDITOR, "copy_file", "subagent", "bash"]));
    assert_eq!(column("host"), json!(["one", "one", "one,local", "local", "local"]));
    assert_eq!(column("decision"), json!(["ran", "refused", "ran", "ran", "ran"]));
    assert_eq!(column("exit_code"), json!([3, null, null, null, 0]));
    assert_eq!(column("is_error"), json!([false, true, true, false, false]));
    assert!(rows[3]["agent"] == "main" && rows[4]["agent"] != "main");
    assert!(rows.iter().all(|row| row["time"].is_string() && row["ended"].is_string()));
    assert_eq!(rows[4]["input"]["command"], "echo child");
}

#[test]
fn a_call_that_myco_did_not_outlive_is_listed_and_a_damaged_log_is_no_success() {
    let world = World::new();
    let myco = world.prompt("go").script([bash("echo $$ > pid; sleep 600")]).spawn();
    wait_for_pid(world.path("pid"));
    myco.kill();
    let id = only_session(&world);
    assert_eq!(audit(&world, &id)[0]["decision"], "interrupted");

    world.sh("echo torn >> $(ls ~/.myco/session/*/*.jsonl)");
    let run = world.myco(["sessions", "audit", &id]).exits(1);
    assert_has(&run.stdout, "sleep 600");
    assert_has(&run.stderr, "calls may be missing");
}
