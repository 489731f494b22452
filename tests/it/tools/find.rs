//! `grep`, `glob` and `manual`.

use super::host::Host;
use crate::support::*;

fn project() -> World {
    let world = World::new();
    for name in ["src/a.rs", "src/deep/b.rs", "src/c.py", ".ci/run", "built/d.rs", ".git/config"] {
        world.write(name, "first\r\nlet needle = 1;\r\n");
    }
    world.write(".gitignore", "built/\r\n");
    world.write("binary", b"\0needle");
    world.sh("mkfifo pipe; ln -s . loop");
    world
}

#[test]
fn grep_searches_hidden_files_but_not_ignored_or_binary_ones() {
    let world = project();
    let mut host = Host::start(&world);
    let hits = |names: &[&str]| {
        names.iter().map(|name| format!("{name}:2:let needle = 1;")).collect::<Vec<_>>().join("\n")
    };
    let cases: [(Value, &[&str]); 7] = [
        (json!({"pattern": "needle"}), &[".ci/run", "src/a.rs", "src/c.py", "src/deep/b.rs"]),
        (json!({"pattern": "(?i)^LET.*;$", "glob": "*.rs"}), &["src/a.rs", "src/deep/b.rs"]),
        (json!({"pattern": "needle", "path": "src", "glob": "!*.rs"}), &["src/c.py"]),
        (json!({"pattern": "needle", "path": "src", "glob": "src/*.rs"}), &["src/a.rs"]),
        (json!({"pattern": "needle", "path": "built"}), &["built/d.rs"]),
        (json!({"pattern": "needle", "path": "src/c.py"}), &["src/c.py"]),
        (json!({"pattern": "needle", "path": "loop", "glob": "run"}), &["loop/.ci/run"]),
    ];
    for (input, names) in cases {
        assert_eq!(host.call("grep", input.clone()).ok(), hits(names), "{input}");
    }
    host.call("grep", json!({"pattern": "absent"})).says("no matches");
    host.call("grep", json!({"pattern": "call("})).fails("backslash");
    host.call("grep", json!({"pattern": "x", "path": "nowhere"})).fails("cannot search nowhere");
    host.call("grep", json!({"pattern": "x", "path": "pipe"})).fails("neither a file nor a folder");
}

#[test]
fn glob_matches_names_at_any_depth_and_paths_as_written() {
    let world = project();
    let mut host = Host::start(&world);
    let absolute = format!("{}/src/*.py", world.project.display());
    for (pattern, names) in [
        ("*.rs", "src/a.rs\nsrc/deep/b.rs"),
        ("**/*.rs", "src/a.rs\nsrc/deep/b.rs"),
        ("./src/*.{rs,py}", "src/a.rs\nsrc/c.py"),
        ("built/*", "built/d.rs"),
        (&absolute, "src/c.py"),
    ] {
        assert_eq!(host.call("glob", json!({"pattern": pattern})).ok(), names, "{pattern}");
    }
    host.call("glob", json!({"pattern": "nowhere/*"})).says("no matches");
    host.call("glob", json!({"pattern": "[a"})).fails("unclosed");
}

#[test]
fn results_are_capped_and_say_so() {
    let world = World::new();
    world.write("long", format!("{}\n", "語".repeat(5000)).repeat(1000));
    world.sh("mkdir many; cd many; touch $(seq 600)");
    let mut host = Host::start(&world);
    for (tool, pattern) in [("grep", "語"), ("glob", "*")] {
        let text = host.call(tool, json!({"pattern": pattern})).ok();
        assert!(text.len() < 50_000 && text.contains("narrow the pattern"), "{tool}");
    }
}

#[test]
fn the_manual_lists_and_serves_the_pages_of_docs() {
    let world = World::new();
    let mut host = Host::start(&world);
    host.call("manual", json!({})).says("- `undo`: ");
    let page = world.read(repository().join("docs/undo.md"));
    assert_eq!(host.call("manual", json!({"article": "Undo.md"})).ok(), page);
    host.call("manual", json!({"article": "../README"})).fails("- `tools`: ");
}

