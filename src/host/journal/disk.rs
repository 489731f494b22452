//! Changing files by their real paths. Every step opens with O_NOFOLLOW, so a link that appears
//! after a path was checked cannot lead the write elsewhere.
//!
//! Over plain `sh` each step is a short script instead, which has neither that guard nor fsync.

use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{AtFlags, Mode, OFlags, XattrFlags};
use rustix::io::Errno;

use crate::base::disk::{Facts, Kind, Links};
use crate::base::plain_sh::{FarFile, PlainSh};
use crate::base::{Site, files, lock, text};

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
    facts: Facts,
    handle: Handle,
}

enum Handle {
    Open {
        file: File,
        metadata: Box<Metadata>,
    },
    Far {
        sh: Arc<PlainSh>,
        path: PathBuf,
        listed: FarFile,
        /// Its content when it was first read, which is all that shows a later change.
        content: Mutex<Option<Vec<u8>>>,
    },
}

/// New content under a temporary name beside its target. Dropping it removes it.
pub struct Draft {
    site: Site,
    target: PathBuf,
    temporary: PathBuf,
    is_renamed: bool,
}

/// A draft that is being filled.
pub enum DraftFile {
    Open(File),
    Far { sh: Arc<PlainSh>, path: PathBuf, bytes: u64 },
}

impl Existing {
    /// The file at `path` on this machine. A host tool must use [`Existing::on`].
    pub fn at(path: &Path) -> Result<Option<Self>> {
        Self::find(None, path)
    }

    /// The file at `path` on the site's machine.
    pub fn on(site: &Site, path: &Path) -> Result<Option<Self>> {
        Self::find(site.plain_sh(), path)
    }

    fn find(sh: Option<&Arc<PlainSh>>, path: &Path) -> Result<Option<Self>> {
        let found = match sh {
            Some(sh) => {
                sh.inspect(path, Links::Keep).map(|listed| (listed.facts, Some((sh.clone(), listed))))
            }
            None => path.symlink_metadata().map(|metadata| (Facts::from(&metadata), None)),
        };
        let (facts, far) = match found {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            found => found?,
        };
        ensure!(facts.kind != Kind::Link, "it is a symbolic link");
        ensure!(facts.kind != Kind::Folder, "it is a folder");
        ensure!(facts.kind == Kind::File, "it is not a regular file");
        if let Some((sh, listed)) = far {
            let handle = Handle::Far { sh, path: path.into(), listed, content: Mutex::default() };
            return Ok(Some(Self { facts, handle }));
        }
        let file = open(path, OFlags::RDONLY, 0)?;
        let metadata = Box::new(file.metadata()?);
        Ok(Some(Self { facts: Facts::from(&*metadata), handle: Handle::Open { file, metadata } }))
    }

    pub fn size(&self) -> u64 {
        self.facts.size
    }

    pub fn mode(&self) -> u32 {
        self.facts.mode
    }

    /// Whether it has a second hard link.
    pub fn has_other_names(&self) -> bool {
        match &self.handle {
            Handle::Open { metadata, .. } => metadata.nlink() > 1,
            Handle::Far { listed, .. } => listed.hard_links > 1,
        }
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        self.bytes_up_to(MAX_FILE_BYTES)
    }

    pub(super) fn bytes_up_to(&self, limit: u64) -> Result<Vec<u8>> {
        ensure!(self.size() <= limit, "it is over {}", text::size(limit));
        let read = || -> Result<Vec<u8>> {
            let mut bytes = Vec::with_capacity(self.size() as usize);
            self.reader()?.take(limit + 1).read_to_end(&mut bytes)?;
            ensure!(bytes.len() as u64 <= limit, "it is growing; wait until that has stopped");
            Ok(bytes)
        };
        let Handle::Far { content, .. } = &self.handle else { return read() };
        let mut content = lock(content);
        match &*content {
            Some(bytes) => Ok(bytes.clone()),
            None => Ok(content.insert(read()?).clone()),
        }
    }

    pub fn hash(&self) -> io::Result<String> {
        Ok(blake3::Hasher::new().update_reader(self.reader()?)?.finalize().to_string())
    }

    /// The system would not refuse by itself: a rename replaces a read-only file, and root may write
    /// to any.
    pub fn check_writable(&self, path: &Path) -> Result<()> {
        const FORBIDDEN: &str = "this user may not write to it";
        if self.mode() & 0o222 == 0 {
            bail!("it is marked read-only. If it is meant to change, chmod u+w it first");
        }
        match &self.handle {
            Handle::Open { .. } => rustix::fs::access(path, rustix::fs::Access::WRITE_OK).context(FORBIDDEN),
            Handle::Far { listed, .. } if listed.is_writable => Ok(()),
            Handle::Far { .. } => bail!(FORBIDDEN),
        }
    }

