//! Applying a patch's chunks to a file. A chunk has no line numbers, so it is placed by its text.
//! Lines that it keeps stay byte for byte as the file has them, even where they matched only loosely.

use std::borrow::Cow;

use anyhow::{Context, Result, bail};

use super::parse::{Chunk, Line};
use crate::base::Cancel;
use crate::host::tools::editor::nearest;
use crate::host::tools::look_alike;

/// The ways to compare two lines, from strict to loose. A looser one is tried only if the stricter finds nothing.
const COMPARISONS: [fn(&str, &str) -> bool; 4] = [
    |one, other| one == other,
    |one, other| one.trim_end() == other.trim_end(),
    |one, other| one.trim() == other.trim(),
    |one, other| one.trim().chars().map(look_alike::plain).eq(other.trim().chars().map(look_alike::plain)),
];

pub struct Patched {
    pub body: Vec<u8>,
    /// Whether a chunk that has an anchor but no context went to the end of the file, as the format has
    /// it. The model may have expected it after the anchor.
    pub appended_despite_anchor: bool,
}

struct File<'a> {
    /// With their endings.
    raw: Vec<&'a [u8]>,
    /// Without.
    lines: Vec<Cow<'a, str>>,
    /// What added lines end with.
    ending: &'static [u8],
}

pub fn apply(body: &[u8], chunks: &[Chunk], cancel: &Cancel) -> Result<Patched> {
    let file = File::new(body);
    let mut patched = Patched { body: Vec::with_capacity(body.len()), appended_despite_anchor: false };
    let mut appended: Vec<Line> = Vec::new();
    // The lines before `copied` are in the result, and the next chunk is looked for from `from` on.
    let mut copied = 0;
    let mut from = 0;
    for (index, chunk) in chunks.iter().enumerate() {
        cancel.check()?;
        let failure = || format!("chunk {} does not fit", index + 1);
        if let Some(anchor) = chunk.anchor {
            from = file.find_anchor(anchor, from).with_context(failure)? + 1;
        }
        let (start, lines) = file.place(chunk, from).with_context(failure)?;
        let Some(start) = start else {
            patched.appended_despite_anchor |= chunk.anchor.is_some();
            appended.extend(lines);
            continue;
        };
        file.copy(copied..start, &mut patched.body);
        copied = file.write(&lines, start, &mut patched.body);
        from = copied;
    }
    file.copy(copied..file.raw.len(), &mut patched.body);
    file.write(&appended, file.raw.len(), &mut patched.body);
    Ok(patched)
}

impl<'a> File<'a> {
    fn new(body: &'a [u8]) -> Self {
        let raw: Vec<&[u8]> = body.split_inclusive(|byte| *byte == b'\n').collect();
        let without_ending = |line: &&'a [u8]| {
            let line: &'a [u8] = line;
            String::from_utf8_lossy(line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line))
        };
        let lines = raw.iter().map(without_ending).collect();
        let is_crlf = raw.first().is_some_and(|line| line.ends_with(b"\r\n"));
        Self { raw, lines, ending: if is_crlf { b"\r\n" } else { b"\n" } }
    }

    fn find_anchor(&self, anchor: &str, from: usize) -> Result<usize> {
        if let Some(found) = self.find(&[anchor], from, false) {
            return Ok(found);
        }
        // Models often give only the start of the line, as in `def main`. That will do if just one has it.
        let begins_so = |index: &usize| self.lines[*index].trim_start().starts_with(anchor.trim());
        let candidates: Vec<usize> = (from..self.lines.len()).filter(begins_so).take(2).collect();
        match candidates.as_slice() {
            [only] => Ok(*only),
            _ => bail!(
                "its anchor {anchor:?} is not a line from line {} on. After `@@` comes one whole line of the \
                 file, or nothing; no line numbers",
                from + 1
            ),
        }
    }

    /// Where `chunk` starts, and its lines. One that only adds has no start.
    fn place<'c>(&self, chunk: &Chunk<'c>, from: usize) -> Result<(Option<usize>, Vec<Line<'c>>)> {
        let mut lines = chunk.lines.clone();
        let mut wanted = old_side(&lines);
        let mut start = self.find(&wanted, from, chunk.is_at_end);
        // An empty last line may stand for the file's final newline, or only set off the next header.
        if start.is_none()
            && wanted.last() == Some(&"")
            && let Some(last) = lines.iter().rposition(|line| !matches!(line, Line::Added(_)))
        {
            lines.remove(last);
            wanted.pop();
            start = self.find(&wanted, from, chunk.is_at_end);
        }
        if start.is_some() || wanted.is_empty() {
            return Ok((start, lines));
        }
        if let Some(elsewhere) = self.find(&wanted, 0, false) {
            let rule = if elsewhere < from {
                "Chunks go in the file's order, without overlap, and each comes after its anchor"
            } else {
                "It is marked as the end of the file"
            };
            bail!("its lines are at line {}, which is not where it may be. {rule}", elsewhere + 1);
        }
        let whole = self.lines.join("\n") + "\n";
        bail!("its lines are not in the file. {}", nearest::explain(&whole, &(wanted.join("\n") + "\n"), ""))
    }

    /// The first place from `from` on where the `wanted` lines stand.
    fn find(&self, wanted: &[&str], from: usize, only_at_end: bool) -> Option<usize> {
        if wanted.is_empty() {
            return None;
        }
        let last = self.lines.len().checked_sub(wanted.len())?;
        let first = if only_at_end { last.max(from) } else { from };
        for is_same in COMPARISONS {
            for start in first..=last {
                if self.lines[start..].iter().zip(wanted).all(|(theirs, ours)| is_same(theirs, ours)) {
                    return Some(start);
                }
            }
        }
        None
    }

    /// Writes what a chunk makes of the lines from `start` on, and returns the index of the line after them.
    fn write(&self, lines: &[Line], start: usize, result: &mut Vec<u8>) -> usize {
        let mut next = start;
        for line in lines {
            match line {
                Line::Kept(_) => {
                    self.copy(next..next + 1, result);
                    next += 1;
                }
                Line::Removed(_) => next += 1,
                Line::Added(text) => {
                    result.extend_from_slice(text.as_bytes());
                    result.extend_from_slice(self.ending);
                }
            }
        }
        next
    }

    /// A last line without an ending gains one, as the format demands.
    fn copy(&self, lines: std::ops::Range<usize>, result: &mut Vec<u8>) {
        for line in &self.raw[lines] {
            result.extend_from_slice(line);
            if !line.ends_with(b"\n") {
                result.extend_from_slice(self.ending);
            }
        }
    }
}

/// The lines that must be in the file.
fn old_side<'a>(lines: &[Line<'a>]) -> Vec<&'a str> {
    let mut old = Vec::new();
    for line in lines {
        if let Line::Kept(text) | Line::Removed(text) = line {
            old.push(*text);
        }
    }
    old
}
