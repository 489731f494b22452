//! Reaching files that belong to the project. Other processes write to them too, and a clone may
//! have supplied them.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::base::Cancel;
use crate::host::sandbox;

const MAX_WAIT: Duration = Duration::from_secs(30);

/// Keeps other writers of the project's memory and guidelines out until the result is dropped. On a
/// file system without locks, writers are not kept apart.
pub fn lock_project(root: &Path, cancel: &Cancel) -> Result<File> {
    let folder = File::open(root).with_context(|| format!("cannot open {}", root.display()))?;
    let deadline = Instant::now() + MAX_WAIT;
    while let Err(TryLockError::WouldBlock) = folder.try_lock() {
        ensure!(Instant::now() < deadline, "another process has locked {}; try again", root.display());
        cancel.sleep(Duration::from_millis(10))?;
    }
    Ok(folder)
}

/// `path` with its links resolved, if that is one of the project's files. It need not exist yet.
pub fn real_path_within(root: &Path, path: &Path) -> Result<PathBuf> {
    let name = path.strip_prefix(root).unwrap_or(path).display();
    let real = sandbox::real_path(path).with_context(|| format!("cannot reach {name}"))?;
    let inside = real.strip_prefix(root.canonicalize()?);
    ensure!(
        inside.is_ok_and(|relative| !relative.starts_with(".git")),
        "{name} leads out of the project's files through a link, which myco does not follow; replace the link"
    );
    Ok(real)
}

/// Where the repository itself is checked out, if `root` is one of its linked worktrees. For a bare
/// repository that is the repository's own folder.
pub fn main_worktree(root: &Path) -> Option<PathBuf> {
    let [_, repository] = &sandbox::git_dirs::of(root)[..] else { return None };
    if repository.ends_with(".git") {
        repository.parent().map(Path::to_owned)
    } else {
        Some(repository.clone())
    }
}
