//! Gaps in the journal: turns that may have changed files of which there is no record. Without them,
//! `/undo` would take back an earlier turn and pass it off as the last.
//!
//! A gap is a file `gap-TURN-ID` beside the session's entries. It needs no content, so it can usually
//! be made on a full disk.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::store;
use crate::base::{Site, files, lock, short_id};
use crate::call::TurnRef;
use crate::host::retention;

const PREFIX: &str = "gap-";
const UNKNOWN_REASON: &str = "myco was stopped in the middle of it, or the disk was full";

/// The gaps whose files could not be made, with their reasons. This process still knows of them.
static UNSAVED: Mutex<BTreeMap<PathBuf, String>> = Mutex::new(BTreeMap::new());

pub(super) struct Gap {
    path: PathBuf,
    pub turn: u32,
}

impl Gap {
    /// Notes a gap in `turn`, which stands until it is closed.
    pub fn open(site: &Site, turn: &TurnRef) -> Self {
        let number = store::counted_turn(turn.number, store::newest_turn(site, &turn.session));
        let path = store::session_dir(site, &turn.session).join(format!("{PREFIX}{number}-{}", short_id()));
        if files::append_private(&path).is_err() {
            lock(&UNSAVED).insert(path.clone(), String::new());
        }
        Self { path, turn: number }
    }

    pub fn of_session(site: &Site, session: &str) -> Vec<Self> {
        let dir = store::session_dir(site, session);
        let mut paths = retention::list(&dir);
        paths.extend(lock(&UNSAVED).keys().filter(|path| path.starts_with(&dir)).cloned());
        paths.into_iter().filter_map(|path| Some(Self { turn: turn_of(&path)?, path })).collect()
    }

    pub fn explain(&self, error: &anyhow::Error) {
        let reason = format!("{error:#}");
        if let Some(unsaved) = lock(&UNSAVED).get_mut(&self.path) {
            *unsaved = reason;
        } else if let Ok(mut file) = files::append_private(&self.path) {
            let _ = file.write_all(reason.as_bytes());
        }
    }

    pub fn reason(&self) -> String {
        let unsaved = lock(&UNSAVED).get(&self.path).cloned();
        let reason = unsaved.or_else(|| fs::read_to_string(&self.path).ok()).unwrap_or_default();
        if reason.is_empty() { UNKNOWN_REASON.into() } else { reason }
    }

    pub fn close(self) {
        lock(&UNSAVED).remove(&self.path);
        let _ = fs::remove_file(&self.path);
        // It goes only if the session has recorded nothing.
        if let Some(session_dir) = self.path.parent() {
            let _ = fs::remove_dir(session_dir);
        }
    }
}

fn turn_of(path: &Path) -> Option<u32> {
    let (turn, _id) = path.file_name()?.to_str()?.strip_prefix(PREFIX)?.split_once('-')?;
    turn.parse().ok()
}
