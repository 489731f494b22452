//! Decodes what a terminal sends into keys. A sequence that names no key of ours yields nothing, so
//! none of its bytes end up in a message.

pub const PASTE_START: &str = "\x1b[200~";
pub const PASTE_END: &str = "\x1b[201~";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Key {
    Char(char),
    /// The letter is in lower case.
    Ctrl(char),
    Alt(char),
    Paste(String),
    /// A paste that was over the limit, and was thrown away.
    OversizedPaste,
    Enter,
    /// Enter with Shift or Alt, or Ctrl-J.
    Newline,
    Tab,
    ShiftTab,
    Escape,
    Backspace,
    Delete,
    DeleteWordLeft,
    DeleteWordRight,
    Up,
    Down,
    Left,
    Right,
    WordLeft,
    WordRight,
    Home,
    End,
    PageUp,
    PageDown,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Modifiers {
    shift: bool,
    alt: bool,
    ctrl: bool,
    /// Command, Super or Hyper, to which myco binds nothing.
    other: bool,
}

pub fn decode(mut input: &str) -> Vec<Key> {
    let mut keys = Vec::new();
    while let Some(first) = input.chars().next() {
        let rest = &input[first.len_utf8()..];
        let (key, rest) = match first {
            '\x1b' => after_escape(rest),
            '\r' => (Some(Key::Enter), rest.strip_prefix('\n').unwrap_or(rest)),
            _ => (single(first), rest),
        };
        keys.extend(key);
        input = rest;
    }
    keys
}

/// Whether `byte` is the last of a sequence that opened with `ESC [`. rxvt ends some with a dollar.
pub fn ends_sequence(byte: u8) -> bool {
    matches!(byte, b'@'..=b'~' | b'$')
}

fn single(character: char) -> Option<Key> {
    match character {
        '\r' => Some(Key::Enter),
        '\n' => Some(Key::Newline),
        '\t' => Some(Key::Tab),
        '\x1b' => Some(Key::Escape),
        '\x7f' | '\x08' => Some(Key::Backspace),
        '\x1f' => Some(Key::Ctrl('_')),
        '\x01'..='\x1a' => Some(Key::Ctrl(char::from(character as u8 - 1 + b'a'))),
        _ if character.is_control() => None,
        _ => Some(Key::Char(character)),
    }
}

/// The key that an escape and the start of `input` stand for, and the input after it.
fn after_escape(input: &str) -> (Option<Key>, &str) {
    if let Some(pasted) = input.strip_prefix(&PASTE_START[1..]) {
        let (text, rest) = pasted.split_once(PASTE_END).unwrap_or((pasted, ""));
        return (Some(Key::Paste(text.replace("\r\n", "\n").replace('\r', "\n"))), rest);
    }
    // Some terminals send Alt with an arrow as an escape before the arrow's own sequence.
    if let Some(rest) = input.strip_prefix("\x1b[D") {
        return (Some(Key::WordLeft), rest);
    }
    if let Some(rest) = input.strip_prefix("\x1b[C") {
        return (Some(Key::WordRight), rest);
    }
    let Some(first) = input.chars().next().filter(|first| *first != '\x1b') else {
        return (Some(Key::Escape), input);
    };
    let rest = &input[first.len_utf8()..];
    match first {
        // Konsole's Shift-Enter.
        'O' if rest.starts_with('M') => (Some(Key::Newline), &rest[1..]),
        // The Linux console's function keys, and the oldest form of a mouse report.
        '[' if rest.starts_with('[') => (None, skip_characters(rest, 2)),
        '[' if rest.starts_with('M') => (None, skip_characters(rest, 4)),
        '[' | 'O' => match rest.bytes().position(ends_sequence) {
            Some(end) => (sequence(&rest[..end], rest.as_bytes()[end]), skip_report_end(rest, end)),
            None => (None, ""),
        },
        // A terminal's late answer to a query of some other program.
        ']' | 'P' | '_' | '^' => (None, skip_string(rest)),
        _ => (with_modifiers(first, Modifiers { alt: true, ..Modifiers::default() }), rest),
    }
}

fn skip_characters(input: &str, count: usize) -> &str {
    input.char_indices().nth(count).map_or("", |(index, _)| &input[index..])
}

/// What follows the sequence whose last byte is at `end`. A report of a mode goes on past its dollar.
fn skip_report_end(input: &str, end: usize) -> &str {
    input[end..].strip_prefix("$y").unwrap_or(&input[end + 1..])
}

/// What follows the terminator of a control string. Without one, the opener was only an Alt key.
fn skip_string(input: &str) -> &str {
    let Some(end) = input.find(['\x07', '\x1b']) else { return input };
    let terminated = &input[end..];
    terminated.strip_prefix('\x07').or(terminated.strip_prefix("\x1b\\")).unwrap_or(input)
}

/// The key of `ESC [ parameters last`.
fn sequence(parameters: &str, last: u8) -> Option<Key> {
    let fields: Vec<&str> = parameters.split(';').collect();
    let number = |field: usize, part: usize| fields.get(field)?.split(':').nth(part)?.parse::<u32>().ok();
    let modifiers = Modifiers::from_parameter(number(1, 0).unwrap_or(1));
    let by_word = modifiers.alt || modifiers.ctrl;
    let key = match (last, number(0, 0)) {
        (b'A', _) => Key::Up,
        (b'B', _) => Key::Down,
        (b'C', _) if by_word => Key::WordRight,
        (b'D', _) if by_word => Key::WordLeft,
        (b'C', _) => Key::Right,
        (b'D', _) => Key::Left,
        (b'c', None) if parameters.is_empty() => Key::WordRight,
        (b'd', None) if parameters.is_empty() => Key::WordLeft,
        (b'H', _) | (b'~', Some(1 | 7)) => Key::Home,
        (b'F', _) | (b'~', Some(4 | 8)) => Key::End,
        (b'Z', _) => Key::ShiftTab,
        (b'~', Some(3)) if by_word => Key::DeleteWordRight,
        (b'~', Some(3)) => Key::Delete,
        (b'~', Some(5)) => Key::PageUp,
        (b'~', Some(6)) => Key::PageDown,
        (b'~', Some(13)) if modifiers.shift => Key::Newline,
        // xterm's form for a key with modifiers.
        (b'~', Some(27)) => return with_modifiers(char::from_u32(number(2, 0)?)?, modifiers),
        // kitty's form. It adds the key's place on a US keyboard, so that Ctrl-C works in any layout.
        (b'u', Some(code)) => {
            let latin = number(0, 2).filter(|_| by_word && code > 0x7f);
            return kitty_key(latin.unwrap_or(code), modifiers);
        }
        _ => return None,
    };
    Some(key)
}

/// kitty numbers the keypad and other special keys in a private range of Unicode.
fn kitty_key(code: u32, modifiers: Modifiers) -> Option<Key> {
    match code {
        57414 => with_modifiers('\r', modifiers),
        57417 => Some(Key::Left),
        57418 => Some(Key::Right),
        57419 => Some(Key::Up),
        57420 => Some(Key::Down),
        57423 => Some(Key::Home),
        57424 => Some(Key::End),
        57426 => Some(Key::Delete),
        57344..=63743 => None,
        _ => with_modifiers(char::from_u32(code)?, modifiers),
    }
}

fn with_modifiers(character: char, modifiers: Modifiers) -> Option<Key> {
    let Modifiers { shift, alt, ctrl, other } = modifiers;
    match character {
        '\r' | '\n' if modifiers != Modifiers::default() => Some(Key::Newline),
        _ if other => None,
        '\t' if shift => Some(Key::ShiftTab),
        '\x7f' | '\x08' if alt || ctrl => Some(Key::DeleteWordLeft),
        '-' | '_' | '/' if ctrl => Some(Key::Ctrl('_')),
        '[' if ctrl => Some(Key::Escape),
        // The control character that an older terminal sends, so that Ctrl-J is a newline in both.
        'a'..='z' | 'A'..='Z' if ctrl => single(char::from(character as u8 & 0x1f)),
        _ if character.is_control() => single(character),
        _ if ctrl => None,
        _ if alt => Some(Key::Alt(character)),
        _ if shift => Some(Key::Char(character.to_ascii_uppercase())),
        _ => Some(Key::Char(character)),
    }
}

impl Modifiers {
    /// Terminals send one more than a set of bits. The bits above these are Caps Lock and Num Lock.
    fn from_parameter(parameter: u32) -> Self {
        let bits = parameter.saturating_sub(1);
        Self { shift: bits & 1 != 0, alt: bits & 2 != 0, ctrl: bits & 4 != 0, other: bits & 0b11_1000 != 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::Key::*;
    use super::*;

    #[test]
    fn sequences_become_keys_and_unknown_ones_vanish() {
        let keys = [Char('é'), Up, WordRight, Delete, Newline, Alt('x'), Ctrl('c'), Enter, Escape];
        assert_eq!(decode("é\x1b[A\x1b[1;5C\x1b[15~\x1b[3~\x1b\r\x1bx\x03\r\n\x1b"), keys);
    }

    #[test]
    fn a_paste_is_one_key_with_plain_newlines() {
        assert_eq!(decode("\x1b[200~a\r\nb\rc\x1b[201~\r"), [Paste("a\nb\nc".into()), Enter]);
    }

    #[test]
    fn ctrl_c_is_known_in_every_encoding_and_layout() {
        for encoding in ["\x03", "\x1b[99;5u", "\x1b[99;133u", "\x1b[1089::99;5u", "\x1b[27;5;99~"] {
            assert_eq!(decode(encoding), [Ctrl('c')], "{encoding:?}");
        }
    }

    #[test]
    fn no_input_panics() {
        let pieces =
            ["\x1b", "[", "O", "M", "]", ";", ":", "27", "200~", "u", "~", "$", "é", "日", "\x07", "\r"];
        for seed in crate::base::seeds(2000) {
            let mut random = fastrand::Rng::with_seed(seed);
            let input: String = (0..12).filter_map(|_| random.choice(pieces)).collect();
            assert!(decode(&input).len() <= input.len());
        }
    }
}
