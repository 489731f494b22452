//! Follows where each agent's calls go on this host, and gives it the guidance of those places once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::far::FarFinder;
use super::projects::{self, Folder};
use super::{Finder, places};
use crate::base::{Site, lock};
use crate::call::{AgentRef, Plan, Subject};
use crate::tool::Guidance;

pub struct GuidanceByAgent {
    site: Site,
    reach: Reach,
    finders: Mutex<HashMap<Arc<str>, Finders>>,
}

/// Whose guidance a host gives.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// That of the project which the user started myco in.
    OwnProject,
    /// That of whichever project a call names, since work on a remote begins in none.
    AnyProject,
}

/// What one agent has been given.
#[derive(Default)]
struct Finders {
    /// By each project's root.
    here: HashMap<PathBuf, Finder>,
    far: FarFinder,
}

impl GuidanceByAgent {
    pub fn new(site: &Site, reach: Reach) -> Self {
        Self { site: site.clone(), reach, finders: Mutex::default() }
    }

    /// What newly applies to `agent`, which has made the call of `plan`.
    pub fn after_call(&self, agent: &AgentRef, plan: &Plan) -> Guidance {
        let mut paths = Vec::new();
        for target in &plan.targets {
            match (&target.subject, self.reach) {
                (Subject::Paths(named), _) => paths.extend(named.iter().cloned()),
                (Subject::Command { cwd, .. }, Reach::OwnProject) => paths.extend(cwd.clone()),
                (Subject::Tree(root), Reach::AnyProject) => paths.push(root.clone()),
                (subject, _) => paths.extend(subject.folders_of_command()),
            }
        }
        let mut found = Guidance::default();
        if paths.is_empty() {
            return found;
        }
        let mut finders = lock(&self.finders);
        let finders = finders.entry(agent.id.clone()).or_default();
        for path in paths.iter().map(Path::new) {
            if let Some(sh) = self.site.plain_sh() {
                found.append(finders.far.on_reaching(path, &self.site, sh));
            } else if let Some(root) = self.root_of(path) {
                let finder = finders.here.entry(root).or_insert_with_key(|root| self.finder_of(root));
                found.append(finder.on_reaching(path));
            }
        }
        found
    }

    pub fn forget(&self, agent: &AgentRef) {
        lock(&self.finders).remove(&agent.id);
    }

    fn root_of(&self, path: &Path) -> Option<PathBuf> {
        let own = self.site.project_root();
        if self.reach == Reach::OwnProject {
            return Some(own.into());
        }
        let holds_home =
            self.site.home.starts_with(own) || self.site.home.canonicalize().is_ok_and(|it| it == own);
        if !holds_home && places::without_dots(&self.site.resolve(path)).starts_with(own) {
            return Some(own.into());
        }
        let mut paths = projects::folders_above(path, &self.site);
        paths.retain(|folder| !own.starts_with(folder) || !holds_home);
        let folders: Vec<Folder> = paths.iter().map(|folder| Folder::here(folder)).collect();
        projects::root_among(&folders).map(|root| folders[root].path.clone())
    }

    fn finder_of(&self, root: &Path) -> Finder {
        let mut finder = Finder::of_project_at(root, &self.site);
        if root == self.site.project_root() {
            // The agent has these files already. Reading them tells the finder so, and which rules wait.
            finder.at_start();
        }
        finder
    }
}
