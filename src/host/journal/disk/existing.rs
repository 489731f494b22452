//! A file that is there already: reading it, noticing that it has changed, and writing into it.

use std::fs::{File, Metadata, Permissions, TryLockError};
use std::io::{self, ErrorKind, Read, Seek};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{OFlags, XattrFlags};

use super::{DraftFile, open};
use crate::base::disk::{Facts, Kind, Links};
use crate::base::plain_sh::{FarFile, PlainSh};
use crate::base::{Site, files, lock, text};

/// The largest file that is edited or compared.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

/// Another myco holds a file's lock only for a rename. Any other program may hold it for ever.
const MAX_LOCK_WAIT: Duration = Duration::from_millis(500);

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

    pub(in crate::host::journal) fn bytes_up_to(&self, limit: u64) -> Result<Vec<u8>> {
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
    pub(in crate::host::journal) fn copy_attributes_to(&self, new: &DraftFile) -> io::Result<()> {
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
