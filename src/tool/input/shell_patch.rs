//! A patch sent as a shell command: `cd app && apply_patch <<'EOF'`, the patch, and `EOF`. GPT models do
//! this out of habit, and no such program exists.

use anyhow::{Result, bail};

const PROGRAMS: [&str; 2] = ["apply_patch", "applypatch"];

pub struct ShellPatch<'a> {
    /// The folder of a leading `cd`.
    pub dir: Option<&'a str>,
    pub patch: &'a str,
}

/// `None` unless the script begins with such a command. It fails if the script goes on to do more.
pub fn find(script: &str) -> Result<Option<ShellPatch<'_>>> {
    let (dir, command) = split_off_cd(script.trim());
    let Some(arguments) = PROGRAMS.iter().find_map(|program| command.strip_prefix(program)) else {
        return Ok(None);
    };
    if !arguments.starts_with([' ', '<']) || !arguments.contains("*** Begin Patch") {
        return Ok(None);
    }
    let arguments = arguments.trim_start();
    let patch = match arguments.strip_prefix("<<") {
        Some(document) => here_document(document),
        None => unquoted(arguments).filter(|patch| patch.len() < arguments.len()),
    };
    match patch {
        Some(patch) => Ok(Some(ShellPatch { dir, patch })),
        None => {
            bail!("nothing was done: a patch must be the whole command. Send what follows it in another call")
        }
    }
}

fn split_off_cd(script: &str) -> (Option<&str>, &str) {
    if let Some(rest) = script.strip_prefix("cd ")
        && let Some((dir, command)) = rest.split_once("&&")
        && let Some(dir) = unquoted(dir.trim())
    {
        return (Some(dir), command.trim_start());
    }
    (None, script)
}

/// The body of a here-document, given all that follows its `<<`. `None` if anything comes after it.
fn here_document(text: &str) -> Option<&str> {
    let (opening, rest) = text.split_once('\n')?;
    let delimiter = unquoted(opening.trim())?;
    let (body, closing) = rest.rsplit_once('\n')?;
    let ends_sooner = body.lines().any(|line| line == delimiter);
    if closing.trim() == delimiter && !ends_sooner { Some(body) } else { None }
}

/// What the shell makes of `word`, if it is one word in which nothing would be expanded.
fn unquoted(word: &str) -> Option<&str> {
    let (inner, special) = if let Some(inner) = between(word, '\'') {
        (inner, "'")
    } else if let Some(inner) = between(word, '"') {
        (inner, "\"$`\\")
    } else {
        (word, " \t\n'\"$`\\;&|<>()*?[{")
    };
    if inner.contains(|character| special.contains(character)) { None } else { Some(inner) }
}

fn between(word: &str, quote: char) -> Option<&str> {
    word.strip_prefix(quote)?.strip_suffix(quote)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn nothing_after_a_patch_is_dropped() {
        fuzz::check(&["\nEOF", "EOF", "'", "\"", "&&", ";", "<<", "+x"], |rest| {
            let script = format!("cd app && apply_patch <<'EOF'\n*** Begin Patch\nEOF\n{rest}");
            assert_eq!(find(&script).is_ok(), rest.trim().is_empty());
        });
    }
}
