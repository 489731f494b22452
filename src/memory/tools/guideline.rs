//! The `save_project_guideline` tool.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use crate::base::Site;
use crate::call::{AgentRef, Call, Effect, Plan, Shows, Subject};
use crate::memory::guideline::{self, Addition};
use crate::tool::{self, Field, Tool, ToolOutput, ToolSpec};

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

    fn plan(&self, input: &Value) -> Result<Plan> {
        let Input { content } = tool::parse(input)?;
        let files = Subject::Paths(vec!["AGENTS.md".into(), "CLAUDE.md".into()]);
        Ok(Plan::new(Effect::Write, "save_project_guideline", content).about(files).showing(Shows::Diff))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let Input { content } = tool::parse(input)?;
        let changes = guideline::save(&self.0, &content, call)?;
        let text = changes.iter().map(describe).collect::<Vec<_>>().join("\n");
        let warning = changes.iter().find_map(|change| change.warning.clone());
        Ok(ToolOutput { diff: whole_diff(&changes), warning, ..text.into() })
    }

    fn preview(&self, input: &Value, call: &Call) -> Result<String> {
        let Input { content } = tool::parse(input)?;
        let changes = guideline::prepare(&self.0, &content, call)?;
        Ok(whole_diff(&changes).unwrap_or("No change: the guideline is there.".into()))
    }

    fn guidance(&self, _: &AgentRef) -> Option<String> {
        Some(
            "# Guidelines\n\n`save_project_guideline` is for rules that the user has set for the whole team."
                .into(),
        )
    }
}

fn describe(change: &Addition) -> String {
    if change.diff.is_empty() {
        return format!("{} already says this.", change.name);
    }
    let mut sentences = vec![format!("Added to {}.", change.name)];
    if let Some(similar) = &change.similar {
        sentences
            .push(format!("It also says \"{similar}\". Edit that out if the new guideline supersedes it."));
    }
    sentences.extend(change.warning.clone());
    sentences.join(" ")
}

fn whole_diff(changes: &[Addition]) -> Option<String> {
    let diff: String = changes.iter().map(|change| change.diff.as_str()).collect();
    if diff.is_empty() { None } else { Some(diff) }
}
