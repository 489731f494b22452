//! Putting data into a script for a POSIX shell, so that it stays data.

use std::ffi::OsStr;
use std::fmt::Write;

/// `word` as one word of a script, whatever bytes it holds. Only NUL cannot be in a word.
///
/// The result is ASCII, as some shells mangle other bytes in their input.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let bytes = word.as_ref().as_encoded_bytes();
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~' | b'\n');
    if bytes.iter().all(is_plain) {
        return format!("'{}'", String::from_utf8_lossy(bytes).replace('\'', r"'\''"));
    }
    // A command substitution drops the newlines at its end, so those are quoted by themselves.
    let length = bytes.iter().rposition(|byte| *byte != b'\n').map_or(0, |last| last + 1);
    let newlines = "\n".repeat(bytes.len() - length);
    format!("\"$({})\"'{newlines}'", print_command(&bytes[..length]))
}

/// A command that prints `bytes`, NUL included.
pub fn print_command(bytes: &[u8]) -> String {
    let mut command = String::from("printf '");
    for (index, &byte) in bytes.iter().enumerate() {
        let is_option = index == 0 && byte == b'-';
        if (b' '..=b'~').contains(&byte) && !b"%\\'".contains(&byte) && !is_option {
            command.push(byte.into());
        } else {
            // Writing to a string cannot fail.
            let _ = write!(command, "\\{byte:03o}");
        }
    }
    command.push('\'');
    command
}

/// A path from the user's settings as one word, in which a leading `~` is the far home.
pub fn quote_path(path: &str) -> String {
    match path.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("\"$HOME\"{}", quote(rest)),
        _ => quote(path),
    }
}

/// `script` without its comment lines and indentation, which a far shell would only be slow to read.
pub fn without_comments(script: &str) -> String {
    let code = script.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    code.flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sh_gives_back_any_quoted_word() {
        let pieces = ["'", "\"", "\\", "$(x)", "`", "%s", "-", "\n", " ", "é", "\x01", "\x7f", "*", "~", "!"];
        let word_of = |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            (0..random.usize(..8)).filter_map(|_| random.choice(pieces)).collect::<String>()
        };
        let words: Vec<String> = crate::base::seeds(200).map(word_of).collect();
        for words in words.chunks(200) {
            let script: String =
                words.iter().map(|word| format!("printf '%s\\000' {}\n", quote(word))).collect();
            let output =
                std::process::Command::new("/bin/sh").env_clear().args(["-c", &script]).output().unwrap();
            let printed = String::from_utf8(output.stdout).unwrap();
            assert_eq!(printed.split_terminator('\0').collect::<Vec<_>>(), words);
        }
    }
}
