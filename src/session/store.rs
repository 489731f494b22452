//! The folder of saved sessions: finding, listing, reading and deleting them.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{BufReader, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{Entry, FORMAT_VERSION, Kind, Meta, TRANSCRIPTS, log};
use crate::base::files::{self, Flush};
use crate::base::{Site, text};

const MAX_META_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct Store {
    pub(super) site: Site,
    dir: PathBuf,
    /// Holds a file for each working directory, with the id of the session that was used there last.
    last_used_dir: PathBuf,
}

pub struct Listing {
    /// Newest first.
    pub sessions: Vec<Meta>,
    /// One line for each session that cannot be read.
    pub problems: Vec<String>,
}

impl Listing {
    /// The newest `limit` as a Markdown table, with subagents' sessions if `all`.
    pub fn table(&self, site: &Site, all: bool, limit: usize) -> String {
        let mut rows = String::new();
        for meta in self.sessions.iter().filter(|meta| all || meta.kind == Kind::Main).take(limit) {
            let title = text::literal_cell(&meta.title, 70);
            let mark = if meta.kind == Kind::Subagent { "(subagent) " } else { "" };
            let place = text::literal_cell(&site.show(meta.cwd.as_ref()), 40);
            rows += &format!("| {} | {} | {place} | {mark}{title} |\n", meta.short_id(), meta.when());
        }
        let mut table = if rows.is_empty() {
            "No session has been saved yet.\n".into()
        } else {
            format!("| Id | Last used | Directory | Title |\n|---|---|---|---|\n{rows}")
        };
        for problem in &self.problems {
            table += &format!("\nLeft out: {problem}\n");
        }
        table
    }
}

impl Store {
    pub fn new(site: &Site) -> Self {
        Self {
            site: site.clone(),
            dir: site.state_dir().join("session"),
            last_used_dir: site.state_dir().join("last-session"),
        }
    }

    pub fn list(&self) -> Listing {
        let mut listing = Listing { sessions: Vec::new(), problems: Vec::new() };
        for id in self.ids("") {
            match self.meta(&id) {
                Ok(meta) => listing.sessions.push(meta),
                Err(error) => listing.problems.push(format!("{error:#}")),
            }
        }
        listing.sessions.sort_by_key(|meta| Reverse(meta.updated));
        listing
    }

    /// The id of the session in `listing` that was used last in `dir`. Their times decide only where that
    /// was not noted, since a clock can go back.
    pub fn last_used_in(&self, dir: &Path, listing: &Listing) -> Result<String> {
        let noted = fs::read_to_string(self.last_used_path(&dir.display().to_string())).unwrap_or_default();
        let mut candidates =
            listing.sessions.iter().filter(|meta| meta.kind == Kind::Main && meta.is_in(dir));
        match candidates.clone().find(|meta| meta.id == noted).or_else(|| candidates.next()) {
            Some(meta) => Ok(meta.id.clone()),
            None => bail!("no session was saved in {}. To see others, run: myco sessions", dir.display()),
        }
    }

    /// The id of the one session that begins with `prefix`.
    pub fn find(&self, prefix: &str) -> Result<String> {
        let prefix = prefix.trim().to_lowercase();
        match self.ids(&prefix).as_slice() {
            [id] if !prefix.is_empty() => Ok(id.clone()),
            [] => bail!("no session begins with `{prefix}`. To see them, run: myco sessions"),
            many => {
                bail!("{} begin with `{prefix}`; give more of the id", text::count(many.len(), "session"))
            }
        }
    }

    pub fn meta(&self, id: &str) -> Result<Meta> {
        let path = self.path(id, "json");
        let json =
            files::read_text(&path, MAX_META_BYTES)?.with_context(|| format!("session {id} is gone"))?;
        let meta: Meta = serde_json::from_str(&json)
            .with_context(|| format!("{} is damaged; mend it or delete the session", path.display()))?;
        ensure!(meta.version <= FORMAT_VERSION, "session {id} was saved by a newer myco; run: myco update");
        // The file's name wins, so that a copied session never writes over its original.
        Ok(Meta { id: id.into(), ..meta })
    }

    /// Visits the entries of a session, which may be open elsewhere. Counts its damaged lines.
    pub fn read(&self, id: &str, mut visit: impl FnMut(Entry)) -> Result<usize> {
        self.read_lines(id, |entry, _| visit(entry))
    }

