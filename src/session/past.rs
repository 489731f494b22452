//! `session_list` and `session_search`, and the same search for `myco sessions search`.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::search::Query;
use super::{Kind, Listing, Meta, Store};
use crate::base::{Cancel, Site, text};
use crate::call::{Call, Effect, Plan};
use crate::tool::{self, Field, Tool, ToolOutput, ToolSpec};

pub(super) const LIST: &str = "session_list";
pub(super) const SEARCH: &str = "session_search";

const DEFAULT_LISTED: usize = 20;
const MAX_LISTED: usize = 100;
const DEFAULT_FOUND: usize = 5;
const MAX_FOUND: usize = 30;
const MAX_PROBLEMS: usize = 5;

pub struct List(pub Store);

pub struct Search(pub Store);

#[derive(Deserialize)]
struct ListInput {
    limit: Option<usize>,
}

#[derive(Deserialize)]
struct SearchInput {
    query: String,
    limit: Option<usize>,
    #[serde(default)]
    project: bool,
    session_id: Option<String>,
}

/// The sessions that best match `query`, with excerpts, as a Markdown list.
pub fn search_sessions(site: &Site, query: &str, only_this_project: bool, limit: usize) -> Result<String> {
    let store = Store::new(site);
    let mut listing = store.list();
    if only_this_project {
        keep_project(&mut listing, site);
    }
    search(&store, listing, query, limit, "To read one: myco sessions export ID", &Cancel::new())
}

impl Tool for List {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(LIST, "Past sessions, newest first.").optional("limit", Field::integer())
    }

    fn plan(&self, _: &Value) -> Result<Plan> {
        Ok(Plan::new(Effect::Read, LIST, ""))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let ListInput { limit } = tool::parse(input)?;
        let limit = limit.filter(|&limit| limit > 0).unwrap_or(DEFAULT_LISTED).min(MAX_LISTED);
        let Listing { mut sessions, problems } = past_sessions(&self.0, call);
        sessions.retain(|meta| meta.kind == Kind::Main);
        let mut lines: Vec<_> = sessions.iter().take(limit).map(heading).collect();
        if sessions.is_empty() {
            lines.push("There are no past sessions.".into());
        } else if sessions.len() > limit {
            lines.push(format!("These are the newest {limit} of {}.", sessions.len()));
        }
        lines.extend(problems.into_iter().take(MAX_PROBLEMS));
        Ok(lines.join("\n").into())
    }
}

impl Tool for Search {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(SEARCH, "Find words in past sessions: how was this done last time?")
            .required("query", Field::string())
            .optional("limit", Field::integer())
            .optional("project", Field::boolean())
            .optional("session_id", Field::string())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let SearchInput { query, .. } = tool::parse(input)?;
        Ok(Plan::new(Effect::Read, SEARCH, query))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let SearchInput { query, limit, project, session_id } = tool::parse(input)?;
        let store = &self.0;
        if let Some(prefix) = session_id {
            return Ok(read_passages(store, &prefix, &query, &call.cancel)?.into());
        }
        let mut listing = past_sessions(store, call);
        if project {
            keep_project(&mut listing, &store.site);
        }
        let limit = limit.filter(|&limit| limit > 0).unwrap_or(DEFAULT_FOUND).min(MAX_FOUND);
        let how_to_read = "For the passages around the hits, search again with one `session_id`.";
        Ok(search(store, listing, &query, limit, how_to_read, &call.cancel)?.into())
    }
}

fn search(
    store: &Store,
    listing: Listing,
    query: &str,
    limit: usize,
    how_to_read: &str,
    cancel: &Cancel,
) -> Result<String> {
    let searched = text::count(listing.sessions.len(), "past session");
    let findings = Query::new(query)?.run(store, listing.sessions, limit, cancel)?;
    let mut lines = Vec::new();
    for found in &findings.sessions {
        lines.push(heading(&found.meta));
        lines.extend(found.excerpts.iter().map(|(_, excerpt)| format!("  - {excerpt}")));
    }

    let mut paragraphs = Vec::new();
    if lines.is_empty() {
        paragraphs.push(format!("No matches in {searched}."));
    } else {
        if findings.partial {
            paragraphs.push("No session has every word; these have some.".into());
        }
        paragraphs.extend([lines.join("\n"), how_to_read.into()]);
    }
    // If time ran out, that is the last of the problems, and the one that must not be cut.
    paragraphs.extend(findings.problems.into_iter().rev().chain(listing.problems).take(MAX_PROBLEMS));
    Ok(paragraphs.join("\n\n"))
}

fn read_passages(store: &Store, prefix: &str, query: &str, cancel: &Cancel) -> Result<String> {
    let meta = store.meta(&store.find(prefix)?)?;
    let (passages, hits) = Query::new(query)?.passages(store, &meta.id, cancel)?;
    if passages.is_empty() {
        return Ok(format!("No matches in session {}.", meta.short_id()));
    }
    let count = text::count(hits, "message");
    Ok(format!(
        "{}\nThe words are in {count}; here are the best.\n\n{}",
        heading(&meta),
        passages.join("\n\n")
    ))
}

/// Every session but the one that is asking.
fn past_sessions(store: &Store, call: &Call) -> Listing {
    let mut listing = store.list();
    listing.sessions.retain(|meta| meta.id != *call.turn.session && meta.id != *call.agent.id);
    listing
}

fn keep_project(listing: &mut Listing, site: &Site) {
    let root = site.project_root();
    // The second test tells a folder of this project from another project below it.
    let is_in_project = |cwd: &Path| cwd.starts_with(root) && site.at(cwd).project_root() == root;
    listing.sessions.retain(|meta| is_in_project(Path::new(&meta.cwd)));
}

fn heading(meta: &Meta) -> String {
    let place = match &meta.parent {
        Some(parent) => format!("a subagent of {}, in {}", text::head(parent, 8), meta.cwd),
        None => format!("in {}", meta.cwd),
    };
    let line = format!("{} {} {} ({place})", meta.short_id(), meta.when(), meta.title);
    format!("- {}", text::one_line(&text::plain(&line), 400))
}
