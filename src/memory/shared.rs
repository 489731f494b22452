//! The memory that every session and subagent shares, in `~/.myco/memory`. An entry is a file that
//! is written once and only ever deleted, so no writer needs a lock or can harm another.

use std::collections::HashMap;
use std::fs::{self, DirEntry};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Contents;
use super::record::{self, Record};
use crate::base::{Cancel, Site, files, lock, spread, text};
use crate::call::AgentRef;

/// A shorter prefix could name the wrong entry by chance.
const MIN_PREFIX: usize = 6;
const SHARDS_PER_THREAD: usize = 32;

pub struct Store {
    pub dir: PathBuf,
    /// What the last look found, by id.
    known: Mutex<Arc<Known>>,
}

pub struct Entry {
    pub id: String,
    pub date: Timestamp,
    pub agent: String,
    pub title: String,
    pub body: String,
    /// Names this state of the entry within this process, for indexes.
    #[cfg_attr(not(feature = "index"), expect(dead_code, reason = "this build has no indexes"))]
    pub serial: u64,
}

type Known = HashMap<String, (Stamp, Arc<Entry>)>;
/// myco never changes a file, but its owner may.
type Stamp = (u64, i64, i64);

impl Store {
    pub fn new(site: &Site) -> Self {
        Self { dir: site.state_dir().join("memory"), known: Mutex::default() }
    }

    /// Returns the new entry's id.
    pub fn append(&self, agent: &AgentRef, title: &str, body: &str) -> Result<String> {
        let (title, body) = (record::checked_header("title", title)?, record::checked_body(body)?);
        let (id, now) = (uuid::Uuid::new_v4().to_string(), Timestamp::now());
        let local = now.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S %:z").to_string();
        let agent =
            text::one_line(&format!("{} ({})", agent.id, agent.role.as_deref().unwrap_or("main")), 99);
        let date = format!("{now:.9}");
        let headers =
            [("Id", &*id), ("Date", &date), ("Date-Local", &local), ("Agent", &agent), ("Title", &title)];
        let path = self.dir.join(&id[..2]).join(format!("{id}.md"));
        files::write_private(&path, Record::render(&headers, &body).as_bytes())?;
        Ok(id)
    }

    /// Every entry as it is now, oldest first. Only files that are new since the last call are opened.
    pub fn contents(&self, cancel: &Cancel) -> Result<Contents<Arc<Entry>>> {
        let before = lock(&self.known).clone();
        let look = |(id, file): (String, DirEntry)| {
            cancel.check()?;
            let stamp = file.metadata().map(|file| (file.len(), file.ctime(), file.ctime_nsec()));
            let stamp = stamp.with_context(|| format!("cannot read {}", file.path().display()))?;
            match before.get(&id) {
                Some((old, entry)) if *old == stamp => Ok((stamp, entry.clone())),
                _ => Ok((stamp, Arc::new(Entry::read(id, &file)?))),
            }
        };
        let shards = spread(&self.shards()?, SHARDS_PER_THREAD, |shard| match files_in(shard) {
            Ok(files) => files.map(look).collect(),
            Err(error) => vec![Err(error)],
        });
        cancel.check()?;
        let Contents { entries: found, problems } = shards.into_iter().flatten().collect();
        let mut entries: Vec<_> = found.iter().map(|(_, entry)| entry.clone()).collect();
        let known = found.into_iter().map(|(stamp, entry)| (entry.id.clone(), (stamp, entry))).collect();
        *lock(&self.known) = Arc::new(known);
        entries.sort_unstable_by(|a, b| (a.date, &a.id).cmp(&(b.date, &b.id)));
        Ok(Contents { entries, problems })
    }

    /// The entry with this id, or the only one whose id begins so.
    pub fn get(&self, id: &str) -> Result<Entry> {
        let (id, file) = self.find(id)?;
        Entry::read(id, &file)
    }

    /// Deletes an entry, damaged or not, and returns its id and title.
    pub fn delete(&self, id: &str) -> Result<String> {
        let (id, file) = self.find(id)?;
        let title = Entry::read(id.clone(), &file).map_or("(unreadable)".into(), |entry| entry.title);
        fs::remove_file(file.path()).with_context(|| format!("cannot delete {}", file.path().display()))?;
        Ok(format!("{id} {title}"))
    }

    fn find(&self, id: &str) -> Result<(String, DirEntry)> {
        let wanted = id.trim().to_lowercase();
        let begins = |id: &str| text::head(id, wanted.len()).eq_ignore_ascii_case(&wanted);
        let shards = self.shards()?;
        let mut found: Vec<_> =
            shards.iter().flat_map(|shard| files_in(shard)).flatten().filter(|(id, _)| begins(id)).collect();
        if let Some(whole) = found.iter().position(|(id, _)| id.len() == wanted.len()) {
            return Ok(found.swap_remove(whole));
        }
        ensure!(
            wanted.len() >= MIN_PREFIX,
            "give the whole id, or at least its first {MIN_PREFIX} characters"
        );
        let shown = text::one_line(&wanted, 60);
        match found.len() {
            0 => bail!("no memory has the id `{shown}`; `list` and `search` give the ids"),
            1 => Ok(found.swap_remove(0)),
            many => bail!("{many} memories begin with `{shown}`; give the whole id"),
        }
    }

    fn shards(&self) -> Result<Vec<PathBuf>> {
        Ok(record::list(&self.dir)?.iter().map(DirEntry::path).collect())
    }
}

/// Each entry's id and file. The files hold their folder open.
fn files_in(shard: &Path) -> Result<impl Iterator<Item = (String, DirEntry)> + use<>> {
    Ok(record::list(shard)?.into_iter().filter_map(|file| Some((record::id_of(&file)?, file))))
}

impl Entry {
    fn read(id: String, file: &DirEntry) -> Result<Self> {
        static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);
        Record::read(&file.path(), |record| {
            Ok(Self {
                id,
                date: record.date()?,
                agent: record.optional("Agent").unwrap_or("unknown".into()),
                title: record.required("Title")?,
                body: record.body,
                serial: NEXT_SERIAL.fetch_add(1, Ordering::Relaxed),
            })
        })
    }

    /// Id, date and title on one line.
    pub fn heading(&self) -> String {
        format!("{} {} {}", self.id, self.date.strftime("%Y-%m-%dT%H:%MZ"), self.title)
    }
}
