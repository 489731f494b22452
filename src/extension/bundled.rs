//! The skills that ship in the binary, and their copies in `~/.myco/skills`. A manifest of hashes beside
//! each copy tells what myco wrote from what the user did, and only the former is ever replaced.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::page::MAX_FILE_BYTES;
use crate::base::{Site, VERSION, files};

pub const SKILLS: [BundledSkill; 3] = [
    BundledSkill { name: "frontend-design", text: include_str!("skills/frontend-design/SKILL.md") },
    BundledSkill { name: "grill-me", text: include_str!("skills/grill-me/SKILL.md") },
    BundledSkill {
        name: "design-motion-principles",
        text: include_str!("skills/design-motion-principles/SKILL.md"),
    },
];

const SKILL_FILE: &str = "SKILL.md";
const MANIFEST_FILE: &str = ".myco-manifest.json";

pub struct BundledSkill {
    pub name: &'static str,
    pub(super) text: &'static str,
}

/// What stands where a bundled skill installs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CopyState {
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
    let mut failures = Vec::new();
    for skill in &SKILLS {
        if skill.state(site) == CopyState::Outdated
            && let Err(error) = skill.sync(site)
        {
            failures.push(format!("{error:#}"));
        }
    }
    failures
}

impl BundledSkill {
    pub fn folder(&self, site: &Site) -> PathBuf {
        site.state_dir().join("skills").join(self.name)
    }

    pub fn state(&self, site: &Site) -> CopyState {
        let folder = self.folder(site);
        let file = folder.join(SKILL_FILE);
        let Some(manifest) = Manifest::read(&folder) else {
            return if is_vacant(&folder) { CopyState::Absent } else { CopyState::UsersOwn };
        };
        if file.is_symlink() {
            return CopyState::Edited;
        }
        match files::read_text(&file, MAX_FILE_BYTES) {
            Ok(None) => CopyState::Absent,
            Ok(Some(text)) if text == self.text => CopyState::Current,
            Ok(Some(text)) if manifest.has_hash_of(&text) => CopyState::Outdated,
            _ => CopyState::Edited,
        }
    }

    /// Installs or updates the copy unless it is the user's. Returns the state that it was found in.
    pub fn sync(&self, site: &Site) -> Result<CopyState> {
        let state = self.state(site);
        let folder = self.folder(site);
        let write_skill = || files::write_private(&folder.join(SKILL_FILE), self.text.as_bytes());
        let write_manifest = || Manifest::of(self.text).write(&folder);
        // The order of the two writes is such that a crash between them leaves a state that the next sync
        // completes, and never one that looks like the user's edit.
        match state {
            CopyState::Absent => {
                write_manifest()?;
                write_skill()?;
            }
            CopyState::Outdated => {
                write_skill()?;
                write_manifest()?;
            }
            CopyState::Current => write_manifest()?,
            CopyState::Edited | CopyState::UsersOwn => {}
        }
        Ok(state)
    }
}

/// Whether nothing is at `folder`, or a folder that is no link and holds only what a kill has left.
fn is_vacant(folder: &Path) -> bool {
    if folder.is_symlink() {
        return false;
    }
    match fs::read_dir(folder) {
        Ok(mut entries) => entries.all(|entry| entry.is_ok_and(|entry| files::is_temporary(&entry.path()))),
        Err(_) => !folder.exists(),
    }
}

impl Manifest {
    fn of(text: &str) -> Self {
        let files = [(SKILL_FILE.into(), files::digest(text.as_bytes()))].into();
        Self { version: 1, myco: VERSION.into(), files }
    }

    /// One that cannot be read proves nothing, so its folder counts as the user's.
    fn read(folder: &Path) -> Option<Self> {
        let bytes = files::read_bytes(&folder.join(MANIFEST_FILE), MAX_FILE_BYTES).ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    fn write(&self, folder: &Path) -> Result<()> {
        files::write_private(&folder.join(MANIFEST_FILE), &serde_json::to_vec_pretty(self)?)
    }

    fn has_hash_of(&self, text: &str) -> bool {
        self.files.get(SKILL_FILE) == Some(&files::digest(text.as_bytes()))
    }
}
