//! Hosts as root, through the real sudo.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::sudoer::{SUDO_PASSWORD, SUDOER_UID, Sudo};
use super::*;

const ALLOWED: &str = "[hosts.\"*\"]\naccess = 'full'\nsudo = true\n";
const WHO: &str = "echo uid-$(id -u)-at-$MACHINE";

/// A file that only root can read.
fn roots_file(world: &World) -> (PathBuf, String) {
    let file = world.write(world.root.join("etc/app.conf"), "workers = 2\n");
    world.sh(&format!("chmod 600 {file:?}"));
    let name = file.display().to_string();
    (file, name)
}

#[test]
fn a_script_becomes_root_only_where_the_settings_say_so_and_can_undo_it() {
    let world = World::new();
    let web = world.sudo_remote("web", Sudo::WithoutPassword);
    let (file, name) = roots_file(&world);
    let edit = || replace(&name, "2", "8");
    let run =
        world.run([edit().on("web/sudo"), bash("true").on("web/sudo/docker/db"), bash("true").on("sudo")]);
    assert_failed(&run.results[0], "`sudo = true` under [hosts.\"web\"]");
    assert_failed(&run.results[1], "web/sudo: refused");
    assert_failed(&run.results[2], "say where");
    assert_eq!(connections(&world), 0);

    world.write(web.path("app/marker"), "in the user's folder\n");
    world.config("[hosts.web]\nsudo = true\ncwd = '~/app'\n");
    let run = world.run([edit().on("web"), edit().on("web/sudo"), view("marker").on("web/sudo")]);
    assert_failed(&run.results[0], "ermission denied");
    assert_ok(&run.results[2], "in the user's folder");
    assert_lacks(&run.results[1].text, "plain sh");
    let facts = file.metadata().unwrap();
    assert_eq!((world.read(&file).as_str(), facts.uid(), facts.mode() & 0o777), ("workers = 8\n", 0, 0o600));
    let in_users_home = world.sh(&format!("find {:?} -user 0 ! -path '*/app*'", web.home));
    assert_eq!(in_users_home, "");

    world.prompt("/undo").args(["-c"]).run();
    assert_eq!(world.read(&file), "workers = 2\n");
}

#[test]
fn root_is_bound_by_the_level_and_the_rules_of_its_host() {
    let world = World::new();
    let web = world.sudo_remote("web", Sudo::WithoutPassword);
    let (file, name) = roots_file(&world);
    let private = world.write(web.path("private/notes"), "the user's secret\n").display().to_string();
    world.config(
        "[hosts.web]\nsudo = true\naccess = 'read-only'\ndeny = ['Bash(id *)', 'Read(~/private/**)']\n",
    );
    let calls = [
        view(&name),
        replace(&name, "2", "8"),
        bash(&format!("echo changed > {name}")),
        bash("id -u"),
        view(&private),
        call("grep", json!({"pattern": "secret"})),
    ];
    let run = world.run(calls.map(|call| call.on("web/sudo")));
    assert_ok(&run.results[0], "workers = 2");
    assert_failed(&run.results[1], "read-only");
    assert_failed(&run.results[3], "Bash(id *)");
    assert_failed(&run.results[4], "Read(~/private/**)");
    assert_lacks(&run.last_request().raw, "the user's secret");
    assert_eq!(world.read(&file), "workers = 2\n");
}

#[test]
fn a_terminal_is_asked_once_a_session_and_a_no_holds_for_the_turn() {
    let world = World::new();
    world.sudo_remote("web", Sudo::WithoutPassword);
    world.config(ALL_FULL);
    let who = || bash(WHO).on("web/sudo");
    let mut terminal =
        world.repl().script([who(), who(), say("Gave up"), who(), who(), say("Did it")]).terminal();
    terminal.enter("go").expect("act as root on web").expect("[y] yes").enter("n").expect("Gave up");
    assert_eq!(connections(&world), 0);
    terminal.enter("again").expect("act as root on web").expect("[y] yes").enter("y").expect("Did it");
    assert_failed(&results(&world)[1], "did not allow");
    assert_ok(&results(&world)[3], "uid-0-at-web");
}

