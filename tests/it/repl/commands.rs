//! The slash commands that belong to the terminal.

use base64::Engine;

use super::*;

#[test]
fn no_command_ignores_its_arguments() {
    let world = World::new();
    let help = world.prompt("/help").run().stdout;
    let usages = help.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next());
    // The commands after `/exit` are written in Markdown, and pass their arguments to the model.
    let bare: Vec<&str> =
        usages.take_while(|usage| *usage != "/exit").filter(|usage| !usage.contains(' ')).collect();
    assert!(bare.contains(&"/new") && bare.contains(&"/cost"), "{help}");
    let script: String = bare.iter().map(|command| format!("{command} stray words\n")).collect();
    let run = world.repl().stdin(script).exits(1);
    assert_eq!(run.stderr.matches("without `stray words`").count(), bare.len(), "{}", run.stderr);
}

#[test]
fn copy_gives_the_last_answer_to_the_terminal_and_to_the_desktop() {
    let world = World::new();
    let answer = "Run **this**:\n\n    ls";
    world.set_env("WAYLAND_DISPLAY", "made-up");
    world.executable("wl-copy", "cat > part && mv part copied");
    let mut terminal = repl(&world, [say(answer)]);
    terminal.enter("/copy").shows("no answer to copy");
    terminal.enter("go").answers("Run this");
    terminal.enter("/copy").shows("3 lines");
    let request = format!("\x1b]52;c;{}\x07", base64::engine::general_purpose::STANDARD.encode(answer));
    terminal.wait_until("the request to copy", |terminal| terminal.raw().contains(&request));
    wait_until("the desktop's copy", || world.exists("copied"));
    assert_eq!(world.read("copied"), answer);
}

#[test]
fn status_shows_the_model_the_source_of_its_key_the_hosts_the_rules_and_the_loaded_files() {
    at_both_widths(|world, columns| {
        world.remote("web1");
        world.config("[permissions]\ndeny = [\"Bash(rm *)\"]\n[[hooks.Stop]]\nhooks = [{ type = \"command\", command = \"true\" }]");
        world.write("AGENTS.md", "Use tabs.");
        let mut terminal = opened(world.repl().args(["--access", "workspace"]), columns);
        terminal.enter("/status").shows("Instruction files");
        let screen = terminal.screen();
        for wanted in [
            "Model: claude-sonnet-5",
            "Access: workspace",
            "ANTHROPIC_API_KEY",
            "web1",
            "deny Bash(rm *)",
            "Stop",
            "~/.myco/config.toml",
            "AGENTS.md",
        ] {
            assert_has(&screen, wanted);
        }
        assert_lacks(&screen, ANTHROPIC_KEY);
        assert!(world.model.requests().is_empty());
    });
}

#[test]
fn status_answers_during_a_turn() {
    at_both_widths(|world, columns| {
        let mut terminal = opened(world.repl().script([held_command()]), columns);
        terminal.enter("go");
        wait_for_pid(world.path("pid"));
        terminal.enter("/status").shows("Rules: none.");
    });
}

#[test]
fn diff_opens_with_a_line_for_each_file() {
    at_both_widths(|world, columns| {
        let script = [create("one.py", "a\nb\n"), create("two.py", "c\n"), say("Made")];
        let mut terminal = opened(world.repl().script(script), columns);
        terminal.enter("go").answers("Made");
        terminal.enter("/diff").shows("› /diff\n\n• local: one.py +2 -0\n• local: two.py +1 -0\n");
    });
}

#[test]
fn verbose_cuts_no_output_short() {
    let world = World::new();
    let mut terminal =
        ready(world.repl().args(["--verbose"]).script([bash("seq 100 140"), say("Counted")]).terminal());
    terminal.enter("go").answers("Counted").shows("│ 120\n");
}
