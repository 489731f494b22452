//! A server's tools, and how the model is told of them. Their names and schemas only ever reach a
//! provider as text, so none can make a request illegal.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::headers::Mirror;
use crate::base::text;

pub const MAX_TOOLS: usize = 1000;
const MAX_LISTING_BYTES: usize = 40_000;
const MAX_PROSE_BYTES: usize = 4000;
const MAX_SCHEMA_BYTES: usize = 20_000;
const MAX_LEFT_OUT: usize = 20;

#[derive(Default)]
pub struct Listing {
    tools: Vec<RemoteTool>,
    /// A line for each tool that cannot be used.
    left_out: Vec<String>,
    pub is_cut_short: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RemoteTool {
    pub name: String,
    description: Option<String>,
    #[serde(default)]
    input_schema: Value,
    #[serde(skip)]
    mirrors: Vec<Mirror>,
}

impl Listing {
    /// A bad tool is left out alone.
    pub fn add(&mut self, described: Value, mirrors_arguments: bool) {
        let name = text::one_line(described["name"].as_str().unwrap_or("a tool"), 128);
        match RemoteTool::read(described, mirrors_arguments) {
            Ok(_) if self.count() == MAX_TOOLS => self.is_cut_short = true,
            Ok(tool) if self.get(&tool.name).is_none() => self.tools.push(tool),
            Err(error) if self.left_out.len() < MAX_LEFT_OUT => {
                self.left_out.push(format!("Left out {name}: {}", text::one_line(&error.to_string(), 200)));
            }
            _ => {}
        }
    }

    pub fn count(&self) -> usize {
        self.tools.len()
    }

    pub fn get(&self, name: &str) -> Option<&RemoteTool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    /// With every schema, if they fit in one result.
    pub fn in_full(&self, instructions: Option<&str>) -> String {
        let described: Vec<_> = self.tools.iter().map(RemoteTool::in_full).collect();
        let tools = if described.iter().map(String::len).sum::<usize>() <= MAX_LISTING_BYTES {
            self.with_notes(described, "\n\n")
        } else {
            let advice = "Too many schemas to show. Get one by adding ? to its name in `tool`.";
            format!("{advice}\n{}", self.in_brief())
        };
        match instructions {
            Some(instructions) => format!("{}\n\n{tools}", text::clip(instructions.trim(), MAX_PROSE_BYTES)),
            None => tools,
        }
    }

    /// A line a tool.
    pub fn in_brief(&self) -> String {
        let share = MAX_LISTING_BYTES / self.count().max(1);
        let line = |tool: &RemoteTool| {
            let about = tool.description.as_deref().unwrap_or_default();
            let room = share.saturating_sub(tool.name.len() + 8).min(100);
            format!("- `{}` {}", tool.name, text::one_line(about, room))
        };
        self.with_notes(self.tools.iter().map(line).collect(), "\n")
    }

    fn with_notes(&self, mut parts: Vec<String>, separator: &str) -> String {
        parts.extend(self.tools.is_empty().then(|| "It has no tools.".into()));
        parts.extend(self.left_out.iter().cloned());
        parts.extend(self.is_cut_short.then(|| "Its list does not end; the rest was not read.".into()));
        parts.join(separator)
    }
}

impl RemoteTool {
    pub fn in_full(&self) -> String {
        let about = self.description.as_deref().unwrap_or_default().trim();
        format!("## {}\n{}\nArguments: {}", self.name, text::clip(about, MAX_PROSE_BYTES), self.schema_text())
    }

    pub fn schema_text(&self) -> String {
        text::clip(&self.input_schema.to_string(), MAX_SCHEMA_BYTES).into_owned()
    }

    /// The required arguments that are not there. All else is for the server to judge.
    pub fn missing_from(&self, arguments: &Map<String, Value>) -> Vec<&str> {
        let required =
            self.input_schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let has_default = |name: &str| self.input_schema["properties"][name].get("default").is_some();
        required.filter(|name| !arguments.contains_key(*name) && !has_default(name)).collect()
    }

    pub fn headers_for(&self, arguments: &Value) -> Vec<(String, String)> {
        self.mirrors.iter().filter_map(|mirror| mirror.header_for(arguments)).collect()
    }

    fn read(described: Value, mirrors_arguments: bool) -> Result<Self> {
        let mut tool = Self::deserialize(described)?;
        ensure!(!tool.name.trim().is_empty(), "its name is empty");
        match &mut tool.input_schema {
            Value::Object(schema) => _ = schema.shift_remove("$schema"),
            schema @ Value::Null => *schema = json!({"type": "object"}),
            _ => anyhow::bail!("its inputSchema is not an object"),
        }
        if mirrors_arguments {
            tool.mirrors = Mirror::all_in(&tool.input_schema)?;
        }
        Ok(tool)
    }
}
