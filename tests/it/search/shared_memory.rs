//! The `memory` tool.

use super::*;

const SAMPLE_ID: &str = "5b0e7c52-93d4-4f6a-8a1e-2c7d90f3b6e4";

fn memory(action: &str) -> Reply {
    call("memory", json!({"action": action}))
}

fn append(title: &str, body: &str) -> Reply {
    memory("append").with("title", title).with("body", body)
}

fn sample() -> String {
    std::fs::read_to_string(fixture(&format!("v1/memory/5b/{SAMPLE_ID}.md"))).unwrap()
}

fn plant(world: &World, id: &str, content: impl AsRef<[u8]>) {
    world.write(format!("~/.myco/memory/{}/{id}.md", &id[..2]), content);
}

fn header_names(entry: &str) -> Vec<&str> {
    entry.lines().map_while(|line| Some(line.split_once(": ")?.0)).collect()
}

#[test]
fn an_entry_is_one_private_file_that_later_sessions_read_and_delete() {
    use std::os::unix::fs::PermissionsExt;
    let world = World::new();
    world.set_env("TZ", "IST-5:30");
    let [saved] = answers(&world, [append("Ports\nId: forged", "Title: not a header\n\n    8080 is taken")]);
    let id = saved.strip_prefix("Saved as ").unwrap();
    let file = world.path(format!("~/.myco/memory/{}/{id}.md", &id[..2]));
    let stored = world.read(&file);
    assert_eq!(header_names(&stored), header_names(&sample()));
    let lines: Vec<_> = stored.lines().collect();
    assert_eq!(lines[1].len(), "Date: 2026-01-01T00:00:00.000000000Z".len());
    assert!(lines[2].ends_with(" +05:30"), "{stored}");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);

    let [read, _, after] = answers(
        &world,
        [memory("read").with("id", &id[..8]), memory("delete").with("id", id), memory("list")],
    );
    assert_starts(&read, "## Ports Id: forged\n");
    assert_has(&read, "\n\nTitle: not a header\n\n    8080 is taken");
    assert_eq!(after, "Memory is empty.");
    assert!(!file.exists());
}

#[test]
fn a_version_1_entry_loads_however_an_editor_saved_it() {
    let world = World::new();
    let sample = sample();
    let forms = [
        sample.clone(),
        format!("\u{feff}\n{}", sample.replace('\n', "\r\n")),
        sample.replace('\n', " \n").replace("32. \n \n", "32.\n\n"),
        sample.replace("Title: Batch size", "TITLE:Batch\n\tsize").replace("Version: 1\n", ""),
        sample.replace("T20:45:10.123456789Z", " 22:45:10.123456789+02:00"),
    ];
    for form in forms {
        plant(&world, SAMPLE_ID, &form);
        let [read] = answers(&world, [memory("read")]);
        assert_starts(
            &read,
            &format!("## Batch size on gpu1\nId: {SAMPLE_ID}\nDate: 2026-12-25T20:45:10.123456789Z"),
        );
        assert_has(
            &read,
            "(main)\n\nTraining runs out of VRAM above batch 32.\n\nUse gradient accumulation for more.",
        );
    }
}

#[test]
fn a_damaged_file_is_reported_hides_no_other_and_can_be_deleted() {
    let world = World::new();
    plant(&world, SAMPLE_ID, sample());
    plant(&world, "aa-binary", b"\xff\xfd");
    plant(&world, "bb-undated", sample().replace("2026-12-25T", "last "));
    plant(&world, "cc-future", sample().replace("Version: 1", "Version: 2"));
    plant(&world, "dd-empty", "");
    world.sh("cd ~/.myco/memory; mkfifo 5b/pipe.md; touch .DS_Store 5b/.tmp123 5b/._x.md");
    let [listed, _] = answers(&world, [memory("list"), memory("delete").with("id", "aa-binary")]);
    assert_starts(&listed, SAMPLE_ID);
    for cause in ["not UTF-8", "bb-undated.md: its Date", "newer myco", "it is empty", "not a regular file"] {
        assert_has(&listed, cause);
    }
    assert_eq!(listed.lines().count(), 6);
    assert!(!world.exists("~/.myco/memory/aa/aa-binary.md"));
}

#[test]
fn entries_are_ordered_by_date_and_every_one_can_be_paged_to() {
    let world = World::new();
    for second in 0..60 {
        let entry = format!("Date: 2026-01-01T00:00:{second:02}Z\nTitle: n{second}\n\n{}", "x".repeat(1000));
        plant(&world, &format!("{:02}-entry", 99 - second), entry);
    }
    let older =
        step(|request| memory("read").with("before", request.results[0].text.split('"').nth(1).unwrap()));
    let [newer, older] = answers(&world, [memory("read"), older]);
    let titles: Vec<_> =
        older.lines().chain(newer.lines()).filter_map(|line| line.strip_prefix("## n")).collect();
    assert_eq!(titles, (0..60).map(|second| second.to_string()).collect::<Vec<_>>());
}

