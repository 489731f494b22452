//! A working tree as it was at one moment. It is cheap to take: git already holds the content of every
//! file that is unchanged, so only the others are copied.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

use crate::base::{Site, spread};
use crate::host::journal::change::Content;
use crate::host::journal::disk::Occupant;
use crate::host::repository::git::{self, Git};

/// How much is copied of the files that differ from git's index, each turn.
const MAX_COPIED_BYTES: u64 = 64 << 20;
const MAX_COPIED_FILES: usize = 10_000;
/// Fewer files than this are not worth a thread.
pub const FILES_FOR_A_THREAD: usize = 2000;

/// The mode that git gives a submodule.
const SUBMODULE_MODE: &str = "160000";

/// A path as git prints it: relative to the root of the tree.
pub type Name = Vec<u8>;

pub struct Snapshot {
    pub root: PathBuf,
    /// By the clock that the kernel stamps files with, which lags a little behind the system's.
    pub taken: SystemTime,
    /// Every file and link that git does not ignore.
    pub files: HashMap<Name, KnownFile>,
    /// The real paths of the submodules, which are trees of their own.
    pub submodules: Vec<PathBuf>,
    /// Ignored files and folders, and other repositories. A command may bring their files into git's
    /// sight, and undo must not take those for new and delete them.
    left_out: HashSet<Name>,
    /// Nameless, so it goes however myco ends.
    copies: File,
}

pub struct KnownFile {
    pub stamp: Stamp,
    pub source: Source,
}

/// Where a file's content can be had.
pub enum Source {
    /// The id of an object in the repository.
    Blob(String),
    Copy {
        offset: u64,
        length: usize,
    },
    /// It was too large, or could not be read.
    Lost,
}

/// What the file system says of a file. It differs after any change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    pub size: u64,
    pub mode: u32,
    pub is_link: bool,
    modified: (i64, i64),
    /// Seconds and nanoseconds. Unlike `modified`, no program can set it back.
    changed: (i64, i64),
}

/// What `git status` says.
#[derive(Default)]
struct Status {
    /// Tracked files whose content is not that of the index.
    modified: HashSet<Name>,
    untracked: Vec<Name>,
    left_out: HashSet<Name>,
}

impl Snapshot {
    pub fn take(git: &Git) -> Result<Self> {
        let copies = tempfile::tempfile().context("cannot make a temporary file")?;
        let mut snapshot = Self {
            root: git.root.into(),
            taken: copies.metadata()?.modified()?,
            files: HashMap::new(),
            submodules: Vec::new(),
            left_out: HashSet::new(),
            copies,
        };
        // git works on the status while the tracked files are being stamped.
        let status = git.start(&[
            "status",
            "--porcelain",
            "-z",
            "--untracked-files=all",
            "--ignored=matching",
            "--ignore-submodules=all",
            "--no-renames",
        ])?;
        snapshot.add_tracked(&git.start(&["ls-files", "-z", "--stage", "-v"])?.finish()?);
        let status = Status::parse(&status.finish()?);

        for name in &status.modified {
            if let Some(file) = snapshot.files.get_mut(name) {
                file.source = Source::Lost;
            }
        }
        for name in status.untracked.iter() {
            if let Some(stamp) = Stamp::of(&snapshot.path_of(name)) {
                snapshot.files.insert(name.clone(), KnownFile { stamp, source: Source::Lost });
            }
        }
        snapshot.left_out.extend(status.left_out);
        snapshot.copy_what_git_lacks(git.site, &status.modified);
        Ok(snapshot)
    }

    pub fn path_of(&self, name: &[u8]) -> PathBuf {
        self.root.join(OsStr::from_bytes(name))
    }

    /// Whether `name`, or a folder above it, was left out.
    pub fn leaves_out(&self, name: &[u8]) -> bool {
        let mut folders = memchr::memchr_iter(b'/', name).map(|slash| &name[..slash]);
        self.left_out.contains(name) || folders.any(|folder| self.left_out.contains(folder))
    }

    pub fn read_copy(&self, offset: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.copies.read_exact_at(&mut bytes, offset).ok()?;
        Some(bytes)
    }

