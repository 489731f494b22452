//! The two ends of `copy_file`: a file read in chunks, and one staged until its checksum matches.

pub mod source;
pub mod target;

use std::collections::{BTreeMap, HashMap};
use std::io::{Read, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use self::source::{HashFiles, ListFolder, Listing, ReadFiles, SmallFile};
use self::target::{Compare, Counterpart, PlaceEntries, Placed};
use super::journal::{Incoming, diff};
use crate::base::disk::{Facts, Kind, Links};
use crate::base::{Cancel, Site, lock, text};
use crate::call::{Call, Effect};
use crate::host::sandbox;
use crate::tool::{Operation, Services};

/// The most that is read of a file that claims to be empty, as those in /proc do.
pub const UNSIZED_BYTES: u64 = 64 << 20;
const CHUNK_BYTES: u64 = 256 * 1024;
const MAX_PREVIEWED_BYTES: u64 = 64 << 10;
const MAX_OPEN: usize = 64;
const MAX_EARLY_CHUNKS: usize = 32;
const NOT_OPEN: &str = "no such copy is under way";

#[derive(Serialize, Deserialize)]
pub struct OpenSource {
    pub path: String,
}

#[derive(Serialize, Deserialize)]
pub struct SourceFile {
    pub handle: u64,
    pub name: String,
    pub size: u64,
    pub mode: u32,
    /// All of a small text file, for an approval's diff.
    pub text: Option<String>,
}

/// Ends the reading and says what was read.
#[derive(Serialize, Deserialize)]
pub struct CloseSource {
    pub handle: u64,
}

#[derive(Serialize, Deserialize)]
pub struct SourceSummary {
    pub size: u64,
    pub hash: String,
    pub changed_meanwhile: bool,
}

/// If `path` is a directory or ends in `/`, the file is called `name` inside it.
#[derive(Clone, Serialize, Deserialize)]
pub struct OpenTarget {
    pub path: String,
    pub name: String,
    pub mode: u32,
    /// The source's, for the preview.
    pub text: Option<String>,
    /// It gets `mode` even if that is wider than the old file's. Only a host that copies folders knows this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_exact_mode: bool,
}

/// The reply is the hash of the file that `target` would replace, if that has this size and would keep
/// its mode.
#[derive(Serialize, Deserialize)]
pub struct HashTarget {
    pub target: OpenTarget,
    pub size: u64,
}

/// Puts the staged file in place if it has this checksum.
#[derive(Serialize, Deserialize)]
pub struct CommitTarget {
    pub handle: u64,
    pub hash: String,
}

#[derive(Serialize, Deserialize)]
pub struct Committed {
    pub path: String,
    /// The mode that the file was given. An older host does not say, and gives it the source's.
    #[serde(default)]
    pub mode: Option<u32>,
    /// What was lost, or cannot be undone.
    pub note: Option<String>,
}

/// Forgets either end, removing a staged file.
#[derive(Serialize, Deserialize)]
pub struct Abandon {
    pub handle: u64,
}

/// Where a payload belongs. A read takes no offset: it gets the next chunk and is told which.
#[derive(Serialize, Deserialize)]
pub struct Chunk {
    pub handle: u64,
    #[serde(default)]
    pub offset: u64,
}

macro_rules! operations {
    ($($operation:ty = $method:literal, $effect:ident -> $reply:ty;)*) => {$(
        impl Operation for $operation {
            const METHOD: &str = $method;
            const EFFECT: Effect = Effect::$effect;
            type Reply = $reply;
        }
    )*};
}

operations! {
    OpenSource = "copy/open_source", Read -> SourceFile;
    CloseSource = "copy/close_source", Read -> SourceSummary;
    OpenTarget = "copy/open_target", Write -> u64;
    CommitTarget = "copy/commit", Write -> Committed;
    Abandon = "copy/abandon", Record -> ();
    HashTarget = "copy/hash_target", Read -> Option<String>;
    ListFolder = "copy/list_folder", Read -> Option<Listing>;
    HashFiles = "copy/hash_files", Read -> Vec<Option<String>>;
    ReadFiles = "copy/read_files", Read -> Vec<Result<SmallFile, String>>;
    Compare = "copy/compare", Read -> Vec<Counterpart>;
    PlaceEntries = "copy/place", Write -> Placed;
}

pub(super) struct Transfers {
    site: Site,
    next_handle: AtomicU64,
    sources: Mutex<HashMap<u64, Arc<Mutex<Source>>>>,
    targets: Mutex<HashMap<u64, Arc<Mutex<Target>>>>,
}

struct Source {
    file: Box<dyn Read + Send>,
    path: PathBuf,
    /// As they were when the file was opened.
    facts: Facts,
    /// A log that keeps growing is copied up to the size it had.
    end: u64,
    position: u64,
    hasher: blake3::Hasher,
}

struct Target {
    incoming: Incoming,
    /// Chunks that overtook another on their way through the pools, by offset.
    early: BTreeMap<u64, Vec<u8>>,
    real: PathBuf,
    source_mode: u32,
    has_exact_mode: bool,
}

impl Transfers {
    pub fn install(services: &mut Services, site: &Site) -> Arc<Self> {
        let transfers = Arc::new(Self {
            site: site.clone(),
            next_handle: AtomicU64::new(1),
            sources: Mutex::default(),
            targets: Mutex::default(),
        });
        let this = transfers.clone();
        services.add_operation(move |request, call| this.open_source(request, call));
        let this = transfers.clone();
        services.add_operation(move |request, _| this.close_source(request));
        let this = transfers.clone();
        services.add_operation(move |request, call| this.open_target(request, call));
        let this = transfers.clone();
        services.add_preview(move |request, call| this.describe_target(request, call));
        let this = transfers.clone();
        services.add_operation(move |request, _| this.commit(request));
        let this = transfers.clone();
        services.add_operation(move |Abandon { handle }, _| {
            lock(&this.sources).remove(&handle);
            lock(&this.targets).remove(&handle);
            Ok(())
        });
        let this = transfers.clone();
        services.add_operation(move |request, call| this.hash_target(request, call));
        let this = transfers.clone();
        services.add_operation(move |request, call| source::list(&this.site, request, call));
        let this = transfers.clone();
        services.add_operation(move |request, call| source::hash(&this.site, request, call));
        let this = transfers.clone();
        services.add_operation(move |request, call| Ok(source::read(&this.site, request, call)));
        let this = transfers.clone();
        services.add_operation(move |request, call| target::compare(&this.site, request, call));
        let this = transfers.clone();
        services.add_operation(move |request, call| target::place(&this.site, request, call));
        transfers
    }

    /// No bytes mean the end of the file.
    pub fn read(&self, Chunk { handle, .. }: Chunk) -> Result<(Chunk, Vec<u8>)> {
        let source = lock(&self.sources).get(&handle).cloned().context(NOT_OPEN)?;
        let mut source = lock(&source);
        let offset = source.position;
        let length = CHUNK_BYTES.min(source.end - offset);
        let mut bytes = Vec::with_capacity(length as usize);
        source.file.by_ref().take(length).read_to_end(&mut bytes).context("cannot read the file")?;
        source.hasher.update(&bytes);
        source.position += bytes.len() as u64;
        Ok((Chunk { handle, offset }, bytes))
    }

    pub fn write(&self, Chunk { handle, offset }: Chunk, bytes: Vec<u8>) -> Result<()> {
        let target = lock(&self.targets).get(&handle).cloned().context(NOT_OPEN)?;
        let Target { incoming, early, real, .. } = &mut *lock(&target);
        ensure!(
            early.len() < MAX_EARLY_CHUNKS && bytes.len() as u64 <= CHUNK_BYTES,
            "a chunk is out of place"
        );
        early.insert(offset, bytes);
        while let Some(bytes) = early.remove(&incoming.bytes()) {
            incoming.write_all(&bytes).with_context(|| format!("cannot write {}", self.site.show(real)))?;
        }
        Ok(())
    }

    pub fn abandon_all(&self) {
        lock(&self.targets).clear();
    }

    fn open_source(&self, OpenSource { path }: OpenSource, call: &Call) -> Result<SourceFile> {
        let path = self.site.resolve(path);
        call.denied_at(&self.site).check(&path, false)?;
        let open = || {
            let facts = self.site.inspect(&path, Links::Follow)?;
            ensure!(facts.kind == Kind::File, "it is not a regular file");
            Ok((facts, self.site.open(&path, &facts)?))
        };
        let (facts, file) = open().with_context(|| format!("cannot read {}", self.site.show(&path)))?;
        let size = facts.size;
        let end = if size == 0 { UNSIZED_BYTES } else { size };
        let source =
            Source { file, path: path.clone(), facts, end, position: 0, hasher: blake3::Hasher::new() };
        Ok(SourceFile {
            handle: self.keep(&self.sources, Mutex::new(source))?,
            name: path.file_name().unwrap_or_default().to_string_lossy().into(),
            size,
            mode: facts.mode & 0o777,
            text: if size > 0 { small_text(&self.site, &path) } else { None },
        })
    }

    fn close_source(&self, CloseSource { handle }: CloseSource) -> Result<SourceSummary> {
        let source = lock(&self.sources).remove(&handle).context(NOT_OPEN)?;
        let source = lock(&source);
        Ok(SourceSummary {
            size: source.position,
            hash: source.hasher.finalize().to_string(),
            changed_meanwhile: self
                .site
                .inspect(&source.path, Links::Follow)
                .is_ok_and(|now| now != source.facts),
        })
    }

    fn describe_target(&self, request: OpenTarget, call: &Call) -> Result<String> {
        let real = self.destination(&request, call)?;
        let old = self.site.inspect(&real, Links::Follow).ok();
        let mut description = format!("{}, ", real.display());
        match &old {
            None => description += "a new file",
            Some(old) => {
                description += &format!("replacing a file of {}", text::size(old.size));
                let old_mode = old.mode & 0o777;
                let new_mode = Incoming::mode_for(request.mode, Some(old_mode));
                if new_mode != old_mode {
                    description += &format!(", and its mode {old_mode:o} with {new_mode:o}");
                }
            }
        }
        let old_text = small_text(&self.site, &real);
        if let Some(new_text) = &request.text
            && (old.is_none() || old_text.is_some())
        {
            let old_bytes = old_text.as_ref().map(String::as_bytes);
            description += "\n";
            description += &diff::between(&self.site.show(&real), old_bytes, Some(new_text.as_bytes()));
        }
        Ok(description.trim_end().into())
    }

    fn hash_target(&self, HashTarget { target, size }: HashTarget, call: &Call) -> Result<Option<String>> {
        let real = self.destination(&target, call)?;
        let is_alike = self.site.inspect(&real, Links::Follow).is_ok_and(|old| {
            let mode = old.mode & 0o777;
            old.size == size && Incoming::mode_for(target.mode, Some(mode)) == mode
        });
        Ok(is_alike.then(|| hash_of(&self.site, &real, &call.cancel).ok()).flatten())
    }

    fn open_target(&self, request: OpenTarget, call: &Call) -> Result<u64> {
        let real = self.destination(&request, call)?;
        let incoming = Incoming::open(&self.site, real.to_str().context("the path is not UTF-8")?, call)?;
        let OpenTarget { mode: source_mode, has_exact_mode, .. } = request;
        let target = Target { incoming, early: BTreeMap::new(), real, source_mode, has_exact_mode };
        self.keep(&self.targets, Mutex::new(target))
    }

    fn commit(&self, CommitTarget { handle, hash }: CommitTarget) -> Result<Committed> {
        let target = lock(&self.targets).remove(&handle).and_then(Arc::into_inner);
        let Target { incoming, real, source_mode, has_exact_mode, .. } =
            target.and_then(|end| end.into_inner().ok()).context(NOT_OPEN)?;
        ensure!(incoming.hash() == hash, "the copy arrived damaged, so nothing was replaced. Copy it again");
        let placed =
            incoming.commit(|old| Incoming::mode_for(source_mode, old.filter(|_| !has_exact_mode)))?;
        Ok(Committed { path: real.display().to_string(), mode: Some(placed.mode), note: placed.note })
    }

    fn destination(&self, request: &OpenTarget, call: &Call) -> Result<PathBuf> {
        let mut path = self.site.resolve(&request.path);
        if request.path.ends_with('/') || self.site.is_dir(&path) {
            // The name comes from another machine, which must not choose the directory.
            path.push(Path::new(&request.name).file_name().context("give the new file's name in to_path")?);
        }
        call.denied_at(&self.site).check(&path, true)?;
        sandbox::check_write(&path, call.permit.confinement, &self.site)
    }

    /// Files one end of a copy under a new handle.
    fn keep<T>(&self, table: &Mutex<HashMap<u64, Arc<T>>>, end: T) -> Result<u64> {
        let mut table = lock(table);
        ensure!(table.len() < MAX_OPEN, "{MAX_OPEN} copies are under way on this host; wait for one to end");
        let handle = self.next_handle.fetch_add(1, Ordering::Relaxed);
        table.insert(handle, Arc::new(end));
        Ok(handle)
    }
}

/// The path that `name` has in the folder `root`. The name comes from another machine, and must stay inside.
fn below(root: &Path, name: &str) -> Result<PathBuf> {
    let parts = Path::new(name).components();
    ensure!(
        parts.clone().all(|part| matches!(part, Component::Normal(_))),
        "its name leads out of the folder"
    );
    Ok(root.components().chain(parts).collect())
}

fn hash_of(site: &Site, path: &Path, cancel: &Cancel) -> Result<String> {
    const BETWEEN_CHECKS_BYTES: u64 = 16 << 20;
    let facts = site.inspect(path, Links::Follow)?;
    ensure!(facts.kind == Kind::File, "it is not a regular file");
    let mut file = site.open(path, &facts)?.take(facts.size);
    let mut hasher = blake3::Hasher::new();
    loop {
        cancel.check()?;
        let before = hasher.count();
        if hasher.update_reader(file.by_ref().take(BETWEEN_CHECKS_BYTES))?.count() == before {
            return Ok(hasher.finalize().to_string());
        }
    }
}

fn small_text(site: &Site, path: &Path) -> Option<String> {
    let facts = site.inspect(path, Links::Follow).ok()?;
    if facts.kind != Kind::File || facts.size > MAX_PREVIEWED_BYTES {
        return None;
    }
    let mut text = String::new();
    site.open(path, &facts).ok()?.take(MAX_PREVIEWED_BYTES).read_to_string(&mut text).ok()?;
    Some(text)
}
