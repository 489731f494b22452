//! Tells whether two failures are the same one.

use crate::base::files;

const TEMPORARY_FOLDERS: [&str; 4] = ["/tmp/", "/var/folders/", "/temp/", "/.tmp"];
/// How the label before a bare number of seconds begins.
const TIME_LABELS: [&str; 3] = ["duration", "elapsed", "time"];
const TIME_UNITS: [&str; 13] =
    ["ns", "us", "µs", "ms", "s", "sec", "secs", "second", "seconds", "m", "min", "minutes", "h"];

/// The same for two outputs that differ only in times, addresses, temporary paths and the order of lines.
pub fn signature(output: &str) -> String {
    let mut lines: Vec<String> = output.lines().map(without_varying_words).collect();
    lines.sort_unstable();
    files::digest(lines.join("\n").as_bytes())
}

fn without_varying_words(line: &str) -> String {
    let is_separator = |mark: char| mark.is_whitespace() || "()[]<>{},;=\"'`".contains(mark);
    let words = line.split(is_separator).map(|word| word.trim_end_matches(['.', ':']));
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    let mut kept = Vec::new();
    for (position, word) in words.iter().copied().enumerate() {
        let previous = words[..position].last().copied().unwrap_or_default();
        let next = words.get(position + 1).copied().unwrap_or_default();
        let is_varying_number = word.parse::<f64>().is_ok() && labels_a_varying_number(previous, next);
        if !is_varying_number && !varies_by_its_form(word) {
            kept.push(word);
        }
    }
    kept.join(" ")
}

/// Whether the words around a number make it a time or the id of a process or a thread.
fn labels_a_varying_number(previous: &str, next: &str) -> bool {
    let previous = previous.to_lowercase();
    let is_time = TIME_UNITS.contains(&next) || TIME_LABELS.iter().any(|label| previous.starts_with(label));
    // Rust prints `thread 'name' (41) panicked`.
    is_time || previous == "pid" || next == "panicked"
}

fn varies_by_its_form(word: &str) -> bool {
    let is_address = word.split_once("0x").is_some_and(|(_, digits)| digits.len() >= 6);
    let is_temporary = TEMPORARY_FOLDERS.iter().any(|folder| word.to_lowercase().contains(folder));
    let starts_with_digit = word.starts_with(|mark: char| mark.is_ascii_digit());
    is_address || is_temporary || (starts_with_digit && (is_duration(word) || is_date_or_time(word)))
}

/// Such as `0.31s` or `1m2.5s`.
fn is_duration(word: &str) -> bool {
    let mut units =
        word.split(|mark: char| mark.is_ascii_digit() || mark == '.').filter(|unit| !unit.is_empty());
    word.ends_with(char::is_alphabetic) && units.all(|unit| TIME_UNITS.contains(&unit))
}

/// Such as `2026-01-02`, `10:11:12`, or a count of seconds since 1970.
fn is_date_or_time(word: &str) -> bool {
    let whole_part = word.split('.').next().unwrap_or_default();
    if whole_part.len() >= 10 && whole_part.parse::<u64>().is_ok() {
        return true;
    }
    let has_only_date_marks = word.chars().all(|mark| mark.is_ascii_digit() || "-:.+/TZ".contains(mark));
    has_only_date_marks && (word.contains(':') || word.matches(['-', '/']).count() == 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_ignores_what_varies_between_runs() {
        for (one, other) in [
            ("failed in 0.31s", "failed in 1m2.5s"),
            ("# duration_ms 87.64", "# duration_ms 91.2"),
            ("took 12 ms.", "took 340 ms."),
            ("2026-01-02T03:04:05Z [10:11:12] boom", "2026-02-03T04:05:06Z [10:11:59] boom"),
            ("<Foo at 0x7f3a9c001230>", "<Foo at 0x55d0aa9912f0>"),
            ("no /tmp/a1/x (pid 12)", "no /tmp/zz/x (pid 977)"),
            ("thread 'a' (41) panicked at a.rs:3:1", "thread 'a' (977) panicked at a.rs:3:1"),
            ("a failed\nb failed", "b failed\na failed"),
        ] {
            assert_eq!(signature(one), signature(other), "{one}");
        }
    }

    #[test]
    fn a_signature_keeps_what_tells_failures_apart() {
        for (one, other) in [
            ("expected 4, got 5", "expected 4, got 6"),
            ("left: 0.5", "left: 0.7"),
            ("src/a.rs:3:1: bad", "src/a.rs:9:1: bad"),
            ("3 failed", "2 failed"),
            ("got 0x1f", "got 0x2f"),
        ] {
            assert_ne!(signature(one), signature(other), "{one}");
        }
    }
}
