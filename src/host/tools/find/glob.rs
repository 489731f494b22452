//! The `glob` tool: files by name.

use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::{Filter, Findings, search_root};
use crate::base::Site;
use crate::call::{Call, Effect, Plan};
use crate::tool::{self, Field, Tool, ToolOutput, ToolSpec};

const MAX_FILES: usize = 500;

pub struct Glob(pub Arc<Site>);

#[derive(Deserialize)]
struct Input {
    pattern: String,
    path: Option<String>,
}

impl Tool for Glob {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(
            "glob",
            "List files by name, such as `*.rs` or `src/**/*.{ts,tsx}`. Honours .gitignore.",
        )
        .required("pattern", Field::string())
        .optional("path", Field::string())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let input: Input = tool::parse(input)?;
        Ok(Plan::search(Effect::Read, "glob", &input.pattern, input.path.as_deref()))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let (Self(site), Input { pattern, path }) = (self, tool::parse(input)?);
        // The folders that the pattern spells out need no search, and may lie anywhere.
        let literal = &pattern[..pattern.find(['*', '?', '[', '{', '!', '\\']).unwrap_or(pattern.len())];
        let (folders, rest) = pattern.split_at(literal.rfind('/').map_or(0, |slash| slash + 1));
        let root = Site { cwd: search_root(site, path.as_deref())?, ..Site::clone(site) }.resolve(folders);
        let filter = match (folders, rest) {
            ("", _) => Filter::new(rest)?,
            (_, "") => Filter::new("*")?,
            _ => Filter::new(&format!("./{rest}"))?,
        };
        let mut findings = Findings::new(MAX_FILES, &call.cancel);
        if root.exists() {
            findings.walk(&root, |findings, entry| {
                if filter.accepts(&root, entry.path()) {
                    findings.add(site.show(entry.path()));
                }
            });
        }
        Ok(findings.finish()?.into())
    }
}
