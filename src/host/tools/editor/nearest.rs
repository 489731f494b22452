//! Explains a search that missed: which lines come nearest, and how they differ.

use std::collections::{HashMap, HashSet};

use super::view::numbered;
use crate::base::text;

const MAX_SHOWN_LINES: usize = 30;
/// Only so much of a search, and of a line, is compared.
const MAX_WANTED_LINES: usize = 200;
const MAX_LINE_BYTES: usize = 300;

pub fn explain(file: &str, old: &str, new: &str) -> String {
    let lines: Vec<_> = file.lines().collect();
    let wanted: Vec<_> = old.lines().take(MAX_WANTED_LINES).collect();
    let is_done = new.trim().len() > 8 && !old.contains(new) && file.contains(new);
    let done = if is_done { "`new_str` is, so this edit may have been made already. " } else { "" };
    let Some(start) = by_equal_lines(&lines, &wanted).or_else(|| by_likeness(&lines, &wanted)) else {
        return format!("{done}Nothing comes close; view the file again");
    };
    let mismatch = wanted.iter().zip(&lines[start..]).enumerate().position(|(index, (ours, theirs))| {
        // The search may begin and end in the middle of a line.
        match (index == 0, index + 1 == wanted.len() && !old.ends_with('\n')) {
            (true, true) => !theirs.contains(ours),
            (true, false) => !theirs.ends_with(ours),
            (false, true) => !theirs.starts_with(ours),
            (false, false) => theirs != ours,
        }
    });
    let first = start + mismatch.unwrap_or(0).saturating_sub(MAX_SHOWN_LINES / 2);
    let shown = lines.iter().enumerate().take(start + wanted.len()).skip(first).take(MAX_SHOWN_LINES);
    let shown: String =
        shown.map(|(index, line)| numbered(index + 1, text::head(line, MAX_LINE_BYTES))).collect();
    let difference = mismatch.map_or("The file ends sooner than `old_str`.".into(), |index| {
        format!("Line {} {}.", start + index + 1, difference(lines[start + index], wanted[index]))
    });
    format!("{done}The nearest lines:\n{shown}{difference}")
}

fn difference(theirs: &str, ours: &str) -> String {
    let indent = |line: &str| {
        let indent = &line[..line.len() - line.trim_start().len()];
        match (indent.matches('\t').count(), indent.matches(' ').count()) {
            (0, spaces) => text::count(spaces, "space"),
            (tabs, 0) => text::count(tabs, "tab"),
            (tabs, spaces) => format!("{} and {}", text::count(tabs, "tab"), text::count(spaces, "space")),
        }
    };
    if theirs.contains('\u{fffd}') {
        "holds bytes that are not UTF-8, which no search matches; match the text beside them".into()
    } else if theirs.contains('\r') {
        "holds carriage returns without line feeds, which a search must spell out".into()
    } else if theirs.trim() == ours.trim() && indent(theirs) != indent(ours) {
        format!("is indented with {}, and yours with {}", indent(theirs), indent(ours))
    } else if theirs.trim_end() == ours.trim_end() {
        "differs from yours in trailing whitespace".into()
    } else if squeezed(theirs) == squeezed(ours) {
        format!("differs from yours in whitespace: it is {:?}", text::head(theirs, MAX_LINE_BYTES))
    } else {
        format!("is the first to differ; you sent {:?}", text::head(ours, MAX_LINE_BYTES))
    }
}

/// The start at which most of the wanted text lines up, whitespace apart.
fn by_equal_lines(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let mut places: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, line) in wanted.iter().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        places.entry(squeezed(line)).or_default().push(index);
    }
    let mut votes = vec![0; lines.len()];
    for (index, line) in lines.iter().map(|line| squeezed(line)).enumerate() {
        for start in places.get(&line).into_iter().flatten().filter_map(|place| index.checked_sub(*place)) {
            votes[start] += line.len();
        }
    }
    // A lone brace proves nothing.
    let enough = wanted.iter().map(|line| squeezed(line).len()).sum::<usize>() / 4;
    (0..lines.len()).rev().filter(|start| votes[*start] > enough).max_by_key(|start| votes[*start])
}

/// The start that lines the longest wanted line up with the line that shares most of its letter pairs.
fn by_likeness(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let pairs =
        |line: &str| -> HashSet<[u8; 2]> { squeezed(line).as_bytes().array_windows().copied().collect() };
    let (place, longest) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len())?;
    let ours = pairs(longest);
    let likeness = |(index, line): (usize, &&str)| {
        let theirs = pairs(line);
        let shared = theirs.intersection(&ours).count();
        (shared * 2 > ours.len()).then(|| (1000 * shared / (ours.len() + theirs.len()), index))
    };
    let (_, index) = lines.iter().enumerate().rev().filter_map(likeness).max_by_key(|(score, _)| *score)?;
    Some(index.saturating_sub(place))
}

fn squeezed(line: &str) -> String {
    text::head(line, MAX_LINE_BYTES).split_whitespace().collect()
}
