//! One call on many hosts.

use super::*;

#[test]
fn equal_outputs_fold_and_failed_hosts_are_named() {
    let world = World::new();
    for alias in ["web-1", "web-2", "web-3", "web-off", "db"] {
        world.remote(alias);
    }
    world.remote("web-4").ssh_options("PubkeyAuthentication no");
    world.config("[hosts.web-off]\naccess = \"off\"\n");
    let run = world.run([bash("[ $MACHINE != web-3 ] && echo healthy").on("web-*")]);
    let text = &run.results[0].text;
    assert_ok(&run.results[0], "4 hosts: 2 succeeded, 2 failed (web-3, web-4)");
    assert_has(text, "=== web-1, web-2 ===\nhealthy");
    assert_has(text, "web-4: cannot connect");
    assert_eq!((text.matches("healthy").count(), connections(&world)), (1, 4));
}

#[test]
fn the_hosts_of_a_list_run_at_once_and_each_only_once() {
    let world = World::new();
    world.remote("one");
    world.remote("two");
    let meet = format!(
        "cd {}; echo >> at-${{MACHINE:-laptop}}; until [ $(ls | wc -l) = 3 ]; do sleep 0.05; done; {WHERE}",
        world.project.display()
    );
    let run = world.run([bash(&meet).on("one, local,{one,two}")]);
    for section in ["=== one ===\nat-one", "=== local ===\nat-laptop", "=== two ===\nat-two"] {
        assert_ok(&run.results[0], section);
    }
    assert_eq!(world.read("at-one"), "\n");
}

#[test]
fn a_misspelt_host_or_another_action_runs_nowhere() {
    let world = World::new();
    world.remote("one");
    let run = world.run([
        bash("true").on("one,tow"),
        bash("true").on("web-*"),
        bash("true").on("o*").with("action", "start"),
        call("job", json!({"action": "start", "command": "true"})).on("one,local"),
        bash("true").on("one").with("action", "start").with("batch", 1),
    ]);
    assert_failed(&run.results[0], "no host `tow`");
    assert_failed(&run.results[1], "no host matches `web-*`");
    assert_failed(&run.results[2], "only one host");
    assert_failed(&run.results[3], "give a `job_id`");
    assert_failed(&run.results[4], "`batch` is for an `exec`");
    assert_eq!(connections(&world), 0);
}

#[test]
fn floods_share_the_result_and_crowd_out_nobody() {
    let world = World::new();
    for alias in ["loud-1", "quiet", "loud-2"] {
        world.remote(alias);
    }
    let run = world.run([bash(&format!("[ $MACHINE = quiet ] || seq 100000; {WHERE}")).on("*")]);
    for wanted in ["at-loud-1", "=== quiet ===\nat-quiet", "at-loud-2"] {
        assert_ok(&run.results[0], wanted);
    }
}

#[test]
fn each_host_keeps_its_own_access() {
    let world = World::new();
    let remotes = ["open", "prod", "strict"].map(|alias| world.remote(alias));
    world.config("[hosts.prod]\naccess = \"read-only\"\n[hosts.strict]\naccess = \"ask\"\n");
    assert_ok(&world.run([bash("touch made").on("*")]).results[0], "2 failed (prod, strict)");
    assert_eq!(remotes.map(|remote| world.exists(remote.path("made"))), [true, false, false]);
}

#[test]
fn a_batch_with_a_failure_is_the_last_and_the_rest_are_named() {
    let world = World::new();
    let homes = world.stand_in_hosts(6, "[ $MACHINE != h5 ] || exit 255");
    let made = |name: &str| homes.iter().map(|home| home.join(name).exists()).collect::<Vec<_>>();
    let run = world.run([
        bash("touch first; [ $MACHINE != h2 ]").on("h*").with("batch", 2),
        bash("touch second").on("h0,h5,h1").with("batch", 1),
        bash("touch third").on("h0,h1,h2").with("batch", 2),
    ]);
    assert_ok(&run.results[0], "6 hosts: 3 succeeded, 1 failed (h2), 2 not started (h4, h5)");
    assert_eq!(made("first"), [true, true, true, true, false, false]);
    assert_ok(&run.results[1], "1 failed (h5), 1 not started (h1)");
    assert_eq!(made("second"), [true, false, false, false, false, false]);
    assert_ok(&run.results[2], "3 hosts: 3 succeeded");
}

#[test]
fn one_edit_goes_to_a_fleet_and_one_undo_takes_it_back() {
    let world = World::new();
    let files: Vec<_> = world.stand_in_hosts(3, "").iter().map(|home| home.join("app.conf")).collect();
    for (file, text) in files.iter().zip(["workers = 2\n", "workers = 2\n", "threads = 1\n"]) {
        world.write(file, text);
    }
    let contents = || files.iter().map(|file| world.read(file)).collect::<String>();
    let grep = call("grep", json!({"pattern": "workers", "path": "app.conf"}));
    let run = world.run([replace("app.conf", "= 2", "= 8").on("h*"), grep.on("h*")]);
    assert_ok(&run.results[0], "2 succeeded, 1 failed (h2)");
    assert_ok(&run.results[0], "=== h0, h1 ===\nEdited app.conf at line 1.");
    assert_ok(&run.results[1], "=== h0, h1 ===\napp.conf:1:workers = 8");
    assert_eq!(contents(), "workers = 8\nworkers = 8\nthreads = 1\n");

    let report = world.prompt("/undo").args(["-c"]).run().stdout;
    assert_has(&report, "h0, h1");
    assert_eq!(report.matches("restored").count(), 1, "{report}");
    assert_eq!(contents(), "workers = 2\nworkers = 2\nthreads = 1\n");
}

