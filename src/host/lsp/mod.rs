//! Language servers, started on first use where the code is. They find definitions and references,
//! and say which errors an edit has caused.

mod activity;
mod client;
mod diagnostics;
mod documents;
mod lookup;
mod protocol;
mod references;
mod running;
mod search;
mod servers;
mod sources;
mod symbol;

use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

pub use self::diagnostics::{EditedFile, errors_caused_by};
pub use self::running::LanguageServers;
pub use self::servers::ServerSettings;
use self::symbol::Query;
use crate::call::{Call, Effect, Plan};
use crate::tool::{self, Field, Services, Tool, ToolOutput, ToolSpec};

const DESCRIPTION: &str = "Find definitions by name or part of one, via a language server; with `references`, \
their uses too. A running server also reports errors after edits.";

pub fn install(services: &mut Services, servers: &Arc<LanguageServers>) {
    services.add_tool(FindSymbols(servers.clone()));
    services.add_tool(Status(servers.clone()));
}

/// Which servers this machine has. None is started.
#[cfg(feature = "agent")]
pub fn report(
    site: &crate::base::Site,
    settings: &std::collections::BTreeMap<String, ServerSettings>,
) -> String {
    LanguageServers::new(site, settings.clone()).report()
}

struct FindSymbols(Arc<LanguageServers>);

struct Status(Arc<LanguageServers>);

#[derive(Deserialize)]
struct Input {
    query: String,
    path: Option<String>,
    #[serde(default)]
    references: bool,
}

impl Tool for FindSymbols {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("find_symbols", DESCRIPTION)
            .required("query", Field::string())
            .optional("path", Field::string())
            .optional("references", Field::boolean())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let input: Input = tool::parse(input)?;
        // It only searches, but a server may write caches and run the project's build tools.
        Ok(Plan::search(Effect::Run, "search", &input.query, input.path.as_deref()))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let input: Input = tool::parse(input)?;
        let query = Query::parse(&input.query, input.references)?;
        search::find(&self.0, &query, input.path.as_deref().unwrap_or("."), call)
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
