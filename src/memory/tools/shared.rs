//! The `memory` tool, over the store that all sessions and subagents share.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::base::{Site, text};
use crate::call::{AgentRef, Call, Effect, Plan, Title};
use crate::memory::shared::{Entry, Store};
use crate::tool::{self, Field, MAX_RESULT_BYTES, Tool, ToolOutput, ToolSpec};

/// Leaves room in a result for the notes around the entries.
const PAGE_BYTES: usize = MAX_RESULT_BYTES - 10_000;

pub struct MemoryTool {
    store: Store,
    #[cfg(feature = "index")]
    words: std::sync::Mutex<crate::host::index::TextIndex>,
    #[cfg(feature = "semantic")]
    meanings: (crate::semantic::vectors::Vectors, crate::semantic::embed::Embedder),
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
            store: Store::new(site),
            #[cfg(feature = "index")]
            words: Default::default(),
            #[cfg(feature = "semantic")]
            meanings: (Default::default(), crate::semantic::embed::Embedder::new(site)),
        }
    }

    /// Answers from all entries, and says which files were left out.
    fn survey(&self, call: &Call, answer: impl FnOnce(&[Arc<Entry>]) -> Result<String>) -> Result<String> {
        let contents = self.store.contents(&call.cancel)?;
        let answer =
            if contents.entries.is_empty() { "Memory is empty.".into() } else { answer(&contents.entries)? };
        Ok([vec![answer], contents.warnings()].concat().join("\n"))
    }

    #[cfg(feature = "index")]
    fn search(&self, entries: &[Arc<Entry>], query: &str, mode: Mode, call: &Call) -> Result<String> {
        let hits = match mode {
            Mode::Exact => crate::memory::search::exact(&self.words, entries, query, call)?,
            #[cfg(feature = "semantic")]
            Mode::Semantic => crate::memory::search::semantic(&self.meanings, entries, query, call)?,
            #[cfg(not(feature = "semantic"))]
            Mode::Semantic => {
                anyhow::bail!("this myco was built without the `semantic` feature; use mode `exact`")
            }
        };
        let none = || format!("None of {} has these words; try others, or mode `semantic`.", entries.len());
        Ok(if hits.is_empty() { none() } else { hits.join("\n") })
    }

    #[cfg(not(feature = "index"))]
    fn search(&self, _: &[Arc<Entry>], _: &str, _: Mode, _: &Call) -> Result<String> {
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
            (Action::Delete, id) => {
                format!("Deleted {}", self.store.delete(&id.context("delete needs `id`")?)?)
            }
            (Action::Read, Some(id)) => in_full(&self.store.get(&id)?),
            (Action::Read, None) => self.survey(call, |entries| page(entries, before, in_full))?,
            (Action::List, _) => self.survey(call, |entries| page(entries, before, Entry::heading))?,
            (Action::Search, _) => {
                let query = query.context("search needs `query`")?;
                self.survey(call, |entries| self.search(entries, &query, mode.unwrap_or(Mode::Exact), call))?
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

fn in_full(entry: &Entry) -> String {
    let Entry { id, date, agent, title, body, .. } = entry;
    format!("## {title}\nId: {id}\nDate: {date:.9}\nAgent: {agent}\n\n{body}\n")
}

/// The newest entries that fit in a result and are older than the entry `before`, oldest first.
fn page(entries: &[Arc<Entry>], before: Option<String>, show: fn(&Entry) -> String) -> Result<String> {
    let position = |id: String| entries.iter().position(|entry| entry.id.starts_with(id.trim()));
    let end =
        before.map_or(Some(entries.len()), position).context("`before` must be an id that `list` gave")?;
    let (mut shown, mut bytes) = (Vec::new(), 0);
    for text in entries[..end].iter().rev().map(|entry| show(entry)) {
        bytes += text.len() + 1;
        if bytes > PAGE_BYTES && !shown.is_empty() {
            let (older, id) = (end - shown.len(), &entries[end - shown.len()].id);
            shown.push(format!(
                "For {} before these, repeat with before: \"{id}\"",
                text::count(older, "note")
            ));
            break;
        }
        shown.push(text);
    }
    shown.reverse();
    Ok(if shown.is_empty() { "There is nothing older.".into() } else { shown.join("\n") })
}
