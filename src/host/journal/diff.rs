//! Unified diffs, for people to read.

use std::path::Path;
use std::time::Duration;

use similar::TextDiff;

use super::disk::Existing;
use super::store::Before;
use crate::host::document::Document;

/// Past this, the diff is still right but no longer the shortest.
const MAX_TIME: Duration = Duration::from_secs(1);

/// `None` stands for no file. Equal sides give an empty diff.
pub fn between(name: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> String {
    if old == new {
        return String::new();
    }
    let label = |side: Option<&[u8]>| if side.is_some() { name } else { "/dev/null" };
    let header = format!("--- {}\n+++ {}\n", label(old), label(new));
    let [old, new] = [old, new].map(|side| Document::decode(side.unwrap_or_default()).body);
    // A NUL alone must not hide a write from the person who approves it.
    if [&old, &new].iter().any(|side| side.contains(&0) && str::from_utf8(side).is_err()) {
        return format!("{header}Binary content: {} bytes, was {}\n", new.len(), old.len());
    }
    let (old, new) = (String::from_utf8_lossy(&old), String::from_utf8_lossy(&new));
    let diff = TextDiff::configure().timeout(MAX_TIME).diff_lines(&*old, &*new);
    header + &diff.unified_diff().to_string().replace("\r\n", "\n")
}

/// From a journalled state of `path` to its present one.
pub(super) fn since(name: &str, path: &Path, before: Option<&Before>) -> String {
    with_sides(name, path, before, |then, now| between(name, then, now))
}

/// From the present state of `path` back to a journalled one.
pub(super) fn back_to(name: &str, path: &Path, before: Option<&Before>) -> String {
    with_sides(name, path, before, |then, now| between(name, now, then))
}

fn with_sides(
    name: &str,
    path: &Path,
    before: Option<&Before>,
    diff: impl Fn(Option<&[u8]>, Option<&[u8]>) -> String,
) -> String {
    let attempt = || -> anyhow::Result<String> {
        let then = before.map(Before::bytes).transpose()?;
        let now = Existing::at(path)?.map(|file| file.bytes()).transpose()?;
        Ok(diff(then.as_deref(), now.as_deref()))
    };
    attempt().unwrap_or_else(|error| format!("--- {name}\n+++ {name}\nNot shown: {error:#}\n"))
}
