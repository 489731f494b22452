//! Replacing and inserting in a file's bytes. All bytes outside the match stay as they are.

use std::ops::Range;

use anyhow::{Result, bail, ensure};
use memchr::memmem;

use super::nearest;
use crate::base::text;

/// An ambiguous search names this many of its matches.
const MAX_MATCHES: usize = 10;

pub struct Spliced {
    pub body: Vec<u8>,
    /// Where the change begins.
    pub line: usize,
}

/// `old` must match once: exactly, or failing that, whatever the line endings.
pub fn replace(body: &[u8], old: &str, new: &str) -> Result<Spliced> {
    ensure!(!old.is_empty(), "`old_str` is empty. To add text use `insert`, and for a whole file `create`");
    let mut matches = find(body, old.as_bytes());
    // Whoever spells out the file's carriage returns decides about them.
    let is_literal = !matches.is_empty() && old.contains('\r');
    if matches.is_empty() {
        matches = find_blind_to_endings(body, old);
    }
    let mut found = match matches.as_slice() {
        [] => bail!("`old_str` is not in it. {}", nearest::explain(&String::from_utf8_lossy(body), old, new)),
        [only] => only.clone(),
        several => {
            let lines: Vec<_> = several.iter().map(|found| line_at(body, found.start).to_string()).collect();
            let more = if several.len() == MAX_MATCHES { " and perhaps more" } else { "" };
            bail!(
                "`old_str` occurs more than once, at lines {}{more}. Add neighbouring lines to single one out",
                lines.join(", ")
            )
        }
    };
    if !is_literal && body[found.start] == b'\n' && body[..found.start].ends_with(b"\r") {
        found.start -= 1;
    }
    let new = if is_literal { new.into() } else { with_endings_at(body, &found, new) };
    Ok(splice(body, found, &new))
}

/// Adds `new` as whole lines after line `after`. A file without a final newline stays without.
pub fn insert(body: &[u8], after: usize, new: &str) -> Result<Spliced> {
    let lines = || body.split_inclusive(|byte| *byte == b'\n');
    let count = lines().count();
    ensure!(after <= count, "it has {}, so `insert_line` is 0 to {count}", text::count(count, "line"));
    let at = lines().take(after).map(<[u8]>::len).sum();
    let bare = new.strip_suffix("\r\n").or(new.strip_suffix('\n')).unwrap_or(new);
    let is_after_open_line = at > 0 && body[at - 1] != b'\n';
    let new = if is_after_open_line { format!("\n{bare}") } else { format!("{bare}\n") };
    Ok(Spliced { line: after + 1, ..splice(body, at..at, &with_endings_at(body, &(at..at), &new)) })
}

fn splice(body: &[u8], range: Range<usize>, new: &str) -> Spliced {
    Spliced {
        line: line_at(body, range.start),
        body: [&body[..range.start], new.as_bytes(), &body[range.end..]].concat(),
    }
}

/// Overlapping matches count, since either could be meant.
fn find(haystack: &[u8], needle: &[u8]) -> Vec<Range<usize>> {
    let finder = memmem::Finder::new(needle);
    let next = |last: &usize| finder.find(&haystack[last + 1..]).map(|offset| last + 1 + offset);
    std::iter::successors(finder.find(haystack), next)
        .take(MAX_MATCHES)
        .map(|start| start..start + needle.len())
        .collect()
}

fn find_blind_to_endings(body: &[u8], old: &str) -> Vec<Range<usize>> {
    let kept = || (0..body.len()).filter(|index| !body[*index..].starts_with(b"\r\n"));
    let plain: Vec<u8> = kept().map(|index| body[index]).collect();
    let original = |index| kept().nth(index).unwrap_or(body.len());
    let matches = find(&plain, old.replace("\r\n", "\n").as_bytes());
    matches.into_iter().map(|found| original(found.start)..original(found.end - 1) + 1).collect()
}

/// `new` with the endings of the lines it replaces, one for one; further lines follow the last of
/// those, or else the nearest line.
fn with_endings_at(body: &[u8], range: &Range<usize>, new: &str) -> String {
    let ending_at = |index: usize| if body[..index].ends_with(b"\r") { "\r\n" } else { "\n" };
    let after = memchr::memchr(b'\n', &body[range.end..]).map(|offset| range.end + offset);
    let mut ending = after.or_else(|| memchr::memrchr(b'\n', &body[..range.start])).map_or("\n", ending_at);
    let mut replaced =
        memchr::memchr_iter(b'\n', &body[range.clone()]).map(|offset| ending_at(range.start + offset));
    let adapt = |line: &str| match line.strip_suffix('\n') {
        Some(bare) => {
            ending = replaced.next().unwrap_or(ending);
            format!("{}{ending}", bare.strip_suffix('\r').unwrap_or(bare))
        }
        None => line.into(),
    };
    new.split_inclusive('\n').map(adapt).collect()
}

fn line_at(body: &[u8], offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &body[..offset]).count() + 1
}