#[test]
fn many_processes_write_at_once_and_lose_nothing() {
    let world = World::new();
    run_at_once(&world, 6, |writer| {
        (0..5).map(|note| append(&format!("w{writer} n{note}"), "text")).collect()
    });
    let [listed] = answers(&world, [memory("list")]);
    assert_eq!((listed.lines().count(), world.files("~/.myco/memory").len()), (30, 30), "{listed}");
}

#[test]
fn a_subagent_shares_the_store() {
    let world = World::new();
    world.model.route("NOTE-IT", [append("From below", "The cache is warm.")]);
    let [_, read] = answers(&world, [call("subagent", json!({"prompt": "NOTE-IT"})), memory("read")]);
    assert_has(&read, "The cache is warm.");
    assert_lacks(&read, "(main)");
}

#[test]
fn bad_calls_say_what_to_do_and_change_nothing() {
    let world = World::new();
    plant(&world, "abcdef01", sample());
    plant(&world, "abcdef02", sample());
    let delete = |id| memory("delete").with("id", id);
    let calls = [
        append("t", " "),
        append("t", &"x".repeat(33_000)),
        delete("ab"),
        delete("abcdef0"),
        delete("../config"),
    ];
    let causes = ["blank", "over 32 KiB", "at least its first 6", "2 memories begin", "no memory has the id"];
    refusals(&world, calls).iter().zip(causes).for_each(|(refusal, cause)| assert_has(refusal, cause));
    assert_eq!(world.files("~/.myco/memory").len(), 2);
}

#[cfg(feature = "semantic")]
#[test]
fn both_searches_give_entries_and_follow_other_writers() {
    let world = World::new();
    plant(&world, SAMPLE_ID, sample());
    let search = |mode, query| memory("search").with("mode", mode).with("query", query);
    let both = || together([search("exact", "VRAM"), search("semantic", "graphics card memory")]);
    let lunch = append("Lunch", "The canteen closes at two.");
    let run = world.run([lunch, both(), bash(&format!("rm ~/.myco/memory/5b/{SAMPLE_ID}.md")), both()]);
    let [_, exact, meant, _, exact_after, meant_after] = &run.results[..] else { panic!("{run:?}") };
    for found in [exact, meant] {
        assert_starts(
            &found.text,
            &format!("{SAMPLE_ID} 2026-12-25T20:45Z Batch size on gpu1\n  Training runs"),
        );
    }
    assert_lacks(&exact.text, "Lunch");
    assert_starts(&exact_after.text, "None of 1");
    assert_eq!(meant_after.text, "None of 1 is related to this.");
}

#[test]
fn slash_memory_shows_both_stores() {
    let world = World::new();
    plant(&world, SAMPLE_ID, sample());
    world.write(".myrios/memory/a.md", world.read(fixture("v1/project-memory/3fa81c07.md")));
    world.write(".myrios/memory/b.md", "");
    let run = world.repl().stdin("/memory\n").run();
    for shown in ["Batch size on gpu1", "Run tests with nextest", "b.md"] {
        assert_has(&run.stdout, shown);
    }
}

#[test]
fn a_run_that_never_remembers_or_searches_leaves_nothing() {
    let world = World::new();
    let system = world.run([]).last_request().system.clone();
    for store in ["`memory` is for", "`memory_save` is for", "`save_project_guideline` is for"] {
        assert_has(&system, store);
    }
    assert!(!["~/.myco/memory", "~/.myco/vectors", ".myrios"].iter().any(|path| world.exists(path)));
}

#[test]
fn read_only_access_deletes_no_memory() {
    let world = World::new();
    plant(&world, SAMPLE_ID, sample());
    let delete = memory("delete").with("id", SAMPLE_ID);
    assert!(world.prompt("go").args(["--plan"]).script([delete]).run().results[0].is_error);
    assert_eq!(world.files("~/.myco/memory").len(), 1);
}

#[test]
fn an_id_that_fits_two_files_deletes_neither_and_undo_brings_a_deleted_one_back() {
    let world = World::new();
    let files =
        ["notes.md", "work/gpu/notes.md"].map(|path| world.write(format!("~/.myco/memory/{path}"), path));
    assert_has(&refusals(&world, [memory("delete").with("id", "notes")])[0], "fits 2 memories");
    let calls = [memory("delete").with("id", "gpu/notes"), memory("list")];
    let run = world.repl().script(calls).stdin("go\n/undo\n").run();
    assert_eq!(run.results[1].text.lines().count(), 1);
    assert!(files.iter().all(|file| file.exists()));
}
