//! The `skill` tool: a catalogue in the prompt, and instructions on demand.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::skill::Skill;
use super::{Library, find_by_name};
use crate::base::{lock, text};
use crate::call::{AgentRef, Call, Effect, Plan, Shows};
use crate::config::Config;
use crate::tool::{self, Field, MAX_RESULT_BYTES, Tool, ToolOutput, ToolSpec};

/// Past this, all descriptions in the prompt are shortened alike.
const MAX_CATALOGUE_CHARS: usize = 16_000;
/// How much of the loaded skills is repeated after a compaction. The rest are only named.
const MAX_CARRIED_BYTES: usize = 12_000;
/// Leaves room in a result for the line about the next page, and for masks that are longer than a secret.
const PAGE_BYTES: usize = MAX_RESULT_BYTES - 2000;

pub struct SkillTool {
    /// The skills that there were at the start, which the prompt lists.
    skills: Vec<Skill>,
    config: Arc<Config>,
    /// The skills that each agent has loaded, oldest first.
    loaded: Mutex<HashMap<Arc<str>, Vec<Skill>>>,
}

#[derive(Deserialize)]
struct Input {
    name: String,
    page: Option<usize>,
}

impl SkillTool {
    pub fn new(skills: Vec<Skill>, config: Arc<Config>) -> Self {
        Self { skills, config, loaded: Mutex::default() }
    }

    fn find(&self, name: &str) -> Result<Skill> {
        if let Some(skill) = find_by_name(&self.skills, name, |skill| &skill.name) {
            return Ok(skill.clone());
        }
        // It may have been written since the start.
        let library = Library::load(&self.config);
        if let Some(skill) = find_by_name(&library.skills, name, |skill| &skill.name) {
            return Ok(skill.clone());
        }
        if let Some(reason) = library.why_skipped(name) {
            bail!("the skill `{name}` cannot be used: {reason}");
        }
        let listed = library.skills.iter().filter(|skill| skill.is_listed);
        let names: Vec<_> = listed.map(|skill| skill.name.as_str()).collect();
        bail!("there is no skill `{name}`; choose from: {}", names.join(", "))
    }

    fn note_loaded(&self, agent: &AgentRef, skill: Skill) {
        let mut loaded = lock(&self.loaded);
        let own = loaded.entry(agent.id.clone()).or_default();
        own.retain(|earlier| earlier.name != skill.name);
        own.push(skill);
    }
}

impl Tool for SkillTool {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("skill", "Load a skill's instructions.")
            .required("name", Field::string())
            .optional("page", Field::integer())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let Input { name, .. } = tool::parse(input)?;
        Ok(Plan::new(Effect::Read, "skill", name).showing(Shows::Size))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let Input { name, page } = tool::parse(input)?;
        let skill = self.find(&name)?;
        let instructions = skill.instructions()?;
        let pages = split_into_pages(&instructions);
        let number = page.unwrap_or(1).max(1);
        ensure!(number <= pages.len(), "the skill `{name}` has {}", text::count(pages.len(), "page"));
        let mut shown = tool::as_guidance(pages[number - 1], call);
        if number < pages.len() {
            let next = number + 1;
            shown +=
                &format!("\n[Page {number} of {}. Before you begin, load `page` {next} too.]", pages.len());
        }
        self.note_loaded(&call.agent, skill);
        Ok(shown.into())
    }

    fn guidance(&self, _agent: &AgentRef) -> Option<String> {
        let listed: Vec<&Skill> = self.skills.iter().filter(|skill| skill.is_listed).collect();
        if listed.is_empty() {
            return None;
        }
        let total: usize = listed.iter().map(|skill| skill.description.chars().count()).sum();
        let mut section =
            "# Skills\n\nWhen a task fits one, load it with `skill` first and follow it.".to_owned();
        for Skill { name, description, .. } in &listed {
            if total <= MAX_CATALOGUE_CHARS {
                section += &format!("\n- {name}: {description}");
            } else {
                section += &format!(
                    "\n- {name}: {}",
                    text::one_line(description, MAX_CATALOGUE_CHARS / listed.len())
                );
            }
        }
        Some(section)
    }

    fn carry_over(&self, call: &Call) -> Option<String> {
        let loaded = lock(&self.loaded).get(&call.agent.id)?.clone();
        let mut carried = "These skills were loaded and still apply.".to_owned();
        for skill in loaded.iter().rev() {
            carried += "\n\n";
            match skill.instructions() {
                Ok(instructions) if carried.len() + instructions.len() <= MAX_CARRIED_BYTES => {
                    carried += &instructions;
                }
                _ => carried += &format!("Skill: {} (load it again before relying on it)", skill.name),
            }
        }
        Some(carried)
    }

    fn recall(&self, agent: &AgentRef, input: &Value) {
        if let Ok(skill) = tool::parse(input).and_then(|input: Input| self.find(&input.name)) {
            self.note_loaded(agent, skill);
        }
    }

    fn release(&self, agent: &AgentRef) {
        lock(&self.loaded).remove(&agent.id);
    }
}

/// Pieces that each fit in a result, cut at the end of a line where there is one.
fn split_into_pages(mut rest: &str) -> Vec<&str> {
    let mut pages = Vec::new();
    while rest.len() > PAGE_BYTES {
        let most = text::head(rest, PAGE_BYTES);
        let end = most.rfind('\n').filter(|end| *end > PAGE_BYTES / 2).map_or(most.len(), |end| end + 1);
        pages.push(&rest[..end]);
        rest = &rest[end..];
    }
    pages.push(rest);
    pages
}
