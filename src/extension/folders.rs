//! Where skills, commands and agents are looked for, and the bounded walk that finds their files.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::page::tidy_name;
use crate::base::front_matter::Fields;
use crate::config::cache::Sources;
use crate::config::{Config, Plugin, PluginPlace};
use crate::host::guidance::AgentHomes;

const PROJECT_FOLDERS: [&str; 5] = [".myco", ".claude", ".agents", ".opencode", ".codex"];
const MAX_DEPTH: usize = 4;
const MAX_ENTRIES: usize = 2000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Skill,
    Command,
    Agent,
}

/// Who put a file there, which decides how far it is trusted.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    User,
    Project,
    Plugin(PluginPlace),
}

/// A folder, or for a plugin also a single file, that holds extensions of one kind.
pub struct Root {
    pub kind: Kind,
    path: PathBuf,
    origin: Origin,
}

pub struct FoundFile {
    pub path: PathBuf,
    /// What its place calls it: a skill's folder, an agent's file, a command's `folder:file`.
    pub stem: String,
    pub origin: Origin,
}

/// The project's roots and then the user's, so that the nearest file of a name comes first.
pub fn own_roots(config: &Config) -> Vec<Root> {
    let site = &config.site;
    let mut folders = Vec::new();
    for dir in site.project_dirs().into_iter().rev().filter(|dir| *dir != site.home) {
        folders.extend(PROJECT_FOLDERS.map(|name| (dir.join(name), Origin::Project)));
    }
    let AgentHomes { claude, codex, opencode } = AgentHomes::of(site);
    let codex_prompts = Root { kind: Kind::Command, path: codex.join("prompts"), origin: Origin::User };
    let users =
        [site.state_dir(), claude, site.home.join(".agents"), site.home.join(".opencode"), opencode, codex];
    folders.extend(users.map(|folder| (folder, Origin::User)));

    let mut roots = Vec::new();
    for (folder, origin) in folders.into_iter().filter(|(folder, _)| folder.is_dir()) {
        for kind in [Kind::Skill, Kind::Command, Kind::Agent] {
            for name in kind.folder_names() {
                roots.push(Root { kind, path: folder.join(name), origin: origin.clone() });
            }
        }
    }
    roots.push(codex_prompts);
    roots
}

pub fn plugin_roots(plugin: &Plugin) -> Vec<Root> {
    let mut roots = Vec::new();
    for (kind, paths) in
        [(Kind::Skill, &plugin.skills), (Kind::Command, &plugin.commands), (Kind::Agent, &plugin.agents)]
    {
        for path in paths {
            roots.push(Root { kind, path: path.clone(), origin: Origin::Plugin(plugin.place.clone()) });
        }
    }
    roots
}

impl Kind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Skill => "a skill",
            Self::Command => "a command",
            Self::Agent => "an agent",
        }
    }

    /// OpenCode also uses the singular.
    fn folder_names(self) -> &'static [&'static str] {
        match self {
            Self::Skill => &["skills", "skill"],
            Self::Command => &["commands", "command"],
            Self::Agent => &["agents", "agent"],
        }
    }
}

impl Origin {
    /// A plugin's files refer to the plugin's folders by variables.
    pub fn fill_variables(&self, text: &str) -> String {
        match self {
            Self::Plugin(place) => place.fill_variables(text),
            Self::User | Self::Project => text.to_owned(),
        }
    }
}

impl FoundFile {
    pub fn name(&self) -> String {
        self.full_name(&self.stem)
    }

    /// The name in the front matter, or else that of the file's place.
    pub fn name_given_in(&self, fields: &Fields) -> String {
        let given = fields.get("name").and_then(|name| name.first_line());
        self.full_name(given.as_deref().unwrap_or(&self.stem))
    }

    fn full_name(&self, name: &str) -> String {
        match &self.origin {
            Origin::Plugin(PluginPlace { name: plugin, .. }) if !name.starts_with(&format!("{plugin}:")) => {
                tidy_name(&format!("{plugin}:{name}"))
            }
            _ => tidy_name(name),
        }
    }
}

impl Root {
    /// Every folder that is listed is noted in `sources`.
    pub fn find_files(&self, sources: &mut Sources, warnings: &mut Vec<String>) -> Vec<FoundFile> {
        let mut walk = Walk { root: self, entries: 0, found: Vec::new(), sources, warnings };
        if is_named(self.path.extension(), "md") {
            walk.add(self.path.clone(), lossy(self.path.file_stem()));
        } else {
            walk.visit(&self.path, 0);
        }
        if walk.entries > MAX_ENTRIES {
            let root = self.path.display();
            walk.warnings.push(format!("{root} has over {MAX_ENTRIES} entries; the rest were not read"));
        }
        walk.found
    }
}

struct Walk<'a> {
    root: &'a Root,
    /// How many entries have been listed so far.
    entries: usize,
    found: Vec<FoundFile>,
    sources: &'a mut Sources,
    warnings: &'a mut Vec<String>,
}

impl Walk<'_> {
    /// Links are followed, since people share these folders between tools that way.
    fn visit(&mut self, dir: &Path, depth: usize) {
        let kind = self.root.kind;
        let paths = self.list(dir);
        // A plugin's manifest may name one skill's own folder, and not only a folder of skills.
        let is_folder_of_skills = depth == 0 && kind.folder_names().iter().any(|name| dir.ends_with(name));
        let may_be_skill = kind == Kind::Skill && !is_folder_of_skills;
        if may_be_skill && let Some(path) = paths.iter().find(|path| is_named(path.file_name(), "SKILL.md")) {
            self.add(path.clone(), lossy(dir.file_name()));
            return;
        }
        for path in paths {
            let is_page = is_named(path.extension(), "md") && !is_named(path.file_stem(), "README");
            if kind != Kind::Skill && is_page {
                let stem = self.stem_of(&path);
                self.add(path, stem);
            } else if depth < MAX_DEPTH && self.entries <= MAX_ENTRIES {
                self.visit(&path, depth + 1);
            }
        }
    }

    fn add(&mut self, path: PathBuf, stem: String) {
        self.found.push(FoundFile { path, stem, origin: self.root.origin.clone() });
    }

    /// The entries of `dir` in order, or nothing if it is a file or is missing.
    fn list(&mut self, dir: &Path) -> Vec<PathBuf> {
        self.sources.add(dir);
        let entries = match fs::read_dir(dir) {
            Ok(entries) => entries,
            Err(error) => {
                if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) {
                    self.warnings.push(format!("cannot list {}: {error}", dir.display()));
                }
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

    fn stem_of(&self, path: &Path) -> String {
        match path.strip_prefix(&self.root.path) {
            Ok(relative) if self.root.kind == Kind::Command => {
                relative.with_extension("").to_string_lossy().replace('/', ":")
            }
            // Copilot's agents are named `NAME.agent.md`.
            _ => lossy(path.file_stem()).trim_end_matches(".agent").to_owned(),
        }
    }
}

fn is_named(part: Option<&OsStr>, name: &str) -> bool {
    part.is_some_and(|part| part.eq_ignore_ascii_case(name))
}

fn lossy(part: Option<&OsStr>) -> String {
    part.unwrap_or_default().to_string_lossy().into_owned()
}
