//! The `mcp` tool. Its spec holds only the servers' names, so it never changes during a conversation.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::client::Client;
use super::transport::Failure;
use super::{ServerEntry, Servers, resources};
use crate::base::{Cancel, text};
use crate::call::{Call, Plan};
use crate::tool::{self, Field, Tool, ToolOutput, ToolSpec};

pub const NAME: &str = "mcp";
const DESCRIPTION: &str = "Use an MCP server. Give only `server` to see its tools and their schemas, \
                           then add `tool` and `arguments` to call one. Servers:";
/// The most that one server adds to a request, as JSON.
const MAX_LINE_BYTES: usize = 100;

pub struct McpTool {
    servers: Arc<Servers>,
}

#[derive(Deserialize)]
struct Input {
    server: String,
    tool: Option<String>,
    arguments: Option<Value>,
    resource: Option<String>,
}

impl McpTool {
    pub fn new(servers: Arc<Servers>) -> Self {
        Self { servers }
    }
}

impl Tool for McpTool {
    fn spec(&self) -> ToolSpec {
        let lines: String = self.servers.on.iter().map(|server| line_for(server.entry())).collect();
        ToolSpec::new(NAME, &format!("{DESCRIPTION}{lines}"))
            .required("server", Field::string())
            .optional("tool", Field::string())
            .optional("arguments", Field::object())
            .optional("resource", Field::string())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let Input { server, tool, resource, .. } = Input::read(input)?;
        let detail = tool.clone().or(resource).unwrap_or_default();
        Ok(self.servers.plan(&server, tool, &detail))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let input = Input::read(input)?;
        let arguments = input.arguments()?;
        let server = self.servers.find(&input.server)?;
        server.with_client(&call.cancel, |client| match (&input.tool, &input.resource) {
            (Some(name), _) => use_tool(client, name, &arguments, call),
            (None, Some(uri)) => resources::read(client, uri, call),
            (None, None) => Ok(describe_server(client, &call.cancel)?.into()),
        })
    }

    fn preview(&self, input: &Value, _call: &Call) -> Result<String> {
        let input = Input::read(input)?;
        let action = match (&input.tool, &input.resource) {
            (Some(name), _) => format!("{name} {:#}", Value::Object(input.arguments()?)),
            (None, Some(uri)) => format!("read {uri}"),
            (None, None) => "start it and list its tools".into(),
        };
        Ok(format!("{}: {action}", input.server))
    }
}

impl Input {
    fn read(input: &Value) -> Result<Self> {
        let input: Self = tool::parse(input)?;
        ensure!(input.tool.is_none() || input.resource.is_none(), "give `tool` or `resource`, not both");
        ensure!(input.tool.is_some() || input.arguments()?.is_empty(), "`arguments` needs a `tool` to go to");
        Ok(input)
    }

    fn arguments(&self) -> Result<Map<String, Value>> {
        let arguments = match &self.arguments {
            None => Some(Map::new()),
            // Models often write an object of no fixed shape as a string.
            Some(Value::String(json)) => serde_json::from_str(json).ok(),
            Some(other) => other.as_object().cloned(),
        };
        arguments.context("`arguments` must be a JSON object; give only `server` to see each tool's schema")
    }
}

fn describe_server(client: &Client, cancel: &Cancel) -> Result<String, Failure> {
    let mut description = client.list_tools(cancel)?.in_full(client.greeting().instructions.as_deref());
    if let Some(resources) = resources::describe(client, cancel)? {
        description += &format!("\n\n{resources}\nRead one by giving its URI as `resource`.");
    }
    Ok(description)
}

/// `NAME?` asks for the tool's schema, and `NAME` calls it.
fn use_tool(
    client: &Client,
    written: &str,
    arguments: &Map<String, Value>,
    call: &Call,
) -> Result<ToolOutput, Failure> {
    let name = written.trim_end_matches('?');
    let tools = client.tools_with(name, &call.cancel)?;
    match tools.get(name) {
        Some(tool) if name == written => client.call_tool(tool, arguments, call),
        Some(tool) => Ok(tool.in_full().into()),
        None => Ok(ToolOutput::error(format!("It has no tool `{name}`. It has:\n{}", tools.in_brief()))),
    }
}

/// The server's name, with as much of its description as fits.
fn line_for(entry: &ServerEntry) -> String {
    let name = format!("\n- {}", entry.name);
    let Some(about) = entry.about() else { return name };
    // Escapes and wide characters take more than a byte each, so the line is shortened until it fits.
    for length in (2..=about.chars().count().max(2)).rev() {
        let line = format!("{name}: {}", text::one_line(&about, length));
        if Value::from(line.as_str()).to_string().len() <= MAX_LINE_BYTES {
            return line;
        }
    }
    name
}
