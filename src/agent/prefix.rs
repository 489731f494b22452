//! The start of every request: the system prompt and the tools. It holds still, so that caches hold.

use super::context::ModelContext;
use super::{Agent, Share};
use crate::session::{Entry, Prefix};
use crate::tool::{EDITOR, ToolSpec};

/// All the tools would take a quarter of a window of this size, or more.
const SMALL_WINDOW_TOKENS: u64 = 16_384;
/// The tools that a small window is offered, as far as they fit. The first three are offered even if they do not:
/// no agent that has one of those can do its work without it.
const CORE_TOOLS: [&str; 5] = ["bash", EDITOR, "wave_submit", "grep", "glob"];
const ESSENTIAL_TOOLS: usize = 3;
/// The bytes of prefix for each hundred tokens of a small window, which is about a sixth of it.
const PREFIX_BYTES_PER_100_TOKENS: u64 = 64;

impl Agent {
    /// What would fill the window of the next request.
    pub fn shares(&self) -> [Share; 5] {
        if !self.context.system.is_empty() {
            return self.context.shares();
        }
        let mut unsent = ModelContext::default();
        unsent.apply(Entry::Prefix(self.wanted_prefix(|_| ())));
        unsent.shares()
    }

    /// Logs a fresh prefix if the model, agent or tools changed. Other changes come back as notes.
    pub(super) fn update_prefix(&mut self) -> Vec<String> {
        let wanted = self.prefix_with_warnings();
        let saved = &self.context.prefix;
        if saved.model != wanted.model
            || saved.instructions != wanted.instructions
            || saved.tools != wanted.tools
        {
            self.record_prefix(wanted);
            self.next_compaction_tokens = 0;
            return Vec::new();
        }
        let notes = changes(&self.context.guidance, &wanted.guidance);
        if !notes.is_empty() {
            self.record(Entry::Guidance { sections: wanted.guidance });
        }
        notes
    }

    /// For when so much has changed that no cache is left to spare.
    pub(super) fn renew_prefix(&mut self) {
        let prefix = self.prefix_with_warnings();
        self.record_prefix(prefix);
    }

    /// Offers fewer tools if the window has turned out to be small, and says whether that changed anything.
    pub(super) fn fit_tools_to_window(&mut self) -> bool {
        if self.window() > SMALL_WINDOW_TOKENS
            || self.offered_tools().len() >= self.context.prefix.tools.len()
        {
            return false;
        }
        self.renew_prefix();
        true
    }

    fn record_prefix(&mut self, prefix: Prefix) {
        let has_fewer_tools = prefix.tools.len() < self.all_tools().len();
        if has_fewer_tools && prefix.tools != self.context.prefix.tools {
            let names: Vec<_> = prefix.tools.iter().map(|tool| tool.name.as_str()).collect();
            self.inform(&format!(
                "The window of {} is only {} tokens, so it is offered only these tools: {}.",
                prefix.model,
                self.window(),
                names.join(", ")
            ));
        }
        self.record(Entry::Prefix(prefix));
    }

    /// Each problem with the project's guidance is told once, and again only if it has gone and come back.
    fn prefix_with_warnings(&mut self) -> Prefix {
        let mut warnings = Vec::new();
        let prefix = self.wanted_prefix(|warning| warnings.push(warning));
        for warning in &warnings {
            if self.who.is_main() && !self.guidance_warnings.contains(warning) {
                self.events.warn(warning);
            }
        }
        self.guidance_warnings = warnings;
        prefix
    }

    fn wanted_prefix(&self, warn: impl FnMut(String)) -> Prefix {
        let tools = self.offered_tools();
        let mut sections: Vec<_> = tools.iter().filter_map(|tool| self.guidance_of(tool)).collect();
        sections.extend(self.guidance_sections(warn));
        let delegates =
            |tool: &ToolSpec| self.profile.tools.get(&tool.name).is_some_and(|tool| tool.delegates());
        if tools.iter().any(delegates) {
            sections.extend(self.delegation_advice.clone());
        }
        sections.extend(self.profile.modes.iter().cloned());
        let mut guidance = Vec::new();
        for mut section in sections {
            self.config.secrets.mask(&mut section);
            // Several tools may bring the same section.
            if !guidance.contains(&section) {
                guidance.push(section);
            }
        }
        Prefix {
            model: self.model().info().id.clone(),
            instructions: self.profile.instructions.clone(),
            guidance,
            tools,
        }
    }

    fn all_tools(&self) -> Vec<ToolSpec> {
        self.profile.tools.specs_for(&self.model().info().id)
    }

    /// All of the agent's tools, unless they would crowd a small window.
    fn offered_tools(&self) -> Vec<ToolSpec> {
        let all = self.all_tools();
        if self.window() > SMALL_WINDOW_TOKENS {
            return all;
        }
        let room = (self.window() * PREFIX_BYTES_PER_100_TOKENS / 100) as usize;
        if self.prefix_bytes(&all) + self.delegation_advice.as_ref().map_or(0, String::len) <= room {
            return all;
        }
        let mut offered = Vec::new();
        for (rank, name) in CORE_TOOLS.iter().enumerate() {
            let Some(tool) = all.iter().find(|tool| tool.name == *name) else { continue };
            offered.push(tool.clone());
            if rank >= ESSENTIAL_TOOLS && offered.len() > 1 && self.prefix_bytes(&offered) > room {
                offered.pop();
            }
        }
        // An agent with none of the core tools was given just the ones that it is for.
        if offered.is_empty() { all } else { offered }
    }

    /// Without the project's guidance, which is the user's to keep short.
    fn prefix_bytes(&self, tools: &[ToolSpec]) -> usize {
        let mut sections: Vec<_> = tools.iter().filter_map(|tool| self.guidance_of(tool)).collect();
        sections.sort();
        sections.dedup();
        let specs = serde_json::to_vec(tools).map_or(0, |json| json.len());
        self.profile.instructions.len() + specs + sections.iter().map(String::len).sum::<usize>()
    }

    fn guidance_of(&self, tool: &ToolSpec) -> Option<String> {
        self.profile.tools.get(&tool.name)?.guidance(&self.who)
    }
}

/// The notes that tell the model how its guidance has changed. Sections are known by their first line.
fn changes(known: &[String], wanted: &[String]) -> Vec<String> {
    let mut notes = Vec::new();
    for old in known {
        if wanted.iter().all(|new| heading(new) != heading(old)) {
            notes.push(format!(
                "The section \"{}\" no longer applies.",
                heading(old).trim_start_matches(['#', ' '])
            ));
        }
    }
    for new in wanted.iter().filter(|new| !known.contains(new)) {
        notes.push(format!("This applies from now on, in place of any earlier version:\n\n{new}"));
    }
    notes
}

fn heading(section: &str) -> &str {
    section.trim().lines().next().unwrap_or_default()
}
