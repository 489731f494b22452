//! The `glob` tool: files by name.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::walk::{Found, walk};
use super::{Filter, Findings, search_root, split_off_folders};
use crate::base::Site;
use crate::base::disk::Links;
use crate::call::{Call, Effect, Plan, Subject};
use crate::host::tools::look_alike;
use crate::tool::{self, Field, Tool, ToolOutput, ToolSpec};

const MAX_FILES: usize = 500;

const DESCRIPTION: &str = "List files by name, such as `*.rs` or `src/**/*.{ts,tsx}`. Honours .gitignore.";

pub struct Glob(pub Arc<Site>);

#[derive(Deserialize)]
struct Input {
    pattern: String,
    path: Option<String>,
}

impl Tool for Glob {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("glob", DESCRIPTION)
            .required("pattern", Field::string())
            .optional("path", Field::string())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let Input { pattern, path } = tool::parse(input)?;
        let plan = Plan::search(Effect::Read, "glob", &pattern, path.as_deref()).fanning_out();
        let (folders, _) = split_off_folders(&pattern);
        if folders.is_empty() {
            return Ok(plan);
        }
        // The pattern's own folders may lead anywhere, so they are part of what is read.
        let folder = match &path {
            Some(path) if !folders.starts_with('~') => Path::new(path).join(folders),
            _ => folders.into(),
        };
        Ok(plan.about(Subject::Tree(folder.to_string_lossy().into())))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let Self(site) = self;
        let Input { pattern, path } = tool::parse(input)?;
        // The walk starts in the folders that the pattern spells out, even if they are ignored or a link.
        let (folders, rest) = split_off_folders(&pattern);
        let root = site.at(search_root(site, path.as_deref())?).resolve(folders);
        let filter = if folders.is_empty() { Filter::new(rest)? } else { Filter::after_folders(rest)? };
        if site.inspect(&root, Links::Follow).is_err() {
            let suggestion = look_alike::suggestion(site, &root);
            return Ok(format!("[no matches: there is no folder {}{suggestion}]", site.show(&root)).into());
        }

        let mut findings = Findings::new(MAX_FILES, &call.cancel);
        let denied = call.denied_at(site).walking(&root);
        for found in walk(site, &root, &call.cancel)? {
            if findings.is_over() {
                break;
            }
            let (Found::File(path) | Found::Link(path) | Found::Special(path)) = &found else {
                findings.unreadable += 1;
                continue;
            };
            if filter.accepts(&root, path) && denied.hides(path) {
                findings.denied += 1;
            } else if filter.accepts(&root, path) {
                findings.add_result(site.show(path));
            } else if matches!(found, Found::Link(_)) && site.is_dir(path) {
                findings.links.add(path);
            }
        }
        Ok(findings.finish("no matches among files; folders are not listed", &root, site)?.into())
    }
}
