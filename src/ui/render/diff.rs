//! Unified diffs in colour.

use anstyle::Style;

use super::style::{BAD, BOLD, CODE, DIM, GOOD, PLAIN};
use super::{Line, Page};
use crate::base::text;

/// A minified file must not fill the screen.
const LINE_BYTES: usize = 500;

/// The colour of one line of a diff that is shown as it stands.
pub fn style(line: &str) -> Style {
    match line.as_bytes() {
        [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => BOLD,
        [b'@', b'@', ..] => CODE,
        [b'+', ..] => GOOD,
        [b'-', ..] => BAD,
        _ => PLAIN,
    }
}

/// How many lines it adds, and how many it removes.
pub fn count(diff: &str) -> (usize, usize) {
    let signed =
        |sign| parts(diff).filter(|part| matches!(part, Part::Code(line) if line.starts_with(sign))).count();
    (signed('+'), signed('-'))
}

/// Its hunks, with line numbers in place of their headers. Files are named if there are several.
pub fn numbered(diff: &str, page: Page) -> Vec<Line> {
    let files = parts(diff).filter(|part| matches!(part, Part::File(_))).count();
    let (mut old, mut new, mut in_hunk) = (0, 0, false);
    let mut rows = Vec::new();
    for part in parts(diff) {
        match part {
            Part::File(name) => {
                rows.extend((files > 1).then(|| Line::new(BOLD, name)));
                in_hunk = false;
            }
            Part::Hunk(header) => {
                (old, new) = (hunk_start(header, '-'), hunk_start(header, '+'));
                rows.extend(std::mem::replace(&mut in_hunk, true).then(|| Line::new(DIM, "   ⋮")));
            }
            Part::Code(line) => {
                let (sign, code) = line.split_at(1);
                let (number, style) = match sign {
                    "-" => (next(&mut old), BAD),
                    "+" => (next(&mut new), GOOD),
                    _ => {
                        next(&mut old);
                        (next(&mut new), DIM)
                    }
                };
                let margin = Line::new(DIM, &format!("{number:>4} ")).with(style, &format!("{sign} "));
                let code =
                    Line::new(style, &text::clip(code, LINE_BYTES)).fold(page.inset(margin.width()).width);
                rows.extend(margin.hang(code));
            }
            Part::Remark(line) => rows.push(Line::spaces(5).with(DIM, line).cut(page.width)),
        }
    }
    rows
}

enum Part<'a> {
    File(&'a str),
    Hunk(&'a str),
    /// With its sign.
    Code(&'a str),
    Remark(&'a str),
}

fn parts(diff: &str) -> impl Iterator<Item = Part<'_>> {
    let mut lines = diff.lines().peekable();
    std::iter::from_fn(move || {
        let line = lines.next()?;
        let name = lines.next_if(|next| line.starts_with("--- ") && next.starts_with("+++ "));
        Some(match (name, line.as_bytes().first()) {
            (Some(name), _) => Part::File(&name[4..]),
            (_, Some(b'@')) => Part::Hunk(line),
            (_, Some(b'-' | b'+' | b' ')) => Part::Code(line),
            _ => Part::Remark(line),
        })
    })
}

fn hunk_start(header: &str, side: char) -> u64 {
    let range = header.split(' ').find_map(|word| word.strip_prefix(side));
    range.and_then(|range| range.split(',').next()?.parse().ok()).unwrap_or(1)
}

fn next(counter: &mut u64) -> u64 {
    std::mem::replace(counter, counter.saturating_add(1))
}

#[cfg(test)]
mod tests {
    use super::super::paint;
    use super::*;

    #[test]
    fn removed_lines_keep_their_old_numbers_and_the_rest_get_new_ones() {
        let diff = "--- a\n+++ b\n@@ -9,2 +9,3 @@\n same\n--- comment\n+one\n+two\n@@ -40 +41 @@\n-x\n+y\n";
        let expected = "   9   same\n  10 - -- comment\n  10 + one\n  11 + two\n   ⋮\n  40 - x\n  41 + y\n";
        assert_eq!(paint(&numbered(diff, Page { width: 40, color: false }), false), expected);
        assert_eq!(count(diff), (3, 2));
    }
}
