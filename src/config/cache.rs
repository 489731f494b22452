//! Keeps what was worked out from other agents' files until one of those files changes.
//!
//! `~/.claude.json` grows to megabytes and plugins bring hundreds of files, while myco needs only a
//! little of each. Checking that they are unchanged is much faster than reading them at every start.
//! The cache is never the only copy of anything, so whatever goes wrong with it only costs time.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::{Site, files};

/// Each kind of value has this many files, among which its key chooses, so the folder cannot grow.
const SLOTS: u8 = 16;
const MAX_FILE_BYTES: u64 = 16 << 20;
/// A file's times advance in steps. One that changed within the last step could change again unnoticed.
const CLOCK_STEP: Duration = Duration::from_millis(20);

/// The files and folders that a value was worked out from. `None` where the value is not to be kept.
pub struct Sources(Option<Vec<(PathBuf, Option<Stamp>)>>);

/// What any change to a file, or to a folder's list of entries, alters.
#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp(u64, u64, Duration);

#[derive(Serialize, Deserialize)]
struct CacheFile<T> {
    key: String,
    sources: Vec<(PathBuf, Option<Stamp>)>,
    value: T,
}

/// The value that was kept under `kind` and `key`, or else a new one from `compute`, which must add each
/// path to the sources before it reads it.
pub fn get_or_compute<T: Serialize + DeserializeOwned>(
    site: &Site,
    kind: &str,
    key: &impl Serialize,
    compute: impl FnOnce(&mut Sources) -> T,
) -> T {
    let Ok(key) = serde_json::to_vec(key) else { return compute(&mut Sources::unwatched()) };
    let key = blake3::hash(&key);
    let path = site.state_dir().join(format!("cache/{kind}-{}.json", key.as_bytes()[0] % SLOTS));
    let key = key.to_string();

    if let Ok(bytes) = files::read_bytes(&path, MAX_FILE_BYTES)
        && let Ok(kept) = serde_json::from_slice::<CacheFile<T>>(&bytes)
        && kept.key == key
        && kept.sources.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
    {
        return kept.value;
    }

    let began = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let mut sources = Sources(Some(Vec::new()));
    // Another build of myco may read the same files differently.
    sources.add(&std::env::current_exe().unwrap_or_default());
    let value = compute(&mut sources);
    let fresh = CacheFile { key, sources: sources.0.unwrap_or_default(), value };

    let mut stamps = fresh.sources.iter().filter_map(|(_, stamp)| stamp.as_ref());
    let is_settled = stamps.all(|Stamp(_, _, changed)| *changed + CLOCK_STEP < began);
    if is_settled
        && let Ok(bytes) = serde_json::to_vec(&fresh)
        && let Err(error) = files::write_private(&path, &bytes)
    {
        log::debug!("{error:#}");
    }
    fresh.value
}

impl Sources {
    pub fn unwatched() -> Self {
        Self(None)
    }

    /// The path need not exist: its appearing is a change too.
    pub fn add(&mut self, path: &Path) {
        if let Some(sources) = &mut self.0 {
            sources.push((path.into(), Stamp::of(path)));
        }
    }
}

impl Stamp {
    /// The inode, the size and the time of the last change, which no program can set back.
    fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        let changed =
            Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
        Some(Self(metadata.ino(), metadata.size(), changed))
    }
}
