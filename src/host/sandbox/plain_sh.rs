//! What is left of confinement on a host that is reached through plain `sh`. myco's own writes are
//! still checked. Commands cannot be confined there, and are never said to be.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::base::Site;
use crate::base::plain_sh::PlainSh;
use crate::call::{Confinement, Writes};

/// The gate asks the user or refuses long before. This is in case a call should ever get past it.
pub fn require_unconfined(confinement: Confinement) -> Result<()> {
    ensure!(
        confinement.covers(Confinement::NONE),
        "nothing was run, as myco cannot confine what plain sh or Slurm runs"
    );
    Ok(())
}

/// The real path that a write to `path` would change, if `writes` allows that.
pub(super) fn check_write(sh: &PlainSh, path: &Path, writes: Writes, site: &Site) -> Result<PathBuf> {
    let real = sh.real_path(path)?;
    if writes == Writes::Anywhere {
        return Ok(real);
    }
    let mut folders = vec![&site.cwd];
    if writes == Writes::Workspace {
        folders.extend(&site.writable);
    }
    let names: Vec<_> = folders.iter().map(|folder| folder.display().to_string()).collect();
    let Some(folder) = folders.into_iter().find(|folder| real.starts_with(folder)) else {
        anyhow::bail!(
            "workspace access allows writes only below {}, and this is {}",
            names.join(", "),
            real.display()
        );
    };
    ensure!(
        !sh.real_path(&sh.home)?.starts_with(folder) && !real.starts_with(&sh.state),
        "workspace access would confine nothing in {}, which holds the home directory or myco's own files. The \
         user can set the host's `cwd` to a project folder",
        folder.display()
    );
    Ok(real)
}
