//! The `save_project_guideline` tool.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use similar::TextDiff;

use crate::base::{Site, text};
use crate::event::AgentRef;
use crate::memory::guideline::{self, Change};
use crate::tool::{self, Call, Effect, Field, Tool, ToolOutput, ToolSpec};

pub struct SaveGuideline(pub Site);

#[derive(Deserialize)]
struct Input {
    content: String,
}

impl Tool for SaveGuideline {
    fn spec(&self) -> ToolSpec {
        let description = "Add a dated rule to AGENTS.md and CLAUDE.md.";
        ToolSpec::new("save_project_guideline", description).required("content", Field::string())
    }

    fn effect(&self, _: &Value) -> Effect {
        Effect::Write
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let Input { content } = tool::parse(input)?;
        let changes = guideline::save(&self.0, &content, &call.cancel)?;
        let text = changes.iter().map(describe).collect::<Vec<_>>().join("\n");
        Ok(ToolOutput { diff: diff(&changes), ..text.into() })
    }

    fn preview(&self, input: &Value, _: &Call) -> Result<String> {
        let Input { content } = tool::parse(input)?;
        Ok(diff(&guideline::plan(&self.0, &content)?).unwrap_or("No change: the guideline is there.".into()))
    }

    fn guidance(&self, _: &AgentRef) -> Option<String> {
        Some(
            "# Guidelines\n\n`save_project_guideline` is for rules that the user has set for the whole team."
                .into(),
        )
    }
}

fn describe(change: &Change) -> String {
    match &change.similar {
        _ if !change.adds() => format!("{} already says this.", change.name),
        None => format!("Added to {}.", change.name),
        Some(similar) => format!(
            "Added to {}, which also says \"{}\". Edit that out if the new guideline supersedes it.",
            change.name,
            text::one_line(similar, 300)
        ),
    }
}

fn diff(changes: &[Change]) -> Option<String> {
    let of_file = |Change { name, before, after, .. }: &Change| {
        TextDiff::from_lines(before, after).unified_diff().header(name, name).to_string()
    };
    Some(changes.iter().map(of_file).collect::<String>()).filter(|diff| !diff.is_empty())
}
