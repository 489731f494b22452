//! What each agent has seen of each file, so that it cannot overwrite lines that it has never read.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};

use crate::base::{files, lock};
use crate::call::AgentRef;
use crate::host::document::{Document, is_large_shrink, new_placeholder};
use crate::tool::FileStamp;

/// By the agent's id, then by the file's real path.
#[derive(Default)]
pub struct Views(Mutex<HashMap<Arc<str>, HashMap<PathBuf, FileStamp>>>);

/// How a file compares with what an agent has seen of it.
#[derive(Clone, PartialEq, Eq)]
pub enum Knowledge {
    /// It is as the agent saw it, though the agent has not been shown the `unseen` lines.
    Current {
        unseen: Vec<Range<usize>>,
    },
    /// It has changed since.
    Stale,
    Unseen,
}

impl Views {
    /// Views of different parts of a file add up, for as long as the file stays the same.
    pub fn note_view(&self, agent: &AgentRef, mut stamp: FileStamp) {
        let mut agents = lock(&self.0);
        let files = agents.entry(agent.id.clone()).or_default();
        if let Some(earlier) = files.get(&stamp.path) {
            stamp.add(earlier);
        }
        files.insert(stamp.path.clone(), stamp);
    }

    /// The agent has turned `old` into `new` at `path`. It knows its own change, so what it knew of `old`
    /// carries over.
    pub fn note_write(&self, agent: &AgentRef, path: &Path, knowledge: &Knowledge, old: &[u8], new: &[u8]) {
        let Knowledge::Current { unseen } = knowledge else { return };
        let stamp =
            FileStamp { path: path.into(), hash: files::digest(new), unseen: moved(unseen, old, new) };
        lock(&self.0).entry(agent.id.clone()).or_default().insert(path.into(), stamp);
    }

    /// `bytes` are what the file holds now. They are empty if there is no such file.
    pub fn knowledge(&self, agent: &AgentRef, path: &Path, bytes: &[u8]) -> Knowledge {
        if bytes.is_empty() {
            // There is nothing to see, and nothing to lose.
            return Knowledge::Current { unseen: Vec::new() };
        }
        let stamp = lock(&self.0).get(&agent.id).and_then(|files| files.get(path).cloned());
        match stamp {
            Some(stamp) if stamp.hash == files::digest(bytes) => Knowledge::Current { unseen: stamp.unseen },
            Some(_) => Knowledge::Stale,
            None => Knowledge::Unseen,
        }
    }

    pub fn forget_file(&self, agent: &AgentRef, path: &Path) {
        if let Some(files) = lock(&self.0).get_mut(&agent.id) {
            files.remove(path);
        }
    }

    pub fn forget(&self, agent: &AgentRef) {
        lock(&self.0).remove(&agent.id);
    }
}

impl Knowledge {
    /// Fails unless the agent has seen all of the file as it is now.
    pub fn check_whole(&self) -> Result<()> {
        match self {
            Self::Unseen => bail!("it exists, and you have not viewed it. View it before you overwrite it"),
            Self::Stale => bail!("it has changed since you viewed it. View it again before you overwrite it"),
            Self::Current { unseen } => match unseen.first() {
                None => Ok(()),
                Some(lines) => bail!(
                    "you have not seen lines {}-{} of it whole, and they would be lost. View them first, or \
                     change only a part. To discard the file unread, delete it first",
                    lines.start,
                    lines.end - 1
                ),
            },
        }
    }

    /// Fails if replacing all of `old` with `new` could lose something that the agent did not mean to drop.
    pub fn check_overwrite(&self, old: &Document, new: &str) -> Result<()> {
        self.check_whole()?;
        let old = String::from_utf8_lossy(&old.body);
        if is_large_shrink(&old, new)
            && let Some(line) = new_placeholder(&old, new)
        {
            bail!(
                "line {line} of the new text stands in for code that would be lost. Send the whole file, or \
                 change only a part"
            );
        }
        Ok(())
    }
}

/// Where the `unseen` lines of `old` are in `new`. Everything from the first changed line to the last is
/// taken as one change, and stays unseen if any of it was.
fn moved(unseen: &[Range<usize>], old: &[u8], new: &[u8]) -> Vec<Range<usize>> {
    if unseen.is_empty() {
        return Vec::new();
    }
    let old = Document::decode(old).body;
    let new = Document::decode(new).body;
    let old: Vec<&[u8]> = old.split_inclusive(|byte| *byte == b'\n').collect();
    let new: Vec<&[u8]> = new.split_inclusive(|byte| *byte == b'\n').collect();
    let same_at_start = old.iter().zip(&new).take_while(|(one, other)| one == other).count();
    let from_the_end = old[same_at_start..].iter().rev().zip(new[same_at_start..].iter().rev());
    let same_at_end = from_the_end.take_while(|(one, other)| one == other).count();

    // As in `unseen`, lines count from one and a range leaves out its end.
    let change_start = same_at_start + 1;
    let old_change_end = old.len() - same_at_end + 1;
    let new_change_end = new.len() - same_at_end + 1;
    let shifted = |line: usize| line.max(old_change_end) - old_change_end + new_change_end;

    let mut ranges = Vec::new();
    for lines in unseen {
        let start =
            if lines.start >= old_change_end { shifted(lines.start) } else { lines.start.min(change_start) };
        let end = if lines.end <= change_start { lines.end } else { shifted(lines.end) };
        if start < end {
            ranges.push(start..end);
        }
    }
    ranges
}
