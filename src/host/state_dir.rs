//! Where a host keeps its journal, jobs and long outputs if its home is read-only.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use crate::base::{Site, files};

/// A private folder to stand in for `~/.myco`, or `None` if that can be written or nothing else can.
pub fn stand_in(site: &Site) -> Option<PathBuf> {
    let usual = site.state_dir();
    let must_be_writable = if usual.exists() { &usual } else { &site.home };
    if rustix::fs::access(must_be_writable, Access::WRITE_OK).is_ok() {
        return None;
    }
    // The first outlasts a restart. A host that is reached through plain `sh` looks in the same order.
    let temporary = site.env.get("TMPDIR").unwrap_or("/tmp");
    ["/var/tmp", temporary, "/tmp", "/dev/shm"]
        .into_iter()
        .find_map(|shared| private_dir_in(Path::new(shared)))
}

fn private_dir_in(shared: &Path) -> Option<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let own = shared.join(format!("myco-{user}"));
    files::create_private_dir(&own).ok()?;
    // Anybody may have made a folder or link of that name first.
    own.symlink_metadata().ok().filter(|metadata| metadata.is_dir() && metadata.uid() == user)?;
    let state = own.join("state");
    files::create_private_dir(&state).ok()?;
    Some(state)
}
