//! The tools that add and drop watched roots, and exact search over them.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::catalog::Catalog;
use super::query::BestLines;
use super::{Query, Request, TextIndex};
use crate::base::lock;
use crate::call::{Call, Effect, Plan, Subject};
use crate::tool::{self, Field, Services, Tool, ToolOutput, ToolSpec};

pub fn install(services: &mut Services, catalog: &Arc<Mutex<Catalog>>) {
    services.add_tool(AddRoot(catalog.clone()));
    services.add_tool(DropRoot(catalog.clone()));
    services.add_tool(ExactSearch { catalog: catalog.clone(), index: Mutex::default() });
}

struct AddRoot(Arc<Mutex<Catalog>>);

struct DropRoot(Arc<Mutex<Catalog>>);

struct ExactSearch {
    catalog: Arc<Mutex<Catalog>>,
    index: Mutex<TextIndex>,
}

#[derive(Deserialize)]
struct RootInput {
    path: String,
}

impl Tool for AddRoot {
    fn spec(&self) -> ToolSpec {
        let description = "Watch a small folder that you will search often; for large code trees use grep. \
                           Skills, AGENTS.md and CLAUDE.md are indexed already.";
        ToolSpec::new("index_directory", description).required("path", Field::string())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let RootInput { path } = tool::parse(input)?;
        Ok(Plan::new(Effect::Record, "index_directory", &path).about(Subject::path(&path)))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let RootInput { path } = tool::parse(input)?;
        Ok(lock(&self.0).add_root(&path, &call.cancel)?.into())
    }

    fn carry_over(&self, _: &Call) -> Option<String> {
        Some(format!("Indexed for search: {}", lock(&self.0).added_names()?))
    }
}

impl Tool for DropRoot {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("drop_directory_index", "Stop indexing a folder.").required("path", Field::string())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let RootInput { path } = tool::parse(input)?;
        Ok(Plan::new(Effect::Record, "drop_directory_index", &path).about(Subject::path(&path)))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let RootInput { path } = tool::parse(input)?;
        Ok(lock(&self.0).drop_roots(&path, &call.cancel)?.into())
    }
}

impl Tool for ExactSearch {
    fn spec(&self) -> ToolSpec {
        let description =
            "Find words, identifiers or their parts in indexed files and paths. No query syntax.";
        Request::spec("indexed_exact_text_search", description)
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let request: Request = tool::parse(input)?;
        Ok(Plan::search(Effect::Read, "search", &request.query, request.path.as_deref()))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let request: Request = tool::parse(input)?;
        let query = Query::new(&request.query)?;
        let mut catalog = lock(&self.catalog);
        let mut index = lock(&self.index);
        let scope = catalog.permitted_scope(request.path.as_deref(), call)?;
        let load = |id| catalog.document(id);
        index.sync(&catalog.ids(), &load, call)?;
        let matches = index.search(&query, &scope.ids, request.limit(), &load)?;

        let mut lines = Vec::new();
        if matches.partial {
            lines.push("No file has every word; these have some.".into());
        }
        for (id, best_lines) in &matches.hits {
            if let Some(path) = catalog.path(*id) {
                lines.push(describe_hit(&path, best_lines));
            }
        }
        match matches.hits.len() {
            0 => lines.push(format!("No matches in {}. `index_directory` adds a folder.", scope.description)),
            shown if shown < matches.total => {
                lines.push(format!("These are the best {shown} of {} matching files.", matches.total));
            }
            _ => {}
        }
        lines.extend(scope.gaps);
        Ok(lines.join("\n").into())
    }
}

fn describe_hit(path: &str, BestLines { lines, snippet }: &BestLines) -> String {
    let mut hit = format!("{path}:{}: {snippet}", lines[0]);
    if lines.len() > 1 {
        let others: Vec<_> = lines[1..].iter().map(usize::to_string).collect();
        hit += &format!(" [also at {}]", others.join(", "));
    }
    hit
}
