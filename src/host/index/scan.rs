//! Lists the files under one root as they are now. Comparing their times at each search stands in
//! for a watcher: it needs no kernel resource, works on network disks and is never behind.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use ignore::{Walk, WalkBuilder};

use crate::base::{Cancel, Cancelled, files, spread, text};

pub const MAX_FILE_BYTES: u64 = 8 << 20;
const MAX_TIME: Duration = Duration::from_secs(20);
/// Looking at fewer files than this takes less time than starting a thread.
const FILES_PER_THREAD: usize = 500;

/// A folder, or a single file, whose files are indexed.
pub struct Root {
    /// With links resolved.
    pub path: PathBuf,
    pub obeys_ignore_files: bool,
    pub limits: Limits,
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// Files and folders.
    pub entries: usize,
    pub text_bytes: u64,
}

#[derive(Default)]
pub struct Scan {
    pub files: Vec<(PathBuf, FileVersion)>,
    pub text_bytes: u64,
    /// The limit that ended the scan early, as words that follow the root's name.
    pub exceeded_limit: Option<String>,
}

/// A file as it is between two changes. Each version has an id of its own.
#[derive(Clone, Copy)]
pub struct FileVersion {
    pub id: u64,
    pub kind: FileKind,
    /// `None` if the stamp could not be trusted to show the next change.
    stamp: Option<Stamp>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Text,
    Binary,
    TooLarge,
    Unreadable,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    bytes: u64,
    modified: (i64, i64),
    /// Unlike the modification time, no program can set this back.
    changed: (i64, i64),
}

impl Root {
    /// Opens only the files that differ from `known`.
    pub fn scan(&self, known: &HashMap<PathBuf, FileVersion>, cancel: &Cancel) -> Result<Scan, Cancelled> {
        let deadline = Instant::now() + MAX_TIME;
        // Every thread asks before every file, which is too often to take the token's lock.
        let is_cancelled = Arc::new(AtomicBool::new(false));
        let _hook = cancel.on_cancel({
            let is_cancelled = is_cancelled.clone();
            move || is_cancelled.store(true, Ordering::Relaxed)
        });
        let must_stop = || is_cancelled.load(Ordering::Relaxed) || Instant::now() >= deadline;

        let mut scan = Scan::default();
        let mut entries = Vec::new();
        for entry in self.walk().flatten() {
            if must_stop() {
                break;
            }
            // The first entry is the root itself, which does not count.
            if entries.len() > self.limits.entries {
                scan.exceeded_limit =
                    Some(format!("holds more than {} files and folders", self.limits.entries));
                break;
            }
            entries.push(entry);
        }
        let files = spread(&entries, FILES_PER_THREAD, |entry| {
            if must_stop() {
                return None;
            }
            let metadata = entry.metadata().ok().filter(Metadata::is_file)?;
            let version = FileVersion::current(entry.path(), &metadata, known.get(entry.path()));
            Some((entry.path().to_owned(), version, metadata.len()))
        });
        cancel.check()?;
        if must_stop() && scan.exceeded_limit.is_none() {
            scan.exceeded_limit = Some(format!("takes more than {} to list", text::duration(MAX_TIME)));
        }

        for (path, version, size) in files.into_iter().flatten() {
            if version.kind == FileKind::Text {
                scan.text_bytes += size;
            }
            if scan.text_bytes > self.limits.text_bytes {
                let limit = text::size(self.limits.text_bytes);
                scan.exceeded_limit = Some(format!("holds more than {limit} of text"));
                break;
            }
            scan.files.push((path, version));
        }
        Ok(scan)
    }

    fn walk(&self) -> Walk {
        WalkBuilder::new(&self.path)
            .standard_filters(self.obeys_ignore_files)
            .hidden(false)
            .git_global(false)
            .require_git(false)
            .filter_entry(|entry| !matches!(entry.file_name().to_str(), Some(".git" | "node_modules")))
            .build()
    }
}

/// A file's text, the same whichever line ends it has. `None` if it has gone.
pub fn read(path: &Path) -> Option<String> {
    let bytes = files::read_bytes(path, MAX_FILE_BYTES).ok()?;
    Some(text::decode(&bytes).replace("\r\n", "\n"))
}

impl FileVersion {
    fn current(path: &Path, metadata: &Metadata, last_seen: Option<&Self>) -> Self {
        /// It starts at random, so that a restarted host does not reuse ids that its client remembers.
        static NEXT_ID: LazyLock<AtomicU64> =
            LazyLock::new(|| AtomicU64::new(u64::from(uuid::Uuid::new_v4().as_fields().0) << 20));

        let stamp = Stamp::of(metadata);
        if let Some(last_seen) = last_seen
            && last_seen.stamp == Some(stamp)
        {
            return *last_seen;
        }
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            stamp: if stamp.is_too_recent() { None } else { Some(stamp) },
            kind: FileKind::of(path, metadata),
        }
    }
}

impl FileKind {
    fn of(path: &Path, metadata: &Metadata) -> Self {
        let mut start = [0; 4096];
        match fs::File::open(path).and_then(|mut file| file.read(&mut start)) {
            Err(_) => Self::Unreadable,
            Ok(length) if start[..length].contains(&0) => Self::Binary,
            Ok(_) if metadata.len() > MAX_FILE_BYTES => Self::TooLarge,
            Ok(_) => Self::Text,
        }
    }
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            bytes: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// A file that was written in this tick of the file system's clock may change again and keep its stamp.
    fn is_too_recent(self) -> bool {
        let (seconds, nanoseconds) = self.changed;
        // A file system that keeps no fractions may count in steps of two seconds, as FAT does.
        let tick = if nanoseconds == 0 { 2.0 } else { 0.02 };
        let changed = seconds as f64 + nanoseconds as f64 / 1e9;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        (now - changed).abs() <= tick
    }
}
