//! Where the user's own settings lie, so that no confined command is given a folder that holds them.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::real_path;
use crate::base::Site;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

pub struct Settings {
    /// The real `~/.myco`.
    state_dir: PathBuf,
    /// The real place of each file, and of each link on the way to it: replacing a link is as good as
    /// rewriting the file. A file that does not exist counts too, since it could be made.
    places: Vec<PathBuf>,
}

impl Settings {
    pub fn of(site: &Site) -> Self {
        let state_dir = site.state_dir();
        let mut paths = site.settings_files.clone();
        paths.push(site.home.join(".ssh/config"));
        paths.push(state_dir.clone());

        let mut places = Vec::new();
        for path in paths.iter().map(|path| site.resolve(path)) {
            // A file in such a folder is often a link into a repository of dotfiles.
            let entries = fs::read_dir(&path).into_iter().flatten().flatten();
            let linked = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
            for path in linked.map(|entry| entry.path()).chain([path]) {
                let mut links = Vec::new();
                places.push(resolve(&path, &mut links));
                places.extend(links);
            }
        }
        Self { state_dir: real_path(&state_dir).unwrap_or(state_dir), places }
    }

    /// A place that could be changed if the real folder `dir` were writable.
    pub fn exposed_by(&self, dir: &Path) -> Option<&Path> {
        if dir.starts_with(&self.state_dir) || self.state_dir.starts_with(dir) {
            return Some(&self.state_dir);
        }
        self.places.iter().map(PathBuf::as_path).find(|place| place.starts_with(dir))
    }
}

/// The real path of the absolute `path`. Each link that it leads through is added to `links`.
fn resolve(path: &Path, links: &mut Vec<PathBuf>) -> PathBuf {
    let mut real = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            real.pop();
            continue;
        }
        let next = real.join(part);
        real = match fs::read_link(&next) {
            Ok(target) if links.len() < MAX_LINKS => {
                links.push(next);
                resolve(&real.join(target), links)
            }
            _ => next,
        };
    }
    real
}
