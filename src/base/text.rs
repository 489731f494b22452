//! Decoding, cutting, cleaning and labelling text. No cut ever falls inside a character.

use std::borrow::Cow;
use std::time::Duration;

use encoding_rs::UTF_8;
use serde::de::DeserializeOwned;

/// The text in `bytes`: UTF-8, or UTF-16 if a byte order mark says so. The mark is dropped, and
/// invalid bytes become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let (text, _encoding, _has_errors) = UTF_8.decode(bytes);
    text
}

/// Like [`decode`], but `None` if any byte is invalid.
pub fn decode_strictly(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _encoding, has_errors) = UTF_8.decode(bytes);
    if has_errors { None } else { Some(text) }
}

/// For text that is decoded already, and may still begin with a byte order mark.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// Parses JSON from another program. Servers written in JavaScript leave half a surrogate pair where
/// they cut a string inside an emoji. That half becomes U+FFFD, so the message is not lost.
pub fn from_json<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(json).or_else(|_| serde_json::from_str(&without_lone_surrogates(json)))
}

fn without_lone_surrogates(json: &str) -> String {
    const ESCAPE_BYTES: usize = r"\ud83e".len();
    let escaped_unit = |text: &str| u16::from_str_radix(text.strip_prefix(r"\u")?.get(..4)?, 16).ok();

    let mut mended = String::new();
    let mut rest = json;
    while let Some(start) = rest.find('\\') {
        mended += &rest[..start];
        rest = &rest[start..];
        let next_unit = rest.get(ESCAPE_BYTES..).and_then(escaped_unit);
        let length = match (escaped_unit(rest), next_unit) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => 2 * ESCAPE_BYTES,
            (Some(0xd800..=0xdfff), _) => {
                mended.push(char::REPLACEMENT_CHARACTER);
                rest = &rest[ESCAPE_BYTES..];
                continue;
            }
            // The escaped character is skipped too, since it may be another backslash.
            _ => rest.ceil_char_boundary(2),
        };
        mended += &rest[..length];
        rest = &rest[length..];
    }
    mended + rest
}

/// At most the first `limit` bytes.
pub fn head(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

/// At most the last `limit` bytes.
pub fn tail(text: &str, limit: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]
}

/// At most the last `count` lines.
pub fn last_lines(text: &str, count: usize) -> String {
    match text.rmatch_indices('\n').nth(count - 1) {
        Some((newline, _)) => text[newline + 1..].into(),
        None => text.into(),
    }
}

/// Both ends of `text` in at most `limit` bytes, with a note on what was left out.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    const NOTE_BYTES: usize = 48;
    if text.len() <= limit {
        return text.into();
    }
    let half = limit.saturating_sub(NOTE_BYTES) / 2;
    let head = head(text, half);
    let tail = tail(text, half);
    let left_out = text.len() - head.len() - tail.len();
    format!("{head}\n[… {left_out} bytes left out …]\n{tail}").into()
}

/// `text` on one line of at most `limit` characters, for titles and previews.
pub fn one_line(text: &str, limit: usize) -> String {
    let mut line: Vec<char> = Vec::new();
    for word in text.split_whitespace() {
        if line.len() > limit {
            break;
        }
        if !line.is_empty() {
            line.push(' ');
        }
        line.extend(word.chars().take(limit + 1));
    }
    if line.len() > limit {
        line.truncate(limit.saturating_sub(1));
        line.push('…');
    }
    line.into_iter().collect()
}

