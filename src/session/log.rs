//! A session's `.jsonl` file: locked while open, and only ever extended by whole lines.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Entry, FORMAT_VERSION};
use crate::base::{files, text};

/// Of one line, and of the lines held back while the disk is full.
const MAX_BYTES: usize = 128 << 20;

pub struct Log {
    /// Without one the log is a nameless temporary file.
    path: Option<PathBuf>,
    file: Option<File>,
    /// How many bytes are in the file.
    saved: u64,
    /// The lines that could not be written yet, as on a full disk.
    unsaved: Vec<u8>,
}

/// A line as it is written.
#[derive(Serialize)]
struct TimedEntry<'a> {
    #[serde(flatten)]
    entry: &'a Entry,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<Timestamp>,
}

/// The line that an entry was read from. Few readers want its time, so that is parsed only on demand.
pub struct Line<'a>(&'a str);

impl Line<'_> {
    /// When the entry was made. Those of the first format do not say.
    pub fn time(&self) -> Option<Timestamp> {
        #[derive(Deserialize)]
        struct Timed {
            time: Timestamp,
        }
        serde_json::from_str::<Timed>(self.0).ok().map(|timed| timed.time)
    }
}

impl Log {
    pub fn new(path: Option<PathBuf>) -> Self {
        Self { path, file: None, saved: 0, unsaved: Vec::new() }
    }

    pub fn open(path: PathBuf) -> Result<Self> {
        let file = open_locked(&path)?;
        let (mut saved, tail) =
            last_line(&file).with_context(|| format!("cannot read {}", path.display()))?;
        let mut unsaved = Vec::new();
        // A last line without its end is either whole and lacks only that, or is what a crash left of one.
        if text::decode_strictly(&tail).is_some_and(|json| serde_json::from_str::<Entry>(&json).is_ok()) {
            saved += tail.len() as u64;
            unsaved.push(b'\n');
        }
        file.set_len(saved)?;
        Ok(Self { path: Some(path), file: Some(file), saved, unsaved })
    }

    pub fn is_empty(&self) -> bool {
        self.saved == 0 && self.unsaved.is_empty()
    }

    pub fn is_claimed(&self) -> bool {
        self.file.is_some()
    }

    pub fn has_saved_lines(&self) -> bool {
        self.saved > 0
    }

    /// Queues `entry` for the next [`Log::flush`]. It fails only if the entry is lost.
    pub fn add(&mut self, entry: &Entry, time: Option<Timestamp>) -> Result<()> {
        if self.is_empty() && !matches!(entry, Entry::Format { .. }) {
            self.queue(&Entry::Format { version: FORMAT_VERSION }, time)?;
        }
        // The disk may have room again by now.
        let has_room = self.unsaved.len() < MAX_BYTES || self.flush().is_ok();
        ensure!(has_room, "over {} is waiting to be saved", text::size(MAX_BYTES as u64));
        self.queue(entry, time)
    }

    /// Makes the file and takes its lock, unless that has been done.
    pub fn claim(&mut self) -> Result<&File> {
        let file = match (self.file.take(), &self.path) {
            (Some(file), _) => file,
            (None, Some(path)) => open_locked(path)?,
            (None, None) => tempfile::tempfile()?,
        };
        Ok(self.file.insert(file))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.claim()?;
        if let Some(file) = &self.file {
            // After a partial write the same bytes go to the same place again.
            file.write_all_at(&self.unsaved, self.saved).context("cannot extend its log")?;
            self.saved += std::mem::take(&mut self.unsaved).len() as u64;
        }
        Ok(())
    }

    /// Makes the saved lines survive a power cut.
    pub fn sync(&mut self) -> Result<()> {
        Ok(self.claim()?.sync_data()?)
    }

    /// The lines so far, saved or not.
    pub fn reader(&self) -> io::Result<impl BufRead + use<>> {
        let file = self.file.as_ref().map(File::try_clone).transpose()?;
        Ok(BufReader::new(
            FromStart { file, at: 0 }.take(self.saved).chain(Cursor::new(self.unsaved.clone())),
        ))
    }

