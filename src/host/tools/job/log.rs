//! A job's log. It is capped by starting a new file, so the newest output is always there.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::base::files;

const CURRENT: &str = "log";
const PREVIOUS: &str = "log.1";
const FILE_BYTES: u64 = 8 << 20;
const TAIL_BYTES: u64 = 8000;

pub struct Log {
    dir: PathBuf,
    file: Option<File>,
    bytes: u64,
}

impl Log {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.into(), file: files::append_private(&path(dir)).ok(), bytes: 0 }
    }

    /// Output that cannot be written is dropped: a full disk must not end a week of training.
    pub fn append(&mut self, more: &[u8]) {
        if self.bytes + more.len() as u64 > FILE_BYTES {
            let _ = fs::rename(path(&self.dir), self.dir.join(PREVIOUS));
            *self = Self::new(&self.dir);
        }
        self.bytes += more.len() as u64;
        let _ = self.file.as_ref().map(|mut file| file.write_all(more));
    }
}

pub fn path(dir: &Path) -> PathBuf {
    dir.join(CURRENT)
}

/// The newest output, and whether there was more before it.
pub fn tail(dir: &Path) -> (Vec<u8>, bool) {
    let end_of = |name| {
        let mut file = File::open(dir.join(name))?;
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES + 1)))?;
        let mut bytes = Vec::new();
        file.take(TAIL_BYTES + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let mut bytes = [PREVIOUS, CURRENT].map(|name| end_of(name).unwrap_or_default()).concat();
    let excess = bytes.len().saturating_sub(TAIL_BYTES as usize);
    (bytes.split_off(excess), excess > 0)
}
