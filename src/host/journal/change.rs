//! What the journal knows of one file's change: its content before, and its hash after.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::disk::{self, Existing, Occupant};
use crate::base::Site;
use crate::base::files::{self, Flush};

/// The largest file of which the journal keeps a copy.
pub const MAX_KEPT_BYTES: u64 = 64 << 20;

/// Stands for the hash of what a command wrote, where that could not be taken.
pub const UNKNOWN_HASH: &str = "unknown";

#[derive(Serialize, Deserialize)]
pub struct Change {
    /// With the links among its folders resolved.
    pub path: PathBuf,
    /// `None` if the change made the file.
    pub before: Option<Before>,
    /// `None` if the change removed the file.
    pub after_hash: Option<String>,
    #[serde(default)]
    pub sets_mode: bool,
    /// The mode that was set, where known. A mode that somebody has changed since is left alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after_mode: Option<u32>,
    #[serde(default)]
    pub made_dirs: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct Before {
    /// `None` if no copy was kept.
    pub hash: Option<String>,
    pub mode: u32,
    /// It was a symbolic link, and the copy holds its target.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_link: bool,
    #[serde(skip)]
    pub copy: PathBuf,
}

/// A change that is about to be recorded.
pub struct NewChange {
    pub path: PathBuf,
    pub old: Option<Content>,
    pub after_hash: Option<String>,
    /// The mode that the change sets, if it sets one.
    pub after_mode: Option<u32>,
    pub made_dirs: Vec<PathBuf>,
}

/// A file or link, in memory.
pub struct Content {
    /// `None` if it could not be kept.
    pub bytes: Option<Vec<u8>>,
    pub mode: u32,
    pub is_link: bool,
}

impl Change {
    /// Whether a file with this hash (`None` for no file) is as it was before the change.
    pub fn began_with(&self, hash: Option<&str>) -> bool {
        match &self.before {
            Some(before) => hash.is_some() && before.hash.as_deref() == hash,
            None => hash.is_none(),
        }
    }

    pub fn ended_with(&self, hash: Option<&str>) -> bool {
        self.after_hash.as_deref() == hash
    }
}

impl Before {
    pub fn bytes(&self) -> Result<Vec<u8>> {
        let hash = self.hash.as_ref().context("no copy of its earlier content could be kept")?;
        let bytes = files::read_bytes(&self.copy, MAX_KEPT_BYTES)?;
        let is_intact = disk::content_hash(&bytes, self.is_link) == *hash;
        ensure!(is_intact, "its copy {} is damaged", self.copy.display());
        Ok(bytes)
    }
}

impl NewChange {
    /// The change that writing `bytes` to `path` will make.
    pub fn write(
        site: &Site,
        path: &Path,
        old: Option<&Existing>,
        bytes: &[u8],
        mode: Option<u32>,
    ) -> Result<Self> {
        Ok(Self {
            path: path.into(),
            old: old.map(Content::of_file).transpose()?,
            after_hash: Some(files::digest(bytes)),
            after_mode: mode,
            made_dirs: disk::missing_dirs(site, path),
        })
    }

    pub fn removal(path: &Path, old: &Existing) -> Result<Self> {
        let old = Some(Content::of_file(old)?);
        Ok(Self { path: path.into(), old, after_hash: None, after_mode: None, made_dirs: Vec::new() })
    }

    /// Saves the old content as `copy`.
    pub(super) fn keep(self, copy: PathBuf, flush: Flush) -> Result<Change> {
        let mut before = None;
        if let Some(old) = self.old {
            if let Some(bytes) = &old.bytes {
                files::replace(&copy, files::PRIVATE, flush, |file| file.write_all(bytes))
                    .with_context(|| format!("cannot write {}", copy.display()))?;
            }
            before = Some(Before { hash: old.hash(), mode: old.mode, is_link: old.is_link, copy });
        }
        Ok(Change {
            path: self.path,
            before,
            after_hash: self.after_hash,
            sets_mode: self.after_mode.is_some(),
            after_mode: self.after_mode,
            made_dirs: self.made_dirs,
        })
    }
}

impl Content {
    pub fn of_file(file: &Existing) -> Result<Self> {
        Ok(Self { bytes: Some(file.bytes_up_to(MAX_KEPT_BYTES)?), mode: file.mode(), is_link: false })
    }

    pub(super) fn of(occupant: &Occupant) -> Result<Option<Self>> {
        match occupant {
            Occupant::Nothing => Ok(None),
            Occupant::File(file) => Self::of_file(file).map(Some),
            Occupant::Link(target) => Ok(Some(Self { bytes: Some(target.clone()), mode: 0, is_link: true })),
        }
    }

    pub fn hash(&self) -> Option<String> {
        self.bytes.as_ref().map(|bytes| disk::content_hash(bytes, self.is_link))
    }

    pub fn size(&self) -> u64 {
        self.bytes.as_ref().map_or(0, Vec::len) as u64
    }
}
