//! Confinement: the kernel's for commands, and a check of real paths for myco's own writes.
//!
//! A [`Confinement`] becomes an [`Allowance`] on this host, and the platform's module has the kernel
//! hold a command to that.

mod allowance;
mod caches;
pub mod git_dirs;
#[cfg(target_os = "linux")]
mod linux;
mod plain_sh;
#[cfg(any(not(target_os = "linux"), test))]
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;
mod settings;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use self::allowance::{Allowance, Folders};
pub use self::caches::caches_dir;
#[cfg(target_os = "linux")]
use self::linux as platform;
pub use self::plain_sh::require_unconfined;
#[cfg(not(target_os = "linux"))]
use self::seatbelt as platform;
use crate::base::child::{Group, Streams};
use crate::base::{Site, files};
use crate::call::{Confinement, Writes};

/// Whether this kernel can hold a command to `confinement`.
pub fn enforces(confinement: Confinement) -> bool {
    (confinement.writes == Writes::Anywhere || platform::confines_writes())
        && (confinement.network || platform::cuts_network())
}

/// Starts `command` with the site's environment, so that neither it nor its descendants can do what
/// `confinement` forbids. Its program is an absolute path.
pub fn launch(
    mut command: Command,
    streams: Streams,
    confinement: Confinement,
    site: &Site,
) -> Result<Group> {
    site.env.give_to(&mut command);
    let failure = format!("cannot start {}", command.get_program().display());
    let mut restriction = None;
    if let Some(allowance) = allowance(confinement, site)? {
        command.envs(allowance.variables.iter().cloned());
        restriction = platform::confine(&mut command, &allowance)
            .context("cannot confine the command, so it was not run")?;
    }
    Group::launch(command, streams, restriction).context(failure)
}

/// Fails where [`launch`] would refuse every command.
pub fn check(confinement: Confinement, site: &Site) -> Result<()> {
    allowance(confinement, site).map(drop)
}

/// The real path that a write to `path` would change, if `confinement` allows that.
pub fn check_write(path: &Path, confinement: Confinement, site: &Site) -> Result<PathBuf> {
    let path = site.resolve(path);
    let check = || {
        ensure!(!confinement.is_read_only(), "access is read-only. Describe the change instead");
        files::check_length(&path)?;
        if let Some(sh) = site.plain_sh() {
            return plain_sh::check_write(sh, &path, confinement.writes, site);
        }
        let real = real_path(&path)?;
        if let Some(folders) = Folders::of(confinement.writes, site)? {
            ensure!(
                folders.hold(&real),
                "workspace access allows writes only below {folders}, and this is {}",
                real.display()
            );
        }
        Ok(real)
    };
    check().with_context(|| format!("cannot write {}", site.show(&path)))
}

/// [`real_path`] on the site's machine.
pub fn real_path_at(site: &Site, path: &Path) -> io::Result<PathBuf> {
    match site.plain_sh() {
        Some(sh) => sh.real_path(path),
        None => real_path(path),
    }
}

/// An absolute `path` with every link resolved, dangling ones too. Its end need not exist.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    files::check_length(path)?;
    let error = match fs::canonicalize(path) {
        Ok(real) => return Ok(real),
        Err(error) => error,
    };
    // A cycle of links gives another error than these two, so the recursion ends.
    if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) {
        return Err(error);
    }
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Err(error) };
    match fs::read_link(path) {
        Ok(target) => real_path(&parent.join(target)),
        Err(_) => Ok(real_path(parent)?.join(name)),
    }
}

/// `None` if there is nothing to enforce.
fn allowance(confinement: Confinement, site: &Site) -> Result<Option<Allowance>> {
    if confinement == Confinement::NONE {
        return Ok(None);
    }
    ensure!(
        confinement.network || platform::cuts_network(),
        "this host cannot keep commands off the network, so nothing was run"
    );
    ensure!(
        enforces(confinement),
        "this host cannot confine commands, which takes {}, so nothing was run. The user can give it `ask` \
         access instead",
        platform::REQUIREMENT
    );
    Allowance::of(confinement, site).map(Some)
}
