//! Tools of which a role may use only a part.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::Role;
use crate::call::{AgentRef, Call, Effect};
use crate::tool::{EDITOR, Field, Tool, ToolOutput, ToolSpec};

/// The editor of a role that may not edit.
pub struct ViewOnly(pub Arc<dyn Tool>);

/// The `mcp` tool, for the servers that the role may use.
pub struct ForServersOf(pub Role, pub Arc<dyn Tool>);

impl Tool for ViewOnly {
    fn spec(&self) -> ToolSpec {
        let about = "View a file with line numbers, an image, or a directory. You cannot edit.";
        crate::remote::with_host_field(
            ToolSpec::new(EDITOR, about)
                .required("command", Field::one_of(&["view"]))
                .required("path", Field::string())
                .optional(
                    "view_range",
                    Field::list(Field::integer()).about("[first, last] line; -1 is the end"),
                ),
        )
    }

    fn effect(&self, _: &Value) -> Effect {
        Effect::Read
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let reads = self.0.effect(input) == Effect::Read;
        ensure!(reads, "your role may only `view`. Describe the change in your answer instead");
        self.0.run(input, call)
    }

    fn host(&self, input: &Value) -> Option<String> {
        self.0.host(input)
    }

    fn guidance(&self, agent: &AgentRef) -> Option<String> {
        self.0.guidance(agent)
    }

    fn release(&self, agent: &AgentRef) {
        self.0.release(agent);
    }
}

impl Tool for ForServersOf {
    fn spec(&self) -> ToolSpec {
        self.1.spec()
    }

    fn effect(&self, input: &Value) -> Effect {
        self.1.effect(input)
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let server = input["server"].as_str().unwrap_or_default().trim();
        ensure!(self.0.may_use_server(server), "your role may not use the MCP server `{server}`");
        self.1.run(input, call)
    }
}
