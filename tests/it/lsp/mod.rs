//! `find_symbols` and `lsp_status`: against real servers, and scripted ones for what those never do.

mod clangd;
mod node;
mod scripted;

use crate::support::*;

fn find(query: &str) -> Reply {
    call("find_symbols", json!({"query": query}))
}

fn references(query: &str) -> Reply {
    find(query).with("references", true)
}

fn status() -> Reply {
    call("lsp_status", json!({}))
}

#[test]
fn a_language_without_a_server_is_not_reported_as_not_found() {
    let world = World::new();
    world.config("[lsp.go]\ncommand = \"gopls-that-is-not-there\"");
    world.write("go/main.go", "func Launch() {}\n");
    world.write("ruby/app.rb", "def launch; end\n");
    world.write("prose/notes.txt", "launch\n");
    let run = world.run(["go", "ruby", "prose"].map(|path| find("launch").with("path", path)));
    let expected =
        ["gopls-that-is-not-there is not on PATH", "No language server for .rb", "no language server"];
    assert_eq!(run.results.len(), expected.len());
    for (result, expected) in run.results.iter().zip(expected) {
        assert!(result.is_error);
        assert_has(&result.text, expected);
        assert_lacks(&result.text, "Not found");
    }
}

#[test]
fn bad_input_is_named() {
    let world = World::new();
    let run = world.run([find(" :: "), find(&"x".repeat(300)), find("x").with("path", "gone")]);
    assert_has(&run.results[0].text, "holds no name");
    assert_has(&run.results[1].text, "over 200 bytes");
    assert_has(&run.results[2].text, "cannot search gone");
}

#[test]
fn nothing_starts_until_a_search_needs_that_language() {
    let world = World::new();
    world.install("clangd");
    world.executable("pyright-langserver", "touch ~/started");
    world.write("main.c", "int launch(void) { return 0; }\n");
    world.write("script.py", "print('unrelated')\n");
    let run = world.run([status(), find("launch")]);
    assert_has(&run.results[0].text, "pyright-langserver; starts on first use");
    assert_eq!(run.results[1].text, "launch (function) main.c:1");
    assert_has(&world.myco(["doctor"]).spawn().wait().stdout, "pyright-langserver");
    assert!(!world.exists("~/started"));
}
