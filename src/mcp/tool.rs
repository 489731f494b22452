//! The `mcp` tool. Its spec holds only the servers' names, so it never changes during a conversation.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::client::Client;
use super::transport::Failure;
use super::{Entry, Servers};
use crate::base::text;
use crate::call::{Call, Effect, Plan, Shows, Subject};
use crate::tool::{self, Field, Tool, ToolOutput, ToolSpec};

const DESCRIPTION: &str = "Use an MCP server. Give only `server` to see its tools and their schemas, \
                           then add `tool` and `arguments` to call one. Servers:";
/// The most that one server adds to a request, as JSON.
const MAX_LINE_BYTES: usize = 100;

pub struct McpTool(pub Arc<Servers>);

/// Arguments under another name would be dropped, and the tool run with its defaults.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    server: String,
    tool: Option<String>,
    arguments: Option<Value>,
}

impl Tool for McpTool {
    fn spec(&self) -> ToolSpec {
        let lines: String = self.0.on.iter().map(|server| line(&server.entry)).collect();
        ToolSpec::new("mcp", &format!("{DESCRIPTION}{lines}"))
            .required("server", Field::string())
            .optional("tool", Field::string())
            .optional("arguments", Field::object())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let Input { server, tool, .. } = tool::parse(input)?;
        // The user's word counts here, not what a server claims of its own tools.
        let effect = match self.0.find(&server) {
            Ok(found) if !found.entry.settings.read_only => Effect::Write,
            _ => Effect::Read,
        };
        let detail = format!("{server} {}", tool.as_deref().unwrap_or_default());
        let subject = Subject::Mcp { server: server.trim().into(), tool };
        let plan = Plan::new(effect, "mcp", detail).about(subject).showing(Shows::Size);
        Ok(Plan { escapes_confinement: true, ..plan })
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let input: Input = tool::parse(input)?;
        let arguments = input.arguments()?;
        self.0.find(&input.server)?.with_client(&call.cancel, |client| match &input.tool {
            Some(name) => use_tool(client, name, &arguments, call),
            None => Ok(client.list_tools(&call.cancel)?.in_full(client.instructions()).into()),
        })
    }

    fn preview(&self, input: &Value, _call: &Call) -> Result<String> {
        let input: Input = tool::parse(input)?;
        Ok(match &input.tool {
            Some(name) => format!("{}: {name} {:#}", input.server, Value::Object(input.arguments()?)),
            None => format!("{}: start it and list its tools", input.server),
        })
    }
}

impl Input {
    /// Models often write an object of no fixed shape as a string.
    fn arguments(&self) -> Result<Map<String, Value>> {
        match &self.arguments {
            None => Some(Map::new()),
            Some(Value::String(json)) => serde_json::from_str(json).ok(),
            Some(other) => other.as_object().cloned(),
        }
        .context("`arguments` must be a JSON object; give only `server` to see each tool's schema")
    }
}

fn use_tool(
    client: &Client,
    name: &str,
    arguments: &Map<String, Value>,
    call: &Call,
) -> Result<ToolOutput, Failure> {
    let bare = name.trim_end_matches('?');
    let tools = client.tools_with(bare, &call.cancel)?;
    match tools.get(bare) {
        Some(tool) if bare == name => client.call(tool, arguments, call),
        Some(tool) => Ok(tool.in_full().into()),
        None => Ok(ToolOutput::error(format!("It has no tool `{bare}`. It has:\n{}", tools.in_brief()))),
    }
}

fn line(entry: &Entry) -> String {
    let name = format!("\n- {}", entry.name);
    let Some(about) = entry.about() else { return name };
    let lines = (2..=about.chars().count().max(2))
        .rev()
        .map(|room| format!("{name}: {}", text::one_line(&about, room)));
    let mut fitting = lines.filter(|line| Value::from(line.as_str()).to_string().len() <= MAX_LINE_BYTES);
    fitting.next().unwrap_or_else(|| name.clone())
}
