//! The folder of saved sessions: finding, listing, reading and deleting them.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{Entry, FORMAT_VERSION, Kind, Meta, log};
use crate::base::{Site, files, text};

const MAX_META_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct Store {
    dir: PathBuf,
}

pub struct Listing {
    /// Newest first.
    pub sessions: Vec<Meta>,
    /// One line for each session that cannot be read.
    pub problems: Vec<String>,
}

impl Listing {
    pub fn newest_in(self, dir: &Path) -> Result<String> {
        let newest = self.sessions.into_iter().find(|meta| meta.kind == Kind::Main && meta.is_in(dir));
        let none = || format!("no session was saved in {}. To see others, run: myco sessions", dir.display());
        Ok(newest.with_context(none)?.id)
    }

    /// The newest `limit` as a Markdown table, with subagents' sessions if `all`.
    pub fn table(&self, site: &Site, all: bool, limit: usize) -> String {
        let row = |meta: &Meta| {
            let title = text::literal_cell(&meta.title, 70);
            let mark = if meta.kind == Kind::Subagent { "(subagent) " } else { "" };
            let place = text::literal_cell(&site.show(meta.cwd.as_ref()), 40);
            format!("| {} | {} | {place} | {mark}{title} |\n", meta.short_id(), meta.when())
        };
        let shown = self.sessions.iter().filter(|meta| all || meta.kind == Kind::Main);
        let table = match shown.take(limit).map(row).collect::<String>() {
            rows if rows.is_empty() => "No session has been saved yet.\n".into(),
            rows => format!("| Id | Last used | Directory | Title |\n|---|---|---|---|\n{rows}"),
        };
        self.problems.iter().fold(table, |table, problem| format!("{table}\nLeft out: {problem}\n"))
    }
}

impl Store {
    pub fn new(site: &Site) -> Self {
        Self { dir: site.state_dir().join("session") }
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
        let children = self.list().sessions.into_iter().filter(|meta| meta.parent.as_deref() == Some(id));
        for id in children.map(|meta| meta.id).chain([id.to_owned()]) {
            for path in ["history", "jsonl", "json"].map(|extension| self.path(&id, extension)) {
                match fs::remove_file(&path) {
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    removed => removed.with_context(|| format!("cannot delete {}", path.display()))?,
                }
            }
        }
        Ok(())
    }

    pub(super) fn save_meta(&self, meta: &Meta, sync: bool) -> Result<()> {
        let (path, json) = (self.path(&meta.id, "json"), serde_json::to_vec_pretty(meta)?);
        if sync {
            return files::write_private(&path, &json);
        }
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&self.dir))?;
        file.write_all(&json)?;
        file.persist(&path).map(drop).with_context(|| format!("cannot write {}", path.display()))
    }

    pub(super) fn log_path(&self, id: &str) -> PathBuf {
        self.path(id, "jsonl")
    }

    pub fn history_path(&self, id: &str) -> PathBuf {
        self.path(id, "history")
    }

    fn path(&self, id: &str, extension: &str) -> PathBuf {
        self.dir.join(text::head(id, 2)).join(format!("{id}.{extension}"))
    }

    fn ids(&self, prefix: &str) -> Vec<String> {
        let names = |dir: &Path| {
            let entries = fs::read_dir(dir).into_iter().flatten().flatten();
            entries.filter_map(|entry| entry.file_name().into_string().ok())
        };
        names(&self.dir)
            .filter(|shard| shard.starts_with(text::head(prefix, 2)))
            .flat_map(|shard| names(&self.dir.join(shard)).collect::<Vec<_>>())
            .filter_map(|name| Some(name.strip_suffix(".json")?.to_owned()))
            .filter(|id| id.starts_with(prefix))
            .collect()
    }
}
