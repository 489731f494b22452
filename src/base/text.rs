//! Cutting, cleaning and labelling text. No cut ever falls inside a character.

use std::borrow::Cow;
use std::time::Duration;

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
    text.rmatch_indices('\n').nth(count - 1).map_or(text, |(index, _)| &text[index + 1..]).into()
}

/// Both ends of `text` in at most `limit` bytes, with a note on what was left out.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    const NOTE_BYTES: usize = 48;
    if text.len() <= limit {
        return text.into();
    }
    let half = limit.saturating_sub(NOTE_BYTES) / 2;
    let (head, tail) = (head(text, half), tail(text, half));
    format!("{head}\n[… {} bytes left out …]\n{tail}", text.len() - head.len() - tail.len()).into()
}

/// `text` on one line of at most `limit` characters, for titles and previews.
pub fn one_line(text: &str, limit: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars()));
    let mut line: Vec<char> = words.skip(1).take(limit + 1).collect();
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

/// `text` as Markdown that shows it as it is, within a line. Marks that can have no effect are left
/// alone, since a pipe gets the source.
pub fn literal(text: &str) -> String {
    let is_paired = |mark| text.find(mark) != text.rfind(mark);
    let mut escaped = String::new();
    for (at, mark) in text.char_indices() {
        let is_live = match mark {
            '\\' => text[at + 1..].chars().next().is_none_or(|next| next.is_ascii_punctuation()),
            '*' | '`' | '~' => is_paired(mark),
            '_' => is_paired(mark) && !text[..at].ends_with(char::is_alphanumeric),
            '[' => text[at..].contains("]("),
            '<' => text[at..].contains('>'),
            '&' => text[at..].contains(';'),
            _ => false,
        };
        escaped.extend(is_live.then_some('\\').into_iter().chain([mark]));
    }
    escaped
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
        let mut kept = Printable(String::with_capacity(text.len()));
        for byte in text.bytes() {
            // No real sequence spans lines, and one left open must not swallow the rest.
            if byte == b'\n' {
                self.0.advance(&mut kept, 0x18);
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

    #[test]
    fn no_limit_cuts_a_character() {
        let text = "日本語🦀".repeat(40);
        for limit in 48..text.len() {
            assert!(clip(&text, limit).len() <= limit);
        }
        assert_eq!(one_line(" 日本\n語 🦀🦀", 5), "日本 語…");
    }

    #[test]
    fn escapes_vanish_however_they_are_split() {
        let text = "a\x1b]0;title\x07b\x1b[?1049h\u{9b}é\r\x1b]open\nc";
        let mut filter = Plain::default();
        let pieces: String = text.chars().map(|piece| filter.feed(&piece.to_string())).collect();
        assert_eq!((pieces.as_str(), plain(text).as_str()), ("abé\nc", "abé\nc"));
    }
}
