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
