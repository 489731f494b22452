//! The lines typed in a session, kept beside it for the Up key and Ctrl-R.

use std::path::Path;

use rustyline::history::{FileHistory, History};

use crate::base::files;

pub const MAX_ENTRIES: usize = 1000;
/// A longer message could not be edited on one screen.
const MAX_ENTRY_BYTES: usize = 8 << 10;

pub fn add(history: &mut FileHistory, line: &str) {
    if line.len() <= MAX_ENTRY_BYTES {
        let _ = history.add(line);
    }
}

/// A session may have no such file yet, and a spoilt one is not worth a message.
pub fn load(history: &mut FileHistory, file: Option<&Path>) {
    let _ = history.clear();
    let _ = file.map(|file| history.load(file));
}

/// The session's own log reports a disk that is full.
pub fn save(history: &mut FileHistory, file: &Path) {
    // rustyline would create it by changing the umask under every other thread.
    if files::append_private(file).is_ok() {
        let _ = history.append(file);
    }
}
