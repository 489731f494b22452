//! Agents written in Markdown for Claude Code, OpenCode, Copilot or Gemini: front matter, then the prompt.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::folders::{FoundFile, Origin};
use super::page::{model_in, tidy_description};
use super::toolset::{self, Toolset};
use crate::base::front_matter::Document;
use crate::base::text;

#[derive(Serialize, Deserialize)]
pub struct MarkdownAgent {
    pub name: String,
    pub description: String,
    pub availability: Availability,
    /// `None` is the main model.
    pub model: Option<String>,
    pub toolset: Toolset,
    /// Whichever of `tools`, `disallowedTools`, `permission` and `hooks` the file has, as an object.
    pub rule_fields: Value,
    pub prompt: String,
    pub file: PathBuf,
    pub origin: Origin,
}

/// Where an agent may serve. Even one that may not serve hides other agents and roles of its name.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Availability {
    Anywhere,
    MainOnly,
    TurnedOff,
    /// Its file could not be read, for this reason. A namesake must not serve in its place, since that
    /// may have the very tools that the file withholds.
    Unusable(String),
}

impl MarkdownAgent {
    /// `servers` are the names of the user's MCP servers.
    pub(super) fn read(file: &FoundFile, document: &Document, servers: &[&str]) -> Result<Self> {
        let fields = &document.fields;
        // Limits that were meant as front matter must not be passed over, leaving the agent every tool.
        ensure!(
            !fields.is_empty(),
            "it has no front matter; begin it with `description: what it is for` between two lines of ---"
        );
        let availability = if fields.flag("disable") == Some(true) {
            Availability::TurnedOff
        } else if fields.text("mode").is_some_and(|mode| mode.eq_ignore_ascii_case("primary")) {
            Availability::MainOnly
        } else {
            Availability::Anywhere
        };
        Ok(Self {
            name: file.name_given_in(fields),
            description: tidy_description(&document.summary()),
            availability,
            model: model_in(fields),
            toolset: Toolset::read(fields, servers)?,
            rule_fields: toolset::rule_fields(fields)?,
            prompt: file.origin.fill_variables(document.body),
            file: file.path.clone(),
            origin: file.origin.clone(),
        })
    }

    pub(super) fn unusable(file: &FoundFile, name: String, reason: String) -> Self {
        Self {
            name,
            description: String::new(),
            availability: Availability::Unusable(reason),
            model: None,
            toolset: Toolset::nothing(),
            rule_fields: Value::Null,
            prompt: String::new(),
            file: file.path.clone(),
            origin: file.origin.clone(),
        }
    }

    /// What the user should know when this agent starts work.
    pub fn caveat(&self) -> Option<String> {
        if self.toolset.unknown_names.is_empty() {
            return None;
        }
        let names = text::one_line(&self.toolset.unknown_names.join(", "), 300);
        Some(format!("the agent `{}` names tools that myco does not have: {names}", self.name))
    }
}