    /// Gives `new` this file's owner, mode and extended attributes.
    pub(super) fn copy_attributes_to(&self, new: &DraftFile) -> io::Result<()> {
        match (&self.handle, new) {
            (Handle::Open { file, metadata }, DraftFile::Open(new)) => copy_attributes(file, metadata, new),
            (Handle::Far { listed, .. }, DraftFile::Far { sh, path, .. }) => sh.copy_attributes(listed, path),
            _ => Err(io::Error::other("the two files are on different machines")),
        }
    }

    /// Whether `path` is still this file as it was opened.
    fn is_still_at(&self, path: &Path) -> io::Result<bool> {
        match &self.handle {
            Handle::Open { file, metadata } => {
                lock_briefly(file);
                let identity =
                    |metadata: &Metadata| (metadata.ino(), metadata.len(), metadata.modified().ok());
                Ok(path.symlink_metadata().is_ok_and(|now| identity(&now) == identity(metadata)))
            }
            // `ls` gives the time to the minute at best, so the content is read once more.
            Handle::Far { sh, listed, content, .. } => {
                let known = lock(content).as_deref().map(files::digest);
                Ok(sh.inspect(path, Links::Keep)? == *listed
                    && (known.is_none() || known == Some(self.hash()?)))
            }
        }
    }

    fn reader(&self) -> io::Result<Box<dyn Read + '_>> {
        match &self.handle {
            Handle::Open { file, .. } => {
                let mut file = file;
                file.rewind()?;
                Ok(Box::new(file))
            }
            Handle::Far { sh, path, .. } => Ok(Box::new(sh.open(path, self.size())?)),
        }
    }
}

fn copy_attributes(old: &File, metadata: &Metadata, new: &File) -> io::Result<()> {
    const MAX_ATTRIBUTE_BYTES: usize = 1 << 16;
    let current = new.metadata()?;
    if current.uid() != metadata.uid() || current.gid() != metadata.gid() {
        fchown(new, Some(metadata.uid()), Some(metadata.gid()))?;
    }
    new.set_permissions(metadata.permissions())?;

    let mut names = vec![0u8; MAX_ATTRIBUTE_BYTES];
    let mut value = vec![0u8; MAX_ATTRIBUTE_BYTES];
    // A file system without attributes has none to keep.
    let length = rustix::fs::flistxattr(old, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let length = rustix::fs::fgetxattr(old, name, &mut value[..])?;
        rustix::fs::fsetxattr(new, name, &value[..length], XattrFlags::empty())?;
    }
    Ok(())
}

/// Keeps other users' myco from replacing the file until it is closed. Where the lock cannot be had,
/// [`check_unchanged`] is left with a gap of microseconds.
fn lock_briefly(file: &File) {
    let deadline = Instant::now() + MAX_LOCK_WAIT;
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(2));
    }
}

impl Draft {
    /// Makes missing folders too. `tag` tells this draft from another process's.
    pub fn create(site: &Site, target: &Path, tag: &str, mode: u32) -> io::Result<(Self, DraftFile)> {
        let temporary = draft_path(target, tag);
        let file = match site.plain_sh() {
            Some(sh) => {
                sh.create(&temporary, mode == files::PRIVATE)?;
                DraftFile::Far { sh: sh.clone(), path: temporary.clone(), bytes: 0 }
            }
            None => {
                open_parent(target, Missing::Make)?;
                DraftFile::Open(open(&temporary, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, mode)?)
            }
        };
        Ok((Self { site: site.clone(), target: target.into(), temporary, is_renamed: false }, file))
    }

    /// A synced draft that a rename turns into `old` with new content, and with `mode` if one is given.
    /// `None` where a rename would lose a hard link, the owner or an attribute, or the folder takes no
    /// new file.
    pub fn prepare(
        site: &Site,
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
        let (draft, mut file) = match Self::create(site, target, tag, first_mode) {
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
            file.set_mode(mode)?;
        }
        file.sync()?;
        Ok(Some(draft))
    }

    /// Takes the place of `old`, unless something else has changed the target since that was opened.
    pub fn commit(self, old: Option<&Existing>) -> io::Result<()> {
        check_unchanged(&self.site, &self.target, old)?;
        self.rename()
    }

