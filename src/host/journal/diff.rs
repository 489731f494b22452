//! Unified diffs, for people to read.

use std::path::Path;

use anyhow::Result;

use super::change::{Before, Change};
use super::disk::Occupant;
use crate::base::{Site, compare};
use crate::host::document::Document;

pub struct Counts {
    pub added: usize,
    pub removed: usize,
}

/// How many lines a unified diff adds and removes.
pub fn count(diff: &str) -> Counts {
    let mut counts = Counts { added: 0, removed: 0 };
    let mut lines = diff.lines().peekable();
    while let Some(line) = lines.next() {
        let names_file = lines.next_if(|next| line.starts_with("--- ") && next.starts_with("+++ ")).is_some();
        counts.added += usize::from(line.starts_with('+'));
        counts.removed += usize::from(line.starts_with('-') && !names_file);
    }
    counts
}

/// `None` stands for no file. Equal sides give an empty diff.
pub fn between(name: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> String {
    if old == new {
        return String::new();
    }
    let label = |side: Option<&[u8]>| if side.is_some() { name } else { "/dev/null" };
    let header = format!("--- {}\n+++ {}\n", label(old), label(new));
    let old = Document::decode(old.unwrap_or_default()).body;
    let new = Document::decode(new.unwrap_or_default()).body;
    if is_binary(&old) || is_binary(&new) {
        return format!("{header}Binary content: {} bytes, was {}\n", new.len(), old.len());
    }
    let old = String::from_utf8_lossy(&old);
    let new = String::from_utf8_lossy(&new);
    header + &compare::unified(&old, &new).replace("\r\n", "\n")
}

/// From before the first change in `history` to the present state of `path`.
pub(super) fn since(site: &Site, path: &Path, history: &[&Change]) -> String {
    let name = &site.show(path);
    let before = history.first().and_then(|first| first.before.as_ref());
    let (then, now) = match Side::then_and_now(site, before, path) {
        Ok(sides) => sides,
        Err(error) => return not_shown(name, &error),
    };
    let mut diff = between(name, then.bytes.as_deref(), now.bytes.as_deref());
    if let (Some(old), Some(new)) = (then.mode, now.mode)
        && old != new
    {
        if diff.is_empty() {
            diff = format!("--- {name}\n+++ {name}\n");
        }
        diff += &format!("Mode {new:o}, was {old:o}\n");
    }
    diff
}

/// From the present state of `path` back to a journalled one.
pub(super) fn back_to(site: &Site, path: &Path, before: Option<&Before>) -> String {
    let name = &site.show(path);
    match Side::then_and_now(site, before, path) {
        Ok((then, now)) => between(name, now.bytes.as_deref(), then.bytes.as_deref()),
        Err(error) => not_shown(name, &error),
    }
}

/// One side of a diff. Where there is no file it has no bytes, and a link has no mode.
#[derive(Default)]
struct Side {
    bytes: Option<Vec<u8>>,
    mode: Option<u32>,
}

impl Side {
    fn then_and_now(site: &Site, before: Option<&Before>, path: &Path) -> Result<(Self, Self)> {
        let then = match before {
            None => Self::default(),
            Some(link) if link.is_link => Self::link(&link.bytes()?),
            Some(file) => Self { bytes: Some(file.bytes()?), mode: Some(file.mode) },
        };
        let now = match Occupant::at(site, path)? {
            Occupant::Nothing => Self::default(),
            Occupant::Link(target) => Self::link(&target),
            Occupant::File(file) => Self { bytes: Some(file.bytes()?), mode: Some(file.mode()) },
        };
        Ok((then, now))
    }

    fn link(target: &[u8]) -> Self {
        Self { bytes: Some([b"a link to ", target, b"\n"].concat()), mode: None }
    }
}

/// A NUL alone is not enough: it would hide a write from the person who approves it.
fn is_binary(bytes: &[u8]) -> bool {
    bytes.contains(&0) && str::from_utf8(bytes).is_err()
}

fn not_shown(name: &str, error: &anyhow::Error) -> String {
    format!("--- {name}\n+++ {name}\nNot shown: {error:#}\n")
}
