//! Symbol search through language servers, started on first use where the code is.

mod activity;
mod client;
mod documents;
mod pool;
mod protocol;
mod search;
mod servers;
mod sources;
mod symbol;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

pub use servers::ServerSettings;

use crate::base::Site;
use crate::call::{Call, Effect, Plan};
use crate::tool::{self, Field, Services, Tool, ToolOutput, ToolSpec};
use pool::Pool;

pub fn install(services: &mut Services, site: &Site, settings: BTreeMap<String, ServerSettings>) {
    let pool = Arc::new(Pool::new(site, settings));
    services.add_tool(FindSymbols(pool.clone()));
    services.add_tool(Status(pool));
}

/// Which servers this machine has. None is started.
#[cfg(feature = "agent")]
pub fn report(site: &Site, settings: &BTreeMap<String, ServerSettings>) -> String {
    Pool::new(site, settings.clone()).report()
}

struct FindSymbols(Arc<Pool>);

struct Status(Arc<Pool>);

#[derive(Deserialize)]
struct Input {
    query: String,
    path: Option<String>,
}

impl Tool for FindSymbols {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("find_symbols", "Find definitions by name or part of one, via a language server.")
            .required("query", Field::string())
            .optional("path", Field::string())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let Input { query, path } = tool::parse(input)?;
        // It only searches, but a server may write caches and run the project's build tools.
        Ok(Plan::search(Effect::Run, "search", &query, path.as_deref()))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let Input { query, path } = tool::parse(input)?;
        search::find(&self.0, &query, path.as_deref().unwrap_or("."), call)
    }
}

impl Tool for Status {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("lsp_status", "Show language servers' health.")
    }

    fn plan(&self, _: &Value) -> Result<Plan> {
        Ok(Plan::new(Effect::Read, "lsp_status", ""))
    }

    fn run(&self, _: &Value, _: &Call) -> Result<ToolOutput> {
        Ok(self.0.report().into())
    }
}
