//! `session_list` and `session_search`, and the same search for `myco sessions search`.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::search::Query;
use crate::base::{Cancel, text};
use crate::call::{Call, Effect, Plan};
use crate::session::{Kind, Listing, Meta, Store};
use crate::tool::{self, Field, Tool, ToolOutput, ToolSpec};

const DEFAULT_LISTED: usize = 20;
const MAX_LISTED: usize = 100;
const DEFAULT_FOUND: usize = 5;
const MAX_FOUND: usize = 30;
const MAX_PROBLEMS: usize = 5;
const HOW_TO_READ: &str = "To read one: myco sessions export ID";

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
}

/// The sessions that best match `query`, with excerpts, as a Markdown list.
pub fn search_sessions(store: &Store, query: &str, limit: usize) -> Result<String> {
    search(store, query, limit, None, &Cancel::new())
}

impl Tool for List {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("session_list", "Past sessions, newest first.").optional("limit", Field::integer())
    }

    fn plan(&self, _: &Value) -> Result<Plan> {
        Ok(Plan::new(Effect::Read, "session_list", ""))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let ListInput { limit } = tool::parse(input)?;
        let limit = limit.filter(|&limit| limit > 0).unwrap_or(DEFAULT_LISTED).min(MAX_LISTED);
        let Listing { sessions, problems } = past_sessions(&self.0, Some(&call.turn.session));
        let mut lines: Vec<_> = sessions.iter().take(limit).map(heading).collect();
        lines.push(match sessions.len() {
            0 => "There are no past sessions.".into(),
            all if all > limit => format!("These are the newest {limit} of {all}. {HOW_TO_READ}"),
            _ => HOW_TO_READ.into(),
        });
        lines.extend(problems.into_iter().take(MAX_PROBLEMS));
        Ok(lines.join("\n").into())
    }
}

impl Tool for Search {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("session_search", "Find words in past sessions: how was this done last time?")
            .required("query", Field::string())
            .optional("limit", Field::integer())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let SearchInput { query, .. } = tool::parse(input)?;
        Ok(Plan::new(Effect::Read, "session_search", query))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let SearchInput { query, limit } = tool::parse(input)?;
        let limit = limit.filter(|&limit| limit > 0).unwrap_or(DEFAULT_FOUND).min(MAX_FOUND);
        Ok(search(&self.0, &query, limit, Some(&call.turn.session), &call.cancel)?.into())
    }
}

fn search(
    store: &Store,
    query: &str,
    limit: usize,
    current: Option<&str>,
    cancel: &Cancel,
) -> Result<String> {
    let query = Query::new(query)?;
    let Listing { sessions, problems } = past_sessions(store, current);
    let searched = text::count(sessions.len(), "past session");
    let findings = query.run(store, sessions, limit, cancel)?;
    let entries = findings.sessions.iter().map(|found| {
        let excerpts = found.excerpts.iter().map(|(_, excerpt)| format!("\n  - {excerpt}"));
        heading(&found.meta) + &excerpts.collect::<String>()
    });
    let list = entries.collect::<Vec<_>>().join("\n");
    let mut parts = match findings.partial {
        _ if list.is_empty() => vec![format!("No matches in {searched}.")],
        true => vec!["No session has every word; these have some.".into(), list, HOW_TO_READ.into()],
        false => vec![list, HOW_TO_READ.into()],
    };
    parts.extend(findings.problems.into_iter().rev().chain(problems).take(MAX_PROBLEMS));
    Ok(parts.join("\n\n"))
}

/// Subagents' sessions are left out: what they found is in the session that launched them.
fn past_sessions(store: &Store, current: Option<&str>) -> Listing {
    let mut listing = store.list();
    listing.sessions.retain(|meta| meta.kind == Kind::Main && Some(meta.id.as_str()) != current);
    listing
}

fn heading(meta: &Meta) -> String {
    let line = format!("{} {} {} (in {})", meta.short_id(), meta.when(), meta.title, meta.cwd);
    format!("- {}", text::one_line(&text::plain(&line), 400))
}
