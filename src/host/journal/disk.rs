//! Changing files by their real paths. Every step opens with O_NOFOLLOW, so a link that appears
//! after a path was checked cannot lead the write elsewhere.

use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{AtFlags, Mode, OFlags, XattrFlags};
use rustix::io::Errno;

use crate::base::{files, text};

/// The largest file that is edited, compared, or kept for undo.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

/// Opens a folder that may be entered but not listed.
#[cfg(target_os = "linux")]
const ENTER: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const ENTER: OFlags = OFlags::RDONLY;

/// A regular file that is there now.
pub struct Existing {
    file: File,
    metadata: Metadata,
}

/// New content under a temporary name beside its target. Dropping it removes it.
pub struct Draft {
    target: PathBuf,
    temporary: PathBuf,
}

impl Existing {
    pub fn at(path: &Path) -> Result<Option<Self>> {
        let kind = match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            metadata => metadata?.file_type(),
        };
        ensure!(!kind.is_symlink(), "it is a symbolic link");
        ensure!(!kind.is_dir(), "it is a folder");
        ensure!(kind.is_file(), "it is not a regular file");
        let file = open(path, OFlags::RDONLY, 0)?;
        Ok(Some(Self { metadata: file.metadata()?, file }))
    }

    pub fn size(&self) -> u64 {
        self.metadata.len()
    }

    pub fn mode(&self) -> u32 {
        self.metadata.mode() & 0o7777
    }

    pub fn has_other_names(&self) -> bool {
        self.metadata.nlink() > 1
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        ensure!(self.size() <= MAX_FILE_BYTES, "it is over {}", text::size(MAX_FILE_BYTES));
        let mut bytes = Vec::new();
        self.reader()?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is growing; wait until that has stopped");
        Ok(bytes)
    }

    pub fn hash(&self) -> io::Result<String> {
        Ok(blake3::Hasher::new().update_reader(self.reader()?)?.finalize().to_string())
    }

    /// A rename would replace a protected file regardless, and root may write to any.
    pub fn check_writable(&self, path: &Path) -> Result<()> {
        if self.mode() & 0o222 == 0 {
            bail!("it is marked read-only. If it is meant to change, chmod u+w it first");
        }
        rustix::fs::access(path, rustix::fs::Access::WRITE_OK).context("this user may not write to it")
    }

    /// Gives `new` this file's owner, mode and extended attributes.
    pub(super) fn bequeath(&self, new: &File) -> io::Result<()> {
        let (owner, current) = ((self.metadata.uid(), self.metadata.gid()), new.metadata()?);
        if owner != (current.uid(), current.gid()) {
            fchown(new, Some(owner.0), Some(owner.1))?;
        }
        new.set_permissions(self.metadata.permissions())?;
        let (mut names, mut value) = (vec![0u8; 1 << 16], vec![0u8; 1 << 16]);
        // A file system without attributes has none to keep.
        let length = rustix::fs::flistxattr(&self.file, &mut names[..]).unwrap_or(0);
        for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
            let length = rustix::fs::fgetxattr(&self.file, name, &mut value[..])?;
            rustix::fs::fsetxattr(new, name, &value[..length], XattrFlags::empty())?;
        }
        Ok(())
    }

    fn reader(&self) -> io::Result<&File> {
        (&self.file).rewind()?;
        Ok(&self.file)
    }
}

impl Draft {
    /// Makes missing folders too. `tag` tells this draft from another process's.
    pub fn create(target: &Path, tag: &str, mode: u32) -> io::Result<(Self, File)> {
        let temporary = draft_path(target, tag);
        open_parent(target, true)?;
        let file = open(&temporary, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, mode)?;
        Ok((Self { target: target.into(), temporary }, file))
    }

