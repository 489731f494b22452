//! Unified diffs in colour, with their code highlighted and the changed words of a line marked.

use std::ops::Range;

use anstyle::Style;
use similar::DiffOp;

use super::highlight::Highlighter;
use super::style::{BAD, BOLD, CODE, DIM, GOOD, PLAIN};
use super::{Line, Page};
use crate::base::{compare, text};
pub use crate::host::journal::diff::{Counts, count};

/// A longer line is not highlighted, and a call's diff clips it: a minified file must not fill the screen.
const LINE_BYTES: usize = 500;

/// One line of a diff, or the two that name a file.
enum Part<'a> {
    File { old: &'a str, new: &'a str },
    Hunk(&'a str),
    Code { side: Side, code: &'a str },
    Remark(&'a str),
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Removed,
    Added,
    Both,
}

/// Every line of it as it stands, in colour.
pub fn verbatim(diff: &str) -> Vec<Line> {
    let parts = parse(diff);
    let mut lines = Vec::new();
    for (part, colored) in parts.iter().zip(color_code(&parts)) {
        match part {
            Part::File { old, new } => lines.extend([Line::new(BOLD, old), Line::new(BOLD, new)]),
            Part::Hunk(header) => lines.push(Line::new(CODE, header)),
            Part::Code { side, .. } => lines.push(Line::new(side.style(), side.sign()).then(colored)),
            Part::Remark(line) => lines.push(Line::new(PLAIN, line)),
        }
    }
    lines
}

/// Its hunks, with line numbers in place of their headers. Files are named if there are several.
pub fn numbered(diff: &str, page: Page) -> Vec<Line> {
    let parts = parse(diff);
    let files = parts.iter().filter(|part| matches!(part, Part::File { .. })).count();
    let mut old_number = 1;
    let mut new_number = 1;
    let mut follows_hunk = false;
    let mut rows = Vec::new();
    for (part, colored) in parts.iter().zip(color_code(&parts)) {
        match *part {
            Part::File { old, new } => {
                if files > 1 {
                    rows.extend(Line::new(BOLD, path_of(old, new)).fold(page.width));
                }
                follows_hunk = false;
            }
            Part::Hunk(header) => {
                if follows_hunk {
                    rows.push(Line::new(DIM, "   ⋮"));
                }
                follows_hunk = true;
                old_number = hunk_start(header, '-');
                new_number = hunk_start(header, '+');
            }
            Part::Code { side, code } => {
                let number = if side == Side::Removed { old_number } else { new_number };
                old_number += u64::from(side != Side::Added);
                new_number += u64::from(side != Side::Removed);
                let margin =
                    Line::new(DIM, &format!("{number:>4} ")).with(side.style(), side.sign()).with(PLAIN, " ");
                let is_long = code.len() > LINE_BYTES;
                let shown =
                    if is_long { Line::new(side.style(), &text::clip(code, LINE_BYTES)) } else { colored };
                let folded = shown.fold(page.inset(margin.width()).width);
                rows.extend(margin.hang(folded));
            }
            Part::Remark(line) => rows.push(Line::spaces(5).with(DIM, line).cut(page.width)),
        }
    }
    rows
}

fn parse(diff: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    let mut lines = diff.lines().peekable();
    while let Some(line) = lines.next() {
        if let Some(new) = lines.next_if(|next| line.starts_with("--- ") && next.starts_with("+++ ")) {
            parts.push(Part::File { old: line, new });
            continue;
        }
        parts.push(match line.as_bytes().first() {
            Some(b'@') => Part::Hunk(line),
            Some(b'-') => Part::Code { side: Side::Removed, code: &line[1..] },
            Some(b'+') => Part::Code { side: Side::Added, code: &line[1..] },
            Some(b' ') => Part::Code { side: Side::Both, code: &line[1..] },
            _ => Part::Remark(line),
        });
    }
    parts
}

/// The code of each part in colour, and an empty line for each part that has none.
fn color_code(parts: &[Part]) -> Vec<Line> {
    let mut of_file = Highlighter::default();
    // A comment that opens on one side of the diff is not open on the other.
    let mut old_side = of_file;
    let mut new_side = of_file;
    let mut lines = Vec::new();
    for part in parts {
        if let Part::File { old, new } = part {
            of_file = Highlighter::for_path(path_of(old, new));
        }
        if matches!(part, Part::File { .. } | Part::Hunk(_)) {
            old_side = of_file;
            new_side = of_file;
        }
        lines.push(match *part {
            Part::Code { side, code } if code.len() > LINE_BYTES => Line::new(side.style(), code),
            Part::Code { side: Side::Removed, code } => old_side.line(code, BAD),
            Part::Code { side: Side::Added, code } => new_side.line(code, GOOD),
            Part::Code { side: Side::Both, code } => {
                old_side.line(code, PLAIN);
                new_side.line(code, PLAIN)
            }
            _ => Line::default(),
        });
    }
    mark_changed_words(parts, &mut lines);
    lines
}

/// Pairs each run of removed lines with the added lines that follow it, first with first.
fn mark_changed_words(parts: &[Part], lines: &mut [Line]) {
    let run_on =
        |side, from: usize| parts[from..].iter().take_while(|part| part.code_on(side).is_some()).count();
    let mut start = 0;
    while start < parts.len() {
        let removed = run_on(Side::Removed, start);
        let added = run_on(Side::Added, start + removed);
        for old in start..start + removed.min(added) {
            let new = old + removed;
            if let Some([in_old, in_new]) = changed_words(&lines[old].text(), &lines[new].text()) {
                lines[old] = lines[old].restyled(&in_old, BAD.invert());
                lines[new] = lines[new].restyled(&in_new, GOOD.invert());
            }
        }
        start += (removed + added).max(1);
    }
}

/// The bytes that differ, in `old` and in `new`. `None` if so little is left that marks would not help.
fn changed_words(old: &str, new: &str) -> Option<[Vec<Range<usize>>; 2]> {
    if old.len().max(new.len()) > LINE_BYTES {
        return None;
    }
    let (old_words, new_words) = (words(old), words(new));
    let bytes = |words: &[&str], range: Range<usize>| {
        let offset = |index: usize| words[..index].iter().map(|word| word.len()).sum::<usize>();
        offset(range.start)..offset(range.end)
    };
    let mut changed = [Vec::new(), Vec::new()];
    let mut kept_bytes = 0;
    for step in compare::steps(&old_words, &new_words) {
        if matches!(step, DiffOp::Equal { .. }) {
            kept_bytes += old_words[step.old_range()].iter().map(|word| word.trim().len()).sum::<usize>();
        } else {
            changed[0].push(bytes(&old_words, step.old_range()));
            changed[1].push(bytes(&new_words, step.new_range()));
        }
    }
    (kept_bytes * 3 >= old.trim().len().min(new.trim().len())).then_some(changed)
}

/// Runs of letters and digits, and every other character by itself.
fn words(mut line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while !line.is_empty() {
        let letters = line.find(|mark: char| !mark.is_alphanumeric()).unwrap_or(line.len());
        let (word, rest) = line.split_at(letters.max(line.ceil_char_boundary(1)));
        words.push(word);
        line = rest;
    }
    words
}

/// The path in a file's `---` and `+++` lines. A deleted file has only its old one.
fn path_of<'a>(old: &'a str, new: &'a str) -> &'a str {
    let line = if new == "+++ /dev/null" { old } else { new };
    line[4..].split('\t').next().unwrap_or_default()
}

fn hunk_start(header: &str, sign: char) -> u64 {
    let range = header.split(' ').find_map(|word| word.strip_prefix(sign));
    range.and_then(|range| range.split(',').next()?.parse::<u32>().ok()).map_or(1, u64::from)
}

impl Part<'_> {
    fn code_on(&self, wanted: Side) -> Option<&str> {
        match self {
            Part::Code { side, code } if *side == wanted => Some(code),
            _ => None,
        }
    }
}

impl Side {
    fn sign(self) -> &'static str {
        match self {
            Self::Removed => "-",
            Self::Added => "+",
            Self::Both => " ",
        }
    }

    fn style(self) -> Style {
        match self {
            Self::Removed => BAD,
            Self::Added => GOOD,
            Self::Both => PLAIN,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::paint;
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn removed_lines_keep_their_old_numbers_and_the_rest_get_new_ones() {
        let diff = "--- a\n+++ b\n@@ -9,2 +9,3 @@\n same\n--- comment\n+one\n+two\n@@ -40 +41 @@\n-x\n+y\n";
        let expected = "   9   same\n  10 - -- comment\n  10 + one\n  11 + two\n   ⋮\n  40 - x\n  41 + y\n";
        assert_eq!(paint(&numbered(diff, Page { width: 40, color: false }), false), expected);
        let Counts { added, removed } = count(diff);
        assert_eq!((added, removed), (3, 2));
        assert_eq!(paint(&verbatim(diff), false), diff);
    }

    #[test]
    fn any_text_is_shown_line_for_line() {
        let pieces =
            ["\n--- a.rs\n+++ a.rs", "\n@@ -4294967295 +", "\n-", "\n+", "\n ", "fn x", "\"", "/*", "\\"];
        fuzz::check(&pieces, |text| {
            let text = text::plain(text);
            let shown: Vec<String> = verbatim(&text).iter().map(Line::text).collect();
            assert_eq!(shown, text.lines().collect::<Vec<_>>());
            assert!(numbered(&text, Page { width: 40, color: true }).iter().all(|row| row.width() <= 40));
        });
    }
}
