//! Which dollars in a command file are arguments, and what its front matter does.

use crate::support::*;

/// What the model is sent for each of `files` when it is called with `arguments`.
fn expand(files: &[&str], arguments: &str) -> Vec<String> {
    let world = World::new();
    let mut typed = String::new();
    for (index, text) in files.iter().enumerate() {
        world.write(format!(".claude/commands/c{index}.md"), text);
        typed += &format!("/c{index} {arguments}\n");
    }
    let run = world.repl().stdin(typed).run();
    assert_eq!(run.requests.len(), files.len(), "{}", run.stderr);
    run.requests.iter().map(|request| request.latest.trim().to_owned()).collect()
}

#[test]
fn a_files_own_dollars_stay_and_the_arguments_follow() {
    let files = [
        "```sh\ngit branch | awk '{print $1}' | xargs git branch -d\n```",
        "Run `ps | awk -F',' -v n=2 '$2 > n {print $0}'`.",
        "```sh\nawk '\n  /x/ { sum += $1 }\n' log\n```",
        "```sh\nawk \"{print \\$1}\" log\n```",
        "```sh\nfind . -exec sh -c 'mv \"$1\" old' _ {} +\n```",
        "```bash\ncheck() {\n  local file=$1\n}\n```",
        "```bash\n#!/bin/bash\nNAME=$1\n```",
        "```bash\ncd \"$(dirname \"$0\")\"\n```",
        "```js\ndb.query('SELECT * FROM users WHERE id = $1', [id])\n```",
        "Use `name.replace(/(a)(b)/, '$2$1')`.",
        "```swift\nnames.map { $0.count }\n```",
        "It costs $2, or $1/month, $1 per seat, $1,000, $2M, $1-5, ~$2 and $1 million.",
        "Plans: free at $0, basic at $5 and pro at $9.",
    ];
    for (file, sent) in files.iter().zip(expand(&files, "one two three four five")) {
        assert_eq!(sent, format!("{file}\n\none two three four five"));
    }
}

#[test]
fn what_was_meant_as_an_argument_is_filled_in() {
    let cases = [
        ("Move from $0 to $1.", "Move from a to b."),
        ("Move from $1 to $2.", "Move from a to b."),
        ("```sh\ngit diff HEAD~$1 -- '$2'\n```", "```sh\ngit diff HEAD~a -- 'b'\n```"),
        ("`awk '{print $1}' $1 | grep $2`", "`awk '{print $1}' a | grep b`"),
        ("```sh\nf() { echo $1; }\nf $1\n```", "```sh\nf() { echo $1; }\nf a b\n```"),
        ("Review $1 per the guide, for $5.", "Review a b per the guide, for $5."),
        ("\\$1 and \\$ARGUMENTS, \\$HOME, but $ARGUMENTS", "$1 and $ARGUMENTS, \\$HOME, but a b"),
        ("$ARGUMENTS_FILE holds $ARGUMENTS", "$ARGUMENTS_FILE holds a b"),
        ("---\narguments: [from, to]\n---\n$to after $from, $tomorrow", "b after a, $tomorrow"),
    ];
    assert_eq!(expand(&cases.map(|(file, _)| file), "a b"), cases.map(|(_, expected)| expected));
}

#[test]
fn a_commands_model_serves_for_its_turn_alone() {
    let world = World::new();
    world.write(".claude/commands/quick.md", "---\nmodel: haiku\n---\nBe quick.");
    let run = world.repl().stdin("/quick\nand now\n").run();
    assert_has(&run.requests[0].model, "haiku");
    assert_lacks(&run.requests[1].model, "haiku");
}

#[test]
fn a_commands_model_does_not_take_the_code_off_the_users_own_server() {
    let world = World::new();
    world.write(".claude/commands/quick.md", "---\nmodel: haiku\n---\nBe quick.");
    let run = world.prompt("/quick").protocol(Protocol::Chat).run();
    assert_lacks(&run.requests[0].model, "haiku");
    assert_has(&run.stderr, "/quick asks for");
}

#[test]
fn a_command_that_is_written_during_a_session_can_be_used_in_it() {
    let world = World::new();
    let script = [create(".claude/commands/greet.md", "Greet $ARGUMENTS warmly."), say("Written.")];
    let run = world.repl().stdin("write it\n/greet Ada\n").script(script).run();
    assert_has(&run.last_request().latest, "Greet Ada warmly.");
}
