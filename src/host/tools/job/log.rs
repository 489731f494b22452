//! A job's log, in up to three files: its start, where a program prints its settings and its first
//! error, and its newest output. Of a very long log the middle is dropped.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::{files, text};

/// The file that is being written.
const CURRENT: &str = "log";
/// The first file that filled up. It is never replaced.
const START: &str = "log.start";
/// The last file that filled up after that.
const PREVIOUS: &str = "log.1";

const FILE_BYTES: u64 = 8 << 20;
const TAIL_BYTES: u64 = 8000;
const READ_BYTES: u64 = 256 << 10;

pub struct Log {
    dir: PathBuf,
    /// `None` if the file could not be opened.
    file: Option<File>,
    bytes: u64,
}

impl Log {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.into(), file: files::append_private(&dir.join(CURRENT)).ok(), bytes: 0 }
    }

    /// Output that cannot be written is dropped, because a full disk must not end a week of training.
    pub fn append(&mut self, more: &[u8]) {
        if self.bytes + more.len() as u64 > FILE_BYTES {
            self.begin_new_file();
        }
        self.bytes += more.len() as u64;
        if let Some(file) = &mut self.file {
            let _ = file.write_all(more);
        }
    }

    fn begin_new_file(&mut self) {
        let name = if self.dir.join(START).exists() { PREVIOUS } else { START };
        let _ = fs::rename(self.dir.join(CURRENT), self.dir.join(name));
        *self = Self::new(&self.dir);
    }
}

/// Reads a log from its start and on, as its files fill up and are renamed.
#[derive(Default)]
pub struct Follower {
    file: Option<File>,
}

impl Follower {
    /// The next part of the log in `dir`. It is empty if there is no more for now.
    pub fn read(&mut self, dir: &Path) -> io::Result<Vec<u8>> {
        loop {
            // Looked for first: once there is a later file, nothing more is written to this one.
            let later = self.later_file(dir);
            let mut bytes = Vec::new();
            if let Some(file) = &self.file {
                file.take(READ_BYTES).read_to_end(&mut bytes)?;
            }
            if !bytes.is_empty() || later.is_none() {
                return Ok(bytes);
            }
            self.file = later;
        }
    }

    fn later_file(&self, dir: &Path) -> Option<File> {
        let files = [START, PREVIOUS, CURRENT].map(|name| File::open(dir.join(name)).ok());
        let inode = |file: &Option<File>| Some(file.as_ref()?.metadata().ok()?.ino());
        let passed = match inode(&self.file) {
            None => 0,
            // A file that has lost its name came between the start and those that are there now.
            own => files.iter().position(|file| inode(file) == own).unwrap_or(0) + 1,
        };
        files.into_iter().skip(passed).flatten().next()
    }
}

/// Where the log is, in words for the model.
pub fn location(dir: &Path) -> String {
    let current = dir.join(CURRENT);
    if !dir.join(START).exists() {
        return current.display().to_string();
    }
    let mut earlier = format!("the first {} are in {START}", text::size(FILE_BYTES));
    if dir.join(PREVIOUS).exists() {
        earlier += &format!(", and the {} before this file in {PREVIOUS}", text::size(FILE_BYTES));
    }
    format!("{} (beside it, {earlier})", current.display())
}

/// The newest output, and whether there was more before it.
pub fn tail(dir: &Path) -> (Vec<u8>, bool) {
    // The current file may have only just been begun, so the end of the one before it is read too.
    let before = end_of(&dir.join(PREVIOUS)).or_else(|_| end_of(&dir.join(START)));
    let mut bytes = before.unwrap_or_default();
    bytes.extend(end_of(&dir.join(CURRENT)).unwrap_or_default());
    let excess = bytes.len().saturating_sub(TAIL_BYTES as usize);
    (bytes.split_off(excess), excess > 0)
}

/// One byte more than a tail holds, so that the caller can tell whether it was cut.
fn end_of(path: &Path) -> io::Result<Vec<u8>> {
    let wanted = TAIL_BYTES + 1;
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(wanted)))?;
    let mut bytes = Vec::new();
    file.take(wanted).read_to_end(&mut bytes)?;
    Ok(bytes)
}