#[test]
fn a_password_is_asked_for_once_for_a_group_and_is_kept_nowhere() {
    let world = World::new();
    let one = world.sudo_remote("web-1", Sudo::WithPassword);
    world.sudo_remote("web-2", Sudo::WithPassword);
    world.config(&format!("{ALLOWED}[groups]\nweb = ['web-*']\n"));
    let script = [
        bash(WHO).on("web/sudo"),
        bash("sudo -n true").on("web-2"),
        say("Finished"),
        bash(WHO).on("web-1/sudo"),
        say("Again"),
    ];
    let mut terminal = world.repl().script(script).terminal();
    terminal.enter("go").expect("password, for web-1/sudo, web-2/sudo").expect("hidden").enter("a-wrong-one");
    terminal.expect("not accepted").expect("hidden").paste(SUDO_PASSWORD).enter("").expect("Finished");
    for host in ["web-1", "web-2"] {
        assert_ok(&results(&world)[0], &format!("uid-0-at-{host}"));
    }
    assert_has(&results(&world)[1].text, "password is required");
    let of_processes = world
        .processes()
        .into_iter()
        .flat_map(|pid| ["cmdline", "environ"].map(|it| format!("/proc/{pid}/{it}")));
    let mut texts: Vec<Vec<u8>> = of_processes.flat_map(std::fs::read).collect();

    // A link that drops is made again with no question.
    let ssh = one.ssh_pid();
    one.drop_link();
    wait_for_death(ssh);
    terminal.enter("/hosts").expect("DOWN").enter("more").expect("Again").leave();
    assert_ok(&results(&world)[2], "uid-0-at-web-1");

    texts.extend([terminal.raw().into(), world.model.main_requests().last().unwrap().raw.clone().into()]);
    texts.extend(world.files(&world.root).iter().flat_map(std::fs::read));
    for text in texts.iter().map(|bytes| String::from_utf8_lossy(bytes)) {
        assert_lacks(&text, SUDO_PASSWORD);
        assert_lacks(&text, "a-wrong-one");
    }
}

#[test]
fn without_a_password_nothing_is_done_and_a_later_undo_asks_for_it() {
    let world = World::new();
    world.sudo_remote("web", Sudo::WithPassword);
    world.config(ALLOWED);
    let (file, name) = roots_file(&world);
    let edit = || replace(&name, "2", "8").on("web/sudo");
    let run = world.run([edit(), edit(), bash("sudo true").on("web")]);
    assert_failed(&run.results[0], "sudo needs a password");
    assert_failed(&run.results[1], "sudo needs a password");
    assert_has(&run.results[2].text, "set `host` to web/sudo");
    assert_eq!(connections(&world), 2, "sudo is tried once, and the user's own host once");

    let mut terminal = world.repl().script([edit(), say("Gave up"), edit(), say("Edited")]).terminal();
    terminal.enter("go").expect("hidden").press("half-typed").press("\x04").expect("Gave up");
    assert_failed(&results(&world)[0], "the user gave none");
    terminal.enter("again").expect("hidden").enter(SUDO_PASSWORD).expect("Edited").leave();
    assert_lacks(&terminal.raw(), "half-typed");
    assert_eq!(world.read(&file), "workers = 8\n");

    let mut terminal = world.repl().args(["-c"]).terminal();
    terminal.enter("/undo").expect("hidden").enter(SUDO_PASSWORD).expect("Undid");
    assert_eq!(world.read(&file), "workers = 2\n");
}