    /// A synced draft that a rename turns into `old` with new content, or `None` where a rename
    /// would lose a hard link, the owner or an attribute, or the folder takes no new file.
    pub fn prepare(
        target: &Path,
        tag: &str,
        old: Option<&Existing>,
        bytes: &[u8],
    ) -> io::Result<Option<Self>> {
        if old.is_some_and(Existing::has_other_names) {
            return Ok(None);
        }
        let (draft, mut file) = match Self::create(target, tag, if old.is_some() { 0o600 } else { 0o666 }) {
            Err(error) if old.is_some() && is_forbidden(&error) => return Ok(None),
            created => created?,
        };
        file.write_all(bytes)?;
        if old.is_some_and(|old| old.bequeath(&file).is_err()) {
            return Ok(None);
        }
        file.sync_data()?;
        Ok(Some(draft))
    }

    pub fn commit(self) -> io::Result<()> {
        let (dir, name) = open_parent(&self.target, false)?;
        Ok(rustix::fs::renameat(&dir, self.temporary.file_name().unwrap_or_default(), &dir, name)?)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = remove_file(&self.temporary);
    }
}

/// Replaces `path` by a rename, and says whether that could be done without losing anything.
pub fn replace(path: &Path, tag: &str, old: Option<&Existing>, bytes: &[u8]) -> io::Result<bool> {
    match Draft::prepare(path, tag, old, bytes)?.map(Draft::commit) {
        // The file is a mount point, as single files given to a container are.
        Some(Err(error)) if error.kind() == ErrorKind::ResourceBusy => Ok(false),
        committed => Ok(committed.transpose()?.is_some()),
    }
}

/// Writes into the file itself. A kill can tear this, so the journal must hold the old bytes.
pub fn overwrite(path: &Path, old: &Existing, bytes: &[u8]) -> io::Result<()> {
    let file = open(path, OFlags::WRONLY, 0)?;
    file.write_all_at(bytes, 0)?;
    file.set_len(bytes.len() as u64)?;
    // A write clears the set-id bits, and only the owner can put them back.
    let _ = file.set_permissions(old.metadata.permissions());
    file.sync_data()
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    open(path, OFlags::RDONLY, 0)?.set_permissions(Permissions::from_mode(mode))
}

pub fn remove_file(path: &Path) -> io::Result<()> {
    unlink(path, AtFlags::empty())
}

/// Removes those of `dirs` that are empty.
pub fn remove_dirs<'a>(dirs: impl IntoIterator<Item = &'a PathBuf>) {
    let mut dirs: Vec<_> = dirs.into_iter().collect();
    dirs.sort();
    for dir in dirs.into_iter().rev() {
        let _ = unlink(dir, AtFlags::REMOVEDIR);
    }
}

/// The folders that a write to `path` would have to make.
pub fn missing_dirs(path: &Path) -> Vec<PathBuf> {
    path.ancestors().skip(1).take_while(|dir| dir.symlink_metadata().is_err()).map(PathBuf::from).collect()
}

pub fn draft_path(target: &Path, tag: &str) -> PathBuf {
    let name = files::digest(target.as_os_str().as_encoded_bytes());
    target.with_file_name(format!(".myco-{tag}-{}.tmp", &name[..12]))
}

fn is_forbidden(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
}

fn unlink(path: &Path, flags: AtFlags) -> io::Result<()> {
    let (dir, name) = open_parent(path, false)?;
    Ok(rustix::fs::unlinkat(dir, name, flags)?)
}

fn open(path: &Path, flags: OFlags, mode: u32) -> io::Result<File> {
    let (dir, name) = open_parent(path, false)?;
    let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(dir, name, flags, Mode::from_bits_truncate(mode as _))?.into())
}

fn open_parent(path: &Path, make_missing: bool) -> io::Result<(OwnedFd, &OsStr)> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::IsADirectory)?;
    let flags = ENTER | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut dir = rustix::fs::open("/", flags, Mode::empty())?;
    for part in parent.iter().skip(1) {
        dir = match rustix::fs::openat(&dir, part, flags, Mode::empty()) {
            Err(Errno::NOENT) if make_missing => {
                rustix::fs::mkdirat(&dir, part, Mode::from_bits_truncate(0o777))?;
                rustix::fs::openat(&dir, part, flags, Mode::empty())?
            }
            opened => opened?,
        };
    }
    Ok((dir, name))
}
