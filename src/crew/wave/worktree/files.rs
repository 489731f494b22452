//! Copying a project's files into a worktree, and reading back what became of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ignore::WalkBuilder;

use crate::base::{Cancel, files, text};
use crate::host::repository::Repository;
use crate::host::sandbox;
use crate::host::tools::editor::apply_edits;
use crate::host::wave::SubmittedFile;

const MAX_FILES: usize = 100_000;
const MAX_BYTES: u64 = 2 << 30;
const MAX_CHANGED_FILE_BYTES: u64 = 8 << 20;
const NODE_MODULES: &str = "node_modules";
/// Running the tests makes these, even in a project that does not ignore them.
const NEVER_HANDED_IN: [&str; 4] = [".git", NODE_MODULES, "__pycache__", ".pytest_cache"];

#[derive(PartialEq, Eq)]
pub enum FileState {
    File { hash: String, is_executable: bool },
    Link(PathBuf),
}

impl FileState {
    /// `None` unless there is a regular file or a link at `path`.
    pub fn of(path: &Path) -> Result<Option<Self>> {
        let metadata = match path.symlink_metadata() {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            metadata => metadata.with_context(|| format!("cannot read {}", path.display()))?,
        };
        if metadata.is_symlink() {
            return Ok(Some(Self::Link(fs::read_link(path)?)));
        }
        if !metadata.is_file() {
            return Ok(None);
        }
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let hash = blake3::Hasher::new().update_reader(file)?.finalize().to_string();
        Ok(Some(Self::File { hash, is_executable: metadata.permissions().mode() & 0o100 != 0 }))
    }
}

/// Copies each file that git tracks or would offer to add, as it is on disk. Returns their states.
pub fn copy_project(
    project: &Repository,
    root: &Path,
    cancel: &Cancel,
) -> Result<BTreeMap<PathBuf, FileState>> {
    let mut paths = BTreeSet::new();
    for path in project.paths(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"])? {
        let source = project.root.join(&path);
        if source.is_dir() && !source.is_symlink() {
            // Git lists a submodule as one entry.
            paths.extend(list_files(&source)?.iter().map(|inner| path.join(inner)));
        } else {
            paths.insert(path);
        }
    }
    paths.retain(|path| !project.is_denied(path));
    let size_of =
        |path: &PathBuf| project.root.join(path).symlink_metadata().map_or(0, |metadata| metadata.len());
    ensure!(
        paths.len() <= MAX_FILES && paths.iter().map(size_of).sum::<u64>() <= MAX_BYTES,
        "the project holds over {MAX_FILES} files or {}; leave `worktree` out",
        text::size(MAX_BYTES)
    );

    let mut states = BTreeMap::new();
    for path in paths {
        cancel.check()?;
        let source = project.root.join(&path);
        let target = root.join(&path);
        copy_file(&source, &target, root).with_context(|| format!("cannot copy {}", source.display()))?;
        if let Some(state) = FileState::of(&target)? {
            states.insert(path, state);
        }
    }
    link_node_modules(project.root, root, &states);
    Ok(states)
}

fn copy_file(source: &Path, target: &Path, root: &Path) -> Result<()> {
    // Git still lists a file that was deleted, or whose folder has become a link.
    let Ok(metadata) = source.symlink_metadata() else { return Ok(()) };
    let folder = target.parent().unwrap_or(root);
    if sandbox::real_path(folder)? != folder {
        return Ok(());
    }
    fs::create_dir_all(folder)?;
    if metadata.is_symlink() {
        symlink(fs::read_link(source)?, target)?;
    } else if metadata.is_file() {
        fs::copy(source, target)?;
    }
    Ok(())
}

/// A JavaScript project cannot be tested without its packages, and they are too many to copy. The worker
/// can read them through a link, but not write to them.
fn link_node_modules(project_root: &Path, root: &Path, copied: &BTreeMap<PathBuf, FileState>) {
    for manifest in copied.keys().filter(|path| path.ends_with("package.json")) {
        let packages = manifest.with_file_name(NODE_MODULES);
        if project_root.join(&packages).is_dir() {
            // This fails where git tracks the packages, which are then there already.
            let _ = symlink(project_root.join(&packages), root.join(&packages));
        }
    }
}

/// The files and links below `root` that git would not ignore, by their paths from it. Git itself is not
/// asked, because a worker can make its repository's config run any program.
pub fn list_files(root: &Path) -> Result<BTreeSet<PathBuf>> {
    let walk = WalkBuilder::new(root)
        .hidden(false)
        .ignore(false)
        .parents(false)
        .require_git(false)
        .filter_entry(|entry| !NEVER_HANDED_IN.iter().any(|name| entry.file_name() == *name))
        .build();
    let mut paths = BTreeSet::new();
    for entry in walk {
        let entry = entry?;
        if entry.file_type().is_some_and(|kind| !kind.is_dir()) {
            paths.insert(entry.path().strip_prefix(root)?.to_owned());
        }
        ensure!(
            paths.len() <= 2 * MAX_FILES,
            "{} holds too many files that git does not ignore",
            root.display()
        );
    }
    Ok(paths)
}

/// The change from `before` to `now` of the file at `path`, which a wave is to know as `name`.
pub fn as_submitted(
    name: &str,
    path: &Path,
    before: Option<&FileState>,
    now: Option<&FileState>,
) -> Result<SubmittedFile> {
    let mut file = SubmittedFile { path: name.into(), ..SubmittedFile::default() };
    let (old_hash, was_executable) = match before {
        None => (None, false),
        Some(FileState::File { hash, is_executable }) => (Some(hash), *is_executable),
        Some(FileState::Link(_)) => bail!("it was a symbolic link, which a wave cannot change"),
    };
    match now {
        None => file.delete = true,
        Some(FileState::Link(_)) => bail!("it is a symbolic link, which a wave cannot make"),
        Some(FileState::File { hash, is_executable }) => {
            if old_hash != Some(hash) {
                // myco is not confined, and must not read for the worker what a linked folder leads to.
                ensure!(sandbox::real_path(path)? == path, "its path leads through a symbolic link");
                let content = String::from_utf8(files::read_bytes(path, MAX_CHANGED_FILE_BYTES)?).ok();
                let content = content.filter(|content| !content.contains('\0'));
                file.content =
                    Some(content.context("it is not UTF-8 text, which is all that a wave carries")?);
            }
            if *is_executable != was_executable {
                file.executable = Some(*is_executable);
            }
        }
    }
    Ok(file)
}

/// Makes a change that was handed in earlier to the copy below `cwd`.
pub fn redo(file: &SubmittedFile, cwd: &Path, root: &Path) -> Result<()> {
    let inside = |name: &str| {
        let path = sandbox::real_path(&cwd.join(name))?;
        ensure!(path.starts_with(root), "it leads out of the worktree");
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        Ok(path)
    };
    let path = inside(&file.path)?;
    if file.delete {
        return Ok(fs::remove_file(path)?);
    }
    if let Some(content) = &file.content {
        fs::write(&path, content)?;
    }
    if !file.edits.is_empty() {
        fs::write(&path, apply_edits(&fs::read(&path)?, &file.edits)?)?;
    }
    if let Some(is_executable) = file.executable {
        fs::set_permissions(&path, Permissions::from_mode(if is_executable { 0o755 } else { 0o644 }))?;
    }
    if let Some(target) = &file.move_to {
        fs::rename(&path, inside(target)?)?;
    }
    Ok(())
}
