//! A server's tools, and how the model is told of them. Their names and schemas only ever reach a
//! provider as text, so none can make a request illegal.

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::client::Items;
use super::headers::MirroredArgument;
use crate::base::text;

const MAX_LISTING_BYTES: usize = 40_000;
const MAX_PROSE_BYTES: usize = 4000;
const MAX_SCHEMA_BYTES: usize = 20_000;
const MAX_LEFT_OUT: usize = 20;

pub struct ToolList {
    tools: Vec<RemoteTool>,
    /// A line for each tool that cannot be used.
    left_out: Vec<String>,
    is_cut_short: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RemoteTool {
    pub name: String,
    description: Option<String>,
    #[serde(default)]
    input_schema: Value,
    #[serde(skip)]
    mirrors: Vec<MirroredArgument>,
}

impl ToolList {
    /// A tool that cannot be used is left out, and costs no other.
    pub fn new(listed: Items, mirrors_arguments: bool) -> Self {
        let mut list = Self { tools: Vec::new(), left_out: Vec::new(), is_cut_short: listed.is_cut_short };
        for described in listed.items {
            let name = text::one_line(described["name"].as_str().unwrap_or("a tool"), 128);
            match RemoteTool::read(described, mirrors_arguments) {
                Ok(tool) if list.get(&tool.name).is_none() => list.tools.push(tool),
                Ok(_repeated) => {}
                Err(error) => {
                    list.left_out
                        .push(format!("Left out {name}: {}", text::one_line(&error.to_string(), 200)));
                }
            }
        }
        if list.left_out.len() > MAX_LEFT_OUT {
            let unnamed = list.left_out.split_off(MAX_LEFT_OUT).len();
            list.left_out.push(format!("Left out {unnamed} more."));
        }
        list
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

    /// One line for each tool, so short that all of them fit in one result.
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
        if self.tools.is_empty() {
            parts.push("It has no tools.".into());
        }
        parts.extend(self.left_out.iter().cloned());
        if self.is_cut_short {
            parts.push("Its list is too long; the rest was not read.".into());
        }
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
            Value::Object(schema) => {
                schema.shift_remove("$schema");
            }
            schema @ Value::Null => *schema = json!({"type": "object"}),
            _ => bail!("its inputSchema is not an object"),
        }
        if mirrors_arguments {
            tool.mirrors = MirroredArgument::all_in(&tool.input_schema)?;
        }
        Ok(tool)
    }
}
