//! The journal on disk: `~/.myco/journal/SESSION/NUMBER/` holds one write's `record.json` and the
//! old content of its files. An entry counts from the moment its record exists.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::disk::{self, Existing, MAX_FILE_BYTES};
use crate::base::{Site, files, short_id, text};
use crate::call::TurnRef;
use crate::host::shelf::{self, Limits};

const VERSION: u32 = 1;
const RECORD: &str = "record.json";
const UNDONE: &str = "undone";
const LIMITS: Limits = Limits { items: 5000, bytes: 256 << 20, age: Duration::from_secs(30 * 24 * 3600) };

/// The journal is weighed at a process's first write, and again whenever this much was added.
const PRUNE_EVERY_BYTES: u64 = 16 << 20;
const ENTRY_OVERHEAD_BYTES: u64 = 64 << 10;
static ADDED_BYTES: AtomicU64 = AtomicU64::new(PRUNE_EVERY_BYTES);

pub struct Entry {
    dir: PathBuf,
    record: Record,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    turn: u32,
    /// The entry before is of the same turn. So a turn can tell that its start was pruned.
    #[serde(default)]
    continues: bool,
    /// Names this write's drafts, which a kill may leave behind.
    tag: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    wave: Option<Wave>,
    changes: Vec<Change>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Wave {
    pub id: String,
    pub root: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Change {
    /// With links resolved.
    pub path: PathBuf,
    /// `None` if the write made the file.
    pub before: Option<Before>,
    pub after_hash: String,
    #[serde(default)]
    pub sets_mode: bool,
    #[serde(default)]
    pub made_dirs: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct Before {
    /// `None` if the file was too large to keep.
    pub hash: Option<String>,
    pub mode: u32,
    #[serde(skip)]
    pub copy: PathBuf,
}

/// A change that is about to be made.
pub struct Intent<'a> {
    pub path: &'a Path,
    pub old: Option<&'a Existing>,
    pub after_hash: String,
    pub sets_mode: bool,
    pub made_dirs: Vec<PathBuf>,
}

/// Drops everything that is kept for `session`.
pub fn forget(site: &Site, session: &str) {
    let _ = fs::remove_dir_all(session_dir(site, session));
}

impl Entry {
    /// Returns once the old content and the record are flushed to disk.
    pub(super) fn record<'a>(
        site: &Site,
        turn: &TurnRef,
        tag: &str,
        wave: Option<Wave>,
        intents: impl IntoIterator<Item = Intent<'a>>,
    ) -> Result<Self> {
        let session = session_dir(site, &turn.session);
        let (last, previous) =
            numbered(&session).pop().map_or((0, None), |(number, dir)| (number, Some(dir)));
        let previous = previous.and_then(|dir| Self::load(dir).ok()?).map(|entry| entry.turn());
        // A task that outlasts its turn writes on top of later ones, and must be undone with them.
        let turn = turn.number.max(previous.unwrap_or(0));
        if ADDED_BYTES.load(Ordering::Relaxed) >= PRUNE_EVERY_BYTES {
            ADDED_BYTES.store(0, Ordering::Relaxed);
            shelf::prune(all_dirs(site), &LIMITS);
            disk::remove_dirs(&shelf::list(&root(site)));
        }
        let continues = previous == Some(turn);
        let record = Record { version: VERSION, turn, continues, tag: tag.into(), wave, changes: Vec::new() };
        let mut entry = Self { dir: session.join(format!("{:06}", last + 1)), record };
        entry.save(intents).inspect_err(|_| entry.discard())?;
        Ok(entry)
    }

    /// Oldest first.
    pub fn of_session(site: &Site, session: &str) -> Result<Vec<Self>> {
        let dirs = numbered(&session_dir(site, session));
        dirs.into_iter().filter_map(|(_, dir)| Self::load(dir).transpose()).collect()
    }

    /// The readable entries of every session, newest first.
    pub fn of_host(site: &Site) -> impl Iterator<Item = Self> {
        shelf::newest_first(all_dirs(site)).into_iter().filter_map(|dir| Self::load(dir).ok().flatten())
    }

    /// Whether the oldest entries of `session` have been pruned.
    pub fn were_dropped(site: &Site, session: &str) -> bool {
        numbered(&session_dir(site, session)).first().is_some_and(|(number, _)| *number > 1)
    }

    pub fn turn(&self) -> u32 {
        self.record.turn
    }

    pub fn continues(&self) -> bool {
        self.record.continues
    }

    pub fn wave(&self) -> Option<&Wave> {
        self.record.wave.as_ref()
    }

    pub fn changes(&self) -> &[Change] {
        &self.record.changes
    }

    pub fn is_undone(&self) -> bool {
        self.dir.join(UNDONE).exists()
    }

    /// The copies stay, for whoever wants back a file that was spared.
    pub fn mark_undone(&self) -> Result<()> {
        files::write_private(&self.dir.join(UNDONE), b"")
    }

    /// For a write that did not happen.
    pub(super) fn discard(&self) {
        let _ = fs::remove_dir_all(&self.dir);
    }

    /// Saves what a forced reversal is about to overwrite, and says where.
    pub(super) fn keep_discarded(&self, file: &Existing) -> Result<PathBuf> {
        let copy = self.dir.join(format!("discarded-{}", short_id()));
        files::write_private(
            &copy,
            &file.bytes().context("move it away first, as no copy of it can be kept")?,
        )?;
        Ok(copy)
    }

    pub(super) fn tag(&self) -> &str {
        &self.record.tag
    }

    /// Removes the drafts that a kill left behind.
    pub(super) fn remove_drafts(&self) {
        for change in self.changes() {
            let _ = disk::remove_file(&disk::draft_path(&change.path, self.tag()));
        }
    }

    /// Removes the folders that the write made, if they are empty.
    pub(super) fn remove_made_dirs(&self) {
        disk::remove_dirs(self.changes().iter().flat_map(|change| &change.made_dirs));
    }

    fn save<'a>(&mut self, intents: impl IntoIterator<Item = Intent<'a>>) -> Result<()> {
        ADDED_BYTES.fetch_add(ENTRY_OVERHEAD_BYTES, Ordering::Relaxed);
        for (index, Intent { path, old, after_hash, sets_mode, made_dirs }) in intents.into_iter().enumerate()
        {
            let before = old.map(|old| Before::keep(old, self.dir.join(index.to_string()))).transpose()?;
            self.record.changes.push(Change { path: path.into(), before, after_hash, sets_mode, made_dirs });
        }
        files::write_private(&self.dir.join(RECORD), &serde_json::to_vec_pretty(&self.record)?)?;
        let flush = |dir: &Path| -> io::Result<()> { File::open(dir)?.sync_all() };
        Ok(self.dir.ancestors().take(3).try_for_each(flush)?)
    }

