//! The `save_project_guideline` tool.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use crate::base::Site;
use crate::call::{AgentRef, Call, Effect, Plan, Shows, Subject};
use crate::memory::guideline::{self, Change};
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
        Ok(ToolOutput { diff: diff(&changes), ..text.into() })
    }

    fn preview(&self, input: &Value, call: &Call) -> Result<String> {
        let Input { content } = tool::parse(input)?;
        Ok(diff(&guideline::plan(&self.0, &content, call)?)
            .unwrap_or("No change: the guideline is there.".into()))
    }

    fn guidance(&self, _: &AgentRef) -> Option<String> {
        Some(
            "# Guidelines\n\n`save_project_guideline` is for rules that the user has set for the whole team."
                .into(),
        )
    }
}

fn describe(Change { name, diff, notes, .. }: &Change) -> String {
    let outcome =
        if diff.is_empty() { format!("{name} already says this.") } else { format!("Added to {name}.") };
    [&[outcome], &notes[..]].concat().join(" ")
}

fn diff(changes: &[Change]) -> Option<String> {
    Some(changes.iter().map(|change| &*change.diff).collect::<String>()).filter(|diff| !diff.is_empty())
}
