//! How OpenSSH splits a line of its config, and matches a name against a pattern.

use crate::call::LOCAL;

const MAX_ALIAS_BYTES: usize = 255;

/// Whitespace and one `=` stand between a keyword and its arguments.
pub fn split_keyword(line: &str) -> (&str, &str) {
    let line = line.trim_ascii();
    let (keyword, rest) = line.split_at(line.find([' ', '\t', '=']).unwrap_or(line.len()));
    let rest = rest.trim_ascii_start();
    (keyword, rest.strip_prefix('=').unwrap_or(rest).trim_ascii_start())
}

/// `None` if a quote is left open.
pub fn split_words(arguments: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    // `None` between words. A pair of quotes alone makes an empty word.
    let mut word: Option<String> = None;
    let mut open_quote = None;
    let mut characters = arguments.chars().peekable();
    while let Some(character) = characters.next() {
        let is_quoted = open_quote.is_some();
        match character {
            '#' if word.is_none() => break,
            ' ' | '\t' if !is_quoted => words.extend(word.take()),
            '"' | '\'' if !is_quoted => {
                open_quote = Some(character);
                word.get_or_insert_default();
            }
            _ if open_quote == Some(character) => open_quote = None,
            '\\' => {
                // Before any other character a backslash stands for itself.
                let can_be_escaped =
                    |next: &char| matches!(next, '"' | '\'' | '\\') || (*next == ' ' && !is_quoted);
                word.get_or_insert_default().push(characters.next_if(can_be_escaped).unwrap_or('\\'));
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    open_quote.is_none().then_some(words)
}

/// A name that is no pattern, that ssh accepts, and that it will not take for an option or a user.
pub fn is_destination(name: &str) -> bool {
    let is_barred = |character: char| {
        character.is_whitespace()
            || character.is_control()
            || "*?!'\"`\\$;&<>|(){},@\u{fffd}".contains(character)
    };
    (1..=MAX_ALIAS_BYTES).contains(&name.len())
        && name != LOCAL
        && !name.starts_with('-')
        && !name.contains(is_barred)
}

pub fn is_pattern(word: &str) -> bool {
    word.contains(['*', '?'])
}

/// ssh's wildcards, `*` and `?`. Unlike in a glob, brackets and braces are literal.
pub fn matches(pattern: &str, name: &str) -> bool {
    let pattern = pattern.as_bytes();
    let name = name.as_bytes();
    let mut in_pattern = 0;
    let mut in_name = 0;
    // Where to try again after a mismatch, with the last `*` covering one more byte.
    let mut retry: Option<(usize, usize)> = None;
    while in_name < name.len() {
        match pattern.get(in_pattern) {
            Some(b'*') => {
                in_pattern += 1;
                retry = Some((in_pattern, in_name + 1));
            }
            Some(&byte) if byte == b'?' || byte == name[in_name] => {
                in_pattern += 1;
                in_name += 1;
            }
            _ => {
                let Some((after_star, next_start)) = retry else { return false };
                in_pattern = after_star;
                in_name = next_start;
                retry = Some((after_star, next_start + 1));
            }
        }
    }
    pattern[in_pattern..].iter().all(|byte| *byte == b'*')
}
