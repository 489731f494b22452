//! Whether a `RemoteCommand` only opens a shell or a multiplexer where ssh logs in.
//!
//! Such a command can be skipped. Any other may lead into a container, another account or another
//! machine, where the user would believe that myco is working. So whatever is in doubt is refused.

const SHELLS: [&str; 13] =
    ["sh", "bash", "zsh", "fish", "dash", "ash", "ksh", "mksh", "csh", "tcsh", "nu", "$SHELL", "${SHELL}"];
const SHELL_OPTIONS: [&str; 8] =
    ["-l", "-i", "-il", "-li", "--login", "--interactive", "--norc", "--noprofile"];
const TMUX_COMMANDS: [&str; 6] = ["new", "new-session", "a", "at", "attach", "attach-session"];

pub fn stays_on_the_machine(command: &str) -> bool {
    // As in `tmux attach || tmux new`.
    let sequence = command.replace("||", ";").replace("&&", ";");
    !sequence.contains(['|', '&', '<', '>', '`', '(', '\\'])
        && sequence.split(';').all(opens_a_shell_or_multiplexer)
}

fn opens_a_shell_or_multiplexer(command: &str) -> bool {
    let words: Vec<_> = command.split_whitespace().map(|word| word.trim_matches(['"', '\''])).collect();
    let words = words.strip_prefix(&["exec"]).unwrap_or(&words);
    let Some((program, arguments)) = words.split_first() else {
        return true;
    };
    match program.rsplit('/').next().unwrap_or(program) {
        name if SHELLS.contains(&name) => arguments.iter().all(|argument| SHELL_OPTIONS.contains(argument)),
        // Given an operand, both tmux and screen would run it as a command.
        "tmux" | "byobu" => match operands(arguments, "stnLS", "cf").as_deref() {
            Some([]) => true,
            Some([subcommand]) => TMUX_COMMANDS.contains(subcommand),
            _ => false,
        },
        "screen" => operands(arguments, "SrRx", "cs").is_some_and(|operands| operands.is_empty()),
        "zellij" => matches!(
            operands(arguments, "s", "l").as_deref(),
            Some([] | ["a" | "attach"] | ["a" | "attach", _])
        ),
        _ => false,
    }
}

/// The arguments that are neither options nor their values. An option whose last letter is in
/// `take_a_name` may be followed by a session's name. `None` if a letter of `run_something` is used.
fn operands<'a>(arguments: &[&'a str], take_a_name: &str, run_something: &str) -> Option<Vec<&'a str>> {
    let mut operands = Vec::new();
    let mut expects_name = false;
    for argument in arguments {
        if let Some(letters) = argument.strip_prefix('-') {
            let is_long = letters.starts_with('-');
            if !is_long && letters.contains(|letter| run_something.contains(letter)) {
                return None;
            }
            expects_name = !is_long && letters.ends_with(|letter| take_a_name.contains(letter));
        } else if expects_name {
            expects_name = false;
        } else {
            operands.push(*argument);
        }
    }
    Some(operands)
}
