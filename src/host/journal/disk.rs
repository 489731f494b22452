//! Changing files by their real paths. Every step opens with O_NOFOLLOW, so a link that appears
//! after a path was checked cannot lead the write elsewhere.

use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{AtFlags, Mode, OFlags, XattrFlags};
use rustix::io::Errno;

use crate::base::{files, text};

/// The largest file that is edited or compared.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

/// Another myco holds a file's lock only for a rename. Any other program may hold it for ever.
const MAX_LOCK_WAIT: Duration = Duration::from_millis(500);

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

    /// Whether it has a second hard link.
    pub fn has_other_names(&self) -> bool {
        self.metadata.nlink() > 1
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        self.bytes_up_to(MAX_FILE_BYTES)
    }

    pub(super) fn bytes_up_to(&self, limit: u64) -> Result<Vec<u8>> {
        ensure!(self.size() <= limit, "it is over {}", text::size(limit));
        let mut bytes = Vec::with_capacity(self.size() as usize);
        self.reader()?.take(limit + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= limit, "it is growing; wait until that has stopped");
        Ok(bytes)
    }

    pub fn hash(&self) -> io::Result<String> {
        Ok(blake3::Hasher::new().update_reader(self.reader()?)?.finalize().to_string())
    }

    /// The system would not refuse by itself: a rename replaces a read-only file, and root may write
    /// to any.
    pub fn check_writable(&self, path: &Path) -> Result<()> {
        if self.mode() & 0o222 == 0 {
            bail!("it is marked read-only. If it is meant to change, chmod u+w it first");
        }
        rustix::fs::access(path, rustix::fs::Access::WRITE_OK).context("this user may not write to it")
    }

    /// Gives `new` this file's owner, mode and extended attributes.
    pub(super) fn copy_attributes_to(&self, new: &File) -> io::Result<()> {
        const MAX_ATTRIBUTE_BYTES: usize = 1 << 16;
        let current = new.metadata()?;
        if current.uid() != self.metadata.uid() || current.gid() != self.metadata.gid() {
            fchown(new, Some(self.metadata.uid()), Some(self.metadata.gid()))?;
        }
        new.set_permissions(self.metadata.permissions())?;

        let mut names = vec![0u8; MAX_ATTRIBUTE_BYTES];
        let mut value = vec![0u8; MAX_ATTRIBUTE_BYTES];
        // A file system without attributes has none to keep.
        let length = rustix::fs::flistxattr(&self.file, &mut names[..]).unwrap_or(0);
        for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
            let length = rustix::fs::fgetxattr(&self.file, name, &mut value[..])?;
            rustix::fs::fsetxattr(new, name, &value[..length], XattrFlags::empty())?;
        }
        Ok(())
    }

    /// Keeps other users' myco from replacing the file until this is dropped. Where the lock cannot be
    /// had, [`check_unchanged`] is left with a gap of microseconds.
    fn lock(&self) {
        let deadline = Instant::now() + MAX_LOCK_WAIT;
        while matches!(self.file.try_lock(), Err(TryLockError::WouldBlock)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(2));
        }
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
        open_parent(target, Missing::Make)?;
        let file = open(&temporary, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, mode)?;
        Ok((Self { target: target.into(), temporary }, file))
    }

    /// A synced draft that a rename turns into `old` with new content, and with `mode` if one is given.
    /// `None` where a rename would lose a hard link, the owner or an attribute, or the folder takes no
    /// new file.
    pub fn prepare(
        target: &Path,
        tag: &str,
        old: Option<&Existing>,
        bytes: &[u8],
        mode: Option<u32>,
    ) -> io::Result<Option<Self>> {
        if old.is_some_and(Existing::has_other_names) {
            return Ok(None);
        }
        // The draft of a private file must not be readable while it is being filled.
        let first_mode = if old.is_some() || mode.is_some() { files::PRIVATE } else { 0o666 };
        let (draft, mut file) = match Self::create(target, tag, first_mode) {
            Err(error) if old.is_some() && is_forbidden(&error) => return Ok(None),
            created => created?,
        };
        file.write_all(bytes)?;
        if let Some(old) = old
            && old.copy_attributes_to(&file).is_err()
        {
            return Ok(None);
        }
        if let Some(mode) = mode {
            file.set_permissions(Permissions::from_mode(mode))?;
        }
        file.sync_data()?;
        Ok(Some(draft))
    }

    /// Takes the place of `old`, unless something else has changed the target since that was opened.
    pub fn commit(self, old: Option<&Existing>) -> io::Result<()> {
        check_unchanged(&self.target, old)?;
        self.rename()
    }

    fn rename(self) -> io::Result<()> {
        let (dir, name) = open_parent(&self.target, Missing::Fail)?;
        Ok(rustix::fs::renameat(&dir, self.temporary.file_name().unwrap_or_default(), &dir, name)?)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = remove_file(&self.temporary);
    }
}

