//! The one finder of guidance files: AGENTS.md, CLAUDE.md and rule files, and the files that they import.
//!
//! Some apply from the start. Others wait until work reaches their folder, or a file that they name.

mod by_agent;
mod far;
mod places;
mod projects;
mod rule_files;

use std::collections::HashSet;
use std::mem;
use std::path::{Path, PathBuf};

pub use self::by_agent::{GuidanceByAgent, Reach};
pub use self::places::{AgentHomes, FILE_NAMES, files_named_in};
use self::rule_files::PathFilter;
use crate::base::front_matter::Document;
use crate::base::{Site, files, prose, text};
use crate::tool::{Guidance, GuidanceFile};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_TEXT_BYTES: usize = 32_000;
const MAX_IMPORTS: usize = 20;
/// Of all the files that apply in a remote's working directory.
const MAX_PROJECT_BYTES: usize = 64_000;
/// What lies below these was written by other people, for work on their own projects.
const FOREIGN_FOLDERS: [&str; 4] = ["node_modules", "vendor", "site-packages", ".git"];

/// Gives each file once.
pub struct Finder {
    site: Site,
    project_root: PathBuf,
    visited_folders: HashSet<PathBuf>,
    /// By their real paths, since CLAUDE.md is often a link to AGENTS.md.
    seen_files: HashSet<PathBuf>,
    waiting_rules: Vec<WaitingRule>,
    imports: usize,
    found: Guidance,
}

/// A rule file with `paths`, none of which work has reached yet.
struct WaitingRule {
    file: PathBuf,
    text: String,
    owner: Owner,
    filter: PathFilter,
}

/// A project's files may not lead out of the project, or a clone could have any file sent to a provider.
#[derive(Clone, Copy)]
enum Owner {
    User,
    Project,
}

impl Finder {
    pub fn new(site: &Site) -> Self {
        Self::of_project_at(site.project_root(), site)
    }

    fn of_project_at(root: &Path, site: &Site) -> Self {
        Self {
            site: site.clone(),
            project_root: root.into(),
            visited_folders: HashSet::new(),
            seen_files: HashSet::new(),
            waiting_rules: Vec::new(),
            imports: 0,
            found: Guidance::default(),
        }
    }

    /// What applies from the start: the user's own files, then the project's.
    pub fn at_start(&mut self) -> Guidance {
        self.found = self.of_user();
        self.of_project()
    }

    /// The files that are the user's own, whatever the project.
    pub fn of_user(&mut self) -> Guidance {
        let homes = AgentHomes::of(&self.site);
        let folders = [self.site.state_dir(), homes.opencode, homes.claude.clone(), homes.codex];
        let folders = folders.iter().filter(|folder| folder.is_dir());
        self.read_first(folders.flat_map(|folder| places::main_files_in(folder)).collect(), Owner::User);
        let root = self.project_root.clone();
        self.read_rule_files(&homes.claude.join("rules"), &root, Owner::User);
        mem::take(&mut self.found)
    }

    /// The files of each folder from the project's root down to the working directory.
    pub fn of_project(&mut self) -> Guidance {
        let site = self.site.clone();
        for folder in site.project_dirs() {
            self.read_folder(folder);
        }
        mem::take(&mut self.found)
    }

    /// What newly applies now that work has reached `path`, a file or a folder.
    pub fn on_reaching(&mut self, path: &Path) -> Guidance {
        let path = places::without_dots(&self.site.resolve(path));
        let Ok(relative) = path.strip_prefix(&self.project_root) else { return Guidance::default() };
        let mut folder = self.project_root.clone();
        self.read_folder(&folder);
        for part in relative {
            folder.push(part);
            let is_foreign = FOREIGN_FOLDERS.iter().any(|name| part == *name);
            if is_foreign || !self.visited_folders.contains(&folder) && !folder.is_dir() {
                break;
            }
            self.read_folder(&folder);
        }
        for rule in mem::take(&mut self.waiting_rules) {
            if rule.filter.matches(&path) {
                self.add(&rule.file, &rule.text, rule.owner);
            } else {
                self.waiting_rules.push(rule);
            }
        }
        mem::take(&mut self.found)
    }

    fn read_folder(&mut self, folder: &Path) {
        if !self.visited_folders.insert(folder.into()) {
            return;
        }
        self.read_first(places::main_files_in(folder), Owner::Project);
        // In the home directory this folder holds the user's own files, which have their own rules.
        let claude = folder.join(".claude");
        if folder != self.site.home && claude.is_dir() {
            self.read_first(places::in_any_case(&claude, "CLAUDE.md").into_iter().collect(), Owner::Project);
            self.read_rule_files(&claude.join("rules"), folder, Owner::Project);
        }
        self.read_first(places::in_any_case(folder, "CLAUDE.local.md").into_iter().collect(), Owner::Project);
    }

