//! Changing files by their real paths. Every step opens with O_NOFOLLOW, so a link that appears
//! after a path was checked cannot lead the write elsewhere.
//!
//! Over plain `sh` each step is a short script instead, which has neither that guard nor fsync.

mod draft;
mod existing;
mod occupant;

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;

pub use self::draft::{Draft, DraftFile, draft_path, replace, replace_with_link};
pub use self::existing::{Existing, MAX_FILE_BYTES, check_unchanged, overwrite};
pub use self::occupant::{Occupant, content_hash};
use crate::base::Site;

/// Opens a folder that may be entered but not listed.
#[cfg(target_os = "linux")]
const ENTER: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const ENTER: OFlags = OFlags::RDONLY;

pub fn set_mode(site: &Site, path: &Path, mode: u32) -> io::Result<()> {
    if let Some(sh) = site.plain_sh() {
        return sh.set_mode(path, mode);
    }
    open(path, OFlags::RDONLY, 0)?.set_permissions(Permissions::from_mode(mode))
}

pub fn remove_file(site: &Site, path: &Path) -> io::Result<()> {
    match site.plain_sh() {
        Some(sh) => sh.remove_file(path),
        None => unlink(path, AtFlags::empty()),
    }
}

/// Removes those of `dirs` that are empty, the deepest first.
pub fn remove_dirs<'a>(site: &Site, dirs: impl IntoIterator<Item = &'a PathBuf>) {
    let mut dirs: Vec<_> = dirs.into_iter().collect();
    dirs.sort();
    dirs.dedup();
    for dir in dirs.into_iter().rev() {
        let _ = match site.plain_sh() {
            Some(sh) => sh.remove_dir(dir),
            None => unlink(dir, AtFlags::REMOVEDIR),
        };
    }
}

/// The folders that a write to `path` would have to make.
pub fn missing_dirs(site: &Site, path: &Path) -> Vec<PathBuf> {
    path.ancestors().skip(1).take_while(|dir| !site.is_dir(dir)).map(PathBuf::from).collect()
}

fn unlink(path: &Path, flags: AtFlags) -> io::Result<()> {
    let (dir, name) = open_parent(path, Missing::Fail)?;
    Ok(rustix::fs::unlinkat(dir, name, flags)?)
}

fn open(path: &Path, flags: OFlags, mode: u32) -> io::Result<File> {
    let (dir, name) = open_parent(path, Missing::Fail)?;
    let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(dir, name, flags, Mode::from_bits_truncate(mode as _))?.into())
}

/// What to do about a folder on the way that does not exist.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Missing {
    Make,
    Fail,
}

/// The folder that holds `path`, opened one part at a time, and the name in it.
fn open_parent(path: &Path, missing: Missing) -> io::Result<(OwnedFd, &OsStr)> {
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(ErrorKind::IsADirectory.into());
    };
    let flags = ENTER | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut dir = rustix::fs::open("/", flags, Mode::empty())?;
    for part in parent.iter().skip(1) {
        dir = match rustix::fs::openat(&dir, part, flags, Mode::empty()) {
            Err(Errno::NOENT) if missing == Missing::Make => {
                rustix::fs::mkdirat(&dir, part, Mode::from_bits_truncate(0o777))?;
                rustix::fs::openat(&dir, part, flags, Mode::empty())?
            }
            opened => opened?,
        };
    }
    Ok((dir, name))
}
