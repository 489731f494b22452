//! Finds the files of a store, which people may sort into folders of their own.

use std::fs::{self, DirEntry, Metadata};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use crate::base::{files, text};

const EXTENSIONS: [&str; 3] = ["md", "markdown", "txt"];
/// This also ends a cycle of links.
const MAX_DEPTH: usize = 8;
const MAX_ID_CHARS: usize = 80;

/// A file that should hold a memory.
pub struct MemoryFile {
    pub path: PathBuf,
    pub metadata: Metadata,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Follow,
    /// For a project's store: a link that came with a clone could name any file of the user's.
    Refuse,
}

/// What `dir` holds, less writes in progress and the files that editors and desktops leave behind.
/// A folder that does not exist is empty.
pub fn list(dir: &Path) -> Result<Vec<DirEntry>> {
    let listed = fs::read_dir(dir).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
    let mut entries = match listed.with_context(|| format!("cannot list {}", dir.display())) {
        Ok(entries) => entries,
        Err(error) if files::is_missing(&error) => return Ok(Vec::new()),
        Err(error) => return Err(error),
    };
    entries.retain(|entry| {
        let name = entry.file_name();
        let name = name.as_encoded_bytes();
        !name.starts_with(b".") && !name.ends_with(b"~")
    });
    Ok(entries)
}

/// `entry` itself, or every file below it if it is a folder. What cannot be a memory is an error.
pub fn files_at(entry: &DirEntry, links: Links) -> Vec<Result<MemoryFile>> {
    let mut found = Vec::new();
    if let Err(error) = collect(entry, links, 0, &mut found) {
        found.push(Err(error));
    }
    found
}

fn collect(entry: &DirEntry, links: Links, depth: usize, found: &mut Vec<Result<MemoryFile>>) -> Result<()> {
    let path = entry.path();
    let cannot_use = |reason: &str| anyhow!("{} {reason}", path.display());
    let mut metadata = entry.metadata().with_context(|| format!("cannot read {}", path.display()))?;
    if metadata.is_symlink() {
        if links == Links::Refuse {
            return Err(cannot_use("is a link; put the file itself there"));
        }
        metadata = fs::metadata(&path).map_err(|_| cannot_use("is a link that leads nowhere"))?;
    }

    if !metadata.is_dir() {
        let extension = path.extension().unwrap_or_default();
        if !EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
            return Err(cannot_use("is not named like a memory; end its name with `.md`"));
        }
        found.push(Ok(MemoryFile { path, metadata }));
        return Ok(());
    }
    if depth == MAX_DEPTH {
        return Err(cannot_use(&format!("lies over {MAX_DEPTH} folders deep; move it up")));
    }
    for inner in list(&path)? {
        if let Err(error) = collect(&inner, links, depth + 1, found) {
            found.push(Err(error));
        }
    }
    Ok(())
}

/// A memory's id is its file's name without the extension, so a copied file is a second memory.
pub fn id_of(path: &Path) -> String {
    text::one_line(&path.file_stem().unwrap_or_default().to_string_lossy(), MAX_ID_CHARS)
}

/// Whether `name` is the file's id, or the end of its path, as `work/notes` and `notes.md` are.
pub fn is_named(path: &Path, name: &str) -> bool {
    let name = name.to_lowercase();
    let whole = path.to_string_lossy().to_lowercase();
    let without_extension = path.with_extension("").to_string_lossy().to_lowercase();
    let ending = format!("/{}", name.trim_start_matches('/'));
    id_of(path).to_lowercase() == name || whole.ends_with(&ending) || without_extension.ends_with(&ending)
}

/// The error for a name that fits several files.
pub fn ambiguous<'a>(name: &str, paths: impl Iterator<Item = &'a Path>) -> anyhow::Error {
    let mut paths: Vec<_> = paths.map(|path| path.display().to_string()).collect();
    paths.sort();
    anyhow!(
        "`{}` fits {} memories, so none was chosen. Give one of these paths as the id: {}",
        text::one_line(name, MAX_ID_CHARS),
        paths.len(),
        text::clip(&paths.join(", "), 2000)
    )
}
