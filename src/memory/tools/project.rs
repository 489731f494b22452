//! `memory_save`, `memory_recall` and `memory_forget`, and the index in a primary agent's prompt.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::call::{AgentRef, Call, Effect, Plan};
use crate::config::Config;
use crate::memory::project::{self, MemoryKind, NewMemory, ProjectMemory, ProjectStore};
use crate::tool::{self, Field, Tool, ToolOutput, ToolSpec};

const MAX_QUERY_BYTES: usize = 4096;

pub struct Save(pub Arc<Config>);

pub struct Recall(pub Arc<Config>);

pub struct Forget(pub Arc<Config>);

#[derive(Deserialize)]
struct RecallInput {
    query: String,
}

#[derive(Deserialize)]
struct ForgetInput {
    id: String,
}

impl Tool for Save {
    fn spec(&self) -> ToolSpec {
        let description = "Briefly record a convention, a mistake and how to avoid it, or where work stands \
                           (state: overwrites its workstream's). `replaces`: the id that this corrects.";
        ToolSpec::new("memory_save", description)
            .required("type", Field::one_of(&MemoryKind::ALL.map(MemoryKind::name)))
            .required("title", Field::string())
            .required("body", Field::string())
            .optional("workstream", Field::string())
            .optional("replaces", Field::string())
            .optional("distinct", Field::boolean())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let NewMemory { kind, title, .. } = tool::parse(input)?;
        Ok(Plan::new(Effect::Write, "memory_save", format!("{} {title}", kind.name())))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        Ok(ProjectStore::new(&self.0).save(&tool::parse(input)?, call)?.into())
    }

    fn preview(&self, input: &Value, _: &Call) -> Result<String> {
        let NewMemory { kind, title, body, replaces, .. } = tool::parse(input)?;
        let replacing = replaces.map_or(String::new(), |id| format!(", replacing {id}"));
        Ok(format!("Save a {} in project memory{replacing}: {title}\n\n{body}", kind.name()))
    }

    fn guidance(&self, _: &AgentRef) -> Option<String> {
        let purpose =
            "`memory_save` is for what the next session in this project needs and the code does not show.";
        Some(format!("# Project memory\n\n{purpose}"))
    }
}

impl Tool for Recall {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("memory_recall", "The three project memories that best match keywords or an id.")
            .required("query", Field::string())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let RecallInput { query } = tool::parse(input)?;
        Ok(Plan::new(Effect::Read, "memory_recall", query))
    }

    fn run(&self, input: &Value, _: &Call) -> Result<ToolOutput> {
        let RecallInput { query } = tool::parse(input)?;
        ensure!(
            query.len() <= MAX_QUERY_BYTES,
            "the query is over {MAX_QUERY_BYTES} bytes; use a few keywords"
        );
        let contents = ProjectStore::new(&self.0).contents()?;
        let mut parts: Vec<_> =
            project::recall(&contents.memories, &query).into_iter().map(in_full).collect();
        match contents.memories.len() {
            0 => parts.push("Project memory is empty.".into()),
            count if parts.is_empty() => parts.push(format!("None of {count} matches; try other keywords.")),
            _ => {}
        }
        parts.extend(contents.warnings());
        Ok(parts.join("\n\n").into())
    }

    fn guidance(&self, agent: &AgentRef) -> Option<String> {
        if !agent.is_main() {
            return None;
        }
        let store = ProjectStore::new(&self.0);
        let index = store.index(&store.contents().ok()?.memories);
        if index.is_empty() {
            return None;
        }
        let advice = "Titles only: `memory_recall` those that bear on your task. They may be out of date.";
        Some(format!("# Remembered in this project\n\n{advice}\n\n{index}"))
    }
}

impl Tool for Forget {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("memory_forget", "Delete a stale project memory.").required("id", Field::string())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let ForgetInput { id } = tool::parse(input)?;
        Ok(Plan::new(Effect::Write, "memory_forget", id))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let ForgetInput { id } = tool::parse(input)?;
        Ok(format!("Forgot {}", ProjectStore::new(&self.0).forget(&id, call)?.heading()).into())
    }

    fn preview(&self, input: &Value, _: &Call) -> Result<String> {
        let ForgetInput { id } = tool::parse(input)?;
        Ok(format!("Delete from project memory: {}", in_full(&ProjectStore::new(&self.0).get(&id)?)))
    }
}

fn in_full(memory: &ProjectMemory) -> String {
    format!("{} ({})\n{}", memory.heading(), memory.date.strftime("%Y-%m-%d"), memory.body)
}
