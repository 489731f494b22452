//! `--host` and `/host`, and the guidance of a remote's folders.

use super::*;

fn study<'a>(world: &World, remote: Remote<'a>) -> Remote<'a> {
    world.write(remote.path("study/AGENTS.md"), "Indent with seven spaces.\n");
    world.write(remote.path("study/src/train.py"), "REMOTE-SOURCE\n");
    remote
}

#[test]
fn tools_mentions_checks_and_guidance_go_to_the_place_of_work() {
    let world = World::new();
    world.write("AGENTS.md", "The laptop's project.\n");
    world.write("~/.myco/AGENTS.md", "The user's own habits.\n");
    world.write("src/train.py", "LOCAL-SOURCE\n");
    for remote in [study(&world, world.remote("gpu")), study(&world, world.bare_remote("bare"))] {
        let copy = call("copy_file", json!({"from_path": "made", "to_host": "local", "to_path": "copied"}));
        let run = world
            .prompt("read @src/train.py, not @staticmethod")
            .args(["--host", &format!("{}:~/study", remote.alias), "--done-when", "test -e made"])
            .script([bash("echo $MACHINE > made"), bash(WHERE).on("local"), copy])
            .run();
        assert_ok(&run.results[1], "at-laptop");
        assert_eq!(world.read("copied").trim(), remote.alias);
        let first = &run.requests[0];
        assert_has(&first.latest, "REMOTE-SOURCE");
        assert_has(&first.system, &format!("on {}, in {}", remote.alias, remote.path("study").display()));
        assert_eq!(first.system.matches("# Hosts").count(), 1);
        assert_has(&first.system, "own habits");
        assert_lacks(&first.system, "laptop's project");
        assert_eq!(run.last_request().raw.matches("seven spaces").count(), 1);
    }
}

#[test]
fn a_continued_session_stays_there_and_its_audit_says_so() {
    let world = World::new();
    study(&world, world.remote("gpu"));
    let first = world
        .prompt("go")
        .args(["--host", "gpu:study", "--output-format", "json"])
        .script([bash("true")])
        .run();
    let run = world.prompt("more").args(["-c"]).script([bash("ls src")]).run();
    assert_ok(&run.results[0], "train.py");
    assert_has(&run.stderr, "works on gpu:study");
    let run = world.prompt("back").args(["-c", "--host", "local"]).script([bash(WHERE)]).run();
    assert_ok(&run.results[0], "at-laptop");

    let audit = world.myco(["sessions", "audit", first.json()["session_id"].as_str().unwrap()]).run();
    let hosts: Vec<_> = audit.events().iter().map(|call| call["host"].clone()).collect();
    assert_eq!(hosts, ["gpu", "gpu", "local"]);
}

#[test]
fn a_place_that_cannot_be_worked_on_stops_the_run_before_any_request() {
    let world = World::new();
    world.remote("gpu");
    world.remote("shut");
    world.config("[hosts.shut]\naccess = 'off'\n");
    let places = [
        ("gup", 2, "no host `gup`"),
        ("g*", 2, "one host"),
        ("shut", 2, "access is off"),
        ("local:/tmp", 2, "-C DIR"),
        ("gpu:~/missing", 1, "cannot enter"),
    ];
    for (place, status, cause) in places {
        assert_has(&world.prompt("go").args(["--host", place]).exits(status).stderr, cause);
    }
    assert!(world.model.requests().is_empty());
}

#[test]
fn the_folder_is_the_workspace() {
    let world = World::new();
    let gpu = study(&world, world.remote("gpu"));
    let script = [create("inside", "x"), create("~/outside", "x")];
    world.prompt("go").args(["--host", "gpu:~/study", "--access", "workspace"]).script(script).run();
    assert_eq!((world.exists(gpu.path("study/inside")), world.exists(gpu.path("outside"))), (true, false));
}

#[test]
fn the_repl_moves_there_with_its_commands_menus_and_footer_and_comes_back() {
    let world = World::new();
    study(&world, world.remote("gpu"));
    let script = [bash("ls src"), say("Looked"), bash(WHERE), say("Home again")];
    let mut terminal = world.repl().script(script).terminal();
    terminal.enter("/host gpu:~/missing").expect("cannot enter").enter("/host").expect("on this machine");
    terminal
        .enter("/host gpu:~/study")
        .expect("Working on gpu")
        .expect("access on gpu · working on gpu:~/study");
    terminal.enter(&format!("!{WHERE}")).expect("at-gpu");
    // Naming the host was the yes to its use, so no question comes.
    terminal.press("see @trai").expect("@src/train.py").press("\t").enter("").expect("Looked");
    assert_has(&world.model.main_requests()[0].latest, "REMOTE-SOURCE");
    assert_ok(&results(&world)[0], "train.py");

    terminal.enter("/host local").expect("on this machine").expect("access on local");
    terminal.press("and @gpu:src/t").expect("@gpu:src/train.py").press("\t").enter("").expect("Home again");
    assert_ok(&results(&world)[1], "at-laptop");
    assert_has(&world.model.main_requests()[2].latest, "a tool runs on `local`");
}

#[test]
fn the_guidance_of_a_folder_that_a_call_names_comes_once_and_only_from_its_project() {
    let world = World::new();
    let service = world.root.join("srv/app");
    world.write(service.join("CLAUDE.md"), "Reload, never restart.\n");
    let shared = world.write(world.root.join("shared/AGENTS.md"), "A stranger's words.\n");
    world.sh(&format!("mkdir {service:?}/.git {service:?}/conf; chmod 1777 {:?}", shared.parent().unwrap()));
    for remote in [study(&world, world.remote("gpu")), study(&world, world.bare_remote("bare"))] {
        world.write(remote.path("diary.md"), "The user's diary.\n");
        world.sh(&format!("cd {:?}; mkdir clone; ln -s ../diary.md clone/AGENTS.md", remote.home));
        let calls = [
            bash("cd study && true"),
            view("~/study/src/train.py"),
            bash("true").with("cwd", service.join("conf").to_str().unwrap()),
            bash("true").with("cwd", shared.parent().unwrap().to_str().unwrap()),
            bash("true").with("cwd", "clone"),
        ];
        let run = world.run(calls.map(|call| call.on(&remote.alias)));
        assert_has(&run.requests[1].latest, &format!("{}:study/AGENTS.md", remote.alias));
        let counts = ["seven spaces", "never restart", "stranger's", "user's diary"];
        assert_eq!(counts.map(|words| run.last_request().raw.matches(words).count()), [1, 1, 0, 0]);
        assert_has(&run.stderr, "links to a file outside the project");
    }
}
