//! Keeps a server's picture of the files true. Most servers leave it to their client to watch for
//! changes, and some know only the files that have been opened.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use serde_json::json;

use super::protocol::{about_file, uri};
use super::servers::{Server, extension};
use super::sources::{self, Source};
use crate::base::files;
use crate::rpc::{self, Peer};

const MAX_OPEN: usize = 24;
const MAX_CHANGED_TO_OPEN: usize = 12;

pub struct Documents {
    /// See [`Server::ignores_changes`].
    ignores_changes: bool,
    /// What changed before the server started, it has read for itself.
    started: SystemTime,
    /// When each file had last changed, as far as the server has been told.
    known: HashMap<PathBuf, SystemTime>,
    /// The most recently wanted last.
    open: VecDeque<OpenFile>,
    last_version: i64,
}

/// When the server was given a file's present text, and the number by which it knows that text.
#[derive(Clone, Copy)]
pub struct Version {
    pub number: i64,
    pub sent: Instant,
}

pub struct Synced {
    /// The files that the server must have read before its answer counts.
    pub opened: Vec<PathBuf>,
    /// Whether the server was told anything that it did not know.
    pub had_news: bool,
}

struct OpenFile {
    path: PathBuf,
    digest: String,
    version: Version,
}

/// The numbers are the protocol's.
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
            last_version: 0,
        }
    }

    /// Whether more files have changed, as after a checkout, than can be opened for a server that
    /// rereads none by itself.
    pub fn need_a_restart(&self, scope: &Path, sources: &[Source]) -> bool {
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
        let version_before = self.last_version;
        let changes = self.changes(scope, sources);
        let mut to_open = Vec::new();
        for (path, change) in &changes {
            self.known.remove(path);
            let needs_opening = self.ignores_changes || *change != Change::Deleted;
            if needs_opening && to_open.len() < MAX_CHANGED_TO_OPEN {
                to_open.push(path.clone());
            } else {
                // For as long as a file is open, the server does not look at the disk.
                self.close(peer, path)?;
            }
        }
        self.known.extend(sources.iter().map(|source| (source.path.clone(), source.changed)));
        if !changes.is_empty() {
            let events: Vec<_> = changes
                .iter()
                .map(|(path, change)| json!({"uri": uri(path), "type": *change as u8}))
                .collect();
            peer.notify("workspace/didChangeWatchedFiles", json!({"changes": events}))?;
        }

        // The likeliest file is opened last, so that it is the last to be closed.
        to_open.extend(wanted.iter().rev().map(|source| source.path.clone()));
        // Some servers load no project until one of its files is open.
        if to_open.is_empty()
            && self.open.is_empty()
            && let Some(first) = sources.first()
        {
            to_open.push(first.path.clone());
        }
        for path in &to_open {
            self.show_from_disk(peer, path)?;
        }
        to_open.retain(|path| self.position(path).is_some());
        Ok(Synced { opened: to_open, had_news: !changes.is_empty() || self.last_version > version_before })
    }

    /// Makes `text` the server's picture of `path`, opening the file if need be.
    pub fn show(&mut self, peer: &Peer, path: &Path, text: &str) -> Result<Version, rpc::Error> {
        let digest = files::digest(text.as_bytes());
        let earlier = self.position(path).and_then(|position| self.open.remove(position));
        let version = match earlier {
            Some(earlier) if earlier.digest == digest => earlier.version,
            Some(_) => {
                let version = self.next_version();
                let document = json!({"uri": uri(path), "version": version.number});
                let params = json!({"textDocument": document, "contentChanges": [{"text": text}]});
                peer.notify("textDocument/didChange", params)?;
                version
            }
            None => {
                if self.open.len() == MAX_OPEN {
                    let least_wanted = self.open[0].path.clone();
                    self.close(peer, &least_wanted)?;
                }
                let version = self.next_version();
                let document = json!({
                    "uri": uri(path),
                    "languageId": language_id(&extension(path)),
                    "version": version.number,
                    "text": text,
                });
                peer.notify("textDocument/didOpen", json!({"textDocument": document}))?;
                version
            }
        };
        self.open.push_back(OpenFile { path: path.into(), digest, version });
        Ok(version)
    }

    fn show_from_disk(&mut self, peer: &Peer, path: &Path) -> Result<(), rpc::Error> {
        let text = match sources::read(path) {
            Ok(text) => text,
            // A deleted file is shown as empty, so that the server drops its symbols. Otherwise it would
            // go on placing them there, and not in the file to which they were moved.
            Err(error) if files::is_missing(&error) => String::new(),
            Err(_) => return self.close(peer, path),
        };
        self.show(peer, path, &text)?;
        Ok(())
    }

    fn close(&mut self, peer: &Peer, path: &Path) -> Result<(), rpc::Error> {
        let Some(position) = self.position(path) else { return Ok(()) };
        self.open.remove(position);
        peer.notify("textDocument/didClose", about_file(path))
    }

    fn changes(&self, scope: &Path, sources: &[Source]) -> Vec<(PathBuf, Change)> {
        let present: HashSet<_> = sources.iter().map(|source| &source.path).collect();
        let mut changes = Vec::new();
        for path in self.known.keys() {
            if path.starts_with(scope) && !present.contains(path) {
                changes.push((path.clone(), Change::Deleted));
            }
        }
        for Source { path, changed } in sources {
            match self.known.get(path) {
                None if *changed > self.started => changes.push((path.clone(), Change::Created)),
                Some(before) if before != changed => changes.push((path.clone(), Change::Edited)),
                _ => {}
            }
        }
        changes
    }

    fn position(&self, path: &Path) -> Option<usize> {
        self.open.iter().position(|file| file.path == path)
    }

    fn next_version(&mut self) -> Version {
        self.last_version += 1;
        Version { number: self.last_version, sent: Instant::now() }
    }
}

/// The protocol's name for the language of files with this extension.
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
