//! The folders that git writes to for a working tree. From a subfolder, a worktree or a submodule they
//! lie outside the working directory.
//!
//! The files that say where they are can be rewritten by a confined command. So a folder counts only if
//! it points back at the tree, which nothing inside can arrange for a folder outside.

use std::path::{Path, PathBuf};

use crate::base::files;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// The real git folder of the tree at `root`, and then, for a worktree, that of its repository.
pub fn of(root: &Path) -> Vec<PathBuf> {
    find(root).unwrap_or_default()
}

fn find(root: &Path) -> Option<Vec<PathBuf>> {
    let root = root.canonicalize().ok()?;
    let dot_git = root.join(".git");
    if dot_git.symlink_metadata().ok()?.is_dir() {
        return Some(vec![dot_git]);
    }
    let git_dir = follow(&root, read(&dot_git)?.strip_prefix("gitdir:")?)?;

    if let Some(back) = read(&git_dir.join("gitdir")) {
        // A worktree's folder is always REPOSITORY/worktrees/NAME.
        let worktrees = git_dir.parent().filter(|dir| dir.ends_with("worktrees"))?;
        let repository = worktrees.parent()?.to_owned();
        let is_ours = follow(&git_dir, &back)? == dot_git && repository.join("objects").is_dir();
        return if is_ours { Some(vec![git_dir, repository]) } else { None };
    }

    // A submodule's folder names its tree in its config.
    let config = read(&git_dir.join("config"))?;
    let tree = config.lines().find_map(|line| line.trim().strip_prefix("worktree = "))?;
    if follow(&git_dir, tree)? == root { Some(vec![git_dir]) } else { None }
}

fn read(path: &Path) -> Option<String> {
    files::read_text(path, MAX_FILE_BYTES).ok()?
}

/// The real path of `written`, which is absolute or relative to `dir`.
fn follow(dir: &Path, written: &str) -> Option<PathBuf> {
    dir.join(written.trim()).canonicalize().ok()
}
