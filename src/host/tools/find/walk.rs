//! Walking a folder as a search does: in name order, hidden files included, and less what ignore files name.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use ignore::gitignore::GitignoreBuilder;
use ignore::{DirEntry, WalkBuilder};

use super::plain_sh::{self, EntryKind};
use crate::base::{Cancel, Site};

/// The files in a folder whose rules the walk follows.
const IGNORE_FILES: [&str; 3] = [".git/info/exclude", ".gitignore", ".ignore"];

/// How deep, and among how many names, examples of ignored files are looked for.
const EXAMPLE_DEPTH: usize = 3;
const MAX_COMPARED: usize = 20_000;

/// What a walk meets, folders apart.
pub enum Found {
    File(PathBuf),
    /// It is not followed.
    Link(PathBuf),
    /// A pipe, a socket or a device.
    Special(PathBuf),
    Unreadable,
}

/// Everything below `root`, or `root` itself if it is a file.
pub fn walk(site: &Site, root: &Path, cancel: &Cancel) -> io::Result<Box<dyn Iterator<Item = Found>>> {
    Ok(match site.plain_sh() {
        Some(sh) => Box::new(plain_sh::list(site, sh, root, None, cancel)?.into_found().into_iter()),
        None => Box::new(walk_here(root)),
    })
}

fn walk_here(root: &Path) -> impl Iterator<Item = Found> + use<> {
    walker(root).build().filter_map(|entry| match entry {
        Ok(entry) => match entry.file_type() {
            Some(kind) if kind.is_dir() => None,
            Some(kind) if kind.is_file() => Some(Found::File(entry.into_path())),
            Some(kind) if kind.is_symlink() => Some(Found::Link(entry.into_path())),
            _ => Some(Found::Special(entry.into_path())),
        },
        Err(error) if error.is_io() => Some(Found::Unreadable),
        // A bad line in an ignore file leaves nothing out.
        Err(_) => None,
    })
}

/// At most `limit` of the paths within `depth` levels of `dir`, relative to it. Folders end in a slash.
pub fn list(site: &Site, dir: &Path, depth: usize, limit: usize, cancel: &Cancel) -> io::Result<Vec<String>> {
    if let Some(sh) = site.plain_sh() {
        let listing = plain_sh::list(site, sh, dir, Some(depth), cancel)?;
        if listing.entries.is_empty() && listing.unreadable > 0 {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let entries = listing.entries.iter().take(limit);
        return Ok(entries
            .map(|(path, kind)| relative_name(path, *kind == EntryKind::Folder, dir))
            .collect());
    }
    // The walk would pass over this error.
    dir.read_dir()?;
    let entries = walker(dir).max_depth(Some(depth)).build().flatten().skip(1);
    Ok(entries.take(limit).map(|entry| relative_name(entry.path(), is_folder(&entry), dir)).collect())
}

/// Some of the files and folders near the top of `root` that a walk leaves out as ignored.
pub fn ignored_examples(root: &Path, limit: usize) -> Vec<PathBuf> {
    let entries = walker(root).max_depth(Some(EXAMPLE_DEPTH)).build().flatten();
    let walked: Vec<DirEntry> = entries.take(MAX_COMPARED).collect();
    if walked.len() == MAX_COMPARED {
        return Vec::new();
    }
    let walked_paths: HashSet<&Path> = walked.iter().map(DirEntry::path).collect();
    let mut ignored = Vec::new();
    for folder in walked.iter().filter(|entry| is_folder(entry) && entry.depth() < EXAMPLE_DEPTH) {
        let Ok(children) = folder.path().read_dir() else { continue };
        for child in children.flatten().take(MAX_COMPARED) {
            if child.file_name() != ".git" && !walked_paths.contains(child.path().as_path()) {
                ignored.push((folder.depth(), child.path()));
            }
        }
    }
    ignored.sort();
    ignored.into_iter().take(limit).map(|(_, path)| path).collect()
}

/// The caller has asked for `root`, so rules that would hide all of it do not apply. Those may be a
/// project's (`build/*`), the folder's own (`*` in a virtualenv), or those of a repository of dotfiles
/// in the home directory.
pub fn walker(root: &Path) -> WalkBuilder {
    let repository = root.ancestors().find(|dir| dir.join(".git").exists());
    let mut walker = WalkBuilder::new(root);
    walker.hidden(false).require_git(repository.is_some());
    walker.filter_entry(|entry| entry.file_name() != ".git").sort_by_file_name(Ord::cmp);
    if repository == Some(root) {
        return walker;
    }
    let mut folders_above =
        root.ancestors().skip(1).take_while(|dir| repository.is_none_or(|top| dir.starts_with(top)));
    if folders_above.any(|dir| hides_all_of(dir, root)) {
        walker.parents(false).require_git(false);
    }
    if hides_all_of(root, root) {
        walker.git_ignore(false).ignore(false);
    }
    walker
}

/// Whether the ignore files in `dir` would hide a file in `root`, whatever its name.
fn hides_all_of(dir: &Path, root: &Path) -> bool {
    let mut rules = GitignoreBuilder::new(dir);
    for name in IGNORE_FILES {
        // The error is that of a file that is missing, as most are, or of a bad line.
        let _ = rules.add(dir.join(name));
    }
    let any_file = root.join("a-name-that-no-rule-spells-out");
    rules.build().is_ok_and(|rules| rules.matched_path_or_any_parents(any_file, false).is_ignore())
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

fn relative_name(path: &Path, is_folder: bool, dir: &Path) -> String {
    format!("{}{}", path.strip_prefix(dir).unwrap_or(path).display(), if is_folder { "/" } else { "" })
}
