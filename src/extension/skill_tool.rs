//! The `skill` tool: a catalogue in the prompt, and instructions on demand.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::skill::Skill;
use crate::base::{lock, text};
use crate::call::{AgentRef, Call, Effect, Plan, Shows};
use crate::tool::{self, Field, Tool, ToolOutput, ToolSpec};

/// Past this, all descriptions in the prompt are shortened alike.
const MAX_CATALOGUE_CHARS: usize = 16_000;
/// How much of the loaded skills is repeated after a compaction; the rest are only named.
const MAX_CARRIED_BYTES: usize = 12_000;

pub struct SkillTool {
    skills: Arc<[Skill]>,
    /// For each agent, indices into `skills`, oldest first.
    loaded: Mutex<HashMap<Arc<str>, Vec<usize>>>,
}

#[derive(Deserialize)]
struct Input {
    name: String,
}

impl SkillTool {
    pub fn new(skills: Arc<[Skill]>) -> Self {
        Self { skills, loaded: Mutex::default() }
    }

    fn listed(&self) -> impl Iterator<Item = &Skill> {
        self.skills.iter().filter(|skill| skill.is_listed)
    }

    fn find(&self, input: &Value) -> Result<usize> {
        let Input { name } = tool::parse(input)?;
        self.skills.iter().position(|skill| skill.is(&name)).with_context(|| {
            let names: Vec<_> = self.listed().map(|skill| skill.name.as_str()).collect();
            format!("there is no skill `{name}`; choose from: {}", names.join(", "))
        })
    }
}

impl Tool for SkillTool {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("skill", "Load a skill's instructions.").required("name", Field::string())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let Input { name } = tool::parse(input)?;
        Ok(Plan::new(Effect::Read, "skill", name).showing(Shows::Size))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let instructions = self.skills[self.find(input)?].instructions()?;
        self.recall(&call.agent, input);
        Ok(instructions.into())
    }

    fn guidance(&self, _agent: &AgentRef) -> Option<String> {
        let in_full: usize = self.listed().map(|skill| skill.description.chars().count()).sum();
        let share = MAX_CATALOGUE_CHARS.checked_div(self.listed().count())?;
        let limit = if in_full > MAX_CATALOGUE_CHARS { share } else { in_full };
        let line =
            |skill: &Skill| format!("\n- {}: {}", skill.name, text::one_line(&skill.description, limit));
        let catalogue: String = self.listed().map(line).collect();
        Some(format!(
            "# Skills\n\nWhen a task fits one, load it with `skill` first and follow it.{catalogue}"
        ))
    }

    fn carry_over(&self, call: &Call) -> Option<String> {
        let loaded = lock(&self.loaded).get(&call.agent.id)?.clone();
        let mut carried = "These skills were loaded and still apply.".to_owned();
        for skill in loaded.into_iter().rev().map(|index| &self.skills[index]) {
            let fitting =
                skill.instructions().ok().filter(|all| carried.len() + all.len() <= MAX_CARRIED_BYTES);
            let named = || format!("Skill: {} (load it again before relying on it)", skill.name);
            carried += "\n\n";
            carried += &fitting.unwrap_or_else(named);
        }
        Some(carried)
    }

    fn recall(&self, agent: &AgentRef, input: &Value) {
        let Ok(index) = self.find(input) else { return };
        let mut loaded = lock(&self.loaded);
        let own = loaded.entry(agent.id.clone()).or_default();
        own.retain(|earlier| *earlier != index);
        own.push(index);
    }

    fn release(&self, agent: &AgentRef) {
        lock(&self.loaded).remove(&agent.id);
    }
}
