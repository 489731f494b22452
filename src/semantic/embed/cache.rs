//! Vectors on disk, a file each, named after the hash of their text. Every writer of a file writes
//! the same thing and readers check what they get, so processes share the folder without locks.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::{Key, Vector};
use crate::base::Site;
use crate::base::files::{self, Flush};

/// Names the model and the file format: little-endian `f32`s. A change to either takes a new name.
const FOLDER: &str = "vectors/minilm-v1";

/// There are 256 shards.
const MAX_PER_SHARD: usize = 512;

pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub fn new(site: &Site) -> Self {
        Self { folder: site.state_dir().join(FOLDER) }
    }

    /// A damaged file counts as missing.
    pub fn get(&self, key: Key) -> Option<Vector> {
        let mut floats = [[0; 4]; size_of::<Vector>() / 4];
        File::open(self.path(key)).ok()?.read_exact(floats.as_flattened_mut()).ok()?;
        let vector = floats.map(f32::from_le_bytes);
        let squared_length: f32 = vector.iter().map(|value| value * value).sum();
        ((squared_length - 1.0).abs() < 1e-4).then_some(vector)
    }

    /// A full disk costs only the time to embed the text again.
    pub fn put(&self, key: Key, vector: &Vector) {
        if let Err(error) = self.write(key, vector) {
            log::warn!("cannot cache a vector in {}: {error}", self.folder.display());
        }
    }

    pub fn path(&self, key: Key) -> PathBuf {
        let name = key.to_string();
        self.folder.join(&name[..2]).join(name)
    }

    fn write(&self, key: Key, vector: &Vector) -> io::Result<()> {
        let path = self.path(key);
        let shard = path.parent().unwrap_or(&self.folder);
        files::create_private_dir(shard)?;
        let bytes = vector.map(f32::to_le_bytes);
        files::replace(&path, files::PRIVATE, Flush::Later, |file| file.write_all(bytes.as_flattened()))?;
        // Listing the shard at one write in sixteen keeps it near enough to its limit.
        if key.0.as_bytes()[1].is_multiple_of(16) { drop_oldest(shard) } else { Ok(()) }
    }
}

fn drop_oldest(shard: &Path) -> io::Result<()> {
    let mut entries: Vec<_> = fs::read_dir(shard)?.flatten().collect();
    let Some(excess) = entries.len().checked_sub(MAX_PER_SHARD) else { return Ok(()) };
    entries.sort_by_cached_key(|entry| entry.metadata().and_then(|metadata| metadata.modified()).ok());
    for entry in &entries[..excess] {
        // Another process may have been quicker.
        let _ = fs::remove_file(entry.path());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn a_full_shard_loses_its_oldest_vectors() {
        let home = tempfile::tempdir().unwrap();
        let cache = Cache { folder: home.path().into() };
        let vector = std::array::from_fn(|index| f32::from(index == 0));
        let key = |number: usize| Key::from_hex(&format!("0001{number:060x}")).unwrap();
        for number in 0..MAX_PER_SHARD {
            cache.put(key(number), &vector);
        }
        let yesterday = SystemTime::now() - Duration::from_secs(86_400);
        File::open(cache.path(key(7))).unwrap().set_modified(yesterday).unwrap();

        cache.put(Key([0; 32].into()), &vector);
        let lost: Vec<_> = (0..MAX_PER_SHARD).filter(|&number| cache.get(key(number)).is_none()).collect();
        assert_eq!((lost, cache.get(Key([0; 32].into()))), (vec![7], Some(vector)));
    }
}
