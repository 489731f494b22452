//! The host tools give the same results over every kind of link.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::*;

/// A name that would run a command, or be taken for an option or a pattern, if it were not data.
const ODD_NAME: &str = "-it's $(touch oops) `x` *\\ %s é\n.conf";

#[test]
fn an_installed_myco_serves_the_tools() {
    let world = World::new();
    exercise(&world, &world.remote("far"));
}

#[test]
fn the_uploaded_small_host_serves_the_tools() {
    let world = World::new();
    world.keep_small_host();
    exercise(&world, &world.bare_remote("far"));
}

#[test]
fn plain_sh_serves_the_tools() {
    let world = World::new();
    world.config(NO_UPLOAD);
    exercise(&world, &world.bare_remote("far"));
}

#[test]
fn busybox_serves_the_tools() {
    let world = World::new();
    world.config(NO_UPLOAD);
    exercise(&world, &world.busybox_remote("far", &[]));
}

#[test]
fn bash_as_sh_serves_the_tools_without_setsid_or_base64_as_on_a_mac() {
    let world = World::new();
    world.config(NO_UPLOAD);
    let far = world.bare_remote("far");
    world.make_busybox_root(&far.path("root"), &["sh", "setsid", "base64"]);
    std::os::unix::fs::symlink(program("bash"), far.path("root/bin/sh")).unwrap();
    far.on_login("PATH=$HOME/root/bin");
    exercise(&world, &far);
}

fn exercise(world: &World, far: &Remote) {
    commands(world);
    sessions(world, far);
    searches(world, far);
    jobs(world, far);
    edits_copies_and_undo(world, far);
}

fn on_far(world: &World, script: impl IntoIterator<Item = Reply>) -> Vec<ToolResult> {
    world.run(script.into_iter().map(|reply| reply.on("far"))).results
}

fn commands(world: &World) {
    let input = format!("-n 'a\\b' %s \0\u{7f}é\n{}", "x".repeat(200_000));
    let results = on_far(
        world,
        [
            bash(WHERE),
            bash("echo out; echo 'it'\\''s é' >&2; exit 7"),
            bash("cat > input; wc -c < input").with("stdin", input.as_str()),
            bash("cat; echo $PAGER"),
            bash("mkdir -p sub; seq 20000"),
            bash("pwd").with("cwd", "sub"),
            bash("touch ran").with("cwd", "missing"),
            bash("echo began; sleep 600 & echo $! > pid; wait").with("timeout_ms", 1500),
            bash("while grep -qs '^State:.[^Z]' /proc/$(cat pid)/status; do sleep 1; done; echo gone"),
            bash("sleep 600 & echo left"),
        ],
    );
    assert_ok(&results[0], "at-far");
    assert_eq!(results[1].text, "out\nit's é\n[exit code 7]");
    assert_eq!(results[2].text, input.len().to_string());
    assert_eq!(results[3].text, "cat");
    assert_ok(&results[4], "bytes left out");
    assert!(results[4].text.ends_with("19999\n20000"));
    assert!(results[5].text.ends_with("/sub"));
    assert_failed(&results[6], "there is no directory");
    assert_failed(&results[7], "began\n");
    assert_failed(&results[7], "timed out");
    assert_eq!(results[8].text, "gone");
    assert_ok(&results[9], "left\n[a background process lives on");
}

fn sessions(world: &World, far: &Remote) {
    let shell = |action: &str, stdin: &str| {
        call("bash", json!({"action": action, "session_id": "s", "stdin": stdin, "idle_ms": 50}))
    };
    let sleeper = far.path("sleeper");
    let ended_sleeper = sleeper.clone();
    let results = on_far(
        world,
        [
            shell("start", "answer=41; cd sub"),
            shell("write", "sh -c 'echo $$ > ../sleeper; exec sleep 600'"),
            step(move |_| {
                wait_for_pid(&sleeper);
                shell("write", "\u{3}").on("far")
            }),
            step(move |_| {
                wait_until("the sleep to end", || !is_alive(wait_for_pid(&ended_sleeper)));
                shell("write", "echo $((answer + 1)) ${PWD##*/}; echo errors-too >&2; exit 3")
                    .with("idle_ms", 30_000)
                    .on("far")
            }),
            call("bash", json!({"action": "start", "session_id": "c", "command": "cat"})),
            call("bash", json!({"action": "close", "session_id": "c"})),
        ],
    );
    assert_ok(&results[0], "Started session");
    for wanted in ["42 sub\n", "errors-too", "exit code 3"] {
        assert_ok(&results[3], wanted);
    }
    assert_ok(&results[5], "closed");
}

