//! What a tool is: its description for the model, its effect, and how it is called.

mod output;
mod services;
mod spec;

use anyhow::{Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use output::{FileStamp, Image, MAX_RESULT_BYTES, ToolOutput};
pub use services::{Operation, Services};
pub use spec::{Field, ToolSpec};

use crate::call::{AgentRef, Call, Effect};

pub const EDITOR: &str = "str_replace_based_edit_tool";

pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    /// Decides the call's access and what may run beside it.
    fn effect(&self, input: &Value) -> Effect;

    /// An error becomes a result with the error flag.
    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput>;

    /// What a user who must approve the call is shown: the whole command, or a write's diff.
    fn preview(&self, input: &Value, _call: &Call) -> Result<String> {
        Ok(format!("{input:#}"))
    }

    /// Whether its writes happen in another program, where `Call::permit` cannot hold them.
    fn escapes_confinement(&self) -> bool {
        false
    }

    /// The one host that the call concerns. `None` orders it against calls on every host.
    fn host(&self, _input: &Value) -> Option<String> {
        None
    }

    /// A Markdown section for the system prompt of an agent that has this tool. Tools may share
    /// one: equal sections appear once.
    fn guidance(&self, _agent: &AgentRef) -> Option<String> {
        None
    }

    /// Takes what the agent has not yet been told. Asked before each request, so it must not block.
    fn take_news(&self, _agent: &AgentRef) -> Vec<String> {
        Vec::new()
    }

    /// Live state that must outlast a compaction of the calling agent's history.
    fn carry_over(&self, _call: &Call) -> Option<String> {
        None
    }

    /// Shows the tool a call that succeeded before the session was resumed.
    fn recall(&self, _agent: &AgentRef, _input: &Value) {}

    /// The agent has ended: close whatever it left open.
    fn release(&self, _agent: &AgentRef) {}
}

/// Reads a call's input. Null means absent, as does an empty string anywhere but in free text.
pub fn parse<T: DeserializeOwned>(input: &Value) -> Result<T> {
    const FREE_TEXT: [&str; 7] =
        ["file_text", "old_str", "new_str", "insert_text", "stdin", "scratchpad", "query"];
    let Some(fields) = input.as_object() else {
        bail!("the input must be a JSON object with the fields of the tool's schema");
    };
    let given = fields.iter().filter(|(name, value)| {
        !value.is_null() && (value.as_str() != Some("") || FREE_TEXT.contains(&name.as_str()))
    });
    let fields = serde::de::value::MapDeserializer::new(given.map(|(name, value)| (name.as_str(), value)));
    serde_path_to_error::deserialize(fields)
        .map_err(|error| anyhow!("bad input: {error}. Check the tool's schema and call it again"))
}
