//! One memory of a project, and how it relates to the others.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Deserialize;

use crate::base::keywords::Keywords;
use crate::base::short_id;
use crate::memory::folder::{self, MemoryFile};
use crate::memory::record::{self, Record};

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryKind {
    Convention,
    Mistake,
    State,
}

pub struct ProjectMemory {
    pub id: String,
    pub kind: MemoryKind,
    pub title: String,
    pub body: String,
    pub date: Timestamp,
    /// Only a state can have one.
    workstream: Option<String>,
    /// Its file, and any copy of that in another worktree.
    pub(super) paths: Vec<PathBuf>,
}

/// The input of `memory_save`.
#[derive(Deserialize)]
pub struct NewMemory {
    #[serde(rename = "type")]
    pub kind: MemoryKind,
    pub title: String,
    pub body: String,
    pub workstream: Option<String>,
    /// The id of a memory that this one corrects.
    pub replaces: Option<String>,
    /// Keep it even though it resembles another.
    #[serde(default)]
    pub distinct: bool,
}

impl MemoryKind {
    pub const ALL: [Self; 3] = [Self::Convention, Self::Mistake, Self::State];

    pub fn name(self) -> &'static str {
        match self {
            Self::Convention => "convention",
            Self::Mistake => "mistake",
            Self::State => "state",
        }
    }
}

impl ProjectMemory {
    /// Id, type and title on one line.
    pub fn heading(&self) -> String {
        match &self.workstream {
            Some(workstream) => format!("{} [{}: {workstream}] {}", self.id, self.kind.name(), self.title),
            None => format!("{} [{}] {}", self.id, self.kind.name(), self.title),
        }
    }

    pub(super) fn new(input: &NewMemory, dir: &Path) -> Result<Self> {
        let id = short_id();
        let workstream = match &input.workstream {
            Some(name) if input.kind == MemoryKind::State => {
                Some(record::checked_header("workstream", name)?)
            }
            _ => None,
        };
        Ok(Self {
            paths: vec![dir.join(format!("{id}.md"))],
            kind: input.kind,
            title: record::checked_header("title", &input.title)?,
            body: record::checked_body(&input.body)?,
            date: Timestamp::now(),
            id,
            workstream,
        })
    }

    pub(super) fn read(file: &MemoryFile) -> Result<Self> {
        let Record { title, date, body, headers } = Record::read(file)?;
        let kind = match headers.get("Type") {
            None => MemoryKind::Convention,
            Some(name) => {
                let kind = MemoryKind::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(&name));
                kind.with_context(|| {
                    format!(
                        "cannot use {}: its Type is `{name}`; use convention, mistake or state",
                        file.path.display()
                    )
                })?
            }
        };
        let workstream = headers.get("Workstream").filter(|_| kind == MemoryKind::State);
        Ok(Self {
            id: folder::id_of(&file.path),
            kind,
            title,
            body,
            date,
            workstream,
            paths: vec![file.path.clone()],
        })
    }

    pub(super) fn render(&self) -> String {
        let date = format!("{:.9}", self.date);
        let mut headers = vec![("Type", self.kind.name()), ("Title", &self.title), ("Date", &date)];
        if let Some(workstream) = &self.workstream {
            headers.push(("Workstream", workstream));
        }
        Record::render(&headers, &self.body)
    }

    /// Takes over the file of `other`, if that is the same memory in another checkout.
    pub(super) fn absorb_if_copy(&mut self, other: &Self) -> bool {
        let is_copy = self.id == other.id && self.render() == other.render();
        if is_copy {
            self.paths.extend_from_slice(&other.paths);
        }
        is_copy
    }

    /// Whether this is a newer state of the same work: of one workstream, or without a workstream and
    /// under the same title.
    pub(super) fn supersedes(&self, old: &Self) -> bool {
        if self.kind != MemoryKind::State || old.kind != MemoryKind::State {
            return false;
        }
        let same_title = self.title.to_lowercase() == old.title.to_lowercase();
        match (&self.workstream, old.workstream.as_deref()) {
            (Some(own), Some(other)) => own.to_lowercase() == other.to_lowercase(),
            // The first release filed a state without a workstream under `general`.
            (None, None | Some("general")) => same_title,
            _ => false,
        }
    }

    /// The memory that this one most nearly repeats. States are not compared, since the next state of
    /// some work is expected to resemble the last.
    pub(super) fn most_similar<'a>(&self, others: &'a [Self]) -> Option<&'a Self> {
        if self.kind == MemoryKind::State {
            return None;
        }
        let own = self.keywords();
        let mut similar = Vec::new();
        for other in others.iter().filter(|other| other.kind != MemoryKind::State) {
            let keywords = other.keywords();
            if own.repeats(&keywords) {
                similar.push((own.shared_with(&keywords), other));
            }
        }
        similar.into_iter().max_by_key(|(shared, _)| *shared).map(|(_, other)| other)
    }

    fn keywords(&self) -> Keywords {
        Keywords::of(&format!("{} {}", self.title, self.body))
    }
}
