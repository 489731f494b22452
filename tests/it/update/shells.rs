//! The completions in the real shells, and the manual page in the real groff.

use super::*;

/// A line up to the cursor, and the one word that completes it.
const CASES: [(&str, &str); 9] = [
    ("myco sess", "sessions"),
    ("myco -m sonnet hosts ch", "check"),
    ("myco hosts build linux-a", "linux-aarch64"),
    ("myco sessions search --proj", "--project"),
    ("myco mcp dis", "disable"),
    ("myco --strict", "--strict-mcp-config"),
    ("myco --plan --access read", "read-only"),
    ("myco --help edi", "editors"),
    ("myco --config quin", "quince.toml"),
];

/// A world in which the script for `shell` is in the file `script`. It must not need a config that works.
fn world_with_script(shell: &str) -> World {
    let world = World::new();
    world.write("~/.myco/config.toml", "= broken");
    let run = world.myco(["completions", shell]).run();
    assert_eq!(run.stderr, "");
    world.write("script", run.stdout);
    world.write("quince.toml", "");
    world
}

/// Presses Tab after each line in a shell that has been given `setup`.
fn assert_tab_completes(world: &World, shell: &str, arguments: &[&str], setup: &str) {
    world.executable("myco", "echo \"ran: $*.\"");
    let mut terminal = Terminal::open(in_own_session(world, &program(shell), arguments), 200);
    terminal.enter(&format!("{setup}; echo set-$((1 + 1))")).expect("set-2");
    for (line, word) in CASES {
        let (before, _) = line.strip_prefix("myco").unwrap().rsplit_once(' ').unwrap();
        terminal.enter(&format!("{line}\t")).expect(&format!("ran:{before} {word}."));
    }
}

#[test]
fn bash_completes_subcommands_options_and_values() {
    assert_tab_completes(&world_with_script("bash"), "bash", &["--norc", "--noprofile"], ". ./script");
}

#[test]
fn zsh_completes_them_whether_the_script_is_sourced_or_on_fpath() {
    let world = world_with_script("zsh");
    world.write("functions/_myco", world.read("script"));
    for setup in ["compinit -uD; . ./script", "fpath+=($PWD/functions); compinit -uD"] {
        assert_tab_completes(&world, "zsh", &["-f"], &format!("autoload compinit; {setup}"));
    }
}

#[test]
fn fish_completes_them() {
    let world = world_with_script("fish");
    for (line, word) in CASES {
        let mut fish = world.command(program("fish"));
        let output = fish
            .args(["--no-config", "-c", &format!("source script; complete -C '{line}'")])
            .output()
            .unwrap();
        let offers = String::from_utf8(output.stdout).unwrap();
        let words: Vec<_> = offers.lines().filter_map(|offer| offer.split('\t').next()).collect();
        assert_eq!(words, [word], "{line}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn completions_is_a_subcommand_only_before_one_word() {
    let world = World::new();
    assert_has(&world.myco(["completions", "tcsh"]).exits(2).stderr, "myco completions bash|zsh|fish");
    let run = world.repl().args(["completions", "are", "slow"]).run();
    assert_eq!(run.requests[0].latest, "completions are slow");
}

#[test]
fn the_manual_page_is_set_without_a_warning_and_has_all_of_the_help() {
    let world = World::new();
    world.write("myco.1", world.myco(["--man"]).run().stdout);
    let arguments = ["-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=1000n", "myco.1"];
    let output = world.command(program("groff")).args(arguments).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    let page = String::from_utf8(output.stdout).unwrap();
    let help = world.myco(["--help"]).run().stdout;
    for line in help.lines().filter(|line| line.starts_with(' ')) {
        for part in line.split("  ").map(|part| part.trim().trim_end_matches(',')) {
            assert_has(&page, part);
        }
    }
}