    /// Reads the first of files that stand in for one another.
    fn read_first(&mut self, candidates: Vec<PathBuf>, owner: Owner) {
        let Some((first, others)) = candidates.split_first() else { return };
        if let Some(text) = self.read_unless_seen(first, owner) {
            self.add(first, &text, owner);
        }
        for other in others.iter().filter(|other| !self.has_seen(other)).collect::<Vec<_>>() {
            let reason = format!("{} takes its place", self.site.show(first));
            self.found.set_aside.push((self.site.show(other), reason));
        }
    }

    /// `base` is the folder that the rules' `paths` start from.
    fn read_rule_files(&mut self, folder: &Path, base: &Path, owner: Owner) {
        for file in rule_files::below(folder, &mut self.found.warnings) {
            let Some(text) = self.read_unless_seen(&file, owner) else { continue };
            // A file that merely begins with a horizontal rule has no front matter, and is all text.
            let document =
                Document::parse(&text).unwrap_or(Document { fields: Default::default(), body: &text });
            let name = self.site.show(&file);
            match PathFilter::read(&document.fields, base) {
                Ok(None) => self.add(&file, document.body, owner),
                Ok(Some(filter)) => {
                    self.found.set_aside.push((name, format!("it waits for work on {filter}")));
                    self.waiting_rules.push(WaitingRule { file, text: document.body.into(), owner, filter });
                }
                Err(error) => {
                    self.found.warnings.push(format!("{name} applies to every file, since {error:#}"));
                    self.add(&file, document.body, owner);
                }
            }
        }
    }

    fn has_seen(&self, file: &Path) -> bool {
        file.canonicalize().is_ok_and(|real| self.seen_files.contains(&real))
    }

    fn read_unless_seen(&mut self, file: &Path, owner: Owner) -> Option<String> {
        if !self.seen_files.insert(file.canonicalize().unwrap_or_else(|_| file.into())) {
            return None;
        }
        let read = match owner {
            Owner::User => files::read_text(file, MAX_FILE_BYTES),
            Owner::Project => files::read_text_within(&self.project_root, file, MAX_FILE_BYTES),
        };
        read.unwrap_or_else(|error| {
            self.found
                .warnings
                .push(format!("{} is left out of the prompt: {error:#}", self.site.show(file)));
            None
        })
    }

    /// Adds one file, and after it those that it imports.
    fn add(&mut self, file: &Path, text: &str, owner: Owner) {
        let text = text.trim();
        if text.is_empty() {
            return;
        }
        let name = self.site.show(file);
        if text.len() > MAX_TEXT_BYTES {
            self.found
                .warnings
                .push(format!("{name} is over {MAX_TEXT_BYTES} bytes, so its middle is left out"));
        }
        let text = text::clip(text, MAX_TEXT_BYTES).into_owned();
        let imports = imports_in(&text, file, &self.site);
        self.found.files.push(GuidanceFile { name: name.clone(), text });
        for import in imports {
            if self.seen_files.contains(&import) {
                continue;
            }
            if self.imports == MAX_IMPORTS {
                let warning =
                    format!("some files that {name} names are left out: myco follows {MAX_IMPORTS}");
                self.found.warnings.push(warning);
                return;
            }
            self.imports += 1;
            if let Some(text) = self.read_unless_seen(&import, owner) {
                self.add(&import, &text, owner);
            }
        }
    }
}

/// What applies in a remote's working directory, as the text that its host reports on attaching.
pub fn of_remote_project(site: &Site) -> Option<String> {
    let Guidance { files, warnings, .. } = match site.plain_sh() {
        Some(sh) => far::of_project(site, sh),
        None => Finder::new(site).of_project(),
    };
    let mut sections: Vec<String> =
        files.iter().map(|file| format!("{}:\n{}", file.name, file.text)).collect();
    sections.extend(warnings);
    let mut text = sections.join("\n\n");
    site.secrets.mask(&mut text);
    (!text.is_empty()).then(|| text::clip(&text, MAX_PROJECT_BYTES).into_owned())
}

/// The real paths of the files that `text` names as `@path`. Only Markdown counts, so that a cloned
/// repository cannot have `.env` sent.
fn imports_in(text: &str, file: &Path, site: &Site) -> Vec<PathBuf> {
    let beside = site.at(file.parent().unwrap_or(file));
    let mut imports = Vec::new();
    for word in prose(text).into_iter().flat_map(str::split_whitespace) {
        if let Some(path) = word.trim_matches(|mark| "()*,.:;".contains(mark)).strip_prefix('@')
            && let Ok(real) = beside.resolve(path).canonicalize()
            && places::is_markdown(&real)
        {
            imports.push(real);
        }
    }
    imports
}
