//! The skills that ship in the binary, and their copies in `~/.myco/skills`. A manifest of hashes beside
//! each copy tells what myco wrote from what the user did, and only the former is ever replaced.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::MAX_FILE_BYTES;
use crate::base::{Site, VERSION, files};

pub const SKILLS: [Bundled; 3] = [
    Bundled { name: "frontend-design", text: include_str!("skills/frontend-design/SKILL.md") },
    Bundled { name: "grill-me", text: include_str!("skills/grill-me/SKILL.md") },
    Bundled {
        name: "design-motion-principles",
        text: include_str!("skills/design-motion-principles/SKILL.md"),
    },
];

const SKILL_FILE: &str = "SKILL.md";
const MANIFEST_FILE: &str = ".myco-manifest.json";

pub struct Bundled {
    pub name: &'static str,
    pub(super) text: &'static str,
}

/// What stands where a bundled skill installs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Absent,
    Current,
    /// As another version of myco wrote it.
    Outdated,
    Edited,
    /// Not written by myco.
    UsersOwn,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: u32,
    /// The version of myco that wrote the copy.
    myco: String,
    /// The hash of each file.
    files: BTreeMap<String, String>,
}

/// Brings outdated copies up to this binary, installing nothing new. Returns what failed.
pub(super) fn refresh(site: &Site) -> Vec<String> {
    let outdated = SKILLS.iter().filter(|skill| skill.state(site) == State::Outdated);
    outdated.filter_map(|skill| skill.sync(site).err()).map(|error| format!("{error:#}")).collect()
}

impl Bundled {
    pub fn folder(&self, site: &Site) -> PathBuf {
        site.state_dir().join("skills").join(self.name)
    }

    pub fn state(&self, site: &Site) -> State {
        let folder = self.folder(site);
        let file = folder.join(SKILL_FILE);
        let Some(manifest) = Manifest::read(&folder) else {
            let is_vacant = fs::read_dir(&folder).map_or(!folder.exists(), |mut all| all.next().is_none());
            return if is_vacant && !folder.is_symlink() { State::Absent } else { State::UsersOwn };
        };
        match files::read_text(&file, MAX_FILE_BYTES) {
            _ if file.is_symlink() => State::Edited,
            Ok(None) => State::Absent,
            Ok(Some(text)) if text == self.text => State::Current,
            Ok(Some(text)) if manifest.vouches_for(&text) => State::Outdated,
            _ => State::Edited,
        }
    }

    /// Installs or updates the copy unless it is the user's. Returns the state that it was found in.
    pub fn sync(&self, site: &Site) -> Result<State> {
        let (state, folder) = (self.state(site), self.folder(site));
        let write_skill = || files::write_private(&folder.join(SKILL_FILE), self.text.as_bytes());
        let write_manifest = || Manifest::of(self.text).write(&folder);
        // In each order, a crash between the two writes leaves a state that the next sync completes.
        match state {
            State::Absent => write_manifest().and_then(|()| write_skill())?,
            State::Outdated => write_skill().and_then(|()| write_manifest())?,
            State::Current => write_manifest()?,
            State::Edited | State::UsersOwn => {}
        }
        Ok(state)
    }
}

impl Manifest {
    fn of(text: &str) -> Self {
        let files = [(SKILL_FILE.into(), files::digest(text.as_bytes()))].into();
        Self { version: 1, myco: VERSION.into(), files }
    }

    /// One that cannot be read proves nothing, so its folder counts as the user's.
    fn read(folder: &Path) -> Option<Self> {
        serde_json::from_str(&files::read_text(&folder.join(MANIFEST_FILE), MAX_FILE_BYTES).ok()??).ok()
    }

    fn write(&self, folder: &Path) -> Result<()> {
        files::write_private(&folder.join(MANIFEST_FILE), &serde_json::to_vec_pretty(self)?)
    }

    fn vouches_for(&self, text: &str) -> bool {
        self.files.get(SKILL_FILE) == Some(&files::digest(text.as_bytes()))
    }
}
