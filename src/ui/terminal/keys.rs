//! Reads keys while rustyline does not: during a turn, at a question, and right behind an Enter.

use std::time::Duration;

use memchr::memmem;
use rustix::io::Errno;
use rustix::stdio;

use super::readable;

pub const PASTE_START: &str = "\x1b[200~";
pub const PASTE_END: &str = "\x1b[201~";
/// The most that is taken in one go; the rest of a longer paste comes as further keys.
const MAX_BURST: usize = 16 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Key {
    Char(char),
    /// The letter, in lower case.
    Ctrl(char),
    Paste(String),
    Enter,
    /// Alt-Enter or Ctrl-J.
    Newline,
    Backspace,
    Delete,
    Escape,
    Up,
    Down,
    Left,
    Right,
    Home,
    End,
}

/// The keys of `already_read` and those that have arrived since, or `None` if the terminal is gone.
pub fn read_keys(already_read: &str) -> Option<Vec<Key>> {
    let mut bytes = already_read.as_bytes().to_vec();
    let mut chunk = [0; 4096];
    let arrives_within = |time| readable([stdio::stdin()], Some(time)) == [true];
    while bytes.len() < MAX_BURST && (arrives_within(Duration::ZERO) || arrives_within(patience(&bytes))) {
        match rustix::io::read(stdio::stdin(), &mut chunk) {
            Ok(count @ 1..) => bytes.extend_from_slice(&chunk[..count]),
            Err(Errno::INTR) => {}
            _ => return None,
        }
    }
    Some(decode(&String::from_utf8_lossy(&bytes)))
}

/// How long to wait for the rest of a paste, a sequence or a character that has begun.
fn patience(bytes: &[u8]) -> Duration {
    let last = |marker: &str| memmem::rfind(bytes, marker.as_bytes());
    let after_escape = last("\x1b").map(|escape| &bytes[escape + 1..]);
    let in_sequence = match after_escape {
        Some([] | [b'O']) => true,
        Some([b'[', parameters @ ..]) => !parameters.iter().any(|&byte| ends_sequence(byte.into())),
        _ => false,
    };
    let ending = &bytes[bytes.len().saturating_sub(4)..];
    let in_character = ending.utf8_chunks().last().is_some_and(|chunk| !chunk.invalid().is_empty());
    match last(PASTE_START) > last(PASTE_END) {
        true => Duration::from_secs(2),
        false if in_sequence || in_character => Duration::from_millis(50),
        // Where pastes are not bracketed, only what follows at once tells their lines from an Enter.
        false if bytes.ends_with(b"\r") => Duration::from_millis(5),
        false => Duration::ZERO,
    }
}

fn decode(mut input: &str) -> Vec<Key> {
    let mut keys = Vec::new();
    while let Some(first) = input.chars().next() {
        let rest = &input[first.len_utf8()..];
        let (key, rest) = match first {
            '\x1b' => escaped(input),
            '\r' => (Some(Key::Enter), rest.strip_prefix('\n').unwrap_or(rest)),
            '\n' => (Some(Key::Newline), rest),
            '\x7f' | '\x08' => (Some(Key::Backspace), rest),
            '\t' => (Some(Key::Char('\t')), rest),
            '\x01'..='\x1a' => (Some(Key::Ctrl((first as u8 + 0x60).into())), rest),
            _ => ((!first.is_control()).then_some(Key::Char(first)), rest),
        };
        keys.extend(key);
        input = rest;
    }
    keys
}

/// The key that the sequence at the start of `input` stands for, and what follows it.
fn escaped(input: &str) -> (Option<Key>, &str) {
    if let Some(pasted) = input.strip_prefix(PASTE_START) {
        let (text, rest) = pasted.split_once(PASTE_END).unwrap_or((pasted, ""));
        return (Some(Key::Paste(text.replace("\r\n", "\n").replace('\r', "\n"))), rest);
    }
    let mut after = input[1..].chars();
    match after.next() {
        None | Some('\x1b') => (Some(Key::Escape), &input[1..]),
        Some('\r' | '\n') => (Some(Key::Newline), after.as_str()),
        Some('[' | 'O') => {
            let body = after.as_str();
            let (sequence, rest) = body.split_at(body.find(ends_sequence).map_or(body.len(), |end| end + 1));
            let key = match sequence {
                "A" => Some(Key::Up),
                "B" => Some(Key::Down),
                "C" => Some(Key::Right),
                "D" => Some(Key::Left),
                "H" | "1~" => Some(Key::Home),
                "F" | "4~" => Some(Key::End),
                "3~" => Some(Key::Delete),
                _ => None,
            };
            (key, rest)
        }
        Some(_) => (None, after.as_str()),
    }
}

fn ends_sequence(character: char) -> bool {
    matches!(character, '@'..='~')
}

#[cfg(test)]
mod tests {
    use super::Key::*;
    use super::*;

    #[test]
    fn sequences_become_keys_and_unknown_ones_vanish() {
        let keys = [Char('é'), Up, Delete, Newline, Ctrl('c'), Enter, Escape];
        assert_eq!(decode("é\x1b[A\x1b[1;5C\x1b[3~\x1b\r\x1bx\x03\r\n\x1b"), keys);
    }

    #[test]
    fn a_paste_is_one_key_with_plain_newlines() {
        assert_eq!(decode("\x1b[200~a\r\nb\rc\x1b[201~\r"), [Paste("a\nb\nc".into()), Enter]);
    }

    #[test]
    fn only_unfinished_input_is_waited_for() {
        for unfinished in [&b"\x1b[200~a\r"[..], b"a\x1b", b"\x1b[20", b"\xe6\x97"] {
            assert!(patience(unfinished) > Duration::ZERO);
        }
        assert_eq!(patience(b"\x1b[200~a\x1b[201~\x1b[A"), Duration::ZERO);
    }
}
