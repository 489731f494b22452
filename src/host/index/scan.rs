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

use ignore::WalkBuilder;

use crate::base::{Cancel, Cancelled, files, spread, text};

pub const MAX_FILE_BYTES: u64 = 8 << 20;
const MAX_TIME: Duration = Duration::from_secs(20);
/// Fewer are looked at sooner than a thread starts.
const FILES_PER_THREAD: usize = 500;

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
    pub files: Vec<(PathBuf, File)>,
    pub text_bytes: u64,
    /// The limit that ended the scan early, as words that follow the root's name.
    pub excess: Option<String>,
}

/// One state of a file.
#[derive(Clone, Copy)]
pub struct File {
    pub id: u64,
    pub kind: Kind,
    stamp: Option<Stamp>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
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
    pub fn scan(&self, known: &HashMap<PathBuf, File>, cancel: &Cancel) -> Result<Scan, Cancelled> {
        let deadline = Instant::now() + MAX_TIME;
        let mut walk = WalkBuilder::new(&self.path);
        walk.standard_filters(self.obeys_ignore_files).hidden(false).git_global(false).require_git(false);
        walk.filter_entry(|entry| !matches!(entry.file_name().to_str(), Some(".git" | "node_modules")));
        // Asked for each file from every thread, which is too often to take the token's lock.
        let stop = Arc::new(AtomicBool::new(false));
        let _hook = cancel.on_cancel({
            let stop = stop.clone();
            move || stop.store(true, Ordering::Relaxed)
        });
        let goes_on = || !stop.load(Ordering::Relaxed) && Instant::now() < deadline;
        let entries = walk.build().flatten().take_while(|_| goes_on());
        let entries: Vec<_> = entries.take(self.limits.entries + 2).collect();
        // The root itself is the first of them.
        let (entries, past_limit) = entries.split_at(entries.len().min(self.limits.entries + 1));
        let files = spread(entries, FILES_PER_THREAD, |entry| {
            let metadata = goes_on().then(|| entry.metadata().ok())?.filter(Metadata::is_file)?;
            let file = File::now(entry.path(), &metadata, known.get(entry.path()));
            Some((entry.path().to_owned(), file, if file.kind == Kind::Text { metadata.len() } else { 0 }))
        });
        cancel.check()?;

        let mut scan = Scan::default();
        if !past_limit.is_empty() {
            scan.excess = Some(format!("holds more than {} files and folders", self.limits.entries));
        } else if !goes_on() {
            scan.excess = Some(format!("takes more than {} to list", text::duration(MAX_TIME)));
        }
        for (path, file, text_bytes) in files.into_iter().flatten() {
            scan.text_bytes += text_bytes;
            if scan.text_bytes > self.limits.text_bytes {
                scan.excess = Some(format!("holds more than {} of text", text::size(self.limits.text_bytes)));
                break;
            }
            scan.files.push((path, file));
        }
        Ok(scan)
    }
}

/// A file's text, the same whichever line ends it has. `None` if it has gone.
pub fn read(path: &Path) -> Option<String> {
    let bytes = files::read_bytes(path, MAX_FILE_BYTES).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

impl File {
    fn now(path: &Path, metadata: &Metadata, before: Option<&Self>) -> Self {
        /// Starts anywhere, so that a restarted host does not reuse ids that its client remembers.
        static NEXT_ID: LazyLock<AtomicU64> =
            LazyLock::new(|| AtomicU64::new(u64::from(uuid::Uuid::new_v4().as_fields().0) << 20));
        let stamp = Stamp::of(metadata);
        before.copied().filter(|file| file.stamp == Some(stamp)).unwrap_or_else(|| Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            stamp: stamp.is_settled().then_some(stamp),
            kind: Kind::of(path, metadata),
        })
    }
}

impl Kind {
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

    /// A file written in this tick of the file system's clock may change again and keep its stamp.
    fn is_settled(self) -> bool {
        let (seconds, nanoseconds) = self.changed;
        let tick = if nanoseconds == 0 { 2.0 } else { 0.02 };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        (now - seconds as f64 - nanoseconds as f64 / 1e9).abs() > tick
    }
}
