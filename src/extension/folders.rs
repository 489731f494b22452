//! Where skills, commands and agents are looked for, and the bounded walk that finds their files.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use crate::base::files;
use crate::config::Config;

const TOOL_FOLDERS: [&str; 4] = [".myco", ".claude", ".agents", ".opencode"];
const MAX_DEPTH: usize = 4;
const MAX_ENTRIES: usize = 2000;

/// The folders that exist, the one that wins a clash of names first.
pub struct Folders(Vec<PathBuf>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Skills,
    Commands,
    Agents,
}

pub struct Found {
    pub path: PathBuf,
    /// What its place calls it: a skill's folder, an agent's file, a command's `folder:file`.
    pub name: String,
}

impl Folders {
    pub fn new(config: &Config) -> Self {
        let site = &config.site;
        let xdg = config.env.get("XDG_CONFIG_HOME").map_or_else(|| site.home.join(".config"), PathBuf::from);
        let mut parents = site.project_dirs();
        parents.reverse();
        parents.retain(|dir| *dir != site.home);
        parents.push(&site.home);
        let folders = parents.into_iter().flat_map(|dir| TOOL_FOLDERS.map(|name| dir.join(name)));
        Self(folders.chain([xdg.join("opencode")]).filter(|folder| folder.is_dir()).collect())
    }

    pub fn find(&self, kind: Kind, warnings: &mut Vec<String>) -> Vec<Found> {
        let mut found = Vec::new();
        for root in self.0.iter().flat_map(|folder| kind.folder_names().map(|name| folder.join(name))) {
            let mut walk = Walk { kind, root: &root, entries: 0, found: &mut found, warnings };
            walk.visit(&root, 0);
            if walk.entries > MAX_ENTRIES {
                let root = root.display();
                warnings.push(format!("{root} has over {MAX_ENTRIES} entries; the rest were not read"));
            }
        }
        found
    }
}

impl Kind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Skills => "a skill",
            Self::Commands => "a command",
            Self::Agents => "an agent",
        }
    }

    /// OpenCode also uses the singular.
    fn folder_names(self) -> [&'static str; 2] {
        match self {
            Self::Skills => ["skills", "skill"],
            Self::Commands => ["commands", "command"],
            Self::Agents => ["agents", "agent"],
        }
    }
}

struct Walk<'a> {
    kind: Kind,
    root: &'a Path,
    entries: usize,
    found: &'a mut Vec<Found>,
    warnings: &'a mut Vec<String>,
}

impl Walk<'_> {
    /// Links are followed, since people share these folders between tools that way.
    fn visit(&mut self, dir: &Path, depth: usize) {
        let paths = self.list(dir);
        if self.kind == Kind::Skills
            && depth > 0
            && let Some(path) = paths.iter().find(|path| is_named(path.file_name(), "SKILL.md"))
        {
            self.found.push(Found { path: path.clone(), name: lossy(dir.file_name()) });
            return;
        }
        for path in paths {
            let is_page = is_named(path.extension(), "md") && !is_named(path.file_stem(), "README");
            if self.kind != Kind::Skills && is_page {
                self.found.push(Found { name: self.name_of(&path), path });
            } else if depth < MAX_DEPTH && self.entries <= MAX_ENTRIES {
                self.visit(&path, depth + 1);
            }
        }
    }

    /// Nothing, if `dir` is a file or is missing.
    fn list(&mut self, dir: &Path) -> Vec<PathBuf> {
        let entries = match fs::read_dir(dir).map_err(anyhow::Error::from) {
            Ok(entries) => entries,
            Err(error) if files::is_missing(&error) => return Vec::new(),
            Err(error) => {
                self.warnings.push(format!("cannot list {}: {error}", dir.display()));
                return Vec::new();
            }
        };
        let room = (MAX_ENTRIES + 1).saturating_sub(self.entries);
        let mut names: Vec<_> = entries.flatten().take(room).map(|entry| entry.file_name()).collect();
        self.entries += names.len();
        names.retain(|name| !name.as_encoded_bytes().starts_with(b".") && name != "node_modules");
        names.sort();
        names.into_iter().map(|name| dir.join(name)).collect()
    }

    fn name_of(&self, path: &Path) -> String {
        match path.strip_prefix(self.root) {
            Ok(relative) if self.kind == Kind::Commands => {
                relative.with_extension("").to_string_lossy().replace('/', ":")
            }
            _ => lossy(path.file_stem()),
        }
    }
}

fn is_named(part: Option<&OsStr>, name: &str) -> bool {
    part.is_some_and(|part| part.eq_ignore_ascii_case(name))
}

fn lossy(part: Option<&OsStr>) -> String {
    part.unwrap_or_default().to_string_lossy().into_owned()
}
