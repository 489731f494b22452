//! Search by meaning.

use super::*;

const RESTORE: &str = "Restore postgres from the nightly dump with pg_restore.";
const CAKE: &str = "Cream the butter and sugar, then fold in the flour.";

fn meaning(query: &str) -> Reply {
    call("indexed_semantic_text_search", json!({"query": query}))
}

#[test]
fn equal_text_is_embedded_once_whichever_host_holds_it() {
    let world = World::new();
    let far = world.remote("far");
    for (base, folder) in [(&world.project, "here"), (&far.home, "there")] {
        world.write(base.join(folder).join("db.md"), RESTORE);
        world.write(base.join(folder).join("cake.md"), CAKE);
    }
    let [_, here] = answers(&world, [index("here"), meaning("recover lost database rows")]);
    assert_starts(&here, &format!("here/db.md:1: {RESTORE}"));
    let stamps = || -> Vec<_> {
        world
            .files("~/.myco/vectors")
            .iter()
            .map(|file| file.metadata().unwrap().modified().unwrap())
            .collect()
    };
    let cached = stamps();
    assert_eq!(cached.len(), 3);

    let calls = [index("there"), meaning("recover lost database rows")];
    let [_, there] = answers(&world, calls.map(|call| call.on("far")));
    assert_eq!(there, here.replace("here/", "there/"));
    assert_eq!(stamps(), cached);
    assert!(!far.path(".myco/vectors").exists());
}

#[test]
fn the_end_of_a_long_file_counts() {
    let world = World::new();
    let filler = format!("{}\n\n", "The committee met and approved the minutes. ".repeat(8)).repeat(100);
    world.write("notes/long.md", format!("{filler}{CAKE}\n"));
    world.write("notes/short.md", RESTORE);
    let [_, found] = answers(&world, [index("notes"), meaning("baking a dessert")]);
    assert_starts(&found, &format!("notes/long.md:201: {CAKE}"));
    let [_, minutes] = answers(&world, [index("notes"), meaning("a meeting's minutes")]);
    assert_eq!(minutes.matches("long.md").count(), 3, "one file must not crowd out the others");
}

#[test]
fn changed_and_deleted_files_leave_the_results() {
    let world = World::new();
    world.write("notes/a.md", CAKE);
    world.write("notes/b.md", RESTORE);
    let change = bash("rm notes/b.md; echo 'Renew the certificate.' > notes/a.md");
    let renewal = meaning("certificate renewal");
    let calls = [
        meaning("cake"),
        index("notes"),
        meaning("cake"),
        change,
        meaning("cake"),
        meaning(RESTORE),
        renewal,
    ];
    let [empty, _, before, _, changed, deleted, after] = answers(&world, calls);
    assert_has(&empty, "`index_directory` adds a folder");
    assert_starts(&before, "notes/a.md:1: Cream");
    assert_eq!(before.lines().count(), 1, "what is unrelated is not offered");
    assert_starts(&changed, "Nothing related");
    assert_starts(&deleted, "Nothing related");
    assert_starts(&after, "notes/a.md:1: Renew the certificate.");
    assert_eq!(after.lines().count(), 1);
}

#[test]
fn too_many_passages_are_refused_before_any_is_embedded() {
    let world = World::new();
    world.write("notes/all.md", format!("# {}\n\n", "x".repeat(80)).repeat(50_001));
    let run = world.run([index("notes"), meaning("anything")]);
    assert_has(&run.results[1].text, "over 50000 passages");
    assert_has(&run.results[1].text, "`grep`");
    assert!(!world.exists("~/.myco/vectors"));
}

#[test]
fn long_indexing_shows_progress_and_ctrl_c_keeps_what_was_done() {
    let world = World::new();
    let section = |number| format!("# Section {number}: {CAKE} {RESTORE}\n\n");
    world.write("notes/all.md", (0..40_000).map(section).collect::<String>());
    let mut terminal = world.repl().script([index("notes"), meaning("cake"), say("Still here")]).terminal();
    terminal.enter("go").expect("of 40000 passages").press("\x03").expect("Interrupted.");
    terminal.enter("again").expect("Still here");
    terminal.leave();
    assert!((1..40_000).contains(&world.files("~/.myco/vectors").len()));
}
