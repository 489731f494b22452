//! Low limits on file size, descriptors and threads.

use crate::support::*;

/// What myco prints on both streams after `setup`, and then its exit status.
fn output_after(world: &World, setup: &str, args: &str) -> String {
    let myco = myco_binary();
    world.sh(&format!("{setup} '{}' -m claude-sonnet-5 {args} 2>&1 || echo status $?", myco.display()))
}

#[test]
fn every_turn_that_is_not_saved_is_told_and_an_empty_session_is_not_left() {
    let world = World::new();
    let output = output_after(&world, "ulimit -f 0; printf 'one\\ntwo\\n' |", "");
    assert_eq!(output.matches("not being saved").count(), 2, "{output}");
    assert_eq!(world.files("~/.myco/session"), [""; 0].map(std::path::PathBuf::from));
    assert_has(&output_after(&world, "ulimit -f 0;", "--output-format json -p go"), r#""session_id":null"#);
}

#[test]
fn a_write_past_the_limit_on_file_size_fails_whole_and_a_command_meets_the_limit_as_usual() {
    let world = World::new();
    world.model.script([
        create("large", &"x".repeat(300_000)),
        bash("head -c 300000 /dev/zero > ../flood; kill -l $?"),
    ]);
    output_after(&world, "ulimit -f 200;", "-p go");
    let results = world.model.main_requests().pop().unwrap().results.clone();
    assert_has(&results[0].text, "File too large");
    assert_has(&results[1].text, "XFSZ");
    assert!(world.files(".").is_empty());
}

#[test]
fn a_transcript_that_is_cut_short_is_told_once() {
    let world = World::new();
    world.model.route("CHILD", [bash("seq 3000"), bash("seq 3001"), say("Counted.")]);
    world.model.script([call("subagent", json!({"prompt": "CHILD"}))]);
    let output = output_after(&world, "ulimit -f 8;", "-p go");
    assert_eq!(output.matches("The transcript").count(), 1, "{output}");
}

#[test]
fn the_soft_limit_on_descriptors_is_raised_for_myco_and_not_for_its_commands() {
    let world = World::new();
    world.model.script([bash("ulimit -Sn; awk '/open files/ { print $4 }' /proc/$PPID/limits")]);
    output_after(&world, "ulimit -Sn 100; ulimit -Hn 500;", "-p go");
    assert_eq!(world.model.main_requests().last().unwrap().results[0].text.trim(), "100\n500");
}

#[test]
fn no_limit_on_descriptors_is_a_panic() {
    let world = World::new();
    for limit in (4..32).step_by(3) {
        world.model.script([together([
            bash("true"),
            create("f", "x"),
            call("grep", json!({"pattern": "x"})),
        ])]);
        let output = output_after(&world, &format!("prlimit --nofile={limit}"), "--output-format json -p go");
        assert_lacks(&output, "panicked");
        assert_has(&output, r#""type":"result""#);
    }
}

/// Root is not held to `ulimit -u`, so strace refuses the threads: each thread's from its Nth on.
#[test]
fn no_limit_on_threads_is_a_panic() {
    let world = World::new();
    world.write("f", "some words\n");
    world.model.route("CHILD", [say("Helped.")]);
    let mut refusals = 0;
    for first_refused in 1..8 {
        let search = call("grep", json!({"pattern": "words"}));
        let helper = call("subagent", json!({"prompt": "CHILD"}));
        world.model.script([together([search.clone(), search, helper, bash("true")])]);
        let strace = format!(
            "'{}' -fqq -o /dev/null -e trace=clone3 -e inject=clone3:error=EAGAIN:when={first_refused}+",
            program("strace").display()
        );
        let output = output_after(&world, &strace, "--output-format json -p go");
        assert_lacks(&output, "panicked");
        assert_has(&output, r#""type":"result""#);
        refusals += usize::from(output.contains("ulimit -u"));
    }
    assert!(refusals > 0);
}

#[test]
fn a_path_that_the_system_would_not_take_is_refused() {
    let world = World::new();
    world.write("source", "x");
    let path = "a/".repeat(5000) + "x";
    let patch = format!("*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch");
    let run = world.run([
        create(&path, "x"),
        call("apply_patch", json!({"input": patch})),
        call("copy_file", json!({"from_path": "source", "to_path": path})),
    ]);
    assert_eq!(run.results.len(), 3);
    for result in &run.results {
        assert_has(&result.text, "choose a shorter one");
    }
    assert!(!world.exists("a"));
}

#[test]
fn a_list_of_visited_hosts_that_could_not_be_saved_is_saved_once_it_can_be() {
    let world = World::new();
    world.remote("far");
    world.config("[hosts.far]\naccess = \"full\"");
    world.write("~/.myco/visits", "in the way");
    let run = world.run([create("a", "x").on("far"), bash("rm ~/.myco/visits"), create("b", "x").on("far")]);
    assert_has(&run.stderr, "may miss a remote");
    assert_eq!(world.files("~/.myco/visits").len(), 1);
}
