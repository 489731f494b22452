//! Keeps the start of every request the same, so that caches and signed reasoning hold.

use super::{Agent, Share};
use crate::agent::prompt;
use crate::session::{Entry, Prefix};

impl Agent {
    /// What would fill the window of the next request.
    pub fn shares(&self) -> [Share; 5] {
        if !self.history.system.is_empty() {
            return self.history.shares();
        }
        let mut unsent = super::History::default();
        unsent.apply(Entry::Prefix(self.wanted_prefix(|_| ())));
        unsent.shares()
    }

    /// Logs a fresh prefix if the model, agent or tools changed. Other changes come back as notes.
    pub(super) fn update_prefix(&mut self) -> Vec<String> {
        let wanted = self.current_prefix();
        let saved = &self.history.prefix;
        if (&saved.model, &saved.instructions, &saved.tools)
            != (&wanted.model, &wanted.instructions, &wanted.tools)
        {
            self.record(Entry::Prefix(wanted));
            self.compaction_floor = 0;
            return Vec::new();
        }
        let notes = changes(&self.history.guidance, &wanted.guidance);
        if !notes.is_empty() {
            self.record(Entry::Guidance { sections: wanted.guidance });
        }
        notes
    }

    /// For when the history has changed so much that no cache is left to spare.
    pub(super) fn renew_prefix(&mut self) {
        let prefix = self.current_prefix();
        self.record(Entry::Prefix(prefix));
    }

    fn current_prefix(&mut self) -> Prefix {
        let mut warnings = Vec::new();
        let prefix = self.wanted_prefix(|warning| warnings.push(warning));
        if self.who.is_main() {
            warnings.iter().filter(|new| !self.warned.contains(new)).for_each(|new| self.events.warn(new));
        }
        self.warned = warnings;
        prefix
    }

    fn wanted_prefix(&self, warn: impl FnMut(String)) -> Prefix {
        let profile = &self.profile;
        let of_tools = profile.tools.iter().filter_map(|tool| tool.guidance(&self.who));
        let sections = of_tools.chain(prompt::project_guidance(&self.config.site, warn));
        let mut guidance = Vec::new();
        for mut section in sections.chain(profile.modes.iter().cloned()) {
            self.config.secrets.mask(&mut section);
            if !guidance.contains(&section) {
                guidance.push(section);
            }
        }
        Prefix {
            model: profile.model.info().id.clone(),
            instructions: profile.instructions.clone(),
            guidance,
            tools: profile.tools.specs_for(&profile.model.info().id),
        }
    }
}

/// Sections are known by their first line.
fn changes(known: &[String], wanted: &[String]) -> Vec<String> {
    let heading = |section: &str| section.trim().lines().next().unwrap_or_default().to_owned();
    let gone =
        known.iter().map(|old| heading(old)).filter(|old| wanted.iter().all(|new| heading(new) != *old));
    let gone =
        gone.map(|old| format!("The section \"{}\" no longer applies.", old.trim_start_matches(['#', ' '])));
    let new = wanted.iter().filter(|new| !known.contains(new));
    gone.chain(new.map(|new| format!("This applies from now on, in place of any earlier version:\n\n{new}")))
        .collect()
}
