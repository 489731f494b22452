//! The journal on disk: `~/.myco/journal/SESSION/NUMBER/` holds one entry's `record.json` and the
//! old content of its files. An entry counts from the moment its record exists.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::change::{Change, Content, NewChange};
use super::disk::{self, Existing};
use crate::base::files::{self, Flush};
use crate::base::{Site, short_id};
use crate::call::TurnRef;
use crate::host::retention::{self, Limits};

const VERSION: u32 = 2;
const RECORD: &str = "record.json";
const UNDONE: &str = "undone";
const LIMITS: Limits = Limits { items: 5000, bytes: 256 << 20, age: Duration::from_secs(30 * 24 * 3600) };

/// The journal is pruned at a process's first write, and again whenever this much was added.
const PRUNE_EVERY_BYTES: u64 = 16 << 20;
/// What each entry counts for besides its copies, so that many small writes also lead to pruning.
const ENTRY_OVERHEAD_BYTES: u64 = 64 << 10;
static ADDED_BYTES: AtomicU64 = AtomicU64::new(PRUNE_EVERY_BYTES);

/// Files that were changed together.
pub struct JournalEntry {
    dir: PathBuf,
    number: u64,
    record: Record,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    turn: u32,
    /// The entry before is of the same turn. If that entry is missing, the turn's start was pruned.
    #[serde(default)]
    continues: bool,
    /// Names this entry's drafts, which a kill may leave behind.
    tag: String,
    #[serde(default)]
    cause: Cause,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    wave: Option<Wave>,
    changes: Vec<Change>,
}

/// What made an entry's changes.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// myco itself, for a tool. The entry was recorded first.
    #[default]
    Write,
    /// A turn's commands. The entry was recorded afterwards, by comparing the working tree with how it
    /// was when the last entry had the number `since`.
    Commands { since: u64 },
    /// An undo of the entries with these numbers. Taking this entry back is a redo.
    Undo {
        entries: Vec<u64>,
        /// By the agent's clock, so that undos on several hosts can be put in order.
        at_ms: i64,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Wave {
    pub id: String,
    pub root: PathBuf,
}

/// All of a new entry but its changes.
pub(super) struct Heading<'a> {
    pub turn: &'a TurnRef,
    pub tag: &'a str,
    pub cause: Cause,
    pub wave: Option<Wave>,
}

/// Drops everything that is kept for `session`.
pub fn forget(site: &Site, session: &str) {
    let _ = fs::remove_dir_all(session_dir(site, session));
}

/// Each file's changes, oldest first, from `entries` in the same order.
pub(super) fn histories(entries: &[JournalEntry]) -> BTreeMap<&Path, Vec<&Change>> {
    let mut numbered_changes: BTreeMap<&Path, Vec<(u64, &Change)>> = BTreeMap::new();
    for entry in entries {
        for change in entry.changes() {
            let history = numbered_changes.entry(&change.path).or_default();
            // What commands are found to have changed includes myco's own writes in the same time.
            if let Cause::Commands { since } = entry.cause() {
                history.retain(|(number, _)| number <= since);
            }
            history.push((entry.number, change));
        }
    }
    let mut histories = BTreeMap::new();
    for (path, history) in numbered_changes {
        histories.insert(path, history.into_iter().map(|(_, change)| change).collect());
    }
    histories
}

impl JournalEntry {
    /// Returns once the record is flushed to disk. The caller holds the host's [`super::Writer`].
    pub(super) fn record(
        site: &Site,
        heading: Heading,
        changes: impl IntoIterator<Item = Result<NewChange>>,
    ) -> Result<Self> {
        let Heading { turn, tag, cause, wave } = heading;
        let number = last_number(site, &turn.session) + 1;
        let dir = session_dir(site, &turn.session).join(format!("{number:06}"));
        let mut record = Record {
            version: VERSION,
            turn: turn.number,
            continues: false,
            tag: tag.into(),
            cause,
            wave,
            changes: Vec::new(),
        };
        // An undo belongs to the turn that it undoes, and must not prune the copies that it needs.
        if !matches!(record.cause, Cause::Undo { .. }) {
            let previous = newest_turn(site, &turn.session);
            record.turn = counted_turn(turn.number, previous);
            record.continues = previous == Some(record.turn);
            prune_if_due(site);
        }
        let mut entry = Self { dir, number, record };
        entry.save(changes).inspect_err(|_| entry.discard())?;
        Ok(entry)
    }

    /// Oldest first.
    pub fn of_session(site: &Site, session: &str) -> Result<Vec<Self>> {
        let mut entries = Vec::new();
        for dir in entry_dirs(site, session).into_values() {
            entries.extend(Self::load(dir)?);
        }
        Ok(entries)
    }

    /// The readable entries of every session, newest first.
    pub fn of_host(site: &Site) -> impl Iterator<Item = Self> {
        retention::newest_first(all_items(site)).into_iter().filter_map(|dir| Self::load(dir).ok().flatten())
    }

