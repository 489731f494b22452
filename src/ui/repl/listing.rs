//! Lists files for the `@` menu on a thread of its own, so that a huge or slow tree never holds up a key.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use ignore::WalkBuilder;

use crate::app::RemoteLister;
use crate::base::{Cancel, lock, text, threads};

pub const MAX_PATHS: usize = 200_000;

/// Dropping it stops the thread.
pub struct Listing(Arc<Progress>);

#[derive(Default)]
struct Progress {
    found: Mutex<Found>,
    ended: Condvar,
    /// Stops a remote that is still listing.
    cancel: Cancel,
}

#[derive(Default)]
pub struct Found {
    /// Relative to the folder that is listed. A folder's ends with a slash.
    pub paths: Vec<String>,
    pub state: State,
    /// Why a remote's paths are missing, all or some.
    pub problem: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum State {
    #[default]
    Growing,
    Whole,
    /// It stopped at [`MAX_PATHS`], or could not be started.
    Partial,
}

impl Listing {
    /// Everything below `root` that git does not ignore.
    pub fn of_tree(root: PathBuf) -> Self {
        let mut walk = WalkBuilder::new(&root);
        walk.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
        Self::start(walk, root)
    }

    /// Every entry of `folder`, ignored or not.
    pub fn of_folder(folder: PathBuf) -> Self {
        let mut walk = WalkBuilder::new(&folder);
        walk.standard_filters(false).max_depth(Some(1));
        Self::start(walk, folder)
    }

    pub fn of_remote(list: RemoteLister) -> Self {
        let listing = Self(Arc::default());
        let progress = listing.0.clone();
        if threads::start("file lister", move || list_remote(list, &progress)).is_err() {
            listing.found().state = State::Partial;
        }
        listing
    }

    pub fn found(&self) -> MutexGuard<'_, Found> {
        lock(&self.0.found)
    }

    /// Waits until it has stopped growing, for at most `patience`.
    pub fn wait(&self, patience: Duration) {
        let waited =
            self.0.ended.wait_timeout_while(self.found(), patience, |found| found.state == State::Growing);
        drop(waited.unwrap_or_else(PoisonError::into_inner));
    }

    fn start(walk: WalkBuilder, root: PathBuf) -> Self {
        let listing = Self(Arc::default());
        let progress = Arc::downgrade(&listing.0);
        if threads::start("file lister", move || list(&walk, &root, &progress)).is_err() {
            listing.found().state = State::Partial;
        }
        listing
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        self.0.cancel.cancel();
    }
}

fn list_remote(list: RemoteLister, progress: &Progress) {
    let mut found = Found { state: State::Whole, ..Found::default() };
    match list(&progress.cancel) {
        Ok(listed) => {
            let count = listed.paths.len();
            found.problem =
                listed.has_more.then(|| format!("There are more than these {count}. Type a folder first."));
            found.paths = listed.paths.into_iter().filter(|path| !path.contains(char::is_control)).collect();
        }
        Err(error) => found.problem = Some(text::one_line(&text::plain(&format!("{error:#}")), 200)),
    }
    *lock(&progress.found) = found;
    progress.ended.notify_all();
}

fn list(walk: &WalkBuilder, root: &Path, progress: &Weak<Progress>) {
    let mut state = State::Whole;
    for entry in walk.build().flatten() {
        let Some(progress) = progress.upgrade() else { return };
        let Some(path) = entry.path().strip_prefix(root).ok().and_then(Path::to_str) else { continue };
        // A name with a control character could not be written in a message.
        if path.is_empty() || path.contains(char::is_control) {
            continue;
        }
        let is_folder = match entry.file_type() {
            Some(kind) if !kind.is_symlink() => kind.is_dir(),
            _ => entry.path().is_dir(),
        };
        let mut found = lock(&progress.found);
        if found.paths.len() == MAX_PATHS {
            state = State::Partial;
            break;
        }
        found.paths.push(if is_folder { format!("{path}/") } else { path.into() });
    }
    if let Some(progress) = progress.upgrade() {
        lock(&progress.found).state = state;
        progress.ended.notify_all();
    }
}
