//! Finding remotes and connecting to them, whatever their login does.

use super::*;

#[test]
fn one_conversation_drives_three_machines_over_one_link_each() {
    let world = World::new();
    let (one, _two, _unused) = (world.remote("one"), world.remote("two"), world.remote("unused"));
    let run = world.run([
        bash(WHERE),
        together([bash(WHERE).on("one"), view("nothing").on("one"), bash(WHERE).on("two")]),
        create("notes/a.txt", "needle\n").on("one"),
        call("grep", json!({"pattern": "needle", "path": "notes"})).on("one"),
        call("glob", json!({"pattern": "**/*.txt"})).on("one"),
        call("manual", json!({"article": "hosts"})).on("two"),
    ]);
    assert_ok(&run.results[0], "at-laptop");
    assert_ok(&run.results[1], "at-one");
    assert_failed(&run.results[2], "nothing");
    assert_ok(&run.results[3], "at-two");
    assert_eq!(world.read(one.path("notes/a.txt")), "needle\n");
    assert_ok(&run.results[5], "needle");
    assert_ok(&run.results[6], "a.txt");
    assert_ok(&run.results[7], "# Hosts");
    assert_eq!(connections(&world), 2);
}

#[test]
fn the_model_is_told_the_hosts_and_nothing_connects_before_it_is_used() {
    let world = World::new();
    for alias in ["devbox", "prod-1", "vault"] {
        world.remote(alias);
    }
    world.config("[hosts.\"prod-*\"]\naccess = \"read-only\"\n[hosts.vault]\naccess = \"off\"\n");
    let run = world.run([bash("true")]);
    assert_has(&run.requests[0].system, "Remotes: devbox, prod-1 (read-only).");
    assert_eq!(run.requests[0].system.matches("Remotes:").count(), 1);
    assert_eq!(world.ssh_calls(), [""; 0]);
}

#[test]
fn a_host_field_that_names_no_host_never_runs_locally() {
    let world = World::new();
    world.remote("one");
    let names = [json!("nowhere"), json!("-oProxyCommand=true"), json!(7), json!({"name": "one"}), json!([])];
    let run = world.run(names.map(|name| bash("touch ran").with("host", name)));
    run.results.iter().for_each(|result| assert_failed(result, "local, one"));
    assert!(!world.exists("ran") && world.ssh_calls().is_empty());
}

#[test]
fn an_alias_added_during_the_session_can_be_used() {
    let world = World::new();
    world.remote("late");
    world.sh("mv ~/.ssh/config ~/.ssh/later");
    let run =
        world.run([bash(WHERE).on("late"), bash("mv ~/.ssh/later ~/.ssh/config"), bash(WHERE).on("late")]);
    assert_failed(&run.results[0], "no host `late`");
    assert_ok(&run.results[2], "at-late");
}

#[test]
fn a_chatty_login_and_hostile_ssh_options_do_no_harm() {
    let world = World::new();
    let one = world.remote("one");
    one.on_login(
        r#"printf 'Welcome\n\377\376\n{"type":"hello"}\n{"id":1,"result":null}\nno newline'; echo motd >&2"#,
    );
    one.ssh_options(
        "RequestTTY force\n  RemoteCommand tmux attach\n  StdinNull yes\n  SessionType none\n  \
         ForkAfterAuthentication yes\n  PermitLocalCommand yes\n  LocalCommand echo hello\n  \
         IgnoreUnknown UseKeychain\n  UseKeychain yes",
    );
    let run = world.run([bash(WHERE).on("one"), bash(WHERE).on("one")]);
    assert_ok(&run.results[0], "at-one");
    assert_eq!(run.stderr.matches("RemoteCommand (tmux attach) is skipped").count(), 1, "{}", run.stderr);
}

#[test]
fn what_a_login_prints_later_loses_no_reply() {
    let world = World::new();
    let one = world.remote("one");
    one.on_login(
        "(until [ -e asked ]; do sleep 0.05; done; printf 'updates available'; touch told) </dev/null &",
    );
    let run = world.run([bash("touch asked; until [ -e told ]; do sleep 0.05; done; exit 7").on("one")]);
    assert_has(&run.results[0].text, "exit code 7");
}

#[test]
fn a_refused_login_is_told_in_its_own_words() {
    let world = World::new();
    world.remote("one").on_login("echo This account is not available.; exit 1");
    assert_has(&world.myco(["hosts", "check"]).exits(1).stdout, "`ssh one true`");
    let refusal = world.myco(["hosts", "install", "one"]).exits(1).stderr;
    ["account is not available", "`ssh one true`"].iter().for_each(|wanted| assert_has(&refusal, wanted));
}

#[test]
fn fish_and_tcsh_can_be_the_login_shell() {
    let world = World::new();
    for shell in ["fish", "tcsh"] {
        world
            .remote(shell)
            .on_login(&format!("exec {} -c \"$SSH_ORIGINAL_COMMAND\"", program(shell).display()));
        assert_ok(&world.run([bash(WHERE).on(shell)]).results[0], &format!("at-{shell}"));
    }
}

