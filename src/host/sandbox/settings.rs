//! Where the user's own settings lie, so that no confined command is given a folder that holds them.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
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

/// Follows links. It runs before each confined command, over dozens of paths that begin alike, so it asks
/// the system about each place only once.
#[derive(Default)]
struct Resolver {
    known: HashMap<OsString, Found>,
}

#[derive(Clone, PartialEq)]
enum Found {
    Nothing,
    Link(PathBuf),
    Other,
}

impl Settings {
    pub fn of(site: &Site) -> Self {
        let state_dir = site.state_dir();
        let mut paths = site.settings_files.clone();
        paths.push(site.home.join(".ssh/config"));
        paths.push(state_dir.clone());

        let mut resolver = Resolver::default();
        let mut places = Vec::new();
        for path in paths {
            let real = resolver.add_places(&site.resolve(path), &mut places);
            if resolver.look_at(&real) == Found::Nothing {
                continue;
            }
            // A file in such a folder is often a link into a repository of dotfiles.
            for entry in fs::read_dir(real).into_iter().flatten().flatten() {
                if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                    resolver.add_places(&entry.path(), &mut places);
                }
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

impl Resolver {
    /// Adds the real place of `path` and the links on the way to it. Returns the real place.
    fn add_places(&mut self, path: &Path, places: &mut Vec<PathBuf>) -> PathBuf {
        let mut links = Vec::new();
        let real = self.resolve(path, &mut links);
        places.push(real.clone());
        places.extend(links);
        real
    }

    /// The real path of the absolute `path`. Each link that it leads through is added to `links`.
    fn resolve(&mut self, path: &Path, links: &mut Vec<PathBuf>) -> PathBuf {
        let mut real = PathBuf::new();
        for part in path.components() {
            if part == Component::ParentDir {
                real.pop();
                continue;
            }
            real.push(part);
            if let Found::Link(target) = self.look_at(&real)
                && links.len() < MAX_LINKS
            {
                links.push(real.clone());
                real.pop();
                real = self.resolve(&real.join(target), links);
            }
        }
        real
    }

    fn look_at(&mut self, place: &Path) -> Found {
        if let Some(found) = self.known.get(place.as_os_str()) {
            return found.clone();
        }
        let lacks_folder = place.parent().is_some_and(|folder| self.look_at(folder) == Found::Nothing);
        if lacks_folder {
            return Found::Nothing;
        }
        let found = match fs::read_link(place) {
            Ok(target) => Found::Link(target),
            Err(error) if error.kind() == ErrorKind::NotFound => Found::Nothing,
            Err(_) => Found::Other,
        };
        self.known.insert(place.into(), found.clone());
        found
    }
}
