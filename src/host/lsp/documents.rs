//! Keeps a server's picture of the files true. Most servers leave watching to their client, and
//! some know only the files that have been opened.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::{Value, json};

use super::servers::{Server, extension};
use super::sources::{MAX_FILE_BYTES, Source};
use super::symbol::uri;
use crate::base::files;
use crate::rpc::{self, Peer};

const MAX_OPEN: usize = 24;
const MAX_CHANGED_TO_OPEN: usize = 12;

pub struct Documents {
    ignores_changes: bool,
    /// What changed before the server started, it read for itself.
    started: SystemTime,
    known: HashMap<PathBuf, SystemTime>,
    /// The most recently wanted last.
    open: VecDeque<PathBuf>,
}

pub struct Synced {
    /// The open files that the server must have read before its answer counts.
    pub awaited: Vec<PathBuf>,
    pub had_news: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Created = 1,
    Edited = 2,
    Deleted = 3,
}

impl Documents {
    pub fn new(server: &Server) -> Self {
        Self {
            ignores_changes: server.ignores_changes,
            started: SystemTime::now(),
            known: HashMap::new(),
            open: VecDeque::new(),
        }
    }

    /// Whether more has changed, as after a checkout, than this server can be shown.
    pub fn are_past_mending(&self, scope: &Path, sources: &[Source]) -> bool {
        self.ignores_changes && self.changes(scope, sources).len() > MAX_CHANGED_TO_OPEN
    }

    /// Tells the server how `sources`, which are all of its files below `scope`, have changed, and
    /// opens the `wanted` ones.
    pub fn sync(
        &mut self,
        peer: &Peer,
        scope: &Path,
        sources: &[Source],
        wanted: &[&Source],
    ) -> Result<Synced, rpc::Error> {
        let changes = self.changes(scope, sources);
        for (path, _) in &changes {
            self.close(peer, path)?;
            self.known.remove(path);
        }
        self.known.extend(sources.iter().map(|source| (source.path.clone(), source.changed)));
        if !changes.is_empty() {
            let event = |(path, change): &(PathBuf, Change)| json!({"uri": uri(path), "type": *change as u8});
            let events: Vec<_> = changes.iter().map(event).collect();
            peer.notify("workspace/didChangeWatchedFiles", json!({"changes": events}))?;
        }

        let needs_opening = |(_, change): &&(_, Change)| self.ignores_changes || *change != Change::Deleted;
        let changed = changes.iter().filter(needs_opening).take(MAX_CHANGED_TO_OPEN);
        let mut paths: Vec<_> = changed.map(|(path, _)| path.clone()).collect();
        paths.extend(wanted.iter().rev().map(|source| source.path.clone()));
        if paths.is_empty() && self.open.is_empty() {
            paths.extend(sources.first().map(|source| source.path.clone()));
        }
        let mut had_news = !changes.is_empty();
        for path in &paths {
            had_news |= self.open(peer, path)?;
        }
        paths.retain(|path| self.open.contains(path));
        Ok(Synced { awaited: paths, had_news })
    }

    fn changes(&self, scope: &Path, sources: &[Source]) -> Vec<(PathBuf, Change)> {
        let present: HashSet<_> = sources.iter().map(|source| &source.path).collect();
        let gone = self.known.keys().filter(|path| path.starts_with(scope) && !present.contains(path));
        let mut changes: Vec<_> = gone.map(|path| (path.clone(), Change::Deleted)).collect();
        for Source { path, changed } in sources {
            match self.known.get(path) {
                None if *changed > self.started => changes.push((path.clone(), Change::Created)),
                Some(before) if before != changed => changes.push((path.clone(), Change::Edited)),
                _ => {}
            }
        }
        changes
    }

    /// Whether the server is hearing of the file anew.
    fn open(&mut self, peer: &Peer, path: &Path) -> Result<bool, rpc::Error> {
        if let Some(position) = self.open.iter().position(|open| open == path) {
            self.open.remove(position);
            self.open.push_back(path.into());
            return Ok(false);
        }
        let bytes = match files::read_bytes(path, MAX_FILE_BYTES) {
            Ok(bytes) => bytes,
            // Shown as empty, a deleted file gives up its symbols to the file that it was moved to.
            Err(error) if files::is_missing(&error) => Vec::new(),
            Err(_) => return Ok(false),
        };
        if self.open.len() == MAX_OPEN {
            self.close(peer, &self.open[0].clone())?;
        }
        let (text, extension) = (String::from_utf8_lossy(&bytes), extension(path));
        let document = json!({
            "uri": uri(path),
            "languageId": language_id(&extension),
            "version": 1,
            "text": text.trim_start_matches('\u{feff}'),
        });
        self.open.push_back(path.into());
        peer.notify("textDocument/didOpen", json!({"textDocument": document})).map(|()| true)
    }

    fn close(&mut self, peer: &Peer, path: &Path) -> Result<(), rpc::Error> {
        let Some(position) = self.open.iter().position(|open| open == path) else { return Ok(()) };
        self.open.remove(position);
        peer.notify("textDocument/didClose", naming(path))
    }
}

/// The parameters of a message about one whole file.
pub fn naming(path: &Path) -> Value {
    json!({"textDocument": {"uri": uri(path)}})
}

fn language_id(extension: &str) -> &str {
    match extension {
        "rs" => "rust",
        "h" | "cc" | "cxx" | "hh" | "hpp" | "hxx" => "cpp",
        "py" | "pyi" => "python",
        "ts" | "mts" | "cts" => "typescript",
        "js" | "mjs" | "cjs" => "javascript",
        "tsx" => "typescriptreact",
        "jsx" => "javascriptreact",
        "rb" => "ruby",
        "cs" => "csharp",
        "kt" => "kotlin",
        "hs" => "haskell",
        "ex" | "exs" => "elixir",
        "ml" => "ocaml",
        "sh" | "bash" => "shellscript",
        other => other,
    }
}