#[test]
fn grep_takes_case_context_files_only_multiline_and_a_limit() {
    let world = World::new();
    world.write("a", "zero\r\none\r\nFoo(\r\n  41)\r\nfour\r\nfive\r\nfoo\r\n");
    world.write("b", "foo\nfoo\n");
    let mut host = Host::start(&world);
    let more = "[there are more than these 1; narrow the pattern or the path]";
    for (input, expected) in [
        (json!({"pattern": "FOO\\(", "ignore_case": true}), "a:3:Foo(".to_owned()),
        (json!({"pattern": "Foo", "context": 1}), "a-2-one\na:3:Foo(\na-4-  41)".into()),
        (json!({"pattern": "Foo", "before": 2, "after": 0}), "a-1-zero\na-2-one\na:3:Foo(".into()),
        (json!({"pattern": "foo", "files_only": true, "context": 2}), "a\nb".into()),
        (json!({"pattern": "Foo.*41", "multiline": true}), "a:3:Foo(\na:4:  41)".into()),
        (json!({"pattern": "foo\\nfoo"}), "b:1:foo\nb:2:foo".into()),
        (
            json!({"pattern": "(?i)foo", "max_results": 1, "context": 1}),
            format!("a-2-one\na:3:Foo(\na-4-  41)\n{more}"),
        ),
        (json!({"pattern": "Foo", "max_results": 1}), "a:3:Foo(".into()),
    ] {
        assert_eq!(host.call("grep", input.clone()).ok(), expected, "{input}");
    }
}

#[test]
fn an_empty_search_says_what_it_left_out() {
    let world = project();
    let mut host = Host::start(&world);
    let text = host.call("grep", json!({"pattern": "absent"})).ok();
    for part in ["no matches in 6 files", "such as built", "1 link (loop)", "1 binary file (binary)"] {
        assert_has(&text, part);
    }
    host.call("grep", json!({"pattern": "needle", "glob": "*.zig"})).says("no file fits `glob`");
    host.call("glob", json!({"pattern": "**/*.md"})).says("1 link (loop)");
    host.call("glob", json!({"pattern": "scr/*"})).says("there is no folder scr");
}

#[test]
fn a_folder_that_the_call_names_is_searched_however_it_is_ignored() {
    let world = World::new();
    world.git_commit();
    world.write(".gitignore", "out/*\ndeps/\ndist\n");
    world.write("env/.gitignore", "*\n");
    for file in ["out/a/f", "deps/left/dist/f", "env/lib/f", "src/f", "src/dist/f"] {
        world.write(file, "needle\n");
    }
    let mut host = Host::start(&world);
    for (field, value, file) in [
        ("path", ".", "src/f"),
        ("path", "src", "src/f"),
        ("path", "out", "out/a/f"),
        ("path", "deps/left", "deps/left/dist/f"),
        ("path", "env", "env/lib/f"),
        ("glob", "deps/**", "deps/left/dist/f"),
    ] {
        let input = json!({"pattern": "needle", "files_only": true, field: value});
        assert_eq!(host.call("grep", input).ok(), file, "{value}");
    }
}

#[test]
fn a_repository_of_dotfiles_above_the_project_does_not_hide_it() {
    for rules in ["*\n", "*\n!*/\n!.vimrc\n"] {
        let world = World::new();
        world.sh("git init -q ..");
        world.write("../.gitignore", rules);
        world.write(".gitignore", "built\n");
        world.write("src/main.py", "needle\n");
        world.write("built/main.py", "needle\n");
        let mut host = Host::start(&world);
        assert_eq!(host.call("grep", json!({"pattern": "needle"})).ok(), "src/main.py:1:needle");
        assert_eq!(host.call("glob", json!({"pattern": "*.py"})).ok(), "src/main.py");
        host.view(".").says("src/main.py");
    }
}
