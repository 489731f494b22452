//! The hosts on which a session wrote files or started jobs, kept so that a resumed one finds them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::base::{Site, files, lock};
use crate::host::retention::{self, Limits};

const FORMAT_VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 4 << 20;
/// A session that was never saved cannot be deleted, so nothing else would remove its file. This is far
/// longer than the undo records last that the file leads to.
const KEPT: Limits = Limits { items: 10_000, bytes: u64::MAX, age: Duration::from_secs(365 * 24 * 3600) };

pub struct VisitLog {
    path: PathBuf,
    /// Read on first use.
    visits: Mutex<Option<Visits>>,
    /// Counts the updates.
    updates: AtomicU64,
    /// Locked while the file is written, so that updates which come meanwhile are saved together.
    saved: Mutex<Saved>,
}

/// What the file holds.
#[derive(Default)]
struct Saved {
    updates: u64,
    visits: Visits,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Visits {
    version: u32,
    /// For each remote, the last turn that may have writes to undo there.
    pub writes: BTreeMap<String, Option<u32>>,
    /// The remotes on which the session has used the `job` tool.
    pub jobs: BTreeSet<String>,
    /// The hosts, this one too, with a job whose end the session has yet to hear of.
    pub awaited: BTreeSet<String>,
    /// The host and id of each job whose last call got no reply, which may have told of its end.
    pub unanswered: BTreeSet<(String, String)>,
}

impl VisitLog {
    pub fn new(site: &Site, session: &str) -> Self {
        Self {
            path: site.state_dir().join("visits").join(format!("{session}.json")),
            visits: Mutex::default(),
            updates: AtomicU64::new(0),
            saved: Mutex::default(),
        }
    }

    /// A log that cannot be read is passed over.
    pub fn awaited_by_any_session(site: &Site) -> BTreeSet<String> {
        let files = retention::list(&site.state_dir().join("visits"));
        let sessions = files.iter().filter_map(|file| file.file_stem()?.to_str());
        sessions.flat_map(|session| Self::new(site, session).read().unwrap_or_default().awaited).collect()
    }

    pub fn read(&self) -> Result<Visits> {
        self.look(Visits::clone)
    }

    pub fn look<T>(&self, pick: impl FnOnce(&Visits) -> T) -> Result<T> {
        self.with_visits(|visits| pick(visits))
    }

    /// Saves only if `change` changed something. A failed save still holds for this process.
    pub fn update(&self, change: impl FnOnce(&mut Visits)) -> Result<()> {
        self.with_visits(change)?;
        let own_update = self.updates.fetch_add(1, Ordering::SeqCst) + 1;
        let mut saved = lock(&self.saved);
        if saved.updates >= own_update {
            return Ok(());
        }
        let updates = self.updates.load(Ordering::SeqCst);
        let visits = self.read()?;
        if visits != saved.visits {
            self.save(&visits)?;
        }
        *saved = Saved { updates, visits };
        Ok(())
    }

    fn with_visits<T>(&self, work: impl FnOnce(&mut Visits) -> T) -> Result<T> {
        let mut cached = lock(&self.visits);
        if cached.is_none() {
            let loaded = self.load()?;
            // Nothing is saved before the first load, so nobody holds this lock.
            lock(&self.saved).visits = loaded.clone();
            *cached = Some(loaded);
        }
        Ok(work(cached.get_or_insert_default()))
    }

    fn save(&self, visits: &Visits) -> Result<()> {
        if *visits == (Visits { version: visits.version, ..Visits::default() }) {
            self.delete();
            return Ok(());
        }
        if !self.path.exists() {
            retention::prune(retention::list(self.path.parent().unwrap_or(&self.path)), &KEPT);
        }
        let stamped = Visits { version: FORMAT_VERSION, ..visits.clone() };
        files::write_private(&self.path, &serde_json::to_vec(&stamped)?)
    }

    pub fn delete(&self) {
        // Most sessions have none.
        let _ = std::fs::remove_file(&self.path);
    }

    fn load(&self) -> Result<Visits> {
        let Some(json) = files::read_text(&self.path, MAX_FILE_BYTES)? else { return Ok(Visits::default()) };
        let path = self.path.display();
        let visits: Visits =
            serde_json::from_str(&json).with_context(|| format!("{path} is damaged; delete it"))?;
        ensure!(visits.version <= FORMAT_VERSION, "{path} was saved by a newer myco; run: myco update");
        Ok(visits)
    }
}
