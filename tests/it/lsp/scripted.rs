//! Against shell scripts that play a server which is slow, demanding or broken.

use super::{find, references, status};
use crate::support::*;

/// Calls `started` after the handshake and `asked` for each search. Every message goes to
/// ~/received, and replies to ~/replies too.
const SERVER: &str = r#"
send() { printf 'Content-Length: %s\r\n\r\n%s' "${#1}" "$1"; }
reply() { send "{\"id\":$id,\"result\":$1}"; }
progress() { send "{\"method\":\"\$/progress\",\"params\":{\"token\":1,\"value\":$1}}"; }
hit='[{"name":"launch","kind":12,"location":{"uri":"file://'$PWD'/a.toy","range":{"start":{"line":4}}}}]'
while read -r _ length && read -r _; do
  message=$(dd bs=1 count="${length%?}" 2>/dev/null)
  id=${message#*'"id":'}; id=${id%%,*}
  echo "$message" >> ~/received
  case $message in
    *'"method":"initialize"'*) reply '{"capabilities":{"workspaceSymbolProvider":{}}}' ;;
    *'"method":"initialized"'*) started ;;
    *'"method":"workspace/symbol"'*) asked ;;
    *'"method":"textDocument/documentSymbol"'* | *'"method":"shutdown"'*) reply null ;;
    *'"method"'*) ;;
    *) echo "$message" >> ~/replies ;;
  esac
done"#;

fn world(started: &str, asked: &str) -> World {
    let world = World::new();
    world.executable("toy-server", &format!("started() {{ {started}; }}\nasked() {{ {asked}; }}\n{SERVER}"));
    world.config("[lsp.toy]\ncommand = \"toy-server\"\nextensions = [\"toy\"]");
    world.write("a.toy", "launch\n");
    world
}

const INDEXING: &str = r#"progress '{"kind":"begin","title":"Indexing","message":"3/9"}'"#;

#[test]
fn a_search_outwaits_indexing_and_refusals_to_answer_yet() {
    let asked = r#"case $((n += 1)) in
        1) reply null ;;
        2) send "{\"id\":$id,\"error\":{\"code\":-32801,\"message\":\"content modified\"}}" ;;
        3) reply []; progress '{"kind":"end"}' ;;
        *) reply "$hit" ;;
    esac"#;
    let run = world(INDEXING, asked).run([find("launch")]);
    assert_eq!(run.results[0].text, "launch (function) a.toy:5");
}

#[test]
fn indexing_that_goes_on_is_told_from_not_found() {
    let world = world(INDEXING, "reply []");
    let run = world.prompt("go").script([find("launch"), status()]).patience(PATIENCE * 2).run();
    assert_has(&run.results[0].text, "toy-server is still indexing (Indexing 3/9)");
    assert_lacks(&run.results[0].text, "Not found");
    assert_has(&run.results[1].text, "still indexing (Indexing 3/9)");
}

#[test]
fn every_question_of_the_server_is_answered() {
    let started = r#"send '{"id":"a","method":"workspace/configuration","params":{"items":[{},{}]}}'
        send '{"id":"b","method":"workspace/applyEdit"}'
        send '{"id":"c","method":"workspace/codeLens/refresh"}'
        send '{"id":"d","method":"toy/unheardOf"}'"#;
    let world = world(started, r#"reply "$hit""#);
    world.run([find("launch")]);
    let replies = world.read("~/replies");
    for reply in
        [r#""a","result":[null,null]"#, r#""b","result":{"applied":false}"#, r#""c","result":null"#, "-32601"]
    {
        assert_has(&replies, reply);
    }
}

#[test]
fn a_server_that_dies_is_an_error_with_its_last_words() {
    let world = world(":", "echo out of cheese >&2; exit 7");
    let run = world.run([
        find("launch"),
        status(),
        bash("sed -i.old '2i\\\necho no licence >&2; exit 1\n' ../bin/toy-server"),
        find("launch"),
    ]);
    assert!(run.results[0].is_error && run.results[3].is_error);
    assert_has(&run.results[0].text, "exit status: 7; stderr: out of cheese");
    assert_has(&run.results[1].text, "stopped (exit status: 7");
    assert_has(&run.results[3].text, "no licence");
}

#[test]
fn an_interrupt_ends_a_search_that_the_server_never_answers() {
    let world = world(":", "echo $$ > ~/asked");
    let myco = world.prompt("go").script([find("launch")]).spawn();
    let server = wait_for_pid(world.path("~/asked"));
    myco.interrupt();
    myco.exits(130);
    wait_for_death(server);
}

#[test]
fn a_project_that_failed_to_load_is_neither_indexing_nor_without_the_symbol() {
    let failed = r#"progress '{"kind":"begin","title":"Error loading workspace","message":"bad go.mod"}'"#;
    let run = world(failed, "reply []").run([find("launch"), status()]);
    assert_has(
        &run.results[0].text,
        "reports an error, so matches may be missing: Error loading workspace bad go.mod",
    );
    assert_lacks(&run.results[0].text, "Not found");
    assert_has(&run.results[1].text, "ready; it says: Error loading");
}

#[test]
fn a_server_is_given_no_process_to_watch_and_is_shut_down_by_the_protocol() {
    let world = world(":", r#"reply "$hit""#);
    world.run([find("launch")]);
    let received = world.read("~/received");
    assert_has(&received, r#""processId":null"#);
    let last: Vec<_> = received.lines().rev().take(2).collect();
    assert_has(last[1], r#""method":"shutdown""#);
    assert_has(last[0], r#""method":"exit""#);
}

#[test]
fn a_server_that_never_checks_a_file_does_not_stop_an_edit() {
    let world = world(":", r#"reply "$hit""#);
    let run = world.run([find("launch"), replace("a.toy", "launch", "land"), references("launch")]);
    assert_eq!(run.results[1].text, "Edited a.toy at line 1.");
    assert_has(&run.results[2].text, "toy-server cannot find references");
}

#[test]
fn an_error_that_the_server_has_just_logged_casts_doubt_on_an_empty_answer() {
    let log = r#"send '{"method":"window/logMessage","params":{"type":1,"message":"cannot load"}}'"#;
    let run = world(":", &format!("{log}; reply []")).run([find("launch")]);
    assert_has(&run.results[0].text, "matches may be missing: cannot load");
    assert_lacks(&run.results[0].text, "Not found");
}

#[test]
fn a_slow_servers_errors_come_with_a_later_edit_and_never_for_an_earlier_text() {
    // It reports only when it is searched, and then on the newest text of a.toy.
    let asked = r#"version=$(grep 'a.toy.*"version"' ~/received | tail -1 | sed 's/.*"version":\([0-9]*\).*/\1/')
        errors=$(sed -n 's/^bad \(.*\)/{"message":"\1"}/p' a.toy)
        report='{"uri":"file://'$PWD'/a.toy","version":'$version',"diagnostics":['$errors']}'
        send '{"method":"textDocument/publishDiagnostics","params":'"$report}"
        reply "$hit""#;
    let world = world(":", asked);
    let run = world.run([
        find("launch"),
        replace("a.toy", "launch", "launch\nbad one"),
        find("launch"),
        replace("a.toy", "bad one", "bad two"),
        find("launch"),
        create("b.toy", "other\n"),
    ]);
    for edit in [1, 3] {
        assert_has(&run.results[edit].text, "toy-server is still checking");
        assert_lacks(&run.results[edit].text, "now reports");
    }
    assert_has(&run.results[5].text, "now reports:\na.toy:1: two\n");
}
