//! Indexed search on a host: which files are watched, exact search over them, and the passages
//! that the agent process embeds for search by meaning.

mod catalog;
pub mod chunk;
mod discover;
pub mod passages;
mod query;
mod scan;
mod text_index;
mod tools;
mod words;

use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use serde::Deserialize;

pub use query::Query;
pub use text_index::{Document, TextIndex};

use crate::base::Site;
use crate::tool::{Field, Services, ToolSpec};

const DEFAULT_RESULTS: usize = 10;
const MAX_RESULTS: usize = 50;
const MAX_QUERY_BYTES: usize = 4096;

/// Adds the index tools and operations. Nothing is read before the first call.
pub fn install(services: &mut Services, site: &Site) {
    let catalog = Arc::new(Mutex::new(catalog::Catalog::new(site.clone())));
    tools::install(services, &catalog);
    passages::install(services, &catalog);
}

/// The input of both search tools.
#[derive(Deserialize)]
pub struct Request {
    pub query: String,
    pub path: Option<String>,
    max_results: Option<usize>,
}

impl Request {
    pub fn spec(name: &str, description: &str) -> ToolSpec {
        ToolSpec::new(name, description)
            .required("query", Field::string())
            .optional("path", Field::string())
            .optional("max_results", Field::integer())
    }

    pub fn limit(&self) -> usize {
        match self.max_results {
            None | Some(0) => DEFAULT_RESULTS,
            Some(count) => count.min(MAX_RESULTS),
        }
    }
}

/// The query without the space around it.
pub fn checked_query(query: &str) -> Result<&str> {
    ensure!(query.len() <= MAX_QUERY_BYTES, "the query is over {MAX_QUERY_BYTES} bytes; use a shorter one");
    ensure!(!query.trim().is_empty(), "the query is empty; say what to look for");
    Ok(query.trim())
}
