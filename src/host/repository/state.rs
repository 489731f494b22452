//! Tells which tracked files have changed between two moments. Committing or staging a file in
//! between is no change: only its content counts.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Repository;
use crate::call::Effect;
use crate::host::journal::{Cause, JournalEntry};
use crate::tool::Operation;

/// Asks for the state of the tracked files. The reply is `None` outside any repository.
#[derive(Serialize, Deserialize)]
pub struct ReadState {}

/// Asks which of the files that were tracked then are no longer as they were.
#[derive(Serialize, Deserialize)]
pub struct ChangedSince {
    pub state: TrackedState,
}

/// The content of every tracked file and of the session's new ones, as a commit and the differences from it. So it stays small, and
/// is quick to read, however large the repository.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TrackedState {
    commit: String,
    /// The hash of each file that differs from the commit; `None` for one that was deleted.
    differing: BTreeMap<String, Option<String>>,
}

impl Operation for ReadState {
    const METHOD: &str = "repository/state";
    const EFFECT: Effect = Effect::Read;
    type Reply = Option<TrackedState>;
}

impl Operation for ChangedSince {
    const METHOD: &str = "repository/changed_since";
    const EFFECT: Effect = Effect::Read;
    type Reply = Vec<String>;
}

impl TrackedState {
    pub(super) fn read(git: &Repository) -> Result<Self> {
        let commit = git.head_or_empty_tree()?;
        let mut differing = BTreeMap::new();
        for path in git.paths(&["diff", "--name-only", "-z", "--no-renames", &commit, "--"])? {
            differing.insert(path.to_string_lossy().into_owned(), hash_of(&git.root.join(&path)));
        }
        for path in new_files_of_the_session(git)? {
            differing.insert(path.to_string_lossy().into_owned(), hash_of(&git.root.join(&path)));
        }
        Ok(Self { commit, differing })
    }

    pub(super) fn changed_files(&self, git: &Repository) -> Result<Vec<String>> {
        let mut changed = Vec::new();
        for (path, hash) in &self.differing {
            if hash_of(&git.root.join(path)) != *hash {
                changed.push(path.clone());
            }
        }
        // The filter leaves out files that were added since, which were not tracked then.
        for path in
            git.paths(&["diff", "--name-only", "-z", "--no-renames", "--diff-filter=a", &self.commit, "--"])?
        {
            let path = path.to_string_lossy().into_owned();
            if !self.differing.contains_key(&path) {
                changed.push(path);
            }
        }
        changed.sort();
        Ok(changed)
    }
}

/// The files that the session's agents wrote and that git does not track yet, such as a new test. Other
/// untracked files are left out, since running the tests tends to rewrite logs and reports.
fn new_files_of_the_session(git: &Repository) -> Result<Vec<PathBuf>> {
    let entries = JournalEntry::of_session(git.site, &git.call.turn.session)?;
    let by_agents = entries.iter().filter(|entry| matches!(entry.cause(), Cause::Write));
    let written: HashSet<&Path> =
        by_agents.flat_map(JournalEntry::changes).map(|change| change.path.as_path()).collect();
    let root = git.root.canonicalize()?;
    let mut untracked = git.paths(&["ls-files", "-z", "--others", "--exclude-standard"])?;
    untracked.retain(|path| written.contains(root.join(path).as_path()));
    Ok(untracked)
}

fn hash_of(path: &Path) -> Option<String> {
    if let Ok(target) = fs::read_link(path) {
        return Some(format!("link to {}", target.display()));
    }
    if !path.is_file() {
        return None;
    }
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(File::open(path).ok()?).ok()?;
    Some(hasher.finalize().to_string())
}
