//! `Read(…)` and `Edit(…)` rules, here and on remotes.

use std::path::Path;

use super::Outcome::*;
use super::*;

const WORD: &str = "quince";

fn make_vault(world: &World, dir: &Path) {
    let file = world.write(dir.join("vault/a.txt"), format!("the word is {WORD}\n"));
    world.write(dir.join("open.txt"), "the word is open\n");
    std::os::unix::fs::symlink(&file, dir.join("link")).unwrap();
    std::os::unix::fs::symlink("vault", dir.join("folder-link")).unwrap();
}

#[test]
fn a_denied_file_stays_out_of_views_searches_links_and_copies_on_any_host() {
    let world = World::new();
    let far = world.remote("far");
    world.config("permissions.deny = ['Read(./vault/**)']");
    for (host, dir) in [("local", &world.project), ("far", &far.home)] {
        make_vault(&world, dir);
        let absolute = dir.join("vault/a.txt").display().to_string();
        let copy = |from: &str, to: &str| {
            call("copy_file", json!({"from_host": host, "from_path": from, "to_host": host, "to_path": to}))
        };
        let refused = [
            view("vault/a.txt").on(host),
            view("open.txt/../vault/a.txt").on(host),
            view("link").on(host),
            view("folder-link/a.txt").on(host),
            create("folder-link/new.txt", "x").on(host),
            call("grep", json!({"pattern": "word", "path": "folder-link"})).on(host),
            bash(&format!("cat {absolute}")).on(host),
            copy("link", "copy.txt"),
            copy("open.txt", "folder-link/"),
        ];
        let count = refused.len();
        let searches = [
            call("grep", json!({"pattern": "word is"})).on(host),
            call("glob", json!({"pattern": "*.txt"})).on(host),
        ];
        let run = world.run(refused.into_iter().chain(searches));
        assert_eq!(outcomes(&run)[..count], vec![Denied; count], "{host}: {:#?}", run.results);
        assert_has(&run.results[count].text, "word is open");
        assert_has(&run.results[count].text, "a deny rule");
        assert_lacks(&run.results[count + 1].text, "a.txt");
        assert_lacks(&run.last_request().raw, WORD);
        assert_eq!(world.files(dir.join("vault")).len(), 1);
    }
}

#[test]
fn a_denied_file_stays_out_of_the_index_and_of_attachments() {
    let world = World::new();
    world.config("permissions.deny = ['Read(vault)']");
    make_vault(&world, &world.project);
    let index = call("index_directory", json!({"path": "."}));
    let run = world.run([index, call("indexed_exact_text_search", json!({"query": "word"}))]);
    assert_has(&run.results[1].text, "open.txt");
    assert_has(&world.prompt("see @vault/a.txt").spawn().wait().stderr, "Read(vault)");
    assert!(world.model.requests().iter().all(|request| !request.raw.contains(WORD)));
}

#[test]
fn an_edit_rule_bars_every_way_of_writing_and_leaves_reading_alone() {
    let world = World::new();
    world.write("kept.lock", "old\n");
    world.write("other", "x\n");
    world.config("permissions.deny = ['Edit(*.lock)']");
    let patch =
        "*** Begin Patch\n*** Add File: fine\n+x\n*** Update File: kept.lock\n@@\n-old\n+new\n*** End Patch";
    let run = world.run([
        view("kept.lock"),
        replace("kept.lock", "old", "new"),
        call("apply_patch", json!({"input": patch})),
        call("copy_file", json!({"from_path": "other", "to_path": "kept.lock"})),
        bash("echo new > kept.lock"),
        bash("sed -i s/old/new/ kept.lock"),
        bash("cat kept.lock"),
    ]);
    assert_eq!(outcomes(&run), [Runs, Denied, Denied, Denied, Denied, Denied, Runs]);
    assert!(world.read("kept.lock") == "old\n" && !world.exists("fine"));
}

#[test]
fn each_form_of_a_path_starts_where_it_should() {
    let world = World::new();
    world.sh("git init -q && mkdir sub");
    let deny =
        json!(["Read(/top.txt)", "Read(~/home.txt)", format!("Read(/{}/abs/*.txt)", world.root.display())]);
    claude_settings(&world, ".", json!({"permissions": {"deny": deny}}));
    claude_settings(
        &world,
        "~",
        json!({"permissions": {"deny": ["Read(/own.txt)", "Read(a/b.txt)", "Read(keys/**)"]}}),
    );
    let denied =
        ["../top.txt", "~/home.txt", "../../abs/x.txt", "~/.claude/own.txt", "a/b.txt", "deep/keys/x"];
    let open = ["top.txt", "home.txt", "../../abs/deeper/x.txt", "../own.txt", "deep/a/b.txt"];
    let run = world.prompt("go").dir("sub").script(denied.iter().chain(&open).map(|path| view(path))).run();
    assert_eq!(outcomes(&run), [[Denied; 6].as_slice(), &[Runs; 5]].concat());
}

#[test]
fn an_allow_rule_for_edits_covers_neither_links_out_nor_files_that_run_later() {
    let world = World::new();
    world.config("permissions.allow = ['Edit(src/**)', 'Edit(.git/**)', 'Bash(echo *)']");
    world.sh("mkdir -p src .git && ln -s .. src/up");
    let files = ["src/a", "deep/src/a", "src/up/b", ".git/config", "src/.claude/settings.json"];
    let script =
        files.map(|file| create(file, "x")).into_iter().chain([bash("echo > src/b"), bash("echo > b")]);
    assert_eq!(outcomes(&under_ask(&world).script(script).run()), [Runs, Asks, Asks, Asks, Asks, Runs, Asks]);
}
