//! What a reviewer is sent, and what it is not.

use super::subagent;
use crate::support::*;

/// All that sage is given for a review that starts in `dir`, and what the user is told meanwhile.
fn review_in(world: &World, dir: &str) -> (String, Run) {
    world.model.route("CHILD", []);
    let run = world.prompt("mend the quince").dir(dir).script([subagent("sage", "CHILD: review it")]).run();
    (world.model.requests_of("CHILD").pop().unwrap().opening.clone(), run)
}

#[test]
fn sage_is_shown_the_change_under_review() {
    let world = World::new();
    world.write("old.txt", "before\n");
    world.git_commit();
    world.write("old.txt", "AFTER\n");
    world.write("new file.txt", "UNTRACKED\n");
    world.write("app/.env.local", "PASSWORD=hunter2\n");
    world.model.route("CHILD", []);
    let brief = |typed, task| {
        world.prompt(typed).script([subagent("sage", task)]).run();
        world.model.requests_of("CHILD").pop().unwrap().opening.clone()
    };
    assert_has(&brief("go", "CHILD: Review this"), "+AFTER");
    assert_has(&brief("code review", "CHILD: look it over"), "+UNTRACKED");
    assert_lacks(&brief("go", "CHILD: Review it"), "hunter2");
    assert_lacks(&brief("go", "CHILD: which database?"), "AFTER");
}

#[test]
fn sage_is_shown_the_branch_beside_a_stray_file_and_no_lockfile() {
    let world = World::new();
    world.write("a.py", "before\n");
    world.git_commit();
    world.sh("git branch -M main; git checkout -qb work; echo ON-BRANCH > a.py; echo PINNED > Cargo.lock");
    world.git_commit();
    world.write("notes.txt", "STRAY\n");
    world.model.route("CHILD", []);
    world.run([subagent("sage", "CHILD: review my branch")]);
    let brief = &world.model.requests_of("CHILD")[0].opening;
    ["+ON-BRANCH", "+STRAY", "Cargo.lock"].iter().for_each(|wanted| assert_has(brief, wanted));
    assert_lacks(brief, "PINNED");
}

#[test]
fn a_review_has_the_request_the_branchs_commits_and_what_is_uncommitted() {
    let world = World::new();
    world.write("a.py", "before\n");
    world.write("b.py", "before\n");
    world.git_commit();
    world.sh("git branch -M main; git checkout -qb work; echo COMMITTED > a.py
        git -c user.name=t -c user.email=t@example.invalid commit -qam 'THE-SUBJECT'; echo DIRTY > b.py");
    let (brief, _) = review_in(&world, ".");
    for wanted in ["mend the quince", "THE-SUBJECT", "+COMMITTED", "+DIRTY"] {
        assert_has(&brief, wanted);
    }
}

#[test]
fn secret_files_are_only_named_and_new_files_come_from_the_whole_repository() {
    let world = World::new();
    world.write("app/main.py", "x\n");
    world.write("terraform.tfstate", "old\n");
    world.git_commit();
    world.write("lib/new.py", "ELSEWHERE\n");
    let secrets = ["app/.pgpass", ".git-credentials", "terraform.tfstate", "app/.ENV", "deploy/.aws/config"];
    for path in secrets {
        world.write(path, "medlar\n");
    }
    world.write("~/diary", "medlar\n");
    world.sh("git add app/.ENV; ln -s ~/diary app/link");
    let (brief, _) = review_in(&world, "app");
    assert_has(&brief, "+ELSEWHERE");
    assert_lacks(&brief, "medlar");
    for path in secrets {
        assert_has(&brief, path);
    }
}

#[test]
fn outside_a_repository_the_sessions_edits_are_sent_but_not_those_of_a_secret_file() {
    let world = World::new();
    world.model.route("CHILD", []);
    world.run([create("a.py", "SHOWN\n"), create(".pgpass", "medlar\n"), subagent("sage", "CHILD: review")]);
    let brief = &world.model.requests_of("CHILD")[0].opening;
    assert_has(brief, "+SHOWN");
    assert_has(brief, ".pgpass");
    assert_lacks(brief, "medlar");
}

#[test]
fn nothing_of_a_host_that_is_off_is_sent() {
    let world = World::new();
    world.git_commit();
    world.write("a.py", "PRIVATE\n");
    world.config("[hosts.local]\naccess = \"off\"\n");
    let (brief, run) = review_in(&world, ".");
    assert_lacks(&brief, "PRIVATE");
    assert_has(&run.stderr, "sage was not given the whole change");
}

#[test]
fn a_reviewer_that_got_only_part_of_the_diff_says_so() {
    let world = World::new();
    world.write("big.txt", "");
    world.git_commit();
    world.write("big.txt", "a long line of text\n".repeat(20_000));
    world.write("small.txt", "SMALL\n");
    let (brief, run) = review_in(&world, ".");
    assert_has(&brief, "+SMALL");
    for told in [&brief, &run.stderr, &run.results[0].text] {
        assert_has(told, "not given the whole change: there was no room for big.txt");
    }
}

#[test]
fn a_file_that_a_rule_denies_is_not_sent() {
    let world = World::new();
    world.write("private/tracked.txt", "old\n");
    world.git_commit();
    world.sh("echo medlar | tee private/tracked.txt private/new.txt; echo SHOWN > a.txt");
    world.config("[permissions]\ndeny = [\"Read(./private/**)\"]\n");
    let (brief, _) = review_in(&world, ".");
    assert_has(&brief, "+SHOWN");
    assert_lacks(&brief, "medlar");
}