fn searches(world: &World, far: &Remote) {
    for (path, content) in [
        (".gitignore", "build/\n*.log\n"),
        ("src/a.rs", "one\nfn Needle1() {}\nthree\n\n\n\nlet needle22 = 1;\n"),
        ("src/deep/.gitignore", "b.rs\n"),
        ("src/deep/b.rs", "needle3\n"),
        ("src/data.bin", "\0needle4\n"),
        ("build/c.rs", "needle5\n"),
        ("run.log", "needle6\n"),
    ] {
        world.write(far.path("app").join(path), content);
    }
    let grep = |pattern: &str| call("grep", json!({"pattern": pattern, "path": "app"}));
    let results = on_far(
        world,
        [
            bash("true"),
            grep(r"needle\d+"),
            grep(r"needle1\b").with("ignore_case", true).with("context", 1),
            grep(r"^\w{5}$"),
            grep(r"one\nfn"),
            grep("needle5").with("path", "app/build"),
            call("glob", json!({"pattern": "*.rs", "path": "app"})),
            view("app"),
            grep("x").with("path", "nowhere"),
        ],
    );
    assert_eq!(results[1].text, "app/src/a.rs:7:let needle22 = 1;");
    assert_eq!(results[2].text, "app/src/a.rs-1-one\napp/src/a.rs:2:fn Needle1() {}\napp/src/a.rs-3-three");
    assert_eq!(results[3].text, "app/src/a.rs:3:three");
    assert_ok(&results[4], "app/src/a.rs:2:fn");
    assert_eq!(results[5].text, "app/build/c.rs:1:needle5");
    assert_eq!(results[6].text, "app/src/a.rs");
    assert_eq!(results[7].text, ".gitignore\nsrc/\nsrc/a.rs\nsrc/data.bin\nsrc/deep/");
    assert_failed(&results[8], "no such file or folder");
}

fn jobs(world: &World, far: &Remote) {
    let job = |action: &str, id: &str| call("job", json!({"action": action, "job_id": id}));
    let results = on_far(
        world,
        [
            start_job("slow", "until [ -e go ]; do sleep 1; done; echo \"it's $((6*7))\"; exit 7"),
            start_job("endless", "echo $$ > pid; exec sleep 600"),
            start_job("slow", "true"),
        ],
    );
    assert_ok(&results[0], "running");
    assert_failed(&results[2], "still running");
    let endless = wait_for_pid(far.path("pid"));
    world.write(far.path("go"), "");
    let results =
        on_far(world, [job("wait", "slow"), job("kill", "endless"), call("job", json!({"action": "list"}))]);
    assert_ok(&results[0], "exit code 7");
    assert_ok(&results[0], "it's 42");
    assert_ok(&results[1], "killed");
    assert_ok(&results[2], "- slow: exit code 7");
    wait_for_death(endless);
}

fn edits_copies_and_undo(world: &World, far: &Remote) {
    let latin = b"caf\xe9\r\nport = 80\r\n";
    let odd = world.write(far.path("etc").join(ODD_NAME), latin);
    fs::set_permissions(&odd, fs::Permissions::from_mode(0o640)).unwrap();
    let linked = world.write(far.path("etc/linked"), "one\n");
    fs::hard_link(&linked, far.path("etc/second-name")).unwrap();
    std::os::unix::fs::symlink("linked", far.path("etc/link")).unwrap();
    let doomed = world.write(far.path("etc/doomed"), "x\n");
    // Over one block of a far read.
    let blob: Vec<u8> = (0..=255).cycle().take((1 << 20) + 1000).collect();
    fs::set_permissions(world.write("blob", &blob), fs::Permissions::from_mode(0o750)).unwrap();

    let replace = |path: &str, old: &str, new: &str| {
        let input = json!({"command": "str_replace", "path": path, "old_str": old, "new_str": new});
        call("str_replace_based_edit_tool", input).on("far")
    };
    let patch =
        "*** Begin Patch\n*** Add File: etc/added\n+added\n*** Delete File: etc/doomed\n*** End Patch";
    let results = world
        .run([
            replace(&format!("etc/{ODD_NAME}"), "80", "81"),
            replace("etc/link", "one", "two"),
            create("new/deep/file", "made\n").on("far"),
            view("etc/doomed").on("far"),
            call("apply_patch", json!({"input": patch})).on("far"),
            copy_file(("local", "blob"), ("far", "etc/")),
            copy_file(("far", "etc/blob"), ("local", "back")),
            call("grep", json!({"pattern": "port = 8", "path": "etc"})).on("far"),
        ])
        .results;
    for result in &results {
        assert!(!result.is_error, "{}", result.text);
    }
    assert_eq!(fs::read(&odd).unwrap(), b"caf\xe9\r\nport = 81\r\n");
    assert_eq!(odd.metadata().unwrap().mode() & 0o777, 0o640);
    assert_eq!(world.read(far.path("etc/second-name")), "two\n");
    assert_eq!(world.read(far.path("new/deep/file")), "made\n");
    assert_eq!(world.read(far.path("etc/added")), "added\n");
    assert!(!world.exists(&doomed) && !world.exists(far.path("oops")));
    assert!(fs::read(world.path("back")).unwrap() == blob);
    assert_eq!(world.path("back").metadata().unwrap().mode() & 0o777, 0o750);
    assert_has(&results[7].text, ".conf:2:port = 81");

    assert_has(&world.prompt("/diff").args(["-c"]).run().stdout, "+two");
    assert_has(&world.prompt("/undo").args(["-c"]).run().stdout, "Undid the last turn");
    assert_eq!(fs::read(&odd).unwrap(), latin);
    assert_eq!(world.read(&linked), "one\n");
    assert_eq!(world.read(&doomed), "x\n");
    assert!(!world.exists(far.path("new")));
    assert_eq!(world.files(far.path("etc")).len(), 5);
}
