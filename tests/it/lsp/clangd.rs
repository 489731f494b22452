//! Against the real server.

use super::{find, references, status};
use crate::support::*;

fn world() -> World {
    let world = World::new();
    world.install("clangd");
    world
}

#[test]
fn hits_give_name_kind_and_place_with_the_very_name_first() {
    let world = world();
    world.write("a.c", "\nint rewind_spool(void) { return 1; }\n");
    world.write("b.c", "struct spool { int turns; };\n\nint spool_count;\n");
    let entry = |file| json!({"directory": world.project, "file": file, "arguments": ["cc", "-c", file]});
    world.write("compile_commands.json", json!([entry("a.c"), entry("b.c")]).to_string());
    let run = world.run([find("spool"), find("zeppelin"), status()]);
    let hits: Vec<_> = run.results[0].text.lines().collect();
    assert_eq!(hits[1..], ["spool_count (variable) b.c:3", "rewind_spool (function) a.c:2"]);
    assert!(hits[0].starts_with("spool (") && hits[0].ends_with(" b.c:1"), "{hits:?}");
    assert!(!run.results[1].is_error);
    assert_has(&run.results[1].text, "Not found: clangd");
    assert_has(&run.results[2].text, "| clangd | in .: ready |");
}

#[test]
fn a_project_without_a_compilation_database_is_searched_whole() {
    let world = world();
    for number in 0..40 {
        world.write(format!("a{number}.c"), "void caller(void) {\n    needle();\n}\n");
    }
    world.write("z 100%/é.C", "\u{feff}// Saved on Windows\r\n\r\nint needle(void) { return 1; }\r\n");
    let run = world.run([find("needle")]);
    assert_has(&run.results[0].text, "needle (function) z 100%/é.C:3");
}

#[test]
fn comments_and_calls_do_not_hide_a_definition_and_a_partial_answer_says_so() {
    let world = world();
    for number in 0..30 {
        let source = format!("/* uses zed */\nint handler_{number}(void) {{ return zed(); }}\n");
        world.write(format!("a{number}.c"), source);
    }
    world.write("z.c", "int zed(void) { return 1; }\n");
    let run = world.run([find("zed"), find("handler_"), find("handler_29")]);
    assert_has(&run.results[0].text, "zed (function) z.c:1");
    assert_has(&run.results[1].text, "matches may be missing");
    assert_lacks(&run.results[2].text, "matches may be missing");
}

#[test]
fn edits_moves_and_deletions_show_in_the_next_search() {
    let world = world();
    world.write("main.c", "int old_pump(void) { return 1; }\n");
    let run = world.run([
        find("pump"),
        bash("printf '\\nint new_pump(void) { return 2; }\\n' > main.c"),
        find("pump"),
        bash("mv main.c moved.c"),
        find("pump"),
        bash("rm moved.c; echo 'int x;' > other.c"),
        find("pump"),
    ]);
    assert_eq!(run.results[0].text, "old_pump (function) main.c:1");
    assert_eq!(run.results[2].text, "new_pump (function) main.c:2");
    assert_eq!(run.results[4].text, "new_pump (function) moved.c:2");
    assert_has(&run.results[6].text, "Not found");
}

#[test]
fn a_change_to_many_files_at_once_leaves_no_stale_hits() {
    let world = world();
    let files: Vec<_> = (10..40).map(|number| format!("f{number}.c")).collect();
    for file in &files {
        world.write(file, format!("int old_{}(void) {{ return 0; }}\n", &file[..3]));
    }
    let entry = |file| json!({"directory": world.project, "file": file, "arguments": ["cc", "-c", file]});
    world.write("compile_commands.json", Value::from_iter(files.iter().map(entry)).to_string());
    let run = world.run([find("old_f"), bash("sed -i.bak s/old/new/ *.c"), find("new_f")]);
    assert_eq!(run.results[0].text.matches("old_f").count(), files.len(), "{}", run.results[0].text);
    assert_eq!(run.results[2].text.matches("new_f").count(), files.len(), "{}", run.results[2].text);
}

#[test]
fn an_owner_orders_the_hits_and_a_path_narrows_them() {
    let world = world();
    world.git_commit();
    world.write("a/door.cpp", "struct Door { void open() {} };\n");
    world.write("b/jar.cpp", "struct Jar { void open() {} };\n");
    world.write("c/Box.java", "class Box { void open() {} }\n");
    let run = world.run([find("Jar::open()"), find("open").with("path", "a/door.cpp")]);
    let hits: Vec<_> = run.results[0].text.lines().collect();
    assert_eq!(hits[..2], ["open (method in Jar) b/jar.cpp:1", "open (method in Door) a/door.cpp:1"]);
    assert_has(hits[2], "No language server for .java files");
    assert_eq!(run.results[1].text, hits[1]);
}

