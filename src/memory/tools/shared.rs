//! The `memory` tool, over the store that all sessions and subagents share.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::base::{Site, text};
use crate::call::{AgentRef, Call, Effect, Plan, Title};
use crate::memory::shared::{SharedMemory, SharedStore};
use crate::tool::{self, Field, MAX_RESULT_BYTES, Tool, ToolOutput, ToolSpec};

/// Leaves room in a result for the notes around the entries.
const PAGE_BYTES: usize = MAX_RESULT_BYTES - 10_000;

pub struct MemoryTool {
    store: SharedStore,
    #[cfg(feature = "index")]
    exact: crate::memory::search::ExactSearch,
    #[cfg(feature = "semantic")]
    semantic: crate::memory::search::SemanticSearch,
}

#[derive(Deserialize)]
struct Input {
    action: Action,
    title: Option<String>,
    body: Option<String>,
    id: Option<String>,
    query: Option<String>,
    mode: Option<Mode>,
    before: Option<String>,
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "snake_case")]
enum Action {
    Append,
    Delete,
    List,
    Read,
    Search,
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Exact,
    Semantic,
}

impl MemoryTool {
    pub fn new(site: &Site) -> Self {
        Self {
            store: SharedStore::new(site),
            #[cfg(feature = "index")]
            exact: Default::default(),
            #[cfg(feature = "semantic")]
            semantic: crate::memory::search::SemanticSearch::new(site),
        }
    }

    /// Works out an answer from every memory, and adds which files had to be left out.
    fn answer_from_all(
        &self,
        call: &Call,
        answer: impl FnOnce(&[Arc<SharedMemory>]) -> Result<String>,
    ) -> Result<String> {
        let contents = self.store.contents(&call.cancel)?;
        let answer = if contents.memories.is_empty() {
            "Memory is empty.".into()
        } else {
            answer(&contents.memories)?
        };
        let mut lines = vec![answer];
        lines.extend(contents.warnings());
        Ok(lines.join("\n"))
    }

    #[cfg(feature = "index")]
    fn search(&self, memories: &[Arc<SharedMemory>], query: &str, mode: Mode, call: &Call) -> Result<String> {
        let (hits, otherwise) = match mode {
            Mode::Exact => {
                (self.exact.run(memories, query, call)?, "has these words; try others, or mode `semantic`")
            }
            #[cfg(feature = "semantic")]
            Mode::Semantic => (self.semantic.run(memories, query, call)?, "is related to this"),
            #[cfg(not(feature = "semantic"))]
            Mode::Semantic => {
                anyhow::bail!("this myco was built without the `semantic` feature; use mode `exact`")
            }
        };
        if hits.is_empty() {
            return Ok(format!("None of {} {otherwise}.", memories.len()));
        }
        Ok(hits.join("\n"))
    }

    #[cfg(not(feature = "index"))]
    fn search(&self, _: &[Arc<SharedMemory>], _: &str, _: Mode, _: &Call) -> Result<String> {
        anyhow::bail!(
            "this myco was built without the `index` and `semantic` features; use `list` and `read`"
        )
    }
}

impl Tool for MemoryTool {
    fn spec(&self) -> ToolSpec {
        let description = "Notes shared by all sessions, projects and subagents. `append` a title and body; \
                           `read` one id or all. To correct an entry, append anew and delete the old id.";
        ToolSpec::new("memory", description)
            .required("action", Field::one_of(&["append", "delete", "list", "read", "search"]))
            .optional("title", Field::string())
            .optional("body", Field::string())
            .optional("id", Field::string())
            .optional("query", Field::string())
            .optional("mode", Field::one_of(&["exact", "semantic"]))
            .optional("before", Field::string())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let Input { action, title, id, query, .. } = tool::parse(input)?;
        let (effect, verb) = match action {
            Action::Append => (Effect::Record, "memory append"),
            Action::Delete => (Effect::Write, "memory delete"),
            Action::List => (Effect::Read, "memory list"),
            Action::Read => (Effect::Read, "memory read"),
            Action::Search => (Effect::Read, "memory search"),
        };
        Ok(Plan::new(effect, verb, Title::join(&[&title, &id, &query], " ")))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let Input { action, title, body, id, query, mode, before } = tool::parse(input)?;
        let answer = match (action, id) {
            (Action::Append, _) => {
                let (title, body) = title.zip(body).context("append needs `title` and `body`")?;
                format!("Saved as {}", self.store.append(&call.agent, &title, &body)?)
            }
            (Action::Delete, id) => return self.store.delete(&id.context("delete needs `id`")?, call),
            (Action::Read, Some(id)) => in_full(&self.store.get(&id)?),
            (Action::Read, None) => self.answer_from_all(call, |all| page(all, before, in_full))?,
            (Action::List, _) => {
                self.answer_from_all(call, |all| page(all, before, SharedMemory::heading))?
            }
            (Action::Search, _) => {
                let query = query.context("search needs `query`")?;
                self.answer_from_all(call, |all| self.search(all, &query, mode.unwrap_or(Mode::Exact), call))?
            }
        };
        Ok(answer.into())
    }

    fn guidance(&self, _: &AgentRef) -> Option<String> {
        let purpose = "`memory` is for facts about the user and their machines that hold in any project. Search \
                       it before you ask or rediscover. Store no secrets.";
        Some(format!("# Shared memory\n\n{purpose}"))
    }
}

fn in_full(memory: &SharedMemory) -> String {
    let SharedMemory { id, date, agent, title, body, .. } = memory;
    format!("## {title}\nId: {id}\nDate: {date:.9}\nAgent: {agent}\n\n{body}\n")
}

/// The newest memories that fit in a result and are older than the one with the id `before`, oldest first.
fn page(
    all: &[Arc<SharedMemory>],
    before: Option<String>,
    show: fn(&SharedMemory) -> String,
) -> Result<String> {
    let end = match before {
        None => all.len(),
        Some(id) => {
            let position = all.iter().position(|memory| memory.id.starts_with(id.trim()));
            position.context("`before` must be an id that `list` gave")?
        }
    };
    if end == 0 {
        return Ok("There is nothing older.".into());
    }
    let mut newest_first = Vec::new();
    let mut bytes = 0;
    for memory in all[..end].iter().rev() {
        let text = show(memory);
        bytes += text.len() + 1;
        if bytes > PAGE_BYTES && !newest_first.is_empty() {
            let oldest_shown = end - newest_first.len();
            let left_out = text::count(oldest_shown, "note");
            newest_first.push(format!(
                "For {left_out} before these, repeat with before: \"{}\"",
                all[oldest_shown].id
            ));
            break;
        }
        newest_first.push(text);
    }
    newest_first.reverse();
    Ok(newest_first.join("\n"))
}
