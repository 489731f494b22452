//! Follows where each agent's calls go on this host, and gives it the guidance of those places once.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::Finder;
use crate::base::{Site, lock};
use crate::call::{AgentRef, Plan, Subject};
use crate::tool::Guidance;

pub struct GuidanceByAgent {
    site: Site,
    finders: Mutex<HashMap<Arc<str>, Finder>>,
}

impl GuidanceByAgent {
    pub fn new(site: &Site) -> Self {
        Self { site: site.clone(), finders: Mutex::default() }
    }

    /// What newly applies to `agent`, which has made the call of `plan`.
    pub fn after_call(&self, agent: &AgentRef, plan: &Plan) -> Guidance {
        let mut paths = Vec::new();
        for target in &plan.targets {
            match &target.subject {
                Subject::Paths(named) => paths.extend(named),
                Subject::Command { cwd, .. } => paths.extend(cwd),
                _ => {}
            }
        }
        let mut found = Guidance::default();
        if paths.is_empty() {
            return found;
        }
        let mut finders = lock(&self.finders);
        let finder = finders.entry(agent.id.clone()).or_insert_with(|| {
            // The agent has these files already. Reading them tells the finder so, and which rules wait.
            let mut finder = Finder::new(&self.site);
            finder.at_start();
            finder
        });
        for path in paths {
            found.append(finder.on_reaching(Path::new(path)));
        }
        found
    }

    pub fn forget(&self, agent: &AgentRef) {
        lock(&self.finders).remove(&agent.id);
    }
}
