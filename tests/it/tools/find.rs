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