/// `text` as a Markdown code block that nothing in it can close.
pub fn fenced(language: &str, text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// `markdown` as one cell of a table.
pub fn cell(markdown: &str, limit: usize) -> String {
    one_line(markdown, limit).replace('|', "\\|")
}

/// `text` as one cell of a Markdown table, shown as it is.
pub fn literal_cell(text: &str, limit: usize) -> String {
    literal(&one_line(text, limit)).replace('|', "\\|")
}

/// `text` as Markdown that shows it as it is, within a line. A mark is escaped only where it could
/// have an effect, because output to a pipe is not rendered and would show every backslash.
pub fn literal(text: &str) -> String {
    // Each search is made once, or a text full of marks would cost the square of its length.
    let paired: Vec<char> = "*`~_".chars().filter(|&mark| text.find(mark) != text.rfind(mark)).collect();
    let [last_link, last_angle, last_semicolon] = ["](", ">", ";"].map(|closing| text.rfind(closing));
    let mut escaped = String::new();
    for (at, mark) in text.char_indices() {
        let needs_escape = match mark {
            '\\' => text[at + 1..].chars().next().is_none_or(|next| next.is_ascii_punctuation()),
            '*' | '`' | '~' => paired.contains(&mark),
            '_' => paired.contains(&mark) && !text[..at].ends_with(char::is_alphanumeric),
            '[' => last_link > Some(at),
            '<' => last_angle > Some(at),
            '&' => last_semicolon > Some(at),
            _ => false,
        };
        if needs_escape {
            escaped.push('\\');
        }
        escaped.push(mark);
    }
    escaped
}

/// Whether `text` holds a merge conflict as git leaves one.
pub fn has_conflict_markers(text: &str) -> bool {
    let mut lines = text.lines();
    ["<<<<<<< ", "=======", ">>>>>>> "].iter().all(|marker| lines.any(|line| line.starts_with(marker)))
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `512 B`, `1.5 KiB`, `64 MiB`.
pub fn size(bytes: u64) -> String {
    let units = ["B", "KiB", "MiB", "GiB", "TiB"];
    let power = (bytes.max(1).ilog2() / 10).min(4) as usize;
    let number = format!("{:.1}", bytes as f64 / (1u64 << (10 * power)) as f64);
    format!("{} {}", number.trim_end_matches(".0"), units[power])
}

/// `0.4s`, `12s`, `3m 05s`, `2h 10m`.
pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..10 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// Removes escape sequences and control characters other than newline and tab.
pub fn plain(text: &str) -> String {
    Plain::default().feed(text)
}

/// [`plain`] for text that arrives in pieces, where a sequence may be split between them.
#[derive(Default)]
pub struct Plain(anstyle_parse::Parser);

impl Plain {
    pub fn feed(&mut self, text: &str) -> String {
        /// The control character that makes a terminal give up the sequence it is reading.
        const CANCEL: u8 = 0x18;
        let mut kept = Printable(String::with_capacity(text.len()));
        for byte in text.bytes() {
            // No real sequence spans lines, and one left open must not swallow the rest.
            if byte == b'\n' {
                self.0.advance(&mut kept, CANCEL);
            }
            self.0.advance(&mut kept, byte);
        }
        kept.0
    }
}

struct Printable(String);

impl anstyle_parse::Perform for Printable {
    fn print(&mut self, character: char) {
        if !character.is_control() {
            self.0.push(character);
        }
    }

    fn execute(&mut self, byte: u8) {
        if matches!(byte, b'\n' | b'\t') {
            self.0.push(byte.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn no_limit_cuts_a_character() {
        let text = "日本語🦀".repeat(40);
        for limit in 48..text.len() {
            assert!(clip(&text, limit).len() <= limit);
        }
        assert_eq!(one_line(" 日本\n語 🦀🦀", 5), "日本 語…");
    }

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let text: String = from_json(r#""\ud83e \ud83e\udd80 \udd80 \\ud83e é\ud83e""#).unwrap();
        assert_eq!(text, "\u{fffd} 🦀 \u{fffd} \\ud83e é\u{fffd}");
        assert!(from_json::<String>("\"\\é\\").is_err());
    }

    #[test]
    fn escapes_vanish_however_they_are_split() {
        let text = "a\x1b]0;title\x07b\x1b[?1049h\u{9b}é\r\x1b]open\nc";
        let mut filter = Plain::default();
        let pieces: String = text.chars().map(|piece| filter.feed(&piece.to_string())).collect();
        assert_eq!((pieces.as_str(), plain(text).as_str()), ("abé\nc", "abé\nc"));
    }

    #[test]
    fn no_text_keeps_a_control_character_and_escaping_only_adds_backslashes() {
        fuzz::check(
            &["\x1b", "[", "]0;", "\x07", "\u{9b}", "m", "*", "_", "`", "](", "<", ">", "&", "\\"],
            |text| {
                assert!(plain(text).chars().all(|character| character == '\n' || !character.is_control()));
                assert_eq!(literal(text).replace('\\', ""), text.replace('\\', ""));
            },
        );
    }

    #[test]
    fn mending_surrogates_changes_no_json_that_was_sound() {
        fuzz::check(&[r"\ud83e", r"\udd80", r"\u00e9", r"\\", r"\", r"\u", "\""], |text| {
            let json = format!("\"{text}\"");
            let mended = without_lone_surrogates(&json);
            assert!(serde_json::from_str::<String>(&json).is_err() || mended == json);
        });
    }
}
