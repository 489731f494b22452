//! Guidance on a host that is reached through plain `sh`: each folder's AGENTS.md, or else its CLAUDE.md.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::projects::{self, Folder};
use super::{FILE_NAMES, MAX_FILE_BYTES, MAX_TEXT_BYTES};
use crate::base::disk::Links;
use crate::base::plain_sh::PlainSh;
use crate::base::{Site, posix, text};
use crate::tool::{Guidance, GuidanceFile};

/// Gives each file once.
#[derive(Default)]
pub struct FarFinder {
    reached: HashSet<PathBuf>,
    given: HashSet<PathBuf>,
}

impl FarFinder {
    /// What newly applies now that work has reached `path`, beyond [`of_project`].
    pub fn on_reaching(&mut self, path: &Path, site: &Site, sh: &PlainSh) -> Guidance {
        let paths = projects::folders_above(path, site);
        // Looking costs a round trip.
        if paths.last().is_none_or(|last| site.cwd.starts_with(last) || !self.reached.insert(last.clone())) {
            return Guidance::default();
        }
        let folders = survey(paths, sh);
        let Some(root) = projects::root_among(&folders) else { return Guidance::default() };
        let is_new =
            |folder: &&Folder| !site.cwd.starts_with(&folder.path) && self.given.insert(folder.path.clone());
        read_all(folders[root..].iter().filter(is_new), &folders[root].path, site)
    }
}

/// The files of each folder from the project's root down to the working directory.
pub fn of_project(site: &Site, sh: &PlainSh) -> Guidance {
    let mut paths = projects::folders_above(&site.cwd, site);
    if paths.last() != Some(&site.cwd) {
        paths = vec![site.cwd.clone()];
    }
    let folders = survey(paths, sh);
    let root = folders.iter().rposition(|folder| folder.is_repository).or(folders.len().checked_sub(1));
    root.map(|root| read_all(folders[root..].iter(), &folders[root].path, site)).unwrap_or_default()
}

/// Gives nothing if the link fails, which the call itself then reports.
fn survey(paths: Vec<PathBuf>, sh: &PlainSh) -> Vec<Folder> {
    let words: Vec<String> = paths.iter().map(posix::quote).collect();
    let script = format!(
        r#"for folder in {}; do
            [ -e "$folder/.git" ] && printf 'repository '
            for name in {}; do
                [ -s "$folder/$name" ] || continue
                case $(ls -ldL "$folder") in ????????w*) printf 'open ' ;; esac
                printf '%s' $name
                break
            done
            echo
        done 2>/dev/null"#,
        words.join(" "),
        FILE_NAMES.join(" ")
    );
    let output = sh.output_of(&script).unwrap_or_default();
    let folder = |(path, facts): (PathBuf, &str)| {
        let has = |fact: &str| facts.split(' ').any(|word| word == fact);
        Folder {
            is_repository: has("repository"),
            is_open_to_all: has("open"),
            guidance_file: FILE_NAMES.into_iter().find(|name| has(name)).map(|name| path.join(name)),
            path,
        }
    };
    paths.into_iter().zip(String::from_utf8_lossy(&output).lines()).map(folder).collect()
}

fn read_all<'a>(folders: impl Iterator<Item = &'a Folder>, root: &Path, site: &Site) -> Guidance {
    let mut found = Guidance::default();
    for file in folders.filter_map(|folder| folder.guidance_file.as_ref()) {
        let name = site.show(file);
        match read(file, root, site) {
            Ok(text) => found.files.push(GuidanceFile { name, text }),
            Err(error) => found.warnings.push(format!("{name} is left out of the prompt: {error:#}")),
        }
    }
    found
}

fn read(file: &Path, root: &Path, site: &Site) -> Result<String> {
    let real = site.canonicalize(file)?;
    // A cloned repository could otherwise send any of the user's files to the provider.
    ensure!(
        real.starts_with(site.canonicalize(root)?),
        "it links to a file outside the project; copy that file in instead"
    );
    let mut bytes = Vec::new();
    site.open(&real, &site.inspect(&real, Links::Follow)?)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(text::clip(text::decode(&bytes).replace("\r\n", "\n").trim(), MAX_TEXT_BYTES).into_owned())
}
