//! Explains a search that missed: which lines come nearest, and how they differ.

use std::collections::{HashMap, HashSet};

use super::view::numbered;
use crate::base::text;
use crate::host::tools::look_alike;

const MAX_SHOWN_LINES: usize = 30;
/// Only so much of a search, and of a line, is compared.
const MAX_WANTED_LINES: usize = 200;
const MAX_LINE_BYTES: usize = 300;
/// A shorter new text could be in the file by chance.
const MIN_TELLING_BYTES: usize = 9;

/// Why `old` is not in `file`. `new` is the text that was to replace it.
pub fn explain(file: &str, old: &str, new: &str) -> String {
    if !old.is_empty() && old.lines().all(begins_with_line_number) {
        return "Each of its lines begins with a line number, which `view` adds. Leave those out".into();
    }
    let mut explanation = String::new();
    if new.trim().len() >= MIN_TELLING_BYTES && !old.contains(new) && file.contains(new) {
        explanation += "The new text is, so this edit may have been made already. ";
    }
    let lines: Vec<&str> = file.lines().collect();
    let wanted: Vec<&str> = old.lines().take(MAX_WANTED_LINES).collect();
    let Some(start) = start_by_equal_lines(&lines, &wanted).or_else(|| start_by_likeness(&lines, &wanted))
    else {
        return explanation + "Nothing comes close; view the file again";
    };
    let mismatch = first_mismatch(&lines[start..], &wanted, old.ends_with('\n'));

    explanation += "The nearest lines:\n";
    let first_shown = start + mismatch.unwrap_or(0).saturating_sub(MAX_SHOWN_LINES / 2);
    let end = (start + wanted.len()).min(first_shown + MAX_SHOWN_LINES);
    for (index, line) in lines.iter().enumerate().take(end).skip(first_shown) {
        explanation += &numbered(index + 1, text::head(line, MAX_LINE_BYTES));
    }
    match mismatch {
        Some(index) => {
            explanation
                + &format!("Line {} {}.", start + index + 1, difference(lines[start + index], wanted[index]))
        }
        None => explanation + "The file ends sooner than your text.",
    }
}

fn begins_with_line_number(line: &str) -> bool {
    line.split_once('\t').is_some_and(|(start, _)| start.trim_start().parse::<usize>().is_ok())
}

/// The index of the first wanted line that differs from its line of the file.
fn first_mismatch(lines: &[&str], wanted: &[&str], ends_with_newline: bool) -> Option<usize> {
    for (index, (theirs, ours)) in lines.iter().zip(wanted).enumerate() {
        // A search may begin and end in the middle of a line.
        let may_start_late = index == 0;
        let may_end_early = index + 1 == wanted.len() && !ends_with_newline;
        let is_match = match (may_start_late, may_end_early) {
            (true, true) => theirs.contains(ours),
            (true, false) => theirs.ends_with(ours),
            (false, true) => theirs.starts_with(ours),
            (false, false) => theirs == ours,
        };
        if !is_match {
            return Some(index);
        }
    }
    None
}

/// The rest of a sentence that begins "Line 7".
fn difference(theirs: &str, ours: &str) -> String {
    let theirs_shown = text::head(theirs, MAX_LINE_BYTES);
    let ours_shown = text::head(ours, MAX_LINE_BYTES);
    if theirs.contains(char::REPLACEMENT_CHARACTER) {
        "holds bytes that are not UTF-8, which no search matches; match the text beside them".into()
    } else if theirs.contains('\r') {
        "holds carriage returns without line feeds, which a search must spell out".into()
    } else if let Some(difference) = look_alike::difference(theirs_shown, ours_shown) {
        format!("has {difference}")
    } else if theirs.trim() == ours.trim() && indent(theirs) != indent(ours) {
        format!("is indented with {}, and yours with {}", indent(theirs), indent(ours))
    } else if theirs.trim_end() == ours.trim_end() {
        "differs from yours in trailing whitespace".into()
    } else if without_spaces(theirs) == without_spaces(ours) {
        format!("differs from yours in whitespace: it is {theirs_shown:?}")
    } else {
        format!("is the first to differ; you sent {ours_shown:?}")
    }
}

/// As in `1 tab and 2 spaces`.
fn indent(line: &str) -> String {
    let indent = &line[..line.len() - line.trim_start().len()];
    let tabs = indent.matches('\t').count();
    let spaces = indent.matches(' ').count();
    match (tabs, spaces) {
        (0, _) => text::count(spaces, "space"),
        (_, 0) => text::count(tabs, "tab"),
        _ => format!("{} and {}", text::count(tabs, "tab"), text::count(spaces, "space")),
    }
}

/// The line of the file from which most of the wanted text lines up, whitespace apart.
fn start_by_equal_lines(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let mut places_in_wanted: HashMap<String, Vec<usize>> = HashMap::new();
    let mut wanted_bytes = 0;
    for (place, line) in wanted.iter().enumerate() {
        let line = without_spaces(line);
        wanted_bytes += line.len();
        places_in_wanted.entry(line).or_default().push(place);
    }
    // Each line of the file that is also a wanted line votes, with its length, for the start that it implies.
    let mut votes = vec![0; lines.len()];
    for (index, line) in lines.iter().enumerate() {
        let line = without_spaces(line);
        let Some(places) = places_in_wanted.get(&line) else { continue };
        for start in places.iter().filter_map(|place| index.checked_sub(*place)) {
            votes[start] += line.len();
        }
    }
    // A quarter of the text must line up, since a lone brace proves nothing.
    let most = votes.iter().copied().max().filter(|most| *most > wanted_bytes / 4)?;
    votes.iter().position(|count| *count == most)
}

/// The start that lines the longest wanted line up with the line that shares most of its pairs of letters.
fn start_by_likeness(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let (place, longest) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len())?;
    let ours = letter_pairs(longest);
    let mut best_index = None;
    let mut best_likeness = 0.0;
    for (index, line) in lines.iter().enumerate() {
        let theirs = letter_pairs(line);
        let shared = theirs.intersection(&ours).count();
        let likeness = shared as f64 / (ours.len() + theirs.len()) as f64;
        if shared * 2 > ours.len() && likeness > best_likeness {
            best_index = Some(index);
            best_likeness = likeness;
        }
    }
    Some(best_index?.saturating_sub(place))
}

fn letter_pairs(line: &str) -> HashSet<[u8; 2]> {
    without_spaces(line).as_bytes().array_windows().copied().collect()
}

fn without_spaces(line: &str) -> String {
    text::head(line, MAX_LINE_BYTES).split_whitespace().collect()
}
