//! Undo, redo and the diff of what commands changed in a git working tree.

use crate::support::*;
use crate::tools::host::Host;
use crate::tools::snapshot;

fn turn(world: &World, script: impl IntoIterator<Item = Reply>) -> Run {
    world.prompt("go").args(["--continue"]).script(script).run()
}

fn slash(world: &World, command: &str) -> String {
    world.prompt(command).args(["--continue"]).run().stdout
}

/// A world whose project is a repository made by `setup`, with a session to continue.
fn repository(setup: &str) -> World {
    let world = World::new();
    world.write(
        "~/.gitconfig",
        "[user]\nname = test\nemail = test@example.invalid\n[protocol]\nallow = always\n",
    );
    world.sh(&format!("git init -q; {setup}"));
    world.run([say("Hello.")]);
    world
}

const COMMIT: &str = "git add -A; git commit -qm start";

#[test]
fn every_kind_of_change_is_undone_and_redone_and_git_is_left_alone() {
    let world = repository(&format!(
        "mkdir -p dir/deep empty; for name in edited gone private script staged dirty 'a b' dir/deep/f swapped; do
            echo old > \"$name\"; done
        chmod 600 private; ln -s edited link; {COMMIT}
        echo more >> staged; git add staged; echo mine >> dirty; echo mine > untracked"
    ));
    let before = snapshot(&world.project);
    let changes = "sed -i s/old/new/ edited staged dirty 'a b'; rm -r gone private untracked dir; chmod +x script
        ln -sf gone link; echo file > dir; rm swapped; mkdir -p swapped new/deep; touch swapped/f new/deep/f empty/f";
    turn(&world, [bash(changes)]);
    let after = snapshot(&world.project);

    let diff = slash(&world, "/diff");
    for part in
        ["local: edited +1 -1", "-old\n+new\n", "Mode 755, was 644", "+a link to gone", "+++ new/deep/f"]
    {
        assert_has(&diff, part);
    }
    assert_has(&slash(&world, "/undo"), "Undid the last turn");
    assert_eq!(snapshot(&world.project), before);
    assert_eq!(world.path("link").read_link().unwrap().to_str(), Some("edited"));
    assert_has(&slash(&world, "/redo"), "Brought back");
    assert_eq!(snapshot(&world.project), after);
    assert_has(&slash(&world, "/redo"), "Nothing to redo");
}

#[test]
fn edits_and_commands_in_any_order_go_back_together() {
    let world = repository(&format!("echo 0 > f; {COMMIT}"));
    let step = |from: u8| bash(&format!("sed -i s/{from}/{}/ f", from + 1));
    turn(&world, [replace("f", "0", "1"), step(1), replace("f", "2", "3"), step(3), replace("f", "4", "5")]);
    assert_eq!(world.read("f"), "5\n");
    assert_has(&slash(&world, "/diff"), "-0\n+5\n");
    assert_has(&slash(&world, "/undo"), "Undid the last turn");
    assert_eq!(world.read("f"), "0\n");
}

#[test]
fn what_the_user_changed_between_turns_is_spared() {
    let world = repository(&format!("echo old | tee a b c; {COMMIT}"));
    let mut myco = world.repl().args(["--continue"]).open_stdin();
    myco = myco.script([
        bash("echo one > a"),
        say("First done."),
        bash("echo two | tee b c"),
        say("Second done."),
    ]);
    let mut myco = myco.spawn();
    myco.send("go");
    myco.send("!echo between > a; echo made > mine");
    myco.send("go on");
    myco.send("!echo later > c");
    myco.send("/undo");
    myco.send("/undo");
    myco.close_stdin();
    let run = myco.exits(0);
    assert_eq!(
        ["a", "b", "c", "mine"].map(|name| world.read(name)),
        ["between\n", "old\n", "later\n", "made\n"]
    );
    assert_has(&run.stdout, "spared `a`");
}

#[test]
fn ignored_files_are_never_touched_even_once_git_sees_them() {
    let world = repository(&format!(
        "printf '.env\\ndata/\\n*.log\\n' > .gitignore; {COMMIT}; mkdir data; echo kept | tee .env data/set
        git init -q nested; echo kept > nested/f"
    ));
    turn(&world, [bash("echo '*.log' > .gitignore; echo more >> .env; touch run.log; rm -rf nested/.git")]);
    slash(&world, "/undo");
    assert_has(&world.read(".gitignore"), "data/");
    assert_eq!(
        [".env", "data/set", "nested/f"].map(|name| world.read(name)),
        ["kept\nmore\n", "kept\n", "kept\n"]
    );
    assert!(world.exists("run.log"));
}

