//! Keeps a server's picture of the files true. Most servers leave watching to their client, and
//! some know only the files that have been opened.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::{Value, json};

use super::servers::extension;
use super::sources::{MAX_FILE_BYTES, Source};
use super::symbol::uri;
use crate::base::files;
use crate::rpc::{self, Peer};

const MAX_OPEN: usize = 24;
const MAX_CHANGED_TO_OPEN: usize = 12;

pub struct Documents {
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
    pub fn new() -> Self {
        Self { started: SystemTime::now(), known: HashMap::new(), open: VecDeque::new() }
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
        let changes = self.take_changes(scope, sources);
        for (path, _) in &changes {
            self.close(peer, path)?;
        }
        if !changes.is_empty() {
            let event = |(path, change): &(PathBuf, Change)| json!({"uri": uri(path), "type": *change as u8});
            let events: Vec<_> = changes.iter().map(event).collect();
            peer.notify("workspace/didChangeWatchedFiles", json!({"changes": events}))?;
        }

        let changed = changes.iter().filter(|(_, change)| *change != Change::Deleted).map(|(path, _)| path);
        let mut paths: Vec<_> = changed.take(MAX_CHANGED_TO_OPEN).cloned().collect();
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

    fn take_changes(&mut self, scope: &Path, sources: &[Source]) -> Vec<(PathBuf, Change)> {
        let present: HashSet<_> = sources.iter().map(|source| &source.path).collect();
        let gone = self.known.extract_if(|path, _| path.starts_with(scope) && !present.contains(path));
        let mut changes: Vec<_> = gone.map(|(path, _)| (path, Change::Deleted)).collect();
        for Source { path, changed } in sources {
            match self.known.insert(path.clone(), *changed) {
                None if *changed > self.started => changes.push((path.clone(), Change::Created)),
                Some(before) if before != *changed => changes.push((path.clone(), Change::Edited)),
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
        let Ok(bytes) = files::read_bytes(path, MAX_FILE_BYTES) else { return Ok(false) };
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
