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