#[test]
fn myco_is_found_in_cargos_folder_or_where_the_config_says() {
    let world = World::new();
    for (alias, folder) in [("cargo", ".cargo/bin"), ("odd", "my tools")] {
        let remote = world.remote(alias);
        std::fs::create_dir_all(remote.path(folder)).unwrap();
        std::fs::rename(remote.myco(), remote.path(folder).join("myco")).unwrap();
    }
    world.remote("sly");
    world.config("[hosts.odd]\nmyco_path = \"~/my tools/myco\"\n[hosts.sly]\nmyco_path = \"$(touch x)\"\n");
    let run = world.run(["cargo", "odd", "sly"].map(|alias| bash(WHERE).on(alias)));
    assert_ok(&run.results[0], "at-cargo");
    assert_ok(&run.results[1], "at-odd");
    assert_failed(&run.results[2], "myco_path: $(touch x) is not installed");
    assert!(!world.exists(world.root.join("remotes/sly/x")));
}

#[test]
fn a_control_master_that_the_user_opened_is_reused() {
    let world = World::new();
    let one = world.remote("one");
    one.ssh_options(&format!("ControlPath {}/master", world.root.display()));
    let mut master = world.command(world.bin.join("ssh")).args(["-M", "-N", "one"]).spawn().unwrap();
    wait_until("the master's socket", || world.exists(world.root.join("master")));
    // As with a one-time code, no second login could succeed.
    world.write(world.root.join("ssh/user.pub"), "");
    assert_ok(&world.run([bash(WHERE).on("one")]).results[0], "at-one");
    assert!(master.try_wait().unwrap().is_none(), "myco ended the user's master");
    master.kill().unwrap();
    master.wait().unwrap();
}

#[test]
fn a_host_that_never_says_hello_times_out_with_what_it_printed() {
    let world = World::new();
    world.write("~/.ssh/config", "Host mute\n");
    world.executable("ssh", "echo 'Enter your code:'; echo $$ > pid; exec sleep 600");
    world.config("attach_timeout_secs = 2\n");
    let run = world.run([bash("true").on("mute"), bash("kill -0 $(cat pid) 2>/dev/null || echo gone")]);
    assert_failed(&run.results[0], "mute: cannot connect: timed out");
    assert_has(&run.results[0].text, "Enter your code:");
    assert_ok(&run.results[1], "gone");
}

#[test]
fn a_login_that_prints_without_end_is_given_up_even_with_no_timeout() {
    let world = World::new();
    world.remote("one").on_login("exec yes");
    world.config("attach_timeout_secs = 0\n");
    assert_failed(&world.run([bash("true").on("one")]).results[0], "lines and no hello");
}

#[test]
fn another_protocol_version_is_refused_with_both_versions_and_the_remedy() {
    let world = World::new();
    let one = world.remote("one");
    rewrite_hello(
        &world,
        &one,
        r#"sed 's/"protocol":1,"version":"[^"]*"/"protocol":2,"version":"9.9.9","new":[]/'"#,
    );
    world.config("[hosts.one]\nmyco_path = '~/.local/bin/myco'\n");
    let run = world.run([bash("touch ran").on("one")]);
    for wanted in ["wrong version", "9.9.9 (protocol 2)", env!("CARGO_PKG_VERSION"), "myco hosts install one"]
    {
        assert_failed(&run.results[0], wanted);
    }
    assert!(!world.exists(one.path("ran")));
}

#[test]
fn cwd_sets_the_directory_and_its_guidance_comes_once() {
    let world = World::new();
    let one = world.remote("one");
    world.remote("two");
    world.write(one.path("app/AGENTS.md"), "\u{feff}Never restart the database.\r\n");
    world.config("[hosts.one]\ncwd = \"~/app\"\n[hosts.two]\ncwd = \"gone\"\n");
    let run = world.run([bash("pwd").on("one"), bash("pwd").on("one"), bash("pwd").on("two")]);
    assert_lacks(&run.requests[0].raw, "Never restart");
    assert_ok(&run.results[0], "remotes/one/app\n");
    assert_has(&run.results[0].text, "AGENTS.md:\nNever restart the database.");
    assert_lacks(&run.results[1].text, "Never restart");
    assert_failed(&run.results[2], "cannot enter");
}

#[test]
fn the_model_is_told_once_of_a_remote_without_bash() {
    let world = World::new();
    let one = world.remote("one");
    let start = format!("PATH=/nowhere exec {} \"$@\"", host_binary().display());
    std::fs::remove_file(one.myco()).unwrap();
    world.executable(one.myco(), &start);
    let run = world.run([bash(WHERE).on("one"), bash(WHERE).on("one")]);
    assert_ok(&run.results[0], "no bash");
    assert_eq!(run.results[1].text, "at-one");
}

#[test]
fn a_remotes_guidance_cannot_link_out_of_its_project() {
    let world = World::new();
    let home = world.remote("one").home;
    world.sh(&format!("cd {}; mkdir app; echo SECRET > token; ln -s ../token app/AGENTS.md", home.display()));
    world.config("[hosts.one]\ncwd = '~/app'\n");
    let told = &world.run([bash("true").on("one")]).results[0].text;
    assert!(told.contains("outside the project") && !told.contains("SECRET"), "{told}");
}

#[test]
fn check_names_settings_that_cannot_work() {
    let world = World::new();
    world.remote("one");
    world.config("[hosts.one]\nmyco_path = '/opt/nope/myco'\n");
    assert_has(&world.myco(["hosts", "check"]).exits(1).stdout, "myco_path: /opt/nope/myco");
    world.config("[hosts.one]\naccess = 'workspace'\n");
    assert_has(&world.myco(["hosts", "check"]).run().stderr, "has a cwd");
}