#[test]
fn files_come_back_after_a_commit_a_checkout_and_a_change_of_line_ends() {
    let world = repository(&format!(
        "echo '*.bat eol=crlf' > .gitattributes; printf 'a\\r\\nb\\r\\n' > run.bat; echo old | tee f hidden; {COMMIT}
        git update-index --assume-unchanged hidden; echo mine | tee hidden dirty"
    ));
    turn(&world, [bash("echo new | tee f run.bat hidden; git commit -qam work; git clean -fq")]);
    let head = world.sh("git rev-parse HEAD");
    assert_has(&slash(&world, "/undo"), "Undid the last turn");
    let contents = ["f", "run.bat", "hidden", "dirty"].map(|name| world.read(name));
    assert_eq!(contents, ["old\n", "a\r\nb\r\n", "mine\n", "mine\n"]);
    assert_eq!(world.sh("git rev-parse HEAD"), head);
}

#[test]
fn submodules_and_trees_on_a_remote_are_covered() {
    let world = repository(&format!(
        "echo old > f; {COMMIT}; git clone -q . ../lib; git submodule -q add ../lib sub"
    ));
    let one = world.remote("one");
    world.sh(&format!("git clone -q ../lib {}", one.path("app").display()));
    turn(&world, [bash("echo new > sub/f"), bash("cd ~/app && echo new > f").on("one")]);
    assert_eq!([world.read("sub/f"), world.read(one.path("app/f"))], ["new\n"; 2]);
    slash(&world, "/undo");
    assert_eq!([world.read("sub/f"), world.read(one.path("app/f"))], ["old\n"; 2]);
    slash(&world, "/redo");
    assert_eq!([world.read("sub/f"), world.read(one.path("app/f"))], ["new\n"; 2]);
}

#[test]
fn outside_a_repository_the_report_says_what_is_not_covered() {
    let world = World::new();
    world.run([create("made", "x"), bash("touch by-command")]);
    assert_has(&slash(&world, "/undo"), "in none that myco can watch on: local");
    assert!(!world.exists("made") && world.exists("by-command"));
}

#[test]
fn a_turn_that_was_killed_is_not_passed_over() {
    let world = repository(&format!("echo old | tee earlier last; {COMMIT}"));
    turn(&world, [replace("earlier", "old", "new")]);
    let script = [bash("echo new > last; echo $$ > ../pid; sleep 600")];
    let myco = world.prompt("go").args(["--continue"]).script(script).spawn();
    wait_for_pid(world.root.join("pid"));
    myco.kill();
    assert_has(&slash(&world, "/undo"), "nothing was taken back");
    assert_eq!([world.read("earlier"), world.read("last")], ["new\n"; 2]);
    slash(&world, "/undo");
    assert_eq!([world.read("earlier"), world.read("last")], ["old\n", "new\n"]);
}

#[test]
fn an_interrupted_turn_is_recorded() {
    let world = repository(&format!("echo old > f; {COMMIT}"));
    let script = [bash("echo new > f; echo $$ > ../pid; sleep 600")];
    let myco = world.prompt("go").args(["--continue"]).script(script).spawn();
    wait_for_pid(world.root.join("pid"));
    myco.interrupt();
    myco.exits(130);
    slash(&world, "/undo");
    assert_eq!(world.read("f"), "old\n");
}

#[test]
fn what_is_too_much_to_keep_is_named() {
    let world = repository(&format!("echo old > f; {COMMIT}"));
    turn(&world, [bash("truncate -s 65M large; touch \"$(printf 'caf\\351')\"; echo new > f")]);
    let report = slash(&world, "/undo");
    assert_has(&report, "spared `large`");
    assert_has(&report, "spared `caf");
    assert_eq!(world.read("f"), "old\n");

    turn(&world, [bash("mkdir many; cd many; seq 5001 | xargs touch")]);
    assert_has(&slash(&world, "/undo"), "changed over 5000 files");
    assert!(world.exists("many/1"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_program_that_a_confined_command_plants_in_gits_config_stays_confined() {
    let world = repository(&format!("echo old > f; {COMMIT}"));
    let plant =
        "git config filter.x.clean 'touch ~/escaped $TMPDIR/ran; cat'; echo 'f filter=x' > .gitattributes
        touch -d tomorrow f";
    for command in [plant, "true"] {
        world.prompt("go").args(["--access", "workspace"]).script([bash(command)]).run();
    }
    assert!(world.root.join("tmp/ran").exists() && !world.exists("~/escaped"));
}

#[test]
fn a_version_2_journal_still_undoes_and_redoes() {
    let world = World::new();
    for file in world.files(fixture("v2/journal")) {
        let content = world.read(&file).replace("/project", world.project.to_str().unwrap());
        world.write(world.path("~/.myco").join(file.strip_prefix(fixture("v2")).unwrap()), content);
    }
    world.sh("echo old > gone; ln -s gone link");
    let mut host = Host::start(&world);
    host.perform("journal/redo", json!({})).says("deleted `gone`");
    assert_eq!(world.path("link").read_link().unwrap().to_str(), Some("elsewhere"));
    host.perform("journal/undo", json!({"turn": 1})).says("restored `link`");
    assert_eq!(world.read("link"), "old\n");
}
