//! A wave's worker in a worktree of its own.

use super::waves::{apply_first, hand_in, told_to_worker};
use super::{follow_up, subagent};
use crate::support::*;

const WORKTREES: &str = "~/.cache/myco/worktrees";

fn project() -> World {
    let world = super::waves::world();
    world.sh("echo one > a.txt; echo old > gone.txt; echo build/ > .gitignore");
    world.git_commit();
    world
}

fn in_worktree() -> Reply {
    subagent("forge", "WORKER").with("worktree", true)
}

fn done() -> Reply {
    call("wave_submit", json!({"status": "done"}))
}

#[test]
fn a_worker_edits_and_tests_a_copy_with_the_uncommitted_work_and_only_its_change_lands() {
    let world = project();
    world.sh("echo staged >> a.txt; git add a.txt; echo untracked > new.txt");
    let repository = "find .git -type f | sort | xargs cksum";
    let before = world.sh(repository);
    let work = "cat a.txt new.txt; git log --format=%s; mkdir build; echo x > build/out; rm gone.txt
        echo 'exit 0' > run.sh; chmod +x run.sh; git add -A; git branch mine";
    let escapes = bash(&format!("echo x > {}/a.txt; echo x > ~/stray", world.project.display()));
    let by_editor = create(&world.path("made").display().to_string(), "x");
    world.model.route("WORKER", [bash(work), replace("a.txt", "one", "1"), escapes, by_editor, done()]);
    let run = world.prompt("fan out").script([in_worktree(), bash("cat a.txt"), apply_first()]).run();

    assert_has(&told_to_worker(&world)[0].text, "one\nstaged\nuntracked\nchange");
    assert_eq!(run.results[1].text.trim_end(), "one\nstaged");
    assert_has(&run.results[2].text, "3 files");
    assert_eq!(world.sh("./run.sh; cat a.txt; ls"), "1\nstaged\na.txt\nnew.txt\nrun.sh\n");
    assert!(!world.exists("~/stray"));
    assert_eq!(world.sh(repository), before);
    assert_eq!(world.path(WORKTREES).read_dir().unwrap().count(), 0);
    assert_eq!(world.path("~/.myco/caches").read_dir().unwrap().count(), 0);
    assert_lacks(&world.prompt("/diff").args(["-c"]).run().stdout, "worktrees");
}

#[test]
fn the_rules_of_a_wave_bind_a_worktree_too() {
    let world = project();
    world.sh("seq 1000 > long.txt");
    let work = "seq 500 > long.txt; echo {} > package.json; printf '\\377' > blob; ln -s ~ link";
    let tail: String = (501..=1000).map(|number| format!("{number}\n")).collect();
    let meant = hand_in(json!([{"path": "long.txt", "edits": [{"old_str": tail, "new_str": ""}]}]));
    world.model.route("WORKER", [bash(work), done(), bash("rm package.json blob link"), meant]);
    let run = world.prompt("fan out").script([in_worktree(), apply_first()]).run();
    for cause in [
        "drop 500 of 1000 lines",
        "\"package.json\": deny-list",
        "\"blob\": it is not UTF-8",
        "\"link\": it is a symbolic link",
    ] {
        assert_has(&told_to_worker(&world)[1].text, cause);
    }
    assert_has(&run.results[1].text, "edited long.txt (+0 -500");
}

#[test]
fn a_file_that_the_user_changed_meanwhile_is_not_overwritten_and_a_follow_up_can_redo_it() {
    let world = project();
    let first = [bash("echo two >> a.txt; echo kept > b.txt"), done(), say("Done.")];
    let second = [bash("cat b.txt; echo two >> a.txt"), done(), say("Done.")];
    world.model.route("WORKER", first.into_iter().chain(second));
    let script =
        [in_worktree(), bash("echo mine >> a.txt"), apply_first(), follow_up("It was stale"), apply_first()];
    let run = world.prompt("fan out").script(script).run();
    assert_has(&run.results[2].text, "stale read");
    assert_has(&world.model.requests_of("WORKER").pop().unwrap().user_text(), "do them again: a.txt");
    assert_eq!(world.read("a.txt") + &world.read("b.txt"), "one\nmine\ntwo\nkept\n");
}

#[test]
fn from_a_subfolder_the_paths_start_there() {
    let world = project();
    world.write("app/main.txt", "old\n");
    world.model.route("WORKER", [bash("echo new > app/main.txt"), done()]);
    world.prompt("fan out").dir("app").script([in_worktree(), apply_first()]).run();
    assert_eq!(world.read("app/main.txt"), "new\n");
}

#[test]
fn the_worktree_is_removed_after_a_kill() {
    let world = project();
    world.model.route("WORKER", [bash("mkdir -p locked/in; chmod 500 locked; touch begun; sleep 600")]);
    let myco = world.prompt("fan out").script([in_worktree()]).spawn();
    wait_for("the worker's command", || {
        world.files(WORKTREES).into_iter().find(|file| file.ends_with("begun"))
    });
    myco.kill();
    wait_for("the worktree to go", || (world.path(WORKTREES).read_dir().unwrap().count() == 0).then_some(()));
}

#[test]
fn a_worktree_needs_a_repository_a_worker_and_leave_to_write() {
    let bare = super::waves::world();
    let run =
        bare.prompt("fan out").script([in_worktree(), subagent("scout", "x").with("worktree", true)]).run();
    assert_has(&run.results[0].text, "needs a git repository");
    assert_has(&run.results[1].text, "is for forge");
    let world = project();
    assert_has(
        &world.prompt("fan out").args(["--plan"]).script([in_worktree()]).run().results[0].text,
        "read-only",
    );
    assert!(!world.exists(WORKTREES));
}

#[test]
fn deny_rules_hold_in_a_worktree_and_for_what_it_hands_in() {
    let world = project();
    world.write("private/notes.txt", "medlar\n");
    world.config(
        "[wave]\nenabled = true\n[permissions]\ndeny = [\"Read(./private/**)\", \"Edit(./a.txt)\"]\n",
    );
    world.model.route("WORKER", [bash("ls; for f in *.txt; do echo x >> $f; done"), done()]);
    world.prompt("fan out").script([in_worktree(), apply_first()]).run();
    let told = told_to_worker(&world);
    assert_eq!(told[0].text.lines().collect::<Vec<_>>(), ["a.txt", "gone.txt"]);
    assert_has(&told[1].text, "Edit(./a.txt)");
    assert_eq!(world.read("a.txt"), "one\n");
}
