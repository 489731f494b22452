//! The folder of a worktree, which is removed when myco is done with it, even if myco is killed.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::base::{Site, files};
use crate::host::sandbox;

/// It is not in `~/.myco`, where no confined command may write, nor in the temporary folder, where every
/// one may.
const PARENT: &str = ".cache/myco/worktrees";

/// Waits for its input to close, which a kill of myco does too. It tries again because the worker's
/// commands may still be dying, and it makes folders writable because Go's module cache is not.
const REMOVER: &str = r#"trap '' HUP INT TERM
read -r _
for attempt in 1 2 3 4 5; do
    rm -rf -- "$@" && break
    chmod -R u+rwx "$@"
    sleep 1
done"#;

/// A folder that is younger than this may not have been locked yet.
const MIN_AGE_TO_SWEEP: Duration = Duration::from_secs(60);

pub struct ScratchDir {
    root: PathBuf,
    remover: Child,
    /// Tells other processes that the folder is in use.
    _lock: File,
}

impl ScratchDir {
    pub fn create(site: &Site, id: &str, project_name: &OsStr) -> Result<Self> {
        let parent = site.home.join(PARENT);
        files::create_private_dir(&parent).with_context(|| format!("cannot make {}", parent.display()))?;
        let parent = parent.canonicalize()?;
        sweep(&parent);

        let path = parent.join(id);
        // The copy keeps the project's name, which some build tools take for the package's.
        let root = path.join(project_name);
        // The worker's commands download into caches of their own, for which nobody will have any use.
        let caches = sandbox::caches_dir(site, &root.join(".git"));
        // It starts first, so that the folder never exists without it. Its own process group keeps Ctrl-C away.
        let mut command = site.command("/bin/sh");
        command
            .args(["-c", REMOVER, "myco-worktree"])
            .args([&path, &caches])
            .current_dir("/")
            .process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let remover = command.spawn().context("cannot start /bin/sh")?;

        let _ = fs::remove_dir_all(&path);
        fs::create_dir_all(&root).with_context(|| format!("cannot make {}", root.display()))?;
        let lock = File::open(&path)?;
        // Where the file system has no locks, `sweep` cannot take one either, and so removes nothing.
        let _ = lock.try_lock();
        Ok(Self { root, remover, _lock: lock })
    }

    /// The empty folder that is to hold the copy.
    pub fn root(&self) -> &Path {
        &self.root
    }
}

impl Drop for ScratchDir {
    fn drop(&mut self) {
        // This closes the remover's input before it waits.
        let _ = self.remover.wait();
    }
}

/// Removes the folders that a power cut left behind.
fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let modified = entry.metadata().and_then(|metadata| metadata.modified());
        let is_old = modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > MIN_AGE_TO_SWEEP));
        if is_old && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