#[test]
fn a_resumed_session_asks_for_the_password_to_learn_of_roots_job() {
    let world = World::new();
    let web = world.sudo_remote("web", Sudo::WithPassword);
    world.config(ALLOWED);
    let job = start_job("j", "echo $$ > pid; until [ -e stop ]; do sleep 0.1; done; echo fin$((1+1))");
    let mut terminal = world.repl().script([job.on("web/sudo"), say("Started")]).terminal();
    terminal.enter("go").expect("hidden").enter(SUDO_PASSWORD).expect("Started").leave();
    world.write(web.path("stop"), "");
    wait_for_death(wait_for_pid(web.path("pid")));

    let mut terminal = world.repl().args(["-c"]).terminal();
    terminal.enter("how did it go?").expect("hidden").enter(SUDO_PASSWORD);
    wait_until("the job's end", || world.model.main_requests().last().unwrap().raw.contains("fin2"));
}

#[test]
fn calls_to_a_host_and_to_its_root_keep_their_order() {
    let world = World::new();
    world.sudo_remote("web", Sudo::WithoutPassword);
    world.config(ALLOWED);
    let reply = together([bash("sleep 1; echo written > file").on("web/sudo"), bash("cat file").on("web")]);
    assert_ok(&world.run([reply]).results[1], "written");
}

#[test]
fn root_works_over_plain_sh_too() {
    let world = World::new();
    let web = world.sudo_remote("web", Sudo::WithoutPassword);
    std::fs::remove_file(web.myco()).unwrap();
    world.config(&format!("{ALLOWED}[hosts.web]\nupload = false\n"));
    let (file, name) = roots_file(&world);
    let run = world.run([replace(&name, "2", "8").on("web/sudo")]);
    assert_ok(&run.results[0], "plain sh");
    assert_eq!(world.read(&file), "workers = 8\n");
}

#[test]
fn this_machine_is_root_in_the_same_folder() {
    let world = World::new();
    world.config("[hosts.local]\nsudo = true\n");
    world.model.script([bash(WHO), bash("id -u; pwd").on("local/sudo"), say("Done")]);
    let mut myco = world.myco_as_sudoer(Sudo::WithoutPassword);
    let ran = myco.args(["-m", Protocol::Anthropic.model(), "-p", "go"]).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    assert_ok(&results(&world)[0], &format!("uid-{SUDOER_UID}"));
    assert_ok(&results(&world)[1], &format!("0\n{}", world.project.display()));
}

#[test]
fn a_process_that_became_root_is_not_called_killed() {
    for is_plain_sh in [false, true] {
        let world = World::new();
        let web = world.sudo_remote("web", Sudo::WithoutPassword);
        if is_plain_sh {
            std::fs::remove_file(web.myco()).unwrap();
            world.config(NO_UPLOAD);
        }
        // sudo passes a TERM on, where it can be sent one at all.
        let as_root =
            |name: &str| format!("sudo sh -c 'trap \"\" TERM HUP; echo $$ > {name}; exec sleep 600'; true");
        let once_started = |name: &str, reply: Reply| {
            let pid_file = web.path(name);
            step(move |_| {
                wait_for_pid(&pid_file);
                reply.clone().on("web")
            })
        };
        let script = [
            start_job("j", &as_root("job")).on("web"),
            once_started("job", call("job", json!({"action": "kill", "job_id": "j"}))),
            bash(&as_root("shell")).with("action", "start").with("session_id", "s").on("web"),
            once_started("shell", call("bash", json!({"action": "close", "session_id": "s"}))),
            bash(&as_root("exec")).with("timeout_ms", 3000).on("web"),
        ];
        let run = world.prompt("go").script(script).patience(PATIENCE * 2).run();
        for (index, name) in [(1, "job"), (3, "shell"), (4, "exec")] {
            let (pid, text) = (wait_for_pid(web.path(name)), &run.results[index].text);
            if is_alive(pid) {
                assert_has(text, "could not kill");
                assert_has(text, &pid.to_string());
                assert_lacks(text, "and killed");
            }
        }
        assert!(is_alive(wait_for_pid(web.path("job"))), "the test's process did not outlive the kill");
    }
}