    /// The same, with the line of each entry, which knows its time.
    pub fn read_lines(&self, id: &str, visit: impl FnMut(Entry, log::Line)) -> Result<usize> {
        let path = self.log_path(id);
        let read = || log::read_entries(BufReader::new(File::open(&path)?), visit);
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// Deletes a session that no process has open, and those of its subagents.
    pub fn delete(&self, id: &str) -> Result<()> {
        let _held = log::open_locked(&self.log_path(id))?;
        self.remove(id)
    }

    pub(super) fn remove(&self, id: &str) -> Result<()> {
        for meta in self.list().sessions {
            if meta.parent.as_deref() == Some(id) {
                // The project may be gone or read-only by now, which is no reason to keep the session.
                let _ =
                    fs::remove_file(Path::new(&meta.cwd).join(TRANSCRIPTS).join(format!("{}.log", meta.id)));
                self.remove_files(&meta.id)?;
            } else if meta.id == id && self.is_last_used(&meta) {
                let _ = fs::remove_file(self.last_used_path(&meta.cwd));
            }
        }
        self.remove_files(id)
    }

    /// The metadata goes last, so that a deletion which was interrupted can be found and tried again.
    pub(super) fn remove_files(&self, id: &str) -> Result<()> {
        for path in ["history", "jsonl", "json"].map(|extension| self.path(id, extension)) {
            match fs::remove_file(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                removed => removed.with_context(|| format!("cannot delete {}", path.display()))?,
            }
        }
        Ok(())
    }

    /// Removes what kills have left beside the session `id`: temporary files, and logs that never got their
    /// metadata or a line.
    pub(super) fn remove_abandoned_beside(&self, id: &str) {
        let is_unused_log = |path: &Path| {
            path.extension().is_some_and(|extension| extension == "jsonl")
                && path.metadata().is_ok_and(|metadata| metadata.len() == 0)
                && !path.with_extension("json").exists()
        };
        files::remove_abandoned(&self.shard(id), |path| files::is_temporary(path) || is_unused_log(path));
    }

    pub(super) fn save_meta(&self, meta: &Meta, flush: Flush) -> Result<()> {
        let json = serde_json::to_vec_pretty(meta)?;
        let path = self.path(&meta.id, "json");
        files::create_private_dir(&self.shard(&meta.id))
            .and_then(|()| files::replace(&path, files::PRIVATE, flush, |file| file.write_all(&json)))
            .with_context(|| format!("cannot write {}", path.display()))?;
        if meta.kind == Kind::Main && !self.is_last_used(meta) {
            self.note_last_used(meta)?;
        }
        Ok(())
    }

    /// Writes over the old id in place, because ext4 waits for the disk when a file is replaced or emptied,
    /// and every new session would start that much later. A note that names no session is passed over.
    fn note_last_used(&self, meta: &Meta) -> Result<()> {
        let path = self.last_used_path(&meta.cwd);
        let overwrite = || {
            files::create_private_dir(&self.last_used_dir)?;
            let mut file =
                File::options().write(true).create(true).truncate(false).mode(files::PRIVATE).open(&path)?;
            file.write_all(meta.id.as_bytes())?;
            file.set_len(meta.id.len() as u64)
        };
        overwrite().with_context(|| format!("cannot write {}", path.display()))
    }

    fn is_last_used(&self, meta: &Meta) -> bool {
        fs::read_to_string(self.last_used_path(&meta.cwd)).is_ok_and(|id| id == meta.id)
    }

    fn last_used_path(&self, cwd: &str) -> PathBuf {
        self.last_used_dir.join(files::digest(cwd.as_bytes()))
    }

    pub fn log_path(&self, id: &str) -> PathBuf {
        self.path(id, "jsonl")
    }

    pub fn history_path(&self, id: &str) -> PathBuf {
        self.path(id, "history")
    }

    fn path(&self, id: &str, extension: &str) -> PathBuf {
        self.shard(id).join(format!("{id}.{extension}"))
    }

    fn shard(&self, id: &str) -> PathBuf {
        self.dir.join(text::head(id, 2))
    }

    /// The ids that begin with `prefix`.
    fn ids(&self, prefix: &str) -> Vec<String> {
        let mut ids = Vec::new();
        for shard in names_in(&self.dir).filter(|shard| shard.starts_with(text::head(prefix, 2))) {
            for name in names_in(&self.dir.join(shard)) {
                if let Some(id) = name.strip_suffix(".json")
                    && id.starts_with(prefix)
                {
                    ids.push(id.to_owned());
                }
            }
        }
        ids
    }
}

fn names_in(dir: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}
