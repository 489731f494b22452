//! What a listing needs to know about a session, and what its agent pinned to it.

use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::FORMAT_VERSION;
use crate::call::Access;
use crate::config::Effort;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Meta {
    pub version: u32,
    pub id: String,
    pub kind: Kind,
    /// The session that launched this subagent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    pub cwd: String,
    pub created: Timestamp,
    pub updated: Timestamp,
    #[serde(default)]
    pub model: String,
    /// Where the user chose one for this session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
    /// The ceiling that `--access` gave it, which holds until that flag names another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// The narrower level that the user chose within that ceiling, which they may widen again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chosen_access: Option<Access>,
    /// The remote that is its place of work, as `NAME` or `NAME:DIR`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub links: Vec<String>,
    #[serde(default)]
    pub scratchpad: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Main,
    /// Left out of listings unless asked for.
    Subagent,
}

impl Meta {
    pub fn new(cwd: &Path, parent: Option<String>) -> Self {
        let now = Timestamp::now();
        Self {
            version: FORMAT_VERSION,
            id: uuid::Uuid::new_v4().to_string(),
            kind: if parent.is_some() { Kind::Subagent } else { Kind::Main },
            parent,
            cwd: cwd.display().to_string(),
            created: now,
            updated: now,
            model: String::new(),
            effort: None,
            access: None,
            chosen_access: None,
            host: None,
            title: String::new(),
            links: Vec::new(),
            scratchpad: String::new(),
        }
    }

    pub fn forked(self) -> Self {
        let Self { model, effort, access, chosen_access, host, title, links, scratchpad, cwd, .. } = self;
        Self {
            model,
            effort,
            access,
            chosen_access,
            host,
            title,
            links,
            scratchpad,
            ..Self::new(Path::new(&cwd), None)
        }
    }

    /// Makes it a subagent's session, or with `None` a main one.
    pub fn set_parent(&mut self, parent: Option<String>) {
        self.kind = if parent.is_some() { Kind::Subagent } else { Kind::Main };
        self.parent = parent;
    }

    /// Enough of the id to resume by.
    pub fn short_id(&self) -> &str {
        crate::base::text::head(&self.id, 8)
    }

    /// When it was last used, in local time.
    pub fn when(&self) -> String {
        self.updated.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
    }

    pub fn is_in(&self, dir: &Path) -> bool {
        self.cwd == dir.display().to_string()
    }
}
