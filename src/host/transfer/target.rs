//! The end of a folder's copy that is written: what it lacks, and putting folders, small files and links
//! in place. Nothing there is deleted, and nothing is written through a link below the folder.

use std::collections::{HashMap, HashSet};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::source::{Entry, Shape, SmallFile, link_target};
use super::{below, hash_of};
use crate::base::disk::{Kind, Links};
use crate::base::{Site, files};
use crate::call::{Call, DeniedPaths};
use crate::host::journal::{Existing, FileChange, Incoming, Replacement, Writer};
use crate::host::sandbox;

/// The reply says for each entry what `root` has in its place.
#[derive(Serialize, Deserialize)]
pub struct Compare {
    pub root: String,
    pub entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Counterpart {
    Missing,
    Different,
    Same,
    /// A file of the same size and mode, with this hash.
    Alike(String),
    /// The entry cannot be copied, for this reason.
    Barred(String),
    /// Nor can this one, because of the folder that it is in.
    InBarredFolder,
}

/// Makes the folders, then the files, then the links.
#[derive(Default, Serialize, Deserialize)]
pub struct PlaceEntries {
    pub root: String,
    /// Each has a path below the root, and its mode.
    pub folders: Vec<(String, u32)>,
    pub files: Vec<(String, u32, SmallFile)>,
    /// Each has a path, and where it leads.
    pub links: Vec<(String, String)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Placed {
    /// The paths that were not written, each with the reason.
    pub failures: Vec<(String, String)>,
    /// What was lost, or cannot be undone.
    pub notes: Vec<String>,
}

/// The folder that is being written.
struct Destination<'a> {
    site: &'a Site,
    call: &'a Call,
    denied: DeniedPaths<'a>,
    /// With its links resolved.
    root: PathBuf,
}

pub fn compare(site: &Site, Compare { root, entries }: Compare, call: &Call) -> Result<Vec<Counterpart>> {
    let destination = Destination::new(site, &root, call)?;
    let mut counterparts: Vec<Counterpart> = Vec::new();
    let mut index_of_folder = HashMap::new();
    let mut seen = HashSet::new();
    for entry in &entries {
        call.cancel.check()?;
        // The list comes from another machine, which must not get a file written through a link of its own.
        let path = Path::new(&entry.path);
        let parent = path.parent().map(|parent| index_of_folder.get(parent).copied());
        ensure!(parent != Some(None) && seen.insert(path), "the source's list of files is out of order");
        let counterpart = match parent.flatten().map(|index: usize| &counterparts[index]) {
            Some(Counterpart::Barred(_) | Counterpart::InBarredFolder) => Ok(Counterpart::InBarredFolder),
            parent => destination.counterpart(entry, matches!(parent, Some(Counterpart::Missing))),
        };
        if matches!(entry.shape, Shape::Folder { .. }) {
            index_of_folder.insert(path, counterparts.len());
        }
        counterparts.push(counterpart.unwrap_or_else(|error| Counterpart::Barred(format!("{error:#}"))));
    }
    Ok(counterparts)
}

pub fn place(site: &Site, request: PlaceEntries, call: &Call) -> Result<Placed> {
    let destination = Destination::new(site, &request.root, call)?;
    let mut placed = Placed::default();

    let mut folders = Vec::new();
    for (name, mode) in &request.folders {
        // Its owner must be able to fill it.
        folders
            .extend(placed.sift(name, destination.writable(name)).map(|path| (path, mode & 0o777 | 0o700)));
    }
    Writer::new(site, call).make_folders(&folders)?;

    let mut files = Vec::new();
    for (name, mode, file) in &request.files {
        let checked = destination.writable(name).and_then(|path| Ok((path, file.bytes()?)));
        files.extend(placed.sift(name, checked).map(|(path, bytes)| (name, path, mode & 0o777, bytes)));
    }
    // Together they cost one record of the journal. If that fails, each says for itself what is wrong.
    if destination.write_together(files.iter().map(|(_, path, mode, bytes)| (path, *mode, bytes))).is_err() {
        for (name, path, mode, bytes) in &files {
            call.cancel.check()?;
            let note = placed.sift(name, destination.write_alone(path, *mode, bytes)).flatten();
            placed.notes.extend(note.map(|note| format!("{name}: {note}")));
        }
    }

    let mut links = Vec::new();
    for (name, target) in &request.links {
        links.extend(placed.sift(name, destination.place_for_link(name)).map(|path| (path, target.as_str())));
    }
    Writer::new(site, call).write_links(&links)?;
    Ok(placed)
}

impl<'a> Destination<'a> {
    fn new(site: &'a Site, root: &str, call: &'a Call) -> Result<Self> {
        let written = site.resolve(root);
        call.denied_at(site).check(&written, true)?;
        let root = sandbox::check_write(&written, call.permit.confinement, site)?;
        Ok(Self { site, call, denied: call.denied_at(site).walking(&root), root })
    }

