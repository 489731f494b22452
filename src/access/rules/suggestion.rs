//! The rule that "always for commands like this" would save.

use crate::access::shell::Part;

/// For these, a command's likeness to another lies in its first argument too.
const HAS_SUBCOMMANDS: [&str; 26] = [
    "apt",
    "aws",
    "brew",
    "bun",
    "cargo",
    "conda",
    "docker",
    "dotnet",
    "gcloud",
    "gh",
    "git",
    "go",
    "helm",
    "just",
    "kubectl",
    "make",
    "mvn",
    "npm",
    "npx",
    "pip",
    "pnpm",
    "podman",
    "systemctl",
    "terraform",
    "uv",
    "yarn",
];
/// For these, no two commands are alike: their arguments decide all that happens.
const DOES_ANYTHING: [&str; 28] = [
    ".", "awk", "bash", "chmod", "chown", "cp", "curl", "dd", "doas", "env", "eval", "exec", "export",
    "kill", "mv", "node", "perl", "pkill", "rm", "ruby", "sed", "sh", "source", "ssh", "sudo", "tee",
    "xargs", "zsh",
];
/// A longer rule could not be read at a glance.
const MAX_RULE_BYTES: usize = 120;

/// `Bash(cargo test *)` for `cargo test --lib`, but `Bash(rm old.log)` for `rm old.log`.
pub fn rule_for_the_like(part: &Part) -> Option<String> {
    let words: Vec<&str> = part.words.iter().map(String::as_str).collect();
    let program = words.first()?.rsplit('/').next()?;
    let has_subcommands = HAS_SUBCOMMANDS.contains(&program);
    let is_python = program.starts_with("python");
    let kept = match words[1..] {
        ["-m", module, ..] if is_python && is_name(module) => Some(3),
        _ if DOES_ANYTHING.contains(&program) || is_python || part.is_open_ended => None,
        ["run" | "exec" | "compose", name, ..] if has_subcommands && is_name(name) => Some(3),
        ["run" | "exec", ..] if has_subcommands => None,
        [name, ..] if has_subcommands && is_name(name) => Some(2),
        _ if has_subcommands => None,
        _ => Some(1),
    };
    let command = words[..kept.unwrap_or(words.len())].join(" ");
    // A star of the command's own would become a wildcard.
    if command.contains(['*', '\n']) || command.len() > MAX_RULE_BYTES {
        return None;
    }
    Some(format!("Bash({command}{})", if kept.is_some() { " *" } else { "" }))
}

fn is_name(word: &str) -> bool {
    word.starts_with(char::is_alphabetic)
        && word.chars().all(|it| it.is_alphanumeric() || "-_:.".contains(it))
}
