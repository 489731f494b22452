//! What a host keeps under `~/.myco` (journal entries, jobs, saved output), and how that stays bounded.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::base::files;

pub const MAX_RECORD_BYTES: u64 = 8 << 20;

pub struct Limits {
    pub items: usize,
    pub bytes: u64,
    pub age: Duration,
}

/// Removes the oldest of `items`, each a file or a flat folder, until the rest are within `limits`.
pub fn prune(items: Vec<PathBuf>, limits: &Limits) {
    let mut total_bytes = 0;
    for (index, item) in newest_first(items).into_iter().enumerate() {
        total_bytes += size(&item);
        let age = modified(&item).and_then(|time| time.elapsed().ok()).unwrap_or_default();
        if index >= limits.items || total_bytes > limits.bytes || age > limits.age {
            let _ = fs::remove_dir_all(&item).or_else(|_| fs::remove_file(&item));
        }
    }
}

/// Removes those of `folders` in which nothing has changed for as long as `age`.
#[cfg(feature = "agent")]
pub fn remove_unused(folders: Vec<PathBuf>, age: Duration) {
    let is_old =
        |path: &Path| modified(path).is_some_and(|time| time.elapsed().is_ok_and(|since| since > age));
    for folder in folders {
        let mut entries = ignore::WalkBuilder::new(&folder).standard_filters(false).build();
        if entries.all(|entry| entry.is_ok_and(|entry| is_old(entry.path()))) {
            let _ = fs::remove_dir_all(&folder);
        }
    }
}

/// What `dir` holds; nothing if it is missing.
pub fn list(dir: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(dir) else { return Vec::new() };
    entries.flatten().map(|entry| entry.path()).collect()
}

pub fn newest_first(mut items: Vec<PathBuf>) -> Vec<PathBuf> {
    items.sort_by_cached_key(|item| Reverse((modified(item), item.clone())));
    items
}

/// Whether `name` can be a folder's name as it stands.
pub fn is_plain_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    (1..=64).contains(&name.len()) && !name.starts_with('.') && name.bytes().all(is_plain)
}

/// A JSON file whose `version` is at most the one given, or `None` if there is no such file.
pub fn read_record<T: DeserializeOwned>(path: &Path, version: u32) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let Some(text) = files::read_text(path, MAX_RECORD_BYTES)? else { return Ok(None) };
    let damaged = || format!("{} is damaged; delete its folder to go on", path.display());
    let found: Versioned = serde_json::from_str(&text).with_context(damaged)?;
    ensure!(found.version <= version, "{} was written by a newer myco; update this one", path.display());
    serde_json::from_str(&text).with_context(damaged)
}

fn size(item: &Path) -> u64 {
    let files = if item.is_dir() { list(item) } else { vec![item.into()] };
    files.iter().filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
}

fn modified(item: &Path) -> Option<SystemTime> {
    item.metadata().ok()?.modified().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_go_first_whichever_limit_is_passed() {
        let hour = Duration::from_secs(3600);
        let roomy = || Limits { items: 9, bytes: 999, age: 9 * hour };
        for limits in [
            Limits { items: 2, ..roomy() },
            Limits { bytes: 25, ..roomy() },
            Limits { age: hour * 3 / 2, ..roomy() },
        ] {
            let dir = tempfile::tempdir().unwrap();
            for age in 0..4 {
                let file = fs::File::create(dir.path().join(age.to_string())).unwrap();
                file.set_len(10).unwrap();
                file.set_modified(SystemTime::now() - age * hour).unwrap();
            }
            prune(list(dir.path()), &limits);
            assert_eq!(newest_first(list(dir.path())), [dir.path().join("0"), dir.path().join("1")]);
        }
    }
}
