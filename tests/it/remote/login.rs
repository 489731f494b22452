//! The login environment of a remote, and a host's `init`.

use super::*;

/// The same remote twice: with myco, and with nothing but its shell.
fn on_both_kinds(world: &World, test: impl Fn(&Remote)) {
    test(&world.remote("full"));
    test(&world.bare_remote("bare"));
}

fn wait_for_job(id: &str) -> Reply {
    call("job", json!({"action": "wait", "job_id": id}))
}

#[test]
fn commands_get_the_login_environment_which_is_read_once_and_in_silence() {
    let world = World::new();
    on_both_kinds(&world, |remote| {
        remote.on_login("export SHELL=/bin/bash");
        world.executable(remote.path("conda/bin/sort"), "echo the users own sort");
        // What is left running holds the login's output open, and `read` must not take myco's input.
        let profile =
            "echo Welcome; echo Beware >&2; echo >> ~/logins; read answer; sleep 600 &\n. ~/.bashrc";
        world.write(remote.path(".bash_profile"), profile);
        let for_terminals = "case $- in *i*) ;; *) return ;; esac\nPATH=~/conda/bin:$PATH\nexport NOTE=\"it's\ntwo\"
                             conda() { echo \"conda $1\"; }; module() { echo \"module $1\"; }; export -f module";
        world.write(remote.path(".bashrc"), for_terminals);
        let calls = [bash("sort"), bash("echo \"$NOTE\"; conda activate; module load")];
        let run = world.run(calls.map(|call| call.on(&remote.alias)));
        assert_ok(&run.results[0], "the users own sort");
        assert_eq!(run.results[1].text.trim(), "it's\ntwo\nconda activate\nmodule load");
        assert_eq!(world.read(remote.path("logins")), "\n");
        for chatter in ["Welcome", "Beware"] {
            assert_lacks(&(run.last_request().raw.clone() + &run.stderr), chatter);
        }
    });
}

#[test]
fn folders_that_the_login_drops_from_path_keep_their_place() {
    let world = World::new();
    let remote = world.remote("one");
    remote.on_login("export SHELL=/bin/sh PATH=/site/bin:/usr/bin:/bin:/games");
    world.write(remote.path(".profile"), "PATH=/conda/bin:/usr/bin:/bin");
    let run = world.run([bash("echo at-$PATH").on("one")]);
    assert_ok(&run.results[0], "at-/conda/bin:/site/bin:/usr/bin:/bin:/games:");
}

#[test]
fn the_login_shell_may_be_any_or_may_give_way_to_another() {
    let world = World::new();
    let remote = world.remote("one");
    let logins = [
        ("fish", ".config/fish/config.fish", "set -x SEEN fish"),
        ("tcsh", ".login", "setenv SEEN tcsh"),
        ("sh", ".profile", "export SEEN=sh"),
        ("bash", ".bash_profile", "export SEEN=bash; case $- in *i*) exec true ;; esac"),
    ];
    for (shell, file, lines) in logins {
        remote.on_login(&format!("export SHELL={:?}", program(shell)));
        world.write(remote.path(file), format!("{lines}\n"));
        assert_eq!(world.run([bash("echo $SEEN").on("one")]).results[0].text.trim(), shell);
    }
}

#[test]
fn login_files_that_hang_or_fail_are_named_and_can_be_left_out() {
    let world = World::new();
    let remote = world.remote("one");
    remote.on_login("export SHELL=/bin/sh");
    world.config("attach_timeout_secs = 4");
    for (profile, cause) in [("echo $$ > pid; sleep 600", "took over 4"), ("exit 1", "ended before")] {
        world.write(remote.path(".profile"), profile);
        let run = world.run([bash(WHERE).on("one")]);
        assert_ok(&run.results[0], "at-one");
        assert_has(&run.results[0].text, cause);
        assert_has(&run.stderr, "lack the login environment");
    }
    wait_for_death(wait_for_pid(remote.path("pid")));

    world.config("[hosts.one]\nlogin_env = false");
    assert_eq!(world.run([bash(WHERE).on("one")]).results[0].text.trim(), "at-one");
}

#[test]
fn init_runs_before_commands_jobs_and_shells_and_leaves_their_folder_and_input_alone() {
    let world = World::new();
    world.config("[hosts.'*']\ninit = \"echo Loaded\\r\\ncd /; read line\\r\\nexport CUDA=twelve\"\n");
    let test = |host: &str, folder: &std::path::Path| {
        let calls = [
            bash("echo $CUDA $PWD; cat").with("stdin", "typed"),
            start_job("j", "echo job-$CUDA"),
            wait_for_job("j"),
            call(
                "bash",
                json!({"action": "start", "session_id": "s", "stdin": "echo shell-$CUDA; exit", "idle_ms": 20000}),
            ),
        ];
        let run = world.run(calls.map(|call| call.on(host)));
        assert_ok(&run.results[0], &format!("twelve {}\ntyped", folder.display()));
        assert_ok(&run.results[2], "job-twelve");
        assert_ok(&run.results[3], "shell-twelve");
        assert_lacks(&run.last_request().raw, "Loaded");
    };
    on_both_kinds(&world, |remote| test(&remote.alias, &remote.home));
    test("local", &world.project);
}

#[test]
fn a_command_does_not_run_after_an_init_that_fails() {
    let world = World::new();
    world.config("[hosts.'*']\ninit = 'source venv/bin/activate'\n");
    on_both_kinds(&world, |remote| {
        let run = world.run([bash("touch made").on(&remote.alias)]);
        assert_has(&run.results[0].text, "venv/bin/activate: No such file");
        assert_has(&run.results[0].text, "nothing was run");
        assert!(!world.exists(remote.path("made")));
    });
}

#[test]
fn init_is_confined_as_the_command_is_and_is_never_dropped_by_an_older_host() {
    let world = World::new();
    let remote = world.remote("one");
    world.config("[hosts.one]\naccess = 'read-only'\ninit = 'touch ~/escaped; export SEEN=yes'\n");
    assert_ok(&world.run([bash("echo seen-$SEEN").on("one")]).results[0], "seen-yes");
    assert!(!world.exists(remote.path("escaped")));

    rewrite_hello(&world, &remote, "sed 's/\"init\",//; s/,\"init\"//'");
    assert_failed(&world.run([bash("true").on("one")]).results[0], "too old to run the host's `init`");
}

#[test]
fn a_container_keeps_its_own_path_and_its_engine_is_found_on_the_logins() {
    let world = World::new();
    let remote = world.remote("one");
    remote.on_login("export SHELL=/bin/sh");
    world.write(remote.path(".profile"), "PATH=$HOME/engines:$PATH; echo >> logins");
    world.executable(remote.path("engines/enter"), "PATH=/image/bin:$PATH exec \"$@\"");
    world.config("[hosts.'one/box']\ncommand = ['enter']\n");
    assert_ok(&world.run([bash("echo at-${PATH%%:*}").on("one/box")]).results[0], "at-/image/bin");
    assert_eq!(world.read(remote.path("logins")), "\n");
}
