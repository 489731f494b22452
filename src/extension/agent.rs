//! Agents written in Markdown for Claude Code or OpenCode: front matter, then the prompt.

use anyhow::{Result, ensure};

use super::folders::Found;
use super::front_matter::Document;
use super::toolset::Toolset;
use super::{tidy_description, tidy_name};
use crate::call::Access;

const MODEL_ALIASES: [(&str, &str); 4] = [
    ("haiku", "claude-haiku-4-5"),
    ("sonnet", "claude-sonnet-5"),
    ("opus", "claude-opus-5"),
    ("fable", "claude-fable-5"),
];

/// With tool and model names already turned into myco's.
pub struct MarkdownAgent {
    pub name: String,
    pub description: String,
    pub post: Post,
    /// `None` is the main model.
    pub model: Option<String>,
    /// `None` is every tool.
    pub tools: Option<Vec<String>>,
    pub denied: Vec<String>,
    /// Whether the editor may do more than view.
    pub edits: bool,
    /// A ceiling for its calls.
    pub access: Access,
    pub prompt: String,
}

/// Where an agent may serve. One that may not still takes the name of a built-in role.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Post {
    Any,
    MainOnly,
    Off,
}

impl MarkdownAgent {
    /// `servers` are the names of the user's MCP servers.
    pub(super) fn read(found: &Found, document: &Document, servers: &[&str]) -> Result<Self> {
        let fields = &document.fields;
        // Limits that were meant as front matter must not be passed over, leaving it every tool.
        ensure!(
            fields.iter().next().is_some(),
            "it has no front matter; begin it with `description: what it is for` between two lines of ---"
        );
        let post = match fields.text("mode") {
            _ if fields.flag("disable") == Some(true) => Post::Off,
            Some(mode) if mode.eq_ignore_ascii_case("primary") => Post::MainOnly,
            _ => Post::Any,
        };
        let Toolset { tools, denied, edits, access } = Toolset::read(fields, servers)?;
        Ok(Self {
            post,
            name: tidy_name(&fields.text("name").unwrap_or_else(|| found.name.clone())),
            description: tidy_description(&document.summary()),
            model: fields.text("model").and_then(model_id),
            tools,
            denied,
            edits,
            access,
            prompt: document.body.into(),
        })
    }
}

fn model_id(written: String) -> Option<String> {
    let lowercase = written.to_lowercase();
    let name = lowercase.trim_end_matches("[1m]");
    match MODEL_ALIASES.iter().find(|(alias, _)| *alias == name) {
        Some((_, id)) => Some((*id).into()),
        None => (!matches!(name, "inherit" | "default")).then_some(written),
    }
}
