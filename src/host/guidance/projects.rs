//! Which project a path on a remote belongs to. Work there begins in the home directory, and may go anywhere.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{FOREIGN_FOLDERS, places};
use crate::base::Site;

/// One of the folders that a path lies in.
pub struct Folder {
    pub path: PathBuf,
    pub is_repository: bool,
    /// Whether any user may put a file there, as in /tmp.
    pub is_open_to_all: bool,
    pub guidance_file: Option<PathBuf>,
}

impl Folder {
    pub fn here(path: &Path) -> Self {
        Self {
            path: path.into(),
            is_repository: path.join(".git").exists(),
            is_open_to_all: path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o002 != 0),
            guidance_file: places::main_files_in(path).into_iter().next(),
        }
    }
}

/// The folders that may hold guidance for `path`, itself included, the outermost first.
pub fn folders_above(path: &Path, site: &Site) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    let mut folder = PathBuf::new();
    for part in &places::without_dots(&site.resolve(path)) {
        if FOREIGN_FOLDERS.iter().any(|name| part == *name) {
            break;
        }
        folder.push(part);
        // A project's files may lead to any other in it, so a home must never count as one.
        if !site.home.starts_with(&folder) {
            folders.push(folder.clone());
        }
    }
    folders
}

/// The index of the project's root: the innermost repository, or else the outermost folder with guidance.
pub fn root_among(folders: &[Folder]) -> Option<usize> {
    let repository = folders.iter().rposition(|folder| folder.is_repository && !folder.is_open_to_all);
    repository.or(folders.iter().position(|folder| folder.guidance_file.is_some() && !folder.is_open_to_all))
}