/// Replaces `path` by a rename, and says whether that could be done without losing anything.
pub fn replace(
    path: &Path,
    tag: &str,
    old: Option<&Existing>,
    bytes: &[u8],
    mode: Option<u32>,
) -> io::Result<bool> {
    let Some(draft) = Draft::prepare(path, tag, old, bytes, mode)? else { return Ok(false) };
    match draft.commit(old) {
        Ok(()) => Ok(true),
        // The file is a mount point, as single files given to a container are.
        Err(error) if error.kind() == ErrorKind::ResourceBusy => Ok(false),
        Err(error) => Err(error),
    }
}

/// Puts a symbolic link in the place of whatever file or link is at `path`.
pub fn replace_with_link(path: &Path, tag: &str, link_target: &[u8]) -> io::Result<()> {
    let draft = Draft { target: path.into(), temporary: draft_path(path, tag) };
    let (dir, name) = open_parent(&draft.temporary, Missing::Make)?;
    rustix::fs::symlinkat(link_target, dir, name)?;
    draft.rename()
}

/// Fails if `path` is no longer `old` as it was opened. A write that went ahead would lose what
/// somebody else wrote meanwhile.
pub fn check_unchanged(path: &Path, old: Option<&Existing>) -> io::Result<()> {
    if let Some(old) = old {
        old.lock();
    }
    let identity = |metadata: &Metadata| (metadata.ino(), metadata.len(), metadata.modified().ok());
    let now = path.symlink_metadata().ok();
    if now.as_ref().map(identity) == old.map(|old| identity(&old.metadata)) {
        return Ok(());
    }
    Err(io::Error::other("something else changed it at the same moment; look at it again, then retry"))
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

/// Removes those of `dirs` that are empty, the deepest first.
pub fn remove_dirs<'a>(dirs: impl IntoIterator<Item = &'a PathBuf>) {
    let mut dirs: Vec<_> = dirs.into_iter().collect();
    dirs.sort();
    dirs.dedup();
    for dir in dirs.into_iter().rev() {
        let _ = unlink(dir, AtFlags::REMOVEDIR);
    }
}

/// The folders that a write to `path` would have to make.
pub fn missing_dirs(path: &Path) -> Vec<PathBuf> {
    path.ancestors().skip(1).take_while(|dir| !dir.is_dir()).map(PathBuf::from).collect()
}

pub fn draft_path(target: &Path, tag: &str) -> PathBuf {
    let name = files::digest(target.as_os_str().as_encoded_bytes());
    target.with_file_name(format!(".myco-{tag}-{}.tmp", &name[..12]))
}

/// What is at a path, for undo, which must cope with whatever a command has left there.
pub(super) enum Occupant {
    /// Also where a folder is: the files in it have paths of their own.
    Nothing,
    File(Existing),
    /// With the path that it leads to.
    Link(Vec<u8>),
}

impl Occupant {
    pub fn at(path: &Path) -> Result<Self> {
        let kind = match path.symlink_metadata() {
            Ok(metadata) => metadata.file_type(),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(Self::Nothing);
            }
            Err(error) => return Err(error.into()),
        };
        if kind.is_dir() {
            return Ok(Self::Nothing);
        }
        if kind.is_symlink() {
            return Ok(Self::Link(path.read_link()?.into_os_string().into_encoded_bytes()));
        }
        Ok(Existing::at(path)?.map_or(Self::Nothing, Self::File))
    }

    pub fn file(&self) -> Option<&Existing> {
        match self {
            Self::File(file) => Some(file),
            Self::Nothing | Self::Link(_) => None,
        }
    }

    pub fn hash(&self) -> io::Result<Option<String>> {
        match self {
            Self::Nothing => Ok(None),
            Self::File(file) => file.hash().map(Some),
            Self::Link(target) => Ok(Some(content_hash(target, true))),
        }
    }
}

/// A link must not be taken for a file whose text is the link's target.
pub(super) fn content_hash(bytes: &[u8], is_link: bool) -> String {
    let digest = files::digest(bytes);
    if is_link { format!("link:{digest}") } else { digest }
}

fn is_forbidden(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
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