    /// Whether the oldest entries of `session` have been pruned.
    pub fn were_dropped(site: &Site, session: &str) -> bool {
        entry_dirs(site, session).keys().next().is_some_and(|first| *first > 1)
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    pub fn turn(&self) -> u32 {
        self.record.turn
    }

    pub fn continues(&self) -> bool {
        self.record.continues
    }

    pub fn cause(&self) -> &Cause {
        &self.record.cause
    }

    pub fn is_an_undo(&self) -> bool {
        matches!(self.cause(), Cause::Undo { .. })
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

    /// The copies stay, for a redo and for whoever wants back a file that was spared.
    pub fn mark_undone(&self) -> Result<()> {
        files::write_private(&self.dir.join(UNDONE), b"")
    }

    pub(super) fn mark_redone(&self) -> Result<()> {
        let mark = self.dir.join(UNDONE);
        if mark.exists() {
            fs::remove_file(&mark).with_context(|| format!("cannot remove {}", mark.display()))?;
        }
        Ok(())
    }

    /// For a write that did not happen.
    pub(super) fn discard(&self) {
        let _ = fs::remove_dir_all(&self.dir);
    }

    /// Saves what a forced rollback is about to overwrite, and says where.
    pub(super) fn keep_discarded(&self, file: &Existing) -> Result<PathBuf> {
        let copy = self.dir.join(format!("discarded-{}", short_id()));
        let bytes = file.bytes().context("move it away first, as no copy of it can be kept")?;
        files::write_private(&copy, &bytes)?;
        Ok(copy)
    }

    pub(super) fn tag(&self) -> &str {
        &self.record.tag
    }

    /// Removes the drafts that a kill left behind.
    pub(super) fn remove_drafts(&self, site: &Site) {
        for change in self.changes() {
            let _ = disk::remove_file(site, &disk::draft_path(&change.path, self.tag()));
        }
    }

    /// Removes the folders that the entry's changes made, if they are empty.
    pub(super) fn remove_made_dirs(&self, site: &Site) {
        disk::remove_dirs(site, self.changes().iter().flat_map(|change| &change.made_dirs));
    }

    fn save(&mut self, changes: impl IntoIterator<Item = Result<NewChange>>) -> Result<()> {
        ADDED_BYTES.fetch_add(ENTRY_OVERHEAD_BYTES, Ordering::Relaxed);
        files::create_private_dir(&self.dir)
            .with_context(|| format!("cannot make {}", self.dir.display()))?;
        // Where the files have changed already, waiting for each copy would protect nothing.
        let flush = match self.record.cause {
            Cause::Write | Cause::Undo { .. } => Flush::Now,
            Cause::Commands { .. } => Flush::Later,
        };
        for (index, change) in changes.into_iter().enumerate() {
            let change = change?;
            ADDED_BYTES.fetch_add(change.old.as_ref().map_or(0, Content::size), Ordering::Relaxed);
            self.record.changes.push(change.keep(self.dir.join(index.to_string()), flush)?);
        }
        let json = serde_json::to_vec_pretty(&self.record)?;
        ensure!(json.len() as u64 <= retention::MAX_RECORD_BYTES, "the list of changed files is too long");
        files::write_private(&self.dir.join(RECORD), &json)?;
        // The entry's folder, the session's and the journal's may each be new.
        for dir in self.dir.ancestors().take(3) {
            File::open(dir)?.sync_all()?;
        }
        Ok(())
    }

    fn load(dir: PathBuf) -> Result<Option<Self>> {
        let Some(number) = number_of(&dir) else { return Ok(None) };
        let Some(mut record) = retention::read_record::<Record>(&dir.join(RECORD), VERSION)? else {
            return Ok(None);
        };
        for (index, change) in record.changes.iter_mut().enumerate() {
            if let Some(before) = &mut change.before {
                before.copy = dir.join(index.to_string());
            }
        }
        Ok(Some(Self { dir, number, record }))
    }
}

/// The turn that a change counts towards. A background task that outlasts its turn writes on top of
/// later turns, and must be undone with them.
pub(super) fn counted_turn(own: u32, newest: Option<u32>) -> u32 {
    own.max(newest.unwrap_or(0))
}

/// The turn of the session's newest change that is not an undo.
pub(super) fn newest_turn(site: &Site, session: &str) -> Option<u32> {
    let newest_first = entry_dirs(site, session).into_values().rev();
    let mut readable = newest_first.filter_map(|dir| JournalEntry::load(dir).ok().flatten());
    readable.find(|entry| !entry.is_an_undo()).map(|entry| entry.turn())
}

/// Zero while the session has no entry.
pub(super) fn last_number(site: &Site, session: &str) -> u64 {
    entry_dirs(site, session).into_keys().next_back().unwrap_or(0)
}

/// The id comes over the wire, and must stay one name whatever it holds.
pub(super) fn session_dir(site: &Site, session: &str) -> PathBuf {
    if retention::is_plain_name(session) {
        root(site).join(session)
    } else {
        root(site).join(files::digest(session.as_bytes()))
    }
}

pub(super) fn root(site: &Site) -> PathBuf {
    site.state_dir().join("journal")
}

fn prune_if_due(site: &Site) {
    if ADDED_BYTES.load(Ordering::Relaxed) >= PRUNE_EVERY_BYTES {
        ADDED_BYTES.store(0, Ordering::Relaxed);
        retention::prune(all_items(site), &LIMITS);
        for session in retention::list(&root(site)) {
            // This fails for all but those that are now empty.
            let _ = fs::remove_dir(session);
        }
    }
}

/// What the folders of all sessions hold.
fn all_items(site: &Site) -> Vec<PathBuf> {
    retention::list(&root(site)).iter().flat_map(|session| retention::list(session)).collect()
}

fn entry_dirs(site: &Site, session: &str) -> BTreeMap<u64, PathBuf> {
    let items = retention::list(&session_dir(site, session));
    items.into_iter().filter_map(|dir| Some((number_of(&dir)?, dir))).collect()
}

fn number_of(dir: &Path) -> Option<u64> {
    dir.file_name()?.to_str()?.parse().ok()
}
