//! What a tool is: its description for the model, its plan for a call, and how it is run.

pub mod foreign;
mod guidance;
mod guidance_files;
mod image;
mod input;
mod output;
mod services;
mod spec;

use anyhow::Result;
use serde_json::Value;

pub use self::guidance::{as_guidance, guidance_tag};
pub use self::guidance_files::{Guidance, GuidanceFile};
pub use self::image::Image;
pub use self::input::{Understood, is_blank, parse, tool_named, understand};
pub use self::output::{FileStamp, HostGroup, MAX_RESULT_BYTES, ToolOutput, Verdict};
pub use self::services::{Operation, Services};
pub use self::spec::{Field, ToolSpec};
use crate::call::{AgentRef, Call, Plan};

pub const BASH: &str = "bash";
pub const EDITOR: &str = "str_replace_based_edit_tool";
pub const PATCH: &str = "apply_patch";

/// Any agent that may use all of the tool `of` may call its variant. But the variant is described, at a
/// cost to every request, only to models whose id holds `family`.
#[derive(Clone, Copy)]
pub struct Variant {
    pub of: &'static str,
    pub family: &'static str,
}

pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    /// What the call would do. It must not block or change anything: it is also asked for calls that
    /// will be refused, and for those of a resumed conversation.
    fn plan(&self, input: &Value) -> Result<Plan>;

    /// Carries out a call whose plan has passed the gate. An error becomes a result with the error flag.
    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput>;

    /// What a user who must approve the call is shown: the whole command, or a write's diff.
    fn preview(&self, input: &Value, _call: &Call) -> Result<String> {
        Ok(format!("{input:#}"))
    }

    /// What an agent that may not edit is offered instead. That agent's calls of this tool may only read.
    fn reading_spec(&self) -> Option<ToolSpec> {
        None
    }

    /// Set if it does another tool's job in the form that some models were trained on.
    fn variant(&self) -> Option<Variant> {
        None
    }

    /// Whether it launches other agents.
    fn delegates(&self) -> bool {
        false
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

    /// The model will never see the result of this call, since the reply that made it broke off.
    fn disregard(&self, _input: &Value, _call: &Call) {}

    /// The agent has ended: close whatever it left open.
    fn release(&self, _agent: &AgentRef) {}
}
