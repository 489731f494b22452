//! Saved conversations: a metadata file and an append-only log each.

mod audit;
mod entry;
mod export;
mod log;
mod meta;
mod past;
mod search;
mod store;
mod task;
mod tool;

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use jiff::Timestamp;

pub use entry::{CallPairs, Entry, Prefix, Spend};
pub use meta::{Kind, Meta};
pub use past::{List, Search, search_sessions};
pub use store::{Listing, Store};
pub use task::{Submission, SubmissionState, TaskRecord, TaskStatus, TaskTerms};
pub use tool::SessionMetaTool;

use self::log::Log;
use crate::base::files::Flush;
use crate::base::{lock, text};
use crate::event::Events;

/// Of both files. A session from a later version is left alone.
const FORMAT_VERSION: u32 = 2;

/// Where the transcripts of subagents are, below the working directory.
pub const TRANSCRIPTS: &str = ".myco/subagent-logs";

/// An open session, which no other process can write to. Nothing is on disk before its first entry.
pub struct Session {
    id: String,
    /// `None` for a session that is never saved.
    store: Option<Store>,
    meta: Mutex<Meta>,
    log: Mutex<Log>,
    events: Events,
    /// Whether its metadata is on disk. That comes before the log's first line, so that no kill or full
    /// disk leaves a conversation which no listing shows.
    is_listed: AtomicBool,
    /// Whether the user has been told, in this turn and since saving last worked, that it cannot be saved.
    has_warned: AtomicBool,
}

impl Session {
    pub fn new(store: Option<Store>, meta: Meta, events: Events) -> Self {
        let log = Log::new(store.as_ref().map(|store| store.log_path(&meta.id)));
        Self::with_log(store, meta, log, events)
    }

    pub fn open(store: &Store, id: &str, events: Events) -> Result<Self> {
        // What is added from now on is in the current format, which an older myco must not take for its own.
        let meta = Meta { version: FORMAT_VERSION, ..store.meta(id)? };
        let log = store.log_path(id);
        ensure!(
            log.exists(),
            "the conversation, {}, is missing; restore it or start a new session",
            log.display()
        );
        Ok(Self::with_log(Some(store.clone()), meta, Log::open(log)?, events))
    }

    /// A copy of a saved session under a new id, kept in `target` if there is one.
    pub fn fork(source: &Store, id: &str, target: Option<Store>, events: Events) -> Result<Self> {
        Self::copy(source, id, source.meta(id)?.forked(), target, events)
    }

    /// A new session with `meta`, and with the log of the session `id`.
    pub fn copy(source: &Store, id: &str, meta: Meta, target: Option<Store>, events: Events) -> Result<Self> {
        let fork = Self::new(target, meta, events);
        fork.warn_of_damage(source.read_lines(id, |entry, line| fork.append_at(&entry, line.time()))?);
        Ok(fork)
    }

    fn with_log(store: Option<Store>, meta: Meta, log: Log, events: Events) -> Self {
        Self {
            id: meta.id.clone(),
            store,
            meta: meta.into(),
            is_listed: (!log.is_empty()).into(),
            log: log.into(),
            events,
            has_warned: false.into(),
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn store(&self) -> Option<&Store> {
        self.store.as_ref()
    }

    pub fn meta(&self) -> Meta {
        lock(&self.meta).clone()
    }

    /// Whether there is anything on disk to resume.
    pub fn is_saved(&self) -> bool {
        self.store.is_some() && lock(&self.log).has_saved_lines()
    }

    pub fn history_file(&self) -> Option<PathBuf> {
        self.store.as_ref().filter(|_| self.is_saved()).map(|store| store.history_path(&self.id))
    }

    /// A failure to save is told, and tried again with the next entry; the conversation goes on in memory.
    pub fn append(&self, entry: &Entry) {
        self.append_at(entry, Some(Timestamp::now()));
    }

    fn append_at(&self, entry: &Entry, time: Option<Timestamp>) {
        let added = lock(&self.log).add(entry, time);
        match added {
            Ok(()) => self.tell_how_saving_went(self.save_log()),
            Err(error) => {
                self.events
                    .warn(format!("A part of the session will be missing when it is resumed: {error:#}."));
            }
        }
    }

    /// Every entry so far, oldest first. Returns how many lines were too damaged to read.
    pub fn replay(&self, mut visit: impl FnMut(Entry)) -> Result<usize> {
        let lines = lock(&self.log).reader()?;
        self::log::read_entries(lines, |entry, _| visit(entry))
    }

    pub fn warn_of_damage(&self, lines: usize) {
        if lines > 0 {
            self.events.warn(format!("Damaged lines of the session's log were skipped: {lines}."));
        }
    }

    pub fn update(&self, change: impl FnOnce(&mut Meta)) {
        change(&mut lock(&self.meta));
        if self.is_saved()
            && let Err(error) = self.save_meta(Flush::Later)
        {
            self.tell_how_saving_went(Err(error));
        }
    }

    /// Marks the start of a turn, and titles an untitled session after `request`.
    pub fn begin_turn(&self, model: &str, request: &str) {
        self.has_warned.store(false, Ordering::Relaxed);
        self.update(|meta| {
            meta.model = model.into();
            if meta.title.is_empty() {
                meta.title = text::one_line(&text::plain(text::head(request, 1000)), 70);
            }
        });
    }

    /// Makes everything so far survive a power cut.
    pub fn sync(&self) {
        let Some(store) = &self.store else { return };
        if lock(&self.log).is_empty() {
            return;
        }
        let sync = || {
            self.save_log()?;
            lock(&self.log).sync()?;
            self.save_meta(Flush::Now)
        };
        self.tell_how_saving_went(sync());
        store.remove_abandoned_beside(&self.id);
    }

    /// Deletes its files and those of its subagents. Nothing may be added to it afterwards.
    pub fn delete(&self) -> Result<()> {
        self.store.as_ref().map_or(Ok(()), |store| store.remove(&self.id))
    }

    fn save_log(&self) -> Result<()> {
        if !self.is_listed.load(Ordering::Relaxed) {
            // The lock is taken first, or another myco's `-c` could open the session.
            lock(&self.log).claim()?;
            self.save_meta(Flush::Later)?;
            self.is_listed.store(true, Ordering::Relaxed);
        }
        lock(&self.log).flush()
    }

    fn save_meta(&self, flush: Flush) -> Result<()> {
        let mut meta = lock(&self.meta);
        meta.updated = Timestamp::now();
        self.store.as_ref().map_or(Ok(()), |store| store.save_meta(&meta, flush))
    }

    fn tell_how_saving_went(&self, saved: Result<()>) {
        let had_warned = self.has_warned.swap(saved.is_err(), Ordering::Relaxed);
        if let Err(error) = saved
            && self.store.is_some()
            && !had_warned
        {
            let warning = match lock(&self.meta).kind {
                Kind::Main => format!(
                    "The session is not being saved: {error:#}. It goes on in memory, and is saved once you mend that."
                ),
                Kind::Subagent => format!(
                    "A subagent's session is not being saved: {error:#}. What is unsaved when it ends is lost."
                ),
            };
            self.events.warn(warning);
        }
    }
}

/// A session of which the disk took not one line would be listed, and picked by `-c`, with nothing in it.
impl Drop for Session {
    fn drop(&mut self) {
        let log = lock(&self.log);
        if let Some(store) = &self.store
            && log.is_claimed()
            && !log.is_empty()
            && !log.has_saved_lines()
        {
            let _ = store.remove_files(&self.id);
        }
    }
}