    fn counterpart(&self, entry: &Entry, is_folder_missing: bool) -> Result<Counterpart> {
        let path = below(&self.root, &entry.path)?;
        self.denied.check(&path, true)?;
        if is_folder_missing {
            return Ok(Counterpart::Missing);
        }
        let facts = match self.site.inspect(&path, Links::Keep) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Counterpart::Missing),
            facts => facts?,
        };
        Ok(match (&entry.shape, facts.kind) {
            (Shape::Folder { .. }, Kind::Folder) => Counterpart::Same,
            (Shape::File { mode, size }, Kind::File)
                if *size == facts.size && *mode == facts.mode & 0o777 =>
            {
                Counterpart::Alike(hash_of(self.site, &path, &self.call.cancel)?)
            }
            (Shape::Link { target }, Kind::Link) if link_target(self.site, &path)? == *target => {
                Counterpart::Same
            }
            (Shape::File { .. }, Kind::File) | (Shape::Link { .. }, Kind::Link) => Counterpart::Different,
            (_, Kind::Folder) => Counterpart::Barred("a folder is in its place".into()),
            (_, Kind::File) => Counterpart::Barred("a file is in its place".into()),
            (_, Kind::Link) => Counterpart::Barred("a link is in its place".into()),
            (_, Kind::Other) => Counterpart::Barred("a pipe, a socket or a device is in its place".into()),
        })
    }

    fn writable(&self, name: &str) -> Result<PathBuf> {
        let path = below(&self.root, name)?;
        ensure!(self.check_access(&path)? == path, "a link is on its way");
        Ok(path)
    }

    fn place_for_link(&self, name: &str) -> Result<PathBuf> {
        let path = below(&self.root, name)?;
        let folder = Path::new(name).parent().and_then(Path::to_str).context("it has no name")?;
        self.writable(folder)?;
        self.check_access(&path)?;
        let there = self.site.inspect(&path, Links::Keep);
        ensure!(!there.is_ok_and(|facts| facts.kind != Kind::Link), "something else is in its place");
        Ok(path)
    }

    /// Returns where `path` really leads.
    fn check_access(&self, path: &Path) -> Result<PathBuf> {
        self.denied.check(path, true)?;
        sandbox::check_write(path, self.call.permit.confinement, self.site)
    }

    fn write_together<'f>(&self, files: impl Iterator<Item = (&'f PathBuf, u32, &'f Vec<u8>)>) -> Result<()> {
        let writer = Writer::new(self.site, self.call);
        let mut changes = Vec::new();
        for (path, mode, bytes) in files {
            let old = Existing::on(self.site, path)?;
            if let Some(old) = &old {
                old.check_writable(path)?;
            }
            let file = Replacement { path: path.clone(), old, bytes: bytes.clone() };
            changes.push(FileChange::Write { file, mode: Some(mode) });
        }
        if changes.is_empty() { Ok(()) } else { writer.write_all(None, &changes) }
    }

    /// Returns a note on what was lost, if anything was.
    fn write_alone(&self, path: &Path, mode: u32, bytes: &[u8]) -> Result<Option<String>> {
        let mut incoming =
            Incoming::open(self.site, path.to_str().context("the path is not UTF-8")?, self.call)?;
        incoming.write_all(bytes)?;
        Ok(incoming.commit(|_| mode)?.note)
    }
}

impl Placed {
    /// What `outcome` holds, or else `None`, with its error noted under `name`.
    fn sift<T>(&mut self, name: &str, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.failures.push((name.into(), format!("{error:#}")))).ok()
    }
}

impl SmallFile {
    fn bytes(&self) -> Result<Vec<u8>> {
        let bytes =
            BASE64_STANDARD.decode(&self.base64).ok().filter(|bytes| files::digest(bytes) == self.hash);
        bytes.context("it arrived damaged; copy it again")
    }
}
