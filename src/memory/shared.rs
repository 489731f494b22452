//! The memory that every session and subagent shares, in `~/.myco/memory`. Each memory is a file that
//! is written once and only ever deleted, so no writer needs a lock or can harm another.

use std::collections::HashMap;
use std::fs::{self, DirEntry};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Contents;
use super::folder::{self, Links, MemoryFile};
use super::record::{self, Record};
use crate::base::{Cancel, Site, files, lock, spread, text};
use crate::call::{AgentRef, Call};
use crate::host::journal::{Existing, FileChange, Writer};
use crate::host::sandbox;
use crate::tool::ToolOutput;

/// A shorter prefix could name the wrong memory by chance.
const MIN_PREFIX: usize = 6;
const FOLDERS_PER_THREAD: usize = 32;

pub struct SharedStore {
    pub dir: PathBuf,
    site: Site,
    /// What the last look found, so that the next need not open every file again.
    cache: Mutex<Arc<HashMap<PathBuf, Cached>>>,
}

pub struct SharedMemory {
    pub id: String,
    pub date: Timestamp,
    pub agent: String,
    pub title: String,
    pub body: String,
    /// Names this version of the memory within this process, for the search indexes.
    #[cfg_attr(not(feature = "index"), expect(dead_code, reason = "this build has no indexes"))]
    pub serial: u64,
}

#[derive(Clone)]
struct Cached {
    stamp: Stamp,
    memory: Arc<SharedMemory>,
}

/// A file's size and time of change. myco never changes a file, but its owner may.
type Stamp = (u64, i64, i64);

impl SharedStore {
    pub fn new(site: &Site) -> Self {
        Self { dir: site.state_dir().join("memory"), site: site.clone(), cache: Mutex::default() }
    }

    /// Returns the new memory's id.
    pub fn append(&self, agent: &AgentRef, title: &str, body: &str) -> Result<String> {
        let title = record::checked_header("title", title)?;
        let body = record::checked_body(body)?;
        let id = uuid::Uuid::new_v4().to_string();
        let now = Timestamp::now();
        let date = format!("{now:.9}");
        let local = now.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S %:z").to_string();
        let role = agent.role.as_deref().unwrap_or("main");
        let agent = text::one_line(&format!("{} ({role})", agent.id), 99);
        let headers =
            [("Id", &*id), ("Date", &date), ("Date-Local", &local), ("Agent", &agent), ("Title", &title)];
        let path = self.dir.join(&id[..2]).join(format!("{id}.md"));
        files::write_private(&path, Record::render(&headers, &body).as_bytes())?;
        Ok(id)
    }

    /// Every memory as it is now, oldest first.
    pub fn contents(&self, cancel: &Cancel) -> Result<Contents<Arc<SharedMemory>>> {
        let cache = lock(&self.cache).clone();
        let load = |file: Result<MemoryFile>| -> Result<(PathBuf, Cached)> {
            cancel.check()?;
            let file = file?;
            let stamp = (file.metadata.len(), file.metadata.ctime(), file.metadata.ctime_nsec());
            let cached = match cache.get(&file.path) {
                Some(cached) if cached.stamp == stamp => cached.clone(),
                _ => Cached { stamp, memory: Arc::new(SharedMemory::read(&file)?) },
            };
            Ok((file.path, cached))
        };
        let by_folder = spread(&folder::list(&self.dir)?, FOLDERS_PER_THREAD, |entry| {
            folder::files_at(entry, Links::Follow).into_iter().map(load).collect::<Vec<_>>()
        });
        cancel.check()?;

        let Contents { memories: loaded, problems } = by_folder.into_iter().flatten().collect();
        let mut memories: Vec<_> = loaded.iter().map(|(_, cached)| cached.memory.clone()).collect();
        memories.sort_unstable_by(|a, b| (a.date, &a.id).cmp(&(b.date, &b.id)));
        *lock(&self.cache) = Arc::new(loaded.into_iter().collect());
        Ok(Contents { memories, problems })
    }

