//! Changing files that belong to the project, which other processes share and a clone supplied.

use std::fs::{File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::base::{Cancel, Site};
use crate::host::sandbox;

const MAX_WAIT: Duration = Duration::from_secs(30);

/// Keeps other writers of the project's memory and guidelines out until it is dropped. A file
/// system without locks goes unguarded.
pub fn take_turn(site: &Site, cancel: &Cancel) -> Result<File> {
    let root = site.project_root();
    let folder = File::open(root).with_context(|| format!("cannot open {}", root.display()))?;
    let deadline = Instant::now() + MAX_WAIT;
    while let Err(TryLockError::WouldBlock) = folder.try_lock() {
        ensure!(Instant::now() < deadline, "another process has locked {}; try again", root.display());
        cancel.sleep(Duration::from_millis(10))?;
    }
    Ok(folder)
}

/// `path` with its links resolved, if that is inside the project. It need not exist yet.
pub fn confined(site: &Site, path: &Path) -> Result<PathBuf> {
    let name = site.show(path);
    let real = sandbox::real_path(path).with_context(|| format!("cannot reach {name}"))?;
    let inside = real.strip_prefix(site.project_root().canonicalize()?);
    ensure!(
        inside.is_ok_and(|rest| !rest.starts_with(".git")),
        "{name} leads out of the project's files through a link, which myco does not follow; replace the link"
    );
    Ok(real)
}

/// Leaves the old text or the new, never a part. A link in its place is replaced, not followed.
pub fn replace(path: &Path, text: &str) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut builder = tempfile::Builder::new();
        let dir = path.parent().unwrap_or(path);
        let mut file = builder.permissions(Permissions::from_mode(0o666)).tempfile_in(dir)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