    fn load(dir: PathBuf) -> Result<Option<Self>> {
        let Some(mut record) = shelf::read_record::<Record>(&dir.join(RECORD), VERSION)? else {
            return Ok(None);
        };
        for (index, change) in record.changes.iter_mut().enumerate() {
            if let Some(before) = &mut change.before {
                before.copy = dir.join(index.to_string());
            }
        }
        Ok(Some(Self { dir, record }))
    }
}

impl Before {
    pub fn bytes(&self) -> Result<Vec<u8>> {
        let too_large = || format!("it was over {}, too large to keep", text::size(MAX_FILE_BYTES));
        let hash = self.hash.as_ref().with_context(too_large)?;
        let bytes = files::read_bytes(&self.copy, MAX_FILE_BYTES)?;
        ensure!(files::digest(&bytes) == *hash, "its copy {} is damaged", self.copy.display());
        Ok(bytes)
    }

    fn keep(old: &Existing, copy: PathBuf) -> Result<Self> {
        let mut hash = None;
        if old.size() <= MAX_FILE_BYTES {
            let bytes = old.bytes()?;
            files::write_private(&copy, &bytes)?;
            ADDED_BYTES.fetch_add(old.size(), Ordering::Relaxed);
            hash = Some(files::digest(&bytes));
        }
        Ok(Self { hash, mode: old.mode(), copy })
    }
}

fn root(site: &Site) -> PathBuf {
    site.state_dir().join("journal")
}

/// The id comes over the wire, and must stay one name whatever it holds.
fn session_dir(site: &Site, session: &str) -> PathBuf {
    root(site).join(if shelf::is_plain_name(session) {
        session.into()
    } else {
        files::digest(session.as_bytes())
    })
}

fn all_dirs(site: &Site) -> Vec<PathBuf> {
    shelf::list(&root(site)).iter().flat_map(|session| shelf::list(session)).collect()
}

fn numbered(session: &Path) -> Vec<(u64, PathBuf)> {
    let number = |dir: PathBuf| Some((dir.file_name()?.to_str()?.parse().ok()?, dir));
    let mut dirs: Vec<_> = shelf::list(session).into_iter().filter_map(number).collect();
    dirs.sort();
    dirs
}
