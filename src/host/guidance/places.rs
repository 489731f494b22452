//! What guidance files are called, and where other agents keep the user's own.

use std::path::{Component, Path, PathBuf};

use crate::base::{Site, files};

/// Two names for one job. Of both in one folder, the first is read.
pub const FILE_NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// Codex's name for a personal file that takes the place of the folder's AGENTS.md.
const OVERRIDE_NAME: &str = "AGENTS.override.md";

/// The folders in which other agents keep the user's own set-up.
pub struct AgentHomes {
    pub claude: PathBuf,
    pub codex: PathBuf,
    pub opencode: PathBuf,
}

impl AgentHomes {
    pub fn of(site: &Site) -> Self {
        let folder = |variable, usual| match site.env.get(variable) {
            Some(folder) => site.resolve(folder),
            None => site.home.join(usual),
        };
        Self {
            claude: folder("CLAUDE_CONFIG_DIR", ".claude"),
            codex: folder("CODEX_HOME", ".codex"),
            opencode: folder("XDG_CONFIG_HOME", ".config").join("opencode"),
        }
    }
}

/// The AGENTS.md and CLAUDE.md of `folder`. Blank ones count only if there is no other, since an empty
/// AGENTS.md must not hide a CLAUDE.md.
pub fn files_named_in(folder: &Path) -> Vec<PathBuf> {
    let existing = FILE_NAMES.iter().filter_map(|name| in_any_case(folder, name));
    let (blank, written): (Vec<_>, Vec<_>) = existing.partition(|path| files::is_blank(path));
    if written.is_empty() { blank } else { written }
}

/// The files that could be the main one of `folder`, the one to read first.
pub(super) fn main_files_in(folder: &Path) -> Vec<PathBuf> {
    let mut candidates = files_named_in(folder);
    let personal = folder.join(OVERRIDE_NAME);
    if personal.exists() && !files::is_blank(&personal) {
        candidates.insert(0, personal);
    }
    candidates
}

/// Tries the spellings that people use, which is faster than listing a large folder.
pub(super) fn in_any_case(folder: &Path, name: &str) -> Option<PathBuf> {
    let lowercase = name.to_lowercase();
    let capitalised = format!("{}{}", &name[..1], &lowercase[1..]);
    let spellings = [name, &capitalised, &name.to_uppercase(), &lowercase].map(|name| folder.join(name));
    spellings.into_iter().find(|path| path.exists())
}

pub(super) fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"))
}

/// An absolute path with each `..` worked out, whether or not the file exists yet.
pub(super) fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}