    fn queue(&mut self, entry: &Entry, time: Option<Timestamp>) -> Result<()> {
        serde_json::to_writer(&mut self.unsaved, &TimedEntry { entry, time })?;
        self.unsaved.push(b'\n');
        Ok(())
    }
}

/// Visits each readable entry, and counts the finished lines that are not.
pub fn read_entries(mut lines: impl BufRead, mut visit: impl FnMut(Entry, Line)) -> Result<usize> {
    let mut line = Vec::new();
    let mut damaged = 0;
    while (&mut lines).take(MAX_BYTES as u64).read_until(b'\n', &mut line)? > 0 {
        let decoded = text::decode_strictly(&line);
        let json = decoded.as_deref().unwrap_or_default().trim_ascii();
        match serde_json::from_str(json) {
            Ok(Entry::Format { version }) if version > FORMAT_VERSION => {
                bail!("it was saved by a newer myco; run: myco update")
            }
            Ok(entry) => visit(entry, Line(json)),
            // A line without its end is still being written.
            Err(_) if line.trim_ascii().is_empty() || !line.ends_with(b"\n") => {}
            Err(_) => damaged += 1,
        }
        line.clear();
    }
    Ok(damaged)
}

/// The system drops the lock when its holder dies, so a crash leaves nothing to clear by hand.
pub fn open_locked(path: &Path) -> Result<File> {
    let open = || {
        files::create_private_dir(path.parent().unwrap_or(path))?;
        OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(files::PRIVATE).open(path)
    };
    let file = open().with_context(|| format!("cannot open {}", path.display()))?;
    // A child that was forked but has not yet started its program still shares its parent's lock.
    for _ in 0..20 {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            // A file system without locks must not keep the user from their sessions.
            Ok(()) | Err(TryLockError::Error(_)) => return Ok(file),
        }
    }
    bail!("that session is open in another myco. Close it there, or go on in a copy with --fork")
}

/// Where the bytes after the last newline begin, and those bytes.
fn last_line(file: &File) -> io::Result<(u64, Vec<u8>)> {
    let length = file.metadata()?.len();
    let mut window = 4096;
    loop {
        let start = length.saturating_sub(window);
        let mut bytes = vec![0; (length - start) as usize];
        file.read_exact_at(&mut bytes, start)?;
        match memchr::memrchr(b'\n', &bytes) {
            Some(end) => return Ok((start + end as u64 + 1, bytes.split_off(end + 1))),
            None if start == 0 => return Ok((0, bytes)),
            None if window >= MAX_BYTES as u64 => return Err(io::Error::other("it is not a session log")),
            None => window *= 8,
        }
    }
}

/// Reads by position, since clones of a file share one cursor.
struct FromStart {
    file: Option<File>,
    at: u64,
}

impl Read for FromStart {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.as_ref().map_or(Ok(0), |file| file.read_at(buffer, self.at))?;
        self.at += count as u64;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn no_damage_costs_the_entry_after_it() {
        fuzz::check(
            &["{", "}", "[", "\"type\":", "\"rewind\"", "\"message\"", ",", "\\", "\u{feff}"],
            |damage| {
                let log = format!("{damage}\n\u{feff}{{\"type\":\"drop_images\"}}\r\n");
                let mut last = None;
                read_entries(log.as_bytes(), |entry, _| last = Some(entry)).unwrap();
                assert!(matches!(last, Some(Entry::DropImages)));
            },
        );
    }

    #[test]
    fn a_line_that_is_not_unicode_counts_as_damaged() {
        let log = b"{\"type\":\"guidance\",\"sections\":[\"\xff\"]}\n";
        assert_eq!(read_entries(&log[..], |_, _| panic!("it was read")).unwrap(), 1);
    }
}
