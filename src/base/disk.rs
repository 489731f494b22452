//! Looking at the user's files on a site's machine, whether that is this one or one that is reached
//! through plain `sh`. A host tool that went to `std::fs` by itself would look at the wrong machine.

use std::fs::{Metadata, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Site;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Facts {
    pub kind: Kind,
    pub size: u64,
    /// The permissions, with the set-id and sticky bits.
    pub mode: u32,
    /// `None` over plain `sh`.
    pub modified: Option<SystemTime>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Link,
    /// A device, a pipe or a socket.
    Other,
}

/// What to do about a symbolic link at the end of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Follow,
    Keep,
}

impl Site {
    pub fn inspect(&self, path: &Path, links: Links) -> io::Result<Facts> {
        if let Some(sh) = self.plain_sh() {
            return Ok(sh.inspect(path, links)?.facts);
        }
        let metadata = if links == Links::Follow { path.metadata() } else { path.symlink_metadata() };
        Ok(Facts::from(&metadata?))
    }

    pub fn is_dir(&self, path: &Path) -> bool {
        self.inspect(path, Links::Follow).is_ok_and(|facts| facts.kind == Kind::Folder)
    }

    pub fn is_symlink(&self, path: &Path) -> bool {
        self.inspect(path, Links::Keep).is_ok_and(|facts| facts.kind == Kind::Link)
    }

    /// An existing `path` with every link resolved.
    pub fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        match self.plain_sh() {
            Some(sh) => sh.real_path(path),
            None => path.canonicalize(),
        }
    }

    /// Opens the regular file of which `facts` were found out.
    pub fn open(&self, path: &Path, facts: &Facts) -> io::Result<Box<dyn Read + Send>> {
        if let Some(sh) = self.plain_sh() {
            return Ok(Box::new(sh.open(path, facts.size)?));
        }
        // Some files under /proc would block for ever.
        Ok(Box::new(OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?))
    }
}

impl From<&Metadata> for Facts {
    fn from(metadata: &Metadata) -> Self {
        let kind = match metadata.file_type() {
            kind if kind.is_file() => Kind::File,
            kind if kind.is_dir() => Kind::Folder,
            kind if kind.is_symlink() => Kind::Link,
            _ => Kind::Other,
        };
        Self {
            kind,
            size: metadata.len(),
            mode: metadata.mode() & 0o7777,
            modified: metadata.modified().ok(),
        }
    }
}