    fn rename(mut self) -> io::Result<()> {
        if let Some(sh) = self.site.plain_sh() {
            sh.rename(&self.temporary, &self.target)?;
        } else {
            let (dir, name) = open_parent(&self.target, Missing::Fail)?;
            rustix::fs::renameat(&dir, self.temporary.file_name().unwrap_or_default(), &dir, name)?;
            // A power cut could still lose the rename. Not every folder can be opened to prevent that.
            if let Ok(folder) = rustix::fs::openat(&dir, ".", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
            {
                let _ = rustix::fs::fsync(folder);
            }
        }
        self.is_renamed = true;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.is_renamed {
            let _ = remove_file(&self.site, &self.temporary);
        }
    }
}

impl DraftFile {
    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        match self {
            Self::Open(file) => file.set_permissions(Permissions::from_mode(mode)),
            Self::Far { sh, path, .. } => sh.set_mode(path, mode),
        }
    }

    /// Makes sure, as far as that can be done, that all which was written is there to stay.
    pub fn sync(&self) -> io::Result<()> {
        match self {
            Self::Open(file) => file.sync_data(),
            Self::Far { sh, path, bytes } => sh.check_size(path, *bytes),
        }
    }
}

impl Write for DraftFile {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        match self {
            Self::Open(file) => file.write(more),
            Self::Far { sh, path, bytes } => {
                sh.append(path, more)?;
                *bytes += more.len() as u64;
                Ok(more.len())
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Replaces `path` by a rename, and says whether that could be done without losing anything.
pub fn replace(
    site: &Site,
    path: &Path,
    tag: &str,
    old: Option<&Existing>,
    bytes: &[u8],
    mode: Option<u32>,
) -> io::Result<bool> {
    let Some(draft) = Draft::prepare(site, path, tag, old, bytes, mode)? else { return Ok(false) };
    match draft.commit(old) {
        Ok(()) => Ok(true),
        // The file is a mount point, as single files given to a container are.
        Err(error) if error.kind() == ErrorKind::ResourceBusy => Ok(false),
        Err(error) => Err(error),
    }
}

/// Puts a symbolic link in the place of whatever file or link is at `path`.
pub fn replace_with_link(site: &Site, path: &Path, tag: &str, link_target: &[u8]) -> io::Result<()> {
    if let Some(sh) = site.plain_sh() {
        return sh.link(path, link_target);
    }
    let draft = Draft {
        site: site.clone(),
        target: path.into(),
        temporary: draft_path(path, tag),
        is_renamed: false,
    };
    let (dir, name) = open_parent(&draft.temporary, Missing::Make)?;
    rustix::fs::symlinkat(link_target, dir, name)?;
    draft.rename()
}

/// Fails if `path` is no longer `old` as it was opened. A write that went ahead would lose what
/// somebody else wrote meanwhile.
pub fn check_unchanged(site: &Site, path: &Path, old: Option<&Existing>) -> io::Result<()> {
    let is_unchanged = match old {
        Some(old) => old.is_still_at(path)?,
        None => site.inspect(path, Links::Keep).is_err(),
    };
    if is_unchanged {
        return Ok(());
    }
    Err(io::Error::other("something else changed it at the same moment; look at it again, then retry"))
}

/// Writes into the file itself. A kill can tear this, so the journal must hold the old bytes.
pub fn overwrite(path: &Path, old: &Existing, bytes: &[u8]) -> io::Result<()> {
    if let Handle::Far { sh, content, .. } = &old.handle {
        *lock(content) = None;
        return sh.overwrite(path, bytes);
    }
    let file = open(path, OFlags::WRONLY, 0)?;
    file.write_all_at(bytes, 0)?;
    file.set_len(bytes.len() as u64)?;
    // A write clears the set-id bits, and only the owner can put them back.
    let _ = file.set_permissions(Permissions::from_mode(old.mode()));
    file.sync_data()
}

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
    pub fn at(site: &Site, path: &Path) -> Result<Self> {
        let kind = match site.inspect(path, Links::Keep) {
            Ok(facts) => facts.kind,
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(Self::Nothing);
            }
            Err(error) => return Err(error.into()),
        };
        Ok(match (kind, site.plain_sh()) {
            (Kind::Folder, _) => Self::Nothing,
            (Kind::Link, Some(sh)) => Self::Link(sh.read_link(path)?),
            (Kind::Link, None) => Self::Link(path.read_link()?.into_os_string().into_encoded_bytes()),
            (Kind::File | Kind::Other, _) => Existing::on(site, path)?.map_or(Self::Nothing, Self::File),
        })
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
