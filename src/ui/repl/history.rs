//! The lines that were sent, for the Up key and Ctrl-R. Each session keeps its own in a file beside
//! it, so that they are deleted with it, and the files of a project's sessions are read together.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rustyline::history::{FileHistory, History as _};

use crate::base::files;

const MAX_ENTRIES: usize = 1000;
/// A longer message could not be edited on one screen.
const MAX_ENTRY_BYTES: usize = 8 << 10;

#[derive(Default)]
pub struct History {
    /// Oldest first, and no line twice.
    lines: Vec<String>,
    /// The files are read when they are first needed, which keeps them out of start-up.
    has_read_files: bool,
    unsaved: Vec<String>,
}

impl History {
    pub fn add(&mut self, line: &str) {
        if line.len() > MAX_ENTRY_BYTES {
            return;
        }
        self.lines.retain(|earlier| earlier != line);
        self.lines.push(line.into());
        self.unsaved.push(line.into());
    }

    /// Oldest first. `files` gives the sessions' files, newest first.
    pub fn lines(&mut self, files: impl FnOnce() -> Vec<PathBuf>) -> &[String] {
        if !self.has_read_files {
            self.has_read_files = true;
            let of_this_run = std::mem::take(&mut self.lines).into_iter().rev();
            let stored = files().into_iter().flat_map(|file| read_newest_first(&file));
            let mut seen = HashSet::new();
            let distinct = of_this_run.chain(stored).filter(|line| seen.insert(line.clone()));
            self.lines = distinct.take(MAX_ENTRIES).collect();
            self.lines.reverse();
        }
        &self.lines
    }

    /// Adds the new lines to `file`, each passed through `mask`. A failure is not worth a message,
    /// since the session's own log reports a disk that is full.
    pub fn save(&mut self, file: &Path, mask: impl Fn(&mut String)) {
        // rustyline would create the file by changing the umask under every other thread.
        if self.unsaved.is_empty() || files::append_private(file).is_err() {
            return;
        }
        let mut stored = empty_store();
        for mut line in self.unsaved.drain(..) {
            mask(&mut line);
            let _ = stored.add_owned(line);
        }
        let _ = stored.append(file);
    }
}

/// A session may have no such file, and a damaged one gives the lines before the damage.
fn read_newest_first(file: &Path) -> Vec<String> {
    let mut stored = empty_store();
    let _ = stored.load(file);
    stored.iter().rev().cloned().collect()
}

fn empty_store() -> FileHistory {
    let mut store = FileHistory::new();
    let _ = store.set_max_len(MAX_ENTRIES);
    store
}