#[test]
fn a_killed_server_is_started_again_and_none_outlives_myco() {
    let world = World::new();
    world.executable("clangd", &format!("echo $$ > ~/pid; exec {} \"$@\"", program("clangd").display()));
    world.write("main.c", "int launch(void) { return 0; }\n");
    let kill = bash("p=$(cat ~/pid); kill -9 $p; while ps -o stat= -p $p | grep -qv Z; do sleep 0.05; done");
    let run = world.run([find("launch"), kill, find("launch")]);
    assert_eq!(run.results[2].text, "launch (function) main.c:1");
    wait_for_death(wait_for_pid(world.path("~/pid")));
}

#[test]
fn a_remote_searches_its_own_code_with_the_configured_server() {
    let world = World::new();
    let remote = world.remote("box");
    let command = program("clangd");
    world.config(&format!("[lsp.sketches]\ncommand = {command:?}\nextensions = [\".CPP\"]"));
    world.write(remote.path("app/main.cpp"), "\nint blink() { return 0; }\n");
    let run = world.run([find("blink").with("path", "~/app").on("box"), status().on("box"), status()]);
    assert_has(&run.results[0].text, "app/main.cpp:2");
    assert_has(&run.results[1].text, "| sketches | clangd | in ");
    assert_has(&run.results[2].text, "| sketches | clangd | found at ");
}

#[test]
#[cfg(target_os = "linux")]
fn under_read_only_access_the_server_answers_but_cannot_write() {
    let world = World::new();
    world.executable("clangd", &format!("touch written; exec {} \"$@\"", program("clangd").display()));
    world.write("main.c", "int launch(void) { return 0; }\n");
    let run = world.prompt("go").args(["--access", "read-only"]).script([find("launch")]).run();
    assert_eq!(run.results[0].text, "launch (function) main.c:1");
    assert!(!world.exists("written"));
}

#[test]
fn references_are_listed_with_their_code_for_the_exact_name_alone() {
    let world = world();
    world.write("lib.h", "/* é🦀 */ static inline int twice(int n) { return 2 * n; }\nint twice_over;\n");
    world.write(
        "a.c",
        "#include \"lib.h\"\n// twice is not used here\nint a(void) {\n  return twice(1);\n}\n",
    );
    assert_has(&world.run([references("twice")]).results[0].text, "may miss references");
    let entry = json!({"directory": world.project, "file": "a.c", "arguments": ["cc", "-c", "a.c"]});
    world.write("compile_commands.json", json!([entry]).to_string());
    let levels: &[&str] =
        if cfg!(target_os = "linux") { &["full", "workspace", "read-only"] } else { &["full"] };
    for level in levels {
        let script = [references("twice"), references("twic")];
        let run = world.prompt("go").args(["--access", level]).script(script).run();
        let lines: Vec<_> = run.results[0].text.lines().collect();
        assert_eq!(
            lines,
            ["twice (function) lib.h:1", "  a.c:4: return twice(1);", "twice_over (variable) lib.h:2"]
        );
        assert_has(&run.results[1].text, "only for an exact name");
    }
}

#[test]
fn an_edit_is_told_the_errors_that_it_caused_once_a_server_runs() {
    let world = world();
    world.write("a.c", "int old(void) { return old_fault; }\nint a(void) { return 1; }\n");
    let patch = "*** Begin Patch\n*** Add File: b.c\n+int b(void) { return in_patch; }\n*** End Patch";
    let run = world.run([
        replace("a.c", "return 1", "return unwatched"),
        find("old"),
        replace("a.c", "unwatched", "misspelt"),
        replace("a.c", "misspelt", "2"),
        call("apply_patch", json!({"input": patch})),
    ]);
    assert_eq!(run.results[0].text, "Edited a.c at line 2.");
    let told = "Edited a.c at line 2.\nclangd now reports:\na.c:2: Use of undeclared identifier 'misspelt'";
    assert_eq!(run.results[2].text, told);
    assert_eq!(run.results[3].text, "Edited a.c at line 2.");
    assert_has(&run.results[4].text, "b.c:1: Use of undeclared identifier 'in_patch'");
}