#[test]
fn the_question_about_a_fleets_edit_shows_what_each_host_would_get() {
    let world = World::new();
    let homes = world.stand_in_hosts(3, "");
    for (home, text) in homes.iter().zip(["port 80\n", "port 80\n", "listen 80\n"]) {
        world.write(home.join("conf"), text);
    }
    world.config("[hosts.\"h*\"]\naccess = \"ask\"\n");
    let mut terminal = world.repl().script([replace("conf", "80", "81").on("h*")]).terminal();
    terminal.enter("go").expect("On h0, h1:").expect("port 81").expect("On h2:").expect("listen 81");
}

#[test]
fn failures_fold_and_come_first_and_what_is_cut_is_in_a_file() {
    let world = World::new();
    let dead = "case $MACHINE in h[345]) echo \"no route to $MACHINE\" >&2; exit 255; esac";
    world.stand_in_hosts(6, dead);
    let run = world.run([bash("seq -f $MACHINE-%g 4000").on("h*")]);
    let text = &run.results[0].text;
    assert_eq!(text.matches("no route to").count(), 1, "{text}");
    assert!(text.find("=== h3, h4, h5 ===").unwrap() < text.find("=== h0 ===\nh0-1\n").unwrap());
    assert_lacks(text, "h1-2000\n");
    let file = text.split("All of it is in ").nth(1).unwrap().split(' ').next().unwrap();
    assert_has(&world.read(file), "h1-2000\n");
}

#[test]
fn an_interrupt_tells_the_hosts_that_never_began_from_those_that_did() {
    let world = World::new();
    let homes = world.stand_in_hosts(2, "[ $MACHINE = h0 ] || exec sleep 600");
    world.config("attach_timeout_secs = 0\n");
    let myco = world.prompt("go").script([bash(LINGER).on("h*")]).spawn();
    wait_for_pid(homes[0].join("pid"));
    myco.interrupt();
    myco.wait();
    world.prompt("and?").args(["-c"]).run();
    assert_has(&results(&world)[0].text, ", 1 not started (h1)");
}

#[test]
fn hosts_that_do_not_answer_hold_up_no_other() {
    let world = World::new();
    // No login goes on until the last has begun, so a fixed number of them at a time would never end.
    let last_began = world.path("last-began");
    let wait_for_last = format!(
        "[ $MACHINE != h39 ] || touch {0}; until [ -e {0} ]; do sleep 0.5; done; echo no route >&2; exit 255",
        last_began.display()
    );
    world.stand_in_hosts(40, &wait_for_last);
    world.config("attach_timeout_secs = 0\n");
    assert_failed(&world.run([bash("true").on("h*")]).results[0], "40 failed");
}

#[test]
fn instructions_are_never_cut_and_those_without_room_come_with_the_next_result() {
    let world = World::new();
    for (number, home) in world.stand_in_hosts(3, "").iter().enumerate() {
        let filler = "A rule of little weight.\n".repeat(300);
        world.write(home.join("app/AGENTS.md"), format!("{filler}Rule of h{number}.\n{filler}"));
    }
    world.config("[hosts.\"h*\"]\ncwd = \"~/app\"\n");
    let run = world.run([bash("seq -f $MACHINE-%g 4000").on("h*"), bash("true").on("h*")]);
    for wanted in ["Rule of h0.", "Rule of h1.", "h2-1\n", "1 more note left out, of h2"] {
        assert_ok(&run.results[0], wanted);
    }
    assert_ok(&run.results[1], "Rule of h2.");
    assert_lacks(&run.results[1].text, "Rule of h0.");
}

#[test]
fn an_edit_that_is_interrupted_while_its_hosts_connect_is_known_not_to_have_begun() {
    let world = World::new();
    let homes = world.stand_in_hosts(2, "echo $$ > pid; exec sleep 600");
    world.config("attach_timeout_secs = 0\n");
    let myco = world.prompt("go").script([create("conf", "x").on("h*")]).spawn();
    wait_for_pid(homes[0].join("pid"));
    myco.interrupt();
    myco.wait();
    world.prompt("and?").args(["-c"]).run();
    assert_has(&results(&world)[0].text, "Not started on any host");
}

#[test]
fn an_older_host_takes_part_in_a_batch_but_is_not_sent_until() {
    let world = World::new();
    rewrite_hello(&world, &world.remote("old"), r#"sed 's/"inputs"/"other"/'"#);
    let run = world.run([
        bash(WHERE).on("old,local").with("batch", 1),
        start_job("j", "true").on("old").with("until", "x"),
    ]);
    assert_ok(&run.results[0], "2 succeeded");
    assert_failed(&run.results[1], "too old to know `until`");
}