    /// Each item of `index` is `TAG MODE ID STAGE`, a tab, and the name.
    fn add_tracked(&mut self, index: &[u8]) {
        let mut tracked = Vec::new();
        for item in git::items(index) {
            let Some(tab) = memchr::memchr(b'\t', item) else { continue };
            let name = &item[tab + 1..];
            let mut fields = str::from_utf8(&item[..tab]).unwrap_or_default().split(' ');
            let (Some(tag), Some(mode), Some(id)) = (fields.next(), fields.next(), fields.next()) else {
                continue;
            };
            if mode == SUBMODULE_MODE {
                self.submodules.push(self.path_of(name));
                self.left_out.insert(name.to_vec());
                continue;
            }
            // Any other tag marks a conflict, or a file that the user has told git not to look at.
            let source = if tag == "H" { Source::Blob(id.into()) } else { Source::Lost };
            tracked.push((name, source));
        }
        let stamps = spread(&tracked, FILES_FOR_A_THREAD, |(name, _)| Stamp::of(&self.path_of(name)));
        self.files.reserve(tracked.len());
        for ((name, source), stamp) in tracked.into_iter().zip(stamps) {
            if let Some(stamp) = stamp {
                self.files.insert(name.to_vec(), KnownFile { stamp, source });
            }
        }
    }

    /// Where there is no room for all, edits of tracked files go first, and then the smallest files.
    fn copy_what_git_lacks(&mut self, site: &Site, modified: &HashSet<Name>) {
        let mut wanted: Vec<_> =
            self.files.iter_mut().filter(|(_, file)| matches!(file.source, Source::Lost)).collect();
        wanted.sort_by_key(|(name, file)| (!modified.contains(*name), file.stamp.size));
        let mut offset = 0;
        for (name, file) in wanted.into_iter().take(MAX_COPIED_FILES) {
            if offset + file.stamp.size > MAX_COPIED_BYTES {
                continue;
            }
            let Some(bytes) = read(site, &self.root.join(OsStr::from_bytes(name))) else { continue };
            if self.copies.write_all(&bytes).is_err() {
                return;
            }
            file.source = Source::Copy { offset, length: bytes.len() };
            offset += bytes.len() as u64;
        }
    }
}

impl Stamp {
    /// `None` for anything but a file or a link.
    pub fn of(path: &Path) -> Option<Self> {
        let metadata: Metadata = path.symlink_metadata().ok()?;
        if !metadata.is_file() && !metadata.is_symlink() {
            return None;
        }
        Some(Self {
            inode: metadata.ino(),
            size: metadata.len(),
            mode: metadata.mode() & 0o7777,
            is_link: metadata.is_symlink(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }

    /// Whether the file changed so shortly before `moment` that a change just after it could get the
    /// same stamp. Clocks tick every few milliseconds, and some file systems keep only seconds.
    pub fn is_too_close_to(&self, moment: SystemTime) -> bool {
        let (seconds, nanoseconds) = self.changed;
        let tick_ms = if nanoseconds == 0 { 2000 } else { 20 };
        let moment_ms = moment.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
        seconds * 1000 + nanoseconds / 1_000_000 + tick_ms >= moment_ms
    }
}

impl Status {
    /// Each item is two letters, for the index and for the tree, then a space and the name.
    fn parse(output: &[u8]) -> Self {
        let mut status = Self::default();
        for item in git::items(output) {
            let [in_index, in_tree, b' ', name @ ..] = item else { continue };
            if let Some(folder) = name.strip_suffix(b"/") {
                // Of untracked folders, only those that are repositories are listed as a whole.
                status.left_out.insert(folder.to_vec());
            } else if *in_index == b'!' {
                status.left_out.insert(name.to_vec());
            } else if *in_index == b'?' {
                status.untracked.push(name.to_vec());
            } else if *in_tree != b' ' {
                status.modified.insert(name.to_vec());
            }
        }
        status
    }
}

fn read(site: &Site, path: &Path) -> Option<Vec<u8>> {
    Content::of(&Occupant::at(site, path).ok()?).ok()??.bytes
}