    /// The memories outside the folders that myco makes, which can only have been put there by hand.
    /// They are few, so unlike the whole store they can be read at start-up.
    pub fn written_by_hand(&self) -> Result<Contents<SharedMemory>> {
        let is_made_by_myco = |entry: &DirEntry| {
            let name = entry.file_name();
            name.len() == 2 && name.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit)
        };
        let mut entries = folder::list(&self.dir)?;
        entries.retain(|entry| !is_made_by_myco(entry));
        let files = entries.iter().flat_map(|entry| folder::files_at(entry, Links::Follow));
        Ok(files.map(|file| SharedMemory::read(&file?)).collect())
    }

    /// The memory with this id, or the only one whose id begins so.
    pub fn get(&self, id: &str) -> Result<SharedMemory> {
        SharedMemory::read(&self.find(id)?)
    }

    /// Deletes a memory, damaged or not, and says what it did.
    pub fn delete(&self, id: &str, call: &Call) -> Result<ToolOutput> {
        let file = self.find(id)?;
        let title = SharedMemory::read(&file).map_or("(unreadable)".into(), |memory| memory.title);
        let deleted = format!("Deleted {} {title}", folder::id_of(&file.path));
        // `/undo` runs under the session's access, so it must not be handed a file beyond its reach.
        let is_undoable = file.metadata.is_file() && !file.path.is_symlink();
        match sandbox::check_write(&file.path, call.permit.confinement, &self.site) {
            Ok(path) if is_undoable => {
                let writer = Writer::new(&self.site, call);
                let old = Existing::at(&path)?.context("another session has just deleted it")?;
                writer.write_all(None, &[FileChange::Remove { path, old }])?;
                Ok(deleted.into())
            }
            _ => {
                fs::remove_file(&file.path)
                    .with_context(|| format!("cannot delete {}", file.path.display()))?;
                let warning = "/undo cannot bring it back.";
                Ok(ToolOutput { warning: Some(warning.into()), ..format!("{deleted}\n{warning}").into() })
            }
        }
    }

    fn find(&self, id: &str) -> Result<MemoryFile> {
        let id = id.trim();
        let entries = folder::list(&self.dir)?;
        let files = entries.iter().flat_map(|entry| folder::files_at(entry, Links::Follow)).flatten();
        let (mut named, mut others): (Vec<_>, Vec<_>) =
            files.partition(|file| folder::is_named(&file.path, id));
        match named.len() {
            0 => {}
            1 => return Ok(named.remove(0)),
            _ => return Err(folder::ambiguous(id, named.iter().map(|file| file.path.as_path()))),
        }

        ensure!(id.len() >= MIN_PREFIX, "give the whole id, or at least its first {MIN_PREFIX} characters");
        others.retain(|file| text::head(&folder::id_of(&file.path), id.len()).eq_ignore_ascii_case(id));
        let shown = text::one_line(id, 60);
        match others.len() {
            0 => bail!("no memory has the id `{shown}`; `list` and `search` give the ids"),
            1 => Ok(others.remove(0)),
            many => bail!("{many} memories begin with `{shown}`; give the whole id"),
        }
    }
}

impl SharedMemory {
    fn read(file: &MemoryFile) -> Result<Self> {
        static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);
        let Record { title, date, body, headers } = Record::read(file)?;
        Ok(Self {
            id: folder::id_of(&file.path),
            agent: headers.get("Agent").unwrap_or("unknown".into()),
            serial: NEXT_SERIAL.fetch_add(1, Ordering::Relaxed),
            date,
            title,
            body,
        })
    }

    /// Id, date and title on one line.
    pub fn heading(&self) -> String {
        format!("{} {} {}", self.id, self.date.strftime("%Y-%m-%dT%H:%MZ"), self.title)
    }
}
